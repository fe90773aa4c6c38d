/* Working out a CSV file's separator, and which line is its header, from its first lines. */
#ifndef ICE_FILES_CSV_LAYOUT_H
#define ICE_FILES_CSV_LAYOUT_H

#include "base/arena.h"
#include "files/csv/split.h"

/* What the user has said. Zero leaves each to be worked out. */
typedef struct ice_csv_hints {
    uint8_t separator;
    bool backslash;
    bool no_header;
    bool no_title; /* the first line that is not empty is the header */
    /* Optional: whether a header's field names a column of the table, which has `known_count`. */
    bool (*is_known)(const void *context, ice_slice name);
    const void *context;
    size_t known_count;
} ice_csv_hints;

typedef struct ice_csv_layout {
    ice_csv_dialect dialect;
    const char **names;  /* trimmed, and "" where there is none */
    size_t column_count; /* 0 if the file has only empty lines */
    ice_slice header;    /* its line as it stands, without the ending; empty if there is none */
    size_t body_start;
    size_t title_lines; /* above the header, and not empty */
} ice_csv_layout;

/* \n, unless the first lines end with \r alone. */
uint8_t ice_csv_find_newline(ice_slice sample);

/* The sample's last line is left out unless it has an ending. The result lives in `arena`. */
ICE_RESULT ice_csv_find_layout(ice_csv_layout *out, ice_arena *arena, ice_slice sample,
                               uint8_t newline, const ice_csv_hints *hints, ice_error *err);

#endif
