/* Guessing at mistyped names. */
#include "icetow/display.h"

#include <strings.h>

#include "base/buf.h"

#define LONGEST_GUESS 64

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    size_t cost[LONGEST_GUESS + 1][LONGEST_GUESS + 1];

    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = cost[i - 1][j - 1] + (strncasecmp(a + i - 1, b + j - 1, 1) != 0);
            best = ICE_MIN(best, cost[i - 1][j] + 1);
            best = ICE_MIN(best, cost[i][j - 1] + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = ICE_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_len][b_len];
}

void ice_guess_consider(ice_guess *guess, const char *candidate)
{
    size_t typed_len = strcspn(guess->typed, "=");
    size_t len = strlen(candidate);
    if (typed_len > LONGEST_GUESS || len > LONGEST_GUESS)
        return;

    size_t distance = edit_distance(guess->typed, typed_len, candidate, len);
    size_t shared = ICE_MIN(typed_len, len);
    bool same_start = shared >= 3 && strncasecmp(guess->typed, candidate, shared) == 0;
    bool close = same_start || distance <= (shared > 4 ? 2 : 1);
    if (close && (!guess->best || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}
