/* From settings to a client for each bucket and set of credentials. */
#include "storage/s3/s3.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <strings.h>

#include "base/dues.h"
#include "base/map.h"

enum {
    CUSTOMER_KEY_BYTES = 32,
    CUSTOMER_KEY_CHARS = 44,
};

typedef struct {
    ice_storage_settings settings;
    pthread_mutex_t lock; /* guards `clients` */
    ice_map clients;      /* by the scope of their vended properties */
} s3_store;

const char *ice_s3_key(const char *uri)
{
    const char *path = ice_uri_split(uri).path;
    return path + (*path == '/');
}

static bool warehouse_is_in(const ice_config *config, const char *catalog, const char *uri)
{
    const char *warehouse = ice_config_catalog(config, catalog, "warehouse");
    return warehouse && ice_uri_is_s3(warehouse) &&
           ice_slice_equal(ice_uri_split(warehouse).authority, ice_uri_split(uri).authority);
}

/* A path that belongs to no catalog takes the settings of one whose warehouse shares its bucket. */
static const char *catalog_for_path(const ice_config *config, const char *uri)
{
    const ice_names *catalogs = ice_config_catalogs(config);

    if (warehouse_is_in(config, ice_config_default_catalog(config), uri))
        return ice_config_default_catalog(config);
    for (size_t i = 0; i < catalogs->count; i++)
        if (warehouse_is_in(config, catalogs->items[i], uri))
            return catalogs->items[i];
    return NULL;
}

ice_status ice_s3_connect(void **state, const ice_storage_settings *settings, const char *uri,
                          ice_error *err)
{
    s3_store *store = malloc(sizeof *store);
    ICE_CHECK_ALLOC(*state = store);
    *store = (s3_store){.settings = *settings, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!settings->catalog && settings->config)
        store->settings.catalog = catalog_for_path(settings->config, uri);
    return ICE_OK;
}

static void client_free(ice_s3_client *client)
{
    if (!client)
        return;
    ice_dues_forgive(client->settings->runtime, client);
    ice_s3_forget_witness(client);
    sem_destroy(&client->part_places);
    ice_http_free(client->http);
    ice_aws_free(client->aws);
    json_object_put(client->vended);
    ice_buf_clear(&client->create_headers);
    ice_buf_clear(&client->key_headers);
    ice_buf_clear(&client->source_key_headers);
    ice_arena_clear(&client->arena);
    free(client);
}

void ice_s3_disconnect(void *state)
{
    s3_store *store = state;
    for (size_t i = 0; i < store->clients.entries.count; i++)
        client_free(store->clients.entries.items[i].value);
    ice_map_clear(&store->clients);
    free(store);
}

/* Iceberg's own S3 client ignores Hadoop's settings, which may be for quite another store. */
static bool follows_hadoop(const ice_s3_client *client)
{
    const ice_config *config = client->settings->config;
    const char *catalog = client->settings->catalog;
    const char *io = ice_config_catalog(config, catalog, "io-impl");
    const char *type = ice_config_catalog(config, catalog, "type");
    const char *impl = ice_config_catalog(config, catalog, "catalog-impl");

    if (client->settings->vend || ice_config_catalog(config, catalog, "s3.endpoint"))
        return io && ice_ends_with(io, "HadoopFileIO");
    if (io)
        return !ice_ends_with(io, "S3FileIO") && !ice_ends_with(io, "ResolvingFileIO");
    return !(type && strcasecmp(type, "glue") == 0) &&
           !(impl && ice_ends_with(impl, "GlueCatalog"));
}

