/* ALTER TABLE. Each action is parsed once, and builds its change anew for every commit attempt. */
#ifndef ICE_SQL_ALTER_H
#define ICE_SQL_ALTER_H

#include "sql/execution.h"

/* One attempt at an action. */
typedef struct ice_alteration {
    ice_change *change;
    const ice_table *table;
    const ice_metadata *meta;
    ice_arena *arena;
    ice_position position;
} ice_alteration;

typedef struct ice_alter_action {
    const char *phrase; /* NULL ends a table */
    size_t size;        /* of what `parse` fills, which starts zeroed */
    /* `variant` tells apart the actions that share code. */
    ice_status (*parse)(void *parsed, int variant, ice_parser *parser, ice_error *err);
    ice_status (*build)(const ice_alteration *alteration, const void *parsed, ice_error *err);
    int variant;
} ice_alter_action;

extern const ice_alter_action ice_column_actions[], ice_partition_actions[], ice_ref_actions[];

/* Requires a number of the metadata, such as "current-schema-id", to be unchanged. */
ICE_RESULT ice_alteration_require(const ice_alteration *alteration, const char *key, int64_t value,
                                  ice_error *err);

/* A NULL value removes the property. */
ICE_RESULT ice_alteration_set_property(const ice_alteration *alteration, const char *key,
                                       const char *value, ice_error *err);

#endif
