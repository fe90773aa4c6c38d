/* The grammar of expressions. BETWEEN, IS TRUE and the like are rewritten here into the few kinds
 * of node that the rest knows. */
#include "base/vec.h"
#include "expr/ddl.h"
#include "expr/literal.h"

typedef ICE_VEC(const ice_expr *) expr_list;

static ice_expr node_at(ice_expr_kind kind, const ice_token *token)
{
    return (ice_expr){.kind = kind, .position = token->position};
}

static ice_status new_call(const ice_expr **out, ice_parser *parser, const char *const *name,
                           const ice_token *token, const ice_expr *const *args, size_t arg_count,
                           ice_error *err)
{
    ice_expr model = node_at(ICE_EXPR_CALL, token);
    model.name = (ice_dotted_name){name, 1};
    return ice_expr_new(out, parser->arena, &model, args, arg_count, err);
}

static ice_status new_literal(const ice_expr **out, ice_parser *parser, const ice_token *token,
                              ice_type_kind kind, ice_value value, ice_error *err)
{
    ice_expr model = node_at(ICE_EXPR_LITERAL, token);
    model.type = ice_type_of(kind);
    model.value = value;
    return ice_expr_new(out, parser->arena, &model, NULL, 0, err);
}

static ice_status new_comparison(const ice_expr **out, ice_parser *parser, const ice_token *token,
                                 int holds_for, bool null_safe, const ice_expr *left,
                                 const ice_expr *right, ice_error *err)
{
    ice_expr model = node_at(ICE_EXPR_COMPARE, token);
    model.holds_for = holds_for;
    model.null_safe = null_safe;
    return ice_expr_new(out, parser->arena, &model, (const ice_expr *[]){left, right}, 2, err);
}

static ice_status wrap(const ice_expr **expr, ice_parser *parser, ice_expr_kind kind,
                       const ice_token *token, ice_error *err)
{
    ice_expr model = node_at(kind, token);
    return ice_expr_new(expr, parser->arena, &model, expr, 1, err);
}

static ice_status refuse(const ice_parser *parser, const char *what, ice_error *err)
{
    return ice_error_at(err, ICE_UNSUPPORTED, parser->at->position, "%s are not supported", what);
}

static ice_status parse_item(expr_list *list, ice_parser *parser, ice_error *err)
{
    const ice_expr *item = NULL;

    ICE_CHECK(ice_parse_expr(&item, parser, err));
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(list, item));
    return ICE_OK;
}

/* Expressions with commas between them, and the closing parenthesis. */
static ice_status parse_list(expr_list *list, ice_parser *parser, ice_error *err)
{
    do
        ICE_CHECK(parse_item(list, parser, err));
    while (ice_parser_accept(parser, ","));
    return ice_parser_expect(parser, ")", err);
}

static ice_status parse_string(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    const ice_token *token = parser->at;
    ice_value value = {0};

    ICE_CHECK(ice_parser_string(&value.bytes, parser, "a string in quotes", err));
    return new_literal(out, parser, token, ICE_TYPE_STRING, value, err);
}

static ice_status parse_typed_literal(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    ice_expr model = node_at(ICE_EXPR_CAST, parser->at);
    const ice_expr *text = NULL;

    model.must_fit = true;
    ICE_CHECK(ice_parse_type(&model.type, parser, err));
    ICE_CHECK(parse_string(&text, parser, err));
    return ice_expr_new(out, parser->arena, &model, &text, 1, err);
}

static ice_status parse_cast(const ice_expr **out, ice_parser *parser, const ice_token *token,
                             ice_error *err)
{
    ice_expr model = node_at(ICE_EXPR_CAST, token);
    const ice_expr *operand = NULL;

    model.null_if_unfit = ice_token_is(token, "TRY_CAST");
    ICE_CHECK(ice_parse_expr(&operand, parser, err));
    ICE_CHECK(ice_parser_expect(parser, "AS", err));
    if (ice_parser_sees(parser, "TINYINT") || ice_parser_sees(parser, "BYTE") ||
        ice_parser_sees(parser, "SMALLINT") || ice_parser_sees(parser, "SHORT"))
        return refuse(parser, "casts to integers narrower than INT", err);
    ICE_CHECK(ice_parse_type(&model.type, parser, err));
    ICE_CHECK(ice_parser_expect(parser, ")", err));
    return ice_expr_new(out, parser->arena, &model, &operand, 1, err);
}

