#include "storage/hdfs/token.h"

#include <errno.h>
#include <stdio.h>

#include "codec/protobuf.h"

#define VARIABLE "HADOOP_TOKEN_FILE_LOCATION"

enum {
    MAX_FILE = 4 << 20,
    FORMAT_WRITABLE = 0,
    FORMAT_PROTOBUF = 1,
};

typedef struct token_search {
    ice_hdfs_token found;
    ice_names services; /* the names under which the cluster's token may be filed */
} token_search;

static void consider(token_search *search, ice_hdfs_token token, ice_slice kind, ice_slice service)
{
    for (size_t i = 0; i < search->services.count; i++)
        if (ice_slice_equal(kind, ice_slice_of("HDFS_DELEGATION_TOKEN")) &&
            ice_slice_equal(service, ice_slice_of(search->services.items[i])))
            search->found = token;
}

/* Hadoop's own variable-length integer: one byte, or a byte that says how many follow. */
static uint64_t take_count(ice_cursor *in)
{
    ice_slice first = ice_cursor_take(in, 1);
    if (!first.len || first.data[0] < 0x80)
        return first.len ? first.data[0] : 0;
    if (first.data[0] < 0x88 || first.data[0] > 0x8f) {
        ice_cursor_fail(in);
        return 0;
    }
    ice_slice rest = ice_cursor_take(in, 0x90U - first.data[0]);
    return ice_big_endian_load(rest.data, rest.len);
}

static bool search_writable(token_search *search, ice_cursor *in)
{
    for (uint64_t left = take_count(in); left > 0 && !in->bad; left--) {
        ice_slice fields[5]; /* alias, identifier, password, kind and service */
        for (size_t i = 0; i < ICE_COUNT(fields); i++)
            fields[i] = ice_cursor_take(in, take_count(in));
        consider(search, (ice_hdfs_token){fields[1], fields[2]}, fields[3], fields[4]);
    }
    return !in->bad;
}

static bool search_protobuf(token_search *search, ice_cursor *in)
{
    ice_cursor entries = ice_cursor_of(ice_proto_delimited(in));
    for (ice_proto_value entry; ice_proto_next(&entry, &entries, 1);) {
        ice_slice token = ice_proto_bytes(entry.bytes, 2);
        consider(search, (ice_hdfs_token){ice_proto_bytes(token, 1), ice_proto_bytes(token, 2)},
                 ice_proto_bytes(token, 3), ice_proto_bytes(token, 4));
    }
    return !in->bad && !entries.bad;
}

static ice_status name_services(ice_names *out, ice_hdfs_site *site, ice_error *err)
{
    const char *name = ice_arena_printf(&site->arena, "ha-hdfs:%s", site->authority);
    ICE_CHECK_ALLOC(name && ICE_VEC_PUSH(out, name));
    for (size_t i = 0; i < site->namenodes.count; i++) {
        const ice_address *address = &site->namenodes.items[i];
        const ice_address numeric = ice_address_look_up(address, false);
        name = ice_arena_strdup(&site->arena, numeric.text);
        ICE_CHECK_ALLOC(name && ICE_VEC_PUSH(out, name) && ICE_VEC_PUSH(out, address->text));
    }
    return ICE_OK;
}

ice_status ice_hdfs_token_find(ice_hdfs_token *out, ice_hdfs_site *site, ice_error *err)
{
    const char *path = getenv(VARIABLE);
    token_search search = {0};
    ice_status rc;

    *out = search.found;
    if (!path || !*path)
        return ICE_OK;
    FILE *file = fopen(path, "re");
    if (!file)
        return ice_error_set(err, ICE_DENIED, "cannot open %s, which " VARIABLE " names: %s", path,
                             strerror(errno));
    uint8_t *bytes = malloc(MAX_FILE);
    ICE_TRY_ALLOC(bytes);
    const size_t len = fread(bytes, 1, MAX_FILE, file);
    const uint8_t *kept = ice_arena_copy(&site->arena, bytes, len);
    ICE_TRY_ALLOC(kept);
    ICE_TRY(name_services(&search.services, site, err));

    ice_cursor in = ice_cursor_of((ice_slice){kept, len});
    const bool has_magic = ice_slice_equal(ice_cursor_take(&in, 4), ice_slice_of("HDTS"));
    const uint64_t format = ice_cursor_varint(&in);
    if (!has_magic || !((format == FORMAT_WRITABLE && search_writable(&search, &in)) ||
                        (format == FORMAT_PROTOBUF && search_protobuf(&search, &in))))
        ICE_FAIL(ICE_DENIED, "%s, which " VARIABLE " names, is not a file of Hadoop tokens", path);
    *out = search.found;
done:
    ICE_VEC_CLEAR(&search.services);
    free(bytes);
    (void)fclose(file);
    return rc;
}

ice_status ice_hdfs_token_prove(ice_sasl **out, ice_hdfs_token token, const char *protocol,
                                const char *server, ice_sasl_level least, ice_error *err)
{
    ice_buf user = {0};
    ice_sasl_base64(&user, token.identifier);
    const char *name = ice_buf_text(&user);
    ice_status rc =
        user.failed ? ice_error_no_memory(err)
                    : ice_sasl_new_digest(out, name, token.password, protocol, server, least, err);
    ice_buf_clear(&user);
    return rc;
}
