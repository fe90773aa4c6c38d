#include "storage/s3/digest.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/checksum.h"

static const struct {
    const char *header;
    size_t len;
    const EVP_MD *(*method)(void); /* NULL for a CRC */
} hashes[] = {
    [ICE_S3_CRC32C] = {"x-amz-checksum-crc32c", 4, NULL},
    [ICE_S3_CRC32] = {"x-amz-checksum-crc32", 4, NULL},
    [ICE_S3_CRC64NVME] = {"x-amz-checksum-crc64nvme", 8, NULL},
    [ICE_S3_SHA256] = {"x-amz-checksum-sha256", 32, EVP_sha256},
    [ICE_S3_SHA1] = {"x-amz-checksum-sha1", 20, EVP_sha1},
    [ICE_S3_MD5] = {"x-amz-checksum-md5", ICE_S3_MD5_BYTES, EVP_md5},
};

ice_slice ice_s3_digest_bytes(const ice_s3_digest *digest)
{
    return (ice_slice){digest->bytes, hashes[digest->hash].len};
}

static void set_crc(ice_s3_digest *digest, uint64_t crc)
{
    for (size_t i = hashes[digest->hash].len; i-- > 0; crc >>= 8)
        digest->bytes[i] = (uint8_t)crc;
}

/* `rest` follows the hash itself, as in "...-3". */
static ice_s3_digest with_parts(ice_s3_digest digest, const char *rest)
{
    enum {
        MAX_PARTS = 100000 /* some stores allow more than AWS's 10,000 */
    };
    digest.parts = *rest == '-' ? strtoll(rest + 1, NULL, 10) : 0;
    return *rest != '-' || (digest.parts > 0 && digest.parts <= MAX_PARTS) ? digest
                                                                           : (ice_s3_digest){0};
}

ice_s3_digest ice_s3_etag_digest(const char *etag)
{
    ice_s3_digest digest = {.hash = ICE_S3_MD5};
    char hex[2 * ICE_S3_MD5_BYTES + 1];

    if (!etag)
        return (ice_s3_digest){0};
    etag += *etag == '"';
    (void)snprintf(hex, sizeof hex, "%s", etag);
    if (strcspn(etag, "-\"") != sizeof hex - 1 || hex[strspn(hex, "0123456789abcdefABCDEF")] ||
        !OPENSSL_hexstr2buf_ex(digest.bytes, ICE_S3_MD5_BYTES, NULL, hex, '\0'))
        return (ice_s3_digest){0};
    return with_parts(digest, etag + sizeof hex - 1);
}

ice_s3_digest ice_s3_noted_digest(const ice_http_response *reply)
{
    const char *note = ice_http_header(reply, ICE_S3_CRC_HEADER);
    ice_s3_digest digest = {.hash = ICE_S3_CRC32C};
    int64_t crc;

    if (!note || !ice_text_to_int(&crc, note))
        return (ice_s3_digest){0};
    set_crc(&digest, (uint64_t)crc);
    return digest;
}

ice_s3_digest ice_s3_header_digest(const ice_http_response *reply)
{
    bool of_parts = ice_text_equal(ice_http_header(reply, "x-amz-checksum-type"), "COMPOSITE");

    for (ice_s3_hash hash = ICE_S3_NO_HASH + 1; hash < ICE_COUNT(hashes); hash++) {
        const char *text = ice_http_header(reply, hashes[hash].header);
        size_t chars = (hashes[hash].len + 2) / 3 * 4;
        ice_s3_digest digest = {.hash = hash};
        uint8_t decoded[sizeof digest.bytes + 2];

        if (!text || strcspn(text, "-") != chars || (of_parts && !text[chars]) ||
            EVP_DecodeBlock(decoded, (const uint8_t *)text, (int)chars) < 0)
            continue;
        memcpy(digest.bytes, decoded, hashes[hash].len);
        return with_parts(digest, text + chars);
    }
    return (ice_s3_digest){0};
}

bool ice_s3_hasher_start(ice_s3_hasher *hasher, ice_s3_hash hash)
{
    hasher->hash = hash;
    hasher->crc = 0;
    if (!hashes[hash].method)
        return true;
    if (!hasher->context)
        hasher->context = EVP_MD_CTX_new();
    return hasher->context && EVP_DigestInit_ex(hasher->context, hashes[hash].method(), NULL);
}

bool ice_s3_hasher_add(ice_s3_hasher *hasher, ice_slice bytes)
{
    if (hasher->hash == ICE_S3_CRC32C)
        hasher->crc = ice_crc32c((uint32_t)hasher->crc, bytes.data, bytes.len);
    else if (hasher->hash == ICE_S3_CRC32)
        hasher->crc = ice_crc32((uint32_t)hasher->crc, bytes.data, bytes.len);
    else if (hasher->hash == ICE_S3_CRC64NVME)
        hasher->crc = ice_crc64_nvme(hasher->crc, bytes.data, bytes.len);
    return !hashes[hasher->hash].method || EVP_DigestUpdate(hasher->context, bytes.data, bytes.len);
}

bool ice_s3_hasher_finish(ice_s3_digest *out, ice_s3_hasher *hasher)
{
    *out = (ice_s3_digest){.hash = hasher->hash};
    if (!hashes[hasher->hash].method)
        set_crc(out, hasher->crc);
    else if (!EVP_DigestFinal_ex(hasher->context, out->bytes, NULL))
        return false;
    return ice_s3_hasher_start(hasher, hasher->hash);
}

void ice_s3_hasher_clear(ice_s3_hasher *hasher)
{
    EVP_MD_CTX_free(hasher->context);
    *hasher = (ice_s3_hasher){0};
}
