/* The table of commands, and guessing at mistyped names. */
#include "cli/framework.h"

#include <string.h>

static const cli_command *const moving[] = {
    &cli_migrate_command,      &cli_sync_command, &cli_restore_command, &cli_verify_command,
    &cli_rewrite_path_command, &cli_copy_command, &cli_register_command};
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

const char *cli_suggest_command(const char *typed)
{
    ice_guess guess = {.typed = typed};
    const cli_command *command;

    for (size_t i = 0; i < sizeof(synonyms) / sizeof(synonyms[0]); i++) {
        if (strcmp(typed, synonyms[i][0]) == 0)
            return synonyms[i][1];
    }
    for (size_t i = 0; (command = cli_command_at(i)); i++)
        ice_guess_consider(&guess, command->name);
    return guess.best;
}
