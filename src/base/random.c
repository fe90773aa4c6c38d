#include "base/random.h"

#include <sys/random.h>

void ice_random_bytes(void *out, size_t len)
{
    /* With these arguments, only a signal can make it fail or fall short. */
    for (uint8_t *at = out, *end = at + len; at < end;) {
        ssize_t got = getrandom(at, (size_t)(end - at), 0);
        at += got > 0 ? got : 0;
    }
}

int64_t ice_random_id(void)
{
    uint64_t bits = 0;
    ice_random_bytes(&bits, sizeof bits);
    return (int64_t)(bits % INT64_MAX) + 1;
}

ice_uuid_text ice_uuid_random(void)
{
    uint8_t bytes[16] = {0};
    ice_random_bytes(bytes, sizeof bytes);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return ice_uuid_format(bytes);
}

ice_uuid_text ice_uuid_format(const uint8_t bytes[16])
{
    static const char digits[] = "0123456789abcdef";
    ice_uuid_text uuid = {0};
    char *to = uuid.text;
    for (int i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *to++ = '-';
        *to++ = digits[bytes[i] >> 4];
        *to++ = digits[bytes[i] & 15];
    }
    return uuid;
}
