/* The settings for writing one schema. */
#ifndef ICE_FILES_PARQUET_FORMAT_H
#define ICE_FILES_PARQUET_FORMAT_H

#include "files/parquet/footer.h"
#include "files/parquet/writer.h"

typedef struct ice_parquet_leaf_format {
    const ice_parquet_node *leaf;
    bool dictionary;
    bool statistics;         /* in the footer */
    bool counts;             /* in the manifest, like the next */
    size_t bound_length;     /* 0 for no bounds */
    double bloom_false_hits; /* 0 for no Bloom filter */
} ice_parquet_leaf_format;

struct ice_parquet_format {
    const ice_type *schema;
    ice_thrift *elements;
    ice_parquet_tree *tree;
    ice_parquet_leaf_format *leaves;
    ice_codec codec;
    enum pq_codec stored_codec;
    int level;
    int64_t group_size;
    size_t page_size;
    size_t page_rows;
    size_t dictionary_size;
    size_t bloom_size;
    ice_arena arena;
};

#endif
