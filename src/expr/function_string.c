/* Functions of strings, which count in characters. */
#include <utf8proc.h>

#include "expr/function.h"
#include "format/transform.h"

static ice_value text_value(ice_slice text)
{
    return ice_bytes_value(text.data, text.len);
}

static ice_slice skip_bytes(ice_slice text, size_t count)
{
    return count ? (ice_slice){text.data + count, text.len - count} : text;
}

static ice_slice first_chars(ice_slice text, int64_t count)
{
    return (ice_slice){text.data, ice_utf8_prefix(text, (size_t)ICE_MAX(count, 0))};
}

static int64_t char_count(ice_slice text)
{
    int64_t count = 0;
    for (size_t first = 0; first < text.len; first += 224) {
        uint8_t starts = 0; /* as narrow as the bytes, so that vectors hold many */
        for (size_t i = first, end = ICE_MIN(first + 224, text.len); i < end; i++)
            starts += (text.data[i] & 0xc0) != 0x80;
        count += starts;
    }
    return count;
}

/* The offset of the first `part`, or `text.len + 1`. */
static size_t find(ice_slice text, ice_slice part)
{
    if (part.len == 0 || part.len > text.len)
        return part.len ? text.len + 1 : 0;
    const uint8_t *at = memmem(text.data, text.len, part.data, part.len);
    return at ? (size_t)(at - text.data) : text.len + 1;
}

/* The variant is 1 to count bytes. */
static ice_value apply_length(ice_call *call)
{
    ice_slice text = call->args[0].bytes;
    bool bytes =
        call->expr->function->variant || call->expr->args[0]->type->kind != ICE_TYPE_STRING;
    return ice_integer_value(bytes ? (int64_t)text.len : char_count(text));
}

static ice_status bind_length(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    ice_type_kind kind = site->args[0]->type->kind;

    if (kind != ICE_TYPE_BINARY && kind != ICE_TYPE_FIXED)
        ICE_CHECK(ice_bind_coerce(&site->args[0], site->binder, ice_type_of(ICE_TYPE_STRING), err));
    return ice_bind_finish(out, site, err);
}

/* The variant is 1 for upper case. */
static ice_value apply_case(ice_call *call)
{
    bool upper = call->expr->function->variant;

    for (ice_slice text = call->args[0].bytes; text.len;) {
        utf8proc_int32_t code = 0;
        utf8proc_ssize_t len = utf8proc_iterate(text.data, (utf8proc_ssize_t)text.len, &code);
        uint8_t bytes[4] = {text.data[0]};
        size_t count = 1;
        if (len > 0)
            count = (size_t)utf8proc_encode_char(
                upper ? utf8proc_toupper(code) : utf8proc_tolower(code), bytes);
        if (code == (upper ? 0xdf : 0x130)) /* these two letters become two */
            ice_buf_puts(call->scratch, upper ? "SS" : "i\xcc\x87");
        else
            ice_buf_append(call->scratch, bytes, count);
        text = skip_bytes(text, (size_t)ICE_MAX(len, 1));
    }
    return ice_call_text(call);
}

enum {
    LEFT = 1,
    RIGHT = 2
};

static ice_value apply_trim(ice_call *call)
{
    ice_slice text = call->args[0].bytes;
    int sides = call->expr->function->variant;

    while ((sides & LEFT) && text.len && text.data[0] == ' ')
        text = skip_bytes(text, 1);
    while ((sides & RIGHT) && text.len && text.data[text.len - 1] == ' ')
        text.len--;
    return text_value(text);
}

static ice_slice substring(ice_slice text, int64_t position, int64_t length)
{
    int64_t start = position > 0 ? position - 1 : position < 0 ? char_count(text) + position : 0;
    return first_chars(skip_bytes(text, first_chars(text, start).len), length + ICE_MIN(start, 0));
}

static ice_value apply_substring(ice_call *call)
{
    int64_t length = call->expr->arg_count > 2 ? call->args[2].integer : INT32_MAX;
    return text_value(substring(call->args[0].bytes, call->args[1].integer, length));
}

