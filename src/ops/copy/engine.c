#include "ops/copy/engine.h"

ice_status ice_engine_prepare(ice_engine_options *out, ice_arena *arena,
                              const ice_engine_options *given, ice_error *err)
{
    (void)arena;
    *out = (ice_engine_options){0};
    if (given->name && strcmp(given->name, "local") != 0)
        return ice_error_set(err, ICE_UNSUPPORTED, "there is no engine '%s'", given->name);
    return ICE_OK;
}

ice_status ice_engine_run(ice_copy_list *list, ice_session *session,
                          const ice_engine_options *engine, ice_error *err)
{
    (void)session, (void)engine;
    return ice_copy_list_run(list, err);
}

ice_status ice_engine_copy(ice_session *session, const ice_engine_options *engine,
                           ice_storage *from, ice_storage *to, ice_copy_item *items, size_t count,
                           ice_error *err)
{
    (void)session, (void)engine, (void)from, (void)to, (void)items, (void)count, (void)err;
    return ICE_OK;
}
