/* From a script's text to its statements. Variables are replaced statement by statement, so that
 * each sees what the SETs before it will assign. */
#include <ctype.h>

#include "sql/execution.h"

/* Assignments can double a value at every step. */
#define MAX_SUBSTITUTED_BYTES ((size_t)32 << 20)

typedef struct script {
    ice_arena *arena;
    const ice_sql *sql;
    const ice_config *config;
    ice_map assigned;
    size_t substituted_bytes;
} script;

static const ice_statement_kind *const kinds[] = {
    ice_select_statements,    ice_write_statements,    ice_setting_statements,
    ice_namespace_statements, ice_describe_statements, ice_create_statements,
    ice_drop_statements,      ice_alter_statements,    ice_call_statements,
};

static const char *const refused[] = {
    "UPDATE",         "MERGE",
    "WITH",           "EXPLAIN",
    "ANALYZE",        "CACHE",
    "UNCACHE",        "LOAD DATA",
    "MSCK",           "ADD JAR",
    "RESET",          "COMMENT ON",
    "REPLACE TABLE",  "CREATE OR REPLACE",
    "CREATE VIEW",    "CREATE TEMPORARY",
    "CREATE TEMP",    "CREATE FUNCTION",
    "DROP VIEW",      "ALTER VIEW",
    "ALTER DATABASE", "ALTER NAMESPACE",
    "ALTER SCHEMA",   "SHOW PARTITIONS",
    "SHOW COLUMNS",   "SHOW VIEWS",
    "SHOW FUNCTIONS", NULL,
};

static const char *look_up(const script *self, const char *name)
{
    if (ice_starts_with(name, "env:"))
        return getenv(name + strlen("env:"));
    name = ice_variable_name(name);
    const char *value = ice_map_get(&self->assigned, ice_slice_of(name));
    return value ? value : ice_sql_setting(self->sql, self->config, name);
}

/* The length of the name in a ${name} at the start of `text`, or 0. */
static size_t reference_length(const uint8_t *text, size_t len)
{
    size_t end = 2;

    if (len < 2 || text[0] != '$' || text[1] != '{')
        return 0;
    while (end < len && text[end] != '}' && text[end] != '$' && !isspace(text[end]))
        end++;
    return end < len && text[end] == '}' ? end - 2 : 0;
}

static ice_status substitute_in(ice_buf *out, script *self, ice_slice text, ice_position position,
                                ice_error *err)
{
    for (size_t at = 0; at < text.len; at++) {
        size_t len = reference_length(text.data + at, text.len - at);
        if (len == 0) {
            ice_buf_putc(out, text.data[at]);
            continue;
        }
        const char *name = ice_arena_copy(self->arena, text.data + at + 2, len);
        ICE_CHECK_ALLOC(name);
        const char *value = look_up(self, name);
        if (!value)
            return ice_error_at(err, ICE_INVALID, position,
                                "the variable %s is not set; give it with --hivevar or SET, or "
                                "turn spark.sql.variable.substitute off",
                                ICE_SHOWN(name));
        self->substituted_bytes += strlen(value);
        if (self->substituted_bytes > MAX_SUBSTITUTED_BYTES)
            return ice_error_at(err, ICE_INVALID, position, "variables expand to more than %zu MiB",
                                MAX_SUBSTITUTED_BYTES >> 20);
        ice_buf_puts(out, value);
        at += len + 2;
    }
    return ICE_OK;
}

/* Comments are copied as they are, and runs of tokens that touch are searched together. */
static ice_status substitute(ice_buf *out, script *self, const ice_token *token,
                             const ice_token *end, ice_error *err)
{
    while (token < end) {
        const ice_token *first = token++;
        ice_slice run = first->source;
        for (; token < end && token->source.data == run.data + run.len; token++)
            run.len += token->source.len;
        ICE_CHECK(substitute_in(out, self, run, first->position, err));
        if (token < end)
            ice_buf_append(out, run.data + run.len,
                           (size_t)(token->source.data - run.data) - run.len);
    }
    return ice_buf_check(out, err);
}

