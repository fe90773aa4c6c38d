/* A file's pages under a footer with other field ids and names. */
#include "files/parquet/footer.h"

typedef struct relabeller {
    const ice_parquet_file *file;
    const ice_parquet_label *labels;
    size_t label_count;
    size_t last_used;
    ice_thrift_builder builder;
    ice_thrift *elements;
} relabeller;

static const ice_parquet_label *find_label(relabeller *job, int32_t id)
{
    for (size_t i = 0; id != ICE_PARQUET_NO_ID && i < job->label_count; i++) {
        size_t at = (job->last_used + i) % job->label_count;
        if (job->labels[at].from_id == id) {
            job->last_used = at;
            return &job->labels[at];
        }
    }
    return NULL;
}

static ice_status label_fields(relabeller *job, const ice_parquet_node *node, ice_error *err)
{
    const ice_type *type = node->field->type;

    for (size_t i = 0; i < type->field_count; i++) {
        const ice_parquet_node *child = &node->children[i];
        const ice_parquet_label *label = find_label(job, child->field->id);
        ice_thrift *element = ice_thrift_at(job->elements, child->element);

        if (!label)
            return ice_error_set(err, ICE_INVALID, "%s: column %s has no place in the target",
                                 ice_input_uri(job->file->input), child->path);
        ice_thrift_set_i32(&job->builder, element, PQ_ELEMENT_ID, label->to_id);
        /* The names within a list or map tell readers its shape, so they stay. */
        if (type->kind == ICE_TYPE_STRUCT)
            ice_parquet_set_name(&job->builder, element, label->name);
        ICE_CHECK(label_fields(job, child, err));
    }
    return ICE_OK;
}

/* Writers keep copies of the schema, which readers prefer and which would now be wrong. */
static void drop_schema_copies(ice_thrift *pairs)
{
    static const char *const keys[] = {
        "iceberg.schema", "ARROW:schema",        "pandas",
        "avro.schema",    "parquet.avro.schema", "org.apache.spark.sql.parquet.row.metadata"};
    uint32_t kept = 0;

    if (!ice_thrift_count(pairs))
        return;
    for (uint32_t i = 0; i < pairs->count; i++) {
        bool stale = false;
        for (size_t k = 0; k < ICE_COUNT(keys); k++)
            stale |= ice_text_equal(ice_thrift_string(pairs->items[i], PQ_KEY), keys[k]);
        if (!stale)
            pairs->items[kept++] = pairs->items[i];
    }
    pairs->count = kept;
}

static void rename_columns(relabeller *job, const ice_thrift *groups)
{
    const ice_parquet_tree *tree = job->file->tree;

    for (size_t g = 0; g < ice_thrift_count(groups); g++) {
        const ice_thrift *chunks = ice_thrift_get(ice_thrift_at(groups, g), PQ_GROUP_CHUNKS);
        for (size_t i = 0; i < tree->leaves.count; i++)
            ice_parquet_set_path(&job->builder,
                                 ice_thrift_get(ice_thrift_at(chunks, i), PQ_CHUNK_COLUMN), tree,
                                 job->elements, tree->leaves.items[i]);
    }
}

ice_status ice_parquet_relabel(ice_output *output, const ice_parquet_file *file,
                               const ice_parquet_label *labels, size_t label_count, ice_error *err)
{
    ice_arena arena = {0};
    relabeller job = {file, labels, label_count, .builder = {&arena, false}};
    ice_status rc;

    if (!file->standard)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "%s: its columns are not stored as Iceberg stores them, so its rows "
                             "must be rewritten",
                             ice_input_uri(file->input));
    ice_thrift *metadata = ice_thrift_copy(&job.builder, file->metadata);
    ICE_TRY_ALLOC(metadata);
    job.elements = ice_thrift_get(metadata, PQ_FILE_SCHEMA);
    ICE_TRY(label_fields(&job, &file->tree->root, err));
    rename_columns(&job, ice_thrift_get(metadata, PQ_FILE_GROUPS));
    drop_schema_copies(ice_thrift_get(metadata, PQ_FILE_KEY_VALUES));
    ICE_TRY_ALLOC(!job.builder.failed);
    ICE_TRY(ice_output_copy(output, file->input, 0, file->footer_offset, err));
    ICE_TRY(ice_parquet_write_footer(output, metadata, err));
done:
    ice_arena_clear(&arena);
    return rc;
}
