/* Data files that two tables both hold byte for byte, as after a copy. Their rows are equal without
 * being decoded. */
#ifndef ICE_OPS_READ_TWINS_H
#define ICE_OPS_READ_TWINS_H

#include "ops/read/selection.h"

/* Gives each planned side a flag for each task, in its arena. A flagged file has been compared with
 * its twin and its pages proved whole; all of its rows are selected, and share one of `keys`, which
 * are the first side's. */
ICE_RESULT ice_find_twins(bool *flags[2], ice_selection *const sides[2], const ice_terms *keys,
                          ice_error *err);

#endif
