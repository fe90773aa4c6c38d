/* Queries over one table, a metadata table, VALUES or nothing: as parsed, and as bound. */
#ifndef ICE_SQL_QUERY_H
#define ICE_SQL_QUERY_H

#include "sql/execution.h"
#include "table/metadata_tables.h"

typedef struct ice_select_item {
    const ice_expr *expr; /* NULL for a star */
    const char *name;
    ice_dotted_name starred; /* the t of t.* */
    ice_position position;
} ice_select_item;

typedef struct ice_order_item {
    const ice_expr *expr;
    bool descending;
    bool nulls_first;
} ice_order_item;

typedef struct ice_from {
    ice_dotted_name table;
    const char *alias;
    const char *version;    /* a snapshot id or a ref */
    const ice_expr *moment; /* TIMESTAMP AS OF */
    ice_exprs values;       /* instead of a table: row after row */
    size_t width;
    ice_words column_names;
} ice_from;

typedef struct ice_query {
    bool distinct;
    ICE_LIST(ice_select_item) items;
    ice_from from;
    const ice_expr *where;
    ice_exprs group_by;
    const ice_expr *having;
    ICE_LIST(ice_order_item) order_by;
    int64_t limit; /* or ICE_NONE */
    int64_t offset;
} ice_query;

/* parse_query.c */

ICE_RESULT ice_parse_query(ice_query *out, ice_parser *parser, ice_error *err);

/* Takes `[AS] name` if it comes next. */
ICE_RESULT ice_parse_alias(const char **out, ice_parser *parser, ice_error *err);

/* relation.c */

/* What a query reads. Unless that is a table's own rows, they are the execution's `rows`. */
typedef struct ice_relation {
    ice_selection *selection; /* of the table, if any */
    const ice_metadata_table *metadata;
    bool is_current; /* the rows are those of the table's main branch */
    ice_binder binder;
    ice_dotted_name qualifier; /* any ending of it may come before a column's name */
    const ice_expr *filter;
} ice_relation;

ICE_RESULT ice_relation_open(ice_relation *out, ice_execution *run, const ice_from *from,
                             ice_error *err);

static inline bool ice_relation_is_table(const ice_relation *relation)
{
    return relation->selection && !relation->metadata;
}

/* Prepares to read the columns that `terms` need from a table. */
ICE_RESULT ice_relation_reader(ice_reader **out, ice_relation *relation, const ice_terms *terms,
                               ice_error *err);

/* The value of an expression that reads no column, as a time in microseconds. */
ICE_RESULT ice_sql_moment(int64_t *out, ice_execution *run, const ice_expr *expr, ice_error *err);

/* Such a time as operations take it; NULL when memory runs out. */
const char *ice_sql_moment_text(ice_arena *arena, int64_t micros);

/* bind_query.c */

typedef enum ice_aggregate_kind {
    ICE_AGGREGATE_COUNT,
    ICE_AGGREGATE_SUM,
    ICE_AGGREGATE_AVG,
    ICE_AGGREGATE_MIN,
    ICE_AGGREGATE_MAX,
} ice_aggregate_kind;

typedef struct ice_aggregate {
    ice_aggregate_kind kind;
    const ice_expr *argument; /* a literal that is not null counts rows */
    bool distinct;
    const ice_type *type;
} ice_aggregate;

/* Its rows have the keys and then the aggregates, numbered from 1. */
typedef struct ice_grouping {
    ice_exprs keys;
    ICE_LIST(ice_aggregate) aggregates;
} ice_grouping;

typedef struct ice_bound_query {
    const ice_query *query;
    ice_relation relation;
    bool is_grouped;
    ice_grouping grouping;
    const ice_expr *having; /* this and `outputs` read the groups, if there are any */
    ice_exprs outputs;      /* the result's columns, then those only needed for sorting */
    ice_words names;
    size_t width;            /* of the result */
    bool removes_duplicates; /* from `outputs`; DISTINCT is otherwise done by the grouping */
    ICE_LIST(ice_sort_field) order;
    size_t repeated_nodes; /* by way of aliases */
} ice_bound_query;

ICE_RESULT ice_query_bind(ice_bound_query *out, ice_execution *run, const ice_query *query,
                          ice_error *err);

/* Sets the relation's filter. `where` may be NULL. */
ICE_RESULT ice_relation_bind_filter(ice_relation *relation, ice_execution *run,
                                    const ice_expr *where, ice_error *err);

/* A bound reference to the column at `index` of rows that are numbered from 1. */
ICE_RESULT ice_sql_column_at(const ice_expr **out, ice_arena *arena, size_t index,
                             const ice_type *type, ice_error *err);

/* select.c */

/* Makes the query's result the execution's `rows`. */
ICE_RESULT ice_query_open(ice_execution *run, ice_bound_query *query, ice_error *err);

/* aggregate.c */

bool ice_aggregate_find(ice_aggregate_kind *out, const ice_expr *call);

/* Sets the type from the bound argument, which it may convert. */
ICE_RESULT ice_aggregate_bind(ice_aggregate *aggregate, const ice_binder *binder, ice_error *err);

/* Reads the relation or, if that is NULL, the execution's `rows`, and replaces those by groups. */
ICE_RESULT ice_stage_group(ice_execution *run, ice_relation *relation, const ice_grouping *grouping,
                           ice_error *err);

/* stages.c: each replaces the execution's `rows` by a source that reads from them. */

ICE_RESULT ice_stage_filter(ice_execution *run, const ice_expr *predicate, ice_error *err);

/* Only the first `wanted` rows need come out, unless that is ICE_NONE. */
ICE_RESULT ice_stage_sort(ice_execution *run, const ice_sort_field *keys, size_t key_count,
                          int64_t wanted, ice_error *err);

/* Keeps the first `width` columns of `limit` rows, or all if ICE_NONE, after `offset`. */
ICE_RESULT ice_stage_cut(ice_execution *run, size_t width, int64_t offset, int64_t limit,
                         ice_error *err);

#endif
