#include "ops/migrate/paths.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/uri.h"
#include "ops/migrate/confinement.h"
#include "ops/migrate/lineage.h"

#define RULES_PROPERTY ICE_LINEAGE_PREFIX "maps"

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

/* `given` counts the user's rules, which come first. */
static ice_status recall_rule(ice_path_map *map, size_t given, ice_path_rule earlier,
                              ice_error *err)
{
    for (size_t i = 0; i < given; i++) {
        ice_path_rule *rule = &map->rules.items[i];
        if (ice_uri_same(rule->from, earlier.from) && ice_uri_same(rule->to, earlier.to)) {
            rule->to = earlier.to;
            rule->is_earlier = true;
            return ICE_OK;
        }
    }
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&map->rules, earlier));
    return ICE_OK;
}

/* With `back_to`, the rules are reversed. */
static ice_status recall_rules(ice_path_map *map, ice_arena *arena, const char *text,
                               const ice_metadata *back_to, ice_error *err)
{
    ice_status rc;
    json_object *rules = NULL;
    size_t given = map->rules.count;

    ICE_TRY(ice_json_parse(&rules, ice_slice_of(text), err));
    ICE_JSON_EACH(rule, rules) {
        const char *from = ice_arena_strdup(arena, rule.key),
                   *to = ice_json_string(rules, rule.key);
        if (!to)
            ICE_FAIL(ICE_CORRUPT, "the property " RULES_PROPERTY " is malformed");
        ICE_TRY_ALLOC(from && (to = ice_arena_strdup(arena, to)));
        ice_path_rule earlier = {back_to ? to : from, back_to ? from : to, true};
        if (back_to)
            ICE_TRY(ice_path_map_check_way_back(map, given, earlier, back_to, err));
        ICE_TRY(recall_rule(map, given, earlier, err));
    }
done:
    json_object_put(rules);
    return rc;
}

ice_status ice_path_map_recall(ice_path_map *map, ice_arena *arena, const ice_metadata *target,
                               ice_error *err)
{
    const ice_metadata *source = map->source->meta;
    if (ice_lineage_was_made_from(target, source))
        ICE_CHECK(recall_rules(map, arena, ice_metadata_property(target, RULES_PROPERTY, "{}"),
                               NULL, err));
    if (ice_lineage_was_made_from(source, target))
        ICE_CHECK(recall_rules(map, arena, ice_metadata_property(source, RULES_PROPERTY, "{}"),
                               target, err));

    for (size_t i = 0; i < map->rules.count; i++) {
        const ice_path_rule *rule = &map->rules.items[i];
        const char *below = ice_uri_below(rule->from, source->location);
        bool covered = below && *below;
        for (size_t e = 0; e < map->rules.count; e++)
            covered |= map->rules.items[e].is_earlier &&
                       ice_uri_below(rule->from, map->rules.items[e].from);
        if (covered && !rule->is_earlier)
            return ice_error_set(err, ICE_INVALID,
                                 "an earlier run has placed the files of %s; leave out that --map, "
                                 "since the target remembers where they went",
                                 rule->from);
    }
    return ICE_OK;
}

ice_status ice_path_map_record(json_object *properties, const ice_path_map *map, ice_error *err)
{
    json_object *rules = json_object_new_object();
    bool ok = rules && properties;
    for (size_t i = 0; ok && i + 1 < map->rules.count; i++)
        ok = ice_json_set_string(rules, map->rules.items[i].from, map->rules.items[i].to);
    if (ok && map->rules.count > 1)
        ok = ice_json_set_string(properties, RULES_PROPERTY, ice_json_text(rules));
    else if (ok)
        json_object_object_del(properties, RULES_PROPERTY);
    json_object_put(rules);
    ICE_CHECK_ALLOC(ok);
    return ICE_OK;
}

ice_status ice_path_map_finish(ice_path_map *map, ice_arena *arena, const char *location,
                               ice_error *err)
{
    const ice_table *source = map->source;
    ice_path_rule own = {source->meta->location, location, false};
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
        ICE_CHECK_ALLOC(from);
        ICE_CHECK(ice_uri_check_apart(map->rules.items[i % map->rules.count].to, from, err));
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
    if (!best_rest)
        return ICE_OK;
    const ice_reached *published = NULL;
    ICE_CHECK_ALLOC(*out = ice_uri_join(arena, best_to, best_rest));
    if (map->published)
        ICE_CHECK(ice_reach_find(&published, map->published, *out, err));
    /* A delete applies only to the very text that the data file's entry has. */
    if (published && published->kind == ICE_KIND_DATA)
        *out = published->path;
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
    if (map->keeps_names || *name != 'v' || version == ICE_NONE)
        return ICE_OK;
    ICE_CHECK_ALLOC(*out = ice_arena_printf(arena, "%.*s%05" PRId64 "-%s%s.metadata.json",
                                            (int)(name - *out), *out, version,
                                            uuid && !strchr(uuid, '/') ? uuid : "migrated",
                                            strstr(name, ".gz") ? ".gz" : ""));
    return ICE_OK;
}

ice_path_key ice_path_key_of(const char *path)
{
    XXH128_hash_t hash = XXH3_128bits(path, strlen(path));
    return (ice_path_key){{hash.low64, hash.high64}};
}
