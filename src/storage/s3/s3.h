/* What the S3 back end's files share. */
#ifndef ICE_STORAGE_S3_S3_H
#define ICE_STORAGE_S3_S3_H

#include <pthread.h>
#include <stdatomic.h>

#include "net/aws/aws.h"
#include "net/xml.h"
#include "storage/backend.h"

#define ICE_S3_PART_BYTES ((size_t)8 << 20)
#define ICE_S3_MD5_BYTES 16

/* Our note of an object's CRC32C, which other stores can match. */
#define ICE_S3_CRC_HEADER "x-amz-meta-icetow-crc32c"

/* One bucket, reached with one set of credentials. A store has several when a catalog hands out
 * credentials table by table. */
typedef struct ice_s3_client {
    const ice_storage_settings *settings;
    const char *bucket;
    const char *first_uri; /* what the vended properties were asked for */
    json_object *vended;
    ice_aws *aws;
    ice_http *http;
    ice_aws_endpoint endpoint;
    bool path_style;
    ice_buf create_headers;     /* for a new object: encryption, ACL and storage class */
    ice_buf key_headers;        /* for every read and write, under a customer's key */
    ice_buf source_key_headers; /* the same for the source of a copy */
    ice_arena arena;

    /* What we have learned about the server. */
    atomic_bool lists_v1;
    atomic_bool deletes_singly;
    atomic_int exclusive_support; /* 0 unknown, 1 yes, -1 no */
    atomic_int open_outputs;
    pthread_mutex_t lock; /* guards the rest */
    char region[64];
    ICE_VEC(uint8_t *) spare_parts; /* buffers of ICE_S3_PART_BYTES, kept while outputs are open */
} ice_s3_client;

ICE_RESULT ice_s3_connect(void **state, const ice_storage_settings *settings, const char *uri,
                          ice_error *err);
void ice_s3_disconnect(void *state);

/* Lends the client for a file or folder. */
ICE_RESULT ice_s3_find_client(ice_s3_client **out, ice_store *store, const char *uri,
                              ice_error *err);

/* The object's key, within `uri`. */
const char *ice_s3_key(const char *uri);

/* One request and its reply. Every request that we make is safe to repeat. */
typedef struct ice_s3_call {
    const char *method;
    const char *key; /* NULL for the bucket */
    ice_buf query;   /* encoded, without the `?` */
    ice_buf headers;
    ice_slice body; /* sent with its MD5, which the server checks */
    size_t metered; /* of the body, as in ice_http_request */
    void *into;
    size_t limit;
    const char *answer; /* the root element that a good reply has, if it is XML */

    ice_http_response reply;
    const ice_xml *xml;
    const char *code; /* S3's name for a failure, or NULL */
    ice_arena arena;
} ice_s3_call;

/* Fails unless the status is 2xx and the body is no error. */
ICE_RESULT ice_s3_send(ice_s3_call *call, ice_s3_client *client, ice_error *err);
void ice_s3_call_clear(ice_s3_call *call);
void ice_s3_add_headers(ice_s3_call *call, const ice_buf *headers);

/* Reads an ETag that is an MD5 of the bytes (*parts is 0) or of its parts' MD5s. */
bool ice_s3_parse_etag(uint8_t md5[ICE_S3_MD5_BYTES], int64_t *parts, const char *etag);

/* An open object. */
typedef struct ice_s3_source {
    ice_s3_client *client;
    const char *etag; /* may be NULL */
    ice_checksum checksum;
    ice_buf tail; /* its last bytes, which came with its size */
    struct ice_s3_verifier *verifier;
    ice_arena arena;
} ice_s3_source;

/* Checks bytes that come without TLS against the object's ETag, if they are read in order from
 * first to last. *out is NULL where there is nothing to check with. Thread safe. */
typedef struct ice_s3_verifier ice_s3_verifier;
ICE_RESULT ice_s3_verifier_new(ice_s3_verifier **out, ice_s3_client *client, const char *key,
                               const ice_http_response *reply, int64_t size, ice_error *err);
ICE_RESULT ice_s3_verify(ice_s3_verifier *verifier, int64_t offset, ice_slice bytes,
                         ice_error *err);
void ice_s3_verifier_free(ice_s3_verifier *verifier);

/* Whether the reply's ETag can be an MD5: it is not under KMS or a customer's key. */
bool ice_s3_has_plain_etag(const ice_s3_client *client, const ice_http_response *reply);

/* A HEAD request, whose reply stays in `call`. *size is the Content-Length. */
ICE_RESULT ice_s3_head(int64_t *size, ice_s3_call *call, ice_s3_client *client, ice_error *err);

ICE_RESULT ice_s3_delete_key(ice_s3_client *client, const char *key, ice_error *err);
ICE_RESULT ice_s3_abort_upload(ice_s3_client *client, const char *key, const char *upload_id,
                               ice_error *err);

/* The back end's calls. */
ice_status ice_s3_stat(ice_file_info *out, ice_store *store, const char *uri, ice_error *err);
ice_status ice_s3_open(ice_input *input, ice_error *err);
ice_status ice_s3_read(void *out, ice_input *input, int64_t offset, size_t len, ice_error *err);
void ice_s3_close_input(ice_input *input);
ice_status ice_s3_read_all(ice_buf *out, ice_store *store, const char *uri, size_t max_bytes,
                           ice_error *err);
ice_status ice_s3_checksum(ice_checksum *out, ice_input *input, ice_error *err);
ice_status ice_s3_create(ice_output *output, ice_error *err);
ice_status ice_s3_write(ice_output *output, const void *data, size_t len, ice_error *err);
ice_status ice_s3_copy(bool *handled, ice_output *output, ice_input *input, int64_t offset,
                       int64_t len, ice_error *err);
ice_status ice_s3_commit(ice_output *output, ice_error *err);
void ice_s3_close_output(ice_output *output);

#endif
