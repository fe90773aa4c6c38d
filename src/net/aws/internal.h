/* What the AWS files share. */
#ifndef ICE_NET_AWS_INTERNAL_H
#define ICE_NET_AWS_INTERNAL_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "net/aws/aws.h"

/* Starts as {0}. Without a `key_id`, requests go unsigned. */
typedef struct ice_aws_credentials {
    const char *key_id;
    const char *secret;
    const char *token;  /* or NULL */
    const char *source; /* for messages; NULL until some were found */
    int64_t expires_ms; /* or 0 */
    ice_arena arena;
} ice_aws_credentials;

/* ~/.aws/config and ~/.aws/credentials together. Starts as {0}. */
typedef struct ice_aws_profiles {
    ice_map sections; /* from a profile's name to a map of its values */
    ice_arena arena;
} ice_aws_profiles;

struct ice_aws {
    ice_aws_options options;
    ice_aws_profiles profiles;
    const char *region;
    _Atomic int64_t clock_error_ms; /* what the server's clock is ahead of ours */
    pthread_mutex_t lock;           /* guards the rest */
    ice_aws_credentials credentials;
    int64_t renew_at_ms;
    ice_error failure; /* of the last search, if it left no usable credentials */
    char instance_region[64];
};

ICE_RESULT ice_aws_profiles_load(ice_aws_profiles *out, ice_error *err);
bool ice_aws_profile_exists(const ice_aws_profiles *profiles, const char *profile);
const char *ice_aws_profile_value(const ice_aws_profiles *profiles, const char *profile,
                                  const char *key);
void ice_aws_profiles_clear(ice_aws_profiles *profiles);

/* The property <service>.<name>, else client.<name>. */
const char *ice_aws_client_setting(const ice_aws *aws, const char *name);

/* The profile that a setting or AWS_PROFILE names, or NULL. */
const char *ice_aws_named_profile(const ice_aws *aws);

/* What the clock of a server that refused a request is ahead of ours, or 0 if that was no cause. */
int64_t ice_aws_clock_error(const char *code, const ice_http_response *reply);

/* Walks the chain of sources. */
ICE_RESULT ice_aws_find_credentials(ice_aws_credentials *out, const ice_aws *aws, bool renewing,
                                    ice_error *err);

/* Copies the strings; ICE_DENIED, naming `source`, if the key id or the secret is missing. */
ICE_RESULT ice_aws_set_credentials(ice_aws_credentials *out, const char *key_id, const char *secret,
                                   const char *token, const char *source, ice_error *err);

/* Sources that are programs or services. */

typedef struct ice_aws_role {
    const char *arn;
    const char *session_name; /* these may be NULL */
    const char *external_id;
    const char *seconds;
    const char *token_file; /* a web identity, in place of other credentials */
} ice_aws_role;

/* Replaces `credentials`, which sign the request, with the role's. */
ICE_RESULT ice_aws_assume_role(ice_aws_credentials *credentials, const ice_aws *aws,
                               const ice_aws_role *role, ice_error *err);
ICE_RESULT ice_aws_run_process(ice_aws_credentials *out, const char *command, ice_error *err);

/* These leave `out` empty if there is no such service here. */
ICE_RESULT ice_aws_ask_container(ice_aws_credentials *out, const ice_aws *aws, ice_error *err);
ICE_RESULT ice_aws_ask_instance(ice_aws_credentials *out, const ice_aws *aws, ice_error *err);
ICE_RESULT ice_aws_ask_instance_region(ice_buf *out, const ice_aws *aws, ice_error *err);

ICE_RESULT ice_sigv4_sign(ice_buf *headers, const ice_aws_credentials *credentials,
                          const ice_http_request *request, ice_aws_scope scope, int64_t now_ms,
                          ice_error *err);

#endif