static ice_value apply_end(ice_call *call)
{
    int64_t length = call->args[1].integer;
    return text_value(substring(call->args[0].bytes,
                                call->expr->function->variant == LEFT ? 1 : -length, length));
}

static ice_value apply_concat(ice_call *call)
{
    for (size_t i = 0; i < call->expr->arg_count; i++)
        ice_buf_append(call->scratch, call->args[i].bytes.data, call->args[i].bytes.len);
    return ice_call_text(call);
}

static ice_value apply_concat_ws(ice_call *call)
{
    const ice_value *args = call->args;
    bool first = true;

    if (args[0].is_null)
        return ICE_NULL_VALUE;
    for (size_t i = 1; i < call->expr->arg_count; i++) {
        if (args[i].is_null)
            continue;
        ice_buf_append(call->scratch, args[0].bytes.data, first ? 0 : args[0].bytes.len);
        ice_buf_append(call->scratch, args[i].bytes.data, args[i].bytes.len);
        first = false;
    }
    return ice_call_text(call);
}

/* Nested calls can multiply a string's length, so those that do check as they go. */
static bool outgrown(ice_call *call, size_t more)
{
    if (call->scratch->len + more > ((size_t)64 << 20))
        call->problem = "the result is longer than 64 MiB";
    return call->problem != NULL;
}

static ice_value apply_replace(ice_call *call)
{
    ice_slice text = call->args[0].bytes, old = call->args[1].bytes;
    ice_slice replacement = call->expr->arg_count > 2 ? call->args[2].bytes : ice_slice_of("");
    size_t at;

    while (old.len && (at = find(text, old)) <= text.len && !outgrown(call, replacement.len)) {
        ice_buf_append(call->scratch, text.data, at);
        ice_buf_append(call->scratch, replacement.data, replacement.len);
        text = skip_bytes(text, at + old.len);
    }
    ice_buf_append(call->scratch, text.data, text.len);
    return ice_call_text(call);
}

static ice_value apply_pad(ice_call *call)
{
    ice_slice text = first_chars(call->args[0].bytes, call->args[1].integer);
    ice_slice pad = call->expr->arg_count > 2 ? call->args[2].bytes : ice_slice_of(" ");
    int64_t missing = call->args[1].integer - char_count(text), pad_chars = char_count(pad);
    bool on_left = call->expr->function->variant == LEFT;

    ice_buf_append(call->scratch, text.data, on_left ? 0 : text.len);
    for (; pad_chars && missing > 0 && !outgrown(call, (size_t)missing); missing -= pad_chars)
        ice_buf_append(call->scratch, pad.data, first_chars(pad, missing).len);
    ice_buf_append(call->scratch, text.data, on_left ? text.len : 0);
    return ice_call_text(call);
}

static ice_value apply_reverse(ice_call *call)
{
    ice_slice text = call->args[0].bytes;

    for (size_t start = text.len; start-- > 0;) {
        if (start == 0 || (text.data[start] & 0xc0) != 0x80) {
            ice_buf_append(call->scratch, text.data + start, text.len - start);
            text.len = start;
        }
    }
    return ice_call_text(call);
}

static ice_value apply_instr(ice_call *call)
{
    ice_slice text = call->args[0].bytes;
    size_t at = find(text, call->args[1].bytes);
    return ice_integer_value(at > text.len ? 0 : char_count((ice_slice){text.data, at}) + 1);
}

static ice_value apply_split_part(ice_call *call)
{
    ice_slice text = call->args[0].bytes, separator = call->args[1].bytes;
    int64_t index = call->args[2].integer;
    size_t at;

    if (index == 0)
        call->problem = "parts count from 1";
    if (separator.len == 0)
        return text_value(index == 1 || index == -1 ? text : separator);
    if (index < 0) {
        index += 2;
        for (ice_slice rest = text; (at = find(rest, separator)) <= rest.len; index++)
            rest = skip_bytes(rest, at + separator.len);
    }
    for (; (at = find(text, separator)) <= text.len && index > 1; index--)
        text = skip_bytes(text, at + separator.len);
    return ice_bytes_value(text.data, index == 1 ? ICE_MIN(at, text.len) : 0);
}

