/* Thrift trees to and from bytes. */
#include "codec/thrift.h"

#define BINARY_VERSION UINT32_C(0x80010000)
#define COMPACT_TRUE 1
#define COMPACT_FALSE 2
#define UUID_BYTES 16

/* Indexed by the compact protocol's type numbers. */
static const uint8_t compact_types[16] = {
    0,
    ICE_THRIFT_BOOL,
    ICE_THRIFT_BOOL,
    ICE_THRIFT_I8,
    ICE_THRIFT_I16,
    ICE_THRIFT_I32,
    ICE_THRIFT_I64,
    ICE_THRIFT_DOUBLE,
    ICE_THRIFT_STRING,
    ICE_THRIFT_LIST,
    ICE_THRIFT_SET,
    ICE_THRIFT_MAP,
    ICE_THRIFT_STRUCT,
    ICE_THRIFT_UUID,
};

/* Bytes come from `in` or, in the binary protocol only, from `read`. The first failure stays in
 * `status`, and reads then yield zeros, which end every loop. */
typedef struct parser {
    ice_thrift_builder builder;
    bool compact;
    ice_cursor *in;
    ice_thrift_read_fn read;
    void *context;
    size_t allowance; /* of bytes from `read` */
    ice_status status;
    ice_error *err;
} parser;

static size_t binary_width(uint8_t type)
{
    switch (type) {
    case ICE_THRIFT_I16:
        return 2;
    case ICE_THRIFT_I32:
        return 4;
    case ICE_THRIFT_I64:
    case ICE_THRIFT_DOUBLE:
        return 8;
    default:
        return 1;
    }
}

static void fail(parser *p, const char *cause)
{
    if (p->status == ICE_OK)
        p->status = ice_error_set(p->err, ICE_CORRUPT, "Thrift data %s", cause);
}

static bool healthy(parser *p)
{
    if (p->builder.failed && p->status == ICE_OK)
        p->status = ice_error_no_memory(p->err);
    if (p->in && p->in->bad)
        fail(p, "is cut short");
    return p->status == ICE_OK;
}

static bool can_hold(parser *p, uint64_t len)
{
    if (p->in && len > ice_cursor_left(p->in))
        ice_cursor_fail(p->in);
    else if (!p->in && len > p->allowance)
        fail(p, "is longer than the limit");
    return healthy(p);
}

static void read_exactly(void *out, size_t len, parser *p)
{
    if (!len || !can_hold(p, len))
        return;
    if (p->in) {
        memcpy(out, ice_cursor_take(p->in, len).data, len);
    } else {
        p->allowance -= len;
        p->status = p->read(out, len, p->context, p->err);
    }
}

static uint8_t read_byte(parser *p)
{
    uint8_t byte = 0;

    if (p->in && p->in->at < p->in->end)
        return *p->in->at++;
    read_exactly(&byte, 1, p);
    return byte;
}

static int64_t read_big_endian(parser *p, size_t width)
{
    uint8_t bytes[8] = {0};

    read_exactly(bytes, width, p);
    uint64_t value = bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | bytes[i];
    return (int64_t)value;
}

static int64_t read_number(parser *p, uint8_t type)
{
    if (type == ICE_THRIFT_BOOL)
        return p->compact ? read_byte(p) == COMPACT_TRUE : read_byte(p) != 0;
    if (!p->compact || type == ICE_THRIFT_I8)
        return read_big_endian(p, binary_width(type));
    if (type == ICE_THRIFT_DOUBLE)
        return (int64_t)__builtin_bswap64((uint64_t)read_big_endian(p, 8));
    int64_t value = ice_cursor_zigzag(p->in);
    if (type != ICE_THRIFT_I64 && (value < INT32_MIN || value > INT32_MAX))
        fail(p, "has a number out of range");
    return value;
}

static uint64_t read_size(parser *p)
{
    return p->compact ? ice_cursor_varint(p->in) : (uint32_t)read_big_endian(p, 4);
}

static ice_slice read_bytes(parser *p, uint64_t len)
{
    if (!can_hold(p, len))
        return ice_slice_of("");
    uint8_t *copy = ICE_ARENA_NEW(p->builder.arena, uint8_t, len + 1);
    if (!copy) {
        p->builder.failed = true;
        return ice_slice_of("");
    }
    read_exactly(copy, len, p);
    return (ice_slice){copy, len};
}

static ice_thrift *read_value(parser *p, uint8_t type, int depth);

