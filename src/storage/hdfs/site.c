#include "storage/hdfs/site.h"

#include "base/uri.h"

static ice_status add_namenode(ice_hdfs_site *site, ice_slice text, int default_port,
                               const char *origin, ice_error *err)
{
    ice_address address;
    if (!ice_address_parse(&address, text, default_port))
        return ice_error_set(err, ICE_INVALID, "'%.*s' in %s is not a NameNode's host:port",
                             (int)text.len, (const char *)text.data, origin);
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&site->namenodes, address));
    return ICE_OK;
}

static ice_status find_namenodes(ice_hdfs_site *site, const char *uri, const char *protocol,
                                 int default_port, ice_error *err)
{
    const ice_storage_settings *settings = &site->settings;
    ice_slice authority = ice_uri_split(uri).authority;
    site->origin = "the URI";
    if (!authority.len) {
        const char *fallback = ice_hadoop_text(settings, "fs.defaultFS");
        if (!fallback ||
            !ice_slice_equal(ice_uri_split(fallback).scheme, ice_uri_split(uri).scheme) ||
            !ice_uri_split(fallback).authority.len)
            return ice_error_set(err, ICE_INVALID,
                                 "neither the URI nor fs.defaultFS names a NameNode; set "
                                 "HADOOP_CONF_DIR to the folder of the cluster's site files");
        authority = ice_uri_split(fallback).authority;
        site->origin = "fs.defaultFS";
    }

    const char *service = ice_arena_copy(&site->arena, authority.data, authority.len);
    ICE_CHECK_ALLOC(site->authority = service);
    const char *ids_key = ice_arena_printf(&site->arena, "dfs.ha.namenodes.%s", service);
    const char *prefix =
        ice_arena_printf(&site->arena, "dfs.namenode.%s-address.%s", protocol, service);
    ICE_CHECK_ALLOC(ids_key && prefix);

    const char *ids = ice_hadoop_text(settings, ids_key);
    for (ice_slice id; ice_hadoop_next_item(&id, &ids);) {
        const char *key =
            ice_arena_printf(&site->arena, "%s.%.*s", prefix, (int)id.len, (const char *)id.data);
        ICE_CHECK_ALLOC(key);
        const char *address = ice_hadoop_text(settings, key);
        if (!address)
            return ice_error_set(err, ICE_INVALID, "%s lists a NameNode without an address; set %s",
                                 ids_key, key);
        ICE_CHECK(add_namenode(site, ice_slice_of(address), default_port, key, err));
        site->origin = prefix;
    }
    site->is_nameservice = site->namenodes.count > 0;
    if (site->is_nameservice)
        return ICE_OK;

    ICE_CHECK(add_namenode(site, authority, default_port, site->origin, err));
    if (!strchr(service, ':'))
        ICE_CHECK_ALLOC(
            site->origin = ice_arena_printf(
                &site->arena, "%s or, if that names a nameservice, set %s", site->origin, ids_key));
    return ICE_OK;
}

/* Clauses such as u=rwx,g=rx,o= name the bits to keep. */
static bool parse_symbolic_umask(int *out, const char *text)
{
    int kept = 0;
    while (*text) {
        int who = 0;
        int bits = 0;
        for (; *text && strchr("ugoa", *text); text++)
            who |= *text == 'u' ? 0700 : *text == 'g' ? 070 : *text == 'o' ? 07 : 0777;
        char action = *text++;
        if (!action || !strchr("=+-", action))
            return false;
        for (; *text && strchr("rwx", *text); text++)
            bits |= *text == 'r' ? 0444 : *text == 'w' ? 0222 : 0111;
        who = who ? who : 0777;
        if (action == '=')
            kept &= ~who;
        kept = action == '-' ? kept & ~(who & bits) : kept | (who & bits);
        text += strspn(text, ", ");
    }
    *out = ~kept & 0777;
    return true;
}

static ice_status load_umask(ice_hdfs_site *site, ice_error *err)
{
    static const char key[] = "fs.permissions.umask-mode";
    const char *text = ice_hadoop_text(&site->settings, key);
    if (!text)
        text = "022";
    if (strlen(text) <= 4 && !text[strspn(text, "01234567")])
        site->umask = (int)strtol(text, NULL, 8) & 0777;
    else if (!parse_symbolic_umask(&site->umask, text))
        return ice_error_set(err, ICE_INVALID,
                             "%s is '%s'; write it like 022 or u=rwx,g=rx,o=", key, text);
    return ICE_OK;
}

ice_status ice_hdfs_site_load(ice_hdfs_site *out, const ice_storage_settings *settings,
                              const char *uri, const char *protocol, int default_port,
                              ice_error *err)
{
    out->settings = *settings;
    out->failover_rounds = 15;
    out->failover_min_ms = 500;
    out->failover_max_ms = 15000;

    const struct {
        int64_t *value;
        const char *key;
    } numbers[] = {
        {&out->replication, "dfs.replication"},
        {&out->block_size, "dfs.block.size"},
        {&out->block_size, "dfs.blocksize"},
        {&out->failover_rounds, "dfs.client.failover.max.attempts"},
        {&out->failover_min_ms, "dfs.client.failover.sleep.base.millis"},
        {&out->failover_max_ms, "dfs.client.failover.sleep.max.millis"},
    };
    for (size_t i = 0; i < ICE_COUNT(numbers); i++)
        ICE_CHECK(ice_hadoop_number(numbers[i].value, settings, numbers[i].key, err));
    if (out->replication > INT16_MAX)
        return ice_error_set(err, ICE_INVALID, "dfs.replication is too large; 3 is usual");

    if (ice_hadoop_secures_files(settings))
        ICE_CHECK(ice_hadoop_kerberos_new(&out->kerberos, settings, err));
    out->may_fall_back =
        ice_hadoop_is(settings, "ipc.client.fallback-to-simple-auth-allowed", "true");
    ICE_CHECK(ice_hadoop_user_find(&out->user, &out->arena, err));
    ICE_CHECK(load_umask(out, err));
    return find_namenodes(out, uri, protocol, default_port, err);
}

void ice_hdfs_site_clear(ice_hdfs_site *site)
{
    ice_kerberos_free(site->kerberos);
    ICE_VEC_CLEAR(&site->namenodes);
    ice_arena_clear(&site->arena);
}

void ice_hdfs_path(ice_buf *out, const char *uri)
{
    const char *path = ice_uri_split(uri).path;
    if (!path[strspn(path, "/")])
        ice_buf_putc(out, '/');
    while (*(path += strspn(path, "/"))) {
        size_t len = strcspn(path, "/");
        ice_buf_putc(out, '/');
        ice_buf_append(out, path, len);
        path += len;
    }
}
