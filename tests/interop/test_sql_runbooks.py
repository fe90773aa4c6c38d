"""The runbooks' own scripts and statements, against Glue on S3 and Hive on HDFS."""

import re
import subprocess

import pytest

from support.lake import sort_rows
from support.spark_sql import RESTORE_ENV, install_restore_scripts, runbook

TABLES = ["syslog_iceberg", "authlog_iceberg"]
COLUMNS = "host string, ts timestamp, severity int, program string, msg string, dt date, hr int"
DAY = "2026-08-18"


def log_rows(message, day, count):
    row = "('h{}', TIMESTAMP '{day} 0{}:00:00', 3, 'sshd', '{message}', DATE '{day}', {})"
    return ", ".join(row.format(n % 2, n, n, day=day, message=message) for n in range(count))


class Estate:
    """A copy on AWS with five rows of the day, and a home whose day has two wrong ones."""

    def __init__(self, icetow, aws, home, warehouse, samples):
        self.icetow, self.aws, self.home = icetow, aws, home
        self.one, self.both = install_restore_scripts(samples, icetow.home)
        self.program = icetow.home / "spark-sql-iceberg-aws"
        self.program.symlink_to(icetow.binary)
        icetow.add_catalog("glue_prod", aws.properties)
        icetow.add_catalog("hive_prod", home.properties)
        script = "CREATE NAMESPACE glue_prod.logs;"
        script += f"CREATE NAMESPACE hive_prod.logs LOCATION '{warehouse}';"
        for table in TABLES:
            for catalog, rows in (
                ("glue_prod", log_rows("good", DAY, 5)),
                ("hive_prod", log_rows("wrong", DAY, 2)),
            ):
                name = f"{catalog}.logs.{table}"
                script += f"CREATE TABLE {name} ({COLUMNS}) USING iceberg PARTITIONED BY (dt);"
                script += f"INSERT INTO {name} VALUES {rows}, {log_rows(catalog, '2026-08-19', 1)};"
        icetow("sql", input=script)

    def run(self, *command, **variables):
        env = {
            **self.icetow.env,
            **RESTORE_ENV,
            "AWS_CONFIG_FILE": str(self.icetow.home / "aws-config"),
            "SPARK_SQL_BIN": str(self.program),
            "RESTORE_BIN": str(self.one),
            "TABLE": TABLES[0],
            "DT": DAY,
            "CONFIRM_RESTORE": "1",
        }
        (self.icetow.home / "aws-config").write_text("[profile home-aws]\n")
        env["PATH"] += f":{self.icetow.home}"
        return subprocess.run(command, env={**env, **variables}, capture_output=True, text=True)

    def messages(self, table=TABLES[0]):
        return self.icetow(
            "sql", "-e", f"SELECT msg, count(*) FROM hive_prod.logs.{table} GROUP BY 1 ORDER BY 1"
        ).out


@pytest.fixture
def estate(icetow, new_site, hdfs, hadoop_conf, samples):
    yield Estate(icetow, new_site("glue"), new_site("hive"), hdfs.new_folder(), samples)
    for catalog in ("glue_prod", "hive_prod"):
        icetow("sql", "-e", f"DROP NAMESPACE {catalog}.logs CASCADE")


def test_the_restore_scripts_bring_a_day_back_in_one_commit(estate, spark, hdfs):
    done = estate.run(estate.both)

    assert done.returncode == 0, done.stderr
    assert done.stdout.count("dest count after restore=5") == 2
    for key, value in hdfs.settings.items():
        spark.session._jsc.hadoopConfiguration().set(key, str(value))
    for table in TABLES:
        name = f"logs.{table}"
        assert estate.messages(table) == "good\t5\nhive_prod\t1\n"
        query = f"SELECT host, severity, program, msg, hr FROM {name} WHERE dt = DATE '{DAY}'"
        fields = ("host", "severity", "program", "msg", "hr")
        copy = estate.aws.rows(name, row_filter=f"dt = '{DAY}'", selected_fields=fields)
        assert sort_rows(estate.home.spark(query)) == copy
        history = f"SELECT operation, manifest_list FROM {name}.snapshots ORDER BY committed_at"
        snapshots = estate.home.spark(history)
        assert [row[0] for row in snapshots] == ["append", "overwrite"]
        assert snapshots[1][1].startswith(hdfs.uri)


