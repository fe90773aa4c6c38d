/* Dates and times as people write them: 2014.3.30, 30-Mar-2014, 3/30/2014 1:45 PM. */
#ifndef ICE_FILES_CSV_DATE_H
#define ICE_FILES_CSV_DATE_H

#include "column/text_time.h"

typedef enum ice_date_form {
    ICE_DATE_NONE,
    ICE_DATE_CLEAR,
    ICE_DATE_NUMBERLIKE, /* 20140330 and 2014.3.30, which could be an id or a version */
    ICE_DATE_AMBIGUOUS,  /* day first and month first give different dates */
} ice_date_form;

/* Checks a pattern in Spark's letters, such as dd/MM/yyyy HH:mm. */
ICE_RESULT ice_date_pattern_check(const char *pattern, ice_error *err);

/* Reads a date and perhaps a time, by `pattern` (which may be NULL) or else in a common form. The
 * day and month may still be out of range. */
ice_date_form ice_date_read(ice_moment *out, ice_slice text, const char *pattern);

/* A time of day alone. */
bool ice_clock_read(ice_moment *out, ice_slice text);

#endif
