/* Where a path really leads, given `..` and local links. Links are looked at when the call is made;
 * one that appears between it and the use of the path is not seen. */
#ifndef ICE_BASE_CONFINE_H
#define ICE_BASE_CONFINE_H

#include "base/uri.h"

typedef enum ice_path_use {
    ICE_PATH_REPLACED, /* or removed, which acts on a link itself */
    ICE_PATH_OPENED,   /* read or listed, which follows it */
} ice_path_use;

/* Whether `uri` lies in `folder` by name, and neither `..` nor a link below `folder` leads it out.
 * `folder` itself may be reached through links. */
bool ice_uri_stays_in(const char *uri, const char *folder, ice_path_use use);

/* Whether `uri` lies in `folder` once the links in both are resolved, whatever their names. */
bool ice_uri_leads_into(const char *uri, const char *folder);

#endif
