#include "storage/delegate.h"

ice_status ice_storage_delegate(ice_delegation *out, ice_storage *storage, const char *uri,
                                ice_error *err)
{
    ice_store *store;

    ICE_CHECK(ice_storage_find_store(&store, storage, uri, err));
    if (store->backend == &ice_s3_backend)
        return ice_s3_delegate(out, store, uri, err);
    if (store->backend == &ice_hdfs_backend)
        return ice_hdfs_delegate(out, store, err);
    if (store->backend == &ice_webhdfs_backend)
        return ice_webhdfs_delegate(out, ice_storage_settings_of(storage), err);
    return ICE_OK;
}

void ice_storage_revoke(const ice_delegation *given, ice_storage *storage, const char *uri)
{
    ice_store *store;
    if (given->token_is_new && ice_storage_find_store(&store, storage, uri, NULL) == ICE_OK)
        ice_hdfs_revoke(given, store);
}
