/* The grammar of SELECT and VALUES. */
#include "sql/query.h"

static const char *const joins[] = {"JOIN", "INNER", "LEFT", "RIGHT",   "FULL", "CROSS",
                                    "SEMI", "ANTI",  ",",    "NATURAL", NULL};

static const char *const refused_clauses[] = {
    "UNION",         "INTERSECT",   "EXCEPT",    "MINUS",   "LATERAL",    "PIVOT",
    "UNPIVOT",       "TABLESAMPLE", "WINDOW",    "SORT BY", "CLUSTER BY", "DISTRIBUTE BY",
    "GROUPING SETS", "WITH ROLLUP", "WITH CUBE", "FILTER",  "QUALIFY",    NULL};

static const char *const clauses[] = {"FROM",  "WHERE", "GROUP",  "HAVING",
                                      "ORDER", "LIMIT", "OFFSET", NULL};

/* What starts a statement is no alias either, so that a missing semicolon is noticed. */
static const char *const statements[] = {"SELECT", "INSERT", "DELETE", NULL};

static bool sees_any(const ice_parser *parser, const char *const *phrases)
{
    ice_parser ahead = *parser;
    return ice_parser_accept_any(&ahead, phrases);
}

ice_status ice_parse_alias(const char **out, ice_parser *parser, ice_error *err)
{
    if (ice_parser_accept(parser, "AS") || parser->at->kind == ICE_TOKEN_QUOTED ||
        (parser->at->kind == ICE_TOKEN_WORD && !sees_any(parser, clauses) &&
         !sees_any(parser, joins) && !sees_any(parser, refused_clauses) &&
         !sees_any(parser, statements)))
        return ice_parser_name(out, parser, "a name", err);
    return ICE_OK;
}

static ice_status parse_exprs(ice_exprs *out, ice_parser *parser, ice_error *err)
{
    do {
        const ice_expr *expr = NULL;
        ICE_CHECK(ice_parse_expr(&expr, parser, err));
        ICE_CHECK_ALLOC(ICE_LIST_ADD(parser->arena, out, expr));
    } while (ice_parser_accept(parser, ","));
    return ICE_OK;
}

static ice_status parse_item(ice_select_item *item, ice_parser *parser, ice_error *err)
{
    const ice_token *first = parser->at;

    *item = (ice_select_item){.position = first->position};
    if (ice_parser_accept(parser, "*"))
        return ICE_OK;
    ICE_CHECK(ice_parse_expr(&item->expr, parser, err));
    const ice_expr *expr = item->expr;
    if (expr->kind == ICE_EXPR_NAME && ice_parser_accept(parser, ". *")) {
        item->starred = expr->name;
        item->expr = NULL;
        return ICE_OK;
    }
    const ice_expr *named = expr->kind == ICE_EXPR_CAST ? expr->args[0] : expr;
    if (named->kind == ICE_EXPR_NAME)
        item->name = named->name.parts[named->name.count - 1];
    else if (expr->kind == ICE_EXPR_CALL && expr->arg_count == 1 &&
             expr->args[0]->kind == ICE_EXPR_STAR)
        item->name = "count(1)";
    else
        ICE_CHECK_ALLOC(item->name = ice_parser_source_since(parser, first));
    return ice_parse_alias(&item->name, parser, err);
}

static ice_status parse_row(ice_from *from, ice_parser *parser, ice_error *err)
{
    ice_position position = parser->at->position;
    size_t before = from->values.count;

    if (ice_parser_accept(parser, "(")) {
        ICE_CHECK(parse_exprs(&from->values, parser, err));
        ICE_CHECK(ice_parser_expect(parser, ")", err));
    } else {
        const ice_expr *value = NULL;
        ICE_CHECK(ice_parse_expr(&value, parser, err));
        ICE_CHECK_ALLOC(ICE_LIST_ADD(parser->arena, &from->values, value));
    }
    size_t width = from->values.count - before;
    if (before && width != from->width)
        return ice_error_at(err, ICE_INVALID, position,
                            "this row has %zu values, but the first has %zu", width, from->width);
    from->width = width;
    return ICE_OK;
}

static ice_status parse_values(ice_from *from, ice_parser *parser, ice_error *err)
{
    do
        ICE_CHECK(parse_row(from, parser, err));
    while (ice_parser_accept(parser, ","));
    ICE_CHECK(ice_parse_alias(&from->alias, parser, err));
    ice_position position = parser->at->position;
    if (!from->alias || !ice_parser_accept(parser, "("))
        return ICE_OK;
    ICE_CHECK(ice_parse_names(&from->column_names, parser, err));
    if (from->column_names.count != from->width)
        return ice_error_at(err, ICE_INVALID, position, "there are %zu names for %zu columns",
                            from->column_names.count, from->width);
    return ICE_OK;
}

