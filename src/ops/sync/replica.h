/* Turns the matching rows of one table's snapshot into new data files of another table, each
 * source file by the cheapest route that is exactly right. It commits nothing. */
#ifndef ICE_OPS_SYNC_REPLICA_H
#define ICE_OPS_SYNC_REPLICA_H

#include "base/zone.h"
#include "table/overwrite.h"

/* What these point to is borrowed for the replica's life. */
typedef struct ice_replica_options {
    const ice_table *source;
    const ice_snapshot *snapshot;  /* NULL has no rows */
    const ice_schema *schema;      /* the source's, to read the snapshot in */
    const struct ice_expr *filter; /* bound to `schema`; NULL takes every row */
    const ice_table *target;       /* rows go into its current schema and spec */

    /* For SQL's INSERT: for each of the target's columns, one of `schema`'s or NULL. Nested fields
     * then pair by position, and values are cast by Spark's rules. Without it, fields pair by
     * name at every level, and a difference that could lose anything is ICE_REFUSED. */
    const ice_field *const *columns;
    const ice_zone *zone; /* for casts */
    bool zone_is_set;     /* by the user, so that stored timestamps may gain or lose a zone */
    bool check_pages;     /* prove each source page whole, also where it is only copied */
} ice_replica_options;

typedef enum ice_route {
    ICE_ROUTE_SKIP,
    ICE_ROUTE_COPY,
    ICE_ROUTE_RELABEL,
    ICE_ROUTE_REWRITE,
    ICE_ROUTE_COUNT,
} ice_route;

typedef struct ice_replica_totals {
    int64_t rows;                   /* all that match */
    int64_t skipped_rows;           /* of those */
    int64_t files[ICE_ROUTE_COUNT]; /* of the source */
    int64_t bytes;                  /* of source files that are not skipped */
    int64_t stale_sizes;
} ice_replica_totals;

typedef struct ice_replica ice_replica;

/* Reads metadata and footers, and rows only to count them. With `existing`, a plan to overwrite
 * the same rows of the target, files that it already has from an earlier run are skipped, and
 * marked there to be kept. */
ICE_RESULT ice_replica_plan(ice_replica **out, const ice_replica_options *options,
                            ice_overwrite *existing, ice_error *err);
ice_replica_totals ice_replica_count(const ice_replica *replica);

/* For rows.h and pairing.h: the matching rows by the target's partitions, and how fields pair. */
const struct ice_census *ice_replica_census(const ice_replica *replica);
const struct ice_pairing *ice_replica_pairing(const ice_replica *replica);

/* Writes the files, durable and checked, and appends them to `added`; they live as long as the
 * replica. After a failure, or a commit that surely failed, ice_table_discard_files(). */
ICE_RESULT ice_replica_write(ice_files *added, ice_replica *replica, ice_error *err);
void ice_replica_free(ice_replica *replica);

#endif
