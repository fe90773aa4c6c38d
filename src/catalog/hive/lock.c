#include "catalog/hive/lock.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/random.h"

enum {
    STATE_ACQUIRED = 1,
    STATE_WAITING = 2,
    TYPE_EXCLUSIVE = 3,
    LEVEL_TABLE = 2,
    OPERATION_NO_TRANSACTION = 6,
    SEARCHES = 3,
};

static const ice_hive_method lock = {"lock", true, {ICE_REFUSED, ICE_REFUSED}};
static const ice_hive_method check_lock = {"check_lock", false, {ICE_IO, ICE_IO, ICE_CONFLICT}};
static const ice_hive_method heartbeat = {"heartbeat", false, {ICE_CONFLICT}};
static const ice_hive_method unlock = {"unlock", false, {ICE_NOT_FOUND, ICE_REFUSED}};
static const ice_hive_method show_locks = {"show_locks", false, {ICE_IO}};

static ice_status call_with_id(ice_thrift **result, ice_hive_calls *calls,
                               const ice_hive_method *method, int64_t id, ice_error *err)
{
    ice_thrift *request = ice_thrift_set_struct(&calls->builder, calls->args, 1);
    ice_thrift_set_i64(&calls->builder, request, 1, id);
    return ice_hive_call(result, calls, method, err);
}

/* A list of ShowLocksResponseElement, for all tables if `table` is NULL. */
static ice_status fetch_locks(const ice_thrift **out, ice_hive_calls *calls, const ice_ident *table,
                              ice_error *err)
{
    ice_thrift *request = ice_thrift_set_struct(&calls->builder, calls->args, 1);
    ice_thrift *response = NULL;

    if (table) {
        ice_thrift_set_string(&calls->builder, request, 1, table->space);
        ice_thrift_set_string(&calls->builder, request, 2, table->name);
    }
    ICE_CHECK(ice_hive_call(&response, calls, &show_locks, err));
    *out = ice_thrift_get(response, 1);
    return ICE_OK;
}

static const char *text_or_unknown(const ice_thrift *entry, int id)
{
    const char *text = ice_thrift_string(entry, id);
    return text ? text : "unknown";
}

static const char *describe_holder(ice_arena *arena, const ice_thrift *entry)
{
    return ice_arena_printf(arena, "%s@%s (%s)", text_or_unknown(entry, 10),
                            text_or_unknown(entry, 11), text_or_unknown(entry, 13));
}

/* Hive 2 pastes these into its SQL as they are. */
static void set_label(ice_hive_calls *calls, ice_thrift *request, int id, const char *text)
{
    char *label = ice_arena_printf(&calls->arena, "%.120s", text);
    for (char *quote = label; quote && (quote = strpbrk(quote, "'\\"));)
        *quote = '_';
    ice_thrift_set_string(&calls->builder, request, id, label ? label : "unknown");
}

/* If the reply is lost, the agent's name finds our request among the table's locks. */
static ice_status request_lock(int64_t *id, int64_t *state, ice_hive_calls *calls, ice_ident table,
                               ice_error *err)
{
    ice_thrift_builder *builder = &calls->builder;
    const char *agent =
        ice_arena_printf(&calls->arena, "Iceberg-icetow-%s", ice_uuid_random().text);
    char host[HOST_NAME_MAX + 1] = "";
    ice_thrift *response = NULL;

    ICE_CHECK_ALLOC(agent);
    ice_thrift *request = ice_thrift_set_struct(builder, calls->args, 1);
    ice_thrift *components =
        ice_thrift_set(builder, request, 1, ice_thrift_new_list(builder, ICE_THRIFT_STRUCT));
    ice_thrift *component = ice_thrift_push(builder, components, ice_thrift_new_struct(builder));
    ice_thrift_set_i32(builder, component, 1, TYPE_EXCLUSIVE);
    ice_thrift_set_i32(builder, component, 2, LEVEL_TABLE);
    ice_thrift_set_string(builder, component, 3, table.space);
    ice_thrift_set_string(builder, component, 4, table.name);
    ice_thrift_set_i32(builder, component, 6, OPERATION_NO_TRANSACTION);
    set_label(calls, request, 3, calls->client->user.acting);
    set_label(calls, request, 4, gethostname(host, sizeof(host) - 1) == 0 ? host : "unknown");
    set_label(calls, request, 5, agent);

    ice_status rc = ice_hive_call(&response, calls, &lock, err);
    *id = ice_thrift_int(response, 1, 0);
    *state = ice_thrift_int(response, 2, 0);
    if (rc != ICE_UNKNOWN_OUTCOME)
        return rc;

    for (int search = 0; search < SEARCHES; search++) {
        const ice_thrift *locks = NULL;
        if (fetch_locks(&locks, calls, &table, NULL) != ICE_OK)
            break;
        for (size_t i = 0; i < ice_thrift_count(locks); i++) {
            if (ice_text_equal(ice_thrift_string(ice_thrift_at(locks, i), 13), agent)) {
                *id = ice_thrift_int(ice_thrift_at(locks, i), 1, 0);
                *state = STATE_WAITING;
                return ICE_OK;
            }
        }
        ICE_CHECK(ice_runtime_backoff(calls->client->settings.runtime, search, 200, 1000, err));
    }
    ice_error_append(err, "; the table could not be locked, so nothing was committed");
    if (err)
        err->status = ICE_IO;
    return ICE_IO;
}

