#include "net/sasl.h"

#include <openssl/evp.h>

#include "base/cursor.h"

enum {
    MAX_FRAME = 256 << 20
};

const char *const ice_sasl_level_names[3] = {"authentication", "integrity", "privacy"};

typedef struct protection {
    ice_sasl *sasl;
    const ice_sasl_framing *framing;
    ice_buf message;
    ice_buf scratch;
} protection;

void ice_sasl_free(ice_sasl *sasl)
{
    if (sasl)
        sasl->mechanism->free(sasl);
}

ice_status ice_sasl_step(ice_buf *out, ice_sasl *sasl, ice_slice challenge, ice_error *err)
{
    out->len = 0;
    if (sasl->complete)
        return ice_error_set(err, ICE_DENIED, "the server went on after authentication was done");
    ICE_CHECK(sasl->mechanism->step(out, sasl, challenge, err));
    return ice_buf_check(out, err);
}

ice_status ice_sasl_wrap(ice_buf *out, ice_sasl *sasl, ice_slice plain, ice_error *err)
{
    out->len = 0;
    ICE_CHECK(sasl->mechanism->wrap(out, sasl, plain, err));
    return ice_buf_check(out, err);
}

ice_status ice_sasl_unwrap(ice_buf *out, ice_sasl *sasl, ice_slice wrapped, ice_error *err)
{
    out->len = 0;
    ICE_CHECK(sasl->mechanism->unwrap(out, sasl, wrapped, err));
    return ice_buf_check(out, err);
}

ice_status ice_sasl_too_weak(ice_sasl_level least, ice_error *err)
{

    return ice_error_set(err, ICE_DENIED,
                         "the server does not offer %s, which our settings ask for; compare "
                         "hadoop.rpc.protection and dfs.data.transfer.protection with its own",
                         ice_sasl_level_names[least]);
}

static ice_status send_with_length(ice_socket *socket, ice_buf *scratch, ice_slice message,
                                   ice_error *err)
{
    uint8_t length[4];
    (void)scratch;
    ice_big_endian_store(length, message.len, sizeof(length));
    return ice_socket_write_both(socket, (ice_slice){length, sizeof(length)}, message, err);
}

static ice_status receive_with_length(ice_slice *out, ice_buf *scratch, ice_socket *socket,
                                      ice_error *err)
{
    scratch->len = 0;
    ICE_CHECK(ice_socket_append_frame(scratch, socket, MAX_FRAME, err));
    *out = ice_buf_slice(scratch);
    return ICE_OK;
}

const ice_sasl_framing ice_sasl_length_framing = {send_with_length, receive_with_length};

static ice_status send_protected(void *state, ice_socket *below, ice_slice bytes, ice_error *err)
{
    protection *layer = state;
    if (layer->sasl->level == ICE_SASL_AUTHENTICATION)
        return layer->framing->send(below, &layer->scratch, bytes, err);

    for (ice_cursor in = ice_cursor_of(bytes); ice_cursor_left(&in);) {
        ice_slice part =
            ice_cursor_take(&in, ICE_MIN(ice_cursor_left(&in), layer->sasl->max_plain));
        ICE_CHECK(ice_sasl_wrap(&layer->message, layer->sasl, part, err));
        ICE_CHECK(
            layer->framing->send(below, &layer->scratch, ice_buf_slice(&layer->message), err));
    }
    return ICE_OK;
}

static ice_status receive_protected(ice_buf *out, void *state, ice_socket *below, ice_error *err)
{
    protection *layer = state;
    ice_slice message;

    ICE_CHECK(layer->framing->receive(&message, &layer->scratch, below, err));
    if (layer->sasl->level != ICE_SASL_AUTHENTICATION)
        return ice_sasl_unwrap(out, layer->sasl, message, err);
    ice_buf_append(out, message.data, message.len);
    return ICE_OK;
}

static void free_protection(void *state)
{
    protection *layer = state;
    ice_sasl_free(layer->sasl);
    ice_buf_clear(&layer->message);
    ice_buf_clear(&layer->scratch);
    free(layer);
}

ice_status ice_sasl_protect(ice_socket *socket, ice_sasl **sasl, const ice_sasl_framing *framing,
                            ice_error *err)
{
    static const ice_socket_layer calls = {send_protected, receive_protected, free_protection};

    if ((*sasl)->level != ICE_SASL_AUTHENTICATION && !(*sasl)->max_plain)
        return ice_error_set(err, ICE_DENIED, "the server left no room for protected messages");
    protection *layer = malloc(sizeof(*layer));
    ICE_CHECK_ALLOC(layer);
    *layer = (protection){.sasl = *sasl, .framing = framing};
    *sasl = NULL;
    return ice_socket_add_layer(socket, &calls, layer, err);
}

void ice_sasl_base64(ice_buf *out, ice_slice bytes)
{
    uint8_t *to = ice_buf_reserve(out, (bytes.len + 2) / 3 * 4 + 1);
    if (to && bytes.len)
        out->len += (size_t)EVP_EncodeBlock(to, bytes.data, (int)bytes.len);
}
