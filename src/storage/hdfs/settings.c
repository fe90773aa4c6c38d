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

static const char *catalog_property(const ice_storage_settings *settings, const char *key)
{
    return settings->config && settings->catalog
               ? ice_config_catalog(settings->config, settings->catalog, key)
               : NULL;
}

bool ice_hadoop_secures_files(const ice_storage_settings *settings)
{
    const char *key = "hadoop.security.authentication";
    return ice_hadoop_text(settings, key) && !ice_hadoop_is(settings, key, "simple");
}

bool ice_hadoop_secures_metastore(const ice_storage_settings *settings)
{
    const char *own = catalog_property(settings, "hive.kerberos-authentication");
    return own ? strcasecmp(own, "true") == 0
               : ice_hadoop_is(settings, "hive.metastore.sasl.enabled", "true");
}

ice_status ice_hadoop_kerberos_new(ice_kerberos **out, const ice_storage_settings *settings,
                                   ice_error *err)
{
    const char *principal = catalog_property(settings, "kerberos.principal");
    const char *keytab = catalog_property(settings, "kerberos.keytab");

    if (!principal && !keytab && settings->config) {
        principal = ice_config_spark(settings->config, "spark.kerberos.principal");
        keytab = ice_config_spark(settings->config, "spark.kerberos.keytab");
    }
    return ice_kerberos_new(out, principal, keytab, err);
}

ice_status ice_hadoop_protection(ice_sasl_level *out, const ice_storage_settings *settings,
                                 const char *key, ice_error *err)
{
    const char *list = ice_hadoop_text(settings, key);

    *out = list ? ICE_SASL_PRIVACY : ICE_SASL_AUTHENTICATION;
    for (ice_slice item; ice_hadoop_next_item(&item, &list);) {
        ice_sasl_level level = ICE_SASL_AUTHENTICATION;
        while (item.len != strlen(ice_sasl_level_names[level]) ||
               strncasecmp((const char *)item.data, ice_sasl_level_names[level], item.len) != 0)
            if (level++ == ICE_SASL_PRIVACY)
                return ice_error_set(err, ICE_INVALID,
                                     "%s must list authentication, integrity or privacy", key);
        *out = ICE_MIN(*out, level);
    }
    return ICE_OK;
}

const char *ice_hadoop_principal(ice_arena *arena, const char *pattern, const ice_address *server)
{
    const char *mark = strstr(pattern, "/_HOST");
    if (!mark)
        return pattern;

    ice_address named = ice_address_look_up(server, true);
    for (char *at = named.host; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return ice_arena_printf(arena, "%.*s/%s%s", (int)(mark - pattern), pattern, named.host,
                            mark + strlen("/_HOST"));
}
