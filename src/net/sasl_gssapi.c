/* Kerberos as a SASL mechanism (RFC 4752). Cyrus SASL's takes only a host name and guesses the
 * realm, where Hadoop's settings give the whole principal. */
#include <gssapi/gssapi_krb5.h>

#include "net/sasl.h"

enum {
    MAX_MESSAGE = 0xffffff
};

typedef struct gssapi {
    ice_sasl sasl;
    gss_cred_id_t credentials;
    gss_name_t service;
    gss_ctx_id_t context;
    bool established;
    ice_sasl_level least;
} gssapi;

static gss_buffer_desc buffer_of(ice_slice bytes)
{
    return (gss_buffer_desc){bytes.len, (void *)bytes.data};
}

static void move_buffer(ice_buf *out, gss_buffer_desc *buffer)
{
    OM_uint32 minor = 0;
    ice_buf_append(out, buffer->value, buffer->length);
    gss_release_buffer(&minor, buffer);
}

static ice_status failure(ice_status status, OM_uint32 major, OM_uint32 minor, ice_error *err)
{
    gss_buffer_desc text = {0};
    OM_uint32 ignored = 0;
    OM_uint32 position = 0;

    gss_display_status(&ignored, minor ? minor : major, minor ? GSS_C_MECH_CODE : GSS_C_GSS_CODE,
                       GSS_C_NO_OID, &position, &text);
    ice_error_format(err, status, "Kerberos failed with the server: %.*s", (int)text.length,
                     text.value ? (const char *)text.value : "");
    gss_release_buffer(&ignored, &text);
    return status;
}

static ice_status wrap(ice_buf *out, ice_sasl *sasl, ice_slice plain, ice_error *err)
{
    gss_buffer_desc input = buffer_of(plain);
    gss_buffer_desc output = {0};
    OM_uint32 minor = 0;

    OM_uint32 major = gss_wrap(&minor, ((gssapi *)sasl)->context, sasl->level == ICE_SASL_PRIVACY,
                               GSS_C_QOP_DEFAULT, &input, NULL, &output);
    move_buffer(out, &output);
    return major == GSS_S_COMPLETE ? ICE_OK : failure(ICE_IO, major, minor, err);
}

static ice_status unwrap(ice_buf *out, ice_sasl *sasl, ice_slice wrapped, ice_error *err)
{
    gss_buffer_desc input = buffer_of(wrapped);
    gss_buffer_desc output = {0};
    OM_uint32 minor = 0;
    int encrypted = 0;

    OM_uint32 major =
        gss_unwrap(&minor, ((gssapi *)sasl)->context, &input, &output, &encrypted, NULL);
    move_buffer(out, &output);
    if (major != GSS_S_COMPLETE)
        return failure(ICE_IO, major, minor, err);
    return encrypted || sasl->level != ICE_SASL_PRIVACY ? ICE_OK
                                                        : ice_sasl_too_weak(sasl->level, err);
}

static ice_status establish(ice_buf *out, gssapi *state, ice_slice challenge, ice_error *err)
{
    const OM_uint32 wanted =
        GSS_C_MUTUAL_FLAG | GSS_C_SEQUENCE_FLAG | GSS_C_INTEG_FLAG | GSS_C_CONF_FLAG;
    gss_buffer_desc input = buffer_of(challenge);
    gss_buffer_desc output = {0};
    OM_uint32 minor = 0;

    OM_uint32 major = gss_init_sec_context(
        &minor, state->credentials, &state->context, state->service, gss_mech_krb5, wanted, 0,
        GSS_C_NO_CHANNEL_BINDINGS, &input, NULL, &output, NULL, NULL);
    move_buffer(out, &output);
    state->established = major == GSS_S_COMPLETE;
    return GSS_ERROR(major) ? failure(ICE_DENIED, major, minor, err) : ICE_OK;
}

/* The offer and our answer are a bit for each level, then the largest message in three bytes. */
static ice_status choose_level(ice_buf *out, gssapi *state, ice_slice challenge, ice_error *err)
{
    ice_sasl *sasl = &state->sasl;
    OM_uint32 minor = 0;
    OM_uint32 max_plain = 0;
    uint8_t answer[4];

    ICE_CHECK(unwrap(out, sasl, challenge, err));
    ICE_CHECK(ice_buf_check(out, err));
    const unsigned offered = out->len == sizeof(answer) ? out->data[0] & 7U : 0;
    if (!(offered >> state->least))
        return ice_sasl_too_weak(state->least, err);
    const ice_sasl_level level = offered & 4   ? ICE_SASL_PRIVACY
                                 : offered & 2 ? ICE_SASL_INTEGRITY
                                               : ICE_SASL_AUTHENTICATION;
    gss_wrap_size_limit(&minor, state->context, level == ICE_SASL_PRIVACY, GSS_C_QOP_DEFAULT,
                        (OM_uint32)ice_big_endian_load(out->data + 1, 3), &max_plain);

    answer[0] = (uint8_t)(1U << level);
    ice_big_endian_store(answer + 1, level == ICE_SASL_AUTHENTICATION ? 0 : MAX_MESSAGE, 3);
    out->len = 0;
    ICE_CHECK(wrap(out, sasl, (ice_slice){answer, sizeof(answer)}, err));
    sasl->level = level;
    sasl->max_plain = max_plain;
    sasl->complete = true;
    return ICE_OK;
}

static ice_status step(ice_buf *out, ice_sasl *sasl, ice_slice challenge, ice_error *err)
{
    gssapi *state = (gssapi *)sasl;
    return state->established ? choose_level(out, state, challenge, err)
                              : establish(out, state, challenge, err);
}

static void free_gssapi(ice_sasl *sasl)
{
    gssapi *state = (gssapi *)sasl;
    OM_uint32 minor = 0;

    gss_delete_sec_context(&minor, &state->context, GSS_C_NO_BUFFER);
    gss_release_name(&minor, &state->service);
    gss_release_cred(&minor, &state->credentials);
    free(state);
}

ice_status ice_sasl_new_gssapi(ice_sasl **out, ice_kerberos *kerberos, const char *service,
                               ice_sasl_level least, ice_error *err)
{
    static const ice_sasl_mechanism mechanism = {step, wrap, unwrap, free_gssapi};
    gss_buffer_desc name = buffer_of(ice_slice_of(service));
    OM_uint32 minor = 0;

    gssapi *state = malloc(sizeof(*state));
    ICE_CHECK_ALLOC(state);
    *state = (gssapi){.sasl.mechanism = &mechanism, .least = least};
    *out = &state->sasl;
    ICE_CHECK(ice_kerberos_acquire(&state->credentials, kerberos, service, err));
    OM_uint32 major = gss_import_name(&minor, &name, GSS_KRB5_NT_PRINCIPAL_NAME, &state->service);
    return GSS_ERROR(major) ? failure(ICE_DENIED, major, minor, err) : ICE_OK;
}
