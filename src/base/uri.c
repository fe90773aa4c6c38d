#include "base/uri.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

ice_uri ice_uri_split(const char *text)
{
    ice_uri uri = {.path = text};
    const char *at = text;
    while (isalnum((unsigned char)*at) || *at == '+' || *at == '-' || *at == '.')
        at++;
    if (!isalpha((unsigned char)*text) || at[0] != ':' || at[1] != '/')
        return uri;
    uri.scheme = (ice_slice){(const uint8_t *)text, (size_t)(at - text)};
    at++;
    if (at[1] == '/') {
        uri.authority = (ice_slice){(const uint8_t *)at + 2, strcspn(at + 2, "/")};
        at += 2 + uri.authority.len;
    }
    uri.path = at;
    return uri;
}

bool ice_uri_has_secret(const char *text)
{
    ice_slice authority = ice_uri_split(text).authority;
    const char *colon = authority.len ? memchr(authority.data, ':', authority.len) : NULL;
    if (!colon || *authority.data == '[')
        return false;
    /* A secret may hold a slash; what ends at one and is all digits is a port. */
    bool is_port =
        colon + 1 + strspn(colon + 1, "0123456789") == (const char *)authority.data + authority.len;
    return !is_port && strchr(colon, '@');
}

const char *ice_uri_basename(const char *text)
{
    const char *slash = strrchr(text, '/');
    return slash ? slash + 1 : text;
}

/* The length without trailing slashes, but with a root's only one. */
static size_t trimmed_length(const char *text, size_t len)
{
    ice_uri uri = ice_uri_split(text);
    size_t least = (size_t)(uri.path - text) + (uri.authority.len == 0);
    while (len > least && text[len - 1] == '/')
        len--;
    return len;
}

char *ice_uri_trim(ice_arena *arena, const char *text)
{
    return ice_arena_copy(arena, text, trimmed_length(text, strlen(text)));
}

char *ice_uri_parent(ice_arena *arena, const char *text)
{
    size_t start = (size_t)(ice_uri_split(text).path - text);
    size_t len = trimmed_length(text, strlen(text));
    while (len > start && text[len - 1] != '/')
        len--;
    return ice_arena_copy(arena, text, trimmed_length(text, len));
}

char *ice_uri_join(ice_arena *arena, const char *folder, const char *name)
{
    bool slash = *name && !ice_ends_with(folder, "/");
    return ice_arena_printf(arena, "%s%s%s", folder, slash ? "/" : "", name);
}

static bool scheme_is(ice_slice scheme, const char *name)
{
    return scheme.len == strlen(name) &&
           strncasecmp((const char *)scheme.data, name, scheme.len) == 0;
}

static ice_slice canonical_scheme(ice_slice scheme)
{
    if (scheme.len == 0 || scheme_is(scheme, "file"))
        return ice_slice_of("file");
    if (scheme_is(scheme, "s3a") || scheme_is(scheme, "s3n"))
        return ice_slice_of("s3");
    return scheme;
}

bool ice_uri_is_local(const char *text)
{
    return scheme_is(canonical_scheme(ice_uri_split(text).scheme), "file");
}

bool ice_uri_is_s3(const char *text)
{
    return scheme_is(canonical_scheme(ice_uri_split(text).scheme), "s3");
}

static bool is_relative(ice_uri uri)
{
    return !uri.scheme.len && *uri.path != '/';
}

const char *ice_uri_resolve(ice_arena *arena, const char *path, const char *home)
{
    ice_uri recorded = ice_uri_split(path), own = ice_uri_split(home ? home : "");
    if (own.authority.len && !recorded.authority.len && *recorded.path == '/' &&
        (!recorded.scheme.len || ice_slice_equal(recorded.scheme, own.scheme)))
        return ice_arena_printf(arena, "%.*s%s", (int)(own.path - home), home, recorded.path);
    return path;
}

/* The next segment, past slashes and `.`; empty at the end. */
static ice_slice next_segment(const char **path)
{
    for (;;) {
        *path += strspn(*path, "/");
        ice_slice segment = {(const uint8_t *)*path, strcspn(*path, "/")};
        *path += segment.len;
        if (segment.len != 1 || segment.data[0] != '.')
            return segment;
    }
}

