#include "net/socket.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/calendar.h"

enum {
    CONNECT_TIMEOUT_MS = 4000,
    POLL_MS = 250,
    CANCEL_GRACE_MS = 2000,
    READ_AHEAD = 4096,
    READ_STEP = 256 << 10,
    MAX_IDLE_SOCKETS = 128,
};

struct ice_socket {
    ice_runtime *runtime;
    ice_address address;
    int64_t stall_ms;
    int64_t idle_since_us;
    ice_buf ahead; /* received; the caller has had the first `consumed` bytes */
    size_t consumed;

    /* Either a descriptor, or a layer over another socket. */
    int fd;
    ice_socket *below;
    const ice_socket_layer *layer;
    void *layer_state;
};

bool ice_address_set(ice_address *out, ice_slice host, int64_t port)
{
    if (host.len == 0 || host.len >= sizeof(out->host) || port < 1 || port > UINT16_MAX)
        return false;
    for (size_t i = 0; i < host.len; i++)
        if (host.data[i] <= ' ' || host.data[i] > '~' || strchr("/@?#[]", host.data[i]))
            return false;
    memcpy(out->host, host.data, host.len);
    out->host[host.len] = '\0';
    out->port = (int)port;
    return snprintf(out->text, sizeof(out->text), strchr(out->host, ':') ? "[%.*s]:%d" : "%.*s:%d",
                    (int)host.len, (const char *)host.data, out->port) > 0;
}

bool ice_address_parse(ice_address *out, ice_slice text, int default_port)
{
    if (text.len == 0)
        return false;
    int64_t port = default_port;
    const uint8_t *colon = memrchr(text.data, ':', text.len);
    if (colon && text.data[text.len - 1] != ']') {
        port = 0;
        for (const uint8_t *at = colon + 1; at < text.data + text.len; at++) {
            if (*at < '0' || *at > '9' || port > UINT16_MAX)
                return false;
            port = port * 10 + (*at - '0');
        }
        text.len = (size_t)(colon - text.data);
    }
    if (text.len > 2 && text.data[0] == '[' && text.data[text.len - 1] == ']')
        text = (ice_slice){text.data + 1, text.len - 2};
    return ice_address_set(out, text, port);
}

ice_address ice_address_look_up(const ice_address *address, bool by_name)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    ice_address result = *address;
    char host[NI_MAXHOST];

    if (getaddrinfo(address->host, NULL, &hints, &found) != 0)
        return result;
    if (getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof(host), NULL, 0,
                    by_name ? NI_NAMEREQD : NI_NUMERICHOST) != 0 ||
        !ice_address_set(&result, ice_slice_of(host), address->port))
        result = *address;
    freeaddrinfo(found);
    return result;
}

static ice_status network_error(ice_error *err, int errnum)
{
    char text[128];
    return ice_error_set(err, ICE_IO, "%s", strerror_r(errnum, text, sizeof(text)));
}

static ice_status wait_until_ready(const ice_socket *socket, short events, int64_t limit_ms,
                                   ice_error *err)
{
    struct pollfd watched = {.fd = socket->fd, .events = events};
    for (int64_t waited = 0; waited < limit_ms; waited += POLL_MS) {
        int ready = poll(&watched, 1, POLL_MS);
        if (ready > 0)
            return ICE_OK;
        if (ready < 0 && errno != EINTR)
            return network_error(err, errno);
        if (waited >= CANCEL_GRACE_MS)
            ICE_CHECK(ice_runtime_check(socket->runtime, err));
    }
    return ice_error_set(err, ICE_IO, "no answer in %g s", (double)limit_ms / 1000);
}

