#include "config/store.h"

#include <ctype.h>
#include <stdio.h>

enum {
    MAX_KEY_BYTES = 1024,
    MAX_CATALOGS = 1000,
    MAX_SUBSTITUTIONS = 20, /* Hadoop's own limit */
    MAX_EXPANDED_BYTES = 8192,
};

typedef struct {
    ice_setting setting;
    ice_rank rank;
} ranked_setting;

typedef struct {
    char text[MAX_KEY_BYTES + 1];
} folded_key;

/* Variables cannot spell a key's case, so no source's is significant. */
static bool fold(folded_key *out, const char *prefix, const char *key)
{
    if (strlen(prefix) + strnlen(key, MAX_KEY_BYTES + 1) > MAX_KEY_BYTES)
        return false;
    (void)snprintf(out->text, sizeof out->text, "%s%s", prefix, key);
    for (char *c = out->text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return true;
}

static const ice_setting *find(const ice_map *map, const char *prefix, const char *key)
{
    folded_key folded;
    return map && fold(&folded, prefix, key) ? ice_map_get(map, ice_slice_of(folded.text)) : NULL;
}

static const char *value_of(const ice_setting *setting)
{
    return setting ? setting->value : NULL;
}

ice_status ice_config_put(ice_config *config, ice_map *map, const char *key, const char *value,
                          ice_origin origin, ice_error *err)
{
    folded_key folded;
    if (!fold(&folded, "", key))
        return ice_error_set(err, ICE_INVALID, "a key is longer than %d bytes", MAX_KEY_BYTES);
    const ranked_setting *old = ice_map_get(map, ice_slice_of(folded.text));
    if (old && old->rank > origin.rank)
        return ICE_OK;

    ranked_setting *entry = ICE_ARENA_NEW(&config->arena, ranked_setting, 1);
    ICE_CHECK_ALLOC(entry);
    entry->rank = origin.rank;
    entry->setting.source = origin.source;
    ICE_CHECK_ALLOC(entry->setting.key = ice_arena_strdup(&config->arena, key));
    ICE_CHECK_ALLOC(entry->setting.value = ice_arena_strdup(&config->arena, value));
    ICE_CHECK_ALLOC(ice_map_put(map, ice_slice_of(folded.text), entry));
    return ICE_OK;
}

static int fold_name_char(char c)
{
    return c == '_' ? '-' : tolower((unsigned char)c);
}

static bool names_alike(const char *a, const char *b)
{
    for (; *a && fold_name_char(*a) == fold_name_char(*b); a++)
        b++;
    return !*a && !*b;
}

const char *ice_config_find_catalog(const ice_config *config, const char *name)
{
    const ice_map_entry *exact = ice_map_find(&config->catalogs, ice_slice_of(name));
    if (exact)
        return (const char *)exact->key.data;
    for (size_t i = 0; i < config->catalog_names.count; i++)
        if (names_alike(config->catalog_names.items[i], name))
            return config->catalog_names.items[i];
    return NULL;
}

ice_status ice_config_put_catalog(ice_config *config, const char *catalog, const char *key,
                                  const char *value, ice_origin origin, ice_error *err)
{
    const char *known =
        origin.rank == ICE_RANK_VARIABLE ? ice_config_find_catalog(config, catalog) : NULL;
    ice_slice name = ice_slice_of(known ? known : catalog);
    ice_map *properties = ice_map_get(&config->catalogs, name);

    if (!properties) {
        if (config->catalog_names.count == MAX_CATALOGS)
            return ice_error_set(err, ICE_INVALID, "more than %d catalogs", MAX_CATALOGS);
        const char *copy = ice_arena_strdup(&config->arena, catalog);
        ICE_CHECK_ALLOC(copy && (properties = ICE_ARENA_NEW(&config->arena, ice_map, 1)));
        ICE_CHECK_ALLOC(ice_map_put(&config->catalogs, name, properties));
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&config->catalog_names, copy));
    }
    return ice_config_put(config, properties, key, value, origin, err);
}

static const ice_map *properties_of(const ice_config *config, const char *catalog)
{
    const char *name = config && catalog ? ice_config_find_catalog(config, catalog) : NULL;
    return name ? ice_map_get(&config->catalogs, ice_slice_of(name)) : NULL;
}

const char *ice_config_spark(const ice_config *config, const char *key)
{
    return config ? value_of(find(&config->spark, "", key)) : NULL;
}

const ice_setting *ice_config_catalog_setting(const ice_config *config, const char *catalog,
                                              const char *key)
{
    return find(properties_of(config, catalog), "", key);
}

const char *ice_config_catalog(const ice_config *config, const char *catalog, const char *key)
{
    return value_of(ice_config_catalog_setting(config, catalog, key));
}

