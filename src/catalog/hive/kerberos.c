#include "catalog/hive/kerberos.h"

enum {
    STATUS_START = 1,
    STATUS_OK = 2,
    STATUS_BAD = 3,
    STATUS_ERROR = 4,
    STATUS_COMPLETE = 5,
    MAX_TOKEN = 1 << 20,
};

static ice_status send_token(ice_socket *socket, uint8_t status, ice_slice token, ice_error *err)
{
    uint8_t head[5] = {status};
    ice_big_endian_store(head + 1, token.len, 4);
    return ice_socket_write_both(socket, (ice_slice){head, sizeof(head)}, token, err);
}

static ice_status receive_token(ice_buf *out, uint8_t *status, ice_socket *socket,
                                const char *principal, ice_error *err)
{
    out->len = 0;
    ice_status rc = ice_socket_read(status, socket, 1, err);
    if (rc == ICE_OK && (*status < STATUS_OK || *status > STATUS_COMPLETE))
        rc = ice_error_set(err, ICE_IO, "it does not answer as a secured metastore does");
    if (rc == ICE_IO)
        ice_error_append(err, " (if it is not secured, unset hive.metastore.sasl.enabled)");
    ICE_CHECK(rc);
    ICE_CHECK(ice_socket_append_frame(out, socket, MAX_TOKEN, err));
    if (*status == STATUS_BAD || *status == STATUS_ERROR)
        return ice_error_set(err, ICE_DENIED,
                             "it rejected our ticket for %s (%.200s); check "
                             "hive.metastore.kerberos.principal, and that the clocks agree",
                             principal, ice_buf_text(out));
    return ICE_OK;
}

static ice_status find_principal(const char **out, ice_arena *arena, const ice_hive_client *client,
                                 const ice_address *address, ice_error *err)
{
    const ice_storage_settings *settings = &client->settings;
    const char *service =
        ice_config_catalog(settings->config, settings->catalog, "hive.kerberos-service-name");
    const char *pattern = ice_hadoop_text(settings, "hive.metastore.kerberos.principal");

    if (service || !pattern)
        pattern = ice_arena_printf(arena, "%s/_HOST", service ? service : "hive");
    ICE_CHECK_ALLOC(pattern && (*out = ice_hadoop_principal(arena, pattern, address)));
    return ICE_OK;
}

ice_status ice_hive_authenticate(ice_socket *socket, const ice_hive_client *client,
                                 const ice_address *address, ice_error *err)
{
    const char *principal = NULL;
    ice_arena arena = {0};
    ice_sasl *sasl = NULL;
    ice_buf challenge = {0};
    ice_buf response = {0};
    ice_status rc;

    ICE_TRY(find_principal(&principal, &arena, client, address, err));
    ICE_TRY(ice_sasl_new_gssapi(&sasl, client->kerberos, principal, client->protection, err));
    ICE_TRY(send_token(socket, STATUS_START, ice_slice_of("GSSAPI"), err));
    for (uint8_t status = STATUS_OK; status != STATUS_COMPLETE;) {
        ICE_TRY(ice_sasl_step(&response, sasl, ice_buf_slice(&challenge), err));
        ICE_TRY(send_token(socket, sasl->complete ? STATUS_COMPLETE : STATUS_OK,
                           ice_buf_slice(&response), err));
        ICE_TRY(receive_token(&challenge, &status, socket, principal, err));
    }
    if (!sasl->complete)
        ICE_FAIL(ICE_DENIED, "it did not prove that it is %s", principal);
    ICE_TRY(ice_sasl_protect(socket, &sasl, &ice_sasl_length_framing, err));
done:
    ice_sasl_free(sasl);
    ice_buf_clear(&challenge);
    ice_buf_clear(&response);
    ice_arena_clear(&arena);
    return rc;
}
