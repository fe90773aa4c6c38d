/* One service's view of AWS: its settings, and credentials that are found on first use and renewed
 * before they expire. Calls are thread safe. */
#ifndef ICE_NET_AWS_AWS_H
#define ICE_NET_AWS_AWS_H

#include "config/config.h"
#include "net/http.h"

typedef struct ice_aws ice_aws;

/* Among vended properties: a name that is the same for all files that they apply to. */
#define ICE_VENDED_SCOPE "icetow.scope"

/* All is borrowed, and outlives the ice_aws. */
typedef struct ice_aws_options {
    ice_runtime *runtime;
    const ice_config *config; /* may be NULL */
    const char *catalog;      /* may be NULL */
    const char *service;      /* what its settings start with: "s3", "glue" or "rest" */
    const char *bucket;       /* set if Hadoop's fs.s3a settings apply */
    json_object *vended;      /* properties that beat the catalog's; may be NULL */
    /* Gets newer ones, for the caller to put, when the credentials in `vended` near expiry. */
    ice_status (*renew)(json_object **out, void *context, ice_error *err);
    void *context;
} ice_aws_options;

/* Reads AWS's files, and connects to nothing. */
ICE_RESULT ice_aws_new(ice_aws **out, const ice_aws_options *options, ice_error *err);
void ice_aws_free(ice_aws *aws);

/* The vended or catalog property `key`, else the bucket's fs.s3a.<s3a_key>. Either may be NULL. */
const char *ice_aws_setting(const ice_aws *aws, const char *key, const char *s3a_key);

/* The same as a flag. */
bool ice_aws_flag(const ice_aws *aws, const char *key, const char *s3a_key, bool fallback);

/* NULL if none is set. */
const char *ice_aws_region(const ice_aws *aws);

/* Asks the EC2 instance if none is set; ICE_INVALID if that fails too. Lives as long as `aws`. */
ICE_RESULT ice_aws_require_region(const char **out, ice_aws *aws, ice_error *err);

/* A custom endpoint and the name of its setting; both NULL for AWS's own. */
typedef struct ice_aws_endpoint {
    const char *url;
    const char *setting;
} ice_aws_endpoint;
ICE_RESULT ice_aws_find_endpoint(ice_aws_endpoint *out, ice_arena *arena, const ice_aws *aws,
                                 const char *service, ice_error *err);

/* Appends AWS's own host for a service, such as glue.eu-west-1.amazonaws.com. */
void ice_aws_put_host(ice_buf *out, const ice_aws *aws, const char *service, const char *region);
bool ice_aws_is_region(const char *text);

/* A client with the proxy, certificates and time-outs that the settings give. */
ICE_RESULT ice_aws_new_http(ice_http **out, const ice_aws *aws, ice_error *err);

typedef struct ice_aws_scope {
    const char *region;
    const char *service;
    bool unsigned_payload; /* for S3 bodies that a signed Content-MD5 already covers */
} ice_aws_scope;

/* Adds Signature Version 4 to `headers`, all of which it signs. */
ICE_RESULT ice_aws_sign(ice_buf *headers, ice_aws *aws, const ice_http_request *request,
                        ice_aws_scope scope, ice_error *err);

/* The name of the exception in a JSON service's reply, or "". `body` may be anything. */
typedef struct ice_aws_exception {
    char name[80];
} ice_aws_exception;
ice_aws_exception ice_aws_json_error(const ice_http_response *reply, json_object *body);

/* Whether an error's code, which may be NULL, says that the service was too busy to act. */
bool ice_aws_is_throttling(const char *code);

/* After a refusal: whether the request is worth signing again, because the credentials had expired
 * and will be looked for anew, or because our clock is wrong and the server's will be used. */
bool ice_aws_recover(ice_aws *aws, const char *code, const ice_http_response *reply);

/* Whether both sign with one access key. */
bool ice_aws_same_identity(ice_aws *a, ice_aws *b);

/* Appends a service's message to an error and, for ICE_DENIED, where the credentials came from. */
void ice_aws_explain(ice_error *err, ice_aws *aws, const char *message);

/* A time such as 2026-08-18T09:00:00.000Z or ...+09:00, in milliseconds; 0 if malformed or NULL. */
int64_t ice_aws_parse_time(const char *text);

#endif
