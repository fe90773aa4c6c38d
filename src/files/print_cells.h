/* A batch's rows as lines of text. Each column is first turned into cells by itself, in a loop made
 * for its type, and a dictionary's entry only once. The cells are then joined. */
#ifndef ICE_FILES_PRINT_CELLS_H
#define ICE_FILES_PRINT_CELLS_H

#include "files/print.h"

/* Formats batches of one schema, on one thread. */
typedef struct ice_line_maker ice_line_maker;

/* Not for ICE_PRINT_TABLE. In ICE_PRINT_JSON, a comma comes before every row. */
ICE_RESULT ice_line_maker_new(ice_line_maker **out, const ice_type *schema, ice_print_format format,
                              const ice_zone *zone, ice_error *err);
void ice_line_maker_free(ice_line_maker *maker);

ICE_RESULT ice_lines_append(ice_buf *out, ice_line_maker *maker, const ice_batch *batch,
                            ice_error *err);

/* Text as a field of CSV. */
void ice_quote_csv(ice_buf *out, ice_slice text);

#endif
