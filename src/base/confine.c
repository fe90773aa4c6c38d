#include "base/confine.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

bool ice_uri_leads_into(const char *uri, const char *folder)
{
    char real[PATH_MAX], real_folder[PATH_MAX];

    if (!ice_uri_is_local(uri) || !ice_uri_is_local(folder))
        return ice_uri_below(uri, folder) != NULL;
    return realpath(ice_uri_split(uri).path, real) &&
           realpath(ice_uri_split(folder).path, real_folder) && ice_uri_below(real, real_folder);
}

bool ice_uri_stays_in(const char *uri, const char *folder, ice_path_use use)
{
    const char *below = ice_uri_below(uri, folder), *whole = ice_uri_split(uri).path;
    char path[PATH_MAX];
    struct stat status;

    if (!below || ice_uri_climbs(below))
        return false;
    if (!ice_uri_is_local(uri))
        return true;
    for (const char *end = below; *end;) {
        end = strchrnul(end + 1, '/');
        if (!*end && use == ICE_PATH_REPLACED)
            break;
        /* What can't be looked at can't be passed through either. */
        if (snprintf(path, sizeof path, "%.*s", (int)(end - whole), whole) >= (int)sizeof path ||
            lstat(path, &status) != 0)
            break;
        if (S_ISLNK(status.st_mode) && !ice_uri_leads_into(path, folder))
            return false;
    }
    return true;
}
