/* DIGEST-MD5 (RFC 2831), with which Hadoop proves block tokens and delegation tokens. Every block
 * takes a handshake, and Debian 12's Cyrus plugin leaks 6 KB in each private one. */

/* Otherwise RC4 would need OpenSSL's legacy provider. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rc4.h>

#include "base/random.h"
#include "net/sasl.h"

enum {
    HASH_SIZE = 16,
    MAC_SIZE = 10,
    SEQUENCE_SIZE = 4,
    TRAILER_SIZE = 2 + SEQUENCE_SIZE, /* after the MAC: the version, which is 1, and the sequence */
    DEFAULT_MAX_MESSAGE = 65536,
    MAX_MESSAGE = 0xffffff,
};

static const char *const qualities[] = {"auth", "auth-int", "auth-conf"};

typedef struct direction {
    uint8_t signing_key[HASH_SIZE];
    RC4_KEY cipher;
    uint32_t sequence;
} direction;

typedef struct digest {
    ice_sasl sasl;
    ice_sasl_level least;
    ice_arena arena;
    const char *user;
    const char *password;
    const char *uri;
    const char *proof; /* what the server must answer; NULL until we have responded */
    direction sending;
    direction receiving;
    ice_buf scratch; /* stays failed if a hash could not be made */
} digest;

/* Hashes the scratch buffer and empties it. */
static void hash_scratch(uint8_t out[HASH_SIZE], digest *state)
{
    memset(out, 0, HASH_SIZE);
    if (!EVP_Digest(state->scratch.data, state->scratch.len, out, NULL, EVP_md5(), NULL))
        state->scratch.failed = true;
    state->scratch.len = 0;
}

/* A value from a list such as a=1,b="x,y"; NULL if absent. */
static const char *directive(digest *state, ice_slice list, const char *name)
{
    for (size_t at = 0, end = 0; at < list.len; at = end + 1) {
        bool quoted = false;
        for (end = at; end < list.len && (quoted || list.data[end] != ','); end++)
            quoted ^= list.data[end] == '"';
        size_t value = at + strlen(name) + 1;
        if (value > end || list.data[value - 1] != '=' ||
            memcmp(list.data + at, name, strlen(name)) != 0)
            continue;
        const size_t quote = end - value >= 2 && list.data[value] == '"';
        return ice_arena_copy(&state->arena, list.data + value + quote, end - value - 2 * quote);
    }
    return NULL;
}

static bool offers(const char *list, const char *item)
{
    while (list && *(list += strspn(list, ", "))) {
        const size_t len = strcspn(list, ", ");
        if (len == strlen(item) && memcmp(list, item, len) == 0)
            return true;
        list += len;
    }
    return false;
}

static void derive_keys(direction *out, digest *state, const uint8_t *session, const char *way)
{
    uint8_t sealing_key[HASH_SIZE];

    ice_buf_append(&state->scratch, session, HASH_SIZE);
    ice_buf_printf(&state->scratch, "Digest session key to %s signing key magic constant", way);
    hash_scratch(out->signing_key, state);
    ice_buf_append(&state->scratch, session, HASH_SIZE);
    ice_buf_printf(&state->scratch, "Digest H(A1) to %s sealing key magic constant", way);
    hash_scratch(sealing_key, state);
    RC4_set_key(&out->cipher, HASH_SIZE, sealing_key);
}

/* Ours has the method AUTHENTICATE, and the server's none. NULL when memory runs out. */
static const char *make_proof(digest *state, const uint8_t *session, const char *method,
                              const char *nonce, const char *own_nonce)
{
    const ice_sasl_level level = state->sasl.level;
    ice_buf *text = &state->scratch;
    uint8_t hash[HASH_SIZE];

    ice_buf_printf(text, "%s:%s", method, state->uri);
    if (level != ICE_SASL_AUTHENTICATION)
        ice_buf_printf(text, ":%032d", 0);
    hash_scratch(hash, state);
    ice_buf_hex(text, session, HASH_SIZE);
    ice_buf_printf(text, ":%s:00000001:%s:%s:", nonce, own_nonce, qualities[level]);
    ice_buf_hex(text, hash, HASH_SIZE);
    hash_scratch(hash, state);
    ice_buf_hex(text, hash, HASH_SIZE);
    const char *proof = ice_arena_text(&state->arena, text);
    text->len = 0;
    return proof;
}

static ice_status choose_level(digest *state, ice_slice challenge, ice_error *err)
{
    const char *offered = directive(state, challenge, "qop");
    const char *limit = directive(state, challenge, "maxbuf");
    int64_t max_message = DEFAULT_MAX_MESSAGE;

    if (limit && (!ice_text_to_int(&max_message, limit) || max_message < 64))
        return ice_error_set(err, ICE_IO, "it sent a malformed challenge");
    state->sasl.max_plain = (size_t)ICE_MIN(max_message, (int64_t)MAX_MESSAGE) - 32;
    if (offers(offered, qualities[ICE_SASL_PRIVACY]) &&
        offers(directive(state, challenge, "cipher"), "rc4"))
        state->sasl.level = ICE_SASL_PRIVACY;
    else if (offers(offered, qualities[ICE_SASL_INTEGRITY]))
        state->sasl.level = ICE_SASL_INTEGRITY;
    return state->sasl.level >= state->least ? ICE_OK : ice_sasl_too_weak(state->least, err);
}

