/* TCP connections with time limits, for the protocols that are not HTTP. One thread at a time.
 * Network failures are ICE_IO. Cancellation ends only a wait that drags on, so that short calls
 * which clean up still get through. */
#ifndef ICE_NET_SOCKET_H
#define ICE_NET_SOCKET_H

#include <pthread.h>

#include "base/buf.h"
#include "base/runtime.h"
#include "base/vec.h"

typedef struct ice_socket ice_socket;

typedef struct ice_address {
    char host[256];
    int port;
    char text[272]; /* host:port */
} ice_address;

/* Accepts host, host:port and [v6]:port. */
bool ice_address_parse(ice_address *out, ice_slice text, int default_port);
bool ice_address_set(ice_address *out, ice_slice host, int64_t port);

/* The same address by its host's canonical name, or else by number; unchanged if unknown. */
ice_address ice_address_look_up(const ice_address *address, bool by_name);

/* `stall_ms` limits each later wait for the peer. Errors leave naming the peer to the caller. */
ICE_RESULT ice_socket_connect(ice_socket **out, ice_runtime *runtime, const ice_address *address,
                              int64_t stall_ms, ice_error *err);
void ice_socket_set_stall(ice_socket *socket, int64_t stall_ms);
void ice_socket_free(ice_socket *socket);

/* Read exactly `len` bytes. The second appends, and grows `out` only as bytes arrive. */
ICE_RESULT ice_socket_read(void *out, ice_socket *socket, size_t len, ice_error *err);
ICE_RESULT ice_socket_append(ice_buf *out, ice_socket *socket, size_t len, ice_error *err);

/* Appends whatever comes next, at least one byte. */
ICE_RESULT ice_socket_append_some(ice_buf *out, ice_socket *socket, ice_error *err);

/* Appends the bytes that follow a big-endian 32-bit length; more than `limit` is ICE_CORRUPT. */
ICE_RESULT ice_socket_append_frame(ice_buf *out, ice_socket *socket, size_t limit, ice_error *err);

ICE_RESULT ice_socket_write(ice_socket *socket, ice_slice bytes, ice_error *err);

/* Writes a small `head` and then `body`, without joining them first. */
ICE_RESULT ice_socket_write_both(ice_socket *socket, ice_slice head, ice_slice body,
                                 ice_error *err);

/* Transforms all traffic, as framing and encryption do. `receive` fills an empty buffer. */
typedef struct ice_socket_layer {
    ice_status (*send)(void *state, ice_socket *below, ice_slice bytes, ice_error *err);
    ice_status (*receive)(ice_buf *out, void *state, ice_socket *below, ice_error *err);
    void (*free)(void *state);
} ice_socket_layer;

/* Takes over `state`, even on failure. */
ICE_RESULT ice_socket_add_layer(ice_socket *socket, const ice_socket_layer *layer, void *state,
                                ice_error *err);

/* Idle connections, kept for reuse by any thread. */
typedef struct ice_socket_pool {
    pthread_mutex_t lock;
    ICE_VEC(ice_socket *) idle;
    int64_t max_idle_ms;
} ice_socket_pool;

void ice_socket_pool_init(ice_socket_pool *pool, int64_t max_idle_ms);
void ice_socket_pool_clear(ice_socket_pool *pool);

/* A connection that the peer has not visibly closed, or NULL. */
ice_socket *ice_socket_pool_take(ice_socket_pool *pool, const ice_address *address);
void ice_socket_pool_put(ice_socket_pool *pool, ice_socket *socket);

/* Network byte order, for integers of `size` bytes. */
static inline uint64_t ice_big_endian_load(const uint8_t *from, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | from[i];
    return value;
}

static inline void ice_big_endian_store(uint8_t *to, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = (uint8_t)(value >> (8 * (size - 1 - i)));
}

static inline void ice_buf_big_endian(ice_buf *buf, uint64_t value, size_t size)
{
    uint8_t bytes[8];
    ice_big_endian_store(bytes, value, size);
    ice_buf_append(buf, bytes, size);
}

#endif
