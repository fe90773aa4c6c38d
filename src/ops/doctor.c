#include "icetow/doctor.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "ops/plan.h"
#include "ops/report.h"
#include "ops/session.h"
#include "storage/hdfs/settings.h"

/* Writers send a heartbeat every four minutes. */
#define STALE_AFTER_MS (INT64_C(5) * 60 * 1000)

typedef struct {
    const char *name;
    const char *type;
    const char *folder; /* where storage was tried; NULL if we know of no place */
    ice_error catalog_error;
    ice_error storage_error;
    ice_error locks_error;
    ice_catalog_locks locks;
    const char *principal; /* NULL unless Kerberos is in use, and we have a ticket */
    int64_t ticket_expiry_ms;
    ice_arena arena;
} finding;

typedef struct {
    ice_session *session;
    finding *findings;
} examination;

/* A REST catalog's warehouse may be a mere name. Without one, the first namespace shows where files
 * are. */
static ice_status choose_folder(finding *found, const ice_session *session, ice_catalog *catalog,
                                const ice_names *spaces, ice_error *err)
{
    const char *warehouse = ice_config_catalog(session->config, found->name, "warehouse");
    json_object *properties = NULL;
    ice_status rc = ICE_OK;

    if (warehouse && (strcmp(found->type, "rest") != 0 || strstr(warehouse, "://")))
        return ice_catalog_resolve_folder(&found->folder, &found->arena, catalog, warehouse, err);
    if (spaces->count)
        ICE_TRY(ice_catalog_load_namespace(&properties, catalog, spaces->items[0], err));
    const char *location = ice_json_string(properties, "location");
    if (location)
        rc = ice_catalog_resolve_folder(&found->folder, &found->arena, catalog, location, err);
done:
    json_object_put(properties);
    return rc;
}

static ice_status stop_listing(void *answered, const char *uri, const ice_file_info *info,
                               ice_error *err)
{
    (void)uri;
    (void)info;
    *(bool *)answered = true;
    return ice_error_set(err, ICE_CANCELLED, "one entry is enough");
}

/* What is wrong with a ticket shows in the errors of the catalog and its storage. */
static void find_ticket(finding *found, const ice_session *session)
{
    const ice_storage_settings settings = {.config = session->config, .catalog = found->name};
    ice_kerberos *kerberos = NULL;

    if ((ice_hadoop_secures_files(&settings) || ice_hadoop_secures_metastore(&settings)) &&
        (ice_hadoop_kerberos_new(&kerberos, &settings, NULL) != ICE_OK ||
         ice_kerberos_ticket(&found->principal, &found->ticket_expiry_ms, &found->arena, kerberos,
                             NULL) != ICE_OK))
        found->principal = NULL;
    ice_kerberos_free(kerberos);
}

static ice_status examine(void *context, size_t index, int worker, ice_error *err)
{
    const examination *exam = context;
    finding *found = &exam->findings[index];
    ice_names spaces = {0};
    ice_catalog *catalog;
    bool answered = false;

    (void)worker;
    found->catalog_error.status =
        ice_session_catalog(&catalog, exam->session, found->name, &found->catalog_error);
    if (found->catalog_error.status != ICE_OK)
        return ICE_OK;
    found->type = ice_catalog_type(catalog);
    find_ticket(found, exam->session);
    found->catalog_error.status =
        ice_catalog_list_namespaces(&spaces, &found->arena, catalog, NULL, &found->catalog_error);
    if (found->catalog_error.status == ICE_OK)
        found->locks_error.status =
            ice_catalog_list_locks(&found->locks, &found->arena, catalog, &found->locks_error);

    ice_status rc = choose_folder(found, exam->session, catalog, &spaces, &found->storage_error);
    if (rc == ICE_OK && found->folder)
        rc = ice_storage_list(ice_catalog_storage(catalog), found->folder, false, stop_listing,
                              &answered, &found->storage_error);
    found->storage_error.status = answered ? ICE_OK : rc;
    ICE_VEC_CLEAR(&spaces);
    return ice_runtime_check(exam->session->runtime, err);
}

static ice_status report_setting(ice_report *report, const char *catalog,
                                 const ice_setting *setting, ice_error *err)
{
    const char *value = ice_config_redact(&report->arena, setting->key, setting->value);
    ice_report *row = ice_report_row(report, "settings");

    ICE_CHECK_ALLOC(value);
    ice_report_text(row, "catalog", catalog);
    ice_report_text(row, "key", setting->key);
    ice_report_text(row, "value", value);
    ice_report_text(row, "source", setting->source);
    return ICE_OK;
}

