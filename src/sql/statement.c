#include "sql/statement.h"

#include <ctype.h>

bool ice_list_grow(ice_arena *arena, void *items, size_t count, size_t item_size)
{
    void *old = NULL;

    if (count & (count - 1))
        return true; /* the capacity is the next power of two */
    void *grown = ice_arena_alloc(arena, count ? 2 * count : 1, item_size);
    if (!grown)
        return false;
    memcpy((void *)&old, items, sizeof(old));
    if (count)
        memcpy(grown, old, count * item_size);
    memcpy(items, (void *)&grown, sizeof(grown));
    return true;
}

bool ice_parser_at_statement_end(const ice_parser *parser)
{
    return parser->at->kind == ICE_TOKEN_END || ice_token_is(parser->at, ";");
}

bool ice_parser_accept_any(ice_parser *parser, const char *const *phrases)
{
    while (*phrases && !ice_parser_accept(parser, *phrases))
        phrases++;
    return *phrases != NULL;
}

ice_status ice_parser_refuse(const ice_parser *parser, const char *const *phrases, ice_error *err)
{
    for (; *phrases; phrases++) {
        if (ice_parser_sees(parser, *phrases))
            return ice_error_at(err, ICE_UNSUPPORTED, parser->at->position,
                                "%s is not supported; it needs an engine such as Spark", *phrases);
    }
    return ICE_OK;
}

ice_status ice_parser_text(const char **out, ice_parser *parser, const char *what, ice_error *err)
{
    ice_position position = parser->at->position;
    ice_slice text;

    ICE_CHECK(ice_parser_string(&text, parser, what, err));
    *out = (const char *)text.data;
    if (strlen(*out) != text.len || ice_utf8_valid_prefix(text) != text.len)
        return ice_error_at(err, ICE_INVALID, position, "this must be UTF-8 text without a NUL");
    return ICE_OK;
}

ice_status ice_parser_long(int64_t *out, ice_parser *parser, const char *what, ice_error *err)
{
    const ice_token *token = parser->at;

    if (token->kind != ICE_TOKEN_NUMBER)
        return ice_parser_unexpected(parser, what, err);
    bool has_suffix = toupper((unsigned char)token->text[token->len - 1]) == 'L';
    const char *digits = ice_arena_copy(parser->arena, token->text, token->len - has_suffix);
    ICE_CHECK_ALLOC(digits);
    if (!ice_text_to_int(out, digits))
        return ice_parser_unexpected(parser, what, err);
    parser->at++;
    return ICE_OK;
}

const char *ice_parser_source_since(const ice_parser *parser, const ice_token *first)
{
    ice_slice last = parser->at[-1].source;
    size_t len = parser->at > first ? (size_t)(last.data + last.len - first->source.data) : 0;

    return ice_arena_copy(parser->arena, first->source.data, len);
}

ice_status ice_parse_names(ice_words *out, ice_parser *parser, ice_error *err)
{
    do {
        const char *name = NULL;
        ICE_CHECK(ice_parser_name(&name, parser, "a column name", err));
        ICE_CHECK_ALLOC(ICE_LIST_ADD(parser->arena, out, name));
    } while (ice_parser_accept(parser, ","));
    return ice_parser_expect(parser, ")", err);
}

static ice_status parse_key(const char **out, ice_parser *parser, ice_error *err)
{
    const ice_token *first = parser->at;
    ice_dotted_name name;
    ice_buf joined = {0};

    if (first->kind == ICE_TOKEN_STRING) {
        /* Alone, since the value may follow it without a sign between them. */
        ice_parser alone = {.arena = parser->arena, .at = (ice_token[2]){*parser->at++}};
        return ice_parser_text(out, &alone, "a key", err);
    }
    ICE_CHECK(ice_parser_dotted_name(&name, parser, "a key in quotes", err));
    for (size_t i = 0; i < name.count; i++)
        ice_buf_printf(&joined, "%s%s", i ? "." : "", name.parts[i]);
    *out = ice_arena_text(parser->arena, &joined);
    ice_buf_clear(&joined);
    return *out ? ICE_OK : ice_error_no_memory(err);
}

static ice_status parse_value(const char **out, ice_parser *parser, ice_error *err)
{
    ice_parser_accept(parser, "=");
    if (ice_parser_accept(parser, "TRUE"))
        *out = "true";
    else if (ice_parser_accept(parser, "FALSE"))
        *out = "false";
    else if (parser->at->kind == ICE_TOKEN_NUMBER)
        *out = parser->at++->text;
    else
        return ice_parser_text(out, parser, "a value in quotes", err);
    return ICE_OK;
}

ice_status ice_parse_properties(ice_properties *out, ice_parser *parser, bool with_values,
                                ice_error *err)
{
    ICE_CHECK(ice_parser_expect(parser, "(", err));
    do {
        ice_position position = parser->at->position;
        ice_property property = {0};
        ICE_CHECK(parse_key(&property.key, parser, err));
        if (!*property.key || strchr(property.key, '='))
            return ice_error_at(err, ICE_INVALID, position, "a key can't be empty or hold a =");
        if (with_values)
            ICE_CHECK(parse_value(&property.value, parser, err));
        ICE_CHECK_ALLOC(ICE_LIST_ADD(parser->arena, out, property));
    } while (ice_parser_accept(parser, ","));
    return ice_parser_expect(parser, ")", err);
}

ice_status ice_skip_partition_field(ice_parser *parser, ice_error *err)
{
    ice_dotted_name name;

    ICE_CHECK(ice_parser_dotted_name(&name, parser, "a column or a transform", err));
    if (!ice_parser_accept(parser, "("))
        return ICE_OK;
    do {
        if (parser->at->kind == ICE_TOKEN_NUMBER)
            parser->at++;
        else
            ICE_CHECK(ice_parser_dotted_name(&name, parser, "a column name", err));
    } while (ice_parser_accept(parser, ","));
    return ice_parser_expect(parser, ")", err);
}