static void read_fields(ice_thrift *parent, parser *p, int depth)
{
    int16_t id = 0;

    while (healthy(p)) {
        uint8_t head = read_byte(p);
        if (!head)
            break;
        uint8_t type = p->compact ? compact_types[head & 15] : head;
        id = (int16_t)(p->compact && head >> 4 ? id + (head >> 4) : read_number(p, ICE_THRIFT_I16));
        ice_thrift *field =
            p->compact && type == ICE_THRIFT_BOOL
                ? ice_thrift_new_int(&p->builder, ICE_THRIFT_BOOL, (head & 15) == COMPACT_TRUE)
                : read_value(p, type, depth);
        if (field)
            field->id = id;
        ice_thrift_push(&p->builder, parent, field);
    }
}

static void read_items(ice_thrift *container, parser *p, int depth)
{
    bool is_map = container->type == ICE_THRIFT_MAP;
    uint64_t count;

    if (!p->compact) {
        container->key_type = is_map ? read_byte(p) : 0;
        container->item_type = read_byte(p);
        count = read_size(p);
    } else if (is_map) {
        count = read_size(p);
        uint8_t types = count ? read_byte(p) : 0;
        container->key_type = compact_types[types >> 4];
        container->item_type = compact_types[types & 15];
    } else {
        uint8_t head = read_byte(p);
        container->item_type = compact_types[head & 15];
        count = head >> 4 == 15 ? read_size(p) : (uint64_t)(head >> 4);
    }
    if (!can_hold(p, count))
        return;
    for (uint64_t i = 0; i < count && healthy(p); i++) {
        if (is_map)
            ice_thrift_push(&p->builder, container, read_value(p, container->key_type, depth));
        ice_thrift_push(&p->builder, container, read_value(p, container->item_type, depth));
    }
}

static ice_thrift *read_value(parser *p, uint8_t type, int depth)
{
    if (depth > ICE_THRIFT_MAX_DEPTH) {
        fail(p, "is nested too deeply");
        return NULL;
    }
    ice_thrift *value = ice_thrift_new_struct(&p->builder);
    if (!value)
        return NULL;
    value->type = type;
    switch (type) {
    case ICE_THRIFT_BOOL:
    case ICE_THRIFT_I8:
    case ICE_THRIFT_I16:
    case ICE_THRIFT_I32:
    case ICE_THRIFT_I64:
    case ICE_THRIFT_DOUBLE:
        value->integer = read_number(p, type);
        break;
    case ICE_THRIFT_STRING:
    case ICE_THRIFT_UUID:
        value->bytes = read_bytes(p, type == ICE_THRIFT_UUID ? UUID_BYTES : read_size(p));
        break;
    case ICE_THRIFT_STRUCT:
        read_fields(value, p, depth + 1);
        break;
    case ICE_THRIFT_MAP:
    case ICE_THRIFT_SET:
    case ICE_THRIFT_LIST:
        read_items(value, p, depth + 1);
        break;
    default:
        if (healthy(p))
            fail(p, "has a value of no known type");
    }
    return value;
}

ice_status ice_thrift_read(ice_thrift **out, ice_arena *arena, ice_thrift_protocol protocol,
                           ice_cursor *in, ice_error *err)
{
    parser p = {{arena, false}, .compact = protocol == ICE_THRIFT_COMPACT, .in = in, .err = err};
    ice_thrift *value = read_value(&p, ICE_THRIFT_STRUCT, 0);

    *out = healthy(&p) ? value : NULL;
    return p.status;
}

ice_status ice_thrift_read_message(ice_thrift_message *out, ice_arena *arena,
                                   ice_thrift_read_fn read, void *context, size_t max_bytes,
                                   ice_error *err)
{
    parser p = {
        {arena, false}, .read = read, .context = context, .allowance = max_bytes, .err = err};
    uint32_t head = (uint32_t)read_big_endian(&p, 4);

    *out = (ice_thrift_message){.kind = head & 0xff};
    if ((head & 0xffff0000) != BINARY_VERSION)
        fail(&p, "is not a message in the binary protocol");
    out->name = (const char *)read_bytes(&p, read_size(&p)).data;
    out->sequence = (int32_t)read_big_endian(&p, 4);
    ice_thrift *body = read_value(&p, ICE_THRIFT_STRUCT, 0);
    out->body = healthy(&p) ? body : NULL;
    return p.status;
}

static uint8_t compact_type(uint8_t type)
{
    for (size_t i = 0; i < ICE_COUNT(compact_types); i++)
        if (compact_types[i] == type)
            return (uint8_t)i;
    return 0;
}

