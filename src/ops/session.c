#include "ops/session.h"

#include "ops/suggest.h"
#include <inttypes.h>

#include "base/uri.h"
#include "column/text.h"

ice_status ice_session_catalog(ice_catalog **out, ice_session *session, const char *name,
                               ice_error *err)
{
    ice_status rc = ICE_OK;
    name = name ? name : ice_config_default_catalog(session->config);
    const char *configured = ice_config_find_catalog(session->config, name);
    name = configured ? configured : name;

    *out = NULL;
    pthread_mutex_lock(&session->lock);
    ice_map_entry *slot = ice_map_insert(&session->catalogs, ice_slice_of(name), NULL);
    ICE_TRY_ALLOC(slot);
    *out = slot->value;
    if (!*out)
        ICE_TRY(ice_catalog_open(out, session->runtime, session->config, name, err));
    slot->value = *out;
done:
    pthread_mutex_unlock(&session->lock);
    return rc;
}

ice_status ice_session_zone(const ice_zone **out, ice_session *session, ice_error *err)
{
    return ice_zone_find(out, session->zone_name, err);
}

bool ice_names_a_path(const char *text)
{
    bool quoted = false;
    for (const char *at = text; *at; at++) {
        quoted ^= *at == '`';
        if (*at == '/' && !quoted)
            return true;
    }
    return strcmp(text, ".") == 0 || strcmp(text, "..") == 0 ||
           ice_ends_with(text, ".metadata.json") || ice_ends_with(text, ".metadata.json.gz");
}

/* Looser than SQL, so that my-catalog.db.t needs no backticks in a shell. */
static ice_status split_name(ice_names *parts, ice_arena *arena, const char *text, ice_error *err)
{
    char *to = ice_arena_strdup(arena, text), *part = to;
    bool quoted = false;
    ICE_CHECK_ALLOC(to);
    for (const char *at = text;; at++) {
        if (*at == '`' && !(quoted && at[1] == '`')) {
            quoted = !quoted;
        } else if (*at && (quoted || *at != '.')) {
            *to++ = *at;
            at += *at == '`';
        } else if (quoted || to == part) {
            return ice_error_set(err, ICE_INVALID, "the name '%s' has %s", text,
                                 quoted ? "an unclosed backtick" : "an empty part");
        } else {
            *to++ = 0;
            ICE_CHECK_ALLOC(ICE_VEC_PUSH(parts, part));
            part = to;
            if (!*at)
                return ICE_OK;
        }
    }
}

/* The first part is a catalog if one has that name and `needed` parts are left without it. */
static ice_status split_levels(ice_catalog **catalog, const char **space, ice_arena *arena,
                               ice_session *session, const ice_names *parts, size_t count,
                               size_t needed, ice_error *err)
{
    bool has_catalog = count > needed && ice_config_find_catalog(session->config, parts->items[0]);
    ice_buf joined = {0};
    for (size_t i = has_catalog; i < count; i++)
        ice_buf_printf(&joined, "%s%s", joined.len ? "." : "", parts->items[i]);
    *space = ice_arena_text(arena, &joined);
    ice_buf_clear(&joined);
    ICE_CHECK_ALLOC(*space);
    ICE_CHECK(ice_session_catalog(catalog, session, has_catalog ? parts->items[0] : NULL, err));
    if (has_catalog || count < 2)
        return ICE_OK;

    /* Nested namespaces look like a mistyped catalog, which must not become a new namespace. */
    json_object *properties = NULL;
    ice_status rc = ice_catalog_load_namespace(&properties, *catalog, *space, err);
    json_object_put(properties);
    if (rc != ICE_NOT_FOUND && rc != ICE_INVALID && rc != ICE_UNSUPPORTED)
        return rc;
    ice_error_format(err, ICE_NOT_FOUND, "there is no catalog '%s'; the catalogs are",
                     parts->items[0]);
    const ice_names *known = ice_config_catalogs(session->config);
    for (size_t i = 0; i < known->count; i++)
        ice_error_append(err, "%s %s", i ? "," : "", known->items[i]);
    ice_error_append(err, ". 'icetow doctor' shows where they are set");
    return ICE_NOT_FOUND;
}

ice_status ice_session_table_name(ice_catalog **catalog, ice_ident *ident, ice_arena *arena,
                                  ice_session *session, const char *text, ice_error *err)
{
    ice_status rc;
    ice_names parts = {0};

    if (!text || ice_names_a_path(text))
        ICE_FAIL(ICE_INVALID,
                 "'%s' is not a table's name; a table that is to change needs one, such as "
                 "catalog.namespace.table",
                 text ? text : "");
    ICE_TRY(split_name(&parts, arena, text, err));
    if (parts.count < 2)
        ICE_FAIL(ICE_INVALID,
                 "'%s' is not a table: write namespace.table, catalog.namespace.table or, for a "
                 "folder, ./%s",
                 text, text);
    ident->name = parts.items[parts.count - 1];
    ICE_TRY(split_levels(catalog, &ident->space, arena, session, &parts, parts.count - 1, 1, err));
done:
    ICE_VEC_CLEAR(&parts);
    return rc;
}

ice_status ice_session_namespace_name(ice_catalog **catalog, const char **space, ice_arena *arena,
                                      ice_session *session, const char *text, ice_error *err)
{
    ice_status rc;
    ice_names parts = {0};
    ICE_TRY(split_name(&parts, arena, text, err));
    ICE_TRY(split_levels(catalog, space, arena, session, &parts, parts.count, 0, err));
    *space = **space ? *space : NULL;
done:
    ICE_VEC_CLEAR(&parts);
    return rc;
}

