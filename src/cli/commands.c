/* The table of commands, and guessing at mistyped names. */
#include "cli/framework.h"

#include <string.h>
#include <strings.h>

#define LONGEST_GUESS 40

static const cli_command *const moving[] = {&cli_migrate_command, &cli_sync_command,
                                            &cli_restore_command, &cli_verify_command,
                                            &cli_copy_command,    &cli_register_command};
static const cli_command *const rows[] = {&cli_create_command, &cli_load_command, &cli_scan_command,
                                          &cli_count_command, &cli_sql_command};
static const cli_command *const inspecting[] = {&cli_ls_command,         &cli_describe_command,
                                                &cli_snapshots_command,  &cli_history_command,
                                                &cli_partitions_command, &cli_files_command};
static const cli_command *const upkeep[] = {&cli_rollback_command, &cli_expire_command,
                                            &cli_compact_command, &cli_orphans_command,
                                            &cli_check_command};

static const cli_command *const setup[] = {&cli_doctor_command, &cli_completion_command};

#define ALL_OF(commands) commands, sizeof(commands) / sizeof((commands)[0])

const cli_section cli_sections[] = {
    {"Move and restore", ALL_OF(moving)},
    {"Write and read", ALL_OF(rows)},
    {"Inspect", ALL_OF(inspecting)},
    {"Maintain", ALL_OF(upkeep)},

    {"Set up", ALL_OF(setup)},
    {0},
};

/* What other tools call the same thing. */
static const char *const synonyms[][2] = {
    {"list", "ls"},       {"tables", "ls"},        {"schema", "describe"}, {"show", "describe"},
    {"info", "describe"}, {"log", "history"},      {"cat", "scan"},        {"head", "scan"},
    {"select", "scan"},   {"export", "scan"},      {"import", "load"},     {"append", "load"},
    {"insert", "load"},   {"move", "migrate"},     {"mv", "migrate"},      {"cp", "migrate"},
    {"backup", "sync"},   {"diff", "verify"},      {"undo", "rollback"},   {"revert", "rollback"},
    {"vacuum", "expire"}, {"optimize", "compact"}, {"fsck", "check"},      {"config", "doctor"},
    {"drop", "sql"},      {"delete", "sql"},       {"alter", "sql"},       {"query", "sql"},
};

const cli_command *cli_command_at(size_t index)
{
    for (const cli_section *section = cli_sections; section->title; section++) {
        for (size_t i = 0; i < section->count; i++) {
            if (index-- == 0)
                return section->commands[i];
        }
    }
    return NULL;
}

const cli_command *cli_find_command(const char *name)
{
    const cli_command *command;
    for (size_t i = 0; (command = cli_command_at(i)); i++) {
        if (strcmp(command->name, name) == 0)
            break;
    }
    return command;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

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
            best = smaller(best, smaller(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = smaller(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_len][b_len];
}

void cli_guess_consider(cli_guess *guess, const char *candidate)
{
    size_t typed_len = strcspn(guess->typed, "=");
    size_t len = strlen(candidate);
    if (typed_len > LONGEST_GUESS || len > LONGEST_GUESS)
        return;

    size_t distance = edit_distance(guess->typed, typed_len, candidate, len);
    size_t shared = smaller(typed_len, len);
    bool same_start = shared >= 3 && strncasecmp(guess->typed, candidate, shared) == 0;
    bool close = same_start || distance <= (shared > 4 ? 2 : 1);
    if (close && (!guess->best || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}

const char *cli_suggest_command(const char *typed)
{
    cli_guess guess = {.typed = typed};
    const cli_command *command;

    for (size_t i = 0; i < sizeof(synonyms) / sizeof(synonyms[0]); i++) {
        if (strcmp(typed, synonyms[i][0]) == 0)
            return synonyms[i][1];
    }
    for (size_t i = 0; (command = cli_command_at(i)); i++)
        cli_guess_consider(&guess, command->name);
    return guess.best;
}
