#include "ops/table_pairs.h"

#include <fnmatch.h>

#include "base/uri.h"
#include "ops/session.h"

/* Tables of one namespace: `ident.name` is a pattern. */
typedef struct selection {
    ice_catalog *catalog;
    ice_ident ident;
} selection;

bool ice_names_a_glob(const char *text)
{
    bool quoted = false;
    if (!text || ice_names_a_path(text))
        return false;
    for (const char *at = text; *at; at++) {
        quoted ^= *at == '`';
        if (!quoted && strchr("*?[", *at))
            return true;
    }
    return false;
}

static ice_status find_namespace(const selection *side, ice_error *err)
{
    json_object *properties;
    ICE_CHECK(ice_catalog_load_namespace(&properties, side->catalog, side->ident.space, err));
    json_object_put(properties);
    return ICE_OK;
}

static bool is_no_such_name(ice_status rc)
{
    return rc == ICE_NOT_FOUND || rc == ICE_INVALID;
}

ice_status ice_names_a_namespace(bool *out, ice_session *session, const char *text, ice_error *err)
{
    ice_arena arena = {0};
    selection side;
    const char *location;
    ice_error cause;

    *out = false;
    if (!text || ice_names_a_path(text))
        return ICE_OK;
    ice_status rc =
        ice_session_table_name(&side.catalog, &side.ident, &arena, session, text, &cause);
    if (rc == ICE_OK)
        rc = ice_catalog_locate(&location, &arena, side.catalog, side.ident, &cause);
    if (is_no_such_name(rc)) {
        rc = ice_session_namespace_name(&side.catalog, &side.ident.space, &arena, session, text,
                                        &cause);
        if (rc == ICE_OK && side.ident.space)
            *out = (rc = find_namespace(&side, &cause)) == ICE_OK;
    }
    ice_arena_clear(&arena);
    return rc == ICE_OK || is_no_such_name(rc) ? ICE_OK
                                               : ice_error_set(err, rc, "%s", cause.message);
}

static ice_status select_tables(selection *out, ice_arena *arena, ice_session *session,
                                const char *text, ice_error *err)
{
    const char *pattern = "*";

    if (ice_names_a_glob(text)) {
        const char *dot = strrchr(text, '.');
        ICE_CHECK_ALLOC(text = dot ? ice_arena_copy(arena, text, (size_t)(dot - text)) : "");
        if (!dot || ice_names_a_glob(text))
            return ice_error_set(err, ICE_INVALID,
                                 "a glob selects tables of one namespace, as in 'db.events_*'");
        pattern = dot + 1;
    }
    out->ident.name = pattern;
    return ice_session_namespace_name(&out->catalog, &out->ident.space, arena, session, text, err);
}

static size_t count_levels(const char *space)
{
    size_t count = 1;
    for (; (space = strchr(space, '.')); space++)
        count++;
    return count;
}

static ice_status select_target(selection *to, const selection *from, ice_arena *arena,
                                ice_session *session, const char *text, ice_error *err)
{
    if (!text || ice_names_a_path(text))
        return ice_error_set(err, ICE_INVALID,
                             "the target of several tables is a namespace, not a path; "
                             "--location names the folder that they go in");
    ICE_CHECK(select_tables(to, arena, session, text, err));
    if (strcmp(to->ident.name, "*") != 0)
        return ice_error_set(err, ICE_INVALID,
                             "tables keep their names, so the target is a namespace, not '%s'",
                             text);
    to->ident.space = to->ident.space ? to->ident.space : from->ident.space;
    if (ice_names_a_glob(text) || count_levels(to->ident.space) <= count_levels(from->ident.space))
        return ICE_OK;
    ice_status rc = find_namespace(to, err);
    if (rc != ICE_NOT_FOUND && rc != ICE_INVALID)
        return rc;
    return ice_error_set(err, ICE_INVALID,
                         "the target of several tables is a namespace, and %s looks like a table; "
                         "for a new nested namespace, write '%s.*'",
                         text, text);
}

/* Sorted. */
static ice_status list_matches(ice_names *out, ice_arena *arena, const selection *side,
                               const char *pattern, ice_error *err)
{
    size_t kept = 0;
    ICE_CHECK(ice_catalog_list_tables(out, arena, side->catalog, side->ident.space, err));
    for (size_t i = 0; i < out->count; i++)
        if (fnmatch(pattern, out->items[i], 0) == 0)
            out->items[kept++] = out->items[i];
    out->count = kept;
    return ICE_OK;
}

static const char *full_name(ice_arena *arena, const selection *side, const char *table)
{
    return ice_table_full_name(arena, side->catalog, (ice_ident){side->ident.space, table});
}

static ice_status place_below(const char **out, ice_arena *arena, const char *parent,
                              const char *table, ice_error *err)
{
    if (strchr(table, '/') || strcmp(table, ".") == 0 || strcmp(table, "..") == 0)
        return ice_error_set(err, ICE_INVALID,
                             "the table '%s' can't give its name to a folder below --location; "
                             "move it by itself, and the others with a glob",
                             table);
    ICE_CHECK(ice_uri_from_user(&parent, arena, parent, err));
    ICE_CHECK_ALLOC(*out = ice_uri_join(arena, parent, table));
    return ICE_OK;
}

static ice_status find_unpaired(ice_names *out, ice_arena *arena, const selection *to,
                                const char *pattern, const ice_names *paired, ice_error *err)
{
    size_t kept = 0;
    ice_status rc = list_matches(out, arena, to, pattern, err);

    for (size_t i = 0; rc == ICE_OK && i < out->count; i++)
        if (!bsearch(&out->items[i], paired->items, paired->count, sizeof *paired->items,
                     ice_names_compare))
            ICE_CHECK_ALLOC(out->items[kept++] = full_name(arena, to, out->items[i]));
    out->count = kept;
    return rc;
}

ice_status ice_table_pairs_find(ice_table_pairs *out, ice_arena *arena, ice_session *session,
                                const ice_table_pair *given, bool with_unpaired, ice_error *err)
{
    ice_status rc;
    selection from, to;
    ice_names names = {0};

    ICE_TRY(select_tables(&from, arena, session, given->source, err));
    if (!from.ident.space)
        ICE_FAIL(ICE_INVALID, "'%s' has no namespace; write catalog.namespace.*", given->source);
    ICE_TRY(select_target(&to, &from, arena, session, given->target, err));
    ICE_TRY(list_matches(&names, arena, &from, from.ident.name, err));
    if (!names.count)
        ICE_FAIL(ICE_NOT_FOUND, "there is no Iceberg table in %s", given->source);
    ICE_TRY_ALLOC(out->target_space = full_name(arena, &to, NULL));
    for (size_t i = 0; i < names.count; i++) {
        ice_table_pair pair = {full_name(arena, &from, names.items[i]),
                               full_name(arena, &to, names.items[i]), NULL};
        if (given->location)
            ICE_TRY(place_below(&pair.location, arena, given->location, names.items[i], err));
        ICE_TRY_ALLOC(pair.source && pair.target && ICE_VEC_PUSH(&out->list, pair));
    }
    if (with_unpaired)
        rc = find_unpaired(&out->unpaired, arena, &to, from.ident.name, &names, err);
done:
    ICE_VEC_CLEAR(&names);
    return rc;
}

void ice_table_pairs_clear(ice_table_pairs *pairs)
{
    ICE_VEC_CLEAR(&pairs->list);
    ICE_VEC_CLEAR(&pairs->unpaired);
}
