#include "expr/terms.h"

#include <stdlib.h>

static ice_status parse_term(const ice_expr **expr, const char **name, ice_parser *parser,
                             ice_error *err)
{
    const uint8_t *start = parser->at->source.data;

    ICE_CHECK(ice_parse_expr(expr, parser, err));
    const ice_token *last = parser->at - 1;
    if (ice_parser_accept(parser, "AS"))
        return ice_parser_name(name, parser, "a name", err);
    if ((*expr)->kind == ICE_EXPR_NAME && (*expr)->name.count == 1)
        *name = (*expr)->name.parts[0];
    else
        *name = ice_arena_copy(parser->arena, start,
                               (size_t)(last->source.data + last->source.len - start));
    return *name ? ICE_OK : ice_error_no_memory(err);
}

ice_status ice_terms_parse(ice_terms *out, ice_arena *arena, const char *text, ice_error *err)
{
    ice_parser parser;
    size_t most = 1;

    *out = (ice_terms){0};
    if (!text)
        return ICE_OK;
    ICE_CHECK(ice_parser_init(&parser, arena, ice_slice_of(text), err));
    for (const ice_token *token = parser.at; token->kind != ICE_TOKEN_END; token++)
        most += ice_token_is(token, ",");
    const ice_expr **exprs = ICE_ARENA_NEW(arena, const ice_expr *, most);
    const char **names = ICE_ARENA_NEW(arena, const char *, most);
    ICE_CHECK_ALLOC((out->exprs = exprs) && (out->names = names));
    do {
        ICE_CHECK(parse_term(&exprs[out->count], &names[out->count], &parser, err));
        out->count++;
    } while (ice_parser_accept(&parser, ","));
    if (parser.at->kind != ICE_TOKEN_END)
        return ice_parser_unexpected(&parser, "a comma (put unusual names in `backticks`)", err);
    return ICE_OK;
}

ice_status ice_terms_bind(ice_terms *out, const ice_binder *binder, const ice_terms *terms,
                          ice_error *err)
{
    const ice_expr **exprs = ICE_ARENA_NEW(binder->arena, const ice_expr *, terms->count);
    const char **names = ICE_ARENA_NEW(binder->arena, const char *, terms->count);

    ICE_CHECK_ALLOC(exprs && names);
    for (size_t i = 0; i < terms->count; i++) {
        const ice_expr *term = terms->exprs[i];
        ICE_CHECK(ice_expr_bind(&exprs[i], binder, term, err));
        names[i] = terms->names[i];
        if (exprs[i]->kind == ICE_EXPR_COLUMN && term->kind == ICE_EXPR_NAME &&
            names[i] == term->name.parts[0])
            names[i] = ice_type_find_id(binder->schema, exprs[i]->field_id)->name;
    }
    *out = (ice_terms){exprs, names, terms->count};
    return ICE_OK;
}

const ice_type *ice_terms_schema(ice_arena *arena, const ice_terms *terms)
{
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, terms->count);
    int32_t last_id = 0;

    if (!fields)
        return NULL;
    for (size_t i = 0; i < terms->count; i++)
        fields[i] = (ice_field){.name = terms->names[i], .type = terms->exprs[i]->type};
    const ice_type *schema = ice_type_nested(arena, ICE_TYPE_STRUCT, fields, terms->count);
    return schema ? ice_type_renumber(arena, schema, &last_id) : NULL;
}

static bool reads_whole(const ice_expr *expr, int32_t field_id)
{
    bool found = expr && expr->kind == ICE_EXPR_COLUMN && expr->field_id == field_id;

    for (size_t i = 0; expr && !found && i < expr->arg_count; i++)
        found = reads_whole(expr->args[i], field_id);
    return found;
}

static bool any_term(const ice_terms *terms, bool (*reads)(const ice_expr *, int32_t), int32_t id)
{
    for (size_t i = 0; i < terms->count; i++) {
        if (reads(terms->exprs[i], id))
            return true;
    }
    return false;
}

