/* Opening the data and delete files that manifests list. Calls are thread safe. */
#ifndef ICE_TABLE_READ_FILE_H
#define ICE_TABLE_READ_FILE_H

#include <stdatomic.h>

#include "files/parquet/file.h"
#include "table/table.h"

typedef struct ice_file_opener {
    const ice_table *table; /* NULL for files that belong to none */
    ice_storage *storage;
    json_object *name_mapping;
    atomic_bool warned_of_size;
} ice_file_opener;

typedef struct ice_open_file {
    ice_input *input;
    ice_parquet_file *parquet; /* NULL for Puffin */
} ice_open_file;

/* Give a table, or else a storage. */
ICE_RESULT ice_file_opener_init(ice_file_opener *out, const ice_table *table, ice_storage *storage,
                                ice_error *err);
void ice_file_opener_clear(ice_file_opener *opener);

/* Refuses ORC, Avro and encrypted files by name. */
ICE_RESULT ice_file_check_readable(const ice_data_file *file, ice_error *err);

/* Checks a Parquet file's rows against their recorded count. Close it after a failure too. */
ICE_RESULT ice_file_open(ice_open_file *out, ice_file_opener *opener, const ice_data_file *file,
                         ice_error *err);
void ice_file_close(ice_open_file *file);

/* The struct with only these primitive fields, and the structs around them, all optional. It has no
 * fields if none is there; NULL when memory runs out. */
const ice_type *ice_struct_select(ice_arena *arena, const ice_type *type, const int32_t *ids,
                                  size_t id_count);

#endif
