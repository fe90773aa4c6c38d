#include "ops/migrate/confinement.h"

#include "base/confine.h"

ice_status ice_path_map_check_links(const ice_path_map *map, const char *path, const char *target,
                                    ice_error *err)
{
    ice_arena arena = {0};
    const char *source = ice_table_resolve(&arena, map->source, path);
    bool source_stays = false, target_stays = false;
    ice_status rc = ICE_OK;

    ICE_TRY_ALLOC(source);
    for (size_t i = 0; i < map->rules.count; i++) {
        const ice_path_rule *rule = &map->rules.items[i];
        const char *from = ice_table_resolve(&arena, map->source, rule->from);
        ICE_TRY_ALLOC(from);
        source_stays = source_stays || ice_uri_stays_in(source, from, ICE_PATH_OPENED);
        target_stays = target_stays || ice_uri_stays_in(target, rule->to, ICE_PATH_REPLACED);
    }
    if (!source_stays || !target_stays)
        ICE_FAIL(ICE_REFUSED,
                 "a link leads %s out of the %s's location; if it is meant to, name the link in "
                 "--map OLD=NEW",
                 source_stays ? target : source, source_stays ? "target" : "source");
done:
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_path_map_check_way_back(const ice_path_map *map, size_t given, ice_path_rule rule,
                                       const ice_metadata *original, ice_error *err)
{
    bool allowed = ice_uri_stays_in(rule.to, original->location, ICE_PATH_OPENED);

    for (const char *const *key = ice_path_properties; !allowed && *key; key++) {
        const char *folder = ice_metadata_property(original, *key, "");
        allowed = *folder && ice_uri_stays_in(rule.to, folder, ICE_PATH_OPENED);
    }
    for (size_t i = 0; !allowed && i < given; i++)
        allowed = ice_uri_same(map->rules.items[i].from, rule.from) &&
                  ice_uri_same(map->rules.items[i].to, rule.to);
    if (allowed)
        return ICE_OK;
    return ice_error_set(err, ICE_REFUSED,
                         "the source says that its files in %s came from %s, outside the target's "
                         "locations; if they are to go back there, say so with --map OLD=NEW",
                         rule.from, rule.to);
}

ice_status ice_check_is_table_file(ice_input *input, ice_error *err)
{
    static const char *const magics[] = {"Obj\1", "ORC", "PAR1", "PFA1"};
    char start[5] = "";

    ICE_CHECK(ice_input_read(start, input, 0, (size_t)ICE_MIN(ice_input_size(input), 4), err));
    for (size_t i = 0; i < ICE_COUNT(magics); i++)
        if (ice_starts_with(start, magics[i]))
            return ICE_OK;
    return ice_error_set(err, ICE_CORRUPT, "%s: it is not an Avro, ORC, Parquet or Puffin file",
                         ice_input_uri(input));
}
