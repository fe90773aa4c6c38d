/* Running a copy in this process, or on a Spark cluster. */
#ifndef ICE_OPS_COPY_ENGINE_H
#define ICE_OPS_COPY_ENGINE_H

#include "icetow/engine.h"
#include "ops/copy/list.h"

/* For planning: checks `given`, and copies it into `arena` with the programs found. out->name is
 * NULL unless a cluster is to copy. */
ICE_RESULT ice_engine_prepare(ice_engine_options *out, ice_arena *arena,
                              const ice_engine_options *given, ice_error *err);

/* Gives each line that is neither held nor a repeat an outcome. */
ICE_RESULT ice_engine_run(ice_copy_list *list, ice_session *session,
                          const ice_engine_options *engine, ice_error *err);

typedef struct ice_copy_item {
    const char *source; /* URIs */
    const char *target;
    int64_t size;
    bool copied; /* set if the target is now a whole, durable copy */
} ice_copy_item;

/* Has a cluster copy what it can; without one, does nothing. The caller copies the other items
 * itself, and so learns why they failed. No file is replaced. */
ICE_RESULT ice_engine_copy(ice_session *session, const ice_engine_options *engine,
                           ice_storage *from, ice_storage *to, ice_copy_item *items, size_t count,
                           ice_error *err);

#endif
