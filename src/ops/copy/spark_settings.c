/* The settings of a Spark job. Spark shows its own to anyone, so those for storage are kept apart
 * and travel with the tasks. */
#include <limits.h>
#include <stdio.h>

#include "base/uri.h"
#include "codec/protobuf.h"
#include "config/store.h"
#include "ops/copy/spark.h"
#include "ops/session.h"

enum {
    JVM_OVERHEAD_MIB = 384, /* Spark's own least */
    TASK_OVERHEAD_MIB = 128,
};

static void put_escaped(ice_buf *out, const char *text, const char *special)
{
    for (const char *at = text; *at; at++) {
        if ((uint8_t)*at < ' ' || strchr(special, *at))
            ice_buf_printf(out, "\\u%04x", *at);
        else
            ice_buf_putc(out, (uint8_t)*at);
    }
}

static void put_property(ice_buf *out, const char *prefix, const char *key, const char *value)
{
    ice_buf_puts(out, prefix);
    put_escaped(out, key, "\\=: ");
    ice_buf_putc(out, '=');
    put_escaped(out, value, "\\");
    ice_buf_putc(out, '\n');
}

/* Hadoop's token file, in its second format. */
static void put_tokens(ice_buf *out, const ice_spark_route *route)
{
    ice_buf file = {0};

    ice_buf_puts(&file, "HDTS\1");
    size_t all = ice_proto_begin(&file, 0);
    for (size_t side = 0; side < ICE_COUNT(route->access); side++) {
        if (!route->access[side].token.len)
            continue;
        size_t entry = ice_proto_begin(&file, 1);
        ice_proto_put_text(&file, 1, side == ICE_SOURCE ? "source" : "target");
        ice_proto_put_bytes(&file, 2, ice_buf_slice(&route->access[side].token));
        ice_proto_end(&file, entry);
    }
    ice_proto_end(&file, all);
    if (route->access[ICE_SOURCE].token.len || route->access[ICE_TARGET].token.len)
        ice_buf_hex(out, file.data, file.len);
    out->failed |= file.failed;
    ice_buf_clear(&file);
}

/* Else executors would fill their own disks, and report success. */
static ice_status leave_marker(ice_spark_route *route, ice_arena *arena, ice_storage *storage,
                               ice_error *err)
{
    char *name = ice_storage_temporary_name(ice_uri_split(route->uri[ICE_TARGET]).path);
    route->marker = name ? ice_arena_strdup(arena, name) : NULL;
    free(name);
    ICE_CHECK_ALLOC(route->marker);
    return ice_storage_write(storage, route->marker, ICE_WRITE_EXCLUSIVE, (ice_slice){0}, err);
}

ice_status ice_spark_route_open(json_object *out, ice_spark_route *route, ice_arena *arena,
                                const ice_copy_list *list, ice_error *err)
{
    static const char *const prefixes[] = {"spark.sql.catalog.source.",
                                           "spark.sql.catalog.target."};
    ice_status rc = ICE_OK;
    json_object *certificates = ice_json_object_at(out, "certificates");
    json_object *variables = ice_json_object_at(out, "variables");
    ice_buf settings = {0}, tokens = {0};

    ICE_TRY_ALLOC(certificates && variables);
    for (size_t side = 0; side < ICE_COUNT(prefixes); side++) {
        ice_delegation *access = &route->access[side];
        access->variables = variables;
        ICE_TRY_ALLOC(access->properties = json_object_new_object());
        ICE_TRY(ice_storage_delegate(access, list->storage[side], route->uri[side], err));
        put_property(&settings, prefixes[side], "type", "hadoop");
        ICE_JSON_EACH(member, access->properties) {
            put_property(&settings, prefixes[side], member.key,
                         json_object_get_string(member.value));
        }
        const char *key = ice_arena_printf(arena, "%sssl.cabundle", prefixes[side]);
        ICE_TRY_ALLOC(
            key && (!access->ca_file || ice_json_set_string(certificates, key, access->ca_file)));
    }
    if (ice_uri_below(route->uri[ICE_TARGET], "file:///"))
        ICE_TRY(leave_marker(route, arena, list->storage[ICE_TARGET], err));
    put_tokens(&tokens, route);
    ICE_TRY_ALLOC(ice_json_set_string(out, "settings", ice_buf_text(&settings)) &&
                  ice_json_set_string(out, "tokens", ice_buf_text(&tokens)) &&
                  ice_json_set_string(out, "marker", route->marker ? route->marker : "") &&
                  !settings.failed && !tokens.failed);
done:
    ice_buf_clear(&settings);
    ice_buf_clear(&tokens);
    return rc;
}