static ice_status report_shared_settings(ice_report *report, const ice_config *config,
                                         ice_error *err)
{
    static const char *const hadoop_keys[] = {"fs.defaultFS",
                                              "dfs.nameservices",
                                              "hadoop.security.authentication",
                                              "hive.metastore.uris",
                                              "hive.metastore.warehouse.dir",
                                              "hive.metastore.sasl.enabled",
                                              "fs.s3a.endpoint",
                                              "fs.s3a.endpoint.region",
                                              "fs.s3a.path.style.access",
                                              "fs.s3a.access.key",
                                              "fs.s3a.secret.key",
                                              "fs.s3a.aws.credentials.provider"};
    static const char *const variables[] = {"HADOOP_USER_NAME",
                                            "AWS_PROFILE",
                                            "AWS_REGION",
                                            "AWS_DEFAULT_REGION",
                                            "AWS_ENDPOINT_URL",
                                            "AWS_ENDPOINT_URL_S3",
                                            "AWS_ENDPOINT_URL_GLUE",
                                            "AWS_ACCESS_KEY_ID",
                                            "AWS_SECRET_ACCESS_KEY",
                                            "AWS_SESSION_TOKEN",
                                            "AWS_ROLE_ARN",
                                            "AWS_CA_BUNDLE",
                                            "SSL_CERT_FILE",
                                            "https_proxy",
                                            "HTTPS_PROXY",
                                            "http_proxy"};

    for (size_t i = 0; i < ICE_COUNT(hadoop_keys); i++) {
        const ice_setting *setting = ice_config_hadoop_setting(config, NULL, hadoop_keys[i]);
        if (setting)
            ICE_CHECK(report_setting(report, "*", setting, err));
    }
    for (size_t i = 0; i < ICE_COUNT(variables); i++) {
        ice_setting setting = {variables[i], ice_config_variable(variables[i]), "environment"};
        if (setting.value)
            ICE_CHECK(report_setting(report, "*", &setting, err));
    }
    return ICE_OK;
}

static bool is_stale(const ice_catalog_lock *lock)
{
    return lock->heartbeat_ms < ice_now_ms() - STALE_AFTER_MS;
}

static void describe_lock(ice_report *into, const char *catalog, const ice_catalog_lock *lock)
{
    ice_report_text(into, "catalog", catalog);
    ice_report_id(into, "lock", lock->id);
    ice_report_text(into, "table", lock->table);
    ice_report_text(into, "holder", lock->holder);
    ice_report_flag(into, "waiting", lock->waiting);
    ice_report_time(into, "last_heartbeat", lock->heartbeat_ms);
    ice_report_flag(into, "stale", is_stale(lock));
}

/* Returns whether all is well. */
static bool report_finding(ice_report *report, const finding *found, bool is_default)
{
    const ice_error *errors[] = {&found->catalog_error, &found->storage_error, &found->locks_error};
    ice_report *row = ice_report_row(report, "catalogs");
    bool healthy = true;

    ice_report_text(row, "name", found->name);
    ice_report_text(row, "type", found->type);
    ice_report_flag(row, "default", is_default);
    ice_report_text(row, "catalog", found->catalog_error.status ? "fails" : "answers");
    ice_report_text(row, "storage",
                    found->storage_error.status ? "fails"
                    : found->folder             ? "answers"
                                                : "not tried");
    for (size_t i = 0; i < ICE_COUNT(errors); i++) {
        if (errors[i]->status == ICE_OK)
            continue;
        healthy = false;
        if (errors[i] == &found->storage_error)
            ice_report_note(report, "storage of %s: %s", found->name, errors[i]->message);
        else
            ice_report_note(report, "%s", errors[i]->message);
    }
    if (found->principal) {
        ice_report *ticket = ice_report_row(report, "tickets");
        ice_report_text(ticket, "catalog", found->name);
        ice_report_text(ticket, "principal", found->principal);
        ice_report_time(ticket, "expires", found->ticket_expiry_ms);
    }
    for (size_t i = 0; i < found->locks.count; i++) {
        const ice_catalog_lock *lock = &found->locks.items[i];
        describe_lock(ice_report_row(report, "locks"), found->name, lock);
        if (is_stale(lock))
            ice_report_note(report,
                            "A stale lock blocks writers of %s. Once its holder is gone, run "
                            "'icetow doctor %s --release-lock %" PRId64 "'.",
                            lock->table, found->name, lock->id);
    }
    return healthy;
}

