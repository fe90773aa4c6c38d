#include "catalog/sql/driver.h"

#include <libpq-fe.h>
#include <poll.h>

#include "base/calendar.h"
#include "base/dynamic.h"
#include "catalog/sql/postgres_options.h"

#define LIBPQ(EACH)                                                                                \
    EACH(PQ, clear)                                                                                \
    EACH(PQ, cmdTuples)                                                                            \
    EACH(PQ, connectdbParams)                                                                      \
    EACH(PQ, connectionUsedPassword)                                                               \
    EACH(PQ, conninfoFree)                                                                         \
    EACH(PQ, conninfoParse)                                                                        \
    EACH(PQ, errorMessage)                                                                         \
    EACH(PQ, getResult)                                                                            \
    EACH(PQ, isBusy)                                                                               \
    EACH(PQ, sendQueryParams)                                                                      \
    EACH(PQ, socket)                                                                               \
    EACH(PQ, consumeInput)                                                                         \
    EACH(PQ, finish)                                                                               \
    EACH(PQ, getisnull)                                                                            \
    EACH(PQ, getvalue)                                                                             \
    EACH(PQ, nfields)                                                                              \
    EACH(PQ, ntuples)                                                                              \
    EACH(PQ, resultErrorField)                                                                     \
    EACH(PQ, resultStatus)                                                                         \
    EACH(PQ, setNoticeProcessor)                                                                   \
    EACH(PQ, status)

static struct {
    LIBPQ(ICE_DYNAMIC_MEMBER)
} libpq;

static ice_dynamic libpq_file = {
    .file = "libpq.so.5",
    .functions = &libpq,
    .names = (const char *const[]){LIBPQ(ICE_DYNAMIC_NAME) NULL},
};

enum {
    POLL_MS = 50,
    CANCEL_GRACE_MS = 1000, /* an answer within it saves an unknown outcome */
};

typedef struct {
    PGconn *db;
    ice_runtime *runtime;
    int64_t answer_timeout_ms;
} session;

/* libpq quotes pieces of a URI that it cannot parse, and takes the tail of a password that holds
 * an unescaped character for a host or database. Either would show the password. */
static bool is_well_formed(const char *uri)
{
    const char *authority = uri + strlen("postgresql://");
    const char *at = memrchr(authority, '@', strcspn(authority, "?"));
    PQconninfoOption *options = libpq.conninfoParse(uri, NULL);

    libpq.conninfoFree(options);
    return options && (!at || at == strpbrk(authority, "@/"));
}

