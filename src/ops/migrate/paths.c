#include "ops/migrate/paths.h"

#include <inttypes.h>
#include <limits.h>

#include "base/uri.h"

ice_status ice_path_map_parse(ice_path_map *map, ice_arena *arena, ice_strings rules,
                              ice_error *err)
{
    for (size_t i = 0; i < rules.count; i++) {
        const char *text = rules.items[i], *equals = strchr(text, '=');
        /* Either side may hold a dt=1 folder; the sign that we want comes before a location. */
        for (const char *at = equals; at; at = strchr(at + 1, '=')) {
            if (at[1] == '/' || ice_uri_split(at + 1).scheme.len) {
                equals = at;
                break;
            }
        }
        if (!equals || equals == text || !equals[1])
            return ice_error_set(err, ICE_INVALID, "--map takes OLD=NEW, not '%s'", text);
        ice_path_rule rule = {.from = ice_arena_copy(arena, text, (size_t)(equals - text))};
        ICE_CHECK_ALLOC(rule.from && (rule.from = ice_uri_trim(arena, rule.from)));
        ICE_CHECK(ice_uri_from_user(&rule.to, arena, equals + 1, err));
        for (size_t r = 0; r < map->rules.count; r++)
            if (ice_uri_same(map->rules.items[r].from, rule.from))
                return ice_error_set(err, ICE_INVALID, "--map is given twice for %s", rule.from);
        ICE_CHECK_ALLOC(ICE_VEC_PUSH(&map->rules, rule));
    }
    return ICE_OK;
}

/* A local folder with its links resolved, as far as it exists; any other URI as it is. */
static const char *real_folder(ice_arena *arena, const char *uri)
{
    char real[PATH_MAX];
    const char *path = uri ? ice_uri_below(uri, "file:///") : NULL;
    if (!path)
        return uri;
    path = ice_uri_split(uri).path;
    for (const char *head = path; head && *head && strcmp(head, "/") != 0;
         head = ice_uri_parent(arena, head))
        if (realpath(head, real))
            return ice_arena_printf(arena, "%s%s", real, path + strlen(head));
    return uri;
}

ice_status ice_path_map_finish(ice_path_map *map, ice_arena *arena, const char *location,
                               ice_error *err)
{
    const ice_table *source = map->source;
    ice_path_rule own = {source->meta->location, location};
    map->location = location;
    for (size_t i = 0; i < map->rules.count; i++)
        if (ice_uri_same(map->rules.items[i].from, own.from) &&
            !ice_uri_same(map->rules.items[i].to, location))
            return ice_error_set(err, ICE_INVALID,
                                 "--map sends the table to %s, but its location is to be %s",
                                 map->rules.items[i].to, location);
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&map->rules, own));

    for (size_t i = 0; i < map->rules.count * map->rules.count; i++) {
        const char *from =
            ice_table_resolve(arena, source, map->rules.items[i / map->rules.count].from);
        const char *to = map->rules.items[i % map->rules.count].to;
        const char *real_from = real_folder(arena, from), *real_to = real_folder(arena, to);
        ICE_CHECK_ALLOC(real_from && real_to);
        if (ice_uri_below(real_from, real_to) || ice_uri_below(real_to, real_from))
            return ice_error_set(err, ICE_REFUSED,
                                 "the target %s overlaps the source %s, which is never written to; "
                                 "choose a separate place with --location or --map",
                                 to, from);
    }
    return ICE_OK;
}

ice_status ice_path_map_find(const char **out, ice_arena *arena, const ice_path_map *map,
                             const char *path, ice_error *err)
{
    const char *spellings[] = {path, ice_table_resolve(arena, map->source, path)};
    const char *best_rest = NULL, *best_to = NULL;

    *out = NULL;
    ICE_CHECK_ALLOC(spellings[1]);
    for (size_t i = 0; i < map->rules.count; i++) {
        const ice_path_rule *rule = &map->rules.items[i];
        const char *rest = ice_uri_below(spellings[0], rule->from);
        if (!rest) {
            const char *from = ice_table_resolve(arena, map->source, rule->from);
            ICE_CHECK_ALLOC(from);
            rest = ice_uri_below(spellings[1], from);
        }
        if (rest && !ice_uri_climbs(rest) && (!best_rest || strlen(rest) < strlen(best_rest))) {
            best_rest = rest;
            best_to = rule->to;
        }
    }
    if (best_rest)
        ICE_CHECK_ALLOC(*out = ice_uri_join(arena, best_to, best_rest));
    return ICE_OK;
}

ice_status ice_path_map_apply(const char **out, ice_arena *arena, const ice_path_map *map,
                              const char *path, ice_error *err)
{
    ICE_CHECK(ice_path_map_find(out, arena, map, path, err));
    if (!*out)
        ICE_CHECK_ALLOC(*out = ice_arena_printf(arena, "%s/not-migrated/_%s", map->location,
                                                ice_uri_basename(path)));
    return ICE_OK;
}

ice_status ice_path_map_metadata_file(const char **out, ice_arena *arena, const ice_path_map *map,
                                      const char *path, ice_error *err)
{
    ICE_CHECK(ice_path_map_apply(out, arena, map, path, err));
    const char *name = ice_uri_basename(*out), *uuid = map->source->meta->uuid;
    int64_t version = ice_metadata_file_version(name);
    if (*name != 'v' || version == ICE_NONE)
        return ICE_OK;
    ICE_CHECK_ALLOC(*out = ice_arena_printf(arena, "%.*s%05" PRId64 "-%s%s.metadata.json",
                                            (int)(name - *out), *out, version,
                                            uuid && !strchr(uuid, '/') ? uuid : "migrated",
                                            strstr(name, ".gz") ? ".gz" : ""));
    return ICE_OK;
}
