/* A row of any column as text, nested ones too. */
#ifndef ICE_COLUMN_TEXT_COLUMN_H
#define ICE_COLUMN_TEXT_COLUMN_H

#include "column/column.h"
#include "column/text.h"

typedef enum ice_text_style {
    ICE_TEXT_SPARK_SQL, /* as spark-sql prints: NULL, ["a",null], {"k":1}; binary as it is */
    ICE_TEXT_CAST,      /* as CAST(x AS STRING): [a, null], {k -> 1}, {1, b} */
    ICE_TEXT_JSON,      /* strict JSON: ISO times with offsets, binary in base64, NaN as a string */
} ice_text_style;

void ice_column_format(ice_buf *out, const ice_column *column, size_t row, ice_text_style style,
                       const ice_zone *zone);

/* A primitive as in ICE_TEXT_JSON, without quotes or escapes. */
void ice_text_format_portable(ice_buf *out, const ice_type *type, const ice_value *value,
                              const ice_zone *zone);

#endif
