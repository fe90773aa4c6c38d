/* Each row first gets a code for each partition field, as cheaply as its column allows. Rows with
 * equal codes share a partition, so the true values are worked out once for each set of codes. */
#include "table/write_split.h"

#include "base/calendar.h"
#include "column/constant.h"

#define NULL_CODE INT64_MIN

static const ice_field *find_source(const ice_column **column, const ice_type *type, int32_t id)
{
    const ice_column *parent = *column;

    for (size_t i = 0; type->kind == ICE_TYPE_STRUCT && i < type->field_count; i++) {
        const ice_field *field = &type->fields[i];
        *column = parent ? &parent->children[i] : NULL;
        if (field->id != id)
            field = find_source(column, field->type, id);
        if (field)
            return field;
    }
    return NULL;
}

ice_status ice_splitter_check(const ice_type *schema, const ice_spec *spec, ice_error *err)
{
    for (size_t i = 0; i < spec->field_count; i++) {
        const ice_partition_field *field = &spec->fields[i];
        const ice_column *none = NULL;
        const ice_field *source = find_source(&none, schema, field->source_id);
        if (field->transform.kind == ICE_TRANSFORM_VOID)
            continue;
        if (!source || field->transform.kind == ICE_TRANSFORM_UNKNOWN ||
            !ice_transform_accepts(field->transform, source->type))
            return ice_error_set(err, ICE_UNSUPPORTED,
                                 "rows cannot be written: partition field %s has %s", field->name,
                                 source ? "a transform that icetow does not know"
                                        : "no column in the current schema");
    }
    return ICE_OK;
}

/* NULL for a void field. */
static const ice_column *source_column(const ice_partition_field *field, const ice_type *schema,
                                       const ice_batch *batch)
{
    bool found = field->transform.kind != ICE_TRANSFORM_VOID &&
                 find_source(&batch, schema, field->source_id);
    return found ? batch : NULL;
}

static ice_value partition_value(ice_transform transform, const ice_column *column, size_t row)
{
    ice_value value = column ? ice_column_get(column, row) : ICE_NULL_VALUE;
    return value.is_null ? value : ice_transform_apply(transform, column->type, &value);
}

static void code_times(int64_t *codes, const ice_column *column, ice_transform transform)
{
    const int64_t *ticks = ICE_COLUMN_VALUES(int64_t, column);
    int64_t unit = transform.kind == ICE_TRANSFORM_HOUR ? ICE_MICROS_PER_HOUR : ICE_MICROS_PER_DAY;
    int64_t code = 0;
    uint64_t start = 0;

    unit *= ice_type_has_nanos(column->type) ? 1000 : 1;
    for (size_t row = 0, count = column->length; row < count; row++) {
        if ((uint64_t)ticks[row] - start >= (uint64_t)unit || (ticks[row] ^ code) < 0) {
            code = ice_floor_div(ticks[row], unit);
            start = (uint64_t)code * (uint64_t)unit;
        }
        codes[row] = code;
    }
}

static void code_ints(int64_t *restrict codes, const ice_column *column)
{
    const int32_t *values = ICE_COLUMN_VALUES(int32_t, column);

    for (size_t row = 0, count = column->length; row < count; row++)
        codes[row] = values[row];
}

/* Any flat column: integers are their own codes, and other values are numbered as they come. */
static ice_status code_values(int64_t *codes, ice_buf *key, const ice_column *column,
                              ice_transform transform, ice_error *err)
{
    const ice_type *type = ice_transform_result(transform, column->type);
    bool small = type->kind == ICE_TYPE_INT || type->kind == ICE_TYPE_DATE;
    int64_t code = NULL_CODE;
    ice_map numbers = {0};
    ice_status rc = ICE_OK;

    for (size_t row = 0; row < column->length; row++) {
        if (row && !ice_column_is_null(column, row - 1) && ice_column_repeats(column, row - 1, 2)) {
            codes[row] = code;
            continue;
        }
        ice_value value = partition_value(transform, column, row);
        if (small) {
            code = value.integer;
        } else if (!value.is_null) {
            key->len = 0;
            ice_value_key(key, type, &value);
            ICE_TRY(ice_buf_check(key, err));
            ice_map_entry *entry = ice_map_insert(&numbers, ice_buf_slice(key), NULL);
            ICE_TRY_ALLOC(entry);
            code = entry - numbers.entries.items;
        }
        codes[row] = code;
    }
done:
    ice_map_clear(&numbers);
    return rc;
}

