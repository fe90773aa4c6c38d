/* The other process gets the endpoint and keys that we have found, not the means of finding them.
 */
#include "storage/delegate.h"

#include <stdio.h>

#include "net/aws/internal.h"
#include "storage/s3/s3.h"

/* Those of Hadoop's settings that neither find a store nor credentials. */
static const char *const s3a_keys[] = {
    "acl.default",
    "create.storage.class",
    "encryption.algorithm",
    "encryption.key",
    "list.version",
    "multiobjectdelete.enable",
    "proxy.host",
    "proxy.password",
    "proxy.port",
    "proxy.ssl.enabled",
    "proxy.username",
    "requester.pays.enabled",
    "server-side-encryption-algorithm",
    "server-side-encryption.key",
};

static bool travels(const char *key)
{
    static const char *const resolved[] = {"s3.endpoint", "s3.role-", "s3.profile-name",
                                           "s3.session-token"};
    for (size_t i = 0; i < ICE_COUNT(resolved); i++)
        if (ice_starts_with(key, resolved[i]))
            return false;
    return ice_starts_with(key, "s3.") || ice_starts_with(key, "http-client.") ||
           strcmp(key, "client.proxy-uri") == 0;
}

static bool put(ice_delegation *out, const char *key, const char *value)
{
    return !value || ice_json_set_string(out->properties, key, value);
}

static bool put_settings(ice_delegation *out, const ice_s3_client *client)
{
    const ice_storage_settings *settings = client->settings;
    const ice_setting *setting;
    bool ok = true;

    for (size_t i = 0; (setting = ice_config_catalog_at(settings->config, settings->catalog, i));
         i++)
        ok &= !travels(setting->key) || put(out, setting->key, setting->value);
    ICE_JSON_EACH(member, client->vended) {
        ok &= !travels(member.key) || put(out, member.key, json_object_get_string(member.value));
    }
    for (size_t i = 0; i < ICE_COUNT(s3a_keys); i++) {
        char key[64];
        (void)snprintf(key, sizeof key, "hadoop.fs.s3a.%s", s3a_keys[i]);
        ok &= put(out, key, ice_aws_setting(client->aws, NULL, s3a_keys[i]));
    }
    /* Under Hadoop's key, since s3.endpoint would turn the others off. */
    return ok && put(out, "hadoop.fs.s3a.endpoint", client->endpoint.url) &&
           put(out, "s3.region", ice_aws_region(client->aws)) &&
           put(out, "s3.path-style-access", client->path_style ? "true" : "false");
}

ice_status ice_s3_delegate(ice_delegation *out, ice_store *store, const char *uri, ice_error *err)
{
    ice_status rc;
    ice_s3_client *client;
    ice_aws_credentials found = {0};

    ICE_TRY(ice_s3_find_client(&client, store, uri, err));
    /* Found afresh, so that temporary ones have their whole life ahead. */
    ICE_TRY(ice_aws_find_credentials(&found, client->aws, true, err));
    ICE_TRY_ALLOC(put_settings(out, client) && put(out, "s3.access-key-id", found.key_id) &&
                  put(out, "s3.secret-access-key", found.secret) &&
                  put(out, "s3.session-token", found.token) &&
                  put(out, "s3.anonymous", found.key_id ? "false" : "true"));
    out->good_until_ms = found.expires_ms;
    out->ca_file = ice_aws_setting(client->aws, "ssl.cabundle", NULL);
    if (!out->ca_file)
        out->ca_file = ice_config_variable("AWS_CA_BUNDLE");
    if (!out->ca_file)
        out->ca_file = ice_aws_profile_value(&client->aws->profiles,
                                             ice_aws_named_profile(client->aws), "ca_bundle");
done:
    ice_arena_clear(&found.arena);
    return rc;
}
