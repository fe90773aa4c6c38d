/* A Kerberos identity: a keytab, with which we log in and renew, or else the ticket cache, which
 * is read afresh each time. Thread safe. Failures are ICE_DENIED and say what to do next, but an
 * unreachable KDC is ICE_IO. */
#ifndef ICE_NET_KERBEROS_H
#define ICE_NET_KERBEROS_H

#include <gssapi/gssapi.h>

#include "base/arena.h"

typedef struct ice_kerberos ice_kerberos;

/* Contacts nothing. Either string may be NULL, but a keytab needs a principal. */
ICE_RESULT ice_kerberos_new(ice_kerberos **out, const char *principal, const char *keytab,
                            ice_error *err);
void ice_kerberos_free(ice_kerberos *kerberos);

/* Who we are, and when our ticket ends. */
ICE_RESULT ice_kerberos_ticket(const char **principal, int64_t *expiry_ms, ice_arena *arena,
                               ice_kerberos *kerberos, ice_error *err);

/* The name, with the default realm if it has none. */
ICE_RESULT ice_kerberos_qualify(const char **out, ice_arena *arena, ice_kerberos *kerberos,
                                const char *name, ice_error *err);

/* Credentials that hold a ticket for the principal `service`. The caller releases them. */
ICE_RESULT ice_kerberos_acquire(gss_cred_id_t *out, ice_kerberos *kerberos, const char *service,
                                ice_error *err);

#endif
