#include "expr/ddl.h"
#include "expr/function.h"
#include "sql/execution.h"

typedef struct listing_source {
    ice_source source;
    ice_batch rows;
    size_t done;
} listing_source;

ice_status ice_listing_start(ice_execution *run, const char *columns, ice_error *err)
{
    const ice_type *schema = NULL;

    ICE_CHECK(ice_columns_from_text(&schema, &run->arena, columns, err));
    return ice_column_init(&run->listing, schema, err);
}

ice_status ice_listing_add_texts(ice_execution *run, const char *const *texts, ice_error *err)
{
    for (size_t i = 0; i < run->listing.type->field_count; i++) {
        ice_value value = texts[i] ? (ice_value){.bytes = ice_slice_of(texts[i])} : ICE_NULL_VALUE;
        ICE_CHECK(ice_column_append(&run->listing.children[i], &value, err));
    }
    return ice_column_end_row(&run->listing, err);
}

ice_status ice_listing_add_numbers(ice_execution *run, const int64_t *numbers, ice_error *err)
{
    for (size_t i = 0; i < run->listing.type->field_count; i++) {
        ice_value value = numbers[i] == ICE_NONE ? ICE_NULL_VALUE : ice_integer_value(numbers[i]);
        ICE_CHECK(ice_column_append(&run->listing.children[i], &value, err));
    }
    return ice_column_end_row(&run->listing, err);
}

static ice_status next_rows(ice_batch *batch, ice_source *source, ice_error *err)
{
    listing_source *self = (listing_source *)source;
    size_t count = ICE_MIN(self->rows.length - self->done, ICE_BATCH_ROWS);

    ice_column_reset(batch);
    self->done += count;
    return count ? ice_column_append_range(batch, &self->rows, self->done - count, count, err)
                 : ICE_OK;
}

static void free_rows(ice_source *source)
{
    ice_column_clear(&((listing_source *)source)->rows);
}

ice_status ice_listing_finish(ice_execution *run, ice_error *err)
{
    listing_source *self = ICE_ARENA_NEW(&run->arena, listing_source, 1);

    ICE_CHECK_ALLOC(self);
    *self =
        (listing_source){{run->listing.type, next_rows, .free = free_rows}, .rows = run->listing};
    run->listing = (ice_batch){0};
    ice_source_free(run->rows);
    run->rows = &self->source;
    return ICE_OK;
}
