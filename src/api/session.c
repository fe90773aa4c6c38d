#include "ops/session.h"

#include "base/zone.h"

static ice_status start(ice_session *session, const ice_session_options *options, ice_error *err)
{
    ICE_CHECK(ice_runtime_new(&session->runtime, options, err));
    ICE_CHECK(ice_config_load(&session->config, options, err));
    ice_storage_settings settings = {.runtime = session->runtime, .config = session->config};
    ICE_CHECK(ice_storage_new(&session->storage, &settings, err));

    const char *zone = options->timezone;
    if (!zone)
        zone = ice_config_spark(session->config, "spark.sql.session.timeZone");
    if (!zone)
        return ICE_OK;
    /* Looked up now, so that a wrong name is reported whatever the command. */
    const ice_zone *found;
    ICE_CHECK_ALLOC(session->zone_name = ice_arena_strdup(&session->arena, zone));
    return ice_session_zone(&found, session, err);
}

ice_status ice_session_open(ice_session **out, const ice_session_options *options, ice_error *err)
{
    static const ice_session_options defaults = {0};
    ice_session *session = malloc(sizeof *session);

    *out = NULL;
    ICE_CHECK_ALLOC(session);
    *session = (ice_session){.lock = PTHREAD_MUTEX_INITIALIZER};
    ice_status rc = start(session, options ? options : &defaults, err);
    if (rc == ICE_OK)
        *out = session;
    else
        ice_session_free(session);
    return rc;
}

void ice_session_cancel(ice_session *session)
{
    ice_runtime_cancel(session->runtime);
}

void ice_session_resume(ice_session *session)
{
    ice_runtime_resume(session->runtime);
}

void ice_session_free(ice_session *session)
{
    if (!session)
        return;
    for (size_t i = 0; i < session->catalogs.entries.count; i++)
        ice_catalog_free(session->catalogs.entries.items[i].value);
    ice_map_clear(&session->catalogs);
    ice_storage_free(session->storage);
    ice_config_free(session->config);
    ice_runtime_free(session->runtime);
    ice_arena_clear(&session->arena);
    free(session);
}

const char *ice_version(void)
{
    return ICE_VERSION;
}