const ice_setting *ice_config_catalog_at(const ice_config *config, const char *catalog,
                                         size_t index)
{
    const ice_map *properties = properties_of(config, catalog);
    return properties && index < properties->entries.count ? properties->entries.items[index].value
                                                           : NULL;
}

const ice_setting *ice_config_hadoop_setting(const ice_config *config, const char *catalog,
                                             const char *key)
{
    if (!config)
        return NULL;
    const ice_setting *setting = find(properties_of(config, catalog), "hadoop.", key);
    if (setting)
        return setting;

    /* Spark hands Hadoop its settings under three spellings. */
    const ice_setting *spellings[] = {
        find(&config->spark, "", key),
        ice_starts_with(key, "hive.") ? find(&config->spark, "spark.", key) : NULL,
        find(&config->spark, "spark.hadoop.", key),
        find(&config->site, "", key),
    };
    const ranked_setting *best = NULL;
    for (size_t i = 0; i < ICE_COUNT(spellings); i++) {
        const ranked_setting *candidate = (const ranked_setting *)spellings[i];
        if (candidate && (!best || candidate->rank > best->rank))
            best = candidate;
    }
    return best ? &best->setting : NULL;
}

const char *ice_config_hadoop(const ice_config *config, const char *catalog, const char *key)
{
    return value_of(ice_config_hadoop_setting(config, catalog, key));
}

ice_status ice_config_catalog_prefixed(json_object *into, const ice_config *config,
                                       const char *catalog, const char *prefix, ice_error *err)
{
    const ice_setting *setting;
    for (size_t i = 0; (setting = ice_config_catalog_at(config, catalog, i)); i++)
        if (ice_starts_with(setting->key, prefix))
            ICE_CHECK_ALLOC(
                ice_json_set_string(into, setting->key + strlen(prefix), setting->value));
    return ICE_OK;
}

const ice_names *ice_config_catalogs(const ice_config *config)
{
    return &config->catalog_names;
}

const char *ice_config_default_catalog(const ice_config *config)
{
    return config->default_catalog;
}

/* What ${name} stands for: env.NAME, env.NAME:-fallback, user.name or another setting. */
static const char *resolve(const ice_config *config, char *name)
{
    if (strcmp(name, "user.name") == 0)
        return ice_config_variable("USER");
    if (!ice_starts_with(name, "env."))
        return ice_config_hadoop(config, NULL, name);
    char *fallback = strstr(name, ":-");
    if (fallback)
        *fallback = '\0';
    const char *value = ice_config_variable(name + strlen("env."));
    return value || !fallback ? value : fallback + 2;
}

/* Like Hadoop, leaves the rest of a value as it is from the first name that it cannot resolve. */
static ice_status expand(ice_setting *setting, ice_config *config, ice_error *err)
{
    ice_arena scratch = {0};
    const char *text = setting->value;
    ice_status rc = ICE_OK;

    for (int i = 0; i < MAX_SUBSTITUTIONS; i++) {
        const char *open = strstr(text, "${");
        const char *close = open ? strchr(open, '}') : NULL;
        if (!close)
            break;
        char *name = ice_arena_copy(&scratch, open + 2, (size_t)(close - open) - 2);
        ICE_TRY_ALLOC(name);
        const char *value = resolve(config, name);
        if (!value || strlen(text) + strnlen(value, MAX_EXPANDED_BYTES) > MAX_EXPANDED_BYTES)
            break;
        text = ice_arena_printf(&scratch, "%.*s%s%s", (int)(open - text), text, value, close + 1);
        ICE_TRY_ALLOC(text);
    }
    if (text != setting->value)
        ICE_TRY_ALLOC(setting->value = ice_arena_strdup(&config->arena, text));
done:
    ice_arena_clear(&scratch);
    return rc;
}

static ice_status expand_all(ice_config *config, ice_map *map, const char *prefix, ice_error *err)
{
    for (size_t i = 0; i < map->entries.count; i++) {
        ice_setting *setting = map->entries.items[i].value;
        if (ice_starts_with(setting->key, prefix))
            ICE_CHECK(expand(setting, config, err));
    }
    return ICE_OK;
}

ice_status ice_config_expand(ice_config *config, ice_error *err)
{
    ICE_CHECK(expand_all(config, &config->site, "", err));
    ICE_CHECK(expand_all(config, &config->spark, "spark.hadoop.", err));
    for (size_t i = 0; i < config->catalogs.entries.count; i++)
        ICE_CHECK(expand_all(config, config->catalogs.entries.items[i].value, "hadoop.", err));
    return ICE_OK;
}

void ice_config_free(ice_config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->catalogs.entries.count; i++)
        ice_map_clear(config->catalogs.entries.items[i].value);
    ice_map_clear(&config->catalogs);
    ice_map_clear(&config->spark);
    ice_map_clear(&config->site);
    ICE_VEC_CLEAR(&config->catalog_names);
    ice_arena_clear(&config->arena);
    free(config);
}
