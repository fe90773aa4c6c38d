#include "files/parquet/format.h"

#include <strings.h>

#define MIB (INT64_C(1) << 20)
/* Every column has a page open, so with many columns pages are shorter. */
#define OPEN_VALUES ((size_t)2 << 20)
#define FEWEST_PAGE_ROWS 4096
#define USUAL_BOUND_LENGTH 16
#define USUAL_FALSE_HITS 0.01
#define METRICS_DEFAULT "write.metadata.metrics.default"

static ice_status bad_property(const char *key, const char *value, const char *wanted,
                               ice_error *err)
{
    return ice_error_set(err, ICE_INVALID, "the table property %s is '%.60s'; set it to %s", key,
                         value, wanted);
}

static ice_status read_number(int64_t *out, json_object *properties, const char *key, int64_t usual,
                              int64_t lowest, ice_error *err)
{
    const char *text = ice_json_string(properties, key);

    *out = usual;
    if (text && (!ice_text_to_int(out, text) || *out < lowest))
        return bad_property(key, text, lowest > 0 ? "a whole number above 0" : "a whole number",
                            err);
    return ICE_OK;
}

static ice_status read_size(size_t *out, json_object *properties, const char *key, int64_t usual,
                            ice_error *err)
{
    int64_t size;

    ICE_CHECK(read_number(&size, properties, key, usual, 1, err));
    *out = ICE_MIN((size_t)size, ICE_PARQUET_MAX_PAGE / 16);
    return ICE_OK;
}

static ice_status read_codec(ice_parquet_format *format, json_object *properties, ice_error *err)
{
    static const struct {
        const char *name;
        ice_codec codec;
        enum pq_codec stored;
    } codecs[] = {
        {"zstd", ICE_CODEC_ZSTD, PQ_ZSTD},
        {"gzip", ICE_CODEC_GZIP, PQ_GZIP},
        {"snappy", ICE_CODEC_SNAPPY, PQ_SNAPPY},
        {"lz4", ICE_CODEC_LZ4_HADOOP, PQ_LZ4},
        {"lz4_raw", ICE_CODEC_LZ4_RAW, PQ_LZ4_RAW},
        {"brotli", ICE_CODEC_BROTLI, PQ_BROTLI},
        {"none", ICE_CODEC_NONE, PQ_UNCOMPRESSED},
        {"uncompressed", ICE_CODEC_NONE, PQ_UNCOMPRESSED},
    };
    const char *key = "write.parquet.compression-codec";
    const char *name = ice_json_string(properties, key);
    int64_t level;

    ICE_CHECK(read_number(&level, properties, "write.parquet.compression-level", ICE_LEVEL_DEFAULT,
                          INT32_MIN, err));
    format->level = (int)ICE_MIN(level, INT32_MAX);
    for (size_t i = 0; i < ICE_COUNT(codecs); i++) {
        if (!name || strcasecmp(name, codecs[i].name) == 0) {
            format->codec = codecs[i].codec;
            format->stored_codec = codecs[i].stored;
            return ICE_OK;
        }
    }
    return bad_property(key, name, "zstd, gzip, snappy, lz4, lz4_raw, brotli or uncompressed", err);
}

/* Like other writers, this passes over a mode that it cannot read. */
static void apply_metrics_mode(ice_parquet_leaf_format *leaf, const char *mode)
{
    const char *truncate = "truncate(";
    char *end;

    if (!mode)
        return;
    if (strcasecmp(mode, "none") == 0 || strcasecmp(mode, "counts") == 0) {
        leaf->counts = strcasecmp(mode, "counts") == 0;
        leaf->bound_length = 0;
    } else if (strcasecmp(mode, "full") == 0) {
        leaf->counts = true;
        leaf->bound_length = SIZE_MAX;
    } else if (strncasecmp(mode, truncate, strlen(truncate)) == 0) {
        long length = strtol(mode + strlen(truncate), &end, 10);
        if (length > 0 && strcmp(end, ")") == 0) {
            leaf->counts = true;
            leaf->bound_length = (size_t)length;
        }
    }
}

static bool is_true(const char *text, bool usual)
{
    return text ? strcasecmp(text, "true") == 0 : usual;
}

typedef struct configurer {
    ice_parquet_format *format;
    json_object *properties;
    ice_buf path; /* of the field at hand */
    ice_buf key;
    bool measured; /* whether the default metrics reach it */
} configurer;

static const char *column_property(configurer *c, const char *prefix)
{
    c->key.len = 0;
    ice_buf_printf(&c->key, "%s.column.%s", prefix, ice_buf_text(&c->path));
    return ice_json_string(c->properties, ice_buf_text(&c->key));
}

static double bloom_false_hits(configurer *c)
{
    const char *text = column_property(c, "write.parquet.bloom-filter-fpp");
    double chance = text ? strtod(text, NULL) : 0;

    if (!is_true(column_property(c, "write.parquet.bloom-filter-enabled"), false))
        return 0;
    return chance > 0 && chance < 1 ? chance : USUAL_FALSE_HITS;
}