void ice_spark_route_close(ice_spark_route *route, const ice_copy_list *list)
{
    if (route->marker)
        (void)remove(route->marker);
    for (size_t side = 0; side < ICE_COUNT(route->access); side++) {
        ice_storage_revoke(&route->access[side], list->storage[side], route->uri[side]);
        json_object_put(route->access[side].properties);
        ice_buf_clear(&route->access[side].token);
    }
}

/* Our file takes the place of spark-defaults.conf. If we read none, it may be because only
 * spark-submit knew its home. */
static ice_status put_unread_defaults(ice_buf *out, const ice_config *config,
                                      const char *spark_submit, ice_error *err)
{
    char real[PATH_MAX], path[PATH_MAX + 32];

    for (size_t i = 0; i < config->spark.entries.count; i++) {
        const ice_setting *setting = config->spark.entries.items[i].value;
        if (ice_ends_with(setting->source, "/spark-defaults.conf"))
            return ICE_OK;
    }
    if (ice_config_variable("SPARK_CONF_DIR") || !realpath(spark_submit, real))
        return ICE_OK;
    (void)snprintf(path, sizeof path, "%.*s../conf/spark-defaults.conf",
                   (int)(ice_uri_basename(real) - real), real);
    ice_status rc = ice_config_read_file(out, path, err);
    ice_buf_puts(out, "\n\n");
    return rc == ICE_NO_FILE ? ICE_OK : rc;
}

/* Catalogs and storage keys are ours alone, unless Spark's own file gave it the keys. */
static bool is_for_spark(ice_arena *arena, const ice_setting *setting)
{
    if (!ice_starts_with(setting->key, "spark.") || ice_starts_with(setting->key, "spark.sql."))
        return false;
    return !ice_starts_with(setting->key, "spark.hadoop.") ||
           ice_ends_with(setting->source, "/spark-defaults.conf") ||
           ice_text_equal(ice_config_redact(arena, setting->key, setting->value), setting->value);
}

ice_status ice_spark_properties(ice_buf *out, const ice_session *session,
                                const ice_engine_options *engine, ice_error *err)
{
    const ice_config *config = session->config;
    const char *cores_text = ice_config_spark(config, "spark.executor.cores");
    ice_arena arena = {0};
    int64_t cores = 1;

    /* Later lines win. YARN kills a container whose tasks outgrow its overhead. */
    if (!cores_text || !ice_text_to_int(&cores, cores_text) || cores < 1 || cores > INT16_MAX)
        cores = 1;
    ice_buf_printf(out,
                   "spark.app.name=icetow copy\n"
                   "spark.executor.memoryOverhead=%zum\n"
                   "spark.redaction.regex=(?i)secret|password|token|key|credential\n",
                   JVM_OVERHEAD_MIB + (size_t)cores * (TASK_OVERHEAD_MIB +
                                                       (ice_budget_whole(session->runtime) >> 20)));
    ICE_CHECK(put_unread_defaults(out, config, engine->spark_submit, err));
    for (size_t i = 0; i < config->spark.entries.count; i++) {
        const ice_setting *setting = config->spark.entries.items[i].value;
        if (is_for_spark(&arena, setting))
            put_property(out, "", setting->key, setting->value);
    }
    if (engine->master)
        put_property(out, "", "spark.master", engine->master);
    ice_arena_clear(&arena);
    return ice_buf_check(out, err);
}
