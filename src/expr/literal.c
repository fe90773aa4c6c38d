#include "expr/literal.h"

#include <ctype.h>
#include <strings.h>

#include "column/text.h"

static ice_status new_literal(const ice_expr **out, ice_arena *arena, const ice_type *type,
                              ice_value value, ice_position position, ice_error *err)
{
    ice_expr model = {.kind = ICE_EXPR_LITERAL, .type = type, .value = value, .position = position};
    return ice_expr_new(out, arena, &model, NULL, 0, err);
}

/* The precision and scale that hold all of a number's digits; false past 38. */
static bool measure_decimal(int *precision, int *scale, ice_slice text)
{
    int64_t digits = 0, fraction = 0, exponent = 0;
    bool after_point = false;
    size_t i = 0;

    for (; i < text.len && (text.data[i] | 0x20) != 'e'; i++) {
        uint8_t c = text.data[i];
        after_point |= c == '.';
        fraction += after_point && isdigit(c);
        digits += isdigit(c) && (digits > 0 || c != '0');
    }
    bool shrinks = i + 1 < text.len && text.data[i + 1] == '-';
    for (; i < text.len && exponent < INT32_MAX; i++)
        exponent = isdigit(text.data[i]) ? exponent * 10 + text.data[i] - '0' : exponent;
    fraction += shrinks ? exponent : -exponent;
    digits = ICE_MAX(ICE_MAX(digits, 1) - ICE_MIN(fraction, 0), fraction);
    if (digits > 38)
        return false;
    *precision = (int)digits;
    *scale = (int)ICE_MAX(fraction, 0);
    return true;
}

/* Takes off the suffix, and yields the type that it or the digits ask for. */
static ice_type_kind classify_number(ice_slice *text)
{
    int last = text->len ? tolower(text->data[text->len - 1]) : 0;

    if (last == 'd' && text->len > 1 && tolower(text->data[text->len - 2]) == 'b') {
        text->len -= 2;
        return ICE_TYPE_DECIMAL;
    }
    text->len -= last && strchr("dflsy", last);
    if (last == 'f' || last == 'l')
        return last == 'f' ? ICE_TYPE_FLOAT : ICE_TYPE_LONG;
    if (last == 'd' || memchr(text->data, 'e', text->len) || memchr(text->data, 'E', text->len))
        return ICE_TYPE_DOUBLE;
    return memchr(text->data, '.', text->len) ? ICE_TYPE_DECIMAL : ICE_TYPE_INT;
}

ice_status ice_literal_number(const ice_expr **out, ice_arena *arena, ice_slice text,
                              ice_position position, ice_error *err)
{
    ice_slice digits = text;
    ice_type_kind kind = classify_number(&digits);
    bool may_widen = digits.len == text.len;
    ice_text_scratch scratch;
    ice_value value;
    int precision = 0, scale = 0;

    while (kind != ICE_TYPE_DECIMAL || measure_decimal(&precision, &scale, digits)) {
        const ice_type *type = kind == ICE_TYPE_DECIMAL ? ice_type_decimal(arena, precision, scale)
                                                        : ice_type_of(kind);
        ICE_CHECK_ALLOC(type);
        ice_parsed parsed = ice_text_parse(&value, &scratch, type, digits, NULL);
        if (parsed == ICE_PARSED_EXACTLY || (parsed && ice_type_is_floating(type)))
            return new_literal(out, arena, type, value, position, err);
        if (!may_widen || (kind != ICE_TYPE_INT && kind != ICE_TYPE_LONG))
            break;
        kind = kind == ICE_TYPE_INT ? ICE_TYPE_LONG : ICE_TYPE_DECIMAL;
    }
    return ice_error_at(err, ICE_INVALID, position, "%s is not a number of at most 38 digits",
                        ice_text_excerpt(text).text);
}

static const struct interval_unit {
    const char *name;
    int64_t months;
    int64_t micros;
} interval_units[] = {
    {"year", 12, 0},
    {"month", 1, 0},
    {"week", 0, 7 * ICE_MICROS_PER_DAY},
    {"day", 0, ICE_MICROS_PER_DAY},
    {"hour", 0, ICE_MICROS_PER_HOUR},
    {"minute", 0, 60 * ICE_MICROS_PER_SECOND},
    {"second", 0, ICE_MICROS_PER_SECOND},
    {"millisecond", 0, 1000},
    {"microsecond", 0, 1},
};