static ice_status connect_to(ice_socket *connection, const struct addrinfo *target, ice_error *err)
{
    int on = 1;
    int failure = 0;
    socklen_t size = sizeof(failure);

    if (connection->fd >= 0)
        close(connection->fd);
    connection->fd = socket(target->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection->fd < 0 ||
        setsockopt(connection->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0 ||
        (connect(connection->fd, target->ai_addr, target->ai_addrlen) != 0 && errno != EINPROGRESS))
        return network_error(err, errno);
    ICE_CHECK(wait_until_ready(connection, POLLOUT, CONNECT_TIMEOUT_MS, err));
    if (getsockopt(connection->fd, SOL_SOCKET, SO_ERROR, &failure, &size) != 0)
        failure = errno;
    return failure ? network_error(err, failure) : ICE_OK;
}

ice_status ice_socket_connect(ice_socket **out, ice_runtime *runtime, const ice_address *address,
                              int64_t stall_ms, ice_error *err)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *targets = NULL;
    ice_status rc = ICE_IO;

    *out = NULL;
    ice_socket *socket = malloc(sizeof(*socket));
    ICE_CHECK_ALLOC(socket);
    *socket = (ice_socket){.runtime = runtime, .address = *address, .stall_ms = stall_ms, .fd = -1};

    int failure = getaddrinfo(address->host, strrchr(address->text, ':') + 1, &hints, &targets);
    if (failure)
        ICE_FAIL(ICE_IO, "cannot resolve the host name (%s)", gai_strerror(failure));
    for (const struct addrinfo *at = targets; at && rc == ICE_IO; at = at->ai_next)
        rc = connect_to(socket, at, err);
    freeaddrinfo(targets);
    if (rc == ICE_OK) {
        *out = socket;
        socket = NULL;
    }
done:
    ice_socket_free(socket);
    return rc;
}

static ice_socket *lowest(ice_socket *socket)
{
    while (socket->below)
        socket = socket->below;
    return socket;
}

void ice_socket_set_stall(ice_socket *socket, int64_t stall_ms)
{
    lowest(socket)->stall_ms = stall_ms;
}

void ice_socket_free(ice_socket *socket)
{
    while (socket) {
        ice_socket *below = socket->below;
        if (socket->layer)
            socket->layer->free(socket->layer_state);
        else if (socket->fd >= 0)
            close(socket->fd);
        ice_buf_clear(&socket->ahead);
        free(socket);
        socket = below;
    }
}

ice_status ice_socket_add_layer(ice_socket *socket, const ice_socket_layer *layer, void *state,
                                ice_error *err)
{
    ice_socket *below = malloc(sizeof(*below));
    if (!below) {
        layer->free(state);
        return ice_error_no_memory(err);
    }
    *below = *socket;
    *socket = (ice_socket){
        .address = below->address, .fd = -1, .below = below, .layer = layer, .layer_state = state};
    return ICE_OK;
}

/* Receives into `out` first, so bulk data is not copied twice, and the rest into `ahead`. */
static ice_status receive(size_t *got, void *out, size_t len, ice_socket *socket, ice_error *err)
{
    *got = socket->ahead.len = socket->consumed = 0;
    if (socket->layer) {
        ICE_CHECK(socket->layer->receive(&socket->ahead, socket->layer_state, socket->below, err));
        return ice_buf_check(&socket->ahead, err);
    }

    struct iovec parts[] = {{out, len}, {ice_buf_reserve(&socket->ahead, READ_AHEAD), READ_AHEAD}};
    ICE_CHECK_ALLOC(parts[1].iov_base);
    for (;;) {
        ssize_t count = readv(socket->fd, parts, 2);
        if (count > 0) {
            *got = ICE_MIN((size_t)count, len);
            socket->ahead.len = (size_t)count - *got;
            return ICE_OK;
        }
        if (count == 0)
            return ice_error_set(err, ICE_IO, "the server closed the connection");
        if (errno != EAGAIN && errno != EINTR)
            return network_error(err, errno);
        ICE_CHECK(wait_until_ready(socket, POLLIN, socket->stall_ms, err));
    }
}

/* Reads between 1 and `len` bytes. */
static ice_status read_some(size_t *got, void *out, size_t len, ice_socket *socket, ice_error *err)
{
    while (socket->consumed == socket->ahead.len) {
        ICE_CHECK(receive(got, out, len, socket, err));
        if (*got)
            return ICE_OK;
    }
    *got = ICE_MIN(len, socket->ahead.len - socket->consumed);
    memcpy(out, socket->ahead.data + socket->consumed, *got);
    socket->consumed += *got;
    return ICE_OK;
}

ice_status ice_socket_read(void *out, ice_socket *socket, size_t len, ice_error *err)
{
    for (size_t at = 0, got = 0; at < len; at += got)
        ICE_CHECK(read_some(&got, (uint8_t *)out + at, len - at, socket, err));
    return ICE_OK;
}

static ice_status append_up_to(ice_buf *out, ice_socket *socket, size_t len, ice_error *err)
{
    size_t got = 0;
    uint8_t *to = ice_buf_reserve(out, len);
    ICE_CHECK_ALLOC(to);
    ICE_CHECK(read_some(&got, to, len, socket, err));
    out->len += got;
    return ICE_OK;
}

