/* The waiting commits of a batching view; see ice_storage_batch(). Calls are thread safe. */
#ifndef ICE_STORAGE_BATCH_H
#define ICE_STORAGE_BATCH_H

#include "storage/backend.h"

/* NULL when memory runs out. */
ice_commit_batch *ice_commit_batch_new(ice_runtime *runtime);

/* Lends a batching view's batch; NULL for any other storage. */
ice_commit_batch *ice_storage_commit_batch(const ice_storage *storage);

/* Discards the files that still wait. */
void ice_commit_batch_free(ice_commit_batch *batch);

/* Where the file for `uri` lies until it is committed. The caller frees it. */
char *ice_commit_batch_temporary(const ice_commit_batch *batch, const char *uri);

/* Commits the output now, or takes over its state to do so later. */
ICE_RESULT ice_commit_batch_add(ice_commit_batch *batch, ice_output *output, ice_error *err);

/* Commits what waits. It fails if any file that ever waited has failed. */
ICE_RESULT ice_commit_batch_settle(ice_commit_batch *batch, ice_error *err);

#endif
