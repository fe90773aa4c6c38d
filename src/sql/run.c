/* Running a script's statements in turn, and printing their rows. */
#include <errno.h>
#include <inttypes.h>

#include "base/calendar.h"
#include "base/dues.h"
#include "base/quote.h"
#include "files/print.h"
#include "ops/rows.h"
#include "sql/execution.h"

ice_status ice_sql_new(ice_sql **out, const char *operation_id, ice_error *err)
{
    ice_sql sql = {.id = ice_uuid_random()};
    size_t len = sizeof(sql.id.text) - 1;

    *out = NULL;
    if (operation_id) {
        if (strspn(operation_id, "0123456789abcdef-") != len || operation_id[len] != '.' ||
            !ice_text_to_int(&sql.resume_at, operation_id + len + 1))
            return ice_error_set(err, ICE_INVALID,
                                 "'%s' is not an operation id that an earlier run of SQL printed",
                                 ICE_SHOWN(operation_id));
        memcpy(sql.id.text, operation_id, len);
    }
    ICE_CHECK_ALLOC(*out = malloc(sizeof(sql)));
    **out = sql;
    return ICE_OK;
}

void ice_sql_free(ice_sql *sql)
{
    if (!sql)
        return;
    ice_map_clear(&sql->settings);
    ice_arena_clear(&sql->arena);
    free(sql);
}

const char *ice_sql_operation_id(const ice_sql *sql)
{
    return sql->operation_id;
}

static void clear_execution(ice_execution *run)
{
    ice_source_free(run->rows);
    ice_column_clear(&run->listing);
    for (size_t i = 0; i < run->opened.count; i++)
        ice_selection_free(run->opened.items[i]);
    ICE_VEC_CLEAR(&run->opened);
    ice_arena_clear(&run->arena);
}

static void announce(ice_sql *sql, const ice_statement *statement, const ice_sql_handler *handler)
{
    sql->statements_run++;
    if (handler->on_start)
        handler->on_start(handler->context, (const char *)statement->text.data,
                          statement->text.len);
}

static ice_status run_statement(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    if (!statement->kind->changes)
        return statement->kind->run(run, statement, err);
    ice_dues_begin(run->session->runtime);
    ice_status rc = statement->kind->run(run, statement, err);
    ice_dues_end(run->session->runtime);
    return rc;
}

static ice_status execute(ice_execution *run, const ice_statement *statement,
                          const ice_sql_handler *handler, ice_error *err)
{
    ice_sql *sql = run->sql;

    announce(sql, statement, handler);
    snprintf(sql->operation_id, sizeof(sql->operation_id), "%s.%" PRId64, sql->id.text,
             sql->statements_run);
    run->binder = (ice_binder){&run->arena, ice_type_of(ICE_TYPE_STRUCT),
                               .env.now_micros = ice_now_ms() * 1000};
    ICE_CHECK(ice_runtime_check(run->session->runtime, err));
    ICE_CHECK(ice_session_zone(&run->binder.env.zone, run->session, err));
    if (statement->kind->changes && sql->statements_run < sql->resume_at)
        ice_warn(run->session->runtime, "line %d: skipped, since the earlier run got past it",
                 statement->position.line);
    else
        ICE_CHECK(run_statement(run, statement, err));
    if (run->listing.type)
        ICE_CHECK(ice_listing_finish(run, err));
    if (run->ran_next)
        announce(sql, statement->next, handler);

    ice_rows rows = {run->session, .source = run->rows};
    return handler->on_result ? handler->on_result(handler->context, run->rows ? &rows : NULL, err)
                              : ICE_OK;
}

ice_status ice_sql_run(ice_sql *sql, ice_session *session, const char *script, size_t len,
                       const ice_sql_handler *handler, ice_error *err)
{
    static const ice_sql_handler silent = {0};
    const char *session_zone = session->zone_name;
    const ice_statement *statement = NULL;
    ice_arena arena = {0};
    ice_status rc;

    ICE_TRY(ice_sql_check_settings(sql, session->config, err));
    ICE_TRY(ice_parse_script(&statement, &arena, (ice_slice){(const uint8_t *)script, len}, sql,
                             session->config, err));
    while (statement && rc == ICE_OK) {
        ice_execution run = {sql, .session = session};
        const char *zone = ice_map_get(&sql->settings, ice_slice_of(ICE_ZONE_SETTING));
        session->zone_name = zone ? zone : session_zone;
        rc = execute(&run, statement, handler ? handler : &silent, err);
        const ice_statement *last = run.ran_next ? statement->next : statement;
        if (rc != ICE_OK && err && !ice_starts_with(err->message, "line "))
            ice_error_prefix(err, "line %d, column %d", last->position.line, last->position.column);
        if (rc != ICE_OK && rc != ICE_UNKNOWN_OUTCOME && run.ran_next)
            ice_error_append(err, " (the DELETE before it was not committed either)");
        statement = last->next;
        clear_execution(&run);
    }
done:
    session->zone_name = session_zone;
    ice_arena_clear(&arena);
    return rc;
}

typedef struct printer {
    FILE *stream;
    bool printable;
    ice_buf escaped;
} printer;

static void escape_fields(ice_buf *out, ice_slice text)
{
    for (size_t start = 0, at = 0; at <= text.len; at++) {
        if (at < text.len && text.data[at] != '\t' && text.data[at] != '\n')
            continue;
        ice_quote_printable(out, (ice_slice){text.data + start, at - start});
        ice_buf_append(out, text.data + at, at < text.len);
        start = at + 1;
    }
}

static ice_status write_text(void *context, ice_slice text, ice_error *err)
{
    printer *self = context;

    if (text.len && self->printable) {
        self->escaped.len = 0;
        escape_fields(&self->escaped, text);
        ICE_CHECK(ice_buf_check(&self->escaped, err));
        text = ice_buf_slice(&self->escaped);
    }
    if (text.len && (fwrite(text.data, text.len, 1, self->stream) != 1 || fflush(self->stream)))
        return ice_error_errno(err, errno, "writing the rows");
    return ICE_OK;
}

ice_status ice_sql_print(int64_t *count, const ice_sql *sql, ice_rows *rows, FILE *stream,
                         bool printable, ice_error *err)
{
    const ice_config *config = rows->session->config;
    const char *hive_header = ice_config_hadoop(config, NULL, "hive.cli.print.header");
    printer self = {stream, .printable = printable};
    ice_print_options options = {ICE_PRINT_SPARK_SQL, .write = write_text, .context = &self};

    if (ice_sql_setting(sql, config, "hive.cli.print.header"))
        hive_header = ice_sql_setting(sql, config, "hive.cli.print.header");
    options.no_header = !ice_sql_setting_is(sql, config, "spark.sql.cli.print.header", "true") &&
                        !(hive_header && ice_text_is_word(ice_slice_of(hive_header), "true"));
    ICE_CHECK(ice_session_zone(&options.zone, rows->session, err));
    ice_status rc = ice_print_rows(count, rows->session->runtime, rows->source, &options, err);
    ice_buf_clear(&self.escaped);
    return rc;
}
