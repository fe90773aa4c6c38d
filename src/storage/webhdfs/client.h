/* Requests to WebHDFS or HttpFS: at the active NameNode, then wherever it redirects. Thread safe.
 */
#ifndef ICE_STORAGE_WEBHDFS_CLIENT_H
#define ICE_STORAGE_WEBHDFS_CLIENT_H

#include "net/http.h"
#include "storage/hdfs/site.h"

typedef struct ice_webhdfs_client {
    ice_hdfs_site site;
    bool uses_tls;
    ice_http *http;
} ice_webhdfs_client;

/* Connects to nothing yet. `out` starts as {0}, and is cleared even after a failure. */
ICE_RESULT ice_webhdfs_client_init(ice_webhdfs_client *out, const ice_storage_settings *settings,
                                   const char *uri, ice_error *err);
void ice_webhdfs_client_clear(ice_webhdfs_client *client);

typedef struct ice_webhdfs_call {
    const char *method;
    const char *op;
    const char *uri;
    ice_buf query;  /* further parameters, each after an & */
    ice_slice body; /* sent only after a redirect */
    void *into;     /* for a reply of exactly `len` bytes */
    size_t len;

    json_object *reply; /* NULL if it was empty, or went to `into` */
    bool repeated;      /* an earlier attempt may have taken effect */
} ice_webhdfs_call;

ICE_RESULT ice_webhdfs_send(ice_webhdfs_call *call, ice_webhdfs_client *client, ice_error *err);
void ice_webhdfs_call_clear(ice_webhdfs_call *call);

#endif
