/* Clocks, and the proleptic Gregorian calendar. */
#ifndef ICE_BASE_CALENDAR_H
#define ICE_BASE_CALENDAR_H

#include <stdint.h>

#define ICE_MICROS_PER_SECOND INT64_C(1000000)
#define ICE_MICROS_PER_HOUR (3600 * ICE_MICROS_PER_SECOND)
#define ICE_MICROS_PER_DAY (24 * ICE_MICROS_PER_HOUR)
#define ICE_MILLIS_PER_DAY INT64_C(86400000)

typedef struct ice_date {
    int year;
    int month; /* 1 to 12 */
    int day;   /* 1 to 31 */
} ice_date;

/* `divisor` is positive. */
static inline int64_t ice_floor_div(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static inline int64_t ice_floor_mod(int64_t value, int64_t divisor)
{
    int64_t rest = value % divisor;
    return rest < 0 ? rest + divisor : rest;
}

/* Days count from 1970-01-01. */
int64_t ice_date_to_days(ice_date date);
ice_date ice_date_from_days(int64_t days);
int ice_days_in_month(int year, int month);

int64_t ice_now_ms(void);
int64_t ice_monotonic_us(void);

#endif
