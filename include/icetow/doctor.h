/* Checking the settings, and whether catalogs and their storage answer. */
#ifndef ICETOW_DOCTOR_H
#define ICETOW_DOCTOR_H

#include "icetow/plan.h"
#include "icetow/report.h"

/* Examines one catalog, or all if `catalog` is NULL, and changes nothing. The report has the lists
 * catalogs, settings (with secrets masked), Kerberos tickets and locks, and a problem if anything
 * failed. */
ICE_API ICE_MUST_CHECK ice_status ice_doctor(ice_report **out, ice_session *session,
                                             const char *catalog, ice_error *err);

/* Plans to release a table lock whose holder is gone. NULL names the default catalog. */
ICE_API ICE_MUST_CHECK ice_status ice_release_lock_plan(ice_plan **out, ice_session *session,
                                                        const char *catalog, int64_t lock_id,
                                                        ice_error *err);

#endif
