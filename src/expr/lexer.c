#include "expr/lexer.h"

#include <strings.h>
#include <utf8proc.h>

#include "base/vec.h"
#include "column/text.h"

typedef struct lexer {
    ice_arena *arena;
    const uint8_t *at; /* in text that ends with a NUL, so that looking ahead is safe */
    const uint8_t *end;
    ice_position position;
    ice_buf unquoted;
} lexer;

static bool is_digit(uint8_t c)
{
    return c >= '0' && c <= '9';
}

/* The bytes of one blank, or 0. Beyond ASCII: a no-break space, as pasted from web pages, an
 * ideographic space and a byte order mark. */
static size_t blank_length(const uint8_t *at)
{
    static const char *const wide[] = {"\xc2\xa0", "\xe3\x80\x80", "\xef\xbb\xbf"};

    for (size_t i = 0; *at >= 0x80 && i < ICE_COUNT(wide); i++) {
        if (strncmp((const char *)at, wide[i], strlen(wide[i])) == 0)
            return strlen(wide[i]);
    }
    return *at == ' ' || (*at >= '\t' && *at <= '\r');
}

static bool continues_word(const uint8_t *at)
{
    if (*at >= 0x80)
        return !blank_length(at);
    return is_digit(*at) || *at == '_' || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z');
}

static bool sees(const lexer *lex, const char *text)
{
    return strncmp((const char *)lex->at, text, strlen(text)) == 0;
}

static void advance(lexer *lex, size_t count)
{
    for (; count > 0; count--) {
        uint8_t c = *lex->at++;
        if (c == '\n' || (c == '\r' && *lex->at != '\n'))
            lex->position = (ice_position){lex->position.line + 1, 1};
        else if ((c & 0xc0) != 0x80)
            lex->position.column++;
    }
}

static ice_status skip_bracketed_comment(lexer *lex, ice_error *err)
{
    ice_position start = lex->position;
    size_t open = 0;

    do {
        if (lex->at == lex->end)
            return ice_error_at(err, ICE_INVALID, start, "this comment is never closed");
        bool opens = sees(lex, "/*"), closes = sees(lex, "*/");
        open = open + opens - closes;
        advance(lex, opens || closes ? 2 : 1);
    } while (open > 0);
    return ICE_OK;
}

static ice_status skip_blanks(lexer *lex, int previous_line, ice_error *err)
{
    for (;;) {
        if (blank_length(lex->at)) {
            advance(lex, blank_length(lex->at));
        } else if (sees(lex, "--") || (sees(lex, "##") && lex->position.line > previous_line)) {
            while (lex->at < lex->end && *lex->at != '\n' && *lex->at != '\r')
                advance(lex, 1);
        } else if (sees(lex, "/*")) {
            ICE_CHECK(skip_bracketed_comment(lex, err));
        } else {
            return ICE_OK;
        }
    }
}

/* The value of `count` digits, or -1. */
static int64_t read_digits(const uint8_t *at, int count, int base)
{
    int64_t value = 0;
    for (int i = 0; i < count; i++) {
        int letter = (at[i] | 0x20) - 'a';
        int digit = is_digit(at[i]) ? at[i] - '0' : letter >= 0 ? letter + 10 : base;
        if (digit >= base)
            return -1;
        value = value * base + digit;
    }
    return value;
}

/* The code point that \uXXXX, a surrogate pair of those, \UXXXXXXXX or \ooo spells, or -1. */
static int64_t read_code_point(size_t *len, const uint8_t *at)
{
    if (at[1] == 'U') {
        *len = 10;
        return read_digits(at + 2, 8, 16);
    }
    if (at[1] != 'u') {
        *len = 4;
        return at[1] <= '1' ? read_digits(at + 1, 3, 8) : -1;
    }
    int64_t high = read_digits(at + 2, 4, 16);
    *len = 6;
    if (high < 0xd800 || high > 0xdbff || at[6] != '\\' || at[7] != 'u')
        return high;
    int64_t low = read_digits(at + 8, 4, 16);
    *len = 12;
    return low >= 0xdc00 && low <= 0xdfff ? 0x10000 + ((high - 0xd800) << 10) + low - 0xdc00 : -1;
}

