/* Decides a predicate from metadata, by working out each node's range from those of its arguments.
 * A condition's range says which of TRUE, FALSE and NULL it can be. */
#include "base/calendar.h"
#include "column/text_time.h"
#include "expr/function.h"
#include "expr/range.h"

typedef struct judge {
    ice_facts facts;
    ice_arena arena; /* these two are only for functions; without memory, less is decided */
    ice_buf scratch;
} judge;

static ice_range range_of(judge *self, const ice_expr *expr);

static ice_range truth(bool can_be_true, bool can_be_false, bool can_be_null)
{
    return (ice_range){.has_null = can_be_null,
                       .has_value = can_be_true || can_be_false,
                       .has_lower = true,
                       .has_upper = true,
                       .lower = {.integer = !can_be_false},
                       .upper = {.integer = can_be_true}};
}

static bool can_be(const ice_range *range, bool wanted)
{
    return range->has_value && (wanted ? !range->has_upper || range->upper.integer
                                       : !range->has_lower || !range->lower.integer);
}

static ice_range any_value(const ice_type *type)
{
    return (ice_range){.has_null = true, .has_nan = ice_type_is_floating(type), .has_value = true};
}

static ice_range range_of_connective(judge *self, const ice_expr *expr)
{
    bool deciding = expr->kind == ICE_EXPR_OR;
    bool can_decide = false, can_pass = true, has_null = false;

    for (size_t i = 0; i < expr->arg_count; i++) {
        ice_range arg = range_of(self, expr->args[i]);
        if (!arg.has_null && !can_be(&arg, !deciding))
            return truth(deciding, !deciding, false);
        can_decide |= can_be(&arg, deciding);
        can_pass &= can_be(&arg, !deciding);
        has_null |= arg.has_null;
    }
    return deciding ? truth(can_decide, can_pass, has_null) : truth(can_pass, can_decide, has_null);
}

static bool bucket_admits(const judge *self, const ice_expr *operand, const ice_value *value)
{
    return operand->kind != ICE_EXPR_COLUMN || ice_bucket_admits(&self->facts, operand, value);
}

static ice_range range_of_comparison(judge *self, const ice_expr *expr)
{
    ice_range a = range_of(self, expr->args[0]), b = range_of(self, expr->args[1]);
    int orders = ice_range_orders(expr->args[0]->type, &a, &b);

    if (expr->args[1]->kind == ICE_EXPR_LITERAL && (orders & ICE_EQUAL) && orders != ICE_EQUAL &&
        !bucket_admits(self, expr->args[0], &b.lower))
        orders &= ~ICE_EQUAL;
    bool can_hold = orders & expr->holds_for, can_fail = orders & ~expr->holds_for;
    if (!expr->null_safe)
        return truth(can_hold, can_fail, a.has_null || b.has_null);
    return truth(can_hold || (a.has_null && b.has_null),
                 can_fail || (a.has_null && (b.has_value || b.has_nan)) ||
                     (b.has_null && (a.has_value || a.has_nan)),
                 false);
}

static bool is_counted(const ice_type *type)
{
    return type->kind == ICE_TYPE_BOOLEAN || ice_type_is_integral(type) ||
           type->kind == ICE_TYPE_DATE;
}

/* Whether the members from `first` on leave out none of the range's values. */
static bool members_cover(const ice_expr *in, size_t first, const ice_range *range)
{
    const ice_type *type = in->args[0]->type;

    if (!range->has_lower || !range->has_upper || range->upper_is_prefix)
        return false;
    ice_value next = range->lower;
    for (size_t i = first; i < in->member_count; i++) {
        int order = ice_spark_compare(type, &in->members[i], &next);
        if (order < 0)
            continue;
        if (order == 0 && ice_spark_compare(type, &next, &range->upper) == 0)
            return true;
        if (order > 0 || !is_counted(type))
            break;
        next.integer++;
    }
    return false;
}

static ice_range range_of_in(judge *self, const ice_expr *expr)
{
    const ice_type *type = expr->args[0]->type;
    ice_range range = range_of(self, expr->args[0]);
    size_t first = range.has_lower ? ice_expr_member_from(expr, &range.lower) : 0;
    bool lists_nan = ice_type_is_floating(type) && expr->member_count &&
                     isnan(expr->members[expr->member_count - 1].real);
    bool can_hit = range.has_nan && lists_nan;
    bool can_miss =
        (range.has_nan && !lists_nan) || (range.has_value && !members_cover(expr, first, &range));

    for (size_t i = first; i < expr->member_count && !can_hit; i++) {
        ice_range member = ice_range_of_value(type, &expr->members[i]);
        if (!(ice_range_orders(type, &range, &member) & ICE_EQUAL))
            break;
        can_hit = !can_miss || bucket_admits(self, expr->args[0], &expr->members[i]);
    }
    return truth(can_hit, can_miss && !expr->has_null_member,
                 range.has_null || (can_miss && expr->has_null_member));
}

