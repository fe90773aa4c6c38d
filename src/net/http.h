/* The HTTP client. It keeps connections for reuse, verifies TLS, and follows no redirects. One
 * client serves any number of threads. */
#ifndef ICE_NET_HTTP_H
#define ICE_NET_HTTP_H

#include "base/arena.h"
#include "base/runtime.h"

typedef struct ice_http ice_http;

/* Zero is the default for every field but `runtime`. Strings are copied. */
typedef struct ice_http_options {
    ice_runtime *runtime;
    const char *ca_file;        /* trusted instead of the system's certificates */
    const char *proxy;          /* NULL follows https_proxy and its kin; "" uses none */
    int64_t connect_timeout_ms; /* 4 s */
    int64_t stall_timeout_ms;   /* 60 s without a byte either way */
    int attempts;               /* 8; fewer for a server that has never answered */
} ice_http_options;

/* Starts as {0}, and may be reused. Headers, here and in requests, are "Name: value" lines, each
 * ended by a NUL. */
typedef struct ice_http_response {
    int status;
    ice_buf headers;
    ice_buf body;
    size_t received; /* bytes put in the request's `into` */
    bool maybe_sent; /* after a failure: the server may have acted on the request */
} ice_http_response;

typedef struct ice_http_request ice_http_request;
struct ice_http_request {
    const char *method;
    const char *url;   /* already encoded; sent as it is, dot segments and all */
    ice_slice headers; /* built with ice_http_add_header() */
    ice_slice body;
    /* Optional: supplies the body, of which only the length is then set. It may be asked twice. */
    ice_status (*read_body)(void *out, void *context, size_t offset, size_t len, ice_error *err);
    size_t metered; /* this much of it goes through ice_runtime_transferred() as it is sent */

    /* Repeating it is harmless, so broken connections and ice_http_is_busy() are retried. Any other
     * request travels on a new connection, and is retried only if none could be made. */
    bool idempotent;

    /* A 2xx body goes to `into` if that is set; one longer than `limit` is ICE_CORRUPT. */
    void *into;
    size_t limit; /* 0 is 1 GiB */

    /* Optional, and called for each attempt. `sign` adds to the headers. `retry` judges a reply
     * in place of the rule above, for any request. */
    ice_status (*sign)(ice_buf *headers, void *context, const ice_http_request *request,
                       ice_error *err);
    bool (*retry)(void *context, const ice_http_response *response);
    void *context;
};

/* Cheap: libcurl starts with the first request. */
ICE_RESULT ice_http_new(ice_http **out, const ice_http_options *options, ice_error *err);
void ice_http_free(ice_http *http);

/* Succeeds when a whole reply came, whatever its status. Errors name the host and no more of the
 * URL, which may hold a secret. A cancelled session's requests still get a second to finish, so
 * that clean-up works. */
ICE_RESULT ice_http_send(ice_http_response *out, ice_http *http, const ice_http_request *request,
                         ice_error *err);
void ice_http_response_clear(ice_http_response *response);

/* Whether a status says that the same request may succeed later. */
bool ice_http_is_busy(int status);

/* A value with a line break makes the request fail, so none can add a header of its own. */
void ice_http_add_header(ice_buf *headers, const char *name, const char *format, ...)
    ICE_PRINTF(3, 4);

/* A reply's header by name, in any case; NULL if absent. */
const char *ice_http_header(const ice_http_response *response, const char *name);

/* A header that holds a date, in milliseconds; 0 if it is absent or no date. */
int64_t ice_http_date(const ice_http_response *response, const char *name);

/* Percent-encodes all but letters, digits, `-._~` and, if asked, slashes. */
void ice_http_escape(ice_buf *out, ice_slice text, bool keep_slashes);

/* Decodes a form's value in place, where `+` is a space, and returns its length. */
size_t ice_http_unescape(char *text);

/* Appends name=value to a URL or form, after the `?` or `&` that `separator` gives, if not 0. */
void ice_http_add_parameter(ice_buf *out, char separator, const char *name, const char *value);

/* Sets *out to the URL without trailing slashes, adding https:// if it has no scheme. Refuses,
 * naming `setting`, any but http and https, and one with a password or a query. */
ICE_RESULT ice_http_base_url(const char **out, ice_arena *arena, const char *url,
                             const char *setting, ice_error *err);

/* Appends the start of a server's message to an error. Servers echo requests, so each of
 * `secrets`, which may hold NULLs, is masked. */
void ice_http_quote(ice_error *err, const char *message, ice_strings secrets);

#endif
