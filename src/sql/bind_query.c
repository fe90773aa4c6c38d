/* Gives a query's names their meaning. First each clause is rewritten to name only the relation's
 * columns; then it is bound, either to those or to the keys and aggregates of the groups. */
#include <strings.h>

#include "expr/function.h"
#include "sql/query.h"

#define MAX_COLUMNS 20000
#define MAX_COMPARED_TERMS 4000 /* each is compared with all before it */
#define MAX_REPEATED_NODES 200000

/* Which meaning wins when a name is both a column and an alias from the select list. */
typedef enum precedence {
    COLUMNS_FIRST,
    KEYS_FIRST, /* a column that is grouped by, else the alias */
    ALIASES_FIRST,
} precedence;

typedef struct scope {
    ice_execution *run;
    const ice_relation *relation;
    ice_bound_query *bound; /* NULL where there are no aliases */
    ice_exprs items;        /* the select list, rewritten */
} scope;

static bool same_value(const ice_type *type, const ice_value *a, const ice_value *b)
{
    return a->is_null || b->is_null ? a->is_null == b->is_null : ice_value_compare(type, a, b) == 0;
}

static bool same_expr(const ice_expr *a, const ice_expr *b)
{
    if (a->kind != b->kind || a->weight != b->weight || a->arg_count != b->arg_count ||
        a->field_id != b->field_id || a->holds_for != b->holds_for ||
        a->null_safe != b->null_safe || a->null_if_unfit != b->null_if_unfit ||
        a->member_count != b->member_count || a->has_null_member != b->has_null_member ||
        a->function != b->function || !ice_type_equal(a->type, b->type))
        return false;
    for (size_t i = 0; i < a->arg_count; i++) {
        if (!same_expr(a->args[i], b->args[i]))
            return false;
    }
    for (size_t i = 0; i < a->member_count; i++) {
        if (!same_value(a->args[0]->type, &a->members[i], &b->members[i]))
            return false;
    }
    if (a->kind == ICE_EXPR_STARTS_WITH)
        return ice_slice_equal(a->value.bytes, b->value.bytes);
    return a->kind != ICE_EXPR_LITERAL || same_value(a->type, &a->value, &b->value);
}

/* The count, if it is not there. */
static size_t index_of(const ice_exprs *list, const ice_expr *expr)
{
    size_t index = 0;

    while (index < list->count && !same_expr(list->items[index], expr))
        index++;
    return index;
}

static bool has_aggregate(const ice_expr *expr)
{
    ice_aggregate_kind kind;
    bool found = expr && ice_aggregate_find(&kind, expr);

    for (size_t i = 0; expr && !found && i < expr->arg_count; i++)
        found = has_aggregate(expr->args[i]);
    return found;
}

ice_status ice_sql_column_at(const ice_expr **out, ice_arena *arena, size_t index,
                             const ice_type *type, ice_error *err)
{
    ice_expr column = {ICE_EXPR_COLUMN,  type,
                       .bound = true,    .field_id = (int32_t)index + 1,
                       .path_length = 1, .nullable = true};

    ICE_CHECK_ALLOC(column.path = ice_arena_copy(arena, &column.field_id, sizeof(column.field_id)));
    return ice_expr_new(out, arena, &column, NULL, 0, err);
}

/* Whether the first `count` parts of `name` are an ending of the relation's name. */
static bool qualifies(const ice_relation *relation, ice_dotted_name name, size_t count)
{
    ice_dotted_name full = relation->qualifier;
    bool matches = count <= full.count;

    for (size_t i = 0; matches && i < count; i++)
        matches = strcasecmp(name.parts[i], full.parts[full.count - count + i]) == 0;
    return matches;
}

static ice_dotted_name without_qualifier(const ice_relation *relation, ice_dotted_name name)
{
    for (size_t count = name.count - 1; count > 0; count--) {
        if (qualifies(relation, name, count) &&
            ice_type_find_name(relation->binder.schema, name.parts[count]))
            return (ice_dotted_name){name.parts + count, name.count - count};
    }
    return name;
}

