/* How a command is declared. Each has a file, cmd_<name>.c, that defines cli_<name>_command; one
 * declaration gives its parsing and its help. Commands use only the public API.
 *
 *   static const cli_option options[] = {
 *       {"where", CLI_TEXT, "PREDICATE", .help = "the rows to restore", .required = true},
 *       {"allow-empty", CLI_FLAG, .help = "accept a source without rows"},
 *       {0}};
 *
 *   static int run(cli_call *call)
 *   {
 *       ice_restore_options restore = {.source = call->args.items[0], .at = call->at,
 *                                      .where = cli_text(call, "where")};
 *       ice_plan *plan;
 *       if (ice_restore_plan(&plan, call->session, &restore, &call->error) != ICE_OK)
 *           return cli_fail(call);
 *       return cli_run_plan(call, plan);
 *   }
 */
#ifndef ICE_CLI_CLI_H
#define ICE_CLI_CLI_H

#include "icetow/icetow.h"

enum cli_exit {
    CLI_EXIT_DONE = 0,
    CLI_EXIT_FAILED = 1, /* also a difference or damage found */
    CLI_EXIT_USAGE = 2,  /* also not confirmed */
    CLI_EXIT_TOO_FEW_ROWS = 3,
    CLI_EXIT_NOT_FOUND = 4,
    CLI_EXIT_CONFLICT = 5,
    CLI_EXIT_UNKNOWN_OUTCOME = 6,
    CLI_EXIT_INTERRUPTED = 130,
};

typedef enum cli_kind {
    CLI_FLAG,
    CLI_TEXT,
    CLI_LIST,   /* text that may be given many times */
    CLI_NUMBER, /* a whole number, 0 or more */
    CLI_SIZE,   /* bytes, or with K, M, G or T */
} cli_kind;

typedef struct cli_option {
    const char *name; /* without dashes */
    cli_kind kind;
    const char *value; /* its placeholder in help; NULL for a flag */
    const char *help;  /* lower case, without a full stop */
    char letter;       /* a short form, or 0 */
    bool required;
} cli_option;

/* Shared options. Every command takes --conf, --properties-file, --catalog, --timezone, --memory,
 * --json and --help. */
enum cli_group {
    CLI_AT = 1 << 0,        /* --snapshot, --as-of, --ref: `at` */
    CLI_NEW = 1 << 1,       /* --partition-by, --location, --format-version, --property */
    CLI_TRANSFER = 1 << 2,  /* --jobs, --bwlimit: already in the session */
    CLI_CHANGES = 1 << 3,   /* --dry-run, --yes: used by cli_run_plan() */
    CLI_OPERATION = 1 << 4, /* --operation-id: `operation_id` */
    CLI_ROWS = 1 << 5,      /* --format, -o: used by cli_print_rows() */
    CLI_ENGINE = 1 << 6,    /* --engine and its options: cli_engine() */
};

#define CLI_NAMESPACES_HELP                                                                        \
    "SRC may be a namespace or a quoted glob such as 'db.events_*'. DST is then a namespace, "     \
    "--location is a parent folder, and a table that fails stops no other."

typedef struct cli_example {
    const char *what;    /* a sentence */
    const char *command; /* starting with icetow */
} cli_example;

typedef struct cli_call cli_call;

typedef struct cli_command {
    const char *name;
    /* Gives the number of arguments too: "SRC DST", "[CATALOG]", "TABLE FILE...". */
    const char *arguments;
    const char *summary;         /* one line for the list of commands, without a full stop */
    const char *description;     /* paragraphs, which help wraps; may be NULL */
    const cli_option *options;   /* ends with {0}; may be NULL */
    unsigned groups;             /* of cli_group */
    const cli_example *examples; /* ends with {0} */
    int (*run)(cli_call *call);  /* returns the exit code */
    /* Instead of `run`, for a command with a syntax of its own. argv[0] is its name. */
    int (*run_raw)(int argc, char **argv);
} cli_command;

struct cli_call {
    const cli_command *command;
    ice_session *session; /* open, with progress, warnings and Ctrl-C connected */
    ice_strings args;
    ice_at at;
    ice_new_table new_table;
    const char *operation_id; /* or NULL */
    bool json;
    ice_error error; /* for cli_fail() */

    /* The framework's own. */
    ice_strings argv;
    struct cli_given *given;
    size_t given_count;
};

/* Options by name, already checked. One that was not given is false, NULL, empty or `fallback`. */
bool cli_flag(const cli_call *call, const char *name);
const char *cli_text(const cli_call *call, const char *name);
ice_strings cli_list(const cli_call *call, const char *name);
int64_t cli_number(const cli_call *call, const char *name, int64_t fallback); /* sizes too */
ice_engine_options cli_engine(const cli_call *call);

/* Each of these prints, as text or JSON, frees what it is given and returns the exit code. */

/* Shows the plan for --dry-run; otherwise asks if the plan needs it, applies it and reports. */
int cli_run_plan(cli_call *call, ice_plan *plan);
int cli_print_report(cli_call *call, ice_report *report);
int cli_print_rows(cli_call *call, ice_rows *rows);

/* Reports call->error. */
int cli_fail(cli_call *call);

/* Reports a mistake on the command line, and points to the command's help. */
int cli_usage_error(cli_call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For `run_raw`, and for commands that run several plans. */

/* Opens call->session from `options`, adding progress, warnings and Ctrl-C; false on failure,
 * which is in call->error. */
bool cli_open_session(cli_call *call, ice_session_options options);
void cli_close_session(cli_call *call);

/* Writes a line to standard error after the program's name, made safe for a terminal. Further
 * lines must be indented by two spaces. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

extern const cli_command cli_check_command, cli_compact_command, cli_copy_command,
    cli_count_command, cli_create_command, cli_describe_command, cli_doctor_command,
    cli_expire_command, cli_files_command, cli_history_command, cli_load_command, cli_ls_command,
    cli_migrate_command, cli_orphans_command, cli_partitions_command, cli_register_command,
    cli_restore_command, cli_rewrite_path_command, cli_rollback_command, cli_scan_command,
    cli_snapshots_command, cli_sql_command, cli_sync_command, cli_verify_command;

#endif