static int first_line(const char *message)
{
    return (int)strcspn(message, "\n");
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static ice_status postgres_connect(void **connection, const ice_catalog *catalog, const char *uri,
                                   bool create, ice_error *err)
{
    ice_postgres_options options = {0};
    PGconn *db = NULL;
    ice_status rc;

    (void)create;
    ICE_CHECK(ice_dynamic_load(&libpq_file, err));
    ICE_TRY(ice_postgres_find_options(&options, catalog, uri, err));
    if (!is_well_formed(options.uri))
        ICE_FAIL(ICE_INVALID, "its uri is not like postgresql://user:password@host/database; "
                              "percent-encode any special characters");

    ICE_TRY_ALLOC(db = libpq.connectdbParams(options.keys, options.values, 1));
    if (libpq.status(db) != CONNECTION_OK)
        ICE_FAIL(libpq.connectionUsedPassword(db) ? ICE_DENIED : ICE_IO,
                 "%.*s; check the catalog's uri, jdbc.user and jdbc.password",
                 first_line(libpq.errorMessage(db)), libpq.errorMessage(db));
    libpq.setNoticeProcessor(db, ignore_notice, NULL);
    session *fresh = malloc(sizeof *fresh);
    ICE_TRY_ALLOC(*connection = fresh);
    *fresh = (session){db, catalog->runtime, options.answer_timeout_ms};
    db = NULL;
done:
    libpq.finish(db);
    ice_arena_clear(&options.arena);
    return rc;
}

static void postgres_disconnect(void *connection)
{
    libpq.finish(((session *)connection)->db);
    free(connection);
}

static ice_status failure(PGconn *db, const PGresult *result, ice_error *err)
{
    const char *state = libpq.resultErrorField(result, PG_DIAG_SQLSTATE);
    ice_status status = ICE_IO;

    if (!state || libpq.status(db) != CONNECTION_OK || ice_starts_with(state, "08") ||
        ice_starts_with(state, "57P") || strcmp(state, "40003") == 0)
        status = ICE_UNKNOWN_OUTCOME;
    else if (strcmp(state, "23505") == 0 || strcmp(state, "42P07") == 0 ||
             strcmp(state, "42710") == 0)
        status = ICE_EXISTS;
    else if (strcmp(state, "42501") == 0 || strcmp(state, "25006") == 0)
        status = ICE_DENIED;
    else if (ice_starts_with(state, "40") || strcmp(state, "55P03") == 0) /* a lock's time-out */
        status = ICE_CONFLICT;
    return ice_error_set(err, status, "PostgreSQL: %.*s", first_line(libpq.errorMessage(db)),
                         libpq.errorMessage(db));
}

/* libpq's own wait has no end, and no ear for an interrupt: a statement may sit behind a lock. */
static ice_status await_answer(const session *self, bool only_reads, ice_error *err)
{
    int64_t began_us = ice_monotonic_us();

    while (libpq.isBusy(self->db)) {
        struct pollfd watched = {.fd = libpq.socket(self->db), .events = POLLIN};
        int64_t waited_ms = (ice_monotonic_us() - began_us) / 1000;

        if (waited_ms > CANCEL_GRACE_MS && ice_runtime_check(self->runtime, NULL) != ICE_OK)
            return ice_error_set(err, only_reads ? ICE_CANCELLED : ICE_UNKNOWN_OUTCOME,
                                 "interrupted");
        if (waited_ms > self->answer_timeout_ms)
            return ice_error_set(err, ICE_UNKNOWN_OUTCOME,
                                 "PostgreSQL gave no answer for %d s, perhaps for a lock that "
                                 "another session holds",
                                 (int)(self->answer_timeout_ms / 1000));
        if (poll(&watched, 1, POLL_MS) > 0 && !libpq.consumeInput(self->db))
            return failure(self->db, NULL, err);
    }
    return ICE_OK;
}

/* The last result counts: a statement's own may be followed by its commit's failure. */
static ice_status execute(PGresult **out, const session *self, const char *sql,
                          ice_strings parameters, ice_error *err)
{
    if (!libpq.sendQueryParams(self->db, sql, (int)parameters.count, NULL, parameters.items, NULL,
                               NULL, 0))
        return failure(self->db, NULL, err);
    for (;;) {
        ICE_CHECK(await_answer(self, ice_starts_with(sql, "SELECT"), err));
        PGresult *next = libpq.getResult(self->db);
        if (!next)
            return ICE_OK;
        libpq.clear(*out);
        *out = next;
        if (libpq.status(self->db) != CONNECTION_OK)
            return failure(self->db, next, err);
    }
}

static ice_status postgres_run(ice_sql_result *out, void *connection, const char *sql,
                               ice_strings parameters, ice_error *err)
{
    const session *self = connection;
    PGresult *result = NULL;
    ice_status rc;

    ICE_TRY(execute(&result, self, sql, parameters, err));
    if (libpq.resultStatus(result) != PGRES_COMMAND_OK &&
        libpq.resultStatus(result) != PGRES_TUPLES_OK)
        ICE_TRY(failure(self->db, result, err));
    for (int row = 0; row < libpq.ntuples(result); row++) {
        for (int column = 0; column < libpq.nfields(result); column++) {
            const char *cell = NULL;
            if (!libpq.getisnull(result, row, column))
                ICE_TRY_ALLOC(
                    cell = ice_arena_strdup(out->arena, libpq.getvalue(result, row, column)));
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&out->cells, cell));
        }
    }
    out->changed = strtoll(libpq.cmdTuples(result), NULL, 10);
done:
    libpq.clear(result);
    return rc;
}

const ice_sql_driver ice_postgres_driver = {
    .connect = postgres_connect,
    .disconnect = postgres_disconnect,
    .run = postgres_run,
    .columns_query = "SELECT attname FROM pg_attribute "
                     "WHERE attrelid = to_regclass('iceberg_tables') AND attnum > 0",
};