static ice_status respond(ice_buf *out, digest *state, ice_slice challenge, ice_error *err)
{
    const char *realm = directive(state, challenge, "realm");
    const char *nonce = directive(state, challenge, "nonce");
    const ice_uuid_text own_nonce = ice_uuid_random();
    uint8_t session[HASH_SIZE];

    if (!realm || !nonce || strpbrk(realm, "\"\\") || strpbrk(nonce, "\"\\") ||
        strpbrk(state->user, "\"\\") || strpbrk(state->uri, "\"\\"))
        return ice_error_set(err, ICE_IO, "it sent a malformed challenge");
    ICE_CHECK(choose_level(state, challenge, err));

    ice_buf_printf(&state->scratch, "%s:%s:%s", state->user, realm, state->password);
    hash_scratch(session, state);
    ice_buf_append(&state->scratch, session, HASH_SIZE);
    ice_buf_printf(&state->scratch, ":%s:%s", nonce, own_nonce.text);
    hash_scratch(session, state);
    derive_keys(&state->sending, state, session, "client-to-server");
    derive_keys(&state->receiving, state, session, "server-to-client");
    const char *response = make_proof(state, session, "AUTHENTICATE", nonce, own_nonce.text);
    state->proof = make_proof(state, session, "", nonce, own_nonce.text);
    if (!response || !state->proof)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "OpenSSL gave no MD5, which Hadoop's tokens need");

    ice_buf_printf(out,
                   "charset=utf-8,username=\"%s\",realm=\"%s\",nonce=\"%s\",nc=00000001,"
                   "cnonce=\"%s\",digest-uri=\"%s\",maxbuf=%d,response=%s,qop=%s%s",
                   state->user, realm, nonce, own_nonce.text, state->uri, MAX_MESSAGE, response,
                   qualities[state->sasl.level],
                   state->sasl.level == ICE_SASL_PRIVACY ? ",cipher=\"rc4\"" : "");
    return ICE_OK;
}

static ice_status step(ice_buf *out, ice_sasl *sasl, ice_slice challenge, ice_error *err)
{
    digest *state = (digest *)sasl;
    if (!state->proof)
        return challenge.len ? respond(out, state, challenge, err) : ICE_OK;
    sasl->complete = ice_text_equal(directive(state, challenge, "rspauth"), state->proof);
    return sasl->complete
               ? ICE_OK
               : ice_error_set(err, ICE_DENIED, "it did not prove that it knows our token");
}

/* Makes the MAC and trailer of the next message one way. */
static ice_status sign(uint8_t out[MAC_SIZE + TRAILER_SIZE], digest *state, direction *way,
                       ice_slice plain, ice_error *err)
{
    ice_buf *numbered = &state->scratch;
    uint8_t mac[EVP_MAX_MD_SIZE];

    numbered->len = 0;
    ice_buf_big_endian(numbered, way->sequence, SEQUENCE_SIZE);
    ice_buf_append(numbered, plain.data, plain.len);
    ICE_CHECK_ALLOC(!numbered->failed && HMAC(EVP_md5(), way->signing_key, HASH_SIZE,
                                              numbered->data, numbered->len, mac, NULL));
    memcpy(out, mac, MAC_SIZE);
    ice_big_endian_store(out + MAC_SIZE, UINT64_C(1) << 32 | way->sequence++, TRAILER_SIZE);
    return ICE_OK;
}

static ice_status wrap(ice_buf *out, ice_sasl *sasl, ice_slice plain, ice_error *err)
{
    digest *state = (digest *)sasl;
    uint8_t ending[MAC_SIZE + TRAILER_SIZE];

    ICE_CHECK(sign(ending, state, &state->sending, plain, err));
    ice_buf_append(out, plain.data, plain.len);
    ice_buf_append(out, ending, sizeof(ending));
    if (sasl->level == ICE_SASL_PRIVACY && !out->failed)
        RC4(&state->sending.cipher, out->len - TRAILER_SIZE, out->data, out->data);
    return ICE_OK;
}

static ice_status unwrap(ice_buf *out, ice_sasl *sasl, ice_slice wrapped, ice_error *err)
{
    digest *state = (digest *)sasl;
    uint8_t ending[MAC_SIZE + TRAILER_SIZE];

    if (wrapped.len < sizeof(ending))
        return ice_error_set(err, ICE_IO, "a protected message was cut short");
    ice_buf_append(out, wrapped.data, wrapped.len);
    ICE_CHECK_ALLOC(out->data && !out->failed);
    if (sasl->level == ICE_SASL_PRIVACY)
        RC4(&state->receiving.cipher, out->len - TRAILER_SIZE, out->data, out->data);
    out->len -= sizeof(ending);
    ICE_CHECK(sign(ending, state, &state->receiving, ice_buf_slice(out), err));
    if (CRYPTO_memcmp(ending, out->data + out->len, sizeof(ending)) != 0)
        return ice_error_set(err, ICE_IO, "a protected message was changed on its way");
    return ICE_OK;
}

static void free_digest(ice_sasl *sasl)
{
    digest *state = (digest *)sasl;
    ice_arena_clear(&state->arena);
    ice_buf_clear(&state->scratch);
    free(state);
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
    ice_sasl_base64(&state->scratch, secret);
    state->password = ice_arena_text(&state->arena, &state->scratch);
    state->scratch.len = 0;
    state->user = ice_arena_strdup(&state->arena, user);
    state->uri = ice_arena_printf(&state->arena, "%s/%s", protocol, server);
    ICE_CHECK_ALLOC(state->password && state->user && state->uri);
    return ICE_OK;
}