static ice_status parse_branches(expr_list *list, ice_parser *parser, const ice_expr *subject,
                                 ice_error *err)
{
    const ice_expr *null = NULL;

    do {
        const ice_token *token = parser->at;
        ICE_CHECK(ice_parser_expect(parser, "WHEN", err));
        ICE_CHECK(parse_item(list, parser, err));
        const ice_expr **when = &list->items[list->count - 1];
        if (subject)
            ICE_CHECK(new_comparison(when, parser, token, ICE_EQUAL, false, subject, *when, err));
        ICE_CHECK(ice_parser_expect(parser, "THEN", err));
        ICE_CHECK(parse_item(list, parser, err));
    } while (ice_parser_sees(parser, "WHEN"));
    if (ice_parser_accept(parser, "ELSE"))
        return parse_item(list, parser, err);
    ICE_CHECK(new_literal(&null, parser, parser->at, ICE_TYPE_UNKNOWN, ICE_NULL_VALUE, err));
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(list, null));
    return ICE_OK;
}

static ice_status parse_case(const ice_expr **out, ice_parser *parser, const ice_token *token,
                             ice_error *err)
{
    ice_expr model = node_at(ICE_EXPR_CASE, token);
    const ice_expr *subject = NULL;
    expr_list list = {0};
    ice_status rc;

    if (!ice_parser_sees(parser, "WHEN"))
        ICE_TRY(ice_parse_expr(&subject, parser, err));
    ICE_TRY(parse_branches(&list, parser, subject, err));
    ICE_TRY(ice_parser_expect(parser, "END", err));
    rc = ice_expr_new(out, parser->arena, &model, list.items, list.count, err);
done:
    ICE_VEC_CLEAR(&list);
    return rc;
}

/* EXTRACT(YEAR FROM x) is year(x). */
static ice_status parse_extract(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    static const char *const fields[] = {"year",      "quarter", "month", "day",
                                         "dayofweek", "hour",    "minute"};
    const ice_token *field = parser->at;
    const ice_expr *operand = NULL;
    bool known = false;

    for (size_t i = 0; i < ICE_COUNT(fields) && !known; i++)
        known = ice_parser_accept(parser, fields[i]);
    if (!known)
        return ice_parser_unexpected(parser, "YEAR, QUARTER, MONTH, DAY, DAYOFWEEK, HOUR or MINUTE",
                                     err);
    ICE_CHECK(ice_parser_expect(parser, "FROM", err));
    ICE_CHECK(ice_parse_expr(&operand, parser, err));
    ICE_CHECK(ice_parser_expect(parser, ")", err));
    return new_call(out, parser, &field->text, field, &operand, 1, err);
}

static ice_status parse_call(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    ice_expr model = node_at(ICE_EXPR_CALL, parser->at);
    expr_list list = {0};
    ice_status rc;

    model.name = (ice_dotted_name){&parser->at->text, 1};
    parser->at += 2;
    model.distinct = ice_parser_accept(parser, "DISTINCT");
    if (ice_parser_accept(parser, "* )")) {
        ice_expr star = node_at(ICE_EXPR_STAR, parser->at - 2);
        const ice_expr *arg = NULL;
        ICE_TRY(ice_expr_new(&arg, parser->arena, &star, NULL, 0, err));
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&list, arg));
    } else if (!ice_parser_accept(parser, ")")) {
        ICE_TRY(parse_list(&list, parser, err));
    }
    if (ice_parser_sees(parser, "OVER ("))
        ICE_TRY(refuse(parser, "window functions", err));
    rc = ice_expr_new(out, parser->arena, &model, list.items, list.count, err);
done:
    ICE_VEC_CLEAR(&list);
    return rc;
}

static ice_status parse_number(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    ice_position position = parser->at->position;
    const char *sign = ice_parser_accept(parser, "-") ? "-" : "";
    const char *text = ice_arena_printf(parser->arena, "%s%s", sign, parser->at++->text);

    ICE_CHECK_ALLOC(text);
    return ice_literal_number(out, parser->arena, ice_slice_of(text), position, err);
}

