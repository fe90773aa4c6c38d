/* The checksums that S3 servers keep for an object, and computing them. */
#ifndef ICE_STORAGE_S3_DIGEST_H
#define ICE_STORAGE_S3_DIGEST_H

#include <openssl/evp.h>

#include "net/http.h"

#define ICE_S3_MD5_BYTES 16

/* Our note of an object's CRC32C, which other stores can match. */
#define ICE_S3_CRC_HEADER "x-amz-meta-icetow-crc32c"

typedef enum ice_s3_hash {
    ICE_S3_NO_HASH,
    ICE_S3_CRC32C,
    ICE_S3_CRC32,
    ICE_S3_CRC64NVME,
    ICE_S3_SHA256,
    ICE_S3_SHA1,
    ICE_S3_MD5,
} ice_s3_hash;

typedef struct ice_s3_digest {
    ice_s3_hash hash;
    uint8_t bytes[32]; /* a CRC is big-endian, and the rest zero */
    int64_t parts;     /* if not 0, it is the hash of so many parts' hashes */
} ice_s3_digest;

/* Each of these gives ICE_S3_NO_HASH if there is none. `etag` may be NULL. */
ice_s3_digest ice_s3_etag_digest(const char *etag);
ice_s3_digest ice_s3_noted_digest(const ice_http_response *reply);
ice_s3_digest ice_s3_header_digest(const ice_http_response *reply); /* x-amz-checksum-... */

/* Starts as {0}. The calls that return false have run out of memory. */
typedef struct ice_s3_hasher {
    ice_s3_hash hash;
    uint64_t crc;
    EVP_MD_CTX *context;
} ice_s3_hasher;

bool ice_s3_hasher_start(ice_s3_hasher *hasher, ice_s3_hash hash);
bool ice_s3_hasher_add(ice_s3_hasher *hasher, ice_slice bytes);

/* Fills `out->bytes`, and starts again. */
bool ice_s3_hasher_finish(ice_s3_digest *out, ice_s3_hasher *hasher);
void ice_s3_hasher_clear(ice_s3_hasher *hasher);

ice_slice ice_s3_digest_bytes(const ice_s3_digest *digest);

#endif