/* The variant is where the part must be, or 0 for anywhere. */
static ice_value apply_contains(ice_call *call)
{
    ice_slice text = call->args[0].bytes, part = call->args[1].bytes;
    int side = call->expr->function->variant;

    if (side == RIGHT && part.len <= text.len)
        text = skip_bytes(text, text.len - part.len);
    return ice_integer_value(side ? ice_bytes_start_with(text, part)
                                  : find(text, part) <= text.len);
}

/* A node of its own, which bounds can decide. */
static ice_status bind_prefix_test(const ice_expr **out, const ice_call_site *site,
                                   ice_slice prefix, ice_error *err)
{
    ice_expr node = {.kind = ICE_EXPR_STARTS_WITH,
                     .type = site->node.type,
                     .position = site->node.position,
                     .value = text_value(prefix)};
    return ice_bind_node(out, site->binder, &node, site->args, 1, err);
}

static ice_status bind_startswith(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    return ice_expr_is_text_literal(site->args[1])
               ? bind_prefix_test(out, site, site->args[1]->value.bytes, err)
               : ice_bind_finish(out, site, err);
}

/* Goes back only to the last `%`, so the time is at most the product of the lengths. */
static bool like(ice_slice text, ice_slice pattern, uint8_t escape)
{
    size_t t = 0, p = 0, retry_text = 0, retry_pattern = 0;

    while (t < text.len) {
        bool escaped = p + 1 < pattern.len && pattern.data[p] == escape;
        int wanted = p < pattern.len ? pattern.data[p + escaped] : -1;
        if (wanted == '%' && !escaped) {
            if (++p == pattern.len)
                return true;
            retry_pattern = p;
            retry_text = t;
        } else if (wanted == '_' && !escaped) {
            t += ice_utf8_prefix(skip_bytes(text, t), 1);
            p++;
        } else if (wanted == text.data[t]) {
            t++;
            p += 1 + escaped;
        } else if (retry_pattern) {
            for (t = retry_text + 1; t < text.len && (text.data[t] & 0xc0) == 0x80;)
                t++;
            retry_text = t;
            p = retry_pattern;
        } else {
            return false;
        }
    }
    while (p < pattern.len && pattern.data[p] == '%' && escape != '%')
        p++;
    return p == pattern.len;
}

static ice_value apply_like(ice_call *call)
{
    uint8_t escape = call->expr->arg_count > 2 ? call->args[2].bytes.data[0] : '\\';
    return ice_integer_value(like(call->args[0].bytes, call->args[1].bytes, escape));
}

/* Checks the escapes, and finds the plain text before the first wildcard and what follows it. */
static ice_status split_pattern(ice_slice *prefix, ice_slice *rest, const ice_call_site *site,
                                uint8_t escape, ice_error *err)
{
    ice_slice pattern = site->args[1]->value.bytes;
    uint8_t *plain = ice_arena_alloc(site->binder->arena, pattern.len, 1);

    ICE_CHECK_ALLOC(plain);
    *prefix = (ice_slice){plain, 0};
    *rest = (ice_slice){0};
    for (size_t i = 0; i < pattern.len; i++) {
        bool escaped = pattern.data[i] == escape;
        int c = (i += escaped) < pattern.len ? pattern.data[i] : -1;
        bool special = c == '%' || c == '_';
        if (escaped && !special && c != escape)
            return ice_error_at(err, ICE_INVALID, site->args[1]->position,
                                "in a LIKE pattern, %c may only come before %%, _ or itself",
                                escape);
        if (special && !escaped && !rest->len)
            *rest = skip_bytes(pattern, i);
        if (!rest->len)
            plain[prefix->len++] = (uint8_t)c;
    }
    return ICE_OK;
}