static ice_status write_report(ice_report *report, const ice_config *config,
                               const finding *findings, size_t count, ice_error *err)
{
    const char *default_name = ice_config_default_catalog(config);
    size_t failing = 0;

    ice_report_list(report, "catalogs", 0);
    ice_report_list(report, "settings", 0);
    ice_report_list(report, "tickets", 0);
    ice_report_list(report, "locks", 0);
    for (size_t i = 0; i < count; i++) {
        const char *name = findings[i].name;
        const ice_setting *setting;
        failing += !report_finding(report, &findings[i], strcmp(name, default_name) == 0);
        for (size_t j = 0; (setting = ice_config_catalog_at(config, name, j)); j++)
            ICE_CHECK(report_setting(report, name, setting, err));
    }
    ICE_CHECK(report_shared_settings(report, config, err));

    if (failing) {
        ice_report_set_problem(report);
        ice_report_set_summary(report, "%zu of %s %s.", failing,
                               ice_count_of((int64_t)count, "catalog").text,
                               failing == 1 ? "fails" : "fail");
    } else {
        ice_report_set_summary(report, "%s %s.", ice_count_of((int64_t)count, "catalog").text,
                               count == 1 ? "answers" : "answer");
    }
    if (!ice_config_find_catalog(config, default_name)) {
        ice_report_set_problem(report);
        ice_report_note(report, "The default catalog, %s, has no settings.", default_name);
    }
    return ice_report_check(report, err);
}

ice_status ice_doctor(ice_report **out, ice_session *session, const char *catalog, ice_error *err)
{
    const ice_names *all = ice_config_catalogs(session->config);
    const char *only = catalog ? ice_config_find_catalog(session->config, catalog) : NULL;
    size_t count = catalog ? 1 : all->count;
    examination exam = {session, calloc(count + 1, sizeof(finding))};
    ice_report *report = ice_report_new();
    ice_status rc;

    *out = NULL;
    ICE_TRY_ALLOC(exam.findings && report);
    if (catalog && !only)
        ICE_FAIL(ICE_NOT_FOUND, "no catalog is named %.200s; 'icetow doctor' alone lists them",
                 catalog);
    for (size_t i = 0; i < count; i++)
        exam.findings[i].name = only ? only : all->items[i];
    ICE_TRY(ice_parallel_for(session->runtime, count, ice_runtime_jobs(session->runtime), examine,
                             &exam, err));
    ICE_TRY(write_report(report, session->config, exam.findings, count, err));
    *out = report;
    report = NULL;
done:
    for (size_t i = 0; exam.findings && i < count; i++) {
        ICE_VEC_CLEAR(&exam.findings[i].locks);
        ice_arena_clear(&exam.findings[i].arena);
    }
    free(exam.findings);
    ice_report_free(report);
    return rc;
}

typedef struct {
    ice_plan plan;
    ice_catalog *catalog;
    ice_catalog_locks locks;
    const ice_catalog_lock *lock;
} release_plan;

static ice_status describe_release(ice_report *report, const release_plan *plan, const char *verb,
                                   ice_error *err)
{
    ice_report_set_summary(report, "%s the lock on %s.", verb, plan->lock->table);
    describe_lock(report, ice_catalog_name(plan->catalog), plan->lock);
    return ice_report_check(report, err);
}

static ice_status release(ice_plan *base, ice_report *result, ice_error *err)
{
    const release_plan *plan = (const release_plan *)base;

    ICE_CHECK(describe_release(result, plan, "Released", err));
    return ice_catalog_release_lock(plan->catalog, plan->lock->id, err);
}

static void clear_release(ice_plan *base)
{
    ICE_VEC_CLEAR(&((release_plan *)base)->locks);
}

ice_status ice_release_lock_plan(ice_plan **out, ice_session *session, const char *catalog,
                                 int64_t lock_id, ice_error *err)
{
    static const ice_plan_kind kind = {sizeof(release_plan), release, clear_release};
    release_plan *plan = ice_plan_new(&kind, session);
    ice_status rc;

    *out = NULL;
    ICE_CHECK_ALLOC(plan);
    ICE_TRY(ice_session_catalog(&plan->catalog, session, catalog, err));
    ICE_TRY(ice_catalog_list_locks(&plan->locks, &plan->plan.arena, plan->catalog, err));
    for (size_t i = 0; i < plan->locks.count; i++)
        if (plan->locks.items[i].id == lock_id)
            plan->lock = &plan->locks.items[i];
    if (!plan->lock)
        ICE_FAIL(ICE_NOT_FOUND,
                 "catalog %s has no lock %" PRId64 "; 'icetow doctor' lists its locks",
                 ice_catalog_name(plan->catalog), lock_id);

    plan->plan.needs_confirmation = true;
    if (!is_stale(plan->lock))
        ice_report_note(plan->plan.report,
                        "Its holder showed signs of life in the last five minutes. If it is still "
                        "committing, releasing the lock can lose a commit.");
    ICE_TRY(describe_release(plan->plan.report, plan, "Will release", err));
    *out = &plan->plan;
    return ICE_OK;
done:
    ice_plan_free(&plan->plan);
    return rc;
}