/* What every string of the range starts with. */
static ice_slice common_prefix(const ice_range *range)
{
    ice_slice lower = range->lower.bytes, upper = range->upper.bytes;
    size_t len = 0;

    if (!range->has_lower || !range->has_upper)
        return (ice_slice){0};
    while (len < lower.len && len < upper.len && lower.data[len] == upper.data[len])
        len++;
    return (ice_slice){lower.data, len};
}

static ice_range range_of_starts_with(judge *self, const ice_expr *expr)
{
    const ice_type *type = expr->args[0]->type;
    ice_range range = range_of(self, expr->args[0]);
    ice_range starting = ice_range_of_value(type, &expr->value);

    starting.upper_is_prefix = true;
    return truth(ice_range_orders(type, &range, &starting) & ICE_EQUAL,
                 range.has_value && !ice_bytes_start_with(common_prefix(&range), expr->value.bytes),
                 range.has_null);
}

/* False if the value cannot be had. */
static bool apply(ice_value *out, judge *self, const ice_expr *expr, const ice_value *args)
{
    return ice_expr_apply(out, &self->scratch, expr, args, NULL) == ICE_OK &&
           (out->is_null || ice_value_keep(out, &self->arena, expr->type));
}

/* Text is not in the order of its dates: '2026-08-2' sorts after '2026-08-19'. But text that starts
 * with a whole year, month or day is a date within it, or no date. */
static ice_range dates_from_text(const ice_range *text)
{
    ice_cursor in = ice_cursor_of(common_prefix(text));
    ice_range range = {.has_null = true, .has_value = true};
    int year = ice_digits_read(&in, 4, 4);
    ice_date first = {year, 1, 1}, last = {year, 12, 31};

    if (!ice_cursor_skip(&in, '-'))
        return range;
    int month = ice_digits_read(&in, 2, 2);
    if (!in.bad && month >= 1 && month <= 12) {
        first.month = last.month = month;
        last.day = ice_days_in_month(year, month);
        int day = ice_cursor_skip(&in, '-') ? ice_digits_read(&in, 2, 2) : 0;
        if (!in.bad && day >= 1 && day <= last.day)
            first.day = last.day = day;
    }
    range.has_lower = range.has_upper = true;
    range.lower.integer = ice_date_to_days(first);
    range.upper.integer = ice_date_to_days(last);
    return range;
}

static bool keeps_order(const ice_expr *expr)
{
    if (expr->kind == ICE_EXPR_CALL)
        return expr->function->ascends;
    if (expr->kind != ICE_EXPR_CAST)
        return false;
    const ice_type *from = expr->args[0]->type, *to = expr->type;
    if (ice_type_is_dated(from))
        return ice_type_is_dated(to);
    if (from->kind == ICE_TYPE_FIXED)
        return to->kind == ICE_TYPE_BINARY;
    return ice_type_is_number(from) &&
           (ice_type_is_floating(to) || (to->kind == ICE_TYPE_LONG && from->kind == ICE_TYPE_INT) ||
            (to->kind == ICE_TYPE_DECIMAL && !ice_type_is_floating(from)));
}

/* Where clocks change, a later time can convert to an earlier one. So each bound is moved outwards
 * by any such change within a day or two of it; a change farther away cannot reach it. */
static bool allow_for_clock_change(ice_range *range, const ice_expr *cast)
{
    const ice_type *from = cast->args[0]->type;
    bool from_instants = ice_type_has_zone(from);

    if (from->kind == ICE_TYPE_DATE || from_instants == ice_type_has_zone(cast->type))
        return true;
    int64_t per_second = ice_ticks_per_second(from);
    for (int sign = -1; sign <= 1; sign += 2) {
        int64_t *bound = sign < 0 ? &range->lower.integer : &range->upper.integer;
        int64_t seconds = ice_floor_div(*bound, per_second);
        int64_t change = (int64_t)ice_zone_offset(cast->zone, seconds + 2 * INT64_C(86400)) -
                         ice_zone_offset(cast->zone, seconds - 2 * INT64_C(86400));
        if (__builtin_add_overflow(*bound, sign * llabs(change) * per_second, bound))
            return false;
    }
    return true;
}

static ice_range map_bounds(judge *self, const ice_expr *expr, ice_range from)
{
    ice_range to = from;

    if (!from.has_value)
        return from;
    if (!from.has_lower || !from.has_upper ||
        (expr->kind == ICE_EXPR_CAST && ice_type_is_dated(expr->type) &&
         !allow_for_clock_change(&from, expr)) ||
        !apply(&to.lower, self, expr, &from.lower) || to.lower.is_null ||
        !apply(&to.upper, self, expr, &from.upper) || to.upper.is_null)
        return any_value(expr->type);
    return to;
}

