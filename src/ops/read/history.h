/* Comparing two tables at every snapshot that either retains. */
#ifndef ICE_OPS_READ_HISTORY_H
#define ICE_OPS_READ_HISTORY_H

#include "base/error.h"
#include "icetow/verify.h"

/* What ice_verify() does for one pair of tables when `history` is set. */
ICE_RESULT ice_verify_history(ice_report **out, ice_session *session,
                              const ice_verify_options *options, ice_error *err);

#endif
