#include "ops/orphans/spelling.h"

#include "base/uri.h"
#include "column/text.h"

static ice_status join_group(ice_map *groups, ice_slice name, int64_t group, ice_error *err)
{
    bool added;
    ice_map_entry *entry = ice_map_insert(groups, name, &added);
    ICE_CHECK_ALLOC(entry);
    int64_t before = entry->number;
    entry->number = group;
    for (size_t i = 0; !added && i < groups->entries.count; i++)
        if (groups->entries.items[i].number == before)
            groups->entries.items[i].number = group;
    return ICE_OK;
}

static ice_status declare(ice_map *groups, ice_strings declarations, bool of_schemes,
                          ice_error *err)
{
    for (size_t i = 0; i < declarations.count; i++) {
        const char *at = declarations.items[i];
        if (!strchr(at, '=') || strchr(at, '/'))
            return ice_error_set(err, ICE_INVALID, "'%s' does not declare equal %s", at,
                                 of_schemes ? "schemes, as hdfs=webhdfs does"
                                            : "authorities, as nn1:8020=ns1 does");
        do {
            size_t len = strcspn(at, "=,");
            ice_slice name = ice_text_trim((ice_slice){(const uint8_t *)at, len});
            if (of_schemes && (ice_text_is_word(name, "s3a") || ice_text_is_word(name, "s3n")))
                name = ice_slice_of("s3");
            ICE_CHECK(join_group(groups, name, (int64_t)i, err));
            at += len;
        } while (*at++);
    }
    return ICE_OK;
}

ice_status ice_spellings_declare(ice_spellings *out, ice_strings schemes, ice_strings authorities,
                                 ice_error *err)
{
    ICE_CHECK(declare(&out->schemes, schemes, true, err));
    return declare(&out->authorities, authorities, false, err);
}

static bool are_equal(const ice_map *groups, ice_slice a, ice_slice b, const char *option,
                      ice_error *err)
{
    const ice_map_entry *first = ice_map_find(groups, a), *second = ice_map_find(groups, b);
    if (ice_slice_equal(a, b) || (first && second && first->number == second->number))
        return true;
    ice_error_append(err, " --%s %.*s=%.*s", option, (int)a.len, (const char *)a.data, (int)b.len,
                     (const char *)b.data);
    return false;
}

bool ice_spellings_agree(const ice_spellings *spellings, const char *a, const char *b,
                         ice_error *err)
{
    ice_uri first = ice_uri_split(a), second = ice_uri_split(b);

    ice_error_format(err, ICE_REFUSED,
                     "the table names %s, and its folder holds %s, so nothing was deleted. If they "
                     "are one file, add",
                     a, b);
    bool schemes =
        are_equal(&spellings->schemes, first.scheme, second.scheme, "equal-schemes", err);
    return are_equal(&spellings->authorities, first.authority, second.authority,
                     "equal-authorities", err) &&
           schemes;
}

void ice_spellings_clear(ice_spellings *spellings)
{
    ice_map_clear(&spellings->schemes);
    ice_map_clear(&spellings->authorities);
}
