/* Matching a CALL's arguments to its procedure's parameters. */
#include "sql/call.h"

#include <strings.h>

#include "expr/function.h"
#include "sql/query.h"

typedef struct call_statement {
    ice_statement statement;
    const char *catalog; /* or NULL */
    const ice_procedure *procedure;
    const ice_expr *arguments[ICE_MAX_PARAMETERS];
} call_statement;

/* The place after the last parameter, if there is no such name. */
static size_t find_parameter(const ice_procedure *procedure, const char *name)
{
    size_t index = 0;

    while (procedure->parameters[index].name &&
           strcasecmp(procedure->parameters[index].name, name) != 0)
        index++;
    return index;
}

const ice_argument *ice_call_argument(const ice_procedure_call *call, const char *name)
{
    return &call->arguments[find_parameter(call->procedure, name)];
}

static ice_status parse_procedure(call_statement *self, ice_parser *parser, ice_error *err)
{
    ice_position position = parser->at->position;
    ice_dotted_name name;

    ICE_CHECK(ice_parser_dotted_name(&name, parser, "a procedure", err));
    if (name.count < 2 || name.count > 3 || strcasecmp(name.parts[name.count - 2], "system") != 0)
        return ice_error_at(err, ICE_INVALID, position,
                            "a procedure is named system.name or catalog.system.name");
    self->catalog = name.count == 3 ? name.parts[0] : NULL;
    for (self->procedure = ice_procedures; self->procedure->name; self->procedure++) {
        if (strcasecmp(self->procedure->name, name.parts[name.count - 1]) == 0)
            return ICE_OK;
    }
    (void)ice_error_at(err, ICE_UNSUPPORTED, position, "the procedure %s is not supported",
                       ICE_SHOWN(name.parts[name.count - 1]));
    for (const ice_procedure *known = ice_procedures; known->name; known++)
        ice_error_append(err, "%s%s", known == ice_procedures ? "; these are: " : ", ",
                         known->name);
    return ICE_UNSUPPORTED;
}

static bool sees_named_argument(const ice_parser *parser)
{
    return parser->at->kind != ICE_TOKEN_END && ice_token_is(parser->at + 1, "=>");
}

static ice_status parse_argument(call_statement *self, size_t index, bool named, ice_parser *parser,
                                 ice_error *err)
{
    const ice_procedure *procedure = self->procedure;
    ice_position position = parser->at->position;

    if (named != sees_named_argument(parser))
        return ice_error_at(err, ICE_INVALID, position, "name every argument, or none");
    if (named) {
        index = find_parameter(procedure, parser->at->text);
        parser->at += 2;
    }
    const ice_parameter *parameter = &procedure->parameters[index];
    if (!parameter->name) {
        (void)ice_error_at(err, ICE_INVALID, position, "%s has no such parameter", procedure->name);
        for (size_t i = 0; i < index; i++)
            ice_error_append(err, "%s%s", i ? ", " : "; it takes ", procedure->parameters[i].name);
        return ICE_INVALID;
    }
    if (self->arguments[index])
        return ice_error_at(err, ICE_INVALID, position, "%s is given twice", parameter->name);
    if (parameter->kind == ICE_PARAMETER_REFUSED && !ice_parser_sees(parser, "NULL"))
        return ice_error_at(err, ICE_UNSUPPORTED, position, "%s is not supported", parameter->name);
    return ice_parse_expr(&self->arguments[index], parser, err);
}

static ice_status parse_call(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    call_statement *self = (call_statement *)statement;
    size_t count = 0;

    ICE_CHECK(parse_procedure(self, parser, err));
    ICE_CHECK(ice_parser_expect(parser, "(", err));
    bool named = sees_named_argument(parser);
    do
        ICE_CHECK(parse_argument(self, count++, named, parser, err));
    while (ice_parser_accept(parser, ","));
    for (size_t i = 0; i < ICE_MAX_PARAMETERS; i++) {
        const ice_parameter *parameter = &self->procedure->parameters[i];
        if (parameter->required && !self->arguments[i])
            return ice_error_at(err, ICE_INVALID, statement->position, "%s needs %s",
                                self->procedure->name, parameter->name);
    }
    return ice_parser_expect(parser, ")", err);
}

