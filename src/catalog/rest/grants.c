/* Storage settings and credentials that the server hands out with each table. A grant is an object
 * of "folders", the table's own, "config" and "storage-credentials". */
#include "catalog/rest/rest.h"

#include "base/uri.h"

static bool add_folder(json_object *folders, const char *folder)
{
    return !folder || ice_json_push(folders, json_object_new_string(folder));
}

static bool copy_field(json_object *to, json_object *from, const char *key)
{
    json_object *value = ice_json_get(from, key);
    return !value || ice_json_set(to, key, ice_json_copy(value));
}

ice_status ice_rest_remember_grant(ice_rest *rest, const char *table_path, json_object *result,
                                   ice_error *err)
{
    json_object *metadata = ice_json_get(result, "metadata");
    json_object *grant = json_object_new_object();
    json_object *folders = ice_json_array_at(grant, "folders");
    bool ok = folders && add_folder(folders, ice_json_string(metadata, "location")) &&
              copy_field(grant, result, "config") &&
              copy_field(grant, result, "storage-credentials");

    for (const char *const *key = ice_path_properties; ok && *key; key++)
        ok = add_folder(folders, ice_json_string(ice_json_get(metadata, "properties"), *key));

    pthread_mutex_lock(&rest->grants_lock);
    ice_map_entry *entry =
        ok ? ice_map_insert(&rest->grants, ice_slice_of(table_path), NULL) : NULL;
    json_object_put(entry ? entry->value : grant);
    if (entry)
        entry->value = grant;
    pthread_mutex_unlock(&rest->grants_lock);
    ICE_CHECK_ALLOC(entry);
    return ICE_OK;
}

static json_object *find_credential(json_object *grant, const char *uri)
{
    json_object *all = ice_json_get(grant, "storage-credentials");
    json_object *best = NULL;
    size_t longest = 0;

    for (size_t i = 0; i < ice_json_length(all); i++) {
        const char *prefix = ice_json_string(ice_json_at(all, i), "prefix");
        if (prefix && strlen(prefix) >= longest &&
            (ice_starts_with(uri, prefix) || ice_uri_below(uri, prefix))) {
            best = ice_json_at(all, i);
            longest = strlen(prefix);
        }
    }
    return best;
}

/* The table whose folder holds the file most closely; else the last whose credentials claim it. */
static const ice_map_entry *find_grant(const ice_rest *rest, const char *uri)
{
    const ice_map_entry *best = NULL;
    size_t longest = 0;

    for (size_t i = 0; i < rest->grants.entries.count; i++) {
        const ice_map_entry *entry = &rest->grants.entries.items[i];
        json_object *folders = ice_json_get(entry->value, "folders");
        if (longest == 0 && find_credential(entry->value, uri))
            best = entry;
        for (size_t j = 0; j < ice_json_length(folders); j++) {
            const char *folder = json_object_get_string(ice_json_at(folders, j));
            if (strlen(folder) >= longest && ice_uri_below(uri, folder)) {
                best = entry;
                longest = strlen(folder);
            }
        }
    }
    return best;
}

static bool add_server_settings(json_object *into, const ice_rest *rest)
{
    if (!ice_catalog_copy_strings(into, rest->defaults))
        return false;
    ICE_JSON_EACH(member, rest->defaults) {
        if (ice_catalog_setting(rest->catalog, member.key))
            json_object_object_del(into, member.key);
    }
    return ice_catalog_copy_strings(into, rest->overrides);
}

/* Asks for the credentials alone and, from a server that cannot give them so, for the table. */
static ice_status renew(ice_rest *rest, const char *uri, ice_error *err)
{
    json_object *result = NULL;
    ice_buf path = {0};
    ice_status rc = ICE_OK;

    pthread_mutex_lock(&rest->grants_lock);
    const ice_map_entry *entry = find_grant(rest, uri);
    if (entry)
        ice_buf_printf(&path, "%s/credentials", (const char *)entry->key.data);
    pthread_mutex_unlock(&rest->grants_lock);
    ICE_TRY(ice_buf_check(&path, err));
    if (!entry)
        goto done;

    rc = ice_rest_call(&result, rest, "GET", &path, NULL, err);
    path.len -= strlen("/credentials");
    if (rc == ICE_OK && find_credential(result, uri)) {
        pthread_mutex_lock(&rest->grants_lock);
        bool ok = copy_field(ice_map_get(&rest->grants, ice_buf_slice(&path)), result,
                             "storage-credentials");
        pthread_mutex_unlock(&rest->grants_lock);
        ICE_TRY_ALLOC(ok);
        goto done;
    }
    json_object_put(result);
    result = NULL;
    rc = ice_rest_call(&result, rest, "GET", &path, NULL, err);
    if (rc != ICE_OK)
        ICE_FAIL(ICE_DENIED, "renewing the storage credentials: %s", err ? err->message : "");
    rc = ice_rest_remember_grant(rest, ice_buf_text(&path), result, err);
done:
    json_object_put(result);
    ice_buf_clear(&path);
    return rc;
}

ice_status ice_rest_vend(json_object **out, void *catalog, const char *uri, bool refresh,
                         ice_error *err)
{
    ice_rest *rest = ((ice_catalog *)catalog)->state;
    ice_buf scope = {0};

    ICE_CHECK(ice_rest_configure(rest, err));
    if (refresh)
        ICE_CHECK(renew(rest, uri, err));
    json_object *properties = json_object_new_object();
    bool ok = properties && add_server_settings(properties, rest);

    pthread_mutex_lock(&rest->grants_lock);
    const ice_map_entry *entry = find_grant(rest, uri);
    json_object *config = entry ? ice_json_get(entry->value, "config") : NULL;
    json_object *credential = entry ? find_credential(entry->value, uri) : NULL;
    if (credential ||
        (json_object_is_type(config, json_type_object) && json_object_object_length(config) > 0)) {
        ice_buf_printf(&scope, "%s %s", (const char *)entry->key.data,
                       credential ? ice_json_string(credential, "prefix") : "");
        ok = ok && ice_catalog_copy_strings(properties, config) &&
             ice_catalog_copy_strings(properties, ice_json_get(credential, "config")) &&
             !scope.failed &&
             ice_json_set_string(properties, ICE_VENDED_SCOPE, ice_buf_text(&scope));
    }
    pthread_mutex_unlock(&rest->grants_lock);
    ice_buf_clear(&scope);
    if (!ok)
        json_object_put(properties);
    ICE_CHECK_ALLOC(*out = ok ? properties : NULL);
    return ICE_OK;
}
