/* The chain of places where credentials may be. The first that is set up decides, even if it then
 * fails, so that we never act as someone the user did not mean. */
#include "net/aws/internal.h"

#include <stdio.h>

enum {
    MAX_ROLE_CHAIN = 8
};

ice_status ice_aws_set_credentials(ice_aws_credentials *out, const char *key_id, const char *secret,
                                   const char *token, const char *source, ice_error *err)
{
    if (!key_id || !*key_id || !secret || !*secret)
        return ice_error_set(err, ICE_DENIED, "%s must give both an access key id and its secret",
                             source);
    out->token = NULL;
    out->expires_ms = 0;
    ICE_CHECK_ALLOC(out->key_id = ice_arena_strdup(&out->arena, key_id));
    ICE_CHECK_ALLOC(out->secret = ice_arena_strdup(&out->arena, secret));
    ICE_CHECK_ALLOC(out->source = ice_arena_strdup(&out->arena, source));
    if (token && *token)
        ICE_CHECK_ALLOC(out->token = ice_arena_strdup(&out->arena, token));
    return ICE_OK;
}

static ice_status set_if_given(ice_aws_credentials *out, const char *key_id, const char *secret,
                               const char *token, const char *source, ice_error *err)
{
    return key_id || secret ? ice_aws_set_credentials(out, key_id, secret, token, source, err)
                            : ICE_OK;
}

static ice_status from_vended(ice_aws_credentials *out, const ice_aws *aws, bool renewing,
                              ice_error *err)
{
    json_object *renewed = NULL;
    ice_status rc;

    if (renewing)
        ICE_CHECK(aws->options.renew(&renewed, aws->options.context, err));
    json_object *given = renewing ? renewed : aws->options.vended;
    const char *expiry = ice_json_string(given, "s3.session-token-expires-at-ms");
    rc = ice_aws_set_credentials(out, ice_json_string(given, "s3.access-key-id"),
                                 ice_json_string(given, "s3.secret-access-key"),
                                 ice_json_string(given, "s3.session-token"), "the REST catalog",
                                 err);
    if (!expiry || !ice_text_to_int(&out->expires_ms, expiry) || out->expires_ms < 0)
        out->expires_ms = 0;
    json_object_put(renewed);
    return rc;
}

static ice_status from_properties(ice_aws_credentials *out, const ice_aws *aws, const char *prefix,
                                  ice_error *err)
{
    static const char *const names[] = {"access-key-id", "secret-access-key", "session-token"};
    const char *values[ICE_COUNT(names)];
    char text[96];

    for (size_t i = 0; i < ICE_COUNT(names); i++) {
        (void)snprintf(text, sizeof text, "%s.%s", prefix, names[i]);
        values[i] = ice_aws_setting(aws, text, NULL);
    }
    (void)snprintf(text, sizeof text, "the catalog's %s.access-key-id", prefix);
    return set_if_given(out, values[0], values[1], values[2], text, err);
}

static ice_status from_variables(ice_aws_credentials *out, ice_error *err)
{
    return set_if_given(out, ice_config_variable("AWS_ACCESS_KEY_ID"),
                        ice_config_variable("AWS_SECRET_ACCESS_KEY"),
                        ice_config_variable("AWS_SESSION_TOKEN"), "AWS_ACCESS_KEY_ID", err);
}

static ice_status from_credential_source(ice_aws_credentials *out, const ice_aws *aws,
                                         const char *source, ice_error *err)
{
    if (ice_text_equal(source, "Environment"))
        return from_variables(out, err);
    if (ice_text_equal(source, "EcsContainer"))
        return ice_aws_ask_container(out, aws, err);
    if (ice_text_equal(source, "Ec2InstanceMetadata"))
        return ice_aws_ask_instance(out, aws, err);
    return ICE_OK;
}

/* A profile that is another's source gives its own keys before its role. */
static ice_status from_profile(ice_aws_credentials *out, const ice_aws *aws,
                               const ice_aws_profiles *profiles, const char *name, int depth,
                               ice_error *err)
{
#define VALUE(key) ice_aws_profile_value(profiles, name, key)
    char source[300];
    ice_aws_role role = {VALUE("role_arn"), VALUE("role_session_name"), VALUE("external_id"),
                         VALUE("duration_seconds"), VALUE("web_identity_token_file")};

    (void)snprintf(source, sizeof source, "the AWS profile %.200s", name);
    if (!ice_aws_profile_exists(profiles, name))
        return ice_error_set(err, ICE_DENIED, "%s is in neither of AWS's files", source);
    if (depth > MAX_ROLE_CHAIN)
        return ice_error_set(err, ICE_INVALID, "the source_profile of %s leads in a circle",
                             source);

    if (role.arn && !(depth > 0 && VALUE("aws_access_key_id"))) {
        if (VALUE("mfa_serial"))
            goto interactive;
        if (VALUE("source_profile"))
            ICE_CHECK(from_profile(out, aws, profiles, VALUE("source_profile"), depth + 1, err));
        else
            ICE_CHECK(from_credential_source(out, aws, VALUE("credential_source"), err));
        if (!out->source && !role.token_file)
            return ice_error_set(err, ICE_DENIED, "%s has no credentials to assume its role with",
                                 source);
        return ice_aws_assume_role(out, aws, &role, err);
    }
    if (VALUE("aws_access_key_id"))
        return ice_aws_set_credentials(out, VALUE("aws_access_key_id"),
                                       VALUE("aws_secret_access_key"), VALUE("aws_session_token"),
                                       source, err);
    if (VALUE("credential_process"))
        return ice_aws_run_process(out, VALUE("credential_process"), err);
    if (!VALUE("sso_session") && !VALUE("sso_start_url") && !VALUE("login_session"))
        return ICE_OK;
interactive:
    return ice_error_set(err, ICE_UNSUPPORTED,
                         "%s needs a sign-in; use a profile whose credential_process is `aws "
                         "configure export-credentials --format process --profile NAME`",
                         source);
#undef VALUE
}

