/* Running spark-submit. Settings reach it in nameless files that only our user can open, so no
 * secret is in an argument or on a disk. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ops/copy/spark.h"

extern const unsigned char ice_spark_launcher[];

enum {
    STOP_POLL_US = 50000,
    STOP_POLLS = 300,
    LOG_QUOTED = 300,
};

static char *path_of(ice_spark_driver *driver, const char *name)
{
    return ice_arena_printf(&driver->arena, "%s/%s", driver->folder, name);
}

static ice_status write_all(int fd, ice_slice bytes, const char *name, ice_error *err)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t put = write(fd, bytes.data + done, bytes.len - done);
        if (put < 0 && errno != EINTR)
            return ice_error_errno(err, errno, "%s", name);
        done += put > 0 ? (size_t)put : 0;
    }
    return ICE_OK;
}

ice_status ice_spark_driver_put(ice_spark_driver *driver, const char *name, ice_slice bytes,
                                ice_error *err)
{
    const char *path = path_of(driver, name);
    ICE_CHECK_ALLOC(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0)
        return ice_error_errno(err, errno, "%s", path);
    ice_status rc = write_all(fd, bytes, path, err);
    close(fd);
    return rc;
}

ice_status ice_spark_driver_prepare(ice_spark_driver *driver, ice_error *err)
{
    const char *given = ice_config_variable("TMPDIR");
    char parent[PATH_MAX];

    if (!realpath(given ? given : "/tmp", parent))
        return ice_error_set(err, ICE_IO, "TMPDIR: %s", strerror(errno));
    char *folder = ice_arena_printf(&driver->arena, "%s/icetow-spark-XXXXXX", parent);
    ICE_CHECK_ALLOC(folder);
    if (!(driver->folder = mkdtemp(folder)))
        return ice_error_errno(err, errno, "making a folder in %s", parent);
    const char *results = path_of(driver, "results");
    ICE_CHECK_ALLOC(results && (driver->log = path_of(driver, "log")));
    if (mkdir(results, 0700) != 0)
        return ice_error_errno(err, errno, "%s", results);
    return ice_spark_driver_put(driver, "icetow_launcher.py",
                                ice_slice_of((const char *)ice_spark_launcher), err);
}

/* The file stays locked for as long as we hold it. */
static ice_status put_secret(char **path, ice_spark_driver *driver, ice_slice bytes, ice_error *err)
{
    ICE_CHECK_ALLOC(ICE_VEC_PUSH(&driver->secrets, -1));
    int fd = driver->secrets.items[driver->secrets.count - 1] = memfd_create("icetow", MFD_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX) != 0)
        return ice_error_errno(err, errno, "making a file in memory");
    ICE_CHECK_ALLOC(*path = ice_arena_printf(&driver->arena, "/proc/%d/fd/%d", getpid(), fd));
    return write_all(fd, bytes, *path, err);
}

/* Spark would copy AWS's keys into Hadoop's settings, which YARN stores. NULL without memory. */
static char **environment_without_keys(ice_arena *arena)
{
    static const char *const withheld[] = {
        "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_SESSION_TOKEN=", "PYICEBERG_"};
    size_t count = 0;

    while (environ && environ[count])
        count++;
    char **kept = ICE_ARENA_NEW(arena, char *, count + 1), **to = kept;
    for (size_t i = 0; kept && i < count; i++) {
        bool passes = true;
        for (size_t j = 0; j < ICE_COUNT(withheld); j++)
            passes &= !ice_starts_with(environ[i], withheld[j]);
        if (passes)
            *to++ = environ[i];
    }
    return kept;
}