static void write_big_endian(ice_buf *out, uint64_t value, size_t width)
{
    while (width--)
        ice_buf_putc(out, (uint8_t)(value >> (8 * width)));
}

static void write_number(ice_buf *out, bool compact, uint8_t type, int64_t value)
{
    if (!compact || type == ICE_THRIFT_I8)
        write_big_endian(out, (uint64_t)value, binary_width(type));
    else if (type == ICE_THRIFT_BOOL)
        ice_buf_putc(out, value ? COMPACT_TRUE : COMPACT_FALSE);
    else if (type == ICE_THRIFT_DOUBLE)
        write_big_endian(out, __builtin_bswap64((uint64_t)value), 8);
    else
        ice_buf_zigzag(out, value);
}

static void write_size(ice_buf *out, bool compact, size_t size)
{
    if (compact)
        ice_buf_varint(out, size);
    else
        write_big_endian(out, size, 4);
}

static void write_value(ice_buf *out, bool compact, const ice_thrift *value);

static void write_fields(ice_buf *out, bool compact, const ice_thrift *parent)
{
    int last_id = 0;

    for (uint32_t i = 0; i < parent->count; i++) {
        const ice_thrift *field = parent->items[i];
        int step = field->id - last_id;
        bool short_id = compact && step > 0 && step <= 15;
        bool in_head = compact && field->type == ICE_THRIFT_BOOL;
        uint8_t type = compact ? compact_type(field->type) : field->type;

        if (in_head)
            type = field->integer ? COMPACT_TRUE : COMPACT_FALSE;
        ice_buf_putc(out, short_id ? (uint8_t)(step << 4 | type) : type);
        if (!short_id)
            write_number(out, compact, ICE_THRIFT_I16, field->id);
        if (!in_head)
            write_value(out, compact, field);
        last_id = field->id;
    }
    ice_buf_putc(out, 0);
}

static void write_items(ice_buf *out, bool compact, const ice_thrift *container)
{
    bool is_map = container->type == ICE_THRIFT_MAP;
    uint32_t count = is_map ? container->count / 2 : container->count;
    uint8_t item_type = compact_type(container->item_type);

    if (!compact) {
        if (is_map)
            ice_buf_putc(out, container->key_type);
        ice_buf_putc(out, container->item_type);
        write_size(out, false, count);
    } else if (is_map) {
        write_size(out, true, count);
        if (count)
            ice_buf_putc(out, (uint8_t)(compact_type(container->key_type) << 4 | item_type));
    } else {
        ice_buf_putc(out, (uint8_t)(ICE_MIN(count, 15) << 4 | item_type));
        if (count >= 15)
            write_size(out, true, count);
    }
    for (uint32_t i = 0; i < container->count; i++)
        write_value(out, compact, container->items[i]);
}

static void write_value(ice_buf *out, bool compact, const ice_thrift *value)
{
    if (value->type <= ICE_THRIFT_I64) {
        write_number(out, compact, value->type, value->integer);
    } else if (value->type == ICE_THRIFT_STRING || value->type == ICE_THRIFT_UUID) {
        if (value->type == ICE_THRIFT_STRING)
            write_size(out, compact, value->bytes.len);
        ice_buf_append(out, value->bytes.data, value->bytes.len);
    } else if (value->packed) {
        ice_buf_append(out, value->bytes.data, value->bytes.len);
    } else if (value->type == ICE_THRIFT_STRUCT) {
        write_fields(out, compact, value);
    } else {
        write_items(out, compact, value);
    }
}

void ice_thrift_write(ice_buf *out, ice_thrift_protocol protocol, const ice_thrift *value)
{
    write_fields(out, protocol == ICE_THRIFT_COMPACT, value);
}

ice_thrift *ice_thrift_pack(ice_thrift_builder *builder, const ice_thrift *value)
{
    ice_buf bytes = {0};

    write_fields(&bytes, true, value);
    builder->failed |= bytes.failed;
    ice_thrift *packed = bytes.failed ? NULL : ice_thrift_new_bytes(builder, ice_buf_slice(&bytes));
    ice_buf_clear(&bytes);
    if (packed) {
        packed->type = ICE_THRIFT_STRUCT;
        packed->packed = true;
    }
    return packed;
}

void ice_thrift_write_message(ice_buf *out, const ice_thrift_message *message)
{
    write_big_endian(out, BINARY_VERSION | message->kind, 4);
    write_size(out, false, strlen(message->name));
    ice_buf_puts(out, message->name);
    write_big_endian(out, (uint32_t)message->sequence, 4);
    write_fields(out, false, message->body);
}