static void read_escape(lexer *lex)
{
    static const char letters[] = "0bnrtZ", meanings[] = "\0\b\n\r\t\x1a";
    size_t len = 0;
    int64_t code = read_code_point(&len, lex->at);

    if (code >= 0 && code <= 0x10ffff && utf8proc_codepoint_valid((int32_t)code)) {
        uint8_t bytes[4];
        ice_buf_append(&lex->unquoted, bytes, (size_t)utf8proc_encode_char((int32_t)code, bytes));
        advance(lex, len);
        return;
    }
    uint8_t c = lex->at[1];
    const char *letter = c ? strchr(letters, c) : NULL;
    if (c == '%' || c == '_') /* LIKE needs these escapes itself */
        ice_buf_putc(&lex->unquoted, '\\');
    ice_buf_putc(&lex->unquoted, letter ? (uint8_t)meanings[letter - letters] : c);
    advance(lex, 2);
}

static ice_status read_quoted(ice_token *token, lexer *lex, bool raw, ice_error *err)
{
    uint8_t quote = *lex->at;
    bool is_name = quote == '`';

    lex->unquoted.len = 0;
    advance(lex, 1);
    while (*lex->at != quote || (is_name && lex->at[1] == quote)) {
        if (lex->at == lex->end || (is_name && *lex->at == '\0'))
            return ice_error_at(err, ICE_INVALID, token->position, "this %c is never closed",
                                quote);
        if (*lex->at == '\\' && !is_name && !raw && lex->at + 1 < lex->end) {
            read_escape(lex);
        } else {
            ice_buf_putc(&lex->unquoted, *lex->at);
            advance(lex, *lex->at == quote ? 2 : 1);
        }
    }
    advance(lex, 1);
    token->kind = is_name ? ICE_TOKEN_QUOTED : ICE_TOKEN_STRING;
    token->len = lex->unquoted.len;
    ICE_CHECK_ALLOC(token->text = ice_arena_text(lex->arena, &lex->unquoted));
    return ICE_OK;
}

static const uint8_t *skip_digits(const uint8_t *at)
{
    while (is_digit(*at))
        at++;
    return at;
}

/* 0 if there is no number here: names such as 1st may start with digits too. */
static size_t number_length(const uint8_t *start)
{
    const uint8_t *at = skip_digits(start);

    if (*at == '.' && (at > start || is_digit(at[1])))
        at = skip_digits(at + 1);
    if (at == start)
        return 0;
    if ((*at | 0x20) == 'e') {
        const uint8_t *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        if (is_digit(*exponent))
            at = skip_digits(exponent);
    }
    if (strncasecmp((const char *)at, "bd", 2) == 0)
        at += 2;
    else if (*at && strchr("lsydfLSYDF", *at))
        at++;
    return continues_word(at) ? 0 : (size_t)(at - start);
}

static size_t symbol_length(const lexer *lex)
{
    static const char *const long_symbols[] = {"<=>", "<=", ">=", "<>", "!=", "==", "=>", "||"};
    for (size_t i = 0; i < ICE_COUNT(long_symbols); i++) {
        if (sees(lex, long_symbols[i]))
            return strlen(long_symbols[i]);
    }
    return 1;
}

static ice_status read_token(ice_token *token, lexer *lex, ice_error *err)
{
    const uint8_t *start = lex->at;
    bool raw = (*start | 0x20) == 'r' && (start[1] == '\'' || start[1] == '"');

    *token = (ice_token){.text = "", .position = lex->position};
    if (raw || *start == '\'' || *start == '"' || *start == '`') {
        advance(lex, raw);
        ICE_CHECK(read_quoted(token, lex, raw, err));
    } else if (start < lex->end) {
        token->len = number_length(start);
        token->kind = token->len              ? ICE_TOKEN_NUMBER
                      : continues_word(start) ? ICE_TOKEN_WORD
                                              : ICE_TOKEN_SYMBOL;
        if (token->kind == ICE_TOKEN_SYMBOL)
            token->len = symbol_length(lex);
        while (token->kind == ICE_TOKEN_WORD && continues_word(start + token->len))
            token->len++;
        advance(lex, token->len);
        ICE_CHECK_ALLOC(token->text = ice_arena_copy(lex->arena, start, token->len));
    }
    token->source = (ice_slice){start, (size_t)(lex->at - start)};
    return ICE_OK;
}

ice_status ice_parser_init(ice_parser *out, ice_arena *arena, ice_slice text, ice_error *err)
{
    lexer lex = {.arena = arena, .position = {1, 1}};
    ICE_VEC(ice_token) tokens = {0};
    ice_token token;
    ice_status rc = ICE_OK;

    *out = (ice_parser){.arena = arena};
    if (text.len >= INT32_MAX)
        ICE_FAIL(ICE_INVALID, "SQL text is limited to 2 GiB");
    ICE_TRY_ALLOC(lex.at = ice_arena_copy(arena, text.data, text.len));
    lex.end = lex.at + text.len;
    do {
        ICE_TRY(skip_blanks(&lex, tokens.count ? lex.position.line : 0, err));
        ICE_TRY(read_token(&token, &lex, err));
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&tokens, token));
    } while (token.kind != ICE_TOKEN_END);
    ICE_TRY_ALLOC(out->at = ice_arena_copy(arena, tokens.items, tokens.count * sizeof(token)));
