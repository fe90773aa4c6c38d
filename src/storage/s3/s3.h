/* What the S3 back end's files share. */
#ifndef ICE_STORAGE_S3_S3_H
#define ICE_STORAGE_S3_S3_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "net/aws/aws.h"
#include "net/xml.h"
#include "storage/backend.h"
#include "storage/s3/digest.h"

#define ICE_S3_PART_BYTES ((size_t)8 << 20)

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
    _Atomic int64_t usual_part_bytes;

    atomic_int open_outputs;
    sem_t part_places;         /* for parts of local files, which the budget does not limit */
    atomic_size_t early_bytes; /* that its verifiers hold */
    pthread_mutex_t lock;      /* guards the rest */
    char region[64];
    char *witness_key;              /* a small object that we have just created, or NULL */
    ice_buf witness;                /* its bytes */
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
    ice_slice body;   /* sent with its MD5, which the server checks */
    ice_input *input; /* if set, the body lies there, and only its length is given above */
    int64_t input_offset;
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

/* One version of an object. */
typedef struct ice_s3_object {
    ice_s3_client *client;
    const char *uri;
    const char *etag; /* may be NULL */
    int64_t size;
} ice_s3_object;

void ice_s3_pin_version(ice_s3_call *call, const ice_s3_object *object);
void ice_s3_ask_for_checksum(ice_s3_call *call);

/* In parallel pieces, and unchecked. */
ICE_RESULT ice_s3_read_range(void *out, const ice_s3_object *object, int64_t offset, size_t len,
                             ice_error *err);

/* An open object. */
typedef struct ice_s3_verifier ice_s3_verifier;
typedef struct ice_s3_source {
    ice_s3_object object;
    ice_checksum checksum;
    ice_buf first_reply;
    ice_slice tail;            /* within it: the last bytes, which came with the size */
    ice_s3_verifier *verifier; /* NULL under TLS, for a small object, and outside a change */
    ice_arena arena;
} ice_s3_source;

bool ice_s3_lacks_tls(const ice_s3_client *client);

/* The reply's ETag, if it can be an MD5: it is not under KMS or a customer's key. */
ice_s3_digest ice_s3_plain_etag(const ice_s3_client *client, const ice_http_response *reply);

/* Checks a reply that holds all of an object. */
ICE_RESULT ice_s3_verify_whole(const ice_s3_object *object, const ice_http_response *reply,
                               ice_error *err);

/* Sets `source->verifier` if one is needed. All reads must then go through ice_s3_verify(), in
 * whole blocks. That fails when it finds damage, which may be only at a later read or the commit.
 */
#define ICE_S3_BLOCK_BYTES ((size_t)32 << 10)
ICE_RESULT ice_s3_verifier_open(ice_s3_source *source, const ice_http_response *reply,
                                ice_error *err);
ICE_RESULT ice_s3_verify(const ice_s3_source *source, int64_t offset, ice_slice bytes,
                         ice_error *err);
void ice_s3_verifier_close(ice_s3_source *source);

/* A HEAD request, whose reply stays in `call`. *size is the Content-Length. */
ICE_RESULT ice_s3_head(int64_t *size, ice_s3_call *call, ice_s3_client *client, ice_error *err);

/* Says that this new object has been stored; and that it may be gone. */
void ice_s3_note_witness(ice_s3_client *client, const char *key, ice_slice bytes);
void ice_s3_forget_witness(ice_s3_client *client);

/* ICE_UNSUPPORTED unless the store honours If-None-Match. It may try that beside `uri`. */
ICE_RESULT ice_s3_check_exclusive_support(ice_s3_client *client, const char *uri, ice_error *err);

ICE_RESULT ice_s3_delete_key(ice_s3_client *client, const char *key, ice_error *err);
ICE_RESULT ice_s3_abort_upload(ice_s3_client *client, const char *key, const char *upload_id,
                               ice_error *err);

/* The back end's calls. */
ice_status ice_s3_stat(ice_file_info *out, ice_store *store, const char *uri, ice_error *err);
ice_status ice_s3_open(ice_input *input, ice_error *err);
ice_status ice_s3_read(void *out, ice_input *input, int64_t offset, size_t len, ice_error *err);
void ice_s3_rely(ice_input *input);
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
