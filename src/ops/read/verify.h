#ifndef ICE_OPS_READ_VERIFY_H
#define ICE_OPS_READ_VERIFY_H

#include "base/error.h"
#include "icetow/verify.h"

/* ice_verify() for one table on each side. */
ICE_RESULT ice_verify_table(ice_report **out, ice_session *session,
                            const ice_verify_options *options, ice_error *err);

#endif
