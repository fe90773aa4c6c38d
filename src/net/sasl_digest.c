/* DIGEST-MD5, from Cyrus SASL. Hadoop proves block tokens and delegation tokens with it. */
#include <sasl/sasl.h>

#include "net/sasl.h"

enum {
    MAX_MESSAGE = 0xffffff,
    MAX_STRENGTH = 256,
};

typedef struct digest {
    ice_sasl sasl;
    sasl_conn_t *connection;
    ice_sasl_level least;
    ice_buf user;
    ice_buf password;
} digest;

/* Cyrus's handshakes share state, and its own locks are no-ops unless the whole process replaces
 * them. Wrapping touches only the one connection. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static bool library_is_ready;

static ice_status failure(const digest *state, int code, ice_status status, ice_error *err)
{
    if (code == SASL_TOOWEAK)
        return ice_sasl_too_weak(state->least, err);
    if (code == SASL_NOMECH)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "Cyrus SASL has no DIGEST-MD5 plugin; install libsasl2-modules");
    return ice_error_set(err, status, "DIGEST-MD5 failed: %s", sasl_errstring(code, NULL, NULL));
}

static void answer_prompts(digest *state, sasl_interact_t *prompt)
{
    for (; prompt && prompt->id != SASL_CB_LIST_END; prompt++) {
        const char *text = prompt->id == SASL_CB_AUTHNAME ? ice_buf_text(&state->user)
                           : prompt->id == SASL_CB_PASS   ? ice_buf_text(&state->password)
                                                          : "";
        prompt->result = text;
        prompt->len = (unsigned)strlen(text);
    }
}

static ice_status step(ice_buf *out, ice_sasl *sasl, ice_slice challenge, ice_error *err)
{
    digest *state = (digest *)sasl;
    sasl_interact_t *prompts = NULL;
    const char *response = NULL;
    unsigned len = 0;
    int code = SASL_INTERACT;

    pthread_mutex_lock(&library_lock);
    while (code == SASL_INTERACT) {
        answer_prompts(state, prompts);
        code = sasl_client_step(state->connection, (const char *)challenge.data,
                                (unsigned)challenge.len, &prompts, &response, &len);
    }
    pthread_mutex_unlock(&library_lock);
    if (code != SASL_OK && code != SASL_CONTINUE)
        return failure(state, code, ICE_DENIED, err);
    ice_buf_append(out, response, len);
    if (code == SASL_CONTINUE)
        return ICE_OK;

    const void *strength = NULL;
    const void *max_plain = NULL;
    code = sasl_getprop(state->connection, SASL_SSF, &strength);
    if (code == SASL_OK)
        code = sasl_getprop(state->connection, SASL_MAXOUTBUF, &max_plain);
    if (code != SASL_OK)
        return failure(state, code, ICE_DENIED, err);
    sasl->level =
        (ice_sasl_level)ICE_MIN(*(const sasl_ssf_t *)strength, (sasl_ssf_t)ICE_SASL_PRIVACY);
    sasl->max_plain = *(const unsigned *)max_plain;
    sasl->complete = sasl->level >= state->least;
    return sasl->complete ? ICE_OK : ice_sasl_too_weak(state->least, err);
}

/* Cyrus puts a length before each message, which is the framing's business here. */
static ice_status wrap(ice_buf *out, ice_sasl *sasl, ice_slice plain, ice_error *err)
{
    digest *state = (digest *)sasl;
    const char *wrapped = NULL;
    unsigned len = 0;

    int code = sasl_encode(state->connection, (const char *)plain.data, (unsigned)plain.len,
                           &wrapped, &len);
    if (code != SASL_OK || len < 4)
        return failure(state, code, ICE_IO, err);
    ice_buf_append(out, wrapped + 4, len - 4);
    return ICE_OK;
}

static ice_status unwrap(ice_buf *out, ice_sasl *sasl, ice_slice wrapped, ice_error *err)
{
    digest *state = (digest *)sasl;
    const char *plain = NULL;
    unsigned len = 0;

    ice_buf_big_endian(out, wrapped.len, 4);
    ice_buf_append(out, wrapped.data, wrapped.len);
    ICE_CHECK(ice_buf_check(out, err));
    int code =
        sasl_decode(state->connection, (const char *)out->data, (unsigned)out->len, &plain, &len);
    if (code != SASL_OK)
        return failure(state, code, ICE_IO, err);
    out->len = 0;
    ice_buf_append(out, plain, len);
    return ICE_OK;
}

static void free_digest(ice_sasl *sasl)
{
    digest *state = (digest *)sasl;

    pthread_mutex_lock(&library_lock);
    sasl_dispose(&state->connection);
    pthread_mutex_unlock(&library_lock);
    ice_buf_clear(&state->user);
    ice_buf_clear(&state->password);
    free(state);
}

static int start(digest *state, const char *protocol, const char *server)
{
    /* Without functions, so that the answers are asked for as prompts. */
    static const sasl_callback_t callbacks[] = {{.id = SASL_CB_AUTHNAME},
                                                {.id = SASL_CB_USER},
                                                {.id = SASL_CB_PASS},
                                                {.id = SASL_CB_GETREALM},
                                                {.id = SASL_CB_LIST_END}};
    const sasl_security_properties_t properties = {.max_ssf = MAX_STRENGTH,
                                                   .maxbufsize = MAX_MESSAGE};
    sasl_interact_t *prompts = NULL;

    int code = library_is_ready ? SASL_OK : sasl_client_init(NULL);
    library_is_ready = code == SASL_OK;
    if (code == SASL_OK)
        code = sasl_client_new(protocol, server, NULL, NULL, callbacks, 0, &state->connection);
    if (code == SASL_OK)
        code = sasl_setprop(state->connection, SASL_SEC_PROPS, &properties);
    if (code == SASL_OK)
        code = sasl_client_start(state->connection, "DIGEST-MD5", &prompts, NULL, NULL, NULL);
    return code;
}

ice_status ice_sasl_new_digest(ice_sasl **out, const char *user, ice_slice secret,
                               const char *protocol, const char *server, ice_sasl_level least,
                               ice_error *err)
{
    static const ice_sasl_mechanism mechanism = {step, wrap, unwrap, free_digest};

    digest *state = malloc(sizeof(*state));
    ICE_CHECK_ALLOC(state);
    *state = (digest){.sasl.mechanism = &mechanism, .least = least};
    *out = &state->sasl;
    ice_buf_puts(&state->user, user);
    ice_sasl_base64(&state->password, secret);
    ICE_CHECK_ALLOC(!state->user.failed && !state->password.failed);

    pthread_mutex_lock(&library_lock);
    int code = start(state, protocol, server);
    pthread_mutex_unlock(&library_lock);
    return code == SASL_OK || code == SASL_CONTINUE ? ICE_OK
                                                    : failure(state, code, ICE_DENIED, err);
}
