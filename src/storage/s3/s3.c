/* The S3 back end, and its calls on many objects: listing and deleting. */
#include "storage/s3/s3.h"

#include "base/map.h"

enum {
    DELETE_BATCH = 1000
};

typedef struct {
    ice_s3_client *client;
    const char *folder;
    const char *prefix; /* its key, with a slash unless empty */
    bool recursive;
    ice_list_fn visit;
    void *context;
    bool v1;
    ice_buf position; /* a token or, in version 1, a key; empty at the start and the end */
    ice_buf uri;
} listing;

static const char *folder_prefix(ice_arena *arena, const char *folder)
{
    const char *key = ice_s3_key(folder);
    return ice_arena_printf(arena, "%s%s", key, !*key || ice_ends_with(key, "/") ? "" : "/");
}

static ice_status request_page(ice_s3_call *call, listing *list, ice_error *err)
{
    *call = (ice_s3_call){.method = "GET", .answer = "ListBucketResult"};
    ice_http_add_parameter(&call->query, 0, "prefix", list->prefix);
    ice_http_add_parameter(&call->query, '&', "encoding-type", "url");
    if (!list->recursive)
        ice_http_add_parameter(&call->query, '&', "delimiter", "/");
    if (!list->v1)
        ice_http_add_parameter(&call->query, '&', "list-type", "2");
    if (list->position.len)
        ice_http_add_parameter(&call->query, '&', list->v1 ? "marker" : "continuation-token",
                               ice_buf_text(&list->position));
    ice_status rc = ice_s3_send(call, list->client, err);

    int http = call->reply.status;
    if (rc == ICE_OK || list->v1 || list->position.len ||
        (http != 400 && http != 405 && http != 501))
        return rc;
    ice_s3_call_clear(call);
    list->v1 = true;
    ICE_CHECK(request_page(call, list, err));
    list->client->lists_v1 = true;
    return ICE_OK;
}

static ice_status visit_entry(listing *list, const ice_xml *entry, const char *key, ice_error *err)
{
    ice_file_info info = {.is_folder = strcmp(entry->name, "CommonPrefixes") == 0};
    const char *size = ice_xml_text(entry, "Size");

    if (!ice_starts_with(key, list->prefix))
        return ice_error_set(err, ICE_IO, "the server listed an object from outside the folder");
    const char *name = key + strlen(list->prefix);
    if (!info.is_folder) {
        if (!*name || ice_ends_with(name, "/")) /* stands for a folder */
            return ICE_OK;
        info.modified_ms = ice_aws_parse_time(ice_xml_text(entry, "LastModified"));
        if (!size || !ice_text_to_int(&info.size, size) || info.modified_ms == 0)
            return ice_error_set(err, ICE_IO, "the server listed %s without its size or time", key);
    }
    list->uri.len = 0;
    ice_buf_printf(&list->uri, "%s%s%s", list->folder, ice_ends_with(list->folder, "/") ? "" : "/",
                   name);
    ICE_CHECK(ice_buf_check(&list->uri, err));
    list->uri.len -= info.is_folder && ice_ends_with(name, "/");
    return list->visit(list->context, ice_buf_text(&list->uri), &info, err);
}

/* XML cannot hold every key, so a server that knows how sends them encoded, as in a form. */
static ice_status read_key(const char **out, ice_s3_call *page, bool encoded, const char *text,
                           ice_error *err)
{
    *out = text;
    if (!text || !encoded)
        return ICE_OK;
    char *key = ice_arena_strdup(&page->arena, text);
    ICE_CHECK_ALLOC(*out = key);
    size_t len = ice_http_unescape(key);
    if (len != strlen(key)) /* it would pass for a shorter key, which may be another object's */
        return ice_error_set(err, ICE_UNSUPPORTED, "the key %s holds a NUL", text);
    return ICE_OK;
}

