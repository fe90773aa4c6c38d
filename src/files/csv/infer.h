/* Choosing a column's type from all of its values: the narrowest that loses nothing, else string.
 */
#ifndef ICE_FILES_CSV_INFER_H
#define ICE_FILES_CSV_INFER_H

#include "files/csv/reader.h"
#include "files/csv/value.h"

/* What the values so far rule out. Starts as {0}. */
typedef struct ice_csv_guess {
    unsigned ruled_out;
    bool has_values;
    bool has_digits;     /* so NaN is not a name */
    bool has_last_zeros; /* 1.50, which a double would not show again */
    bool has_groups;     /* 1.300 between semicolons, where a point may well mark thousands */
    bool has_fractions;  /* other than those */
    int whole_digits;
    int scale;
    ice_excerpt odd_value; /* that made it a string, after others that fit a type; or "" */
} ice_csv_guess;

/* `guesses` has one for each of the file's columns. */
ICE_RESULT ice_csv_guess_chunk(ice_csv_guess *guesses, const ice_csv_chunk *chunk,
                               const ice_csv_notation *notation, ice_error *err);
void ice_csv_guess_merge(ice_csv_guess *guess, const ice_csv_guess *other);

/* NULL when memory runs out. */
const ice_type *ice_csv_guess_type(ice_arena *arena, const ice_csv_guess *guess);

#endif