/* In a process group of its own, with no signal blocked or ignored. Returns an errno. */
static int spawn(ice_spark_driver *driver, char **words, char **environment)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&files);
    int problem = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!problem)
        problem = posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, driver->log,
                                                   O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (!problem)
        problem = posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    if (!problem)
        problem = posix_spawn(&driver->pid, words[0], &files, &attributes, words, environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

ice_status ice_spark_driver_start(ice_spark_driver *driver, const char *spark_submit,
                                  ice_slice properties, ice_slice job, ice_error *err)
{
    char *properties_path, *job_path, *launcher = path_of(driver, "icetow_launcher.py");
    char **environment = environment_without_keys(&driver->arena);

    ICE_CHECK_ALLOC(launcher && environment);
    ICE_CHECK(put_secret(&properties_path, driver, properties, err));
    ICE_CHECK(put_secret(&job_path, driver, job, err));
    char *words[] = {(char *)spark_submit, "--deploy-mode", "client", "--properties-file",
                     properties_path,      launcher,        job_path, NULL};
    int problem = spawn(driver, words, environment);
    if (!problem)
        return ICE_OK;
    driver->pid = 0;
    return ice_error_set(err, ICE_IO, "starting %s: %s", spark_submit, strerror(problem));
}

bool ice_spark_driver_runs(ice_spark_driver *driver)
{
    siginfo_t ended = {0};

    if (!driver->pid)
        return false;
    if (waitid(P_PID, (id_t)driver->pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0) {
        if (!ended.si_pid)
            return true;
        /* Before reaping, while the group's number can be nobody else's. */
        kill(-driver->pid, SIGKILL);
        waitpid(driver->pid, &driver->wait_status, 0);
    }
    driver->pid = 0;
    return false;
}

/* The log's last line that speaks of an error, else its last. */
static void quote_log(ice_error *err, const char *path)
{
    FILE *log = fopen(path, "re");
    char line[LOG_QUOTED], best[LOG_QUOTED] = "it printed nothing";
    bool found_error = false;

    while (log && fgets(line, sizeof line, log)) {
        bool is_error = strstr(line, "Exception") || strcasestr(line, "error");
        if ((uint8_t)*line <= ' ' || (found_error && !is_error))
            continue;
        found_error = is_error;
        (void)snprintf(best, sizeof best, "%.*s", (int)strcspn(line, "\n"), line);
    }
    if (log)
        (void)fclose(log);
    ice_error_append(err, "%s", best);
}

ice_status ice_spark_driver_outcome(ice_spark_driver *driver, ice_error *err)
{
    ice_buf cause = {0};

    if (driver->wait_status == 0)
        return ICE_OK;
    const char *failure = path_of(driver, "failure");
    const char *kept = ice_arena_printf(&driver->arena, "%s.log", driver->folder);
    ICE_CHECK_ALLOC(failure && kept);
    ice_error_format(err, ICE_IO, "the Spark job failed: ");
    if (WIFSIGNALED(driver->wait_status))
        ice_error_append(err, "its driver was killed by signal %d", WTERMSIG(driver->wait_status));
    else if (ice_config_read_file(&cause, failure, NULL) == ICE_OK)
        ice_error_append(err, "%.1000s", ice_buf_text(&cause));
    else
        quote_log(err, driver->log);
    if (rename(driver->log, kept) == 0)
        ice_error_append(err, "; its log is %s", kept);
    ice_buf_clear(&cause);
    return ICE_IO;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    (void)remove(path);
    return 0;
}

void ice_spark_driver_clear(ice_spark_driver *driver)
{
    /* On SIGTERM, Spark gives its executors back. */
    for (int poll = 0; ice_spark_driver_runs(driver); poll++) {
        if (poll == 0 || poll >= STOP_POLLS)
            kill(-driver->pid, poll ? SIGKILL : SIGTERM);
        usleep(STOP_POLL_US);
    }
    for (size_t i = 0; i < driver->secrets.count; i++)
        if (driver->secrets.items[i] >= 0)
            close(driver->secrets.items[i]);
    if (driver->folder)
        nftw(driver->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    ICE_VEC_CLEAR(&driver->secrets);
    ice_arena_clear(&driver->arena);
}
