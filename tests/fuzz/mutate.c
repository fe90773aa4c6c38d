/* Mutations that both drivers use. */
#include <ctype.h>
#include <inttypes.h>

#include "base/cursor.h"
#include "fuzz.h"

static size_t draw(uint64_t *state, size_t below)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (size_t)(*state >> 33) % below;
}

/* The start of a number in text, from `at` on; else `at`. */
static size_t find_digits(ice_slice input, size_t at)
{
    for (size_t i = at; i < input.len && isprint(input.data[i]); i++)
        if (isdigit(input.data[i]) && (i == 0 || strchr(" :\"([,", input.data[i - 1])))
            return i;
    return at;
}

/* In place of one number, in text or as a varint. */
static void put_edge_number(ice_buf *out, ice_slice input, uint64_t *state)
{
    static const int64_t edges[] = {0,
                                    1,
                                    -1,
                                    -2,
                                    INT32_MAX,
                                    INT32_MIN,
                                    INT64_MAX,
                                    INT64_MIN,
                                    1 << 28,
                                    INT64_MAX - 1,
                                    INT64_MAX / 2,
                                    INT64_C(1) << 32};
    const int64_t edge = edges[draw(state, ICE_COUNT(edges))];
    const size_t start = find_digits(input, draw(state, input.len));
    ice_cursor rest = ice_cursor_of((ice_slice){input.data + start, input.len - start});

    ice_buf_append(out, input.data, start);
    if (isdigit(*rest.at)) {
        while (ice_cursor_left(&rest) && isdigit(*rest.at))
            rest.at++;
        ice_buf_printf(out, "%" PRId64, edge);
    } else {
        ice_cursor_varint(&rest);
        ice_buf_zigzag(out, edge);
    }
    ice_buf_append(out, rest.at, ice_cursor_left(&rest));
}

void fuzz_mutate(ice_buf *out, ice_slice input, uint64_t *state)
{
    if (draw(state, 2)) {
        put_edge_number(out, input, state);
        return;
    }
    const size_t len = draw(state, 8) ? input.len : 1 + draw(state, input.len);
    ice_buf_append(out, input.data, len);
    for (size_t left = 1 + draw(state, 2); left > 0; left--) {
        size_t at = draw(state, len), from = draw(state, len), room = len - ICE_MAX(at, from);
        if (draw(state, 2))
            out->data[at] ^= (uint8_t)(1 << draw(state, 8));
        else
            memmove(out->data + at, out->data + from, 1 + draw(state, ICE_MIN(room, 8)));
    }
}
