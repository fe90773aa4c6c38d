/* Settings, and the cache of credentials. */
#include "net/aws/internal.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "base/calendar.h"

enum {
    KEY_BYTES = 512,
    RENEWAL_MARGIN_MS = 5 * 60 * 1000,
    MIN_RENEWAL_GAP_MS = 1000,
    MAX_CLOCK_ERROR_MS = 4 * 60 * 1000, /* most services allow five minutes */
};

static const char *s3a_setting(const ice_aws *aws, const char *name)
{
    const ice_aws_options *options = &aws->options;
    char key[KEY_BYTES];

    (void)snprintf(key, sizeof key, "fs.s3a.bucket.%s.%s", options->bucket, name);
    const char *value = ice_config_hadoop(options->config, options->catalog, key);
    (void)snprintf(key, sizeof key, "fs.s3a.%s", name);
    return value ? value : ice_config_hadoop(options->config, options->catalog, key);
}

const char *ice_aws_setting(const ice_aws *aws, const char *key, const char *s3a_key)
{
    const char *value = key ? ice_json_string(aws->options.vended, key) : NULL;
    if (!value && key)
        value = ice_config_catalog(aws->options.config, aws->options.catalog, key);
    if (!value && s3a_key && aws->options.bucket)
        value = s3a_setting(aws, s3a_key);
    return value && *value ? value : NULL;
}

bool ice_aws_flag(const ice_aws *aws, const char *key, const char *s3a_key, bool fallback)
{
    const char *value = ice_aws_setting(aws, key, s3a_key);
    return value ? strcasecmp(value, "true") == 0 : fallback;
}

static const char *prefixed_setting(const ice_aws *aws, const char *prefix, const char *name)
{
    char key[KEY_BYTES];
    (void)snprintf(key, sizeof key, "%s.%s", prefix, name);
    return ice_aws_setting(aws, key, NULL);
}

const char *ice_aws_client_setting(const ice_aws *aws, const char *name)
{
    const char *value = prefixed_setting(aws, aws->options.service, name);
    return value ? value : prefixed_setting(aws, "client", name);
}

const char *ice_aws_named_profile(const ice_aws *aws)
{
    const char *name = ice_aws_client_setting(aws, "profile-name");
    return name ? name : ice_config_variable("AWS_PROFILE");
}

static const char *profile_value(const ice_aws *aws, const char *key)
{
    return ice_aws_profile_value(&aws->profiles, ice_aws_named_profile(aws), key);
}

static const char *first_of(const char *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i])
            return values[i];
    return NULL;
}

bool ice_aws_is_region(const char *text)
{
    size_t len = 0;
    while (text && (isalnum((uint8_t)text[len]) || text[len] == '-' || text[len] == '_'))
        len++;
    return len > 0 && len < 64 && !text[len];
}

