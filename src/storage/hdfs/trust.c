/* A table may record any host, and whoever gets a Kerberos ticket can pass it on to the server that
 * it is for. So a host that the settings don't name gets a ticket only for itself. */
#include <strings.h>

#include "base/uri.h"
#include "storage/hdfs/site.h"

#define CLUSTERS_KEY "spark.kerberos.access.hadoopFileSystems"

/* `list` has URIs or addresses, and may be NULL. */
static bool names_host(const char *list, const ice_address *server, ice_arena *arena)
{
    for (ice_slice item; ice_hadoop_next_item(&item, &list);) {
        const char *text = ice_arena_copy(arena, item.data, item.len);
        ice_address named;
        if (text && ice_uri_split(text).scheme.len)
            item = ice_uri_split(text).authority;
        if (ice_address_parse(&named, item, 1) && strcasecmp(named.host, server->host) == 0)
            return true;
    }
    return false;
}

static bool is_configured(const ice_hdfs_site *site, const ice_address *server, ice_arena *arena)
{
    static const char *const keys[] = {"fs.defaultFS", "dfs.namenode.rpc-address",
                                       "dfs.namenode.http-address", "dfs.namenode.https-address"};
    const ice_storage_settings *settings = &site->settings;
    const ice_names *catalogs = ice_config_catalogs(settings->config);
    bool found = site->is_nameservice ||
                 names_host(ice_config_spark(settings->config, CLUSTERS_KEY), server, arena);

    for (size_t i = 0; !found && i < ICE_COUNT(keys); i++)
        found = names_host(ice_hadoop_text(settings, keys[i]), server, arena);
    for (size_t i = 0; !found && i < catalogs->count; i++)
        found = names_host(ice_config_catalog(settings->config, catalogs->items[i], "warehouse"),
                           server, arena);
    return found;
}

/* The server's name is not looked up, since its owner chooses the answer. */
static bool is_for_host(const char *principal, const ice_address *server)
{
    const char *slash = strchr(principal, '/');
    ice_address owner;

    if (!slash ||
        !ice_address_set(&owner, (ice_slice){(const uint8_t *)slash + 1, strcspn(slash + 1, "@")},
                         server->port))
        return false;
    if (!strpbrk(server->host, ".:"))
        owner.host[strcspn(owner.host, ".")] = '\0';
    return strcasecmp(owner.host, server->host) == 0 ||
           strcmp(ice_address_look_up(&owner, false).host, server->host) == 0;
}

ice_status ice_hdfs_check_principal(const ice_hdfs_site *site, const char *principal,
                                    const ice_address *server, ice_error *err)
{
    ice_arena arena = {0};
    bool trusted = is_configured(site, server, &arena) || is_for_host(principal, server);

    ice_arena_clear(&arena);
    if (trusted)
        return ICE_OK;
    return ice_error_set(err, ICE_DENIED,
                         "no setting names %s, so it gets no Kerberos ticket for %.300s; if it is "
                         "your NameNode, add it to " CLUSTERS_KEY,
                         server->text, principal);
}