static const struct interval_unit *find_unit(const ice_token *token)
{
    for (size_t i = 0; token->kind == ICE_TOKEN_WORD && i < ICE_COUNT(interval_units); i++) {
        size_t len = strlen(interval_units[i].name);
        if (strncasecmp(token->text, interval_units[i].name, len) == 0 &&
            (token->len == len || strcasecmp(token->text + len, "s") == 0))
            return &interval_units[i];
    }
    return NULL;
}

static bool sees_amount(const ice_parser *parser)
{
    const ice_token *token = parser->at;
    token += ice_token_is(token, "-") || ice_token_is(token, "+");
    return (token->kind == ICE_TOKEN_NUMBER || token->kind == ICE_TOKEN_STRING) &&
           find_unit(token + 1);
}

static bool add_product(int64_t *sum, int64_t amount, int64_t unit)
{
    return !__builtin_mul_overflow(amount, unit, &amount) &&
           !__builtin_add_overflow(*sum, amount, sum);
}

/* Adds up amounts with units; false unless there is one and all are whole and in range. */
static bool read_amounts(int64_t *months, int64_t *micros, ice_parser *parser)
{
    if (!sees_amount(parser))
        return false;
    while (sees_amount(parser)) {
        int64_t sign = ice_parser_accept(parser, "-") ? -1 : 1, amount = 0;
        ice_parser_accept(parser, "+");
        const struct interval_unit *unit = find_unit(parser->at + 1);
        if (!ice_text_to_int(&amount, parser->at->text) ||
            !add_product(months, amount, sign * unit->months) ||
            !add_product(micros, amount, sign * unit->micros))
            return false;
        parser->at += 2;
    }
    return *months > INT32_MIN && *months <= INT32_MAX && *micros > INT64_MIN;
}

ice_status ice_parse_interval(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    ice_expr model = {.kind = ICE_EXPR_INTERVAL, .position = parser->at->position};
    const ice_expr *args[2];
    int64_t months = 0, micros = 0;
    bool readable;

    if (parser->at->kind == ICE_TOKEN_STRING && !sees_amount(parser)) {
        ice_parser inner;
        ICE_CHECK(ice_parser_init(&inner, parser->arena, ice_slice_of(parser->at++->text), err));
        readable = read_amounts(&months, &micros, &inner) && inner.at->kind == ICE_TOKEN_END;
    } else {
        readable = read_amounts(&months, &micros, parser) && !ice_parser_sees(parser, "TO");
    }
    if (!readable)
        return ice_error_at(err, ICE_UNSUPPORTED, model.position,
                            "write an interval as whole numbers with units, such as "
                            "INTERVAL 1 DAY 12 HOURS");
    ICE_CHECK(new_literal(&args[0], parser->arena, ice_type_of(ICE_TYPE_INT),
                          (ice_value){.integer = months}, model.position, err));
    ICE_CHECK(new_literal(&args[1], parser->arena, ice_type_of(ICE_TYPE_LONG),
                          (ice_value){.integer = micros}, model.position, err));
    return ice_expr_new(out, parser->arena, &model, args, 2, err);
}

ice_status ice_parse_hex(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    const ice_token *token = parser->at;
    size_t odd = token->len % 2, len = token->len / 2 + odd;
    uint8_t *bytes = ice_arena_alloc(parser->arena, len, 1);

    ICE_CHECK_ALLOC(bytes);
    for (size_t i = 0; i < token->len; i++) {
        int c = tolower((unsigned char)token->text[i]);
        if (!isxdigit(c))
            return ice_parser_unexpected(parser, "hexadecimal digits", err);
        uint8_t *byte = &bytes[(i + odd) / 2];
        *byte = (uint8_t)(*byte << 4 | (isdigit(c) ? c - '0' : c - 'a' + 10));
    }
    parser->at++;
    return new_literal(out, parser->arena, ice_type_of(ICE_TYPE_BINARY),
                       (ice_value){.bytes = {bytes, len}}, token->position, err);
}
