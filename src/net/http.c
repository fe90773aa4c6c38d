#include "net/http.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <strings.h>

#include "base/calendar.h"
#include "base/dynamic.h"
#include "base/uri.h"
#include "config/config.h"

enum {
    DEFAULT_CONNECT_TIMEOUT_MS = 4000,
    DEFAULT_STALL_TIMEOUT_MS = 60000,
    DEFAULT_ATTEMPTS = 8,
    DEFAULT_LIMIT = 1 << 30,
    MIN_BACKOFF_MS = 100,
    MAX_BACKOFF_MS = 10000,
    MAX_RETRY_AFTER_MS = 60000,
    CANCEL_GRACE_MS = 1000,
    MAX_HEADER_BYTES = 1 << 20,
    MAX_ERROR_BODY_BYTES = 1 << 20,
    SOCKET_BUFFER_BYTES = 256 << 10,
    PACED_BUFFER_BYTES = 16 << 10, /* so that no connection idles until the server hangs up */

    /* A server that has never answered well is more likely wrong than busy. */
    STRANGER_ATTEMPTS = 4,
    STRANGER_PATIENCE_MS = 3000,
    STRANGER_STALL_TIMEOUT_MS = 8000,
};

#define LIBCURL(EACH)                                                                              \
    EACH(curl_, easy_cleanup)                                                                      \
    EACH(curl_, easy_getinfo)                                                                      \
    EACH(curl_, easy_init)                                                                         \
    EACH(curl_, easy_perform)                                                                      \
    EACH(curl_, easy_reset)                                                                        \
    EACH(curl_, easy_setopt)                                                                       \
    EACH(curl_, easy_strerror)                                                                     \
    EACH(curl_, global_init)                                                                       \
    EACH(curl_, slist_append)                                                                      \
    EACH(curl_, slist_free_all)

static struct {
    LIBCURL(ICE_DYNAMIC_MEMBER)
} libcurl;

static ice_dynamic libcurl_file = {
    .file = "libcurl.so.4",
    .functions = &libcurl,
    .names = (const char *const[]){LIBCURL(ICE_DYNAMIC_NAME) NULL},
};

struct ice_http {
    ice_http_options options;
    ice_arena arena;
    atomic_bool has_answered;
    pthread_mutex_t lock; /* guards `idle` */
    ICE_VEC(CURL *) idle; /* each keeps its own connections */
};

/* One attempt. */
typedef struct {
    ice_http *http;
    const ice_http_request *request;
    ice_http_response *response;
    size_t *paid; /* of the metered bytes, over all attempts */
    CURL *curl;
    int64_t stall_timeout_ms;
    int64_t started_ms;
    int64_t moved_ms;
    curl_off_t moved_bytes;
    size_t body_offset;
    ice_error body_error;
    bool stalled;
    bool too_long;
    char detail[CURL_ERROR_SIZE];
} exchange;

static int64_t clock_ms(void)
{
    return ice_monotonic_us() / 1000;
}

ice_status ice_http_new(ice_http **out, const ice_http_options *options, ice_error *err)
{
    ice_http *http = malloc(sizeof *http);
    ice_status rc = ICE_OK;

    *out = NULL;
    ICE_CHECK_ALLOC(http);
    *http = (ice_http){.options = *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    ice_http_options *own = &http->options;
    if (!own->ca_file)
        own->ca_file = ice_config_variable("SSL_CERT_FILE");
    if (own->ca_file)
        ICE_TRY_ALLOC(own->ca_file = ice_arena_strdup(&http->arena, own->ca_file));
    if (own->proxy)
        ICE_TRY_ALLOC(own->proxy = ice_arena_strdup(&http->arena, own->proxy));
    if (own->connect_timeout_ms <= 0)
        own->connect_timeout_ms = DEFAULT_CONNECT_TIMEOUT_MS;
    if (own->attempts <= 0)
        own->attempts = DEFAULT_ATTEMPTS;
    *out = http;
    http = NULL;
done:
    ice_http_free(http);
    return rc;
}

void ice_http_free(ice_http *http)
{
    if (!http)
        return;
    for (size_t i = 0; i < http->idle.count; i++)
        libcurl.easy_cleanup(http->idle.items[i]);
    ICE_VEC_CLEAR(&http->idle);
    ice_arena_clear(&http->arena);
    free(http);
}

void ice_http_response_clear(ice_http_response *response)
{
    ice_buf_clear(&response->headers);
    ice_buf_clear(&response->body);
    *response = (ice_http_response){0};
}

static bool curl_started;

static void start_curl(void)
{
    curl_started = libcurl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

static CURL *take_handle(ice_http *http)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);

    pthread_mutex_lock(&http->lock);
    CURL *curl = http->idle.count ? http->idle.items[--http->idle.count] : NULL;
    pthread_mutex_unlock(&http->lock);
    return curl || !curl_started ? curl : libcurl.easy_init();
}