static const ice_type *fields_read(ice_arena *arena, const ice_terms *terms, const ice_expr *filter,
                                   const ice_type *type, bool is_column)
{
    ice_field *fields = ICE_ARENA_NEW(arena, ice_field, type->field_count);
    size_t count = 0;

    for (size_t i = 0; fields && i < type->field_count; i++) {
        ice_field field = type->fields[i];
        if (!any_term(terms, ice_expr_reads, field.id) &&
            (!is_column || !ice_expr_reads(filter, field.id)))
            continue;
        if (field.type->kind == ICE_TYPE_STRUCT && !any_term(terms, reads_whole, field.id) &&
            !reads_whole(filter, field.id))
            field.type = fields_read(arena, terms, filter, field.type, true);
        if (!field.type)
            return NULL;
        fields[count++] = field;
    }
    return fields ? ice_type_nested(arena, ICE_TYPE_STRUCT, fields, count) : NULL;
}

const ice_type *ice_terms_columns(ice_arena *arena, const ice_terms *terms, const ice_expr *filter,
                                  const ice_type *schema)
{
    return fields_read(arena, terms, filter, schema, false);
}

ice_status ice_terms_evaluate(ice_terms_evaluator *evaluator, const ice_terms *terms,
                              const ice_batch *batch, ice_error *err)
{
    if (!evaluator->evaluators)
        evaluator->evaluators = (ice_evaluator **)calloc(terms->count + 1, sizeof(void *));
    if (!evaluator->results)
        evaluator->results = (const ice_column **)calloc(terms->count + 1, sizeof(void *));
    ICE_CHECK_ALLOC(evaluator->evaluators && evaluator->results);
    evaluator->count = terms->count;
    for (size_t i = 0; i < terms->count; i++) {
        if (!evaluator->evaluators[i])
            ICE_CHECK(ice_evaluator_new(&evaluator->evaluators[i], terms->exprs[i], err));
        ICE_CHECK(ice_evaluate(&evaluator->results[i], evaluator->evaluators[i], batch, err));
    }
    return ICE_OK;
}

void ice_terms_evaluator_clear(ice_terms_evaluator *evaluator)
{
    for (size_t i = 0; i < evaluator->count; i++)
        ice_evaluator_free(evaluator->evaluators[i]);
    free((void *)evaluator->evaluators);
    free((void *)evaluator->results);
    *evaluator = (ice_terms_evaluator){0};
}

typedef struct terms_source {
    ice_source source;
    ice_terms terms;
    ice_terms_evaluator evaluator;
    ice_source *input;
    ice_batch rows;
    ice_arena arena;
} terms_source;

static ice_status next_terms(ice_batch *batch, ice_source *source, ice_error *err)
{
    terms_source *self = (terms_source *)source;

    ice_column_reset(batch);
    ICE_CHECK(ice_source_next(&self->rows, self->input, err));
    if (self->rows.length == 0)
        return ICE_OK;
    ICE_CHECK(ice_terms_evaluate(&self->evaluator, &self->terms, &self->rows, err));
    for (size_t i = 0; i < self->terms.count; i++)
        ICE_CHECK(ice_column_append_range(&batch->children[i], self->evaluator.results[i], 0,
                                          self->rows.length, err));
    batch->length = self->rows.length;
    return ICE_OK;
}

static void free_terms(ice_source *source)
{
    terms_source *self = (terms_source *)source;

    ice_terms_evaluator_clear(&self->evaluator);
    ice_column_clear(&self->rows);
    ice_source_free(self->input);
    ice_arena_clear(&self->arena);
    free(self);
}

ice_status ice_terms_source(ice_source **out, const ice_terms *terms, ice_source *input,
                            ice_error *err)
{
    terms_source *self = malloc(sizeof(*self));

    *out = NULL;
    if (!self) {
        ice_source_free(input);
        return ice_error_no_memory(err);
    }
    *self = (terms_source){{NULL, next_terms, .free = free_terms}, *terms, .input = input};
    self->source.schema = ice_terms_schema(&self->arena, terms);
    ice_status rc = self->source.schema ? ice_column_init(&self->rows, input->schema, err)
                                        : ice_error_no_memory(err);
    if (rc != ICE_OK)
        free_terms(&self->source);
    else
        *out = &self->source;
    return rc;
}
