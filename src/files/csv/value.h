/* What a field's text means. Nothing is rounded, cut or guessed. */
#ifndef ICE_FILES_CSV_VALUE_H
#define ICE_FILES_CSV_VALUE_H

#include "column/text.h"
#include "files/csv/field.h"
#include "icetow/load.h"

typedef struct ice_csv_notation {
    ice_strings nulls;
    ice_empty_fields empty;
    char decimal_mark;       /* 0 is a point, with 1,234 refused as ambiguous */
    const char *date_format; /* or NULL */
    const ice_zone *zone;
} ice_csv_notation;

/* `is_text` says whether the column can hold an empty string. */
bool ice_csv_is_null(const ice_csv_field *field, bool is_text, const ice_csv_notation *notation);

/* Reads a field that is not null, as ice_text_parse() does, and in other common notations. Fails
 * with ICE_BAD_VALUE, naming the value and any option that would help. */
ICE_RESULT ice_csv_parse(ice_value *out, ice_text_scratch *scratch, const ice_type *type,
                         ice_slice text, const ice_csv_notation *notation, ice_error *err);

typedef struct ice_number_text {
    uint8_t bytes[96];
} ice_number_text;

/* Rewrites 1,234.5 or, if `mark` is a comma, 1.234,5 as 1234.5, in `room`. Groups must be of three
 * digits. Other text comes back empty. */
ice_slice ice_csv_plain_number(ice_number_text *room, ice_slice text, char mark);

/* 1,234 and 1.234 are each a thousand in one half of the world, and about one in the other. */
bool ice_csv_has_lone_group(ice_slice text, uint8_t mark);

#endif