static void return_handle(ice_http *http, CURL *curl)
{
    libcurl.easy_reset(curl);
    pthread_mutex_lock(&http->lock);
    bool kept = ICE_VEC_PUSH(&http->idle, curl);
    pthread_mutex_unlock(&http->lock);
    if (!kept)
        libcurl.easy_cleanup(curl);
}

static size_t on_header(char *line, size_t size, size_t count, void *context)
{
    exchange *call = context;
    ice_http_response *response = call->response;
    size_t len = strnlen(line, size * count);

    /* A proxy's or a challenge's reply may come before the real one. */
    if (len > strlen("HTTP/") && memcmp(line, "HTTP/", strlen("HTTP/")) == 0) {
        long status = 0;
        libcurl.easy_getinfo(call->curl, CURLINFO_RESPONSE_CODE, &status);
        response->status = (int)status;
        response->headers.len = response->body.len = response->received = 0;
        return size * count;
    }
    while (len && strchr("\r\n \t", line[len - 1]))
        len--;
    call->too_long = response->headers.len + len > MAX_HEADER_BYTES;
    if (call->too_long || !ice_buf_reserve(&response->headers, len + 1))
        return 0;
    ice_buf_append(&response->headers, line, len);
    ice_buf_putc(&response->headers, '\0');
    return size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
    exchange *call = context;
    const ice_http_request *request = call->request;
    ice_http_response *response = call->response;
    bool succeeded = response->status / 100 == 2;
    size_t limit = !succeeded       ? MAX_ERROR_BODY_BYTES
                   : request->limit ? request->limit
                                    : DEFAULT_LIMIT;
    size_t len = size * count;

    call->too_long = len > limit - response->received - response->body.len;
    if (call->too_long)
        return 0;
    if (succeeded && request->into) {
        memcpy((char *)request->into + response->received, data, len);
        response->received += len;
    } else {
        ice_buf_append(&response->body, data, len);
    }
    return response->body.failed ? 0 : len;
}

static size_t on_read(char *out, size_t size, size_t count, void *context)
{
    exchange *call = context;
    const ice_http_request *request = call->request;
    size_t len = ICE_MIN(size * count, request->body.len - call->body_offset);

    call->body_error.status =
        request->read_body(out, request->context, call->body_offset, len, &call->body_error);
    call->body_offset += len;
    return call->body_error.status == ICE_OK ? len : CURL_READFUNC_ABORT;
}

/* libcurl goes back to the start when a reused connection turns out to be dead. */
static int on_seek(void *context, curl_off_t offset, int origin)
{
    (void)origin; /* always SEEK_SET */
    ((exchange *)context)->body_offset = (size_t)offset;
    return CURL_SEEKFUNC_OK;
}

/* Sleeping here is what holds an upload to the bandwidth limit. */
static ice_status pay_for(exchange *call, size_t sent, ice_error *err)
{
    size_t due = ICE_MIN(sent, call->request->metered);
    size_t paid = *call->paid;

    if (due <= paid)
        return ICE_OK;
    *call->paid = due;
    return ice_runtime_transferred(call->http->options.runtime, (int64_t)(due - paid), err);
}

static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    exchange *call = context;

    (void)to_receive;
    (void)to_send;
    if (pay_for(call, (size_t)sent, NULL) != ICE_OK)
        return true;
    int64_t now = clock_ms();
    if (received + sent != call->moved_bytes) {
        call->moved_bytes = received + sent;
        call->moved_ms = now;
    }
    call->stalled = now - call->moved_ms > call->stall_timeout_ms;
    return call->stalled || (now - call->started_ms > CANCEL_GRACE_MS &&
                             ice_runtime_check(call->http->options.runtime, NULL) != ICE_OK);
}

static bool append_line(struct curl_slist **list, const char *line)
{
    struct curl_slist *longer = libcurl.slist_append(*list, line);
    if (longer)
        *list = longer;
    return longer != NULL;
}

