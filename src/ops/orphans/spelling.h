/* Whether a file that a walk did not reach may be one that it reached under another spelling. */
#ifndef ICE_OPS_ORPHANS_SPELLING_H
#define ICE_OPS_ORPHANS_SPELLING_H

#include "base/map.h"
#include "icetow/session.h"

/* Schemes and authorities that the user declared equal. Starts as {0}. */
typedef struct ice_spellings {
    ice_map schemes; /* to the number of each one's group; likewise below */
    ice_map authorities;
} ice_spellings;

/* Each declaration is names joined by `=` or `,`. */
ICE_RESULT ice_spellings_declare(ice_spellings *out, ice_strings schemes, ice_strings authorities,
                                 ice_error *err);

/* Whether two canonical URIs are on one store. If not, `err` names the option that says so. */
bool ice_spellings_agree(const ice_spellings *spellings, const char *a, const char *b,
                         ice_error *err);
void ice_spellings_clear(ice_spellings *spellings);

#endif
