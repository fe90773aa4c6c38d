#include "fuzz.h"
#include "icetow/icetow.h"
#include "ops/rows.h"
#include "ops/session.h"
#include "sandbox.h"

/* Nothing is compressed, so that a mutation changes one value. */
static const char history[] =
    "CREATE TABLE db.t (id BIGINT NOT NULL, n INT, name STRING, dt DATE, ts TIMESTAMP,"
    " price DECIMAL(9,2), x DOUBLE, ok BOOLEAN, raw BINARY, s STRUCT<a: FLOAT, l: ARRAY<INT>>,"
    " m MAP<STRING,INT>) USING iceberg PARTITIONED BY (dt) TBLPROPERTIES ('format-version' = 3,"
    " 'write.parquet.compression-codec' = 'uncompressed',"
    " 'write.manifest.compression-codec' = 'uncompressed');"
    "INSERT INTO db.t VALUES (1, 5, 'one', DATE '2024-02-29', TIMESTAMP '2024-02-29 10:00:00', 1.5,"
    " 0.25, true, X'00ff', named_struct('a', 1.5, 'l', array(1, NULL)), map('k', 1)),"
    " (2, NULL, NULL, DATE '2024-02-29', NULL, NULL, NULL, NULL, NULL, NULL, NULL);"
    "ALTER TABLE db.t CREATE TAG first;"
    "ALTER TABLE db.t ADD PARTITION FIELD truncate(2, name);"
    "ALTER TABLE db.t ADD PARTITION FIELD hours(ts);"
    "ALTER TABLE db.t ADD PARTITION FIELD price;"
    "INSERT INTO db.t SELECT id + 2, n, 'three', dt, ts, price, x, ok, raw, s, m FROM db.t"
    " WHERE id = 1;"
    "DELETE FROM db.t WHERE id = 2";

static const char *const statements[] = {
    "SELECT * FROM db.t",
    "SELECT dt, count(*), max(x) FROM db.t WHERE name LIKE 'th%' OR price < 2 GROUP BY dt",
    "SELECT count(*) FROM db.t VERSION AS OF 'first'; SELECT * FROM db.t TIMESTAMP AS OF now()",
    "SELECT * FROM db.t.files; SELECT * FROM db.t.partitions; SELECT * FROM db.t.manifests",
    "SELECT * FROM db.t.snapshots; SELECT * FROM db.t.history; SELECT * FROM db.t.refs",
    "SELECT * FROM db.t.metadata_log_entries; SHOW CREATE TABLE db.t; DESCRIBE EXTENDED db.t",
    "INSERT INTO db.t SELECT * FROM db.t",
    "DELETE FROM db.t WHERE id = 1",
    "ALTER TABLE db.t ADD COLUMN s.b STRING; ALTER TABLE db.t ADD PARTITION FIELD bucket(4, id)",
    "CALL system.expire_snapshots('db.t', TIMESTAMP '2030-01-01 00:00:00')",
    "CALL system.rewrite_data_files(table => 'db.t', options => map('rewrite-all', 'true'))",
    "CALL system.rewrite_manifests('db.t'); CALL system.remove_orphan_files('db.t')",
    "CALL system.set_current_snapshot(table => 'db.t', ref => 'first')",
    "DROP TABLE db.t PURGE",
};

enum {
    CHECK = ICE_COUNT(statements),
    DESCRIBE,
    MIGRATE,
    SYNC,
    COMMAND_COUNT,
};

const size_t sample_command_count = COMMAND_COUNT;
static ice_session *session;
static ice_table *table;

static ice_status use_result(void *context, ice_rows *rows, ice_error *err)
{
    (void)context;
    return rows ? fuzz_use_rows(rows->source, err) : ICE_OK;
}

ice_status sample_run_sql(ice_slice script, ice_error *err)
{
    ice_sql *sql;

    ICE_CHECK(ice_sql_new(&sql, NULL, err));
    ice_status rc = ice_sql_run(sql, session, (const char *)script.data, script.len,
                                &(ice_sql_handler){.on_result = use_result}, err);
    ice_sql_free(sql);
    return rc;
}

void sample_create(void)
{
    /* Under the names that are there without any setting, so that SQL can reach no other. */
    static const char *const conf[] = {
        "spark.sql.catalog.local.type=hadoop",
        "spark.sql.catalog.local.warehouse=file:///lake",
        "spark.sql.catalog.spark_catalog.type=hadoop",
        "spark.sql.catalog.spark_catalog.warehouse=file:///other",
    };
    const ice_session_options options = {
        {conf, ICE_COUNT(conf)}, .properties_file = "/dev/null", .catalog = "local"};

    sandbox_enter();
    MUST(ice_session_open(&session, &options, &problem));
    MUST(sample_run_sql(ice_slice_of(history), &problem));
    MUST(ice_session_open_table(&table, session, SAMPLE_TABLE, ICE_TO_READ, &problem));
    sandbox_keep();
}

const ice_metadata *sample_metadata(void)
{
    return table->meta;
}

ice_status sample_run_command(size_t index, ice_error *err)
{
    ice_report *report = NULL;
    ice_plan *plan = NULL;
    char *text = NULL;
    ice_status rc;

    switch (index) {
    case CHECK:
        ICE_TRY(ice_check(&report, session,
                          &(ice_check_options){.table = SAMPLE_TABLE, .deep = true}, err));
        break;
    case DESCRIBE:
        ICE_TRY(ice_describe(&report, session, &(ice_inspect_options){.table = SAMPLE_TABLE}, err));
        break;
    case MIGRATE:
        ICE_TRY(ice_migrate_plan(
            &plan, session, &(ice_migrate_options){.source = SAMPLE_TABLE, .target = "db.u"}, err));
        break;
    case SYNC:
        ICE_TRY(ice_sync_plan(&plan, session,
                              &(ice_sync_options){.source = SAMPLE_TABLE, .target = "db.u"}, err));
        break;
    default:
        return sample_run_sql(ice_slice_of(statements[index]), err);
    }
    if (plan)
        ICE_TRY(ice_plan_apply(&report, plan, err));
    ICE_TRY(ice_report_render(&text, report, NULL, err));
done:
    free(text);
    ice_report_free(report);
    ice_plan_free(plan);
    return rc;
}