static ice_status build_headers(struct curl_slist **out, const ice_http_request *request,
                                ice_error *err)
{
    ice_buf headers = {0};
    bool has_type = false;
    ice_status rc;

    ice_buf_append(&headers, request->headers.data, request->headers.len);
    if (request->sign)
        ICE_TRY(request->sign(&headers, request->context, request, err));
    ICE_TRY(ice_buf_check(&headers, err));
    for (size_t at = 0; at < headers.len;) {
        const char *line = (const char *)headers.data + at;
        if (strpbrk(line, "\r\n"))
            ICE_FAIL(ICE_INVALID, "the value for the header %.*s holds a line break",
                     (int)strcspn(line, ":\r\n"), line);
        ICE_TRY_ALLOC(append_line(out, line));
        has_type |= strncasecmp(line, "Content-Type:", strlen("Content-Type:")) == 0;
        at += strlen(line) + 1;
    }
    /* An empty value removes a header that libcurl would add. */
    ICE_TRY_ALLOC(append_line(out, "Expect:") && (has_type || append_line(out, "Content-Type:")));
done:
    ice_buf_clear(&headers);
    return rc;
}

static bool set_trust(CURL *curl, const char *ca_file)
{
    char *folder = NULL;

    if (ca_file)
        return !libcurl.easy_setopt(curl, CURLOPT_CAINFO, ca_file) &&
               !libcurl.easy_setopt(curl, CURLOPT_CAPATH, NULL);
#if LIBCURL_VERSION_NUM >= 0x075400
    libcurl.easy_getinfo(curl, CURLINFO_CAPATH, &folder);
#endif
    /* Parsing the system's bundle costs each connection tens of milliseconds; its folder has the
     * same certificates, and only the one that is needed is read. */
    return !folder || !libcurl.easy_setopt(curl, CURLOPT_CAINFO, NULL);
}

static bool set_options(exchange *call, struct curl_slist *headers)
{
    const ice_http_options *options = &call->http->options;
    const ice_http_request *request = call->request;
    CURL *curl = call->curl;
    bool ok = set_trust(curl, options->ca_file);

#define SET(option, value) (ok &= libcurl.easy_setopt(curl, CURLOPT_##option, value) == CURLE_OK)
    SET(URL, request->url);
    SET(PATH_AS_IS, 1L);
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(USERAGENT, "icetow/" ICE_VERSION);
    SET(HTTPHEADER, headers);
    SET(NOSIGNAL, 1L);
    SET(TCP_KEEPALIVE, 1L);
    SET(PROXY, options->proxy);
    SET(CONNECTTIMEOUT_MS, (long)options->connect_timeout_ms);
    SET(BUFFERSIZE, (long)SOCKET_BUFFER_BYTES);
    SET(UPLOAD_BUFFERSIZE,
        (long)(ice_runtime_bwlimit(options->runtime) ? PACED_BUFFER_BYTES : SOCKET_BUFFER_BYTES));
    SET(ERRORBUFFER, call->detail);
    SET(HEADERFUNCTION, on_header);
    SET(HEADERDATA, call);
    SET(WRITEFUNCTION, on_body);
    SET(WRITEDATA, call);
    SET(XFERINFOFUNCTION, on_progress);
    SET(XFERINFODATA, call);
    SET(NOPROGRESS, 0L);

    /* libcurl silently repeats a request whose reused connection turns out to be dead. */
    SET(FRESH_CONNECT, (long)!request->idempotent);
    if (strcmp(request->method, "HEAD") == 0)
        SET(NOBODY, 1L);
    else
        SET(CUSTOMREQUEST, request->method);
    if (request->read_body) {
        SET(UPLOAD, 1L);
        SET(INFILESIZE_LARGE, (curl_off_t)request->body.len);
        SET(READFUNCTION, on_read);
        SET(READDATA, call);
        SET(SEEKFUNCTION, on_seek);
        SET(SEEKDATA, call);
    } else if (request->body.len || request->method[0] == 'P') {
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len);
        SET(POSTFIELDS, request->body.len ? (const char *)request->body.data : "");
    }
#undef SET
    return ok;
}

static bool failed_to_connect(CURLcode code)
{
    return code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY ||
           code == CURLE_COULDNT_CONNECT || code == CURLE_SSL_CONNECT_ERROR ||
           code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
           code == CURLE_URL_MALFORMAT || code == CURLE_OPERATION_TIMEDOUT; /* only set for this */
}

