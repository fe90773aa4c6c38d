/* Structs in both protocols, and messages. What is read must be written so that it reads back. */
#include "codec/thrift.h"

#include "../fuzz.h"

enum {
    AS_MESSAGE = ICE_THRIFT_BINARY + 1,
    CHOICES,
};

static ice_status read_from(void *out, size_t len, void *context, ice_error *err)
{
    ice_slice bytes = ice_cursor_take(context, len);

    if (bytes.len != len)
        return ice_error_set(err, ICE_IO, "the server closed the connection");
    memcpy(out, bytes.data, len);
    return ICE_OK;
}

static void require_round_trip(const ice_thrift *value, ice_thrift_protocol protocol,
                               ice_arena *arena)
{
    ice_thrift_builder builder = {.arena = arena};
    ice_buf first = {0}, second = {0};
    ice_thrift *again;

    ice_thrift_write(&first, protocol, ice_thrift_copy(&builder, value));
    ice_cursor in = ice_cursor_of(ice_buf_slice(&first));
    MUST(ice_thrift_read(&again, arena, protocol, &in, &problem));
    ice_thrift_write(&second, protocol, again);
    REQUIRE(!ice_cursor_left(&in) &&
            ice_slice_equal(ice_buf_slice(&first), ice_buf_slice(&second)));
    ice_buf_clear(&first);
    ice_buf_clear(&second);
}

static ice_status run(ice_slice input, ice_error *err)
{
    size_t choice = fuzz_choose(&input, CHOICES);
    ice_thrift_protocol protocol = choice ? ICE_THRIFT_BINARY : ICE_THRIFT_COMPACT;
    ice_cursor in = ice_cursor_of(input);
    ice_thrift_message message = {0};
    ice_arena arena = {0};
    ice_status rc;

    if (choice == AS_MESSAGE)
        ICE_TRY(ice_thrift_read_message(&message, &arena, read_from, &in, 1 << 16, err));
    else
        ICE_TRY(ice_thrift_read(&message.body, &arena, protocol, &in, err));
    for (int id = 0; id < 8; id++) {
        const ice_thrift *field = ice_thrift_get(message.body, id);
        const char *text = ice_thrift_string(message.body, id);
        REQUIRE(!text || strlen(text) <= ice_thrift_bytes(message.body, id).len);
        REQUIRE(field || ice_thrift_int(message.body, id, -1) == -1);
        for (size_t i = 0; i < ice_thrift_count(field); i++)
            REQUIRE(ice_thrift_at(field, i));
    }
    require_round_trip(message.body, protocol, &arena);
done:
    ice_arena_clear(&arena);
    return rc;
}

static void make_seeds(fuzz_seeds *out)
{
    ice_thrift_builder builder = {.arena = &out->arena}, *b = &builder;
    ice_thrift *body = ice_thrift_new_struct(b);
    ice_thrift *list = ice_thrift_set(b, body, 1, ice_thrift_new_list(b, ICE_THRIFT_STRUCT));
    ice_thrift *map =
        ice_thrift_set(b, body, 2, ice_thrift_new_map(b, ICE_THRIFT_STRING, ICE_THRIFT_DOUBLE));

    ice_thrift_set_bool(b, ice_thrift_push(b, list, ice_thrift_new_struct(b)), 1, true);
    ice_thrift_push(b, map, ice_thrift_new_bytes(b, ice_slice_of("key")));
    ice_thrift_push(b, map, ice_thrift_new_int(b, ICE_THRIFT_DOUBLE, 1));
    ice_thrift_set_string(b, body, 3, "text");
    ice_thrift_set_i32(b, body, 4, -7);
    ice_thrift_set_i64(b, ice_thrift_set_struct(b, body, 300), 1, INT64_MAX);
    for (uint8_t choice = 0; choice < (uint8_t)CHOICES; choice++) {
        ice_buf bytes = {0};
        if (choice == AS_MESSAGE)
            ice_thrift_write_message(&bytes,
                                     &(ice_thrift_message){"get", ICE_THRIFT_REPLY, 1, body});
        else
            ice_thrift_write(&bytes, choice, body);
        fuzz_add_seed(out, ICE_KEY(choice), ice_buf_slice(&bytes));
        ice_buf_clear(&bytes);
    }
}

const fuzz_target fuzz_thrift = {"thrift", run, make_seeds, NULL};