static bool is_key(const scope *self, const ice_field *column)
{
    const ice_exprs *keys = &self->bound->grouping.keys;

    for (size_t i = 0; i < keys->count; i++) {
        if (keys->items[i]->kind == ICE_EXPR_COLUMN && keys->items[i]->field_id == column->id)
            return true;
    }
    return false;
}

/* Aliases of aliases can double an expression at every step. */
static ice_status repeat_item(const ice_expr **expr, const scope *self, size_t index,
                              ice_error *err)
{
    self->bound->repeated_nodes += self->items.items[index]->weight;
    if (self->bound->repeated_nodes > MAX_REPEATED_NODES)
        return ice_error_at(err, ICE_INVALID, (*expr)->position,
                            "aliases expand to more than %d terms", MAX_REPEATED_NODES);
    *expr = self->items.items[index];
    return ICE_OK;
}

static ice_status rewrite_name(const ice_expr **expr, const scope *self, precedence order,
                               ice_error *err)
{
    ice_expr node = **expr;
    const ice_field *column = ice_type_find_name(self->relation->binder.schema, node.name.parts[0]);
    bool is_column =
        column && (order == COLUMNS_FIRST || (order == KEYS_FIRST && is_key(self, column)));

    for (size_t i = 0; node.name.count == 1 && !is_column && i < self->items.count; i++) {
        if (strcasecmp(self->bound->names.items[i], node.name.parts[0]) == 0)
            return repeat_item(expr, self, i, err);
    }
    node.name = without_qualifier(self->relation, node.name);
    return ice_expr_new(expr, &self->run->arena, &node, NULL, 0, err);
}

/* The functions that tell the current catalog and namespace. */
static ice_status rewrite_current(const ice_expr **expr, const scope *self, ice_error *err)
{
    const char *name = (*expr)->name.parts[0], *space = NULL;
    bool wants_catalog = strcasecmp(name, "current_catalog") == 0;
    ice_catalog *catalog = NULL;

    if (!wants_catalog && strcasecmp(name, "current_database") != 0 &&
        strcasecmp(name, "current_schema") != 0)
        return ICE_OK;
    ICE_CHECK(ice_sql_current(&catalog, &space, self->run, err));
    ice_value value = {.bytes = ice_slice_of(wants_catalog ? ice_catalog_name(catalog) : space)};
    return ice_bind_literal(expr, &self->run->binder, ice_type_of(ICE_TYPE_STRING), value,
                            (*expr)->position, err);
}

static ice_status rewrite(const ice_expr **expr, const scope *self, precedence order,
                          ice_error *err)
{
    const ice_expr *node = *expr;
    ice_aggregate_kind kind;

    if (node->kind == ICE_EXPR_NAME)
        return rewrite_name(expr, self, order, err);
    if (node->arg_count == 0)
        return node->kind == ICE_EXPR_CALL ? rewrite_current(expr, self, err) : ICE_OK;
    const ice_expr **args =
        ice_arena_copy(&self->run->arena, node->args, node->arg_count * sizeof(*args));
    ICE_CHECK_ALLOC(args);
    order = ice_aggregate_find(&kind, node) ? COLUMNS_FIRST : order;
    for (size_t i = 0; i < node->arg_count; i++)
        ICE_CHECK(rewrite(&args[i], self, order, err));
    return ice_expr_new(expr, &self->run->arena, node, args, node->arg_count, err);
}

/* In GROUP BY and ORDER BY, a number stands for an item of the select list. */
static ice_status rewrite_term(const ice_expr **expr, const scope *self, precedence order,
                               ice_error *err)
{
    const ice_expr *term = *expr;

    if (term->kind != ICE_EXPR_LITERAL || term->type->kind != ICE_TYPE_INT)
        return rewrite(expr, self, order, err);
    if (term->value.integer < 1 || (size_t)term->value.integer > self->items.count)
        return ice_error_at(err, ICE_INVALID, term->position,
                            "there is no column number %d; the select list has %zu",
                            (int)term->value.integer, self->items.count);
    return repeat_item(expr, self, (size_t)term->value.integer - 1, err);
}

