/* The sql command's state, which its shell shares. */
#ifndef ICE_CLI_SQL_SHELL_H
#define ICE_CLI_SQL_SHELL_H

#include "cli/framework.h"

typedef struct cli_sql {
    cli_call call;
    ice_session_options options;
    ice_sql *sql;
    double started; /* when the running statement did */
} cli_sql;

/* Runs a script, and reports any failure. `origin` names it in messages, and may be NULL. Returns
 * an exit code. */
int cli_sql_run(cli_sql *self, const char *script, size_t len, const char *origin);

/* Runs what is typed until the end of input. Returns the last statement's exit code. */
int cli_sql_shell(cli_sql *self);

#endif
