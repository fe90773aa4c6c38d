/* Libraries that are loaded at first use. libcurl and libpq bring twenty others with them, which
 * would take longer to load than a small command takes to run. */
#ifndef ICE_BASE_DYNAMIC_H
#define ICE_BASE_DYNAMIC_H

#include <stdbool.h>

#include "base/error.h"

/* In a struct of nothing else, ICE_DYNAMIC_MEMBER(curl_, easy_init) declares a pointer `easy_init`
 * to curl_easy_init(). List the functions once, in a macro that takes either of these. */
#define ICE_DYNAMIC_MEMBER(prefix, name) __typeof__(prefix##name) *(name);
#define ICE_DYNAMIC_NAME(prefix, name) #prefix #name,

typedef struct ice_dynamic {
    const char *file;
    void *functions;          /* the struct to fill */
    const char *const *names; /* in its order, and then NULL */
    bool loaded;
} ice_dynamic;

/* Thread safe, and cheap once it has succeeded. The library stays until the process ends. */
ICE_RESULT ice_dynamic_load(ice_dynamic *library, ice_error *err);

#endif