static ice_status refuse_aggregates(const ice_expr *expr, const char *where, ice_error *err)
{
    return has_aggregate(expr) ? ice_error_at(err, ICE_INVALID, expr->position,
                                              "an aggregate is not allowed in %s", where)
                               : ICE_OK;
}

ice_status ice_relation_bind_filter(ice_relation *relation, ice_execution *run,
                                    const ice_expr *where, ice_error *err)
{
    const scope self = {run, .relation = relation};

    if (!where)
        return ICE_OK;
    ICE_CHECK(refuse_aggregates(where, "WHERE; use HAVING", err));
    ICE_CHECK(rewrite(&where, &self, COLUMNS_FIRST, err));
    return ice_predicate_bind(&relation->filter, &relation->binder, where, err);
}

static ice_status add_item(scope *self, const ice_expr *expr, const char *name, ice_error *err)
{
    if (self->items.count == MAX_COLUMNS)
        return ice_error_at(err, ICE_INVALID, expr->position, "a result is limited to %d columns",
                            MAX_COLUMNS);
    ICE_CHECK_ALLOC(ICE_LIST_ADD(&self->run->arena, &self->items, expr) &&
                    ICE_LIST_ADD(&self->run->arena, &self->bound->names, name));
    return ICE_OK;
}

static ice_status add_star(scope *self, const ice_select_item *star, ice_error *err)
{
    const ice_type *parent = self->relation->binder.schema;
    ice_arena *arena = &self->run->arena;
    ice_expr model = {ICE_EXPR_NAME, .position = star->position};
    const ice_expr *expr = NULL;

    if (!qualifies(self->relation, star->starred, star->starred.count)) {
        model.name = without_qualifier(self->relation, star->starred);
        ICE_CHECK(ice_expr_bind(&expr, &self->relation->binder, &model, err));
        parent = expr->type;
    }
    if (parent->kind != ICE_TYPE_STRUCT || parent->field_count == 0)
        return ice_error_at(err, ICE_INVALID, star->position, "* needs a table or a struct");
    ice_dotted_name prefix = model.name;
    for (size_t i = 0; i < parent->field_count; i++) {
        const char **parts = ICE_ARENA_NEW(arena, const char *, prefix.count + 1);
        ICE_CHECK_ALLOC(parts);
        for (size_t j = 0; j <= prefix.count; j++)
            parts[j] = j < prefix.count ? prefix.parts[j] : parent->fields[i].name;
        model.name = (ice_dotted_name){parts, prefix.count + 1};
        ICE_CHECK(ice_expr_new(&expr, arena, &model, NULL, 0, err));
        ICE_CHECK(add_item(self, expr, parent->fields[i].name, err));
    }
    return ICE_OK;
}

static ice_status add_key(const scope *self, const ice_expr *key, ice_error *err)
{
    ice_exprs *keys = &self->bound->grouping.keys;

    ICE_CHECK(refuse_aggregates(key, "GROUP BY", err));
    ICE_CHECK(ice_expr_bind(&key, &self->relation->binder, key, err));
    ICE_CHECK(ice_bind_require_comparable(key->type, key->position, err));
    if (keys->count == MAX_COMPARED_TERMS)
        return ice_error_at(err, ICE_INVALID, key->position, "GROUP BY is limited to %d terms",
                            MAX_COMPARED_TERMS);
    ICE_CHECK_ALLOC(index_of(keys, key) < keys->count ||
                    ICE_LIST_ADD(&self->run->arena, keys, key));
    return ICE_OK;
}

