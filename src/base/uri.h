/* Locations as Iceberg stores them: literal text, in which `%`, `?` and `#` mean nothing. */
#ifndef ICE_BASE_URI_H
#define ICE_BASE_URI_H

#include "base/arena.h"

/* Borrows from the text that was split. */
typedef struct ice_uri {
    ice_slice scheme;    /* empty if there is none */
    ice_slice authority; /* host and port, nameservice or bucket; may be empty */
    const char *path;
} ice_uri;

ice_uri ice_uri_split(const char *text);

/* Whether it has the form scheme://key:secret@host, which must never be shown. */
bool ice_uri_has_secret(const char *text);

/* Whether it names a file on this machine. */
bool ice_uri_is_local(const char *text);

/* Whether its scheme is s3, s3a or s3n, in any case. */
bool ice_uri_is_s3(const char *text);

/* What follows the last slash. */
const char *ice_uri_basename(const char *text);

/* These return NULL when memory runs out. */
char *ice_uri_parent(ice_arena *arena, const char *text);
char *ice_uri_join(ice_arena *arena, const char *folder, const char *name);
char *ice_uri_trim(ice_arena *arena, const char *text); /* without trailing slashes */

/* /a/b, and hdfs:///a/b too, on the cluster of the file `home`, which may be NULL. May return
 * `path` itself; NULL when memory runs out. */
const char *ice_uri_resolve(ice_arena *arena, const char *path, const char *home);

/* One spelling for comparing: `file:` and no scheme are one, as are s3, s3a and s3n; doubled and
 * trailing slashes go. Not for opening files. */
char *ice_uri_canonical(ice_arena *arena, const char *text);

/* The part of `text` below `folder`, without a leading slash: "" for the folder itself, NULL if
 * it lies elsewhere. Matches whole segments, across the spellings above. A relative path lies in no
 * absolute folder. */
const char *ice_uri_below(const char *text, const char *folder);
bool ice_uri_same(const char *a, const char *b);

/* Whether a `..` segment could lead the path out of a folder that it seems to be in. */
bool ice_uri_climbs(const char *text);

/* A local folder with its links resolved, as far as it exists; any other URI as it is. */
const char *ice_uri_real_folder(ice_arena *arena, const char *uri);

/* ICE_REFUSED if either folder lies in the other, also through local links. */
ICE_RESULT ice_uri_check_apart(const char *target, const char *source, ice_error *err);

/* A location typed by a user: one without a scheme is local, and becomes an absolute file: URI. */
ICE_RESULT ice_uri_from_user(const char **out, ice_arena *arena, const char *text, ice_error *err);

#endif
