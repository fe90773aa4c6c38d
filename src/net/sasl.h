/* The client's side of SASL, with the two mechanisms that Hadoop and Hive use. The protocol carries
 * the tokens. One thread at a time. A failed authentication is ICE_DENIED. */
#ifndef ICE_NET_SASL_H
#define ICE_NET_SASL_H

#include "net/kerberos.h"
#include "net/socket.h"

typedef enum ice_sasl_level {
    ICE_SASL_AUTHENTICATION,
    ICE_SASL_INTEGRITY,
    ICE_SASL_PRIVACY,
} ice_sasl_level;

extern const char *const ice_sasl_level_names[3];

typedef struct ice_sasl ice_sasl;

/* The calls fill an empty `out`, and leave checking it to the wrappers below. */
typedef struct ice_sasl_mechanism {
    ice_status (*step)(ice_buf *out, ice_sasl *sasl, ice_slice challenge, ice_error *err);
    ice_status (*wrap)(ice_buf *out, ice_sasl *sasl, ice_slice plain, ice_error *err);
    ice_status (*unwrap)(ice_buf *out, ice_sasl *sasl, ice_slice wrapped, ice_error *err);
    void (*free)(ice_sasl *sasl);
} ice_sasl_mechanism;

struct ice_sasl {
    const ice_sasl_mechanism *mechanism;
    bool complete; /* the server has proved itself, and the next two are settled */
    ice_sasl_level level;
    size_t max_plain; /* bytes in one wrapped message */
};

/* Both take the best protection on offer, and fail if that is below `least`. The caller frees *out
 * even after a failure. */
ICE_RESULT ice_sasl_new_gssapi(ice_sasl **out, ice_kerberos *kerberos, const char *service,
                               ice_sasl_level least, ice_error *err);

/* As in Hadoop, the password is the base64 form of `secret`. */
ICE_RESULT ice_sasl_new_digest(ice_sasl **out, const char *user, ice_slice secret,
                               const char *protocol, const char *server, ice_sasl_level least,
                               ice_error *err);
void ice_sasl_free(ice_sasl *sasl);

/* These replace the contents of `out`. A damaged message is ICE_IO. */
ICE_RESULT ice_sasl_step(ice_buf *out, ice_sasl *sasl, ice_slice challenge, ice_error *err);
ICE_RESULT ice_sasl_wrap(ice_buf *out, ice_sasl *sasl, ice_slice plain, ice_error *err);
ICE_RESULT ice_sasl_unwrap(ice_buf *out, ice_sasl *sasl, ice_slice wrapped, ice_error *err);

/* The error for a server that offers too little. */
ICE_RESULT ice_sasl_too_weak(ice_sasl_level least, ice_error *err);

/* How a protocol carries one wrapped message. `receive` may use `scratch` to hold it. */
typedef struct ice_sasl_framing {
    ice_status (*send)(ice_socket *socket, ice_buf *scratch, ice_slice message, ice_error *err);
    ice_status (*receive)(ice_slice *out, ice_buf *scratch, ice_socket *socket, ice_error *err);
} ice_sasl_framing;

/* Each message after its big-endian 32-bit length. */
extern const ice_sasl_framing ice_sasl_length_framing;

/* Sends all further traffic in frames, wrapped as agreed. Takes over *sasl, which must be complete,
 * and sets it to NULL. */
ICE_RESULT ice_sasl_protect(ice_socket *socket, ice_sasl **sasl, const ice_sasl_framing *framing,
                            ice_error *err);

void ice_sasl_base64(ice_buf *out, ice_slice bytes);

#endif
