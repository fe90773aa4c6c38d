/* Some stores ignore If-None-Match and overwrite, so it is tried once where that does no harm. */
#include "storage/s3/s3.h"

enum {
    MAX_WITNESS_BYTES = 64 << 10
};

void ice_s3_note_witness(ice_s3_client *client, const char *key, ice_slice bytes)
{
    if (client->exclusive_support != 0 || bytes.len > MAX_WITNESS_BYTES)
        return;
    pthread_mutex_lock(&client->lock);
    free(client->witness_key);
    client->witness.len = 0;
    ice_buf_append(&client->witness, bytes.data, bytes.len);
    client->witness_key = client->witness.failed ? NULL : strdup(key);
    pthread_mutex_unlock(&client->lock);
}

/* The caller frees both. */
static char *take_witness(ice_buf *bytes, ice_s3_client *client)
{
    pthread_mutex_lock(&client->lock);
    char *key = client->witness_key;
    *bytes = client->witness;
    client->witness_key = NULL;
    client->witness = (ice_buf){0};
    pthread_mutex_unlock(&client->lock);
    return key;
}

void ice_s3_forget_witness(ice_s3_client *client)
{
    ice_buf bytes;

    free(take_witness(&bytes, client));
    ice_buf_clear(&bytes);
}

static ice_status put_if_absent(ice_s3_client *client, const char *key, ice_slice bytes,
                                ice_error *err)
{
    ice_s3_call call = {.method = "PUT", .key = key, .body = bytes};

    ice_http_add_header(&call.headers, "If-None-Match", "*");
    ice_s3_add_headers(&call, &client->create_headers);
    ice_status rc = ice_s3_send(&call, client, err);
    ice_s3_call_clear(&call);
    return rc;
}

/* One request, which at worst stores the same bytes again. */
static bool refuses_witness(ice_s3_client *client)
{
    ice_buf bytes;
    char *key = take_witness(&bytes, client);
    bool refused = key && put_if_absent(client, key, ice_buf_slice(&bytes), NULL) == ICE_EXISTS;

    ice_buf_clear(&bytes);
    free(key);
    return refused;
}

static ice_status try_on_scratch_object(ice_s3_client *client, const char *uri, ice_error *err)
{
    char *scratch = ice_storage_temporary_name(uri);

    ICE_CHECK_ALLOC(scratch);
    ice_status rc = put_if_absent(client, ice_s3_key(scratch), (ice_slice){0}, err);
    if (rc == ICE_OK || rc == ICE_EXISTS) {
        rc = put_if_absent(client, ice_s3_key(scratch), (ice_slice){0}, err);
        if (ice_s3_delete_key(client, ice_s3_key(scratch), NULL) != ICE_OK)
            ice_warn(client->settings->runtime, "could not remove the empty %s", scratch);
    }
    free(scratch);
    return rc;
}

ice_status ice_s3_check_exclusive_support(ice_s3_client *client, const char *uri, ice_error *err)
{
    if (client->exclusive_support == 0) {
        ice_status rc =
            refuses_witness(client) ? ICE_EXISTS : try_on_scratch_object(client, uri, err);
        if (rc != ICE_OK && rc != ICE_EXISTS && rc != ICE_UNSUPPORTED)
            return rc;
        client->exclusive_support = rc == ICE_EXISTS ? 1 : -1;
    }
    if (client->exclusive_support < 0)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "this store cannot create an object only if it is absent");
    return ICE_OK;
}
