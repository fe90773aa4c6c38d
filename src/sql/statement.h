/* A kind of statement is a phrase, a parser and a function that runs what was parsed. Parsing
 * looks at no catalog, so a script is checked whole before any of it runs. */
#ifndef ICE_SQL_STATEMENT_H
#define ICE_SQL_STATEMENT_H

#include "base/json.h"
#include "column/text.h"
#include "expr/expr.h"

typedef struct ice_execution ice_execution;
typedef struct ice_statement ice_statement;

typedef struct ice_statement_kind {
    const char *phrase; /* its first words; NULL ends a table */
    size_t size;        /* of its own struct, which starts with an ice_statement */
    /* Takes what follows the phrase. NULL if nothing does. */
    ice_status (*parse)(ice_statement *statement, ice_parser *parser, ice_error *err);
    ice_status (*run)(ice_execution *run, const ice_statement *statement, ice_error *err);
    bool changes; /* a catalog or a table */
} ice_statement_kind;

struct ice_statement {
    const ice_statement_kind *kind;
    ice_position position;
    ice_slice text;
    const ice_statement *next;
};

extern const ice_statement_kind ice_alter_statements[], ice_call_statements[],
    ice_create_statements[], ice_describe_statements[], ice_drop_statements[],
    ice_namespace_statements[], ice_select_statements[], ice_setting_statements[],
    ice_write_statements[];

/* A list that grows in an arena. Starts as {0}. */
#define ICE_LIST(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }

/* `items` is the address of the array pointer. */
bool ice_list_grow(ice_arena *arena, void *items, size_t count, size_t item_size);

/* False when memory runs out. */
#define ICE_LIST_ADD(arena, list, ...)                                                             \
    (ice_list_grow(arena, &(list)->items, (list)->count, sizeof(__typeof__(*(list)->items))) &&    \
     ((list)->items[(list)->count] = (__VA_ARGS__), (list)->count++, true))

typedef ICE_LIST(const ice_expr *) ice_exprs;
typedef ICE_LIST(const char *) ice_words;

typedef struct ice_property {
    const char *key;
    const char *value;
} ice_property;

typedef ICE_LIST(ice_property) ice_properties;

/* A user's name or text, fit for a message. */
#define ICE_SHOWN(string) (ice_text_excerpt(ice_slice_of(string)).text)

/* Pieces of grammar that several statements share. */

bool ice_parser_at_statement_end(const ice_parser *parser);

/* Accepts the first of `phrases`, which end with NULL, that comes next. */
bool ice_parser_accept_any(ice_parser *parser, const char *const *phrases);

/* ICE_UNSUPPORTED, by name, if one of `phrases` comes next. */
ICE_RESULT ice_parser_refuse(const ice_parser *parser, const char *const *phrases, ice_error *err);

/* A string in quotes that holds no NUL. */
ICE_RESULT ice_parser_text(const char **out, ice_parser *parser, const char *what, ice_error *err);

/* A whole number without a sign. */
ICE_RESULT ice_parser_long(int64_t *out, ice_parser *parser, const char *what, ice_error *err);

/* What was written from `first` up to the next token; NULL when memory runs out. */
const char *ice_parser_source_since(const ice_parser *parser, const ice_token *first);

/* Names with commas between them, and the closing parenthesis. */
ICE_RESULT ice_parse_names(ice_words *out, ice_parser *parser, ice_error *err);

/* ('key' = 'value', ...), or ('key', ...) unless `with_values`. */
ICE_RESULT ice_parse_properties(ice_properties *out, ice_parser *parser, bool with_values,
                                ice_error *err);

/* Passes over a column or a transform, which only a schema can give meaning to. */
ICE_RESULT ice_skip_partition_field(ice_parser *parser, ice_error *err);

#endif
