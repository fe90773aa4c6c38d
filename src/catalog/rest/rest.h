/* What the REST catalog's files share. */
#ifndef ICE_CATALOG_REST_REST_H
#define ICE_CATALOG_REST_REST_H

#include <pthread.h>

#include "base/map.h"
#include "catalog/backend.h"
#include "net/aws/aws.h"

/* Each lock guards the fields after it; they are taken in this order. */
typedef struct ice_rest {
    const ice_catalog *catalog;
    const char *uri; /* as configured */
    ice_http *http;
    ice_aws *aws; /* set if requests are signed */

    pthread_mutex_t config_lock; /* what it guards does not change once `base` is set */
    json_object *defaults;
    json_object *overrides;
    const char *base; /* the URL up to and with the prefix */
    ice_arena arena;

    pthread_mutex_t token_lock;
    char *token;
    int64_t renew_token_at_ms;

    pthread_mutex_t grants_lock;
    ice_map grants; /* from a table's path to what the server last said of its storage */
} ice_rest;

ICE_RESULT ice_rest_open(ice_rest *rest, ice_error *err);

/* Fetches the server's configuration, once. */
ICE_RESULT ice_rest_configure(ice_rest *rest, ice_error *err);

/* After that: the server's override, else the catalog's property, else the server's default. */
const char *ice_rest_setting(const ice_rest *rest, const char *key);

/* Sends `body` (which may be NULL) to a path below the prefix. The caller puts *out, which is an
 * object; `out` may be NULL. 404 is ICE_NOT_FOUND and 409 ICE_CONFLICT. Only GET is repeated: any
 * other request whose answer is lost or a 5xx gives ICE_UNKNOWN_OUTCOME. */
ICE_RESULT ice_rest_call(json_object **out, ice_rest *rest, const char *method, ice_buf *path,
                         json_object *body, ice_error *err);

/* Adds those of the catalog's header.* settings. */
void ice_rest_add_own_headers(ice_buf *headers, const ice_rest *rest);

/* Adds the Authorization header, under that name or as SigV4 needs it. */
ICE_RESULT ice_rest_authorize(ice_buf *headers, ice_rest *rest, ice_error *err);

/* Whether a refused token can be replaced, as it then will be. */
bool ice_rest_forget_token(ice_rest *rest);

/* Appends a server's message to an error, without our secrets. */
void ice_rest_quote(ice_error *err, ice_rest *rest, const char *message);

/* Keeps the storage settings and credentials in a LoadTableResult for ice_rest_vend(). */
ICE_RESULT ice_rest_remember_grant(ice_rest *rest, const char *table_path, json_object *result,
                                   ice_error *err);
ice_status ice_rest_vend(json_object **out, void *catalog, const char *uri, bool refresh,
                         ice_error *err);

/* The change that turns `base` into `meta`, guarded by all of `base` that the protocol can assert;
 * ICE_UNSUPPORTED if no change would do so exactly. */
ICE_RESULT ice_rest_difference(ice_change *out, const ice_metadata *base, const ice_metadata *meta,
                               ice_error *err);

#endif
