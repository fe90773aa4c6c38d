/* spark-sql's command line. As there, every failure exits with 1; only an unknown outcome and an
 * interruption have codes of their own. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/sql_shell.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MAX_SCRIPT_BYTES ((size_t)32 << 20)

static const cli_option options[] = {
    {"execute", CLI_TEXT, "SQL", .help = "run these statements", .letter = 'e'},
    {"file", CLI_TEXT, "FILE", .help = "run the statements in this file", .letter = 'f'},
    {"init", CLI_LIST, "FILE", .help = "run this file first", .letter = 'i'},
    {"database", CLI_TEXT, "NAME", .help = "start in this namespace"},
    {"hivevar", CLI_LIST, "KEY=VALUE", .help = "a variable, used as ${KEY}", .letter = 'd'},
    {"hiveconf", CLI_LIST, "KEY=VALUE",
     .help = "a Hive or Hadoop setting, which is a variable too"},
    {"silent", CLI_FLAG, .help = "leave out the time taken", .letter = 'S'},
    {"verbose", CLI_FLAG, .help = "print each statement before its rows", .letter = 'v'},
    {0}};

/* Spark's other spellings. */
static const char *const synonyms[][2] = {
    {"-c", "--conf"},
    {"--define", "--hivevar"},
    {"-hivevar", "--hivevar"},
    {"-hiveconf", "--hiveconf"},
    {"-database", "--database"},
    {"-H", "--help"},
};

/* Flags for the JVM and the cluster. Each takes a value. */
static const char *const ignored[] = {
    "--master",
    "--deploy-mode",
    "--name",
    "--jars",
    "--packages",
    "--exclude-packages",
    "--repositories",
    "--files",
    "--py-files",
    "--archives",
    "--queue",
    "--driver-memory",
    "--driver-cores",
    "--driver-java-options",
    "--driver-class-path",
    "--driver-library-path",
    "--executor-memory",
    "--executor-cores",
    "--num-executors",
    "--total-executor-cores",
};

static bool is_ignored(const char *word)
{
    size_t len = strcspn(word, "=");

    for (size_t i = 0; i < COUNT(ignored); i++) {
        if (strlen(ignored[i]) == len && strncmp(word, ignored[i], len) == 0)
            return true;
    }
    return false;
}

/* Rewrites the words in place to what the framework parses, and returns how many are left. The
 * caller frees *joined. */
static size_t translate(char **joined, const char **words, size_t count)
{
    size_t kept = 1;

    for (size_t i = 1; i < count; i++) {
        const char *word = words[i];
        if (is_ignored(word)) {
            i += !strchr(word, '=');
            continue;
        }
        for (size_t j = 0; j < COUNT(synonyms); j++)
            word = strcmp(word, synonyms[j][0]) == 0 ? synonyms[j][1] : word;
        const cli_option *option = cli_find_option(&cli_sql_command, word);
        words[kept++] = word;
        if (!option || !cli_takes_next_word(option, word) || i + 1 == count)
            continue;
        /* SQL may start with a comment, which would pass for an option. */
        if (option->letter == 'e' && !*joined && asprintf(joined, "--execute=%s", words[i + 1]) > 0)
            words[kept - 1] = *joined;
        else
            words[kept++] = words[i + 1];
        i++;
    }
    return kept;
}

static int fail(cli_sql *self)
{
    int code = cli_fail(&self->call);
    return code == CLI_EXIT_UNKNOWN_OUTCOME || code == CLI_EXIT_INTERRUPTED ? code
                                                                            : CLI_EXIT_FAILED;
}

static void on_start(void *context, const char *text, size_t len)
{
    cli_sql *self = context;

    self->started = self->started ? self->started : cli_now_seconds();
    if (!cli_flag(&self->call, "verbose"))
        return;
    fwrite(text, 1, len, stdout);
    putchar('\n');
}

static ice_status on_result(void *context, ice_rows *rows, ice_error *err)
{
    cli_sql *self = context;
    const ice_rows_output json = {ICE_ROWS_JSON, .stream = stdout};
    ice_status rc = ICE_OK;
    int64_t count = 0;

    if (rows)
        rc = self->call.json
                 ? ice_rows_write(&count, rows, &json, err)
                 : ice_sql_print(&count, self->sql, rows, stdout, isatty(STDOUT_FILENO), err);
    if (rc == ICE_OK && !cli_flag(&self->call, "silent")) {
        fprintf(stderr, "Time taken: %.3f seconds", cli_now_seconds() - self->started);
        if (count)
            fprintf(stderr, ", Fetched %" PRId64 " row(s)", count);
        fputc('\n', stderr);
    }
    self->started = 0;
    return rc;
}

int cli_sql_run(cli_sql *self, const char *script, size_t len, const char *origin)
{
    const ice_sql_handler handler = {on_start, on_result, self};
    ice_error *error = &self->call.error;

    self->started = 0;
    if (ice_sql_run(self->sql, self->call.session, script, len, &handler, error) == ICE_OK)
        return cli_finish_output(CLI_EXIT_DONE);
    int code = fail(self);
    if (origin)
        cli_say("stopped in %s", origin);
    if (code == CLI_EXIT_UNKNOWN_OUTCOME)
        fprintf(stderr,
                "To finish without applying anything twice, run the same statements with "
                "--operation-id %s\n",
                ice_sql_operation_id(self->sql));
    return code;
}

