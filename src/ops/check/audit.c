#include "ops/check/audit.h"

#include "base/quote.h"
#include "base/uri.h"

static ice_status add_damage(ice_audit *audit, const char *path, const char *problem,
                             const char *detail, ice_error *err)
{
    ice_arena *arena = &audit->arena;
    const ice_map *files = &audit->reach.files;
    const char *uri = ice_arena_strdup(arena, path);
    const char *key = NULL;

    if (uri && (uri = ice_table_resolve(arena, audit->table, uri)))
        key = ice_uri_canonical(arena, uri);
    ice_map_entry *slot = key ? ice_map_insert(&audit->damage, ice_slice_of(key), NULL) : NULL;
    ICE_CHECK_ALLOC(slot);
    if (slot->value)
        return ICE_OK;
    ice_damage *damage = ICE_ARENA_NEW(arena, ice_damage, 1);
    ICE_CHECK_ALLOC(damage && (!detail || (detail = ice_arena_strdup(arena, detail))));
    const ice_map_entry *entry = ice_map_find(files, ice_slice_of(key));
    *damage = (ice_damage){problem, uri, detail, entry ? entry->value : NULL,
                           entry && (size_t)(entry - files->entries.items) < audit->current_count};
    slot->value = damage;
    return ICE_OK;
}

ice_status ice_audit_damage(ice_audit *audit, const char *path, const char *problem,
                            const char *detail, ice_error *err)
{
    pthread_mutex_lock(&audit->lock);
    ice_status rc = add_damage(audit, path, problem, detail, err);
    pthread_mutex_unlock(&audit->lock);
    return rc;
}

ice_status ice_audit_failure(ice_audit *audit, const char *path, ice_status rc,
                             const ice_error *failure, ice_error *err)
{
    if (rc == ICE_NO_FILE)
        return ice_audit_damage(audit, path, "missing", NULL, err);
    if (rc == ICE_CORRUPT || rc == ICE_BAD_VALUE)
        return ice_audit_damage(audit, path, "unreadable", failure->message, err);
    return rc == ICE_OK ? ICE_OK : ice_error_set(err, rc, "%s", failure->message);
}

void ice_audit_advise(ice_report *report, const ice_audit *audit, const char *reason,
                      const char *verb, const char *after)
{
    ice_buf name = {0};
    ice_quote_shell(&name, audit->table->name);
    ice_report_note(report, "%s: icetow %s %s%s", reason, verb, ice_buf_text(&name), after);
    report->failed |= name.failed;
    ice_buf_clear(&name);
}