/* ICE_IO is the one status that another attempt may cure. */
static ice_status explain(const exchange *call, CURLcode code, ice_error *err)
{
    ice_slice host = ice_uri_split(call->request->url).authority;
    const uint8_t *at = host.len ? memrchr(host.data, '@', host.len) : NULL;
    /* libcurl quotes a proxy setting that it cannot parse, password and all. */
    const char *cause =
        *call->detail && !strchr(call->detail, '@') ? call->detail : libcurl.easy_strerror(code);
    ice_status rc;

    if (call->response->body.failed || call->response->headers.failed)
        return ice_error_no_memory(err);
    if (call->body_error.status != ICE_OK)
        return ice_error_set(err, call->body_error.status, "%s", call->body_error.message);
    if (call->too_long)
        rc = ice_error_set(err, ICE_CORRUPT, "the reply is longer than it may be");
    else if (call->stalled)
        rc = ice_error_set(err, ICE_IO, "no answer for %d s", (int)(call->stall_timeout_ms / 1000));
    else if (code == CURLE_ABORTED_BY_CALLBACK)
        return ice_error_set(err, ICE_CANCELLED, "interrupted");
    else if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        rc = ice_error_set(err, ICE_DENIED,
                           "%s; to trust a private authority, name its certificate in the "
                           "catalog's ssl.cabundle or in SSL_CERT_FILE",
                           cause);
    else
        rc = ice_error_set(err, ICE_IO, "%s", cause);

    if (at)
        host = (ice_slice){at + 1, host.len - (size_t)(at + 1 - host.data)};
    ice_error_prefix(err, "%.*s", (int)host.len, host.data);
    return rc;
}

static int64_t stall_timeout(const ice_http *http, const ice_http_request *request)
{
    if (http->options.stall_timeout_ms > 0)
        return http->options.stall_timeout_ms;
    /* A long body may sit in the kernel's buffers, where its progress does not show. */
    bool is_quick = request->idempotent && request->body.len <= SOCKET_BUFFER_BYTES;
    return is_quick && !atomic_load(&http->has_answered) ? STRANGER_STALL_TIMEOUT_MS
                                                         : DEFAULT_STALL_TIMEOUT_MS;
}

static ice_status attempt(ice_http_response *out, bool *may_retry, size_t *paid, ice_http *http,
                          const ice_http_request *request, ice_error *err)
{
    exchange call = {.http = http,
                     .request = request,
                     .response = out,
                     .paid = paid,
                     .stall_timeout_ms = stall_timeout(http, request)};
    struct curl_slist *headers = NULL;
    ice_status rc;

    *may_retry = false;
    out->status = 0;
    out->headers.len = out->body.len = out->received = 0;
    ICE_CHECK(ice_dynamic_load(&libcurl_file, err));
    ICE_TRY(build_headers(&headers, request, err));
    ICE_TRY_ALLOC(call.curl = take_handle(http));
    if (!set_options(&call, headers))
        ICE_FAIL(ICE_UNSUPPORTED,
                 "libcurl refused an option; it needs TLS, and GSS-API for SPNEGO");

    call.started_ms = call.moved_ms = clock_ms();
    CURLcode code = libcurl.easy_perform(call.curl);
    if (code != CURLE_OK) {
        out->maybe_sent |= !failed_to_connect(code);
        rc = explain(&call, code, err);
        *may_retry = rc == ICE_IO && (request->idempotent || !out->maybe_sent);
        goto done;
    }
    bool busy = ice_http_is_busy(out->status);
    *may_retry =
        request->retry ? request->retry(request->context, out) : busy && request->idempotent;
    if (!busy || out->status == 429 || out->status == 503)
        atomic_store(&http->has_answered, true);
done:
    if (call.curl)
        return_handle(http, call.curl);
    libcurl.slist_free_all(headers);
    return rc;
}

/* The header holds seconds or a date. */
static int64_t requested_pause_ms(const ice_http_response *reply)
{
    const char *text = ice_http_header(reply, "Retry-After");
    int64_t seconds;

    if (!text)
        return 0;
    if (!ice_text_to_int(&seconds, text))
        seconds = (ice_http_date(reply, "Retry-After") - ice_now_ms()) / 1000;
    return ICE_MAX(ICE_MIN(seconds, MAX_RETRY_AFTER_MS / 1000), 0) * 1000;
}

ice_status ice_http_send(ice_http_response *out, ice_http *http, const ice_http_request *request,
                         ice_error *err)
{
    int64_t started_ms = clock_ms();
    size_t paid = 0;

    out->maybe_sent = false;
    if (!ice_starts_with(request->url, "http://") && !ice_starts_with(request->url, "https://"))
        return ice_error_set(err, ICE_INVALID, "an address must start with http:// or https://");
    for (int tries = 1;; tries++) {
        bool may_retry;
        ice_status rc = attempt(out, &may_retry, &paid, http, request, err);
        if (!may_retry || tries >= http->options.attempts ||
            (!atomic_load(&http->has_answered) &&
             (tries >= STRANGER_ATTEMPTS || clock_ms() - started_ms > STRANGER_PATIENCE_MS)))
            return rc;
        ICE_CHECK(ice_runtime_sleep(http->options.runtime, requested_pause_ms(out), err));
        ICE_CHECK(ice_runtime_backoff(http->options.runtime, tries - 1, MIN_BACKOFF_MS,
                                      MAX_BACKOFF_MS, err));
    }
}