static ice_status use_customer_key(ice_s3_client *client, const char *key, ice_error *err)
{
    static const char *const prefixes[] = {"x-amz-", "x-amz-copy-source-"};
    ice_buf *sets[] = {&client->key_headers, &client->source_key_headers};
    uint8_t bytes[CUSTOMER_KEY_BYTES + 1];
    uint8_t md5[ICE_S3_MD5_BYTES];
    uint8_t md5_text[32];

    if (!key || strlen(key) != CUSTOMER_KEY_CHARS ||
        EVP_DecodeBlock(bytes, (const uint8_t *)key, CUSTOMER_KEY_CHARS) < 0)
        return ice_error_set(err, ICE_INVALID, "s3.sse.key must be a 256-bit key in base64");
    ICE_CHECK_ALLOC(EVP_Digest(bytes, CUSTOMER_KEY_BYTES, md5, NULL, EVP_md5(), NULL));
    EVP_EncodeBlock(md5_text, md5, sizeof md5);

    const char *const fields[][2] = {
        {"algorithm", "AES256"}, {"key", key}, {"key-md5", (const char *)md5_text}};
    for (size_t i = 0; i < ICE_COUNT(sets); i++) {
        for (size_t j = 0; j < ICE_COUNT(fields); j++) {
            char name[96];
            (void)snprintf(name, sizeof name, "%sserver-side-encryption-customer-%s", prefixes[i],
                           fields[j][0]);
            ice_http_add_header(sets[i], name, "%s", fields[j][1]);
        }
    }
    return ICE_OK;
}

static ice_status set_encryption(ice_s3_client *client, ice_error *err)
{
    static const struct {
        const char *iceberg;
        const char *hadoop;
        const char *header;
    } methods[] = {{"s3", "AES256", "AES256"},
                   {"kms", "SSE-KMS", "aws:kms"},
                   {"dsse-kms", "DSSE-KMS", "aws:kms:dsse"}};
    const char *type = ice_aws_setting(client->aws, "s3.sse.type", "encryption.algorithm");
    const char *key = ice_aws_setting(client->aws, "s3.sse.key", "encryption.key");

    type = type ? type : ice_aws_setting(client->aws, NULL, "server-side-encryption-algorithm");
    key = key ? key : ice_aws_setting(client->aws, NULL, "server-side-encryption.key");
    if (!type || strcasecmp(type, "none") == 0)
        return ICE_OK;
    if (strcasecmp(type, "custom") == 0 || strcasecmp(type, "SSE-C") == 0)
        return use_customer_key(client, key, err);
    for (size_t i = 0; i < ICE_COUNT(methods); i++) {
        if (strcasecmp(type, methods[i].iceberg) != 0 && strcasecmp(type, methods[i].hadoop) != 0)
            continue;
        ice_http_add_header(&client->create_headers, "x-amz-server-side-encryption", "%s",
                            methods[i].header);
        if (key && ice_starts_with(methods[i].header, "aws:kms"))
            ice_http_add_header(&client->create_headers,
                                "x-amz-server-side-encryption-aws-kms-key-id", "%s", key);
        return ICE_OK;
    }
    return ice_error_set(err, ICE_UNSUPPORTED,
                         "encryption of type %.40s is not supported; s3.sse.type may be s3, kms, "
                         "dsse-kms or custom",
                         type);
}

/* Hadoop writes BucketOwnerFullControl for bucket-owner-full-control. */
static void add_acl(ice_buf *headers, const char *acl)
{
    ice_buf name = {0};
    for (const char *c = acl; *c; c++) {
        bool capital = *c >= 'A' && *c <= 'Z';
        if (capital && c != acl)
            ice_buf_putc(&name, '-');
        ice_buf_putc(&name, (uint8_t)(capital ? *c - 'A' + 'a' : *c));
    }
    ice_http_add_header(headers, "x-amz-acl", "%s", ice_buf_text(&name));
    headers->failed |= name.failed;
    ice_buf_clear(&name);
}

static ice_status set_headers(ice_s3_client *client, ice_error *err)
{
    const char *acl = ice_aws_setting(client->aws, "s3.acl", "acl.default");
    const char *tier =
        ice_aws_setting(client->aws, "s3.write.storage-class", "create.storage.class");

    ICE_CHECK(set_encryption(client, err));
    if (acl)
        add_acl(&client->create_headers, acl);
    if (tier) {
        char *upper = ice_arena_strdup(&client->arena, tier);
        ICE_CHECK_ALLOC(upper);
        for (char *c = upper; *c; c++)
            *c = (char)(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c);
        ice_http_add_header(&client->create_headers, "x-amz-storage-class", "%s", upper);
    }
    ice_buf_append(&client->create_headers, client->key_headers.data, client->key_headers.len);
    ICE_CHECK_ALLOC(!client->create_headers.failed && !client->key_headers.failed &&
                    !client->source_key_headers.failed);
    return ICE_OK;
}