static bool sees_typed_literal(const ice_parser *parser)
{
    const ice_token *token = parser->at;
    return (ice_token_is(token, "DATE") || ice_token_is(token, "TIME") ||
            ice_token_is(token, "TIMESTAMP") || ice_token_is(token, "TIMESTAMP_NTZ") ||
            ice_token_is(token, "TIMESTAMP_LTZ")) &&
           token[1].kind == ICE_TOKEN_STRING;
}

static bool sees_interval(const ice_parser *parser)
{
    const ice_token *next = parser->at + 1;

    if (!ice_token_is(parser->at, "INTERVAL"))
        return false;
    if (ice_token_is(next, "-") && next[1].kind == ICE_TOKEN_NUMBER)
        return next[2].kind == ICE_TOKEN_WORD;
    return next->kind == ICE_TOKEN_NUMBER || next->kind == ICE_TOKEN_STRING;
}

static ice_status parse_word(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    const ice_token *token = parser->at;
    ice_expr name = node_at(ICE_EXPR_NAME, token);

    if (ice_parser_sees(parser, "SELECT") || ice_parser_sees(parser, "EXISTS ("))
        return refuse(parser, "subqueries", err);
    if (ice_parser_sees(parser, "AND") || ice_parser_sees(parser, "OR") ||
        ice_parser_sees(parser, "FROM") || ice_parser_sees(parser, "WHERE"))
        return ice_parser_unexpected(parser, "an expression", err);
    if (ice_parser_accept(parser, "NULL"))
        return new_literal(out, parser, token, ICE_TYPE_UNKNOWN, ICE_NULL_VALUE, err);
    if (ice_parser_accept(parser, "TRUE") || ice_parser_accept(parser, "FALSE"))
        return new_literal(out, parser, token, ICE_TYPE_BOOLEAN,
                           (ice_value){.integer = ice_token_is(token, "TRUE")}, err);
    if (sees_typed_literal(parser))
        return parse_typed_literal(out, parser, err);
    if (token[1].kind == ICE_TOKEN_STRING && ice_parser_accept(parser, "X"))
        return ice_parse_hex(out, parser, err);
    if (sees_interval(parser) && ice_parser_accept(parser, "INTERVAL"))
        return ice_parse_interval(out, parser, err);
    if (ice_parser_accept(parser, "CAST (") || ice_parser_accept(parser, "TRY_CAST ("))
        return parse_cast(out, parser, token, err);
    if (ice_parser_accept(parser, "EXTRACT ("))
        return parse_extract(out, parser, err);
    if (ice_parser_accept(parser, "CASE"))
        return parse_case(out, parser, token, err);
    if (ice_token_is(token + 1, "("))
        return parse_call(out, parser, err);
    ICE_CHECK(ice_parser_dotted_name(&name.name, parser, "a column name", err));
    return ice_expr_new(out, parser->arena, &name, NULL, 0, err);
}

static ice_status parse_primary(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    const ice_token *token = parser->at;

    if (token->kind == ICE_TOKEN_WORD || token->kind == ICE_TOKEN_QUOTED)
        return parse_word(out, parser, err);
    if (token->kind == ICE_TOKEN_STRING)
        return parse_string(out, parser, err);
    if (token[ice_token_is(token, "-")].kind == ICE_TOKEN_NUMBER)
        return parse_number(out, parser, err);
    if (!ice_parser_accept(parser, "("))
        return ice_parser_unexpected(parser, "an expression", err);
    ICE_CHECK(ice_parse_expr(out, parser, err));
    return ice_parser_expect(parser, ")", err);
}

static ice_status parse_operand(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    static const char *const negative = "negative", *const positive = "positive",
                             *const subscript = "[]";
    const ice_token *first = parser->at;

    while (ice_token_is(parser->at, "+") ||
           (ice_token_is(parser->at, "-") && parser->at[1].kind != ICE_TOKEN_NUMBER))
        parser->at++;
    const ice_token *sign = parser->at;
    ICE_CHECK(parse_primary(out, parser, err));
    while (ice_parser_accept(parser, "[")) {
        const ice_token *token = parser->at - 1;
        const ice_expr *args[2] = {*out};
        ICE_CHECK(ice_parse_expr(&args[1], parser, err));
        ICE_CHECK(ice_parser_expect(parser, "]", err));
        ICE_CHECK(new_call(out, parser, &subscript, token, args, 2, err));
    }
    while (sign > first) {
        const char *const *name = ice_token_is(--sign, "-") ? &negative : &positive;
        ICE_CHECK(new_call(out, parser, name, sign, out, 1, err));
    }
    return ICE_OK;
}