done:
    ICE_VEC_CLEAR(&tokens);
    ice_buf_clear(&lex.unquoted);
    return rc;
}

static bool token_spells(const ice_token *token, const char *text, size_t len)
{
    return (token->kind == ICE_TOKEN_WORD || token->kind == ICE_TOKEN_SYMBOL) &&
           token->len == len && strncasecmp(token->text, text, len) == 0;
}

bool ice_token_is(const ice_token *token, const char *text)
{
    return token_spells(token, text, strlen(text));
}

/* The token after the phrase, or NULL. */
static const ice_token *match_phrase(const ice_token *token, const char *phrase)
{
    while (*phrase) {
        size_t len = strcspn(phrase, " ");
        if (!token_spells(token++, phrase, len))
            return NULL;
        phrase += len + (phrase[len] == ' ');
    }
    return token;
}

bool ice_parser_sees(const ice_parser *parser, const char *phrase)
{
    return match_phrase(parser->at, phrase) != NULL;
}

bool ice_parser_accept(ice_parser *parser, const char *phrase)
{
    const ice_token *after = match_phrase(parser->at, phrase);
    if (after)
        parser->at = after;
    return after != NULL;
}

void ice_parser_describe_surprise(const ice_parser *parser, const char *what, ice_error *err)
{
    const ice_token *token = parser->at;
    (void)ice_error_at(err, ICE_INVALID, token->position, "expected %s, found %s", what,
                       token->kind == ICE_TOKEN_END ? "the end"
                                                    : ice_text_excerpt(token->source).text);
}

ice_status ice_parser_expect(ice_parser *parser, const char *phrase, ice_error *err)
{
    return ice_parser_accept(parser, phrase) ? ICE_OK : ice_parser_unexpected(parser, phrase, err);
}

ice_status ice_parser_expect_end(const ice_parser *parser, ice_error *err)
{
    return parser->at->kind == ICE_TOKEN_END ? ICE_OK
                                             : ice_parser_unexpected(parser, "the end", err);
}

static bool is_name(const ice_token *token)
{
    return token->kind == ICE_TOKEN_WORD || (token->kind == ICE_TOKEN_QUOTED && token->len > 0);
}

ice_status ice_parser_name(const char **out, ice_parser *parser, const char *what, ice_error *err)
{
    if (!is_name(parser->at))
        return ice_parser_unexpected(parser, what, err);
    *out = parser->at++->text;
    return ICE_OK;
}

ice_status ice_parser_int(int32_t *out, ice_parser *parser, const char *what, ice_error *err)
{
    int64_t value = 0;

    if (parser->at->kind != ICE_TOKEN_NUMBER || !ice_text_to_int(&value, parser->at->text) ||
        value > INT32_MAX)
        return ice_parser_unexpected(parser, what, err);
    *out = (int32_t)value;
    parser->at++;
    return ICE_OK;
}

ice_status ice_parser_string(ice_slice *out, ice_parser *parser, const char *what, ice_error *err)
{
    ice_buf joined = {0};

    if (parser->at->kind != ICE_TOKEN_STRING)
        return ice_parser_unexpected(parser, what, err);
    for (; parser->at->kind == ICE_TOKEN_STRING; parser->at++)
        ice_buf_append(&joined, parser->at->text, parser->at->len);
    *out = (ice_slice){(const uint8_t *)ice_arena_text(parser->arena, &joined), joined.len};
    ice_buf_clear(&joined);
    return out->data ? ICE_OK : ice_error_no_memory(err);
}

ice_status ice_parser_dotted_name(ice_dotted_name *out, ice_parser *parser, const char *what,
                                  ice_error *err)
{
    const ice_token *first = parser->at;
    size_t count = 1;

    if (!is_name(first))
        return ice_parser_unexpected(parser, what, err);
    for (parser->at++; ice_token_is(parser->at, ".") && is_name(parser->at + 1); parser->at += 2)
        count++;
    const char **parts = ICE_ARENA_NEW(parser->arena, const char *, count);
    ICE_CHECK_ALLOC(parts);
    for (size_t i = 0; i < count; i++)
        parts[i] = first[2 * i].text;
    *out = (ice_dotted_name){parts, count};
    return ICE_OK;
}
