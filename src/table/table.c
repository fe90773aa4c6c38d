#include "table/table.h"

#include <ctype.h>

#include "base/uri.h"

static void put_name_part(ice_buf *out, const char *part, size_t len)
{
    bool plain = len > 0;
    for (size_t i = 0; i < len; i++)
        plain = plain && (isalnum((unsigned char)part[i]) || part[i] == '_' || part[i] == '-' ||
                          (unsigned char)part[i] >= 0x80);
    ice_buf_puts(out, plain ? "" : "`");
    for (size_t i = 0; i < len; i++)
        ice_buf_append(out, part[i] == '`' ? "``" : &part[i], part[i] == '`' ? 2 : 1);
    ice_buf_puts(out, plain ? "" : "`");
}

const char *ice_table_full_name(ice_arena *arena, const ice_catalog *catalog, ice_ident ident)
{
    ice_buf name = {0};
    put_name_part(&name, ice_catalog_name(catalog), strlen(ice_catalog_name(catalog)));
    for (const char *level = ident.space; level && *level;) {
        size_t len = strcspn(level, ".");
        ice_buf_putc(&name, '.');
        put_name_part(&name, level, len);
        level += len + (level[len] == '.');
    }
    if (ident.name) {
        ice_buf_putc(&name, '.');
        put_name_part(&name, ident.name, strlen(ident.name));
    }
    const char *text = ice_arena_text(arena, &name);
    ice_buf_clear(&name);
    return text;
}

static ice_table *new_in_catalog(ice_catalog *catalog, ice_ident ident)
{
    ice_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    table->catalog = catalog;
    table->storage = ice_catalog_storage(catalog);
    table->runtime = ice_storage_runtime(table->storage);
    table->name = ice_table_full_name(&table->arena, catalog, ident);
    table->ident.space = ice_arena_strdup(&table->arena, ident.space);
    table->ident.name = ice_arena_strdup(&table->arena, ident.name);
    if (table->name && table->ident.space && table->ident.name)
        return table;
    ice_table_free(table);
    return NULL;
}

static ice_status hand_over(ice_table **out, ice_table *table, ice_status rc)
{
    *out = rc == ICE_OK ? table : NULL;
    if (rc != ICE_OK)
        ice_table_free(table);
    return rc;
}

ice_status ice_table_open(ice_table **out, ice_catalog *catalog, ice_ident ident, ice_error *err)
{
    ice_table *table = new_in_catalog(catalog, ident);
    return hand_over(out, table, table ? ice_table_refresh(table, err) : ice_error_no_memory(err));
}

ice_status ice_table_open_new(ice_table **out, ice_catalog *catalog, ice_ident ident,
                              ice_change *creation, ice_error *err)
{
    ice_table *table = new_in_catalog(catalog, ident);
    return hand_over(out, table,
                     table ? ice_table_stage(table, creation, err) : ice_error_no_memory(err));
}

static ice_status load_from_path(ice_table *table, const char *uri, ice_error *err)
{
    ice_arena *arena = &table->arena;
    const char *file = uri;
    ICE_CHECK_ALLOC(table->name = ice_arena_strdup(arena, uri));
    if (!ice_ends_with(uri, ".json") && !ice_ends_with(uri, ".json.gz"))
        ICE_CHECK(ice_metadata_find_latest(&file, arena, table->storage, uri, err));
    ICE_CHECK_ALLOC(table->state.metadata_location = strdup(file));
    ICE_CHECK(ice_metadata_load(&table->state.meta, table->storage, file, err));
    table->meta = table->state.meta;

    const char *folder = ice_uri_parent(arena, file);
    const char *recorded = ice_metadata_folder(arena, table->meta);
    const char *home = recorded ? ice_table_resolve(arena, table, recorded) : NULL;
    ICE_CHECK_ALLOC(folder && home);
    if (ice_uri_same(folder, home))
        return ICE_OK;
    /* A copy keeps the table's layout. A lone metadata file says nothing of where the rest is. */
    const char *below = ice_uri_below(recorded, table->meta->location);
    below = below && *below ? below : "metadata";
    size_t len = strlen(folder), below_len = strlen(below);
    if (len > below_len && folder[len - below_len - 1] == '/' && ice_ends_with(folder, below))
        ICE_CHECK_ALLOC(table->found_at = ice_arena_copy(arena, folder, len - below_len - 1));
    return ICE_OK;
}

ice_status ice_table_open_path(ice_table **out, ice_storage *storage, const char *uri,
                               ice_error *err)
{
    ice_table *table = calloc(1, sizeof *table);
    *out = NULL;
    ICE_CHECK_ALLOC(table);
    table->storage = table->state.storage = storage;
    table->runtime = ice_storage_runtime(storage);
    return hand_over(out, table, load_from_path(table, uri, err));
}

ice_status ice_table_show(ice_table *table, ice_metadata *meta, ice_error *err)
{
    if (!ICE_VEC_PUSH(&table->retired, meta)) {
        ice_metadata_free(meta);
        return ice_error_no_memory(err);
    }
    table->meta = meta;
    return ICE_OK;
}

static ice_status show_staged(ice_table *table, ice_error *err)
{
    ice_metadata *staged;
    if (!table->staged.updates)
        return ICE_OK;
    ICE_CHECK(ice_change_apply(&staged, table->state.meta, NULL, &table->staged, err));
    return ice_table_show(table, staged, err);
}

ice_status ice_table_stage(ice_table *table, ice_change *change, ice_error *err)
{
    bool ok = ice_change_extend(&table->staged, change);
    ice_change_clear(change);
    ICE_CHECK_ALLOC(ok);
    return show_staged(table, err);
}

static void take_state(ice_table *table, ice_table_state *state)
{
    table->state.meta = NULL;
    ice_table_state_clear(&table->state);
    table->state = *state;
    table->storage = state->storage;
    table->meta = state->meta;
    *state = (ice_table_state){0};
}

ice_status ice_table_refresh(ice_table *table, ice_error *err)
{
    ice_status rc;
    ice_table_state fresh = {0};
    const ice_metadata *before = table->state.meta;

    ICE_TRY(ice_catalog_load(&fresh, table->catalog, table->ident, err));
    if (before && before->uuid && !ice_text_equal(before->uuid, fresh.meta->uuid))
        ICE_FAIL(ICE_CONFLICT, "%s was replaced by another table of that name", table->name);
    ICE_TRY_ALLOC(ICE_VEC_PUSH(&table->retired, table->state.meta));
    take_state(table, &fresh);
    rc = show_staged(table, err);
done:
    ice_table_state_clear(&fresh);
    return rc;
}

void ice_table_advance(ice_table *table, ice_table_state *state)
{
    /* The commit stands, so this must not fail: without memory, the old state is leaked. */
    (void)ICE_VEC_PUSH(&table->retired, table->state.meta);
    take_state(table, state);
    ice_change_clear(&table->staged);
}

void ice_table_free(ice_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->retired.count; i++)
        ice_metadata_free(table->retired.items[i]);
    ICE_VEC_CLEAR(&table->retired);
    ice_table_state_clear(&table->state);
    ice_change_clear(&table->staged);
    ice_arena_clear(&table->arena);
    free(table);
}

const char *ice_table_resolve(ice_arena *arena, const ice_table *table, const char *path)
{
    const char *below = table->found_at ? ice_uri_below(path, table->meta->location) : NULL;
    if (below)
        return ice_uri_join(arena, table->found_at, below);
    return ice_uri_resolve(arena, path, table->state.metadata_location);
}
