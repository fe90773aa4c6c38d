/* The exclusive table locks that every Iceberg writer takes around its change of the pointer. */
#ifndef ICE_CATALOG_HIVE_LOCK_H
#define ICE_CATALOG_HIVE_LOCK_H

#include "catalog/hive/client.h"

/* Waits for the lock. After a failure nothing is held or awaited. */
ICE_RESULT ice_hive_lock(int64_t *id, ice_hive_calls *calls, ice_ident table, ice_error *err);

/* Restarts the lock's time limit; ICE_CONFLICT if it is no longer held. */
ICE_RESULT ice_hive_lock_renew(ice_hive_calls *calls, int64_t id, ice_error *err);

/* Warns if the lock stays behind. */
void ice_hive_unlock(ice_hive_calls *calls, int64_t id);

ICE_RESULT ice_hive_list_locks(ice_catalog_locks *out, ice_arena *arena, ice_catalog *catalog,
                               ice_error *err);
ICE_RESULT ice_hive_release_lock(ice_catalog *catalog, int64_t id, ice_error *err);

#endif
