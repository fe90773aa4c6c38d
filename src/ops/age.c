#include "ops/age.h"

#include "ops/session.h"

enum {
    MAX_DIGITS = 10 /* so that any age in days fits in milliseconds */
};

bool ice_age_parse(int64_t *out_ms, const char *text)
{
    static const char units[] = "smhd";
    static const int64_t seconds[] = {1, 60, 3600, 86400};
    size_t digits = strspn(text, "0123456789");
    const char *unit = text[digits] ? strchr(units, text[digits]) : NULL;

    if (digits == 0 || digits > MAX_DIGITS || !unit || text[digits + 1])
        return false;
    *out_ms = strtoll(text, NULL, 10) * seconds[unit - units] * 1000;
    return true;
}

ice_status ice_cutoff_parse(int64_t *out_ms, ice_session *session, const char *text, int64_t now_ms,
                            ice_error *err)
{
    int64_t age;
    if (ice_age_parse(&age, text)) {
        *out_ms = now_ms - age;
        return ICE_OK;
    }
    ice_status rc = ice_session_parse_time(out_ms, session, text, err);
    if (rc == ICE_INVALID)
        ice_error_append(err, "; or give an age, such as 90m, 36h or 7d");
    return rc;
}
