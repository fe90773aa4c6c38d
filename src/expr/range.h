/* What metadata tells about the values that an expression takes over some rows. A range may allow
 * values that no row has, but never rules out one that a row has. */
#ifndef ICE_EXPR_RANGE_H
#define ICE_EXPR_RANGE_H

#include "expr/expr.h"

typedef struct ice_range {
    bool has_null;
    bool has_nan;
    bool has_value; /* other than those; the bounds are about these */
    bool has_lower;
    bool has_upper;
    bool upper_is_prefix; /* values that start with `upper` are within it too */
    ice_value lower;      /* both inclusive */
    ice_value upper;
} ice_range;

#define ICE_ANY_RANGE ((ice_range){.has_null = true, .has_nan = true, .has_value = true})

/* What is recorded about the rows. Parts that are not known are NULL. */
typedef struct ice_facts {
    const ice_spec *spec;
    const ice_value *partition;
    const ice_partition_summary *summaries; /* instead of `partition` */
    const ice_column_metrics *metrics;
    size_t metric_count;
    int64_t row_count;
} ice_facts;

ice_range ice_range_of_value(const ice_type *type, const ice_value *value);

/* Whether every row has the same value, and which. */
bool ice_range_is_single(ice_value *out, const ice_range *range, const ice_type *type);

/* The orders, ICE_LESS and so on, in which a value of `a` can stand to one of `b`. */
int ice_range_orders(const ice_type *type, const ice_range *a, const ice_range *b);

/* `column` is a bound ICE_EXPR_COLUMN. */
ice_range ice_range_of_column(const ice_facts *facts, const ice_expr *column);

/* The range of a transform of the column, if the rows are partitioned by just that. */
bool ice_range_of_transform(ice_range *out, const ice_facts *facts, ice_transform transform,
                            const ice_expr *column);

/* False if the rows' buckets rule out that the column has this value. */
bool ice_bucket_admits(const ice_facts *facts, const ice_expr *column, const ice_value *value);

#endif
