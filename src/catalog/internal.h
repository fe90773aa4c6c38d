/* What the catalog layer's own files share. */
#ifndef ICE_CATALOG_INTERNAL_H
#define ICE_CATALOG_INTERNAL_H

#include "catalog/backend.h"

/* Refuses empty names, control characters, and levels that the catalog cannot have. */
ICE_RESULT ice_catalog_check_table(const ice_catalog *catalog, ice_ident table, ice_error *err);

/* Names the catalog and the table in a failure, and yields its status. */
ice_status ice_catalog_table_error(ice_status status, const ice_catalog *catalog, ice_ident table,
                                   ice_error *err);

/* Whether the table asks for gzip metadata files. */
bool ice_metadata_wants_gzip(const ice_metadata *meta);

/* The folder for the table's next metadata file, given its last one, which may be NULL.
 * ICE_REFUSED if that is a link out of the table. */
ICE_RESULT ice_metadata_find_folder(const char **out, ice_arena *arena, const ice_metadata *meta,
                                    const char *last_file, ice_error *err);

/* The newest v<N>.metadata.json in a metadata folder; NULL if there is none. */
ICE_RESULT ice_metadata_find_numbered(const char **out, ice_arena *arena, ice_storage *storage,
                                      const char *folder, ice_error *err);

/* Whether a file's name is that of a metadata file of the numbered kind. */
bool ice_is_numbered_metadata_file(const char *uri);

#endif