static ice_status visit_page(listing *list, ice_s3_call *call, ice_error *err)
{
    const ice_xml *page = call->xml;
    bool encoded = ice_text_equal(ice_xml_text(page, "EncodingType"), "url");
    const char *last = NULL;

    for (const ice_xml *entry = page->children; entry; entry = entry->next) {
        const char *key = strcmp(entry->name, "Contents") == 0 ? ice_xml_text(entry, "Key")
                          : strcmp(entry->name, "CommonPrefixes") == 0
                              ? ice_xml_text(entry, "Prefix")
                              : NULL;
        if (!key)
            continue;
        ICE_CHECK(read_key(&key, call, encoded, key, err));
        ICE_CHECK(visit_entry(list, entry, key, err));
        last = !last || strcmp(key, last) > 0 ? key : last;
    }
    if (!ice_text_equal(ice_xml_text(page, "IsTruncated"), "true")) {
        list->position.len = 0;
        return ICE_OK;
    }

    /* A server that knows only version 1 may answer in it without complaint. */
    const char *next = ice_xml_text(page, "NextContinuationToken");
    list->v1 |= !next || !*next;
    if (list->v1)
        ICE_CHECK(read_key(&next, call, encoded, ice_xml_text(page, "NextMarker"), err));
    if (!next || !*next)
        next = last;
    if (!next || strcmp(next, ice_buf_text(&list->position)) == 0)
        return ice_error_set(err, ICE_IO, "the server cut the listing short");
    list->position.len = 0;
    ice_buf_puts(&list->position, next);
    return ice_buf_check(&list->position, err);
}