static ice_status set_address(ice_s3_client *client, ice_error *err)
{
    static const char host_chars[] = "abcdefghijklmnopqrstuvwxyz0123456789-.";
    const ice_aws *aws = client->aws;
    const char *region = ice_aws_region(aws);
    const char *bucket = client->bucket;

    if (!*bucket || strpbrk(bucket, "@:"))
        return ice_error_set(err, ICE_INVALID, "an S3 location must be like s3://bucket/key");
    if (ice_ends_with(bucket, "--x-s3") || ice_ends_with(bucket, ".mrap"))
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "directory buckets and multi-region access points are not supported");
    ICE_CHECK(ice_aws_find_endpoint(&client->endpoint, &client->arena, aws, "s3", err));
    if (ice_text_equal(client->endpoint.url, "https://s3.amazonaws.com"))
        client->endpoint = (ice_aws_endpoint){0};

    /* AWS's certificates don't cover a bucket with dots in its name. */
    bool by_path = client->endpoint.url
                       ? !ice_aws_flag(aws, "s3.force-virtual-addressing", NULL, false)
                       : strchr(bucket, '.') != NULL;
    client->path_style = bucket[strspn(bucket, host_chars)] ||
                         ice_aws_flag(aws, "s3.path-style-access", "path.style.access", by_path);
    (void)snprintf(client->region, sizeof client->region, "%s", region ? region : "us-east-1");
    client->lists_v1 = ice_text_equal(ice_aws_setting(aws, NULL, "list.version"), "1");
    client->deletes_singly = !ice_aws_flag(aws, NULL, "multiobjectdelete.enable", true);
    client->usual_part_bytes = ICE_S3_PART_BYTES;
    client->exclusive_support = client->endpoint.url ? 0 : 1;
    return ICE_OK;
}

static ice_status renew_vended(json_object **out, void *context, ice_error *err)
{
    const ice_s3_client *client = context;
    return client->settings->vend(out, client->settings->vend_context, client->first_uri, true,
                                  err);
}

static ice_status client_new(ice_s3_client **out, const ice_storage_settings *settings,
                             const char *uri, json_object *vended, ice_error *err)
{
    ice_slice bucket = ice_uri_split(uri).authority;
    ice_s3_client *client = malloc(sizeof *client);
    ice_status rc;

    ICE_CHECK_ALLOC(client);
    *client = (ice_s3_client){
        .settings = settings, .vended = json_object_get(vended), .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&client->part_places, 0, (unsigned)ice_runtime_jobs(settings->runtime));
    ICE_TRY_ALLOC(client->bucket = ice_arena_copy(&client->arena, bucket.data, bucket.len));
    ICE_TRY_ALLOC(client->first_uri = ice_arena_strdup(&client->arena, uri));

    ice_aws_options options = {.runtime = settings->runtime,
                               .config = settings->config,
                               .catalog = settings->catalog,
                               .service = "s3",
                               .bucket = follows_hadoop(client) ? client->bucket : NULL,
                               .vended = vended,
                               .renew = renew_vended,
                               .context = client};
    ICE_TRY(ice_aws_new(&client->aws, &options, err));
    ICE_TRY(set_address(client, err));
    ICE_TRY(set_headers(client, err));
    ICE_TRY(ice_aws_new_http(&client->http, client->aws, err));
    *out = client;
    client = NULL;
done:
    client_free(client);
    return rc;
}

ice_status ice_s3_find_client(ice_s3_client **out, ice_store *store, const char *uri,
                              ice_error *err)
{
    s3_store *state = store->state;
    const ice_storage_settings *settings = &state->settings;
    json_object *vended = NULL;
    ice_status rc = ICE_OK;

    if (settings->vend)
        ICE_CHECK(settings->vend(&vended, settings->vend_context, uri, false, err));
    const char *scope = ice_json_string(vended, ICE_VENDED_SCOPE);

    pthread_mutex_lock(&state->lock);
    ice_map_entry *entry = ice_map_insert(&state->clients, ice_slice_of(scope ? scope : ""), NULL);
    ICE_TRY_ALLOC(entry);
    *out = entry->value;
    if (!*out) {
        ICE_TRY(client_new(out, settings, uri, vended, err));
        entry->value = *out;
    }
done:
    json_object_put(vended);
    pthread_mutex_unlock(&state->lock);
    return rc;
}