static ice_status timed_out(ice_hive_calls *calls, ice_ident table, int64_t own_id,
                            int64_t waited_ms, ice_error *err)
{
    const ice_thrift *locks = NULL;

    ice_error_format(err, ICE_IO, "the table is still locked after %g s", (double)waited_ms / 1000);
    if (fetch_locks(&locks, calls, &table, NULL) != ICE_OK)
        return ICE_IO;
    for (size_t i = 0; i < ice_thrift_count(locks); i++) {
        const ice_thrift *entry = ice_thrift_at(locks, i);
        const char *holder = describe_holder(&calls->arena, entry);
        int64_t id = ice_thrift_int(entry, 1, 0);
        if (holder && id != own_id && ice_thrift_int(entry, 5, 0) == STATE_ACQUIRED) {
            ice_error_append(err,
                             " by %s; if that writer is dead, run `icetow doctor %s "
                             "--release-lock %" PRId64 "`",
                             holder, calls->client->settings.catalog, id);
            break;
        }
    }
    return ICE_IO;
}

ice_status ice_hive_lock(int64_t *id, ice_hive_calls *calls, ice_ident table, ice_error *err)
{
    const ice_storage_settings *settings = &calls->client->settings;
    const int64_t start_us = ice_monotonic_us();
    int64_t timeout_ms = 180000;
    int64_t state = 0;
    ice_status rc = ICE_OK;

    ICE_CHECK(ice_hadoop_number(&timeout_ms, settings, "iceberg.hive.lock-timeout-ms", err));
    ICE_CHECK(request_lock(id, &state, calls, table, err));
    for (int check = 0; state == STATE_WAITING; check++) {
        ice_thrift *response = NULL;
        if (check > 0 && (ice_monotonic_us() - start_us) / 1000 >= timeout_ms)
            ICE_TRY(timed_out(calls, table, *id, timeout_ms, err));
        ICE_TRY(ice_runtime_backoff(settings->runtime, check, 20, 1000, err));
        ICE_TRY(call_with_id(&response, calls, &check_lock, *id, err));
        state = ice_thrift_int(response, 2, 0);
    }
    if (state != STATE_ACQUIRED)
        ICE_FAIL(ICE_CONFLICT, "the metastore did not grant the table's lock");
done:
    if (rc != ICE_OK)
        ice_hive_unlock(calls, *id);
    return rc;
}

ice_status ice_hive_lock_renew(ice_hive_calls *calls, int64_t id, ice_error *err)
{
    return call_with_id(NULL, calls, &heartbeat, id, err);
}

void ice_hive_unlock(ice_hive_calls *calls, int64_t id)
{
    const ice_storage_settings *settings = &calls->client->settings;
    ice_error failure;

    ice_status rc = call_with_id(NULL, calls, &unlock, id, &failure);
    if (rc != ICE_OK && rc != ICE_NOT_FOUND)
        ice_warn(settings->runtime,
                 "a lock may remain and block other writers (%s); run `icetow doctor %s "
                 "--release-lock %" PRId64 "`",
                 failure.message, settings->catalog, id);
}

ice_status ice_hive_list_locks(ice_catalog_locks *out, ice_arena *arena, ice_catalog *catalog,
                               ice_error *err)
{
    const ice_thrift *locks = NULL;
    ice_hive_calls calls;
    ice_status rc;

    ice_hive_calls_init(&calls, catalog);
    ICE_TRY(fetch_locks(&locks, &calls, NULL, err));
    for (size_t i = 0; i < ice_thrift_count(locks); i++) {
        const ice_thrift *entry = ice_thrift_at(locks, i);
        /* Those of Hive's own transactions end with them. */
        if (!ice_thrift_string(entry, 3) || ice_thrift_int(entry, 7, 0) > 0)
            continue;
        ice_catalog_lock found = {
            .id = ice_thrift_int(entry, 1, 0),
            .table = ice_arena_printf(arena, "%s.%s", text_or_unknown(entry, 2),
                                      text_or_unknown(entry, 3)),
            .holder = describe_holder(arena, entry),
            .waiting = ice_thrift_int(entry, 5, 0) != STATE_ACQUIRED,
            .heartbeat_ms = ice_thrift_int(entry, 8, 0),
        };
        ICE_TRY_ALLOC(found.table && found.holder && ICE_VEC_PUSH(out, found));
    }
done:
    ice_hive_calls_clear(&calls);
    return rc;
}

ice_status ice_hive_release_lock(ice_catalog *catalog, int64_t id, ice_error *err)
{
    ice_hive_calls calls;
    ice_hive_calls_init(&calls, catalog);
    ice_status rc = call_with_id(NULL, &calls, &unlock, id, err);
    ice_hive_calls_clear(&calls);
    return rc;
}
