/* Calls to a Hive Metastore, over Thrift's binary protocol. Thread safe. Field numbers here and in
 * the callers are those of hive_metastore.thrift. */
#ifndef ICE_CATALOG_HIVE_CLIENT_H
#define ICE_CATALOG_HIVE_CLIENT_H

#include <stdatomic.h>

#include "catalog/backend.h"
#include "codec/thrift.h"
#include "net/socket.h"
#include "storage/hdfs/settings.h"

typedef struct ice_hive_client {
    ice_storage_settings settings;
    ice_arena arena;
    ice_hadoop_user user;
    ice_kerberos *kerberos; /* NULL if the server is not secured */
    ice_sasl_level protection;
    ICE_VEC(ice_address) servers;
    const char *origin; /* the setting that lists them */

    ice_socket_pool connections;
    atomic_size_t preferred; /* index into `servers` */
    atomic_bool has_answered;
} ice_hive_client;

/* Connects to nothing yet. `out` starts as {0}, and is cleared even after a failure. */
ICE_RESULT ice_hive_client_init(ice_hive_client *out, const ice_catalog *catalog, ice_error *err);
void ice_hive_client_clear(ice_hive_client *client);

typedef struct ice_hive_method {
    const char *name;
    /* Such a call is sent once, and is ICE_UNKNOWN_OUTCOME without a clear answer. Others are
     * tried on every server. */
    bool changes;
    /* What the declared exceptions mean, in their order. ICE_IO is the catch-all MetaException. */
    ice_status failures[4];
} ice_hive_method;

/* A series of calls, and the memory of their arguments and results. It must not be copied. */
typedef struct ice_hive_calls {
    ice_hive_client *client;
    ice_arena arena;
    ice_thrift_builder builder;
    ice_thrift *args; /* for the next call, which replaces it with an empty struct */
} ice_hive_calls;

void ice_hive_calls_init(ice_hive_calls *calls, const ice_catalog *catalog);
void ice_hive_calls_clear(ice_hive_calls *calls);

/* `result` may be NULL; otherwise the server must return something. */
ICE_RESULT ice_hive_call(ice_thrift **result, ice_hive_calls *calls, const ice_hive_method *method,
                         ice_error *err);

#endif