static ice_status parse_table(ice_from *from, ice_parser *parser, ice_error *err)
{
    static const char *const versions[] = {"VERSION AS OF", "SYSTEM_VERSION AS OF",
                                           "FOR VERSION AS OF", "FOR SYSTEM_VERSION AS OF", NULL};
    static const char *const moments[] = {"TIMESTAMP AS OF", "SYSTEM_TIME AS OF",
                                          "FOR TIMESTAMP AS OF", "FOR SYSTEM_TIME AS OF", NULL};

    if (ice_parser_sees(parser, "("))
        return ice_error_at(err, ICE_UNSUPPORTED, parser->at->position,
                            "subqueries are not supported");
    ICE_CHECK(ice_parser_dotted_name(&from->table, parser, "a table", err));
    if (ice_parser_sees(parser, "("))
        return ice_error_at(err, ICE_UNSUPPORTED, parser->at->position,
                            "table functions are not supported");
    if (ice_parser_accept_any(parser, moments)) {
        ICE_CHECK(ice_parse_expr(&from->moment, parser, err));
    } else if (ice_parser_accept_any(parser, versions)) {
        if (parser->at->kind == ICE_TOKEN_NUMBER)
            from->version = parser->at++->text;
        else
            ICE_CHECK(ice_parser_text(&from->version, parser, "a snapshot id or a 'ref'", err));
    }
    return ice_parse_alias(&from->alias, parser, err);
}

static ice_status parse_select(ice_query *query, ice_parser *parser, ice_error *err)
{
    query->distinct = !ice_parser_accept(parser, "ALL") && ice_parser_accept(parser, "DISTINCT");
    do {
        ice_select_item item;
        ICE_CHECK(parse_item(&item, parser, err));
        ICE_CHECK_ALLOC(ICE_LIST_ADD(parser->arena, &query->items, item));
    } while (ice_parser_accept(parser, ","));

    if (ice_parser_accept(parser, "FROM VALUES"))
        ICE_CHECK(parse_values(&query->from, parser, err));
    else if (ice_parser_accept(parser, "FROM"))
        ICE_CHECK(parse_table(&query->from, parser, err));
    if (sees_any(parser, joins))
        return ice_error_at(err, ICE_UNSUPPORTED, parser->at->position,
                            "joins are not supported; a query reads one table");
    if (ice_parser_accept(parser, "WHERE"))
        ICE_CHECK(ice_parse_expr(&query->where, parser, err));
    if (ice_parser_accept(parser, "GROUP BY")) {
        ICE_CHECK(ice_parser_refuse(parser, refused_clauses, err));
        ICE_CHECK(parse_exprs(&query->group_by, parser, err));
    }
    return ice_parser_accept(parser, "HAVING") ? ice_parse_expr(&query->having, parser, err)
                                               : ICE_OK;
}

static ice_status parse_order(ice_query *query, ice_parser *parser, ice_error *err)
{
    do {
        ice_order_item item = {0};
        ICE_CHECK(ice_parse_expr(&item.expr, parser, err));
        item.descending = !ice_parser_accept(parser, "ASC") && ice_parser_accept(parser, "DESC");
        item.nulls_first = ice_parser_accept(parser, "NULLS FIRST") ||
                           (!ice_parser_accept(parser, "NULLS LAST") && !item.descending);
        ICE_CHECK_ALLOC(ICE_LIST_ADD(parser->arena, &query->order_by, item));
    } while (ice_parser_accept(parser, ","));
    return ICE_OK;
}

ice_status ice_parse_query(ice_query *out, ice_parser *parser, ice_error *err)
{
    ice_select_item star = {.position = parser->at->position};
    size_t parentheses = 0;
    int32_t count = 0;

    *out = (ice_query){.limit = ICE_NONE};
    while (ice_parser_accept(parser, "("))
        parentheses++;
    ICE_CHECK(ice_parser_refuse(parser, (const char *[]){"WITH", NULL}, err));
    if (ice_parser_accept(parser, "SELECT")) {
        ICE_CHECK(parse_select(out, parser, err));
    } else if (ice_parser_accept(parser, "VALUES")) {
        ICE_CHECK_ALLOC(ICE_LIST_ADD(parser->arena, &out->items, star));
        ICE_CHECK(parse_values(&out->from, parser, err));
    } else {
        return ice_parser_unexpected(parser, "SELECT or VALUES", err);
    }
    if (ice_parser_accept(parser, "ORDER BY"))
        ICE_CHECK(parse_order(out, parser, err));
    if (!ice_parser_accept(parser, "LIMIT ALL") && ice_parser_accept(parser, "LIMIT")) {
        ICE_CHECK(ice_parser_int(&count, parser, "a number of rows", err));
        out->limit = count;
    }
    if (ice_parser_accept(parser, "OFFSET")) {
        ICE_CHECK(ice_parser_int(&count, parser, "a number of rows", err));
        out->offset = count;
    }
    for (; parentheses > 0 && !sees_any(parser, refused_clauses); parentheses--)
        ICE_CHECK(ice_parser_expect(parser, ")", err));
    return ice_parser_refuse(parser, refused_clauses, err);
}
