/* Readers of the three file formats that settings come in. */
#ifndef ICE_CONFIG_SOURCES_H
#define ICE_CONFIG_SOURCES_H

#include "config/config.h"

/* Gets each setting that a reader finds; the strings are borrowed for the call. */
typedef ice_status (*ice_setting_fn)(void *context, const char *key, const char *value,
                                     ice_error *err);

/* Java's properties syntax, with values trimmed as Spark trims them. */
ICE_RESULT ice_properties_parse(ice_slice text, ice_setting_fn visit, void *context,
                                ice_error *err);

/* PyIceberg's file. Nested keys are joined by ICE_YAML_SEPARATOR, since they may hold dots. */
#define ICE_YAML_SEPARATOR '\n'
ICE_RESULT ice_yaml_parse(ice_slice text, ice_setting_fn visit, void *context, ice_error *err);

/* A Hadoop site file, whose includes are found beside `path`. */
ICE_RESULT ice_site_parse(ice_slice text, const char *path, ice_setting_fn visit, void *context,
                          ice_error *err);

#endif
