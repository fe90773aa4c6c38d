#include "codec/checksum.h"

#include <isa-l/crc.h>
#include <limits.h>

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
