/* `verify` for tables, namespaces and globs. Each comparison is the report of a plan that is never
 * applied. */
#include "ops/each_table.h"
#include "ops/read/history.h"
#include "ops/read/verify.h"
#include "ops/report.h"

static ice_status compare_pair(ice_plan **out, ice_session *session, const ice_table_pair *pair,
                               void *context, ice_error *err)
{
    static const ice_plan_kind kind = {.size = sizeof(ice_plan)};
    ice_verify_options options = *(const ice_verify_options *)context;
    ice_plan *plan = ice_plan_new(&kind, session);

    ICE_CHECK_ALLOC(plan);
    options.a = pair->source;
    options.b = pair->target;
    ice_report_free(plan->report);
    plan->report = NULL;
    ice_status rc = (options.history ? ice_verify_history
                                     : ice_verify_table)(&plan->report, session, &options, err);
    return ice_plan_finish(out, plan, rc);
}

ice_status ice_verify(ice_report **out, ice_session *session, const ice_verify_options *options,
                      ice_error *err)
{
    static const char *const totals[] = {"rows_a", "rows_b", NULL};
    const ice_pair_operation operation = {
        .plan = compare_pair,
        .will = "Compared",
        .totals = totals,
        .phase = "verifying",
        .one_table_option = options->at.snapshot ? "--snapshot" : NULL,
        .compares = true,
    };
    ice_verify_options asked = *options;
    ice_plan *plan;

    *out = NULL;
    ICE_CHECK(ice_plan_each_pair(&plan, session, &(ice_table_pair){options->a, options->b, NULL},
                                 &operation, &asked, err));
    ice_report_flag(plan->report, "equal", !ice_report_found_problem(plan->report));
    ice_report_hide(plan->report, "equal");
    ice_status rc = ice_report_check(plan->report, err);
    if (rc == ICE_OK) {
        *out = plan->report;
        plan->report = NULL;
    }
    ice_plan_free(plan);
    return rc;
}