ice_status ice_socket_append(ice_buf *out, ice_socket *socket, size_t len, ice_error *err)
{
    for (size_t end = out->len + len; out->len < end;)
        ICE_CHECK(append_up_to(out, socket, ICE_MIN(end - out->len, (size_t)READ_STEP), err));
    return ICE_OK;
}

ice_status ice_socket_append_some(ice_buf *out, ice_socket *socket, ice_error *err)
{
    return append_up_to(out, socket, READ_STEP, err);
}

ice_status ice_socket_append_frame(ice_buf *out, ice_socket *socket, size_t limit, ice_error *err)
{
    uint8_t prefix[4];
    ICE_CHECK(ice_socket_read(prefix, socket, sizeof(prefix), err));
    size_t len = ice_big_endian_load(prefix, sizeof(prefix));
    if (len > limit)
        return ice_error_set(err, ICE_CORRUPT,
                             "the server speaks another protocol, or sent over %zu bytes at once",
                             limit);
    return ice_socket_append(out, socket, len, err);
}

ice_status ice_socket_write_both(ice_socket *socket, ice_slice head, ice_slice body, ice_error *err)
{
    if (socket->layer) {
        if (head.len)
            ICE_CHECK(socket->layer->send(socket->layer_state, socket->below, head, err));
        return socket->layer->send(socket->layer_state, socket->below, body, err);
    }

    struct iovec parts[] = {{(void *)head.data, head.len}, {(void *)body.data, body.len}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = ICE_COUNT(parts)};
    while (parts[0].iov_len || parts[1].iov_len) {
        ssize_t sent = sendmsg(socket->fd, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN && errno != EINTR)
            return network_error(err, errno);
        if (sent < 0)
            ICE_CHECK(wait_until_ready(socket, POLLOUT, socket->stall_ms, err));
        for (size_t i = 0; i < ICE_COUNT(parts) && sent > 0; i++) {
            size_t step = ICE_MIN((size_t)sent, parts[i].iov_len);
            if (step)
                parts[i] =
                    (struct iovec){(char *)parts[i].iov_base + step, parts[i].iov_len - step};
            sent -= (ssize_t)step;
        }
    }
    return ICE_OK;
}

ice_status ice_socket_write(ice_socket *socket, ice_slice bytes, ice_error *err)
{
    return ice_socket_write_both(socket, (ice_slice){0}, bytes, err);
}

void ice_socket_pool_init(ice_socket_pool *pool, int64_t max_idle_ms)
{
    *pool = (ice_socket_pool){.lock = PTHREAD_MUTEX_INITIALIZER, .max_idle_ms = max_idle_ms};
}

void ice_socket_pool_clear(ice_socket_pool *pool)
{
    for (size_t i = 0; i < pool->idle.count; i++)
        ice_socket_free(pool->idle.items[i]);
    ICE_VEC_CLEAR(&pool->idle);
}

static ice_socket *remove_idle(ice_socket_pool *pool, size_t index)
{
    ice_socket *socket = pool->idle.items[index];
    pool->idle.count--;
    for (size_t i = index; i < pool->idle.count; i++)
        pool->idle.items[i] = pool->idle.items[i + 1];
    return socket;
}

static bool is_usable(const ice_socket_pool *pool, ice_socket *socket)
{
    struct pollfd watched = {.fd = lowest(socket)->fd, .events = POLLIN};
    return (ice_monotonic_us() - socket->idle_since_us) / 1000 <= pool->max_idle_ms &&
           socket->consumed == socket->ahead.len && poll(&watched, 1, 0) == 0;
}

ice_socket *ice_socket_pool_take(ice_socket_pool *pool, const ice_address *address)
{
    ice_socket *found = NULL;
    pthread_mutex_lock(&pool->lock);
    for (size_t i = pool->idle.count; i-- > 0 && !found;) {
        if (strcmp(pool->idle.items[i]->address.text, address->text) != 0)
            continue;
        ice_socket *socket = remove_idle(pool, i);
        if (is_usable(pool, socket))
            found = socket;
        else
            ice_socket_free(socket);
    }
    pthread_mutex_unlock(&pool->lock);
    return found;
}

void ice_socket_pool_put(ice_socket_pool *pool, ice_socket *socket)
{
    socket->idle_since_us = ice_monotonic_us();
    pthread_mutex_lock(&pool->lock);
    if (pool->idle.count == MAX_IDLE_SOCKETS)
        ice_socket_free(remove_idle(pool, 0));
    if (!ICE_VEC_PUSH(&pool->idle, socket))
        ice_socket_free(socket);
    pthread_mutex_unlock(&pool->lock);
}