/* The files are read afresh, since other tools rewrite them as tokens expire. */
static ice_status from_files(ice_aws_credentials *out, const ice_aws *aws, ice_error *err)
{
    const char *name = ice_aws_named_profile(aws);
    ice_aws_profiles profiles = {0};
    ice_status rc = ice_aws_profiles_load(&profiles, err);

    if (rc == ICE_OK && (name || ice_aws_profile_exists(&profiles, "default")))
        rc = from_profile(out, aws, &profiles, name ? name : "default", 0, err);
    ice_aws_profiles_clear(&profiles);
    return rc;
}

static ice_status from_chain(ice_aws_credentials *out, const ice_aws *aws, ice_error *err)
{
    ice_aws_role web = {.arn = ice_config_variable("AWS_ROLE_ARN"),
                        .session_name = ice_config_variable("AWS_ROLE_SESSION_NAME"),
                        .token_file = ice_config_variable("AWS_WEB_IDENTITY_TOKEN_FILE")};
    bool has_own_profile = ice_aws_client_setting(aws, "profile-name") != NULL;

    ICE_CHECK(from_properties(out, aws, aws->options.service, err));
    if (!out->source)
        ICE_CHECK(from_properties(out, aws, "client", err));
    if (!out->source && !has_own_profile)
        ICE_CHECK(set_if_given(
            out, ice_aws_setting(aws, NULL, "access.key"), ice_aws_setting(aws, NULL, "secret.key"),
            ice_aws_setting(aws, NULL, "session.token"), "fs.s3a.access.key", err));
    if (!out->source && !has_own_profile)
        ICE_CHECK(from_variables(out, err));
    if (!out->source && !has_own_profile && web.arn && web.token_file)
        ICE_CHECK(ice_aws_assume_role(out, aws, &web, err));
    if (!out->source)
        ICE_CHECK(from_files(out, aws, err));
    if (!out->source)
        ICE_CHECK(ice_aws_ask_container(out, aws, err));
    if (!out->source)
        ICE_CHECK(ice_aws_ask_instance(out, aws, err));
    if (!out->source)
        return ice_error_set(
            err, ICE_DENIED,
            "found no AWS credentials; set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or the catalog's %s.access-key-id "
            "and %s.secret-access-key",
            aws->options.service, aws->options.service);
    return ICE_OK;
}

static ice_aws_role configured_role(const ice_aws *aws, bool s3a_assumes)
{
    ice_aws_role role = {.arn = ice_aws_setting(aws, "client.assume-role.arn",
                                                s3a_assumes ? "assumed.role.arn" : NULL),
                         .session_name = ice_aws_setting(aws, "client.assume-role.session-name",
                                                         "assumed.role.session.name"),
                         .external_id = ice_aws_setting(aws, "client.assume-role.external-id",
                                                        "assumed.role.external.id"),
                         .seconds = ice_aws_setting(aws, "client.assume-role.timeout-sec", NULL)};
    if (!role.arn) {
        role.arn = ice_aws_client_setting(aws, "role-arn");
        role.session_name = ice_aws_client_setting(aws, "role-session-name");
    }
    return role;
}

ice_status ice_aws_find_credentials(ice_aws_credentials *out, const ice_aws *aws, bool renewing,
                                    ice_error *err)
{
    const char *provider = ice_aws_setting(aws, NULL, "aws.credentials.provider");
    bool is_s3 = strcmp(aws->options.service, "s3") == 0;

    if (ice_json_string(aws->options.vended, "s3.access-key-id"))
        return from_vended(out, aws, renewing, err);
    if ((is_s3 && ice_aws_flag(aws, "s3.anonymous", NULL, false)) ||
        (provider && strstr(provider, "Anonymous") && !strchr(provider, ','))) {
        out->source = "nowhere, as anonymous access is set";
        return ICE_OK;
    }
    ICE_CHECK(from_chain(out, aws, err));
    ice_aws_role role = configured_role(aws, provider && strstr(provider, "AssumedRole"));
    return role.arn ? ice_aws_assume_role(out, aws, &role, err) : ICE_OK;
}