static ice_status bind_aggregate(const ice_expr **expr, const scope *self, ice_aggregate_kind kind,
                                 ice_error *err)
{
    const ice_binder *binder = &self->relation->binder;
    ice_grouping *grouping = &self->bound->grouping;
    const ice_expr *call = *expr;
    ice_aggregate aggregate = {kind, .distinct = call->distinct};
    size_t index = 0;

    if (call->arg_count != 1)
        return ice_error_at(err, ICE_UNSUPPORTED, call->position, "%s takes one argument",
                            call->name.parts[0]);
    ICE_CHECK(refuse_aggregates(call->args[0], "another", err));
    if (call->args[0]->kind == ICE_EXPR_STAR && kind == ICE_AGGREGATE_COUNT && !call->distinct)
        ICE_CHECK(ice_bind_literal(&aggregate.argument, binder, ice_type_of(ICE_TYPE_INT),
                                   ice_integer_value(1), call->position, err));
    else
        ICE_CHECK(ice_expr_bind(&aggregate.argument, binder, call->args[0], err));
    ICE_CHECK(ice_aggregate_bind(&aggregate, binder, err));
    for (; index < grouping->aggregates.count; index++) {
        const ice_aggregate *known = &grouping->aggregates.items[index];
        if (known->kind == kind && known->distinct == aggregate.distinct &&
            same_expr(known->argument, aggregate.argument))
            break;
    }
    if (index == MAX_COMPARED_TERMS)
        return ice_error_at(err, ICE_INVALID, call->position, "a query is limited to %d aggregates",
                            MAX_COMPARED_TERMS);
    ICE_CHECK_ALLOC(index < grouping->aggregates.count ||
                    ICE_LIST_ADD(binder->arena, &grouping->aggregates, aggregate));
    return ice_sql_column_at(expr, binder->arena, grouping->keys.count + index, aggregate.type,
                             err);
}

/* Replaces aggregates and keys by the groups' columns, and leaves the rest to be bound. */
static ice_status refer_to_groups(const ice_expr **expr, const scope *self, ice_error *err)
{
    const ice_exprs *keys = &self->bound->grouping.keys;
    ice_arena *arena = &self->run->arena;
    const ice_expr *node = *expr, *bound = NULL;
    ice_aggregate_kind kind;

    if (ice_aggregate_find(&kind, node))
        return bind_aggregate(expr, self, kind, err);
    if (node->kind == ICE_EXPR_INTERVAL)
        return ICE_OK;
    if (!has_aggregate(node)) {
        ICE_CHECK(ice_expr_bind(&bound, &self->relation->binder, node, err));
        if (bound->kind == ICE_EXPR_LITERAL) {
            *expr = bound;
            return ICE_OK;
        }
        size_t index = index_of(keys, bound);
        if (index < keys->count)
            return ice_sql_column_at(expr, arena, index, bound->type, err);
    }
    if (node->kind == ICE_EXPR_NAME)
        return ice_error_at(err, ICE_INVALID, node->position,
                            "%s must be grouped by, or be inside an aggregate",
                            ICE_SHOWN(node->name.parts[node->name.count - 1]));
    const ice_expr **args = ice_arena_copy(arena, node->args, node->arg_count * sizeof(*args));
    ICE_CHECK_ALLOC(args);
    for (size_t i = 0; i < node->arg_count; i++)
        ICE_CHECK(refer_to_groups(&args[i], self, err));
    return ice_expr_new(expr, arena, node, args, node->arg_count, err);
}

static ice_status bind_output(const ice_expr **expr, const scope *self, ice_error *err)
{
    if (self->bound->is_grouped)
        ICE_CHECK(refer_to_groups(expr, self, err));
    return ice_expr_bind(expr, &self->relation->binder, *expr, err);
}

static ice_status bind_grouping(const scope *self, ice_error *err)
{
    ice_bound_query *bound = self->bound;
    const ice_query *query = bound->query;

    bound->is_grouped = query->group_by.count || query->having;
    for (size_t i = 0; i < self->items.count; i++)
        bound->is_grouped |= has_aggregate(self->items.items[i]);
    for (size_t i = 0; i < query->group_by.count; i++) {
        const ice_expr *key = query->group_by.items[i];
        ICE_CHECK(rewrite_term(&key, self, COLUMNS_FIRST, err));
        ICE_CHECK(add_key(self, key, err));
    }
    bound->removes_duplicates = query->distinct && bound->is_grouped;
    for (size_t i = 0; query->distinct && !bound->is_grouped && i < self->items.count; i++)
        ICE_CHECK(add_key(self, self->items.items[i], err));
    bound->is_grouped |= query->distinct;
    if (!(bound->having = query->having))
        return ICE_OK;
    ICE_CHECK(rewrite(&bound->having, self, KEYS_FIRST, err));
    ICE_CHECK(refer_to_groups(&bound->having, self, err));
    return ice_predicate_bind(&bound->having, &self->relation->binder, bound->having, err);
}