/* Points the parser at the tokens of the statement with its variables replaced. */
static ice_status expand(ice_parser *parser, script *self, const ice_token *end, ice_error *err)
{
    ice_position start = parser->at->position;
    ice_buf text = {0};
    ice_status rc;

    ICE_TRY(substitute(&text, self, parser->at, end, err));
    rc = ice_parser_init(parser, self->arena, ice_buf_slice(&text), err);
    if (rc != ICE_OK) {
        ice_error_prefix(err, "line %d, column %d: with its variables replaced", start.line,
                         start.column);
        goto done;
    }
    for (ice_token *token = (ice_token *)parser->at;; token++) {
        if (ice_token_is(token, ";"))
            ICE_TRY(ice_error_at(err, ICE_INVALID, start, "a variable can't end a statement"));
        token->position.column += token->position.line == 1 ? start.column - 1 : 0;
        token->position.line += start.line - 1;
        if (token->kind == ICE_TOKEN_END)
            break;
    }
done:
    ice_buf_clear(&text);
    return rc;
}

static const ice_statement_kind *accept_kind(ice_parser *parser)
{
    for (size_t i = 0; i < ICE_COUNT(kinds); i++) {
        for (const ice_statement_kind *kind = kinds[i]; kind->phrase; kind++) {
            if (ice_parser_accept(parser, kind->phrase))
                return kind;
        }
    }
    return NULL;
}

static ice_status parse_statement(ice_statement **out, script *self, const ice_token *first,
                                  const ice_token *end, ice_error *err)
{
    ice_parser parser = {.arena = self->arena, .at = first};
    ice_slice last = end[-1].source;
    ice_slice text = {first->source.data, (size_t)(last.data + last.len - first->source.data)};
    const char *substitutes = look_up(self, "spark.sql.variable.substitute");

    if (memmem(text.data, text.len, "${", 2) &&
        !(substitutes && ice_text_is_word(ice_slice_of(substitutes), "false")))
        ICE_CHECK(expand(&parser, self, end, err));
    ICE_CHECK(ice_parser_refuse(&parser, refused, err));
    const ice_statement_kind *kind = accept_kind(&parser);
    if (!kind)
        return ice_parser_unexpected(&parser, "a statement, such as SELECT or SHOW TABLES", err);
    ICE_CHECK_ALLOC(*out = ice_arena_alloc(self->arena, 1, kind->size));
    **out = (ice_statement){kind, first->position, .text = text};
    if (kind->parse)
        ICE_CHECK(kind->parse(*out, &parser, err));
    if (!ice_parser_at_statement_end(&parser))
        return ice_parser_unexpected(&parser, "the end of the statement", err);

    const ice_property *assignment = ice_statement_assignment(*out);
    ICE_CHECK_ALLOC(!assignment ||
                    ice_map_put(&self->assigned, ice_slice_of(ice_variable_name(assignment->key)),
                                (void *)assignment->value));
    return ICE_OK;
}

ice_status ice_parse_script(const ice_statement **first, ice_arena *arena, ice_slice text,
                            const ice_sql *sql, const ice_config *config, ice_error *err)
{
    script self = {arena, sql, .config = config};
    const ice_statement **link = first;
    ice_parser parser;
    ice_status rc;

    *first = NULL;
    ICE_TRY(ice_parser_init(&parser, arena, text, err));
    while (parser.at->kind != ICE_TOKEN_END) {
        const ice_token *start = parser.at;
        ice_statement *statement = NULL;
        if (ice_parser_accept(&parser, ";"))
            continue;
        while (!ice_parser_at_statement_end(&parser))
            parser.at++;
        ICE_TRY(parse_statement(&statement, &self, start, parser.at, err));
        *link = statement;
        link = &statement->next;
    }
done:
    ice_map_clear(&self.assigned);
    return rc;
}

bool ice_sql_is_complete(const char *text, size_t len)
{
    ice_arena arena = {0};
    ice_parser parser;
    bool complete =
        ice_parser_init(&parser, &arena, (ice_slice){(const uint8_t *)text, len}, NULL) == ICE_OK;

    for (const ice_token *token = parser.at; token && token->kind != ICE_TOKEN_END; token++)
        complete = ice_token_is(token, ";");
    ice_arena_clear(&arena);
    return complete;
}