static ice_status code_indexes(int64_t *codes, ice_splitter *self, const ice_column *column,
                               ice_transform transform, ice_error *err)
{
    const ice_column *entries = &column->dictionary->entries;
    const uint32_t *indexes = ICE_COLUMN_VALUES(uint32_t, column);
    int64_t *entry_codes = NULL;

    if (transform.kind != ICE_TRANSFORM_IDENTITY) {
        if (entries->length > column->length)
            return code_values(codes, &self->key, column, transform, err);
        entry_codes = ICE_ARENA_NEW(&self->arena, int64_t, entries->length);
        ICE_CHECK_ALLOC(entry_codes);
        ICE_CHECK(code_values(entry_codes, &self->key, entries, transform, err));
    }
    for (size_t row = 0, count = column->length; row < count; row++)
        codes[row] = entry_codes ? entry_codes[indexes[row]] : indexes[row];
    return ICE_OK;
}

static ice_status code_column(int64_t *codes, ice_splitter *self, const ice_column *column,
                              ice_transform transform, ice_error *err)
{
    bool by_time = transform.kind >= ICE_TRANSFORM_YEAR && transform.kind <= ICE_TRANSFORM_HOUR;
    ice_type_kind kind = column->type->kind;

    if (column->dictionary)
        ICE_CHECK(code_indexes(codes, self, column, transform, err));
    else if (by_time && ice_type_is_timestamp(column->type))
        code_times(codes, column, transform);
    else if (transform.kind == ICE_TRANSFORM_IDENTITY &&
             (kind == ICE_TYPE_INT || kind == ICE_TYPE_DATE))
        code_ints(codes, column);
    else
        ICE_CHECK(code_values(codes, &self->key, column, transform, err));
    for (size_t row = 0; column->null_count && row < column->length; row++)
        codes[row] = column->valid.data[row] ? codes[row] : NULL_CODE;
    return ICE_OK;
}

typedef struct grouping {
    ice_splitter *splitter;
    const ice_spec *spec;
    const ice_column **sources;
    int64_t *row_codes;
    ice_map by_codes; /* to an index of `groups` */
    ice_map by_key;   /* its entries are in the order of `groups` */
    /* With one field: a recent code for each ending, and its group plus one. */
    struct recent {
        int64_t code;
        uint32_t group;
    } recent[256];
} grouping;

static ice_status find_group(uint32_t *out, grouping *self, size_t row, ice_error *err)
{
    ice_splitter *splitter = self->splitter;
    const ice_spec *spec = self->spec;
    ice_slice codes = {(const uint8_t *)self->row_codes, spec->field_count * sizeof(int64_t)};
    bool added;

    ice_map_entry *known = ice_map_insert(&self->by_codes, codes, &added);
    ICE_CHECK_ALLOC(known);
    if (added) {
        ice_value *values = ICE_ARENA_NEW(&splitter->arena, ice_value, spec->field_count);
        known->value = ICE_ARENA_NEW(&splitter->arena, uint32_t, 1);
        ICE_CHECK_ALLOC(values && known->value);
        for (size_t i = 0; i < spec->field_count; i++)
            values[i] = partition_value(spec->fields[i].transform, self->sources[i], row);
        splitter->key.len = 0;
        ice_partition_key(&splitter->key, spec, values);
        ICE_CHECK(ice_buf_check(&splitter->key, err));
        ice_map_entry *entry = ice_map_insert(&self->by_key, ice_buf_slice(&splitter->key), &added);
        ICE_CHECK_ALLOC(entry);
        *(uint32_t *)known->value = (uint32_t)(entry - self->by_key.entries.items);
        if (added)
            ICE_CHECK_ALLOC(ICE_VEC_PUSH(
                &splitter->groups, (ice_partition_rows){.partition = values, .key = entry->key}));
    }
    *out = *(uint32_t *)known->value;
    return ICE_OK;
}

