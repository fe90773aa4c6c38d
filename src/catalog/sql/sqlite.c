#include "catalog/sql/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUSY_TIMEOUT_MS = 30000
};

/* SQLAlchemy's sqlite:///relative and sqlite:////absolute, or JDBC's jdbc:sqlite:[file:]path. */
static char *database_path(const char *uri)
{
    const char *path;
    if (ice_starts_with(uri, "jdbc:sqlite:")) {
        path = uri + strlen("jdbc:sqlite:");
        path += ice_starts_with(path, "file:") ? strlen("file:") : 0;
    } else {
        path = strstr(uri, ":///");
        path = path ? path + strlen(":///") : "";
    }
    return strndup(path, strcspn(path, "?"));
}

/* Syncs the folder that holds `path`. One that can't be synced is not ours to sync. */
static ice_status sync_entry(const char *path, ice_error *err)
{
    char *copy = strdup(path);
    ICE_CHECK_ALLOC(copy);
    const char *folder = dirname(copy);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = fd < 0 ? errno == EACCES : fsync(fd) == 0 || errno == EINVAL || errno == EROFS;
    ice_status rc = ok ? ICE_OK : ice_error_errno(err, errno, "syncing %s", folder);
    if (fd >= 0)
        close(fd);
    free(copy);
    return rc;
}

/* SQLite commits by deleting its journal. Unless the folder is then synced, which it skips after
 * an error, a power cut brings the journal back and undoes the commit. */
static ice_status sqlite_settle(const char *uri, ice_error *err)
{
    char *path = database_path(uri);
    ICE_CHECK_ALLOC(path);
    ice_status rc = sync_entry(path, err);
    free(path);
    return rc;
}

static ice_status make_parent_folders(char *path, ice_error *err)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        ice_status rc = mkdir(path, 0777) == 0 || errno == EEXIST
                            ? sync_entry(path, err)
                            : ice_error_errno(err, errno, "creating %s", path);
        *slash = '/';
        ICE_CHECK(rc);
    }
    return ICE_OK;
}

static ice_status sqlite_connect(void **connection, const ice_catalog *catalog, const char *uri,
                                 bool create, ice_error *err)
{
    char *path = database_path(uri);
    sqlite3 *db = NULL;
    ice_status rc = ICE_OK;

    (void)catalog;
    ICE_TRY_ALLOC(path);
    if (!*path || strcmp(path, ":memory:") == 0)
        ICE_FAIL(ICE_INVALID, "its uri must name a file, as sqlite:////folder/catalog.db does");
    if (access(path, F_OK) != 0 && errno == ENOENT) {
        if (!create)
            goto done;
        ICE_TRY(make_parent_folders(path, err));
    }
    int code = sqlite3_open_v2(
        path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL);
    if (code != SQLITE_OK)
        ICE_FAIL(ICE_IO, "%s: %s", path, sqlite3_errstr(code));
    sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);

    /* With less, a power cut can undo a commit after we have deleted what it replaced. */
    if (sqlite3_exec(db, "PRAGMA synchronous = EXTRA", NULL, NULL, NULL) != SQLITE_OK)
        ICE_FAIL(ICE_IO, "%s: %s", path, sqlite3_errmsg(db));
    *connection = db;
    db = NULL;
done:
    sqlite3_close(db);
    free(path);
    return rc;
}

static void sqlite_disconnect(void *connection)
{
    sqlite3_close(connection);
}

static ice_status failure(sqlite3 *db, int code, ice_error *err)
{
    ice_status status = ICE_IO;
    if (code == SQLITE_CONSTRAINT)
        status = ICE_EXISTS;
    else if (code == SQLITE_READONLY || code == SQLITE_PERM)
        status = ICE_DENIED;
    else if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT)
        status = ICE_CORRUPT;
    else if (code == SQLITE_IOERR || code == SQLITE_NOMEM)
        status = ICE_UNKNOWN_OUTCOME;
    return ice_error_set(err, status, "%s: %s", sqlite3_db_filename(db, "main"),
                         sqlite3_errmsg(db));
}

static ice_status sqlite_run(ice_sql_result *out, void *connection, const char *sql,
                             ice_strings parameters, ice_error *err)
{
    sqlite3 *db = connection;
    sqlite3_stmt *statement = NULL;
    ice_status rc = ICE_OK;
    int code = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);

    for (size_t i = 0; code == SQLITE_OK && i < parameters.count; i++) {
        char name[24];
        (void)snprintf(name, sizeof name, "$%zu", i + 1);
        code = sqlite3_bind_text(statement, sqlite3_bind_parameter_index(statement, name),
                                 parameters.items[i], -1, SQLITE_STATIC);
    }
    while ((code == SQLITE_OK || code == SQLITE_ROW) &&
           (code = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int i = 0; i < sqlite3_column_count(statement); i++) {
            const char *cell = (const char *)sqlite3_column_text(statement, i);
            if (sqlite3_column_type(statement, i) != SQLITE_NULL)
                ICE_TRY_ALLOC(cell && (cell = ice_arena_strdup(out->arena, cell)));
            ICE_TRY_ALLOC(ICE_VEC_PUSH(&out->cells, cell));
        }
    }
    if (code != SQLITE_DONE)
        rc = failure(db, code, err);
    out->changed = sqlite3_changes(db);
done:
    sqlite3_finalize(statement);
    return rc;
}

const ice_sql_driver ice_sqlite_driver = {
    .connect = sqlite_connect,
    .disconnect = sqlite_disconnect,
    .run = sqlite_run,
    .settle = sqlite_settle,
    .columns_query = "SELECT name FROM pragma_table_info('iceberg_tables')",
};
