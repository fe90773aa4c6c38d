#include "storage/hdfs/settings.h"

#include <ctype.h>
#include <errno.h>
#include <pwd.h>
#include <strings.h>
#include <unistd.h>

const char *ice_hadoop_text(const ice_storage_settings *settings, const char *key)
{
    const char *text =
        settings->config ? ice_config_hadoop(settings->config, settings->catalog, key) : NULL;
    return text && *text ? text : NULL;
}

bool ice_hadoop_is(const ice_storage_settings *settings, const char *key, const char *value)
{
    const char *text = ice_hadoop_text(settings, key);
    return text && strcasecmp(text, value) == 0;
}

ice_status ice_hadoop_number(int64_t *out, const ice_storage_settings *settings, const char *key,
                             ice_error *err)
{
    static const char units[] = "kmgt";
    const char *text = ice_hadoop_text(settings, key);
    if (!text)
        return ICE_OK;

    char *end = NULL;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (errno || end == text || end[unit != NULL] || number < 0 || number > INT64_MAX >> 1 >> shift)
        return ice_error_set(err, ICE_INVALID, "%s is '%s'; set it to a whole number, 0 or more",
                             key, text);
    *out = number << shift;
    return ICE_OK;
}

bool ice_hadoop_next_item(ice_slice *out, const char **list)
{
    static const char separators[] = ", \t\r\n";
    if (!*list)
        return false;
    const char *start = *list + strspn(*list, separators);
    *out = (ice_slice){(const uint8_t *)start, strcspn(start, separators)};
    *list = start + out->len;
    return out->len > 0;
}

ice_status ice_hadoop_user_find(ice_hadoop_user *out, ice_arena *arena, ice_error *err)
{
    const char *login = getenv("HADOOP_USER_NAME");
    const char *acting = getenv("HADOOP_PROXY_USER");
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[16384];

    if (!login || !*login) {
        if (getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &found) != 0 || !found)
            return ice_error_set(err, ICE_INVALID,
                                 "user id %u has no name to give Hadoop; set HADOOP_USER_NAME",
                                 (unsigned)geteuid());
        login = found->pw_name;
    }
    out->login = ice_arena_strdup(arena, login);
    out->acting = acting && *acting ? ice_arena_strdup(arena, acting) : out->login;
    ICE_CHECK_ALLOC(out->login && out->acting);
    return ICE_OK;
}
