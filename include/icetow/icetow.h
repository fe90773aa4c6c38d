/* The whole public API. */
#ifndef ICETOW_ICETOW_H
#define ICETOW_ICETOW_H

#include "icetow/arrow.h"
#include "icetow/check.h"
#include "icetow/compact.h"
#include "icetow/copy.h"
#include "icetow/create.h"
#include "icetow/display.h"
#include "icetow/doctor.h"
#include "icetow/engine.h"
#include "icetow/error.h"
#include "icetow/expire.h"
#include "icetow/inspect.h"
#include "icetow/load.h"
#include "icetow/migrate.h"
#include "icetow/orphans.h"
#include "icetow/plan.h"
#include "icetow/register.h"
#include "icetow/report.h"
#include "icetow/rewrite_path.h"
#include "icetow/rollback.h"
#include "icetow/rows.h"
#include "icetow/scan.h"
#include "icetow/session.h"
#include "icetow/sql.h"
#include "icetow/sync.h"
#include "icetow/verify.h"

#endif
