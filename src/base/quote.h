/* Writing arbitrary bytes where some of them would mean something: terminals, shells and JSON. */
#ifndef ICE_BASE_QUOTE_H
#define ICE_BASE_QUOTE_H

#include "base/buf.h"

/* Control characters, direction overrides and broken UTF-8 become \n, \x1b, \u202e and so on. */
void ice_quote_printable(ice_buf *out, ice_slice text);

/* The terminal columns that printable text takes. */
size_t ice_printable_width(ice_slice text);

/* One word for a shell, quoted only if need be, and printable. */
void ice_quote_shell(ice_buf *out, const char *word);
void ice_quote_command(ice_buf *out, const char *const *words, size_t count);

/* A JSON string with its quotes, and printable. Broken UTF-8 becomes U+FFFD. */
void ice_quote_json(ice_buf *out, ice_slice text);

#endif