/* NULL reads standard input. */
static int run_file(cli_sql *self, const char *path)
{
    FILE *in = path ? fopen(path, "re") : stdin;
    char *script = NULL, chunk[65536];
    size_t len = 0, got = 0;
    FILE *text = in ? open_memstream(&script, &len) : NULL;
    int code = CLI_EXIT_FAILED;

    while (text && len <= MAX_SCRIPT_BYTES && (got = fread(chunk, 1, sizeof(chunk), in)) > 0 &&
           fwrite(chunk, 1, got, text) == got && fflush(text) == 0)
        got = 0;
    if (!text || fclose(text) != 0 || got || ferror(in))
        cli_say("reading %s: %s", path ? path : "standard input", strerror(errno));
    else if (len > MAX_SCRIPT_BYTES)
        cli_say("a script is limited to %zu MiB; 'icetow load' takes data of any size",
                MAX_SCRIPT_BYTES >> 20);
    else
        code = cli_sql_run(self, script, len, path);
    if (in && path)
        fclose(in);
    free(script);
    return code;
}

/* --hiveconf KEY is --conf spark.hadoop.KEY, unless the key is Spark's own. */
static bool gather_settings(char **out, size_t *count, const cli_call *call)
{
    ice_strings hive = cli_list(call, "hiveconf"), spark = cli_list(call, "conf");

    for (size_t i = 0; i < hive.count + spark.count; i++) {
        const char *setting = i < hive.count ? hive.items[i] : spark.items[i - hive.count];
        bool is_hadoop = i < hive.count && strncmp(setting, "spark.", strlen("spark.")) != 0;
        if (asprintf(&out[*count], "%s%s", is_hadoop ? "spark.hadoop." : "", setting) < 0)
            return false;
        ++*count;
    }
    return true;
}

static bool set_each(cli_sql *self, const char *option)
{
    ice_strings settings = cli_list(&self->call, option);

    for (size_t i = 0; i < settings.count; i++) {
        if (ice_sql_set(self->sql, settings.items[i], &self->call.error) != ICE_OK)
            return false;
    }
    return true;
}

static int run_scripts(cli_sql *self)
{
    cli_call *call = &self->call;
    const char *database = cli_text(call, "database"), *statements = cli_text(call, "execute");
    ice_strings first = cli_list(call, "init");
    int code = CLI_EXIT_DONE;

    if (ice_sql_new(&self->sql, call->operation_id, &call->error) != ICE_OK ||
        !set_each(self, "hiveconf") || !set_each(self, "hivevar") ||
        !cli_open_session(call, self->options) ||
        (database && ice_sql_use(self->sql, call->session, database, &call->error) != ICE_OK))
        return fail(self);
    for (size_t i = 0; i < first.count && code == CLI_EXIT_DONE; i++)
        code = run_file(self, first.items[i]);
    if (code != CLI_EXIT_DONE)
        return code;
    if (statements)
        return cli_sql_run(self, statements, strlen(statements), NULL);
    if (cli_text(call, "file") || !isatty(STDIN_FILENO))
        return run_file(self, cli_text(call, "file"));
    return cli_sql_shell(self);
}

static int run_parsed(cli_sql *self)
{
    cli_call *call = &self->call;
    char **settings = (char **)calloc(call->argv.count, sizeof(*settings));
    size_t count = 0;
    int code = CLI_EXIT_FAILED;

    call->json = cli_flag(call, "json");
    if (cli_flag(call, "help")) {
        cli_print_help(stdout, &cli_sql_command);
        code = cli_finish_output(CLI_EXIT_DONE);
    } else if (cli_text(call, "execute") && cli_text(call, "file")) {
        cli_usage_error(call, "give either -e or -f");
    } else if (!settings || !gather_settings(settings, &count, call)) {
        cli_say("out of memory");
    } else {
        self->options = cli_session_options(call);
        self->options.conf = (ice_strings){(const char *const *)settings, count};
        code = run_scripts(self);
    }
    ice_sql_free(self->sql);
    cli_close_session(call);
    for (size_t i = 0; i < count; i++)
        free(settings[i]);
    free((void *)settings);
    return code;
}

static int run(int argc, char **argv)
{
    const char **words = (const char **)argv;
    char *joined = NULL;
    size_t count = translate(&joined, words, (size_t)argc);
    cli_sql self = {.call = {&cli_sql_command, .argv = {words, count}}};
    int code = cli_parse(&self.call, 0) == CLI_EXIT_DONE ? run_parsed(&self) : CLI_EXIT_FAILED;

    cli_call_clear(&self.call);
    free(joined);
    return code;
}

static const cli_example examples[] = {
    {"Count a day's rows by host.",
     "icetow sql -e \"SELECT host, count(*) FROM logs.syslog WHERE dt = '2026-08-18' GROUP BY 1\""},
    {"Run a script that uses ${day}.", "icetow sql -f restore.sql --hivevar day=2026-08-18"},
    {0}};

const cli_command cli_sql_command = {
    .name = "sql",
    .arguments = "",
    .summary = "Run Spark SQL, with spark-sql's flags",
    .description =
        "Also installed as icetow-sql, to stand in for spark-sql in scripts. Statements come from "
        "-e, -f or standard input; on a terminal, it starts a shell. Flags for the JVM and the "
        "cluster, such as --master and --jars, are ignored.\n\n"
        "A script is parsed whole before it runs, and stops at the first failure. Statements don't "
        "ask for confirmation. A DELETE and an INSERT into the same table directly after it are "
        "one commit.",
    .options = options,
    .groups = CLI_TRANSFER | CLI_OPERATION,
    .examples = examples,
    .run_raw = run,
};