static ice_status bind_order_item(const scope *self, const ice_order_item *item, ice_error *err)
{
    const ice_binder *binder = &self->relation->binder;
    ice_bound_query *bound = self->bound;
    const ice_expr *args[2] = {item->expr};
    ice_position position = item->expr->position;

    ICE_CHECK(rewrite_term(&args[0], self, ALIASES_FIRST, err));
    if (!bound->is_grouped || (bound->query->distinct && !bound->removes_duplicates))
        ICE_CHECK(refuse_aggregates(args[0], "ORDER BY without GROUP BY", err));
    ICE_CHECK(bind_output(&args[0], self, err));
    if (args[0]->kind == ICE_EXPR_LITERAL)
        return ICE_OK;
    ICE_CHECK(ice_bind_require_comparable(args[0]->type, position, err));
    if (bound->removes_duplicates && index_of(&bound->outputs, args[0]) >= bound->width)
        return ice_error_at(err, ICE_UNSUPPORTED, position,
                            "with DISTINCT and aggregates, ORDER BY takes only selected columns");
    if (ice_type_is_floating(args[0]->type)) { /* adding 0 makes -0.0 sort as 0.0 */
        ICE_CHECK(ice_bind_literal(&args[1], binder, args[0]->type, (ice_value){0}, position, err));
        ICE_CHECK(ice_bind_call(&args[0], binder, "+", args, 2, position, err));
    }
    size_t index = index_of(&bound->outputs, args[0]);
    ice_sort_field key = {(int32_t)index + 1, .descending = item->descending,
                          .nulls_first = item->nulls_first};
    if (bound->order.count == MAX_COMPARED_TERMS)
        return ice_error_at(err, ICE_INVALID, position, "ORDER BY has too many terms");
    ICE_CHECK_ALLOC(index < bound->outputs.count ||
                    (ICE_LIST_ADD(binder->arena, &bound->outputs, args[0]) &&
                     ICE_LIST_ADD(binder->arena, &bound->names, "")));
    ICE_CHECK_ALLOC(ICE_LIST_ADD(binder->arena, &bound->order, key));
    return ICE_OK;
}

ice_status ice_query_bind(ice_bound_query *out, ice_execution *run, const ice_query *query,
                          ice_error *err)
{
    scope self = {run, &out->relation, .bound = out};

    *out = (ice_bound_query){.query = query};
    ICE_CHECK(ice_relation_open(&out->relation, run, &query->from, err));
    ICE_CHECK(ice_relation_bind_filter(&out->relation, run, query->where, err));
    for (size_t i = 0; i < query->items.count; i++) {
        ice_select_item item = query->items.items[i];
        if (item.expr)
            ICE_CHECK(rewrite(&item.expr, &self, COLUMNS_FIRST, err));
        ICE_CHECK(item.expr ? add_item(&self, item.expr, item.name, err)
                            : add_star(&self, &item, err));
    }
    ICE_CHECK(bind_grouping(&self, err));
    for (; out->width < self.items.count; out->width++) {
        const ice_expr *output = self.items.items[out->width];
        ICE_CHECK(bind_output(&output, &self, err));
        if (out->removes_duplicates)
            ICE_CHECK(ice_bind_require_comparable(output->type, output->position, err));
        ICE_CHECK_ALLOC(ICE_LIST_ADD(&run->arena, &out->outputs, output));
    }
    for (size_t i = 0; i < query->order_by.count; i++)
        ICE_CHECK(bind_order_item(&self, &query->order_by.items[i], err));
    return ICE_OK;
}
