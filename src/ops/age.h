/* Ages, as options spell them: a whole number with s, m, h or d. */
#ifndef ICE_OPS_AGE_H
#define ICE_OPS_AGE_H

#include "base/error.h"
#include "icetow/session.h"

bool ice_age_parse(int64_t *out_ms, const char *text);

/* The time that --older-than means: an age counted back from `now_ms`, or a time. */
ICE_RESULT ice_cutoff_parse(int64_t *out_ms, ice_session *session, const char *text, int64_t now_ms,
                            ice_error *err);

#endif
