#include "codec/checksum.h"

#include <isa-l/crc.h>
#include <limits.h>
#include <pthread.h>

uint32_t ice_crc32(uint32_t crc, const void *data, size_t len)
{
    return len ? crc32_gzip_refl(crc, data, len) : crc;
}

uint32_t ice_crc32c(uint32_t crc, const void *data, size_t len)
{
    /* ISA-L takes an int for the length here, and leaves the inversions to its caller. */
    unsigned char *at = (unsigned char *)data;

    crc = ~crc;
    while (len) {
        int step = len < INT_MAX ? (int)len : INT_MAX;
        crc = crc32_iscsi(at, step, crc);
        at += step;
        len -= (size_t)step;
    }
    return ~crc;
}

/* ISA-L has this one only from 2.31. */
static uint64_t nvme_table[256];

static void fill_nvme_table(void)
{
    for (size_t byte = 0; byte < 256; byte++) {
        uint64_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? UINT64_C(0x9a6c9329ac4bc9b5) : 0);
        nvme_table[byte] = crc;
    }
}

uint64_t ice_crc64_nvme(uint64_t crc, const void *data, size_t len)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const uint8_t *bytes = data;

    pthread_once(&once, fill_nvme_table);
    crc = ~crc;
    for (size_t i = 0; i < len; i++)
        crc = crc >> 8 ^ nvme_table[(uint8_t)crc ^ bytes[i]];
    return ~crc;
}
