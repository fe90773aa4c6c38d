/* Credentials that a program or a service hands out. */
#include "net/aws/internal.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/uri.h"
#include "net/xml.h"

enum {
    MAX_REPLY_BYTES = 1 << 20,
    LOCAL_CONNECT_TIMEOUT_MS = 1000,
    LOCAL_STALL_TIMEOUT_MS = 2000,
};

/* The reply is never quoted, since it holds the secret. */
static ice_status from_json(ice_aws_credentials *out, ice_slice text, const char *source,
                            ice_error *err)
{
    json_object *reply;

    if (ice_json_parse(&reply, text, NULL) != ICE_OK)
        return ice_error_set(err, ICE_DENIED, "%s gave something other than JSON", source);
    const char *token = ice_json_string(reply, "SessionToken");
    ice_status rc = ice_aws_set_credentials(
        out, ice_json_string(reply, "AccessKeyId"), ice_json_string(reply, "SecretAccessKey"),
        token ? token : ice_json_string(reply, "Token"), source, err);
    out->expires_ms = ice_aws_parse_time(ice_json_string(reply, "Expiration"));
    json_object_put(reply);
    return rc;
}

static int spawn_shell(pid_t *child, const char *command, int output)
{
    char *arguments[] = {"sh", "-c", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;

    /* Our worker threads block signals, which the child must not inherit. */
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawn(child, "/bin/sh", &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

ice_status ice_aws_run_process(ice_aws_credentials *out, const char *command, ice_error *err)
{
    static const char source[] = "the AWS profile's credential_process";
    ice_buf reply = {0};
    int ends[2];
    pid_t child = 0;
    int status = 0;
    ice_status rc;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return ice_error_errno(err, errno, source);
    int failure = spawn_shell(&child, command, ends[1]);
    close(ends[1]);
    for (ssize_t got = 1; !failure && got != 0 && reply.len < MAX_REPLY_BYTES;) {
        char piece[4096];
        got = read(ends[0], piece, sizeof piece);
        if (got < 0 && errno != EINTR)
            break;
        ice_buf_append(&reply, piece, got > 0 ? (size_t)got : 0);
    }
    close(ends[0]);
    while (!failure && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;

    if (failure)
        ICE_TRY(ice_error_errno(err, failure, source));
    ICE_TRY(ice_buf_check(&reply, err));
    if (status != 0)
        ICE_FAIL(ICE_DENIED, "%s failed; run it by hand to see why", source);
    rc = from_json(out, ice_buf_slice(&reply), source, err);
done:
    ice_buf_clear(&reply);
    return rc;
}

static ice_status read_token_file(ice_buf *out, const char *path, ice_error *err)
{
    ice_status rc = ice_config_read_file(out, path, err);
    while (out->len && isspace(out->data[out->len - 1]))
        out->len--;
    if (rc != ICE_NO_FILE) /* which would pass for the absence of the file being signed for */
        return rc;
    return ice_error_set(err, ICE_DENIED, "the token file %s is missing", path);
}

typedef struct {
    const ice_aws_credentials *credentials;
    const char *region;
    int64_t clock_error_ms;
} sts_signer;

static ice_status sign_for_sts(ice_buf *headers, void *context, const ice_http_request *request,
                               ice_error *err)
{
    const sts_signer *signer = context;
    return ice_sigv4_sign(headers, signer->credentials, request,
                          (ice_aws_scope){.region = signer->region, .service = "sts"},
                          ice_now_ms() + signer->clock_error_ms, err);
}

static bool should_ask_sts_again(void *context, const ice_http_response *reply)
{
    sts_signer *signer = context;
    ice_arena arena = {0};
    const ice_xml *root;
    const char *code = ice_xml_parse(&root, &arena, ice_buf_slice(&reply->body), NULL) == ICE_OK
                           ? ice_xml_text(ice_xml_child(root, "Error"), "Code")
                           : NULL;
    bool again = ice_http_is_busy(reply->status) || ice_aws_is_throttling(code) ||
                 ice_text_equal(code, "IDPCommunicationError");

    if (!again && !signer->clock_error_ms)
        again = (signer->clock_error_ms = ice_aws_clock_error(code, reply)) != 0;
    ice_arena_clear(&arena);
    return again;
}

static void put_role_form(ice_buf *form, const ice_aws_role *role, const char *action,
                          const char *web_token)
{
    ice_http_add_parameter(form, 0, "Action", action);
    ice_http_add_parameter(form, '&', "Version", "2011-06-15");
    ice_http_add_parameter(form, '&', "RoleArn", role->arn);
    ice_http_add_parameter(form, '&', "RoleSessionName",
                           role->session_name ? role->session_name : "icetow");
    if (role->seconds)
        ice_http_add_parameter(form, '&', "DurationSeconds", role->seconds);
    if (role->token_file)
        ice_http_add_parameter(form, '&', "WebIdentityToken", web_token);
    else if (role->external_id)
        ice_http_add_parameter(form, '&', "ExternalId", role->external_id);
}

static ice_status read_role_reply(ice_aws_credentials *out, ice_arena *arena,
                                  const ice_http_response *reply, const ice_aws_role *role,
                                  const char *web_token, ice_error *err)
{
    const char *source = ice_arena_printf(arena, "the role %s", role->arn);
    const ice_xml *root;

    ICE_CHECK_ALLOC(source);
    if (ice_xml_parse(&root, arena, ice_buf_slice(&reply->body), NULL) != ICE_OK)
        return ice_error_set(err, ICE_IO, "HTTP %d, from a server that is not STS", reply->status);
    if (reply->status != 200) {
        const char *secrets[] = {out->secret, out->token, web_token};
        const ice_xml *error = ice_xml_child(root, "Error");
        ice_error_format(err, ICE_DENIED, "STS refused");
        ice_http_quote(err, ice_xml_text(error, "Code"),
                       (ice_strings){secrets, ICE_COUNT(secrets)});
        ice_http_quote(err, ice_xml_text(error, "Message"),
                       (ice_strings){secrets, ICE_COUNT(secrets)});
        return ICE_DENIED;
    }
    const ice_xml *granted =
        ice_xml_child(ice_xml_child(root, role->token_file ? "AssumeRoleWithWebIdentityResult"
                                                           : "AssumeRoleResult"),
                      "Credentials");
    ICE_CHECK(ice_aws_set_credentials(out, ice_xml_text(granted, "AccessKeyId"),
                                      ice_xml_text(granted, "SecretAccessKey"),
                                      ice_xml_text(granted, "SessionToken"), source, err));
    out->expires_ms = ice_aws_parse_time(ice_xml_text(granted, "Expiration"));
    return ICE_OK;
}

ice_status ice_aws_assume_role(ice_aws_credentials *credentials, const ice_aws *aws,
                               const ice_aws_role *role, ice_error *err)
{
    sts_signer signer = {credentials, aws->region ? aws->region : "us-east-1", 0};
    ice_arena arena = {0};
    ice_buf url = {0};
    ice_buf token = {0};
    ice_buf form = {0};
    ice_buf headers = {0};
    ice_http_response reply = {0};
    ice_http *http = NULL;
    ice_aws_endpoint endpoint;
    ice_status rc;

    ICE_TRY(ice_aws_find_endpoint(&endpoint, &arena, aws, "sts", err));
    ice_buf_puts(&url, endpoint.url ? endpoint.url : "https://");
    if (!endpoint.url)
        ice_aws_put_host(&url, aws, "sts", signer.region);
    ice_buf_putc(&url, '/');
    if (role->token_file)
        ICE_TRY(read_token_file(&token, role->token_file, err));
    put_role_form(&form, role, role->token_file ? "AssumeRoleWithWebIdentity" : "AssumeRole",
                  ice_buf_text(&token));
    ice_http_add_header(&headers, "Content-Type", "application/x-www-form-urlencoded");
    ICE_TRY_ALLOC(!url.failed && !form.failed && !headers.failed);

    ice_http_request request = {.method = "POST",
                                .url = ice_buf_text(&url),
                                .headers = ice_buf_slice(&headers),
                                .body = ice_buf_slice(&form),
                                .idempotent = true,
                                .limit = MAX_REPLY_BYTES,
                                .sign = role->token_file ? NULL : sign_for_sts,
                                .retry = should_ask_sts_again,
                                .context = &signer};
    ICE_TRY(ice_aws_new_http(&http, aws, err));
    ICE_TRY(ice_http_send(&reply, http, &request, err));
    rc = read_role_reply(credentials, &arena, &reply, role, ice_buf_text(&token), err);
done:
    if (rc != ICE_OK)
        ice_error_prefix(err, "assuming the role %s", role->arn);
    ice_http_free(http);
    ice_http_response_clear(&reply);
    ice_buf_clear(&headers);
    ice_buf_clear(&form);
    ice_buf_clear(&token);
    ice_buf_clear(&url);
    ice_arena_clear(&arena);
    return rc;
}

/* Asks a service on this host, never through a proxy. `value` may be NULL. */
static ice_status ask_nearby(ice_http_response *reply, const ice_aws *aws, const char *method,
                             const char *url, const char *header, const char *value, int attempts,
                             ice_error *err)
{
    ice_http_options options = {.runtime = aws->options.runtime,
                                .proxy = "",
                                .connect_timeout_ms = LOCAL_CONNECT_TIMEOUT_MS,
                                .stall_timeout_ms = LOCAL_STALL_TIMEOUT_MS,
                                .attempts = attempts};
    ice_buf headers = {0};
    ice_http *http = NULL;
    ice_status rc;

    if (value)
        ice_http_add_header(&headers, header, "%s", value);
    ICE_TRY_ALLOC(url && !headers.failed);
    ice_http_request request = {.method = method,
                                .url = url,
                                .headers = ice_buf_slice(&headers),
                                .idempotent = true,
                                .limit = MAX_REPLY_BYTES};
    ICE_TRY(ice_http_new(&http, &options, err));
    ICE_TRY(ice_http_send(reply, http, &request, err));
    if (reply->status != 200)
        ICE_FAIL(ICE_DENIED, "HTTP %d", reply->status);
done:
    ice_http_free(http);
    ice_buf_clear(&headers);
    return rc;
}

/* The token travels in the clear, so plain HTTP may reach only this host or its container agent. */
static bool is_safe_container_url(const char *url)
{
    static const char *const hosts[] = {"127.0.0.1",     "localhost",      "[::1]",
                                        "169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"};
    if (!ice_starts_with(url, "http://"))
        return ice_starts_with(url, "https://");
    for (size_t i = 0; i < ICE_COUNT(hosts); i++) {
        const char *rest = url + strlen("http://");
        if (!ice_starts_with(rest, hosts[i]))
            continue;
        rest += strlen(hosts[i]);
        if (*rest == ':')
            rest += 1 + strspn(rest + 1, "0123456789");
        if (*rest == '/' || !*rest)
            return true;
    }
    return false;
}

ice_status ice_aws_ask_container(ice_aws_credentials *out, const ice_aws *aws, ice_error *err)
{
    const char *relative = ice_config_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *url = ice_config_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *token = ice_config_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    const char *token_file = ice_config_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    ice_http_response reply = {0};
    ice_buf stored = {0};
    ice_status rc;

    if (relative)
        ICE_CHECK_ALLOC(url = ice_arena_printf(&out->arena, "http://169.254.170.2%s", relative));
    if (!url)
        return ICE_OK;
    if (!is_safe_container_url(url))
        ICE_FAIL(ICE_DENIED, "its address must use https, or be on this host");
    if (token_file) {
        ICE_TRY(read_token_file(&stored, token_file, err));
        token = ice_buf_text(&stored);
    }
    ICE_TRY(ask_nearby(&reply, aws, "GET", url, "Authorization", token, 0, err));
    rc = from_json(out, ice_buf_slice(&reply.body), "the container's role", err);
done:
    if (rc != ICE_OK)
        ice_error_prefix(err, "AWS_CONTAINER_CREDENTIALS_%s_URI", relative ? "RELATIVE" : "FULL");
    ice_buf_clear(&stored);
    ice_http_response_clear(&reply);
    return rc;
}

/* Reads meta-data/<path> with a session token. `out` stays empty if there is no such service, or
 * no such item. */
static ice_status read_instance_data(ice_buf *out, const ice_aws *aws, const char *path,
                                     ice_error *err)
{
    const char *disabled = ice_config_variable("AWS_EC2_METADATA_DISABLED");
    const char *base = ice_config_variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    ice_arena arena = {0};
    ice_http_response session = {0};
    ice_http_response reply = {0};
    ice_status rc = ICE_OK;

    if (disabled && strcasecmp(disabled, "true") == 0)
        return ICE_OK;
    ICE_TRY(ice_http_base_url(&base, &arena, base ? base : "http://169.254.169.254",
                              "AWS_EC2_METADATA_SERVICE_ENDPOINT", err));
    if (ask_nearby(&session, aws, "PUT", ice_uri_join(&arena, base, "latest/api/token"),
                   "X-aws-ec2-metadata-token-ttl-seconds", "60", 1, NULL) != ICE_OK)
        goto done;
    rc = ask_nearby(&reply, aws, "GET",
                    ice_arena_printf(&arena, "%s/latest/meta-data/%s", base, path),
                    "X-aws-ec2-metadata-token", ice_buf_text(&session.body), 0, err);
    if (rc == ICE_OK) {
        ice_buf_append(out, reply.body.data, reply.body.len);
        rc = ice_buf_check(out, err);
    } else if (reply.status == 404) {
        rc = ICE_OK;
    } else {
        ice_error_prefix(err, "the EC2 instance's metadata service");
    }
done:
    ice_http_response_clear(&reply);
    ice_http_response_clear(&session);
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_aws_ask_instance(ice_aws_credentials *out, const ice_aws *aws, ice_error *err)
{
    ice_buf path = {0};
    ice_buf role = {0};
    ice_buf reply = {0};
    ice_status rc;

    ice_buf_puts(&path, "iam/security-credentials/");
    ICE_TRY(read_instance_data(&role, aws, ice_buf_text(&path), err));
    if (role.len == 0)
        goto done;
    role.len = strcspn(ice_buf_text(&role), "\r\n");
    ice_http_escape(&path, ice_buf_slice(&role), false);
    ICE_TRY(ice_buf_check(&path, err));
    ICE_TRY(read_instance_data(&reply, aws, ice_buf_text(&path), err));
    rc = from_json(out, ice_buf_slice(&reply), "the EC2 instance's role", err);
done:
    ice_buf_clear(&reply);
    ice_buf_clear(&role);
    ice_buf_clear(&path);
    return rc;
}

ice_status ice_aws_ask_instance_region(ice_buf *out, const ice_aws *aws, ice_error *err)
{
    return read_instance_data(out, aws, "placement/region", err);
}
