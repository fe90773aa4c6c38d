#include "ops/suggest.h"

#include <unistd.h>

#include "icetow/display.h"
#include "table/table.h"

static const char *closest(const ice_names *names, const char *typed)
{
    ice_guess guess = {.typed = typed};
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], typed) == 0)
            return typed;
        ice_guess_consider(&guess, names->items[i]);
    }
    return guess.best;
}

/* NULL if nothing is close, or the catalog won't list. */
static const char *similar_table(ice_arena *arena, ice_catalog *catalog, ice_ident missing)
{
    ice_names spaces = {0};
    ice_names tables = {0};
    ice_ident guess = missing;

    if (!strchr(missing.space, '.') &&
        ice_catalog_list_namespaces(&spaces, arena, catalog, NULL, NULL) == ICE_OK)
        guess.space = closest(&spaces, missing.space);
    bool listed = guess.space &&
                  ice_catalog_list_tables(&tables, arena, catalog, guess.space, NULL) == ICE_OK;
    guess.name = listed ? closest(&tables, missing.name) : NULL;
    ICE_VEC_CLEAR(&spaces);
    ICE_VEC_CLEAR(&tables);
    return guess.name ? ice_table_full_name(arena, catalog, guess) : NULL;
}

void ice_suggest_table(ice_error *err, ice_catalog *catalog, ice_ident missing, const char *typed)
{
    ice_arena arena = {0};
    const char *similar = err ? similar_table(&arena, catalog, missing) : NULL;

    if (similar)
        ice_error_append(err, "; did you mean %s?", similar);
    else if (access(typed, F_OK) == 0)
        ice_error_append(err, "; %s is a file here, but a table's name belongs in its place",
                         typed);
    else
        ice_error_append(err, "; 'icetow ls %s -r' lists what is there", ice_catalog_name(catalog));
    ice_arena_clear(&arena);
}
