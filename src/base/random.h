/* Random numbers and names, from the kernel. */
#ifndef ICE_BASE_RANDOM_H
#define ICE_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct ice_uuid_text {
    char text[37];
} ice_uuid_text;

void ice_random_bytes(void *out, size_t len);

/* Above zero. */
int64_t ice_random_id(void);

ice_uuid_text ice_uuid_random(void);
ice_uuid_text ice_uuid_format(const uint8_t bytes[16]);

#endif
