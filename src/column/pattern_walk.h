/* The pieces of one of Spark's datetime patterns. What each letter means is up to the caller: SQL
 * reads times as strictly as Spark does, and CSV as loosely as people write them. */
#ifndef ICE_COLUMN_PATTERN_WALK_H
#define ICE_COLUMN_PATTERN_WALK_H

#include "column/text_time.h"

/* A run of one field's letter, or one byte that stands for itself. */
typedef struct ice_pattern_piece {
    uint8_t byte;
    size_t width; /* of a field; 0 for any other byte */
} ice_pattern_piece;

typedef struct ice_pattern_walk {
    ice_cursor rest;
    bool quoted; /* at the end: a quote was never closed */
} ice_pattern_walk;

static inline bool ice_is_letter(uint8_t byte)
{
    return (uint8_t)((byte | 0x20) - 'a') < 26;
}

static inline bool ice_pattern_next(ice_pattern_piece *out, ice_pattern_walk *walk)
{
    while (ice_cursor_skip(&walk->rest, '\'')) {
        if (ice_cursor_skip(&walk->rest, '\'')) {
            *out = (ice_pattern_piece){'\'', 0};
            return true;
        }
        walk->quoted = !walk->quoted;
    }
    if (!ice_cursor_left(&walk->rest))
        return false;
    out->byte = *walk->rest.at++;
    out->width = !walk->quoted && ice_is_letter(out->byte);
    while (out->width && ice_cursor_skip(&walk->rest, (char)out->byte))
        out->width++;
    return true;
}

#endif