static const struct binary_operator {
    const char *symbol;
    int precedence;
    int holds_for; /* of a comparison */
} binary_operators[] = {
    {"=", 1, ICE_EQUAL},
    {"==", 1, ICE_EQUAL},
    {"<=>", 1, ICE_EQUAL},
    {"<>", 1, ICE_LESS | ICE_GREATER},
    {"!=", 1, ICE_LESS | ICE_GREATER},
    {"<", 1, ICE_LESS},
    {"<=", 1, ICE_LESS | ICE_EQUAL},
    {">", 1, ICE_GREATER},
    {">=", 1, ICE_GREATER | ICE_EQUAL},
    {"|", 2, 0},
    {"^", 3, 0},
    {"&", 4, 0},
    {"+", 5, 0},
    {"-", 5, 0},
    {"||", 5, 0},
    {"*", 6, 0},
    {"/", 6, 0},
    {"%", 6, 0},
    {"div", 6, 0},
};

static const struct binary_operator *find_operator(const ice_token *token)
{
    for (size_t i = 0; i < ICE_COUNT(binary_operators); i++) {
        if (ice_token_is(token, binary_operators[i].symbol))
            return &binary_operators[i];
    }
    return NULL;
}

/* Operands joined by operators that bind tighter than `precedence`. */
static ice_status parse_binary(const ice_expr **out, ice_parser *parser, int precedence,
                               ice_error *err)
{
    const struct binary_operator *op;

    ICE_CHECK(parse_operand(out, parser, err));
    while ((op = find_operator(parser->at)) && op->precedence > precedence) {
        const ice_token *token = parser->at++;
        const ice_expr *args[2] = {*out};
        ICE_CHECK(parse_binary(&args[1], parser, op->precedence, err));
        if (op->holds_for)
            ICE_CHECK(new_comparison(out, parser, token, op->holds_for, ice_token_is(token, "<=>"),
                                     args[0], args[1], err));
        else
            ICE_CHECK(new_call(out, parser, &op->symbol, token, args, 2, err));
    }
    return ICE_OK;
}

static ice_status parse_value(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    return parse_binary(out, parser, 0, err);
}

/* Each of these takes what follows its keyword, and replaces the operand by the whole test. */

static ice_status parse_is(const ice_expr **expr, ice_parser *parser, ice_error *err)
{
    bool negated = ice_parser_accept(parser, "NOT");
    const ice_token *token = parser->at;
    const ice_expr *other = NULL;

    if (ice_parser_accept(parser, "NULL") || ice_parser_accept(parser, "UNKNOWN")) {
        ICE_CHECK(wrap(expr, parser, ICE_EXPR_IS_NULL, token, err));
    } else {
        if (ice_parser_accept(parser, "DISTINCT FROM")) {
            negated = !negated;
            ICE_CHECK(parse_value(&other, parser, err));
        } else if (ice_parser_sees(parser, "TRUE") || ice_parser_sees(parser, "FALSE")) {
            ICE_CHECK(parse_word(&other, parser, err));
        } else {
            return ice_parser_unexpected(parser, "NULL, TRUE, FALSE or DISTINCT FROM", err);
        }
        ICE_CHECK(new_comparison(expr, parser, token, ICE_EQUAL, true, *expr, other, err));
    }
    return negated ? wrap(expr, parser, ICE_EXPR_NOT, token, err) : ICE_OK;
}

static ice_status parse_between(const ice_expr **expr, ice_parser *parser, ice_error *err)
{
    const ice_token *token = parser->at - 1;
    ice_expr both = node_at(ICE_EXPR_AND, token);
    const ice_expr *ends[2] = {0};

    ICE_CHECK(parse_value(&ends[0], parser, err));
    ICE_CHECK(ice_parser_expect(parser, "AND", err));
    ICE_CHECK(parse_value(&ends[1], parser, err));
    for (int i = 0; i < 2; i++)
        ICE_CHECK(new_comparison(&ends[i], parser, token, ICE_EQUAL | (i ? ICE_LESS : ICE_GREATER),
                                 false, *expr, ends[i], err));
    return ice_expr_new(expr, parser->arena, &both, ends, 2, err);
}

