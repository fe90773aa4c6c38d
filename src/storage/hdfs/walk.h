/* Listing a tree from a server that lists one folder at a time, with many folders in flight. */
#ifndef ICE_STORAGE_HDFS_WALK_H
#define ICE_STORAGE_HDFS_WALK_H

#include "storage/backend.h"

typedef struct ice_hdfs_walk ice_hdfs_walk;

/* Passes one page of entries, those after the name `after` ("" at first), to ice_hdfs_walk_add().
 */
typedef ice_status (*ice_hdfs_page_fn)(bool *more, ice_hdfs_walk *walk, ice_store *store,
                                       const char *folder, const char *after, ice_error *err);

/* As ice_storage_list(). */
ICE_RESULT ice_hdfs_list(ice_store *store, ice_hdfs_page_fn list_page, const char *folder,
                         bool recursive, ice_list_fn visit, void *context, ice_error *err);

/* `info` is NULL for a link. */
ICE_RESULT ice_hdfs_walk_add(ice_hdfs_walk *walk, ice_slice name, const ice_file_info *info,
                             ice_error *err);

#endif
