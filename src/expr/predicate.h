/* A row filter bound to a schema, and what metadata alone can say about it.
 *
 * A row matches when the predicate is TRUE for it, by Spark's rules: a comparison with NULL is not
 * TRUE, NaN equals NaN and is above every number, and -0.0 equals 0.0. A predicate does not change
 * once bound, so every call is thread safe. A NULL predicate matches every row. */
#ifndef ICE_EXPR_PREDICATE_H
#define ICE_EXPR_PREDICATE_H

#include "format/data_file.h"

typedef struct ice_expr ice_expr;
typedef struct ice_zone ice_zone;

/* What an expression may depend on besides its row. */
typedef struct ice_expr_env {
    const ice_zone *zone; /* for times without one; borrowed for the expression's life */
    int64_t now_micros;   /* current_timestamp: use one value for all of an operation */
} ice_expr_env;

/* Parses `text` and binds it to the struct `schema`, which must outlive it. A NULL text gives a
 * NULL predicate. Fails with ICE_INVALID, or ICE_UNSUPPORTED for SQL beyond our subset. */
ICE_RESULT ice_predicate_from_text(const ice_expr **out, ice_arena *arena, const char *text,
                                   const ice_type *schema, const ice_expr_env *env, ice_error *err);

typedef enum ice_match {
    ICE_MATCH_NONE, /* no row matches */
    ICE_MATCH_SOME, /* only the rows can tell */
    ICE_MATCH_ALL,  /* every row matches */
} ice_match;

/* By the file's partition under its own spec, and its metrics. For a data file only: a delete
 * file's metrics do not describe the rows it deletes, so ask about its partition. A row group
 * is asked about as a file with the group's metrics. */
ice_match ice_match_file(const ice_expr *predicate, const ice_data_file *file);

/* By partition values alone: ICE_MATCH_SOME says that they cannot decide. */
ice_match ice_match_partition(const ice_expr *predicate, const ice_spec *spec,
                              const ice_value *partition);

/* Whether a manifest may list a file with matching rows. Summaries follow the spec's fields; any
 * other count means that they are unknown. */
bool ice_manifest_may_match(const ice_expr *predicate, const ice_spec *spec,
                            const ice_partition_summary *summaries, size_t summary_count);

/* Whether metadata shows that any bound expression has one value for all of a data file's rows,
 * and which. Its bytes go in `arena`. */
bool ice_expr_value_in_file(ice_value *out, ice_arena *arena, const ice_expr *expr,
                            const ice_data_file *file);

/* Whether the expression reads this field, or a field within it. */
bool ice_expr_reads(const ice_expr *expr, int32_t field_id);

#endif
