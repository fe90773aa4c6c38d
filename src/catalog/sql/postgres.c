#include "catalog/sql/driver.h"

#include <libpq-fe.h>

#include "base/dynamic.h"

#define LIBPQ(EACH)                                                                                \
    EACH(PQ, clear)                                                                                \
    EACH(PQ, cmdTuples)                                                                            \
    EACH(PQ, connectdbParams)                                                                      \
    EACH(PQ, connectionUsedPassword)                                                               \
    EACH(PQ, conninfoFree)                                                                         \
    EACH(PQ, conninfoParse)                                                                        \
    EACH(PQ, errorMessage)                                                                         \
    EACH(PQ, execParams)                                                                           \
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

/* JDBC's names for the options that libpq has too. Its others mean nothing to libpq. */
static void append_jdbc_option(ice_buf *uri, const char *option, size_t len)
{
    static const char *const spellings[][2] = {
        {"user=", "user="},
        {"password=", "password="},
        {"ssl=true", "sslmode=verify-full"},
        {"sslmode=", "sslmode="},
        {"sslrootcert=", "sslrootcert="},
        {"sslcert=", "sslcert="},
        {"sslkey=", "sslkey="},
        {"options=", "options="},
        {"currentSchema=", "options=-csearch_path%3D"},
        {"connectTimeout=", "connect_timeout="},
    };
    for (size_t i = 0; i < ICE_COUNT(spellings); i++) {
        size_t skip = strlen(spellings[i][0]);
        if (ice_starts_with(option, spellings[i][0]))
            ice_buf_printf(uri, "%c%s%.*s", strchr(ice_buf_text(uri), '?') ? '&' : '?',
                           spellings[i][1], (int)(len - skip), option + skip);
    }
}

/* From jdbc:postgresql://... or SQLAlchemy's postgresql+driver://... to libpq's spelling. */
static void append_libpq_uri(ice_buf *out, const char *uri)
{
    const char *rest = strstr(uri, "://");

    ice_buf_puts(out, "postgresql://");
    if (!ice_starts_with(uri, "jdbc:")) {
        ice_buf_puts(out, rest ? rest + 3 : "");
        return;
    }
    if (!rest)
        ice_buf_puts(out, "localhost/");
    rest = rest ? rest + 3 : uri + strlen("jdbc:postgresql:");
    size_t len = strcspn(rest, "?");
    ice_buf_append(out, rest, len);
    for (rest += len; *rest; rest += len) {
        len = strcspn(++rest, "&");
        append_jdbc_option(out, rest, len);
    }
}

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
    ice_buf target = {0};
    PGconn *db = NULL;
    ice_status rc;

    (void)create;
    ICE_CHECK(ice_dynamic_load(&libpq_file, err));
    append_libpq_uri(&target, uri);
    ICE_TRY(ice_buf_check(&target, err));
    if (!is_well_formed(ice_buf_text(&target)))
        ICE_FAIL(ICE_INVALID, "its uri is not like postgresql://user:password@host/database; "
                              "percent-encode any special characters");

    /* The URI comes last, and so beats the rest. */
    const char *const options[][2] = {
        {"connect_timeout", "5"},
        {"tcp_user_timeout", "60000"},
        {"keepalives_idle", "30"},
        {"client_encoding", "UTF8"},
        {"fallback_application_name", "icetow"},
        {"user", ice_catalog_setting(catalog, "jdbc.user")},
        {"password", ice_catalog_setting(catalog, "jdbc.password")},
        {"sslmode",
         ice_text_equal(ice_catalog_setting(catalog, "jdbc.ssl"), "true") ? "verify-full" : NULL},
        {"sslmode", ice_catalog_setting(catalog, "jdbc.sslmode")},
        {"sslrootcert", ice_catalog_setting(catalog, "jdbc.sslrootcert")},
        {"dbname", ice_buf_text(&target)},
    };
    const char *keys[ICE_COUNT(options) + 1] = {0};
    const char *values[ICE_COUNT(options) + 1] = {0};
    for (size_t i = 0; i < ICE_COUNT(options); i++) {
        keys[i] = options[i][0];
        values[i] = options[i][1];
    }
    ICE_TRY_ALLOC(db = libpq.connectdbParams(keys, values, 1));
    if (libpq.status(db) != CONNECTION_OK)
        ICE_FAIL(libpq.connectionUsedPassword(db) ? ICE_DENIED : ICE_IO,
                 "%.*s; check the catalog's uri, jdbc.user and jdbc.password",
                 first_line(libpq.errorMessage(db)), libpq.errorMessage(db));
    libpq.setNoticeProcessor(db, ignore_notice, NULL);
    *connection = db;
    db = NULL;
done:
    libpq.finish(db);
    ice_buf_clear(&target);
    return rc;
}

static void postgres_disconnect(void *connection)
{
    libpq.finish(connection);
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
    else if (ice_starts_with(state, "40"))
        status = ICE_CONFLICT;
    return ice_error_set(err, status, "PostgreSQL: %.*s", first_line(libpq.errorMessage(db)),
                         libpq.errorMessage(db));
}

static ice_status postgres_run(ice_sql_result *out, void *connection, const char *sql,
                               ice_strings parameters, ice_error *err)
{
    PGresult *result = libpq.execParams(connection, sql, (int)parameters.count, NULL,
                                        parameters.items, NULL, NULL, 0);
    ice_status rc = ICE_OK;

    if (libpq.resultStatus(result) != PGRES_COMMAND_OK &&
        libpq.resultStatus(result) != PGRES_TUPLES_OK)
        ICE_TRY(failure(connection, result, err));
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