static ice_status wrong_argument(const ice_parameter *parameter, const ice_expr *expr,
                                 ice_error *err)
{
    static const char *const examples[] = {
        [ICE_PARAMETER_TEXT] = "text in quotes",
        [ICE_PARAMETER_NUMBER] = "a whole number",
        [ICE_PARAMETER_FLAG] = "true or false",
        [ICE_PARAMETER_TIME] = "a time, such as TIMESTAMP '2026-08-18 09:00:00'",
        [ICE_PARAMETER_NUMBERS] = "array(1, 2)",
        [ICE_PARAMETER_MAP] = "map('key', 'value')",
        [ICE_PARAMETER_REFUSED] = "NULL",
    };

    return ice_error_at(err, ICE_INVALID, expr->position, "%s takes %s", parameter->name,
                        examples[parameter->kind]);
}

static ice_status read_text(const char **out, ice_execution *run, const ice_parameter *parameter,
                            const ice_expr *expr, ice_error *err)
{
    ICE_CHECK(ice_bind_coerce(&expr, &run->binder, ice_type_of(ICE_TYPE_STRING), err));
    if (!ice_expr_is_text_literal(expr) || memchr(expr->value.bytes.data, 0, expr->value.bytes.len))
        return wrong_argument(parameter, expr, err);
    ICE_CHECK_ALLOC(*out =
                        ice_arena_copy(&run->arena, expr->value.bytes.data, expr->value.bytes.len));
    return ICE_OK;
}

static bool suits(const ice_expr *expr, ice_parameter_kind kind)
{
    switch (kind) {
    case ICE_PARAMETER_TEXT:
        return expr->type->kind == ICE_TYPE_STRING;
    case ICE_PARAMETER_NUMBER:
        return ice_type_is_integral(expr->type);
    case ICE_PARAMETER_FLAG:
        return expr->type->kind == ICE_TYPE_BOOLEAN;
    case ICE_PARAMETER_TIME:
        return ice_type_is_dated(expr->type);
    default:
        return expr->kind == ICE_EXPR_CALL &&
               strcmp(expr->function->name, kind == ICE_PARAMETER_MAP ? "map" : "array") == 0;
    }
}

static ice_status read_argument(ice_argument *out, ice_execution *run,
                                const ice_parameter *parameter, const ice_expr *expr,
                                ice_error *err)
{
    ICE_CHECK(ice_expr_bind(&expr, &run->binder, expr, err));
    if (expr->type->kind == ICE_TYPE_UNKNOWN && !parameter->required)
        return ICE_OK;
    if (!suits(expr, parameter->kind))
        return wrong_argument(parameter, expr, err);
    if (parameter->kind == ICE_PARAMETER_TIME) {
        ICE_CHECK(ice_sql_moment(&out->number, run, expr, err));
        ICE_CHECK_ALLOC(out->text = ice_sql_moment_text(&run->arena, out->number));
        return ICE_OK;
    }
    if (!ice_type_is_nested(expr->type)) {
        out->number = parameter->kind == ICE_PARAMETER_TEXT ? 0 : expr->value.integer;
        return read_text(&out->text, run, parameter, expr, err);
    }
    for (size_t i = 0; i < expr->arg_count; i++) {
        const char *item = NULL;
        ICE_CHECK(read_text(&item, run, parameter, expr->args[i], err));
        ICE_CHECK_ALLOC(ICE_LIST_ADD(&run->arena, &out->items, item));
    }
    return ICE_OK;
}

static ice_status run_call(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    const call_statement *self = (const call_statement *)statement;
    ice_procedure_call call = {run, .procedure = self->procedure};
    ice_catalog *catalog = NULL;
    ice_dotted_name name;

    for (size_t i = 0; i < ICE_MAX_PARAMETERS; i++) {
        if (self->arguments[i])
            ICE_CHECK(read_argument(&call.arguments[i], run, &self->procedure->parameters[i],
                                    self->arguments[i], err));
    }
    ICE_CHECK(ice_session_catalog(&catalog, run->session,
                                  self->catalog ? self->catalog : run->sql->catalog, err));
    ICE_CHECK(ice_sql_split_name(&name, &run->arena, call.arguments[0].text, err));
    ICE_CHECK(ice_sql_find_table(&call.table, run, catalog, name, err));
    if (call.table.catalog != catalog)
        return ice_error_set(err, ICE_INVALID, "%s is not in the procedure's catalog, %s",
                             call.table.text, ice_catalog_name(catalog));
    ICE_CHECK(ice_listing_start(run, self->procedure->columns, err));
    return self->procedure->run(&call, err);
}

const ice_statement_kind ice_call_statements[] = {
    {"CALL", sizeof(call_statement), parse_call, run_call, .changes = true},
    {0},
};
