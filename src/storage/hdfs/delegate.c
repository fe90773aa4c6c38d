/* The other process gets the client's settings and, under Kerberos, a delegation token. We ask for
 * that ourselves: Spark hands its own only to JVMs, except on YARN, and knows only one principal.
 */
#include "storage/delegate.h"

#include "base/calendar.h"
#include "config/store.h"
#include "storage/hdfs/cluster.h"

enum {
    /* A token's life is the NameNode's secret: a day by default, and never as short as this. */
    LEAST_TOKEN_LIFE_MS = 10 * 60 * 1000
};

static bool travels(const char *key)
{
    static const char *const starts[] = {
        "dfs.block",
        "dfs.client.",
        "dfs.data.transfer.",
        "dfs.ha.namenodes.",
        "dfs.http.policy",
        "dfs.namenode.http",
        "dfs.namenode.kerberos.principal",
        "dfs.namenode.rpc-address",
        "dfs.nameservices",
        "dfs.replication",
        "fs.defaultfs",
        "fs.permissions.",
        "hadoop.rpc.protection",
        "hadoop.security.authentication",
        "ipc.client.",
    };
    for (size_t i = 0; i < ICE_COUNT(starts); i++)
        if (ice_starts_with(key, starts[i]))
            return true;
    return false;
}

/* The keys of `map` that start with `prefix`, each with the value that wins. */
static ice_status put_keys(ice_delegation *out, ice_arena *arena,
                           const ice_storage_settings *settings, const ice_map *map,
                           const char *prefix, ice_error *err)
{
    for (size_t i = 0; map && i < map->entries.count; i++) {
        const char *key = (const char *)map->entries.items[i].key.data;
        if (!ice_starts_with(key, prefix) || !travels(key += strlen(prefix)))
            continue;
        const char *value = ice_hadoop_text(settings, key);
        const char *name = ice_arena_printf(arena, "hadoop.%s", key);
        ICE_CHECK_ALLOC(name && (!value || ice_json_set_string(out->properties, name, value)));
    }
    return ICE_OK;
}

static ice_status put_settings(ice_delegation *out, const ice_storage_settings *settings,
                               ice_error *err)
{
    ice_status rc;
    const ice_config *config = settings->config;
    const char *catalog = settings->catalog;
    ice_arena arena = {0};
    ice_hadoop_user user;

    ICE_TRY(put_keys(out, &arena, settings, &config->site, "", err));
    ICE_TRY(put_keys(out, &arena, settings, &config->spark, "", err));
    ICE_TRY(put_keys(out, &arena, settings, &config->spark, "spark.hadoop.", err));
    if (catalog)
        ICE_TRY(put_keys(out, &arena, settings,
                         ice_map_get(&config->catalogs, ice_slice_of(catalog)), "hadoop.", err));
    ICE_TRY(ice_hadoop_user_find(&user, &arena, err));
    ICE_TRY_ALLOC(ice_json_set_string(out->variables, "HADOOP_USER_NAME", user.login));
    if (strcmp(user.acting, user.login) != 0)
        ICE_TRY_ALLOC(ice_json_set_string(out->variables, "HADOOP_PROXY_USER", user.acting));
done:
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_webhdfs_delegate(ice_delegation *out, const ice_storage_settings *settings,
                                ice_error *err)
{
    if (ice_hadoop_secures_files(settings))
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "executors can't log in to WebHDFS under Kerberos; use hdfs://");
    return put_settings(out, settings, err);
}

ice_status ice_hdfs_delegate(ice_delegation *out, ice_store *store, ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_namenode *namenode = &((ice_hdfs_cluster *)store->state)->namenode;
    ice_hdfs_token token = namenode->token;
    ice_namenode_call call = {0};

    ICE_CHECK(put_settings(out, &namenode->site.settings, err));
    if (!namenode->site.kerberos)
        return ICE_OK;
    /* One who came in with a token is given no other. */
    if (!token.identifier.len) {
        ice_proto_put_text(&call.request, 1, ""); /* nobody may renew it */
        ICE_TRY(ice_namenode_send(&call, namenode, "getDelegationToken", err));
        ice_slice issued = ice_proto_bytes(call.reply, 1);
        token = (ice_hdfs_token){ice_proto_bytes(issued, 1), ice_proto_bytes(issued, 2)};
        if (!token.identifier.len) /* an unsecured cluster, which we may fall back to */
            goto done;
        out->token_is_new = true;
        out->good_until_ms = ice_now_ms() + LEAST_TOKEN_LIFE_MS;
    }
    ice_proto_put_bytes(&out->token, 1, token.identifier);
    ice_proto_put_bytes(&out->token, 2, token.password);
    ice_proto_put_text(&out->token, 3, "HDFS_DELEGATION_TOKEN");
    size_t service = ice_proto_begin(&out->token, 4);
    ice_buf_printf(&out->token, "ha-hdfs:%s", namenode->site.authority);
    ice_proto_end(&out->token, service);
    rc = ice_buf_check(&out->token, err);
done:
    if (rc != ICE_OK)
        ice_error_prefix(err, "getting a token of %s for the executors", namenode->site.authority);
    ice_namenode_call_clear(&call);
    return rc;
}

void ice_hdfs_revoke(const ice_delegation *given, ice_store *store)
{
    ice_namenode *namenode = &((ice_hdfs_cluster *)store->state)->namenode;
    ice_namenode_call call = {.impatient = true};
    ice_error failure;

    ice_proto_put_bytes(&call.request, 1, ice_buf_slice(&given->token));
    if (ice_namenode_send(&call, namenode, "cancelDelegationToken", &failure) == ICE_IO)
        ice_warn(store->runtime, "the executors' token stays valid until it expires: %s",
                 failure.message);
    ice_namenode_call_clear(&call);
}