static void configure_leaf(configurer *c, const ice_parquet_node *node, bool has_id)
{
    ice_parquet_leaf_format *leaf = &c->format->leaves[node->first_leaf];
    bool dictionary = is_true(ice_json_string(c->properties, "parquet.enable.dictionary"), true);

    *leaf = (ice_parquet_leaf_format){
        .leaf = node,
        .dictionary =
            node->physical != PQ_BOOLEAN && node->physical != PQ_FIXED &&
            is_true(column_property(c, "write.parquet.dict-encoding-enabled"), dictionary),
        .statistics = is_true(column_property(c, "write.parquet.stats-enabled"), true),
    };
    if (!has_id)
        return;
    leaf->bloom_false_hits = node->physical == PQ_BOOLEAN ? 0 : bloom_false_hits(c);
    leaf->counts = c->measured;
    leaf->bound_length = c->measured ? USUAL_BOUND_LENGTH : 0;
    apply_metrics_mode(leaf, ice_json_string(c->properties, METRICS_DEFAULT));
    apply_metrics_mode(leaf, column_property(c, "write.metadata.metrics"));
}

static void configure(configurer *c, const ice_parquet_node *parent, const ice_type *type,
                      size_t index)
{
    const ice_field *field = &type->fields[index];
    const ice_parquet_node *node = ice_parquet_node_stored(parent, type, index);
    size_t parent_len = c->path.len;

    if (!node)
        return;
    ice_buf_printf(&c->path, "%s%s", parent_len ? "." : "", field->name);
    if (!node->child_count)
        configure_leaf(c, node, true);
    for (size_t i = 0; field->type->kind == ICE_TYPE_VARIANT && i < node->child_count; i++)
        configure_leaf(c, &node->children[i], false);
    for (size_t i = 0; i < field->type->field_count; i++)
        configure(c, node, field->type, i);
    c->path.len = parent_len;
}

static ice_status configure_leaves(ice_parquet_format *format, json_object *properties,
                                   ice_error *err)
{
    configurer c = {format, properties, .measured = true};
    int64_t measured_columns;

    format->leaves =
        ICE_ARENA_NEW(&format->arena, ice_parquet_leaf_format, format->tree->leaves.count);
    ICE_CHECK_ALLOC(format->leaves);
    ICE_CHECK(read_number(&measured_columns, properties,
                          "write.metadata.metrics.max-inferred-column-defaults", 100, 0, err));
    for (size_t i = 0; i < format->schema->field_count; i++) {
        c.measured = (int64_t)i < measured_columns;
        configure(&c, &format->tree->root, format->schema, i);
    }
    bool failed = c.path.failed || c.key.failed;
    ice_buf_clear(&c.path);
    ice_buf_clear(&c.key);
    ICE_CHECK_ALLOC(!failed);
    return ICE_OK;
}

ice_status ice_parquet_format_new(ice_parquet_format **out, const ice_type *schema,
                                  json_object *properties, bool plain, ice_error *err)
{
    ice_parquet_format *format = calloc(1, sizeof *format);
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(format);
    format->schema = schema;
    ICE_TRY(read_codec(format, properties, err));
    ICE_TRY(read_number(&format->group_size, properties, "write.parquet.row-group-size-bytes",
                        128 * MIB, 1, err));
    ICE_TRY(read_size(&format->page_size, properties, "write.parquet.page-size-bytes", MIB, err));
    ICE_TRY(read_size(&format->page_rows, properties, "write.parquet.page-row-limit", 20000, err));
    ICE_TRY(read_size(&format->dictionary_size, properties, "write.parquet.dict-size-bytes",
                      2 * MIB, err));
    ICE_TRY(read_size(&format->bloom_size, properties, "write.parquet.bloom-filter-max-bytes", MIB,
                      err));
    ICE_TRY(ice_parquet_elements_make(&format->elements, &format->arena, schema, plain, err));
    ICE_TRY(ice_parquet_tree_parse(&format->tree, &format->arena, format->elements, err));
    ICE_TRY(configure_leaves(format, properties, err));
    size_t affordable = OPEN_VALUES / ICE_MAX(format->tree->leaves.count, 1);
    format->page_rows = ICE_MIN(format->page_rows, ICE_MAX(affordable, FEWEST_PAGE_ROWS));
    *out = format;
    format = NULL;
done:
    ice_parquet_format_free(format);
    return rc;
}

void ice_parquet_format_free(ice_parquet_format *format)
{
    if (!format)
        return;
    ice_arena_clear(&format->arena);
    free(format);
}

int64_t ice_parquet_format_group_size(const ice_parquet_format *format)
{
    return format->group_size;
}

static bool stored_alike(const ice_parquet_node *ours, const ice_parquet_node *theirs)
{
    const ice_field *a = ours->field, *b = theirs->field;

    if (a->id != b->id || a->required != b->required || a->type->kind != b->type->kind ||
        ours->child_count != theirs->child_count)
        return false;
    if (a->id == ICE_PARQUET_NO_ID && strcmp(a->name, b->name) != 0)
        return false;
    if (!ours->child_count)
        return ice_type_equal(a->type, b->type) && ours->physical == theirs->physical &&
               ours->width == theirs->width;
    for (size_t i = 0; i < ours->child_count; i++)
        if (!stored_alike(&ours->children[i], &theirs->children[i]))
            return false;
    return true;
}

bool ice_parquet_format_matches(const ice_parquet_format *format, const ice_parquet_file *file)
{
    /* Joined row groups would come without their Bloom filters. */
    for (size_t i = 0; i < format->tree->leaves.count; i++)
        if (format->leaves[i].bloom_false_hits > 0)
            return false;
    return file->standard && stored_alike(&format->tree->root, &file->tree->root);
}
