/* The numeric part of Spark's datetime patterns, read as strictly as Spark reads it. Times are
 * microseconds on a wall clock. */
#ifndef ICE_EXPR_TIME_PATTERN_H
#define ICE_EXPR_TIME_PATTERN_H

#include "base/buf.h"

#define ICE_TIME_PATTERN_FIELDS "yyyy, yy, MM, dd, HH, mm, ss, SSS, punctuation and 'quoted text'"

bool ice_time_pattern_is_supported(ice_slice pattern);

/* These take a supported pattern. */
void ice_time_pattern_format(ice_buf *out, ice_slice pattern, int64_t local);
bool ice_time_pattern_parse(int64_t *out, ice_slice pattern, ice_slice text);

#endif