ice_status ice_aws_new(ice_aws **out, const ice_aws_options *options, ice_error *err)
{
    ice_aws *aws = malloc(sizeof *aws);
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(aws);
    *aws = (ice_aws){.options = *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    ICE_TRY(ice_aws_profiles_load(&aws->profiles, err));

    const char *regions[] = {
        prefixed_setting(aws, options->service, "signing-region"),
        ice_aws_client_setting(aws, "region"),
        ice_aws_setting(aws, "client.assume-role.region", "endpoint.region"),
        ice_config_variable("AWS_REGION"),
        ice_config_variable("AWS_DEFAULT_REGION"),
        profile_value(aws, "region"),
    };
    aws->region = first_of(regions, ICE_COUNT(regions));
    if (aws->region && !ice_aws_is_region(aws->region))
        ICE_FAIL(ICE_INVALID, "\"%.80s\" is not the name of a region", aws->region);
    *out = aws;
    aws = NULL;
done:
    ice_aws_free(aws);
    return rc;
}

void ice_aws_free(ice_aws *aws)
{
    if (!aws)
        return;
    ice_aws_profiles_clear(&aws->profiles);
    ice_arena_clear(&aws->credentials.arena);
    free(aws);
}

const char *ice_aws_region(const ice_aws *aws)
{
    return aws->region;
}

ice_status ice_aws_require_region(const char **out, ice_aws *aws, ice_error *err)
{
    ice_buf answer = {0};

    pthread_mutex_lock(&aws->lock);
    if (!aws->region && !*aws->instance_region &&
        ice_aws_ask_instance_region(&answer, aws, NULL) == ICE_OK &&
        ice_aws_is_region(ice_buf_text(&answer)))
        (void)snprintf(aws->instance_region, sizeof aws->instance_region, "%s",
                       ice_buf_text(&answer));
    *out = aws->region ? aws->region : aws->instance_region;
    bool found = **out != '\0';
    pthread_mutex_unlock(&aws->lock);
    ice_buf_clear(&answer);
    return found ? ICE_OK
                 : ice_error_set(err, ICE_INVALID,
                                 "no AWS region is set; set the catalog's client.region, or "
                                 "AWS_REGION");
}

ice_status ice_aws_find_endpoint(ice_aws_endpoint *out, ice_arena *arena, const ice_aws *aws,
                                 const char *service, ice_error *err)
{
    bool is_s3 = strcmp(service, "s3") == 0;
    const char *s3a_key = is_s3 ? "endpoint" : "assumed.role.sts.endpoint";
    const char *property = ice_arena_printf(arena, "%s.endpoint", service);
    const char *s3a_name = ice_arena_printf(arena, "fs.s3a.%s", s3a_key);
    char *variable = ice_arena_printf(arena, "AWS_ENDPOINT_URL_%s", service);

    ICE_CHECK_ALLOC(property && s3a_name && variable);
    for (char *c = variable; *c; c++)
        *c = (char)toupper((uint8_t)*c);
    const ice_aws_endpoint sources[] = {
        {ice_aws_setting(aws, property, NULL), property},
        {ice_aws_setting(aws, NULL, s3a_key), s3a_name},
        {ice_config_variable(variable), variable},
        {ice_config_variable("AWS_ENDPOINT_URL"), "AWS_ENDPOINT_URL"},
        {profile_value(aws, "endpoint_url"), "the AWS profile's endpoint_url"},
    };
    *out = (ice_aws_endpoint){0};
    for (size_t i = 0; i < ICE_COUNT(sources) && !out->url; i++)
        if (sources[i].url)
            *out = sources[i];
    if (!out->url)
        return ICE_OK;
    if (is_s3 && !strstr(out->url, "://") &&
        !ice_aws_flag(aws, NULL, "connection.ssl.enabled", true))
        ICE_CHECK_ALLOC(out->url = ice_arena_printf(arena, "http://%s", out->url));
    return ice_http_base_url(&out->url, arena, out->url, out->setting, err);
}

static bool wants_fips(const ice_aws *aws)
{
    const char *value = ice_config_variable("AWS_USE_FIPS_ENDPOINT");
    value = value ? value : profile_value(aws, "use_fips_endpoint");
    return value && strcasecmp(value, "true") == 0;
}

void ice_aws_put_host(ice_buf *out, const ice_aws *aws, const char *service, const char *region)
{
    static const char *const domains[][2] = {
        {"cn-", "amazonaws.com.cn"},    {"eusc-", "amazonaws.eu"},
        {"us-iso-", "c2s.ic.gov"},      {"us-isob-", "sc2s.sgov.gov"},
        {"us-isof-", "csp.hci.ic.gov"}, {"eu-isoe-", "cloud.adc-e.uk"},
        {"", "amazonaws.com"}};
    size_t i = 0;

    while (!ice_starts_with(region, domains[i][0]))
        i++;
    /* GovCloud's STS has no other endpoint than the FIPS one. */
    bool fips = wants_fips(aws) && !(ice_starts_with(region, "us-gov-") && !strcmp(service, "sts"));
    ice_buf_printf(out, "%s%s.%s.%s", service, fips ? "-fips" : "", region, domains[i][1]);
}

/* Leaves `out` empty if no setting names one. */
static void put_proxy(ice_buf *out, const ice_aws *aws)
{
    const char *urls[] = {ice_aws_client_setting(aws, "proxy-uri"),
                          ice_aws_setting(aws, "http-client.proxy-endpoint", NULL)};
    const char *url = first_of(urls, ICE_COUNT(urls));
    const char *host = ice_aws_setting(aws, NULL, "proxy.host");
    const char *port = ice_aws_setting(aws, NULL, "proxy.port");
    const char *user = ice_aws_setting(aws, NULL, "proxy.username");
    const char *password = ice_aws_setting(aws, NULL, "proxy.password");

    if (url) {
        ice_buf_puts(out, url);
    } else if (host) {
        ice_buf_puts(out,
                     ice_aws_flag(aws, NULL, "proxy.ssl.enabled", false) ? "https://" : "http://");
        if (user && password) {
            ice_http_escape(out, ice_slice_of(user), false);
            ice_buf_putc(out, ':');
            ice_http_escape(out, ice_slice_of(password), false);
            ice_buf_putc(out, '@');
        }
        ice_buf_printf(out, "%s:%s", host, port ? port : "80");
    }
}

/* PyIceberg's settings are in seconds. */
static int64_t timeout_ms(const ice_aws *aws, const char *name)
{
    const char *text = ice_aws_client_setting(aws, name);
    double seconds = text ? strtod(text, NULL) : 0;
    return seconds > 0 && seconds < 1e6 ? (int64_t)(seconds * 1000) : 0;
}

ice_status ice_aws_new_http(ice_http **out, const ice_aws *aws, ice_error *err)
{
    const char *bundles[] = {ice_aws_setting(aws, "ssl.cabundle", NULL),
                             ice_config_variable("AWS_CA_BUNDLE"), profile_value(aws, "ca_bundle")};
    ice_buf proxy = {0};

    put_proxy(&proxy, aws);
    ice_http_options options = {.runtime = aws->options.runtime,
                                .ca_file = first_of(bundles, ICE_COUNT(bundles)),
                                .proxy = proxy.len ? ice_buf_text(&proxy) : NULL,
                                .connect_timeout_ms = timeout_ms(aws, "connect-timeout"),
                                .stall_timeout_ms = timeout_ms(aws, "request-timeout")};
    ice_status rc = ice_buf_check(&proxy, err);
    if (rc == ICE_OK)
        rc = ice_http_new(out, &options, err);
    ice_buf_clear(&proxy);
    return rc;
}

/* Credentials that could not be renewed serve until they expire. A failure is remembered for a
 * moment, so that threads waiting behind it don't each repeat the search. */
static ice_status renew_if_due(ice_aws *aws, ice_error *err)
{
    ice_aws_credentials *held = &aws->credentials;

    if (ice_now_ms() >= aws->renew_at_ms) {
        ice_aws_credentials found = {0};
        ice_status rc = ice_aws_find_credentials(&found, aws, held->source != NULL, &aws->failure);
        int64_t now = ice_now_ms();
        if (rc == ICE_OK) {
            ice_arena_clear(&held->arena);
            *held = found;
        } else {
            ice_arena_clear(&found.arena);
        }
        int64_t left = held->expires_ms - now;
        aws->failure.status = left > 0 ? ICE_OK : rc;
        aws->renew_at_ms =
            rc == ICE_OK && !held->expires_ms
                ? INT64_MAX
                : now + ICE_MAX(ICE_MAX(left - RENEWAL_MARGIN_MS, left / 2), MIN_RENEWAL_GAP_MS);
    }
    if (aws->failure.status != ICE_OK && err)
        *err = aws->failure;
    return aws->failure.status;
}

ice_status ice_aws_sign(ice_buf *headers, ice_aws *aws, const ice_http_request *request,
                        ice_aws_scope scope, ice_error *err)
{
    pthread_mutex_lock(&aws->lock);
    ice_status rc = renew_if_due(aws, err);
    if (rc == ICE_OK && aws->credentials.key_id)
        rc = ice_sigv4_sign(headers, &aws->credentials, request, scope,
                            ice_now_ms() + aws->clock_error_ms, err);
    pthread_mutex_unlock(&aws->lock);
    return rc;
}

static bool is_among(const char *code, const char *const *codes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ice_text_equal(code, codes[i]))
            return true;
    return false;
}