ice_status ice_session_open_table(ice_table **out, ice_session *session, const char *text,
                                  ice_table_use use, ice_error *err)
{
    ice_status rc;
    ice_arena arena = {0};

    *out = NULL;
    if (use == ICE_TO_READ && text && ice_names_a_path(text)) {
        const char *uri;
        ICE_TRY(ice_uri_from_user(&uri, &arena, text, err));
        ICE_TRY(ice_table_open_path(out, session->storage, uri, err));
    } else {
        ice_catalog *catalog;
        ice_ident ident;
        ICE_TRY(ice_session_table_name(&catalog, &ident, &arena, session, text, err));
        rc = ice_table_open(out, catalog, ident, err);
        if (rc == ICE_NOT_FOUND && use != ICE_TO_CHANGE_OR_CREATE)
            ice_suggest_table(err, catalog, ident, text);
    }
done:
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_session_expand_tables(ice_names *out, ice_arena *arena, ice_session *session,
                                     const char *text, ice_error *err)
{
    ice_catalog *catalog;
    ice_ident ident;
    const char *found;
    ice_error as_table;
    ice_names names = {0};

    ice_status rc = ice_session_table_name(&catalog, &ident, arena, session, text, &as_table);
    if (rc == ICE_OK)
        rc = ice_catalog_locate(&found, arena, catalog, ident, &as_table);
    if (rc == ICE_OK) {
        ICE_CHECK_ALLOC((found = ice_table_full_name(arena, catalog, ident)) &&
                        ICE_VEC_PUSH(out, found));
        return ICE_OK;
    }
    if ((rc != ICE_NOT_FOUND && rc != ICE_INVALID) || !text || ice_names_a_path(text))
        return ice_error_set(err, rc, "%s", as_table.message);

    ICE_TRY(ice_session_namespace_name(&catalog, &ident.space, arena, session, text, err));
    if (!ident.space)
        ICE_FAIL(ICE_INVALID, "'%s' is a catalog; name a table or a namespace in it", text);
    ICE_TRY(ice_catalog_list_tables(&names, arena, catalog, ident.space, err));
    for (size_t i = 0; i < names.count; i++) {
        ident.name = names.items[i];
        ICE_TRY_ALLOC((found = ice_table_full_name(arena, catalog, ident)) &&
                      ICE_VEC_PUSH(out, found));
    }
done:
    if (rc == ICE_NOT_FOUND && as_table.status == ICE_NOT_FOUND)
        ice_error_format(err, rc, "%s", as_table.message);
    ICE_VEC_CLEAR(&names);
    return rc;
}

ice_status ice_session_parse_time(int64_t *out_ms, ice_session *session, const char *text,
                                  ice_error *err)
{
    const ice_zone *zone;
    ice_value time;
    ice_text_scratch scratch;

    /* Fewer digits are more likely seconds, or a date such as 20260818. */
    if (strlen(text) >= 12 && ice_text_to_int(out_ms, text))
        return ICE_OK;
    ICE_CHECK(ice_session_zone(&zone, session, err));
    if (!strchr(text, '-') || ice_text_parse(&time, &scratch, ice_type_of(ICE_TYPE_TIMESTAMPTZ),
                                             ice_slice_of(text), zone) == ICE_PARSED_NOTHING)
        return ice_error_set(err, ICE_INVALID,
                             "'%s' is not a time; write 2026-08-18, '2026-08-18 09:00:00+09:00' or "
                             "milliseconds since 1970",
                             text);
    *out_ms = ice_floor_div(time.integer, 1000);
    return ICE_OK;
}

ice_status ice_session_find_snapshot(const ice_snapshot **snapshot, const ice_schema **schema,
                                     ice_session *session, const ice_table *table, const ice_at *at,
                                     ice_error *err)
{
    const ice_metadata *meta = table->meta;
    const ice_ref *ref = NULL;
    int64_t id;

    *snapshot = meta->current;
    *schema = meta->schema;
    if (!at || (!at->snapshot && !at->as_of && !at->ref))
        return ICE_OK;
    if (!!at->snapshot + !!at->as_of + !!at->ref > 1)
        return ice_error_set(err, ICE_INVALID, "give only one of --snapshot, --as-of and --ref");

    if (at->snapshot) {
        if (!ice_text_to_int(&id, at->snapshot))
            return ice_error_set(err, ICE_INVALID,
                                 "'%s' is not a snapshot id; for a branch or tag, use --ref",
                                 at->snapshot);
    } else if (at->as_of) {
        ICE_CHECK(ice_session_parse_time(&id, session, at->as_of, err));
        id = ice_metadata_id_as_of(meta, id);
        if (id == ICE_NONE)
            return ice_error_set(err, ICE_NOT_FOUND,
                                 "%s has no snapshot as old as %s; see 'icetow history'",
                                 table->name, at->as_of);
    } else {
        ref = ice_metadata_ref(meta, at->ref);
        if (!ref && strcmp(at->ref, ICE_MAIN_BRANCH) == 0)
            return ICE_OK;
        if (!ref)
            return ice_error_set(err, ICE_NOT_FOUND,
                                 "%s has no branch or tag '%s'; see 'icetow describe'", table->name,
                                 at->ref);
        id = ref->snapshot_id;
    }

    *snapshot = ice_metadata_snapshot(meta, id);
    if (!*snapshot)
        return ice_error_set(err, ICE_NOT_FOUND,
                             "%s has no snapshot %" PRId64 "; it may have expired. See 'icetow "
                             "snapshots'",
                             table->name, id);
    if (!(ref && ref->is_branch) && ice_metadata_schema(meta, (*snapshot)->schema_id))
        *schema = ice_metadata_schema(meta, (*snapshot)->schema_id);
    return ICE_OK;
}
