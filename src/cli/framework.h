/* What the framework's own files share. Commands need only cli.h. */
#ifndef ICE_CLI_FRAMEWORK_H
#define ICE_CLI_FRAMEWORK_H

#include "cli/cli.h"

/* commands.c */

typedef struct cli_section {
    const char *title;
    const cli_command *const *commands;
    size_t count;
} cli_section;

extern const cli_section cli_sections[]; /* ends with {0} */

/* NULL if there is none. */
const cli_command *cli_command_at(size_t index);
const cli_command *cli_find_command(const char *name);
const char *cli_suggest_command(const char *typed);

/* options.c */

/* One option's values on this command line. */
struct cli_given {
    const cli_option *option;
    const char **values;
    size_t count;
    int64_t number;
};

extern const cli_option cli_common_options[];

/* The command's own options and then its groups', without the common ones; NULL past the end. */
const cli_option *cli_option_at(const cli_command *command, size_t index);

/* The common options, and then those of the command, which may be NULL. */
const cli_option *cli_any_option_at(const cli_command *command, size_t index);

/* The option that `word` spells, as --name, --name=value or -x; or NULL. `command` may be NULL. */
const cli_option *cli_find_option(const cli_command *command, const char *word);
bool cli_takes_next_word(const cli_option *option, const char *word);

/* Where the command's name is or would be: common options may come before it. */
size_t cli_find_name(ice_strings words);

/* Fills `call` from its `command` and `argv`, the words after the program's name, of which the one
 * at `name_index` is the command's name. Returns an exit code, having reported any mistake. */
int cli_parse(cli_call *call, size_t name_index);
void cli_call_clear(cli_call *call);

/* What the parsed options say about the session. */
ice_session_options cli_session_options(const cli_call *call);

/* help.c and manual.c */

#define CLI_PURPOSE "Move, restore and maintain Apache Iceberg tables without Spark"
extern const char cli_naming_help[];
extern const char cli_exit_help[];

void cli_print_manual(FILE *out);
void cli_print_overview(FILE *out);
void cli_print_help(FILE *out, const cli_command *command);

/* cmd_completion.c */

extern const cli_command cli_completion_command;

/* Prints what the last of `words` may become; nothing makes the shell offer files. */
int cli_complete(cli_call *call, ice_strings words);

/* terminal.c */

double cli_now_seconds(void); /* by a clock that never jumps */
bool cli_interrupted(void);
void cli_stop_progress(void);

/* Asks on the terminal; false unless the answer is yes. */
bool cli_confirm(const char *question);

/* output.c */

/* Reads --format, -o and --json into `out`, which may be NULL. Returns an exit code. */
int cli_choose_output(ice_rows_output *out, cli_call *call);

/* Flushes standard output, and returns `code` unless that fails. */
int cli_finish_output(int code);

#endif