/* It may be written as space#Name:address. */
ice_aws_exception ice_aws_json_error(const ice_http_response *reply, json_object *body)
{
    const char *places[] = {ice_http_header(reply, "x-amzn-ErrorType"),
                            ice_json_string(body, "__type"), ice_json_string(body, "code"), ""};
    const char *text = first_of(places, ICE_COUNT(places));
    ice_aws_exception exception;

    if (text[strcspn(text, "#:")] == '#')
        text = strchr(text, '#') + 1;
    (void)snprintf(exception.name, sizeof exception.name, "%.*s", (int)strcspn(text, ":"), text);
    return exception;
}

bool ice_aws_is_throttling(const char *code)
{
    static const char *const codes[] = {"Throttling",
                                        "ThrottlingException",
                                        "ThrottledException",
                                        "RequestThrottled",
                                        "RequestThrottledException",
                                        "TooManyRequestsException",
                                        "RequestLimitExceeded",
                                        "LimitExceededException",
                                        "BandwidthLimitExceeded",
                                        "PriorRequestNotComplete",
                                        "SlowDown"};
    return is_among(code, codes, ICE_COUNT(codes));
}

/* 0 unless the refusal may be about the time, which services name in many ways, or not at all. */
static int64_t refusal_time(const char *code, const ice_http_response *reply)
{
    static const char *const codes[] = {"InvalidSignatureException", "SignatureDoesNotMatch",
                                        "RequestExpired", "RequestInTheFuture"};
    return reply->status == 403 || (reply->status == 400 && is_among(code, codes, ICE_COUNT(codes)))
               ? ice_http_date(reply, "Date")
               : 0;
}