static ice_status assign_by_one_field(uint32_t *owners, grouping *self, const int64_t *codes,
                                      size_t count, ice_error *err)
{
    for (size_t row = 0, end; row < count; row = end) {
        struct recent *recent = &self->recent[(uint8_t)codes[row]];
        uint32_t group = recent->group - 1;
        if (!recent->group || recent->code != codes[row]) {
            self->row_codes[0] = codes[row];
            ICE_CHECK(find_group(&group, self, row, err));
            *recent = (struct recent){codes[row], group + 1};
        }
        for (end = row; end < count && codes[end] == codes[row]; end++)
            owners[end] = group;
        self->splitter->groups.items[group].count += end - row;
    }
    return ICE_OK;
}

/* Sets each row's group in `owners`, and counts the groups' rows. */
static ice_status assign_rows(uint32_t *owners, grouping *self, const int64_t *codes, size_t count,
                              ice_error *err)
{
    const size_t fields = self->spec->field_count;

    if (fields == 1)
        return assign_by_one_field(owners, self, codes, count, err);
    for (size_t row = 0, end; row < count; row = end) {
        uint32_t group;
        for (size_t i = 0; i < fields; i++)
            self->row_codes[i] = codes[i * count + row];
        ICE_CHECK(find_group(&group, self, row, err));
        for (end = row; end < count; owners[end++] = group) {
            size_t same = 0;
            while (same < fields && codes[same * count + end] == self->row_codes[same])
                same++;
            if (same < fields)
                break;
        }
        self->splitter->groups.items[group].count += end - row;
    }
    return ICE_OK;
}

static void list_rows(ice_splitter *self, uint32_t *rows, const uint32_t *owners, size_t count)
{
    for (size_t i = 0; i < self->groups.count; i++) {
        ice_partition_rows *group = &self->groups.items[i];
        group->rows = rows;
        rows += group->count;
        group->count = 0;
    }
    for (size_t row = 0; row < count; row++) {
        ice_partition_rows *group = &self->groups.items[owners[row]];
        group->rows[group->count++] = (uint32_t)row;
    }
}

static bool is_constant(const ice_column *source)
{
    return !source ||
           (source->length && !source->null_count && ice_column_repeats(source, 0, source->length));
}

ice_status ice_splitter_run(ice_splitter *splitter, const ice_type *schema, const ice_spec *spec,
                            const ice_batch *batch, ice_error *err)
{
    const size_t count = batch->length;
    const size_t fields = spec->field_count;
    grouping self = {.splitter = splitter, .spec = spec};
    ice_status rc = ICE_OK;

    ice_arena_reset(&splitter->arena);
    splitter->groups.count = 0;
    self.sources = ICE_ARENA_NEW(&splitter->arena, const ice_column *, fields);
    self.row_codes = ICE_ARENA_NEW(&splitter->arena, int64_t, fields);
    int64_t *codes = (void *)ice_buf_reserve(&splitter->codes, fields * count * sizeof(*codes));
    uint32_t *owners = (void *)ice_buf_reserve(&splitter->owners, 2 * count * sizeof(*owners));
    ICE_TRY_ALLOC(self.sources && self.row_codes && codes && owners);

    size_t constants = 0;
    for (size_t i = 0; i < fields; i++) {
        self.sources[i] = source_column(&spec->fields[i], schema, batch);
        constants += is_constant(self.sources[i]);
    }
    if (count && constants == fields) {
        ICE_TRY(find_group(owners, &self, 0, err));
        splitter->groups.items[0].count = count;
        goto done;
    }
    for (size_t i = 0; i < fields; i++) {
        if (self.sources[i])
            ICE_TRY(code_column(codes + i * count, splitter, self.sources[i],
                                spec->fields[i].transform, err));
        else
            memset(codes + i * count, 0, count * sizeof(*codes));
    }
    ICE_TRY(assign_rows(owners, &self, codes, count, err));
    if (splitter->groups.count > 1)
        list_rows(splitter, owners + count, owners, count);
done:
    ice_arena_adopt(&splitter->arena, &self.by_key.keys);
    ice_map_clear(&self.by_codes);
    ice_map_clear(&self.by_key);
    return rc;
}

void ice_splitter_clear(ice_splitter *splitter)
{
    ICE_VEC_CLEAR(&splitter->groups);
    ice_buf_clear(&splitter->codes);
    ice_buf_clear(&splitter->owners);
    ice_buf_clear(&splitter->key);
    ice_arena_clear(&splitter->arena);
}