static ice_range range_of_function(judge *self, const ice_expr *expr)
{
    ice_value pair[2], value;
    ice_value *args = expr->arg_count <= ICE_COUNT(pair)
                          ? pair
                          : ICE_ARENA_NEW(&self->arena, ice_value, expr->arg_count);
    ice_range last = ICE_ANY_RANGE;
    bool single = true;

    if (!args || !ice_expr_is_scalar(expr))
        return any_value(expr->type);
    const ice_expr *source = expr->args[expr->arg_count - 1];
    ice_range partitioned;
    if (source->kind == ICE_EXPR_COLUMN &&
        ice_range_of_transform(&partitioned, &self->facts, ice_expr_transform(expr), source))
        return partitioned;
    for (size_t i = 0; i < expr->arg_count; i++) {
        last = range_of(self, expr->args[i]);
        if (last.has_null && !last.has_value && !last.has_nan && ice_expr_is_strict(expr))
            return last;
        single &= ice_range_is_single(&args[i], &last, expr->args[i]->type);
    }
    if (single && apply(&value, self, expr, args))
        return ice_range_of_value(expr->type, &value);
    if (keeps_order(expr))
        return map_bounds(self, expr, last);
    if (expr->kind == ICE_EXPR_CAST && expr->type->kind == ICE_TYPE_DATE &&
        expr->args[0]->type->kind == ICE_TYPE_STRING)
        return dates_from_text(&last);
    return any_value(expr->type);
}

static ice_range range_of(judge *self, const ice_expr *expr)
{
    ice_range arg;

    switch (expr->kind) {
    case ICE_EXPR_LITERAL:
        return ice_range_of_value(expr->type, &expr->value);
    case ICE_EXPR_COLUMN:
        return ice_range_of_column(&self->facts, expr);
    case ICE_EXPR_AND:
    case ICE_EXPR_OR:
        return range_of_connective(self, expr);
    case ICE_EXPR_NOT:
        arg = range_of(self, expr->args[0]);
        return truth(can_be(&arg, false), can_be(&arg, true), arg.has_null);
    case ICE_EXPR_IS_NULL:
        arg = range_of(self, expr->args[0]);
        return truth(arg.has_null, arg.has_value || arg.has_nan, false);
    case ICE_EXPR_COMPARE:
        return range_of_comparison(self, expr);
    case ICE_EXPR_IN:
        return range_of_in(self, expr);
    case ICE_EXPR_STARTS_WITH:
        return range_of_starts_with(self, expr);
    default:
        return range_of_function(self, expr);
    }
}

static ice_match decide(const ice_expr *predicate, ice_facts facts)
{
    judge self = {.facts = facts};

    if (!predicate)
        return ICE_MATCH_ALL;
    ice_range range = range_of(&self, predicate);
    ice_arena_clear(&self.arena);
    ice_buf_clear(&self.scratch);
    if (!can_be(&range, true))
        return ICE_MATCH_NONE;
    return range.has_null || can_be(&range, false) ? ICE_MATCH_SOME : ICE_MATCH_ALL;
}

static ice_facts facts_of_file(const ice_data_file *file)
{
    /* Old writers recorded a count of -1, beside which no other count means anything. */
    return (ice_facts){.spec = file->spec,
                       .partition = file->spec ? file->partition : NULL,
                       .metrics = file->metrics,
                       .metric_count = file->record_count < 0 ? 0 : file->metric_count,
                       .row_count = file->record_count};
}

ice_match ice_match_file(const ice_expr *predicate, const ice_data_file *file)
{
    return decide(predicate, facts_of_file(file));
}

bool ice_expr_value_in_file(ice_value *out, ice_arena *arena, const ice_expr *expr,
                            const ice_data_file *file)
{
    judge self = {.facts = facts_of_file(file)};
    ice_range range = range_of(&self, expr);
    bool known = ice_range_is_single(out, &range, expr->type) &&
                 (out->is_null || ice_value_keep(out, arena, expr->type));

    ice_arena_clear(&self.arena);
    ice_buf_clear(&self.scratch);
    return known;
}

ice_match ice_match_partition(const ice_expr *predicate, const ice_spec *spec,
                              const ice_value *partition)
{
    return decide(predicate, (ice_facts){.spec = spec, .partition = partition});
}

bool ice_manifest_may_match(const ice_expr *predicate, const ice_spec *spec,
                            const ice_partition_summary *summaries, size_t summary_count)
{
    bool known = summary_count == spec->field_count;
    return decide(predicate, (ice_facts){.spec = spec, .summaries = known ? summaries : NULL}) !=
           ICE_MATCH_NONE;
}
