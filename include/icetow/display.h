/* Text as reports show it, for programs that print messages of their own. Strings are freed with
 * free(), and are NULL when memory runs out. */
#ifndef ICETOW_DISPLAY_H
#define ICETOW_DISPLAY_H

#include "icetow/session.h"

/* With control characters and broken UTF-8 written as escapes, so that it is safe on a terminal. */
ICE_API char *ice_display_text(const char *text);

/* A command line that a shell splits into exactly these words. */
ICE_API char *ice_display_command(ice_strings words);

/* KEY=VALUE, with any secret in it masked. */
ICE_API char *ice_display_setting(const char *setting);

/* A JSON string, with its quotes. */
ICE_API char *ice_display_json(const char *text);

/* Such as 512 B or 1.5 GiB. */
typedef struct ice_size_text {
    char text[16];
} ice_size_text;
ICE_API ice_size_text ice_display_size(int64_t bytes);

/* Picks the candidate that a mistyped word most likely meant. Starts as {.typed = word}, and
 * borrows its strings. */
typedef struct ice_guess {
    const char *typed;
    const char *best; /* NULL while nothing is close */
    size_t distance;
} ice_guess;
ICE_API void ice_guess_consider(ice_guess *guess, const char *candidate);

#endif