def test_the_restore_scripts_stop_where_they_should_and_lose_nothing(estate, icetow):
    before = estate.messages()

    for script in (estate.one, estate.both):
        assert estate.run(script, CONFIRM_RESTORE="0").returncode == 2
        assert estate.run(script, DT="2026-01-01").returncode == 3
        assert estate.run(script, SOURCE_DB="missing").returncode == 1

    icetow("sql", "-e", f"ALTER TABLE glue_prod.logs.{TABLES[0]} ADD COLUMN extra int")
    failed = estate.run(estate.both)
    assert failed.returncode == 1
    assert "the DELETE before it was not committed" in failed.stderr
    assert estate.messages() == before

    assert (
        estate.run(estate.one, DT="2026-01-01", TABLE=TABLES[1], ALLOW_ZERO_SOURCE="1").returncode
        == 0
    )


def test_the_restore_runbooks_other_statements_run(estate, samples):
    blocks = re.findall(
        r"^spark-sql-iceberg-aws <<'?EOF'?\n.*?\nEOF$", runbook(samples, "000"), re.M | re.S
    )
    assert len(blocks) == 14

    printed = []
    for block in blocks:
        done = estate.run("bash", "-c", block, RESTORE_DT=DAY)
        assert done.returncode == 0, block + done.stderr
        printed.append(done.stdout)

    assert printed[0].split() == sorted(TABLES) * 2
    assert printed[3:8] == ["5\n2\n", "5\n2\n", "", "5\n5\n", ""]
    assert printed[10] == printed[11] == f"{DAY}\th0\t3\n{DAY}\th1\t2\n"
    assert [line.split("\t")[3] for line in printed[13].splitlines()] == [
        "append",
        "overwrite",
        "append",
    ]


@pytest.fixture
def hive_sql(icetow, hive_metastore, hadoop_conf):
    """Runs a script as the migration runbook starts spark-sql."""
    flags = ["--master", "local[2]", "--conf", "spark.sql.storeAssignmentPolicy=ANSI"]
    for name, kind in (
        ("spark_catalog", "SparkSessionCatalog"),
        ("source_catalog", "SparkCatalog"),
        ("target_catalog", "SparkCatalog"),
    ):
        key = f"spark.sql.catalog.{name}"
        for setting in (
            f"=org.apache.iceberg.spark.{kind}",
            ".type=hive",
            f".uri={hive_metastore.uri}",
        ):
            flags += ["--conf", key + setting]
    return lambda script: icetow("sql", *flags, input=script).out


def test_the_migration_runbooks_statements_run(hive_sql, icetow, hdfs, samples):
    create, rewrite, register, check = (
        "\n".join(line.removeprefix(str(n)) for n, line in enumerate(block.splitlines(), 1))
        for block in re.findall(r"^SQL\n\n((?:\d.*\n?)+)", runbook(samples, "003"), re.M)
    )
    counts = "2026-06-29\t2\n2026-06-30\t1\n"
    assert hive_sql(create) == hive_sql(create) == counts

    # One cluster plays both: the second one's root is a folder of it.
    root = hdfs.uri + hdfs.new_folder()
    source_host, target_host = dict.fromkeys(re.findall(r"hdfs://[^/]+", rewrite))
    rewrite = rewrite.replace(source_host, hdfs.uri).replace(target_host, root)
    version, file_list, *rewritten = hive_sql(rewrite).split()
    assert rewritten == ["1", "0"]
    icetow("copy", file_list)
    target = f"{root}/warehouse/target-demo.db/orders"
    register, replaced = re.subn(r"hdfs://[^']+", f"{target}/metadata/{version}", register)
    assert replaced == 1
    snapshot, *totals = hive_sql(register).split()
    assert totals == ["3", "2"]

    lines = hive_sql(check).splitlines()
    assert lines[:2] == counts.splitlines()
    assert lines[2].startswith(f"{snapshot}\t")
    assert [line.startswith(f"{target}/data/") for line in lines[3:]] == [True, True]


def test_the_expiry_runbooks_statements_run(hive_sql, samples):
    text = runbook(samples, "002")
    (show,) = set(re.findall(r'spark\.sql\("(show [^"]+)"\)', text))
    (call,) = re.findall(r"CALL system\..*", text)
    call = re.sub(r"\{.*?\}", "1", re.sub(r"\{.*?\}", "2999-01-01 00:00:00", call, count=1))
    hive_sql(
        "CREATE TABLE dct_iceberg (n int) USING iceberg;"
        "INSERT INTO dct_iceberg VALUES (1); INSERT INTO dct_iceberg VALUES (2)"
    )

    assert "default" in hive_sql(show).split()
    assert hive_sql(call) == "0\t0\t0\t0\t1\t0\n"
    assert hive_sql("SELECT sum(n) FROM dct_iceberg; DROP TABLE dct_iceberg PURGE") == "3\n"
