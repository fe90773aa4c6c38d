#include "net/kerberos.h"

#include <gssapi/gssapi_krb5.h>
#include <krb5.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/calendar.h"

struct ice_kerberos {
    pthread_mutex_t lock; /* guards everything */
    krb5_context context;
    krb5_principal wanted; /* or NULL */
    krb5_keytab keytab;    /* or NULL */
    krb5_ccache cache;
    krb5_ccache previous; /* handshakes in progress may still use it */
    int64_t renew_at_ms;
};

static const struct {
    krb5_error_code code;
    const char *advice;
} remedies[] = {
    {KRB5_FCC_NOFILE, "there is no ticket, so run `kinit` or set spark.kerberos.keytab"},
    {KRB5_CC_NOTFOUND, "there is no ticket, so run `kinit` or set spark.kerberos.keytab"},
    {KRB5KRB_AP_ERR_TKT_EXPIRED, "run `kinit` again or, for long runs, set spark.kerberos.keytab"},
    {KRB5KRB_AP_ERR_SKEW, "set this machine's clock to agree with the KDC's"},
    {KRB5KRB_AP_ERR_TKT_NYV, "set this machine's clock to agree with the KDC's"},
    {KRB5_KDCREP_SKEW, "set this machine's clock to agree with the KDC's"},
    {KRB5KDC_ERR_NEVER_VALID, "set this machine's clock to agree with the KDC's"},
    {KRB5KDC_ERR_S_PRINCIPAL_UNKNOWN, "check the server's principal in the site files"},
    {KRB5KDC_ERR_C_PRINCIPAL_UNKNOWN, "check spark.kerberos.principal"},
    {KRB5_KT_NOTFOUND, "check spark.kerberos.principal against `klist -k` on the keytab"},
    {KRB5KDC_ERR_PREAUTH_FAILED, "the keytab's keys are out of date, so fetch a new one"},
    {KRB5_KDC_UNREACH, "check the realm's KDC in krb5.conf"},
};

static ice_status failure(const ice_kerberos *kerberos, krb5_error_code code, const char *step,
                          const char *name, ice_error *err)
{
    const ice_status status = code == KRB5_KDC_UNREACH ? ICE_IO : ICE_DENIED;
    const char *message = krb5_get_error_message(kerberos->context, code);

    ice_error_format(err, status, "Kerberos failed %s%s: %s", step, name, message);
    krb5_free_error_message(kerberos->context, message);
    for (size_t i = 0; i < ICE_COUNT(remedies); i++)
        if (remedies[i].code == code)
            ice_error_append(err, "; %s", remedies[i].advice);
    return status;
}

