/* Rows aligned for a terminal. */
#ifndef ICE_FILES_PRINT_TABLE_H
#define ICE_FILES_PRINT_TABLE_H

#include "files/print.h"

ICE_RESULT ice_print_table(int64_t *count, ice_runtime *runtime, ice_source *source,
                           const ice_print_options *options, ice_error *err);

#endif
