/* A source may come from anyone. These keep it from having other files copied than a table's own,
 * or written elsewhere than the user has said. */
#ifndef ICE_OPS_MIGRATE_CONFINEMENT_H
#define ICE_OPS_MIGRATE_CONFINEMENT_H

#include "ops/migrate/paths.h"

/* ICE_REFUSED if a link leads the recorded `path`, or its `target`, out of the mapped folders. */
ICE_RESULT ice_path_map_check_links(const ice_path_map *map, const char *path, const char *target,
                                    ice_error *err);

/* A rule that a copy records for the way back to `original` is only the copy's word. ICE_REFUSED if
 * it leads out of the original's locations, unless one of the first `given` rules says the same. */
ICE_RESULT ice_path_map_check_way_back(const ice_path_map *map, size_t given, ice_path_rule rule,
                                       const ice_metadata *original, ice_error *err);

/* For a file that is copied unparsed: ICE_CORRUPT unless it starts as a table's files do. */
ICE_RESULT ice_check_is_table_file(ice_input *input, ice_error *err);

#endif
