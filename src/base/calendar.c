#include "base/calendar.h"

#include <stdbool.h>
#include <time.h>

/* Both conversions count years from 1 March, which puts the leap day last. */
enum {
    DAYS_PER_400_YEARS = 146097,
    DAYS_FROM_YEAR_0_TO_1970 = 719468,
};

static int64_t days_before_year(int64_t year)
{
    return year * 365 + year / 4 - year / 100;
}

int64_t ice_date_to_days(ice_date date)
{
    int64_t year = (int64_t)date.year - (date.month <= 2);
    int month = (date.month + 9) % 12;
    return ice_floor_div(year, 400) * DAYS_PER_400_YEARS +
           days_before_year(ice_floor_mod(year, 400)) + (153 * month + 2) / 5 + date.day - 1 -
           DAYS_FROM_YEAR_0_TO_1970;
}

ice_date ice_date_from_days(int64_t days)
{
    /* Only a damaged file holds a day so far off that its year would overflow. */
    const int64_t furthest = INT64_C(365) * INT32_MAX;

    days = (days > furthest    ? furthest
            : days < -furthest ? -furthest
                               : days) +
           DAYS_FROM_YEAR_0_TO_1970;
    int64_t day = ice_floor_mod(days, DAYS_PER_400_YEARS);
    int64_t year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    day -= days_before_year(year);
    int month = (int)(5 * day + 2) / 153;
    return (ice_date){
        .year = (int)(ice_floor_div(days, DAYS_PER_400_YEARS) * 400 + year + (month >= 10)),
        .month = (month + 2) % 12 + 1,
        .day = (int)day - (153 * month + 2) / 5 + 1,
    };
}

int ice_days_in_month(int year, int month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month - 1] + (month == 2 && leap);
}

static int64_t clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * ICE_MICROS_PER_SECOND + now.tv_nsec / 1000;
}

int64_t ice_now_ms(void)
{
    return clock_us(CLOCK_REALTIME) / 1000;
}

int64_t ice_monotonic_us(void)
{
    return clock_us(CLOCK_MONOTONIC);
}
