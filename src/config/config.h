/* Settings, gathered from flags, variables and the files of PyIceberg, Spark and Hadoop. */
#ifndef ICE_CONFIG_CONFIG_H
#define ICE_CONFIG_CONFIG_H

#include "base/arena.h"
#include "base/json.h"
#include "base/vec.h"
#include "icetow/session.h"

/* Unchanged after loading, so any thread may read it. Getters lend, and return NULL if unset. */
typedef struct ice_config ice_config;

ICE_RESULT ice_config_load(ice_config **out, const ice_session_options *options, ice_error *err);
void ice_config_free(ice_config *config);

/* A Spark setting by its full key, such as spark.sql.session.timeZone. */
const char *ice_config_spark(const ice_config *config, const char *key);

/* A catalog's property, such as "uri" or "s3.endpoint". */
const char *ice_config_catalog(const ice_config *config, const char *catalog, const char *key);

/* A Hadoop or Hive setting as `catalog` (which may be NULL) sees it: the catalog's own hadoop.*,
 * then spark.hadoop.*, then the site files. */
const char *ice_config_hadoop(const ice_config *config, const char *catalog, const char *key);

/* Sets each of the catalog's properties that start with `prefix` in `into`, without the prefix. */
ICE_RESULT ice_config_catalog_prefixed(json_object *into, const ice_config *config,
                                       const char *catalog, const char *prefix, ice_error *err);

/* The configured spelling of a catalog's name, or NULL if there is no such catalog. */
const char *ice_config_find_catalog(const ice_config *config, const char *name);
const ice_names *ice_config_catalogs(const ice_config *config);
const char *ice_config_default_catalog(const ice_config *config);

typedef struct ice_setting {
    const char *key;
    const char *value;
    const char *source; /* a file, a variable, "--conf" or "default" */
} ice_setting;

/* ice_config_catalog() and ice_config_hadoop(), with the value's source. */
const ice_setting *ice_config_catalog_setting(const ice_config *config, const char *catalog,
                                              const char *key);
const ice_setting *ice_config_hadoop_setting(const ice_config *config, const char *catalog,
                                             const char *key);

/* Each of a catalog's properties in turn, then NULL. */
const ice_setting *ice_config_catalog_at(const ice_config *config, const char *catalog,
                                         size_t index);

/* A value fit to show: a secret is masked, as is one inside a URI. NULL without memory. */
const char *ice_config_redact(ice_arena *arena, const char *key, const char *value);

/* An environment variable; NULL if it is empty. */
const char *ice_config_variable(const char *name);

/* Appends a small local file. A missing one is ICE_NO_FILE. */
ICE_RESULT ice_config_read_file(ice_buf *out, const char *path, ice_error *err);

#endif
