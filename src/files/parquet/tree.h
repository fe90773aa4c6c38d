/* A Parquet schema seen as Iceberg fields, with the levels that encode their nesting. */
#ifndef ICE_FILES_PARQUET_TREE_H
#define ICE_FILES_PARQUET_TREE_H

#include "codec/thrift.h"
#include "files/parquet/file.h"
#include "files/parquet/wire.h"

/* How a leaf's values differ from those of its Iceberg type. */
typedef enum ice_parquet_quirk {
    ICE_PARQUET_NO_QUIRK,
    ICE_PARQUET_MILLIS,
    ICE_PARQUET_TIME_NANOS,
    ICE_PARQUET_JULIAN, /* INT96 */
    ICE_PARQUET_UNSIGNED,
    ICE_PARQUET_HALF_FLOAT,
} ice_parquet_quirk;

typedef struct ice_parquet_node {
    ice_field *field;
    const char *path;                  /* dotted, for messages */
    const char *unsupported;           /* why it cannot be read, or NULL */
    struct ice_parquet_node *children; /* the type's fields, or a variant's two parts */
    size_t child_count;
    size_t element;    /* its place in the footer's list */
    size_t first_leaf; /* it spans `leaf_count` leaves from here */
    size_t leaf_count;
    uint8_t repetition; /* the level of the nearest list or map above it */
    uint8_t slot;       /* the definition level from which it has a row, null or not */
    uint8_t present;    /* and from which that row is not null */

    /* Leaves only. */
    pq_physical physical;
    size_t width; /* of a plain value; 0 for byte arrays, and 1 for booleans */
    ice_parquet_quirk quirk;
} ice_parquet_node;

typedef struct ice_parquet_tree {
    ice_parquet_node root;
    ICE_VEC(ice_parquet_node *) leaves; /* in the arena, like the rest */
    const ice_thrift *elements;
    size_t *parents; /* of each element */
    bool has_ids;
    bool standard;
} ice_parquet_tree;

/* `elements` is a footer's schema, and is borrowed. */
ICE_RESULT ice_parquet_tree_parse(ice_parquet_tree **out, ice_arena *arena,
                                  const ice_thrift *elements, ice_error *err);

/* Replaces the ids, from a name mapping or, if that is NULL, by position. */
void ice_parquet_tree_assign_ids(ice_parquet_tree *tree, json_object *name_mapping);

/* A group's child by id, or NULL. The search starts at `likely`. */
const ice_parquet_node *ice_parquet_node_child(const ice_parquet_node *node, int32_t id,
                                               size_t likely);

/* In a tree made from `type`, the node of its field `index`; NULL for one that is left out. */
const ice_parquet_node *ice_parquet_node_stored(const ice_parquet_node *node, const ice_type *type,
                                                size_t index);

/* Sets a column's path in its metadata, with names from `elements`, which has the tree's shape. */
void ice_parquet_set_path(ice_thrift_builder *builder, ice_thrift *column,
                          const ice_parquet_tree *tree, const ice_thrift *elements,
                          const ice_parquet_node *leaf);

/* Sets a leaf's type, width and quirk from its schema element. */
ICE_RESULT ice_parquet_leaf_parse(ice_parquet_node *leaf, ice_arena *arena,
                                  const ice_thrift *element, ice_error *err);

/* An element's logical type, also where only the older converted type says it. */
enum pq_logical_type ice_parquet_logical_type(const ice_thrift *element);

/* A footer's schema for an Iceberg one. Unless `plain`, names are made legal in Avro. */
ICE_RESULT ice_parquet_elements_make(ice_thrift **out, ice_arena *arena, const ice_type *schema,
                                     bool plain, ice_error *err);

/* Sets an element's name, made legal in Avro. */
void ice_parquet_set_name(ice_thrift_builder *builder, ice_thrift *element, const char *name);

#endif
