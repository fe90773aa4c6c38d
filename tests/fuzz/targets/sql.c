/* Scripts, run against the sample table. */
#include "icetow/sql.h"

#include "../fuzz.h"

static ice_status run(ice_slice script, ice_error *err)
{
    (void)ice_sql_is_complete((const char *)script.data, script.len);
    return sample_run_sql(script, err);
}

static void make_seeds(fuzz_seeds *out)
{
    static const char *const scripts[] = {
        "SELECT dt, count(DISTINCT n) AS c, sum(price), avg(x), min(name) FROM db.t t "
        "WHERE t.id > 0 GROUP BY 1 HAVING c >= 0 ORDER BY dt DESC NULLS LAST LIMIT 5",
        "SELECT DISTINCT s.a, m['k'], s.l[0] FROM db.t VERSION AS OF 'first' -- a comment",
        "SELECT file_path, partition FROM db.t.files; SELECT * FROM db.t.snapshots",
        "SET hivevar:v = 1; SELECT ${v} /* two */ + 1, array(1), map('a', 2.5); SET",
        "SET spark.sql.session.timeZone = Asia/Seoul; SELECT ts FROM db.t ORDER BY s.a, name",
        "USE db; SHOW TABLES LIKE 't*'; SHOW NAMESPACES; SHOW CURRENT NAMESPACE; DESC t",
        "SHOW CREATE TABLE db.t; SHOW TBLPROPERTIES db.t ('a'); DESCRIBE EXTENDED db.t",
        "CREATE TABLE IF NOT EXISTS db.`a b` (id INT NOT NULL COMMENT 'c', v VARCHAR(9), "
        "t TIMESTAMP_NTZ) USING iceberg PARTITIONED BY (days(t), bucket(4, id)) COMMENT 'd' "
        "TBLPROPERTIES (a.b = 1); INSERT INTO db.`a b` VALUES (1, 'v', NULL); DROP TABLE db.`a b`",
        "CREATE TABLE db.u USING iceberg AS SELECT id, name FROM db.t; TRUNCATE TABLE db.u",
        "DELETE FROM db.t WHERE dt = '2024-02-29'; "
        "INSERT INTO db.t SELECT * FROM db.t VERSION AS OF 'first'",
        "INSERT OVERWRITE db.t SELECT * FROM db.t WHERE id = 1",
        "ALTER TABLE db.t ADD COLUMNS (s.z MAP<INT,ARRAY<DATE>> COMMENT 'z', y INT AFTER id)",
        "ALTER TABLE db.t RENAME COLUMN n TO k; ALTER TABLE db.t ALTER COLUMN k TYPE BIGINT; "
        "ALTER TABLE db.t DROP COLUMN ok; SELECT * FROM db.t",
        "ALTER TABLE db.t DROP PARTITION FIELD hours(ts); "
        "ALTER TABLE db.t REPLACE PARTITION FIELD dt WITH months(dt) AS mon",
        "ALTER TABLE db.t SET TBLPROPERTIES ('k' = 'v'); ALTER TABLE db.t UNSET TBLPROPERTIES "
        "('k')",
        "ALTER TABLE db.t CREATE BRANCH b RETAIN 7 DAYS; ALTER TABLE db.t DROP TAG first",
        "CALL system.expire_snapshots(table => 'db.t', retain_last => 1, older_than => now())",
        "CALL local.system.rewrite_data_files('db.t', 'sort', 'id DESC', map(), 'id > 0')",
    };

    for (size_t i = 0; i < ICE_COUNT(scripts); i++)
        fuzz_add_seed(out, (ice_slice){0}, ice_slice_of(scripts[i]));
}

const fuzz_target fuzz_sql = {"sql", run, make_seeds, NULL};