char *ice_uri_canonical(ice_arena *arena, const char *text)
{
    ice_uri uri = ice_uri_split(text);
    ice_slice scheme = canonical_scheme(uri.scheme);
    char *canonical = ice_arena_alloc(arena, strlen(text) + sizeof "file:///", 1);
    if (!canonical)
        return NULL;
    char *to = mempcpy(mempcpy(canonical, scheme.data, scheme.len), "://", 3);
    if (uri.authority.len)
        to = mempcpy(to, uri.authority.data, uri.authority.len);
    for (ice_slice segment; (segment = next_segment(&uri.path)).len;) {
        *to++ = '/';
        to = mempcpy(to, segment.data, segment.len);
    }
    return canonical;
}

const char *ice_uri_below(const char *text, const char *folder)
{
    ice_uri inner = ice_uri_split(text), outer = ice_uri_split(folder);
    if (!ice_slice_equal(canonical_scheme(inner.scheme), canonical_scheme(outer.scheme)) ||
        !ice_slice_equal(inner.authority, outer.authority) ||
        is_relative(inner) != is_relative(outer))
        return NULL;
    for (ice_slice segment; (segment = next_segment(&outer.path)).len;)
        if (!ice_slice_equal(segment, next_segment(&inner.path)))
            return NULL;
    return inner.path + strspn(inner.path, "/");
}

bool ice_uri_same(const char *a, const char *b)
{
    const char *rest = ice_uri_below(a, b);
    return rest && !*rest;
}

bool ice_uri_climbs(const char *text)
{
    for (ice_slice segment; (segment = next_segment(&text)).len;)
        if (ice_slice_equal(segment, ice_slice_of("..")))
            return true;
    return false;
}

const char *ice_uri_real_folder(ice_arena *arena, const char *uri)
{
    char real[PATH_MAX];
    const char *path = uri ? ice_uri_below(uri, "file:///") : NULL;
    if (!path)
        return uri;
    path = ice_uri_split(uri).path;
    for (const char *head = path; head && *head && strcmp(head, "/") != 0;
         head = ice_uri_parent(arena, head))
        if (realpath(head, real))
            return ice_arena_printf(arena, "%s%s", real, path + strlen(head));
    return uri;
}

ice_status ice_uri_check_apart(const char *target, const char *source, ice_error *err)
{
    ice_arena arena = {0};
    const char *to = ice_uri_real_folder(&arena, target),
               *from = ice_uri_real_folder(&arena, source);
    ice_status rc = to && from ? ICE_OK : ice_error_no_memory(err);
    if (rc == ICE_OK && (ice_uri_below(from, to) || ice_uri_below(to, from)))
        rc = ice_error_set(err, ICE_REFUSED,
                           "the target %s overlaps the source %s, which is never written to; "
                           "choose a separate place",
                           target, source);
    ice_arena_clear(&arena);
    return rc;
}

ice_status ice_uri_from_user(const char **out, ice_arena *arena, const char *text, ice_error *err)
{
    char folder[PATH_MAX] = "";
    if (!*text)
        return ice_error_set(err, ICE_INVALID, "a location is empty");
    if (ice_uri_has_secret(text))
        return ice_error_set(
            err, ICE_INVALID,
            "a location holds a key and secret; give those in the settings instead");
    if (ice_uri_split(text).scheme.len) {
        ICE_CHECK_ALLOC(*out = ice_uri_trim(arena, text));
        return ICE_OK;
    }

    /* The kernel resolves up to the last `..`, since that may pass through links. */
    const char *rest = text, *at = text;
    for (ice_slice segment; (segment = next_segment(&at)).len;)
        if (ice_slice_equal(segment, ice_slice_of("..")))
            rest = at;
    if (rest != text || *text != '/') {
        const char *head = rest == text ? "." : ice_arena_copy(arena, text, (size_t)(rest - text));
        ICE_CHECK_ALLOC(head);
        if (!realpath(head, folder))
            return ice_error_errno(err, errno, "%s", text);
    }
    const char *joined = ice_arena_printf(arena, "%s/%s", folder, rest);
    ICE_CHECK_ALLOC(joined && (*out = ice_uri_canonical(arena, joined)));
    if (strcmp(*out, "file://") == 0)
        *out = "file:///";
    return ICE_OK;
}