ice_status ice_kerberos_new(ice_kerberos **out, const char *principal, const char *keytab,
                            ice_error *err)
{
    ice_kerberos *kerberos = malloc(sizeof(*kerberos));
    ice_status rc = ICE_OK;

    *out = NULL;
    ICE_CHECK_ALLOC(kerberos);
    *kerberos = (ice_kerberos){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (keytab && !principal)
        ICE_FAIL(ICE_INVALID, "a keytab is set without a principal; set spark.kerberos.principal");

    krb5_error_code code = krb5_init_context(&kerberos->context);
    if (!code && principal)
        code = krb5_parse_name(kerberos->context, principal, &kerberos->wanted);
    if (!code && keytab)
        code = krb5_kt_resolve(kerberos->context, keytab, &kerberos->keytab);
    if (code)
        ICE_TRY(failure(kerberos, code, "to read krb5.conf and our principal", "", err));
    *out = kerberos;
    kerberos = NULL;
done:
    ice_kerberos_free(kerberos);
    return rc;
}

/* Makes `cache` current. Only caches that we made are ours to destroy. */
static void replace_cache(ice_kerberos *kerberos, krb5_ccache cache)
{
    if (kerberos->previous && kerberos->keytab)
        krb5_cc_destroy(kerberos->context, kerberos->previous);
    else if (kerberos->previous)
        krb5_cc_close(kerberos->context, kerberos->previous);
    kerberos->previous = kerberos->cache;
    kerberos->cache = cache;
}

void ice_kerberos_free(ice_kerberos *kerberos)
{
    if (kerberos && kerberos->context) {
        replace_cache(kerberos, NULL);
        replace_cache(kerberos, NULL);
        if (kerberos->keytab)
            krb5_kt_close(kerberos->context, kerberos->keytab);
        krb5_free_principal(kerberos->context, kerberos->wanted);
        krb5_free_context(kerberos->context);
    }
    free(kerberos);
}

static int64_t end_ms(const krb5_creds *ticket)
{
    return (int64_t)(uint32_t)ticket->times.endtime * 1000;
}

static krb5_error_code log_in(ice_kerberos *kerberos)
{
    krb5_context context = kerberos->context;
    krb5_get_init_creds_opt *options = NULL;
    krb5_ccache cache = NULL;
    krb5_creds ticket = {0};

    krb5_error_code code = krb5_cc_new_unique(context, "MEMORY", NULL, &cache);
    if (!code)
        code = krb5_get_init_creds_opt_alloc(context, &options);
    if (!code)
        code = krb5_get_init_creds_opt_set_out_ccache(context, options, cache);
    if (!code)
        code = krb5_get_init_creds_keytab(context, &ticket, kerberos->wanted, kerberos->keytab, 0,
                                          NULL, options);
    if (!code) {
        kerberos->renew_at_ms = (ice_now_ms() + end_ms(&ticket)) / 2;
        replace_cache(kerberos, cache);
    } else if (cache) {
        krb5_cc_destroy(context, cache);
    }
    krb5_free_cred_contents(context, &ticket);
    krb5_get_init_creds_opt_free(context, options);
    return code;
}

static ice_status prepare_cache(ice_kerberos *kerberos, ice_error *err)
{
    krb5_error_code code = 0;

    if (kerberos->keytab && ice_now_ms() >= kerberos->renew_at_ms)
        code = log_in(kerberos);
    else if (!kerberos->cache && kerberos->wanted)
        code = krb5_cc_cache_match(kerberos->context, kerberos->wanted, &kerberos->cache);
    else if (!kerberos->cache)
        code = krb5_cc_default(kerberos->context, &kerberos->cache);
    if (!code)
        return ICE_OK;
    return failure(kerberos, code,
                   kerberos->keytab ? "to log in with the keytab" : "to find a ticket", "", err);
}

/* The ticket that grants the others, even if it has expired. The caller frees its contents. */
static ice_status find_grant(krb5_creds *out, ice_kerberos *kerberos, ice_error *err)
{
    krb5_context context = kerberos->context;
    krb5_creds wanted = {0};

    ICE_CHECK(prepare_cache(kerberos, err));
    krb5_error_code code = krb5_cc_get_principal(context, kerberos->cache, &wanted.client);
    if (!code) {
        const krb5_data *realm = &wanted.client->realm;
        code = krb5_build_principal_ext(context, &wanted.server, realm->length, realm->data,
                                        KRB5_TGS_NAME_SIZE, KRB5_TGS_NAME, realm->length,
                                        realm->data, 0);
    }
    if (!code)
        code = krb5_cc_retrieve_cred(context, kerberos->cache, 0, &wanted, out);
    krb5_free_cred_contents(context, &wanted);
    return code ? failure(kerberos, code, "to find a ticket", "", err) : ICE_OK;
}

static ice_status copy_name(const char **out, ice_arena *arena, const ice_kerberos *kerberos,
                            krb5_const_principal principal, ice_error *err)
{
    char *name = NULL;
    ICE_CHECK_ALLOC(krb5_unparse_name(kerberos->context, principal, &name) == 0);
    *out = ice_arena_strdup(arena, name);
    krb5_free_unparsed_name(kerberos->context, name);
    return *out ? ICE_OK : ice_error_no_memory(err);
}

ice_status ice_kerberos_ticket(const char **principal, int64_t *expiry_ms, ice_arena *arena,
                               ice_kerberos *kerberos, ice_error *err)
{
    krb5_creds grant = {0};

    pthread_mutex_lock(&kerberos->lock);
    ice_status rc = find_grant(&grant, kerberos, err);
    *expiry_ms = end_ms(&grant);
    if (rc == ICE_OK)
        rc = copy_name(principal, arena, kerberos, grant.client, err);
    krb5_free_cred_contents(kerberos->context, &grant);
    pthread_mutex_unlock(&kerberos->lock);
    return rc;
}

ice_status ice_kerberos_qualify(const char **out, ice_arena *arena, ice_kerberos *kerberos,
                                const char *name, ice_error *err)
{
    krb5_principal principal = NULL;

    pthread_mutex_lock(&kerberos->lock);
    krb5_error_code code = krb5_parse_name(kerberos->context, name, &principal);
    ice_status rc = code ? failure(kerberos, code, "to read the name ", name, err)
                         : copy_name(out, arena, kerberos, principal, err);
    krb5_free_principal(kerberos->context, principal);
    pthread_mutex_unlock(&kerberos->lock);
    return rc;
}

/* GSSAPI would fetch the ticket too, but could not say as exactly what went wrong. */
static krb5_error_code fetch_ticket(ice_kerberos *kerberos, const krb5_creds *grant,
                                    const char *service)
{
    krb5_creds wanted = {.client = grant->client};
    krb5_creds *ticket = NULL;

    if (end_ms(grant) <= ice_now_ms())
        return KRB5KRB_AP_ERR_TKT_EXPIRED;
    krb5_error_code code = krb5_parse_name(kerberos->context, service, &wanted.server);
    if (!code)
        code = krb5_get_credentials(kerberos->context, 0, kerberos->cache, &wanted, &ticket);
    krb5_free_creds(kerberos->context, ticket);
    krb5_free_principal(kerberos->context, wanted.server);
    return code;
}

ice_status ice_kerberos_acquire(gss_cred_id_t *out, ice_kerberos *kerberos, const char *service,
                                ice_error *err)
{
    krb5_creds grant = {0};
    OM_uint32 minor = 0;
    ice_status rc;

    pthread_mutex_lock(&kerberos->lock);
    ICE_TRY(find_grant(&grant, kerberos, err));
    krb5_error_code code = fetch_ticket(kerberos, &grant, service);
    if (code)
        rc = failure(kerberos, code, "to get a ticket for ", service, err);
    else if (GSS_ERROR(gss_krb5_import_cred(&minor, kerberos->cache, NULL, NULL, out)))
        rc = failure(kerberos, (krb5_error_code)minor, "to use the ticket for ", service, err);
done:
    krb5_free_cred_contents(kerberos->context, &grant);
    pthread_mutex_unlock(&kerberos->lock);
    return rc;
}
