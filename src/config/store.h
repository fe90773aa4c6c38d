/* How settings are held, for the code that gathers them. */
#ifndef ICE_CONFIG_STORE_H
#define ICE_CONFIG_STORE_H

#include "base/map.h"
#include "config/config.h"

/* A later rank beats an earlier one. */
typedef enum ice_rank {
    ICE_RANK_DEFAULT,
    ICE_RANK_SITE_FILE,
    ICE_RANK_SPARK_FILE,
    ICE_RANK_YAML,
    ICE_RANK_VARIABLE,
    ICE_RANK_FLAG,
} ice_rank;

typedef struct ice_origin {
    ice_rank rank;
    const char *source; /* lives as long as the config */
} ice_origin;

/* The maps go from lower-case keys to settings. */
struct ice_config {
    ice_arena arena;
    ice_map spark;
    ice_map site;
    ice_map catalogs; /* from a name to a map of its properties */
    ice_names catalog_names;
    const char *default_catalog;
};

ICE_RESULT ice_config_put(ice_config *config, ice_map *map, const char *key, const char *value,
                          ice_origin origin, ice_error *err);

/* Adds the catalog if it is new. Variables reach a catalog however its name is spelled. */
ICE_RESULT ice_config_put_catalog(ice_config *config, const char *catalog, const char *key,
                                  const char *value, ice_origin origin, ice_error *err);

/* Replaces ${name} in Hadoop's settings, as Hadoop does. */
ICE_RESULT ice_config_expand(ice_config *config, ice_error *err);

#endif