int64_t ice_aws_clock_error(const char *code, const ice_http_response *reply)
{
    int64_t theirs = refusal_time(code, reply);
    int64_t error = theirs - ice_now_ms();

    return theirs && llabs(error) > MAX_CLOCK_ERROR_MS ? error : 0;
}

bool ice_aws_recover(ice_aws *aws, const char *code, const ice_http_response *reply)
{
    static const char *const expiries[] = {"ExpiredToken", "ExpiredTokenException",
                                           "TokenRefreshRequired", "InvalidToken"};
    int64_t error = ice_aws_clock_error(code, reply);

    /* Our clock may also have been put right since the last refusal. */
    bool mistimed = error || (aws->clock_error_ms && refusal_time(code, reply));
    if (mistimed)
        aws->clock_error_ms = error;
    if (!is_among(code, expiries, ICE_COUNT(expiries)))
        return mistimed;
    pthread_mutex_lock(&aws->lock);
    aws->renew_at_ms = 0;
    pthread_mutex_unlock(&aws->lock);
    return true;
}

static bool copy_key_id(char out[KEY_BYTES], ice_aws *aws)
{
    pthread_mutex_lock(&aws->lock);
    bool found = renew_if_due(aws, NULL) == ICE_OK && aws->credentials.key_id;
    if (found)
        (void)snprintf(out, KEY_BYTES, "%s", aws->credentials.key_id);
    pthread_mutex_unlock(&aws->lock);
    return found;
}

bool ice_aws_same_identity(ice_aws *a, ice_aws *b)
{
    char first[KEY_BYTES];
    char second[KEY_BYTES];
    return a == b || (copy_key_id(first, a) && copy_key_id(second, b) && !strcmp(first, second));
}

void ice_aws_explain(ice_error *err, ice_aws *aws, const char *message)
{
    pthread_mutex_lock(&aws->lock);
    const ice_aws_credentials *held = &aws->credentials;
    const char *secrets[] = {held->secret, held->token,
                             ice_aws_setting(aws, "s3.sse.key", "encryption.key")};
    ice_http_quote(err, message, (ice_strings){secrets, ICE_COUNT(secrets)});
    if (err && err->status == ICE_DENIED && held->source)
        ice_error_append(err, "; the credentials came from %s", held->source);
    pthread_mutex_unlock(&aws->lock);
}

int64_t ice_aws_parse_time(const char *text)
{
    struct tm parts = {0};
    struct tm zone = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;

    if (!rest)
        return 0;
    rest += strspn(rest, ".0123456789");
    if (*rest && !strptime(rest, "%z", &zone))
        return 0;
    return ((int64_t)timegm(&parts) - zone.tm_gmtoff) * 1000;
}
