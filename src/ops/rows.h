/* Handing a batch source to the public API. */
#ifndef ICE_OPS_ROWS_H
#define ICE_OPS_ROWS_H

#include "column/column.h"
#include "icetow/rows.h"

struct ice_rows {
    ice_session *session;
    ice_source *source;
    /* Optional, set after ice_rows_new(): frees what the source borrows, such as its table. */
    void (*release)(void *owner);
    void *owner;
};

/* Takes over `source`, even on failure. */
ICE_RESULT ice_rows_new(ice_rows **out, ice_session *session, ice_source *source, ice_error *err);

#endif