static ice_status s3_list(ice_store *store, const char *folder, bool recursive, ice_list_fn visit,
                          void *context, ice_error *err)
{
    listing list = {.folder = folder, .recursive = recursive, .visit = visit, .context = context};
    ice_s3_call call = {0};
    ice_arena arena = {0};
    ice_status rc;

    ICE_TRY(ice_s3_find_client(&list.client, store, folder, err));
    ICE_TRY_ALLOC(list.prefix = folder_prefix(&arena, folder));
    list.v1 = list.client->lists_v1;
    do {
        ice_s3_call_clear(&call);
        ICE_TRY(ice_runtime_check(store->runtime, err));
        ICE_TRY(request_page(&call, &list, err));
        ICE_TRY(visit_page(&list, &call, err));
    } while (list.position.len);
done:
    ice_s3_call_clear(&call);
    ice_buf_clear(&list.position);
    ice_buf_clear(&list.uri);
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_s3_delete_key(ice_s3_client *client, const char *key, ice_error *err)
{
    ice_s3_call call = {.method = "DELETE", .key = key};
    ice_status rc = ice_s3_send(&call, client, err);
    ice_s3_call_clear(&call);
    return rc == ICE_NO_FILE ? ICE_OK : rc;
}

/* Sets `failed` for all but those that the server confirms. */
static ice_status delete_batch(ice_s3_client *client, const char *const *uris, size_t count,
                               bool *failed, ice_error *err)
{
    ice_s3_call call = {.method = "POST", .answer = "DeleteResult"};
    ice_buf body = {0};
    ice_map refused = {0};
    ice_status rc;

    ice_buf_puts(&body, "<Delete><Quiet>true</Quiet>");
    for (size_t i = 0; i < count; i++) {
        failed[i] = true;
        ice_buf_puts(&body, "<Object>");
        ice_xml_put(&body, "Key", ice_s3_key(uris[i]));
        ice_buf_puts(&body, "</Object>");
    }
    ice_buf_puts(&body, "</Delete>");
    ICE_TRY(ice_buf_check(&body, err));
    call.body = ice_buf_slice(&body);
    ice_buf_puts(&call.query, "delete");
    ice_http_add_header(&call.headers, "Content-Type", "application/xml");
    rc = ice_s3_send(&call, client, err);
    if (rc == ICE_UNSUPPORTED || call.reply.status == 405)
        client->deletes_singly = true;
    ICE_TRY(rc);

    for (const ice_xml *entry = call.xml->children; entry; entry = entry->next) {
        const char *key = ice_xml_text(entry, "Key");
        if (key && strcmp(entry->name, "Error") == 0)
            ICE_TRY_ALLOC(ice_map_insert(&refused, ice_slice_of(key), NULL));
    }
    for (size_t i = 0; i < count; i++)
        failed[i] = ice_map_find(&refused, ice_slice_of(ice_s3_key(uris[i]))) != NULL;
done:
    ice_map_clear(&refused);
    ice_buf_clear(&body);
    ice_s3_call_clear(&call);
    return rc;
}

/* What a batch leaves is deleted one by one, which retries it and names any lasting failure. */
static ice_status remove_with(ice_s3_client *client, const char *const *uris, size_t count,
                              bool *failed, ice_error *err)
{
    ice_status first = ICE_OK;

    ice_s3_forget_witness(client);
    if (count > 1 && !client->deletes_singly) {
        ice_status rc = delete_batch(client, uris, count, failed, err);
        if (rc != ICE_OK && !client->deletes_singly)
            return rc;
    }
    for (size_t i = 0; i < count && first != ICE_IO && first != ICE_CANCELLED; i++) {
        if (!failed[i])
            continue;
        ice_status rc = ice_s3_delete_key(client, ice_s3_key(uris[i]), first ? NULL : err);
        failed[i] = rc != ICE_OK;
        first = first ? first : rc;
    }
    return first;
}

static ice_status s3_remove(ice_store *store, const char *const *uris, size_t count, bool *failed,
                            ice_error *err)
{
    ice_status first = ICE_OK;

    for (size_t i = 0; i < count; i++)
        failed[i] = true;
    for (size_t start = 0, end; start < count; start = end) {
        ice_s3_client *client;
        ice_s3_client *next;
        ICE_CHECK(ice_s3_find_client(&client, store, uris[start], err));
        for (end = start + 1; end < count; end++) {
            ICE_CHECK(ice_s3_find_client(&next, store, uris[end], err));
            if (next != client)
                break;
        }
        ice_status rc =
            remove_with(client, uris + start, end - start, failed + start, first ? NULL : err);
        first = first ? first : rc;
    }
    return first;
}

ice_status ice_s3_abort_upload(ice_s3_client *client, const char *key, const char *upload_id,
                               ice_error *err)
{
    ice_s3_call call = {.method = "DELETE", .key = key};

    ice_http_add_parameter(&call.query, 0, "uploadId", upload_id);
    ice_status rc = ice_s3_send(&call, client, err);
    if (ice_text_equal(call.code, "NoSuchUpload"))
        rc = ICE_OK;
    ice_s3_call_clear(&call);
    return rc;
}

static ice_status s3_abort_uploads(int64_t *count, ice_store *store, const char *folder,
                                   int64_t before_ms, bool dry_run, ice_error *err)
{
    ice_s3_call call = {0};
    ice_arena arena = {0};
    const char *prefix = folder_prefix(&arena, folder);
    ice_buf position = {0};
    ice_s3_client *client;
    ice_status rc;

    *count = 0;
    ICE_TRY_ALLOC(prefix);
    ICE_TRY(ice_s3_find_client(&client, store, folder, err));
    for (;;) {
        ice_s3_call_clear(&call);
        call = (ice_s3_call){.method = "GET", .answer = "ListMultipartUploadsResult"};
        ice_buf_printf(&call.query, "uploads%s", ice_buf_text(&position));
        ice_http_add_parameter(&call.query, '&', "prefix", prefix);
        ICE_TRY(ice_s3_send(&call, client, err));

        for (const ice_xml *entry = call.xml->children; entry; entry = entry->next) {
            const char *key = ice_xml_text(entry, "Key");
            const char *id = ice_xml_text(entry, "UploadId");
            int64_t began_ms = ice_aws_parse_time(ice_xml_text(entry, "Initiated"));
            if (!key || !id || !*id || !ice_starts_with(key, prefix) || began_ms == 0 ||
                began_ms >= before_ms)
                continue;
            if (!dry_run)
                ICE_TRY(ice_s3_abort_upload(client, key, id, err));
            ++*count;
        }
        if (!ice_text_equal(ice_xml_text(call.xml, "IsTruncated"), "true"))
            break;
        const char *key = ice_xml_text(call.xml, "NextKeyMarker");
        const char *id = ice_xml_text(call.xml, "NextUploadIdMarker");
        const char *before = ice_arena_text(&arena, &position);
        position.len = 0;
        ice_http_add_parameter(&position, '&', "key-marker", key ? key : "");
        ice_http_add_parameter(&position, '&', "upload-id-marker", id ? id : "");
        ICE_TRY_ALLOC(before && !position.failed);
        if (strcmp(before, ice_buf_text(&position)) == 0)
            ICE_FAIL(ICE_IO, "the server cut the list of uploads short");
    }
done:
    ice_s3_call_clear(&call);
    ice_buf_clear(&position);
    ice_arena_clear(&arena);
    return rc;
}

const ice_storage_backend ice_s3_backend = {
    .connect = ice_s3_connect,
    .disconnect = ice_s3_disconnect,
    .stat = ice_s3_stat,
    .list = s3_list,
    .remove = s3_remove,
    .delete_batch = DELETE_BATCH,
    .open = ice_s3_open,
    .read = ice_s3_read,
    .close_input = ice_s3_close_input,
    .create = ice_s3_create,
    .write = ice_s3_write,
    .commit = ice_s3_commit,
    .close_output = ice_s3_close_output,
    .read_size = 16 << 20,
    .read_all = ice_s3_read_all,
    .copy = ice_s3_copy,
    .rely = ice_s3_rely,
    .checksum = ice_s3_checksum,
    .abort_uploads = s3_abort_uploads,
};