static ice_status bind_like(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    const ice_expr *escape = site->arg_count > 2 ? site->args[2] : NULL, *both[2] = {0};
    ice_expr node = {.type = site->node.type, .position = site->node.position};
    ice_slice prefix, rest;

    if (escape && (!ice_expr_is_text_literal(escape) || escape->value.bytes.len != 1))
        return ice_error_at(err, ICE_INVALID, escape->position, "ESCAPE takes one ASCII character");
    if (!ice_expr_is_text_literal(site->args[1]))
        return ice_bind_finish(out, site, err);
    ICE_CHECK(
        split_pattern(&prefix, &rest, site, escape ? escape->value.bytes.data[0] : '\\', err));
    if (!rest.len) {
        node.kind = ICE_EXPR_COMPARE;
        node.holds_for = ICE_EQUAL;
        ICE_CHECK(ice_bind_literal(&site->args[1], site->binder, site->args[1]->type,
                                   text_value(prefix), node.position, err));
        return ice_bind_comparison(out, site->binder, &node, site->args[0], site->args[1], err);
    }
    if (ice_slice_equal(rest, ice_slice_of("%")))
        return bind_prefix_test(out, site, prefix, err);
    if (!prefix.len)
        return ice_bind_finish(out, site, err);
    node.kind = ICE_EXPR_AND;
    ICE_CHECK(bind_prefix_test(&both[0], site, prefix, err));
    ICE_CHECK(ice_bind_finish(&both[1], site, err));
    return ice_bind_node(out, site->binder, &node, both, 2, err);
}

static ice_status bind_ilike(const ice_expr **out, ice_call_site *site, ice_error *err)
{
    for (size_t i = 0; i < 2; i++)
        ICE_CHECK(ice_bind_call(&site->args[i], site->binder, "lower", &site->args[i], 1,
                                site->node.position, err));
    return bind_like(out, site, err);
}

const ice_function ice_string_functions[] = {
    {"length", "*:i", apply_length, .bind = bind_length},
    {"char_length", "*:i", apply_length, .bind = bind_length},
    {"octet_length", "*:i", apply_length, .bind = bind_length, .variant = 1},
    {"lower", "s:s", .apply = apply_case},
    {"lcase", "s:s", .apply = apply_case},
    {"upper", "s:s", apply_case, .variant = 1},
    {"ucase", "s:s", apply_case, .variant = 1},
    {"trim", "s:s", apply_trim, .variant = LEFT | RIGHT},
    {"ltrim", "s:s", apply_trim, .variant = LEFT},
    {"rtrim", "s:s", apply_trim, .variant = RIGHT},
    {"substr", "si?i:s", .apply = apply_substring},
    {"substring", "si?i:s", .apply = apply_substring},
    {"left", "si:s", apply_end, .variant = LEFT},
    {"right", "si:s", apply_end, .variant = RIGHT},
    {"||", "ss:s", .apply = apply_concat},
    {"concat", "?s+:s", .apply = apply_concat},
    {"concat_ws", "s+:s", apply_concat_ws, .takes_nulls = true},
    {"replace", "ss?s:s", .apply = apply_replace},
    {"lpad", "si?s:s", apply_pad, .variant = LEFT},
    {"rpad", "si?s:s", apply_pad, .variant = RIGHT},
    {"reverse", "s:s", .apply = apply_reverse},
    {"instr", "ss:i", .apply = apply_instr},
    {"split_part", "ssi:s", .apply = apply_split_part},
    {"contains", "ss:b", .apply = apply_contains},
    {"startswith", "ss:b", apply_contains, .bind = bind_startswith, .variant = LEFT},
    {"endswith", "ss:b", apply_contains, .variant = RIGHT},
    {"like", "ss?s:b", apply_like, .bind = bind_like},
    {"ilike", "ss?s:b", apply_like, .bind = bind_ilike},
    {0},
};
