#include "ops/plan.h"

#include "base/dues.h"
#include "base/random.h"
#include "ops/report.h"
#include "ops/session.h"

void *ice_plan_new(const ice_plan_kind *kind, ice_session *session)
{
    ice_plan *plan = calloc(1, kind->size);
    if (plan && (plan->report = ice_report_new())) {
        plan->kind = kind;
        plan->session = session;
        ice_dues_begin(session->runtime);
        return plan;
    }
    free(plan);
    return NULL;
}

ice_status ice_plan_finish(ice_plan **out, ice_plan *plan, ice_status rc)
{
    *out = rc == ICE_OK ? plan : NULL;
    if (rc != ICE_OK)
        ice_plan_free(plan);
    return rc;
}

ice_status ice_plan_set_operation_id(ice_plan *plan, const char *given, ice_error *err)
{
    if (given && !*given)
        return ice_error_set(err, ICE_INVALID, "the operation id is empty");
    ice_uuid_text fresh = ice_uuid_random();
    ICE_CHECK_ALLOC(plan->operation_id =
                        ice_arena_strdup(&plan->arena, given ? given : fresh.text));
    return ICE_OK;
}

const ice_report *ice_plan_report(const ice_plan *plan)
{
    return plan->report;
}

bool ice_plan_needs_confirmation(const ice_plan *plan)
{
    return plan->needs_confirmation;
}

const char *ice_plan_operation_id(const ice_plan *plan)
{
    return plan->operation_id;
}

ice_status ice_plan_apply(ice_report **out, ice_plan *plan, ice_error *err)
{
    *out = NULL;
    if (plan->applied)
        return ice_error_set(err, ICE_INVALID, "a plan can be applied only once; make a new one");
    ice_report *result = ice_report_new();
    ICE_CHECK_ALLOC(result);
    plan->applied = true;
    ice_status rc = plan->kind->apply(plan, result, err);
    if (rc == ICE_OK || plan->partly_applied)
        *out = result;
    else
        ice_report_free(result);
    return rc;
}

void ice_plan_free(ice_plan *plan)
{
    if (!plan)
        return;
    if (plan->kind->clear)
        plan->kind->clear(plan);
    ice_dues_end(plan->session->runtime);
    ice_report_free(plan->report);
    ice_arena_clear(&plan->arena);
    free(plan);
}
