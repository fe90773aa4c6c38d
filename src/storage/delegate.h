/* Letting a process on another machine reach a store as we do, without our files or tickets. */
#ifndef ICE_STORAGE_DELEGATE_H
#define ICE_STORAGE_DELEGATE_H

#include "storage/backend.h"

/* All of it is secret. The caller makes the two objects, which hold strings, and frees all. */
typedef struct ice_delegation {
    json_object *properties; /* of a catalog whose storage is then this store */
    json_object *variables;  /* for the environment */
    const char *ca_file;     /* a file here with the certificates to trust, or NULL; borrowed */
    ice_buf token;           /* HDFS's, as a TokenProto */
    bool token_is_new;
    int64_t good_until_ms; /* 0 if nothing expires */
} ice_delegation;

/* For the store of `uri`, and with the credentials that apply to it. */
ICE_RESULT ice_storage_delegate(ice_delegation *out, ice_storage *storage, const char *uri,
                                ice_error *err);

/* Cancels a token that was made for the delegation. One that stays expires by itself. */
void ice_storage_revoke(const ice_delegation *given, ice_storage *storage, const char *uri);

/* The back ends' parts. */
ICE_RESULT ice_s3_delegate(ice_delegation *out, ice_store *store, const char *uri, ice_error *err);
ICE_RESULT ice_hdfs_delegate(ice_delegation *out, ice_store *store, ice_error *err);
ICE_RESULT ice_webhdfs_delegate(ice_delegation *out, const ice_storage_settings *settings,
                                ice_error *err);
void ice_hdfs_revoke(const ice_delegation *given, ice_store *store);

#endif
