/* Spark SQL's tokens, and a cursor over them for parsers. Errors are ICE_INVALID and start with
 * the line and column. */
#ifndef ICE_EXPR_LEXER_H
#define ICE_EXPR_LEXER_H

#include "base/arena.h"

typedef enum ice_token_kind {
    ICE_TOKEN_END,
    ICE_TOKEN_WORD,   /* a keyword or a bare name */
    ICE_TOKEN_QUOTED, /* a name in backticks */
    ICE_TOKEN_STRING, /* in single or double quotes */
    ICE_TOKEN_NUMBER, /* without a sign, with any suffix: 1.5e3, 10L */
    ICE_TOKEN_SYMBOL, /* punctuation or an operator */
} ice_token_kind;

/* Both count from 1; columns count characters. */
typedef struct ice_position {
    int line;
    int column;
} ice_position;

typedef struct ice_token {
    ice_token_kind kind;
    const char *text; /* with quotes and escapes resolved, and a NUL after it */
    size_t len;
    ice_slice source; /* as written */
    ice_position position;
} ice_token;

typedef struct ice_parser {
    ice_arena *arena;    /* holds the tokens and all that is parsed from them */
    const ice_token *at; /* the next token; the last one is ICE_TOKEN_END */
    int expr_depth;
    int type_depth;
} ice_parser;

/* Splits all of `text`, which is copied. Skips `--` and bracketed comments, and lines that start
 * with `##`. */
ICE_RESULT ice_parser_init(ice_parser *out, ice_arena *arena, ice_slice text, ice_error *err);

/* Whether the token is this symbol or, ignoring case, this bare word. */
bool ice_token_is(const ice_token *token, const char *text);

/* `phrase` is words and symbols with single spaces between them, such as "IF NOT EXISTS". */
bool ice_parser_sees(const ice_parser *parser, const char *phrase);
bool ice_parser_accept(ice_parser *parser, const char *phrase);
ICE_RESULT ice_parser_expect(ice_parser *parser, const char *phrase, ice_error *err);
ICE_RESULT ice_parser_expect_end(const ice_parser *parser, ice_error *err);

/* These take one token; `what` says what it is for, such as "a column name". */
ICE_RESULT ice_parser_name(const char **out, ice_parser *parser, const char *what, ice_error *err);
ICE_RESULT ice_parser_int(int32_t *out, ice_parser *parser, const char *what, ice_error *err);

/* One string, or several in a row joined. A NUL follows the bytes. */
ICE_RESULT ice_parser_string(ice_slice *out, ice_parser *parser, const char *what, ice_error *err);

/* A name in parts, such as a.b.c. */
typedef struct ice_dotted_name {
    const char *const *parts;
    size_t count;
} ice_dotted_name;

/* Stops before a dot that no name follows, as in `t.*`. */
ICE_RESULT ice_parser_dotted_name(ice_dotted_name *out, ice_parser *parser, const char *what,
                                  ice_error *err);

/* Fills `err` with "line L, column C: <message>" and yields `status`. */
#define ice_error_at(err, status, position, ...)                                                   \
    (ice_error_format(err, status, __VA_ARGS__),                                                   \
     ice_error_prefix(err, "line %d, column %d", (position).line, (position).column), (status))

void ice_parser_describe_surprise(const ice_parser *parser, const char *what, ice_error *err);

/* Fails with "expected <what>, found <the next token>". */
#define ice_parser_unexpected(parser, what, err)                                                   \
    (ice_parser_describe_surprise(parser, what, err), ICE_INVALID)

#endif
