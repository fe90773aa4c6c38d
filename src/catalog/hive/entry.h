/* A table's entry in the metastore, with the columns and parameters that Iceberg's Java library
 * writes there for Hive and for consoles. */
#ifndef ICE_CATALOG_HIVE_ENTRY_H
#define ICE_CATALOG_HIVE_ENTRY_H

#include "catalog/hive/client.h"

/* The value in a Thrift map of strings, or NULL. */
const char *ice_hive_parameter(const ice_thrift *parameters, const char *key);

/* Sets a field to a map of the members of `object`, which are strings. It may be NULL. */
void ice_hive_set_parameters(ice_thrift_builder *builder, ice_thrift *parent, int id,
                             json_object *object);

/* Adds the pairs of a Thrift map of strings to `into`; false when memory runs out. */
bool ice_hive_get_parameters(json_object *into, const ice_thrift *parameters);

bool ice_hive_entry_is_iceberg(const ice_thrift *entry);

/* The metadata file that an entry points at; ICE_UNSUPPORTED for any other kind of table. */
ICE_RESULT ice_hive_entry_pointer(const char **out, const ice_thrift *entry, ice_error *err);

/* Brings *entry up to date with the swap, keeping what others put there; makes one if NULL. */
ICE_RESULT ice_hive_entry_update(ice_thrift **entry, ice_hive_calls *calls, const ice_swap *swap,
                                 ice_error *err);

#endif