static ice_status parse_in(const ice_expr **expr, ice_parser *parser, ice_error *err)
{
    ice_expr model = node_at(ICE_EXPR_IN, parser->at - 1);
    expr_list list = {0};
    ice_status rc;

    ICE_TRY_ALLOC(ICE_VEC_PUSH(&list, *expr));
    ICE_TRY(ice_parser_expect(parser, "(", err));
    ICE_TRY(parse_list(&list, parser, err));
    rc = ice_expr_new(expr, parser->arena, &model, list.items, list.count, err);
done:
    ICE_VEC_CLEAR(&list);
    return rc;
}

static ice_status parse_like(const ice_expr **expr, ice_parser *parser, ice_error *err)
{
    const ice_token *token = parser->at - 1;
    const ice_expr *args[3] = {*expr};

    ICE_CHECK(parse_value(&args[1], parser, err));
    if (ice_parser_accept(parser, "ESCAPE"))
        ICE_CHECK(parse_string(&args[2], parser, err));
    return new_call(expr, parser, &token->text, token, args, args[2] ? 3 : 2, err);
}

static ice_status parse_test(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    ICE_CHECK(parse_value(out, parser, err));
    if (ice_parser_accept(parser, "IS"))
        return parse_is(out, parser, err);

    const ice_token *token = parser->at;
    bool negated = ice_parser_accept(parser, "NOT");
    if (ice_parser_accept(parser, "BETWEEN"))
        ICE_CHECK(parse_between(out, parser, err));
    else if (ice_parser_accept(parser, "IN"))
        ICE_CHECK(parse_in(out, parser, err));
    else if (ice_parser_accept(parser, "LIKE") || ice_parser_accept(parser, "ILIKE"))
        ICE_CHECK(parse_like(out, parser, err));
    else if (ice_parser_sees(parser, "RLIKE") || ice_parser_sees(parser, "REGEXP"))
        return refuse(parser, "regular expressions", err);
    else if (negated)
        return ice_parser_unexpected(parser, "BETWEEN, IN or LIKE", err);
    return negated ? wrap(out, parser, ICE_EXPR_NOT, token, err) : ICE_OK;
}

static ice_status parse_not(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    const ice_token *first = parser->at;

    while (ice_parser_sees(parser, "NOT") || ice_parser_sees(parser, "!"))
        parser->at++;
    const ice_token *token = parser->at;
    ICE_CHECK(parse_test(out, parser, err));
    while (token > first)
        ICE_CHECK(wrap(out, parser, ICE_EXPR_NOT, --token, err));
    return ICE_OK;
}

/* A chain of AND, or of OR, is one node, so that its length does not count as depth. */
static ice_status parse_chain(const ice_expr **out, ice_parser *parser, ice_expr_kind kind,
                              ice_error *err)
{
    ice_expr model = node_at(kind, parser->at);
    expr_list list = {0};
    ice_status rc;

    do {
        ICE_TRY(kind == ICE_EXPR_OR ? parse_chain(out, parser, ICE_EXPR_AND, err)
                                    : parse_not(out, parser, err));
        ICE_TRY_ALLOC(ICE_VEC_PUSH(&list, *out));
    } while (ice_parser_accept(parser, kind == ICE_EXPR_OR ? "OR" : "AND"));
    if (list.count > 1)
        rc = ice_expr_new(out, parser->arena, &model, list.items, list.count, err);
done:
    ICE_VEC_CLEAR(&list);
    return rc;
}

ice_status ice_parse_expr(const ice_expr **out, ice_parser *parser, ice_error *err)
{
    if (parser->expr_depth >= ICE_EXPR_MAX_DEPTH)
        return ice_error_at(err, ICE_INVALID, parser->at->position,
                            "the expression nests more than %d deep", ICE_EXPR_MAX_DEPTH);
    parser->expr_depth++;
    ice_status rc = parse_chain(out, parser, ICE_EXPR_OR, err);
    parser->expr_depth--;
    return rc;
}
