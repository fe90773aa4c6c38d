/* Creating an empty table. */
#ifndef ICETOW_CREATE_H
#define ICETOW_CREATE_H

#include "icetow/plan.h"

/* How a new table is laid out. Zero is the default for every field. */
typedef struct ice_new_table {
    const char *partition_by; /* as in Spark: "days(ts), bucket(16, id)" */
    const char *location;
    int format_version;
    ice_strings properties; /* KEY=VALUE */
} ice_new_table;

/* Set `schema` or `like`. */
typedef struct ice_create_options {
    const char *table;
    const char *schema; /* as in Spark: "id bigint NOT NULL, tags array<string>" */
    const char *like;   /* a table whose columns, layout and properties to copy, but not its rows */
    ice_new_table layout;
    bool if_not_exists; /* otherwise a table of that name is ICE_EXISTS */
} ice_create_options;

/* A missing namespace is created along with the table. */
ICE_API ICE_MUST_CHECK ice_status ice_create_plan(ice_plan **out, ice_session *session,
                                                  const ice_create_options *options,
                                                  ice_error *err);

#endif
