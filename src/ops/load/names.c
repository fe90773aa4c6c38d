#include "ops/load/names.h"

#include <utf8proc.h>

#include "column/text.h"

#define MAX_LISTED_BYTES 600

static bool is_letter_or_digit(int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

void ice_name_key(ice_buf *out, ice_slice name, ice_likeness likeness)
{
    const utf8proc_option_t folding = UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD;
    uint8_t *folded = NULL;
    utf8proc_ssize_t len =
        likeness == ICE_NAME_EXACT
            ? 0
            : utf8proc_map(name.data, (utf8proc_ssize_t)name.len, &folded, folding);

    out->len = 0;
    out->failed |= len == UTF8PROC_ERROR_NOMEM;
    for (utf8proc_ssize_t at = 0, step; at < len; at += step) {
        int32_t code;
        step = utf8proc_iterate(folded + at, len - at, &code);
        if (likeness == ICE_NAME_ANY_CASE || is_letter_or_digit(code))
            ice_buf_append(out, folded + at, (size_t)step);
    }
    /* A name of nothing but punctuation is like no other. */
    if (!out->len)
        ice_buf_append(out, name.data, name.len);
    free(folded);
}

ice_status ice_name_index_init(ice_name_index *index, const ice_type *type, ice_error *err)
{
    ice_buf key = {0};
    ice_status rc = ICE_OK;

    *index = (ice_name_index){.type = type};
    for (size_t i = 0; i < type->field_count; i++) {
        for (int likeness = 0; likeness < ICE_NAME_LIKENESSES; likeness++) {
            bool added;
            ice_name_key(&key, ice_slice_of(type->fields[i].name), (ice_likeness)likeness);
            ICE_TRY(ice_buf_check(&key, err));
            ice_map_entry *entry =
                ice_map_insert(&index->fields[likeness], ice_buf_slice(&key), &added);
            ICE_TRY_ALLOC(entry);
            entry->value = added ? (void *)&type->fields[i] : NULL;
        }
    }
done:
    ice_buf_clear(&key);
    return rc;
}

void ice_name_index_clear(ice_name_index *index)
{
    for (int likeness = 0; likeness < ICE_NAME_LIKENESSES; likeness++)
        ice_map_clear(&index->fields[likeness]);
}

static const ice_map_entry *look_up(ice_buf *key, const ice_name_index *index, ice_slice name)
{
    const ice_map_entry *entry = NULL;

    for (int likeness = 0; !entry && likeness < ICE_NAME_LIKENESSES; likeness++) {
        ice_name_key(key, name, (ice_likeness)likeness);
        entry = ice_map_find(&index->fields[likeness], ice_buf_slice(key));
    }
    return entry;
}

bool ice_name_is_known(const void *index, ice_slice name)
{
    ice_buf key = {0};
    bool known = look_up(&key, index, name) != NULL;

    ice_buf_clear(&key);
    return known;
}

static ice_status no_such_column(const ice_type *type, const char *name, ice_error *err)
{
    size_t listed = 0;

    ice_error_format(err, ICE_BAD_VALUE, "its column '%s' matches none of the table's (",
                     ice_text_excerpt(ice_slice_of(name)).text);
    for (size_t i = 0; i < type->field_count && listed < MAX_LISTED_BYTES; i++) {
        ice_excerpt known = ice_text_excerpt(ice_slice_of(type->fields[i].name));
        listed += strlen(known.text) + 2;
        ice_error_append(err, "%s%s", i ? ", " : "",
                         listed < MAX_LISTED_BYTES ? known.text : "...");
    }
    ice_error_append(err, "); rename it, leave it out with --skip-column, or match by order with "
                          "--by-position or --no-header");
    return ICE_BAD_VALUE;
}

ice_status ice_names_match(int64_t *targets, const ice_name_index *index, const char *const *names,
                           size_t count, ice_error *err)
{
    const ice_type *type = index->type;
    const char **taken_by = (const char **)calloc(type->field_count + 1, sizeof(*taken_by));
    ice_buf key = {0};
    ice_status rc = ICE_OK;

    ICE_TRY_ALLOC(taken_by);
    for (size_t i = 0; i < count; i++) {
        targets[i] = ICE_NONE;
        if (!names[i])
            continue;
        const ice_map_entry *entry = look_up(&key, index, ice_slice_of(names[i]));
        ICE_TRY(ice_buf_check(&key, err));
        if (!entry)
            ICE_TRY(no_such_column(type, names[i], err));
        const ice_field *field = entry->value;
        if (!field)
            ICE_FAIL(ICE_BAD_VALUE,
                     "its column '%s' is like several of the table's; spell it as the table does",
                     ice_text_excerpt(ice_slice_of(names[i])).text);
        targets[i] = field - type->fields;
        if (taken_by[targets[i]])
            ICE_FAIL(ICE_BAD_VALUE, "its columns '%s' and '%s' would both fill %s; rename one",
                     ice_text_excerpt(ice_slice_of(taken_by[targets[i]])).text,
                     ice_text_excerpt(ice_slice_of(names[i])).text, field->name);
        taken_by[targets[i]] = names[i];
    }
done:
    free((void *)taken_by);
    ice_buf_clear(&key);
    return rc;
}
