#include "format/data_file.h"

ice_data_file ice_data_file_blank(void)
{
    return (ice_data_file){
        .sort_order_id = ICE_NONE,
        .first_row_id = ICE_NONE,
        .content_offset = ICE_NONE,
        .content_size = ICE_NONE,
        .snapshot_id = ICE_NONE,
        .sequence_number = ICE_NONE,
        .file_sequence_number = ICE_NONE,
    };
}

ice_column_metrics ice_column_metrics_blank(int32_t id)
{
    return (ice_column_metrics){.id = id,
                                .size = ICE_NONE,
                                .value_count = ICE_NONE,
                                .null_count = ICE_NONE,
                                .nan_count = ICE_NONE};
}

ice_column_metrics *ice_data_file_metrics(const ice_data_file *file, int32_t id)
{
    for (size_t i = 0; i < file->metric_count; i++)
        if (file->metrics[i].id == id)
            return &file->metrics[i];
    return NULL;
}

/* Keeps NULL as NULL, and clears *ok when memory runs out. */
static void *keep(ice_arena *arena, const void *data, size_t len, bool *ok)
{
    void *copy = data ? ice_arena_copy(arena, data, len) : NULL;
    *ok = *ok && (copy || !data);
    return copy;
}

static const char *keep_text(ice_arena *arena, const char *text, bool *ok)
{
    return keep(arena, text, text ? strlen(text) : 0, ok);
}

static void keep_slice(ice_arena *arena, ice_slice *bytes, bool *ok)
{
    bytes->data = keep(arena, bytes->data, bytes->len, ok);
}

ice_data_file *ice_data_file_copy(ice_arena *arena, const ice_data_file *file, bool with_metrics)
{
    bool ok = true;
    ice_data_file *copy = keep(arena, file, sizeof *file, &ok);
    if (!copy)
        return NULL;
    copy->path = keep_text(arena, file->path, &ok);
    copy->referenced_data_file = keep_text(arena, file->referenced_data_file, &ok);
    keep_slice(arena, &copy->key_metadata, &ok);
    copy->split_offsets =
        keep(arena, file->split_offsets, file->split_count * sizeof(int64_t), &ok);
    copy->equality_ids =
        keep(arena, file->equality_ids, file->equality_id_count * sizeof(int32_t), &ok);
    if (file->spec && file->partition) {
        copy->partition = ice_partition_copy(arena, file->spec, file->partition);
        ok = ok && copy->partition;
    }

    copy->metric_count = with_metrics ? file->metric_count : 0;
    copy->metrics = keep(arena, copy->metric_count ? file->metrics : NULL,
                         copy->metric_count * sizeof *file->metrics, &ok);
    for (size_t i = 0; copy->metrics && i < copy->metric_count; i++) {
        keep_slice(arena, &copy->metrics[i].lower, &ok);
        keep_slice(arena, &copy->metrics[i].upper, &ok);
    }
    return ok ? copy : NULL;
}

const char *ice_file_format_name(ice_file_format format)
{
    static const char *const names[] = {"PARQUET", "AVRO", "ORC", "PUFFIN"};
    return names[format];
}
