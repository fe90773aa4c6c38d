"""The same statements go to Spark and to icetow, each with a catalog of its own. They must print
the same, fail alike and leave the same rows.

The files in statements/ have one statement a line, after a `!` if it must fail."""

import difflib
import random
import re
import subprocess
from pathlib import Path

import pytest

from support.spark_sql import catalog_flags, printed_by_spark, spark_sql_program

SCRIPTS = sorted(Path(__file__).with_name("statements").glob("*.sql"))
QUERIES = SCRIPTS[0].with_name("queries.sql")
SNAPSHOT_ID = re.compile(r"(?<=snapshot-id' = ')\d+|(?<=snapshot-id\t)\d+")


class Twins:
    def __init__(self, icetow, spark, new_lake):
        self.icetow, self.spark = icetow, spark
        self.ours, self.theirs = new_lake(default=True), new_lake()
        self.theirs.spark_properties["jdbc.schema-version"] = "V1"
        self.settings = {}
        self.differences = []
        icetow("sql", "-e", "CREATE NAMESPACE db")
        self.theirs.spark("CREATE NAMESPACE db", "USE db")

    def run_ours(self, statement):
        flags = [f"--conf={key}={value}" for key, value in self.settings.items()]
        return self.icetow("sql", "-S", "--database", "db", *flags, "-e", statement, code=None)

    def compare(self, line):
        statement = line.removeprefix("! ")
        ours = self.run_ours(statement)
        try:
            code, theirs = 0, printed_by_spark(self.spark, statement)
        except Exception as error:
            code, theirs = 1, str(error)[:300]
        assert code == (statement != line), f"Spark: {line}\n{theirs}"
        printed = [self.comparable(statement, text) for text in (ours.out, theirs)]
        if ours.code != code or (code == 0 and printed[0] != printed[1]):
            self.differences.append(f"{line}\nicetow:\n{ours.out}{ours.err}Spark:\n{theirs}")
        if statement.startswith("SET "):
            self.settings.update([statement.removeprefix("SET ").split("=")])

    def comparable(self, statement, text):
        text = SNAPSHOT_ID.sub("ID", text.replace(self.theirs.name, self.ours.name))
        if "set_current_snapshot" in statement:
            text = re.sub(r"\d+", "ID", text)
        return (
            text
            if "ORDER BY" in statement or "SELECT" not in statement
            else sorted(text.split("\n"))
        )

    def finish(self):
        """Spark reads both sets of tables."""
        assert not self.differences, "\n".join(self.differences)
        tables = printed_by_spark(self.spark, "SHOW TABLES").split()
        self.ours.spark("SHOW NAMESPACES")
        assert tables
        for table in tables:
            ours, theirs = (
                sorted(printed_by_spark(self.spark, f"TABLE {lake / 'db'}.{table}").split("\n"))
                for lake in (self.ours, self.theirs)
            )
            assert ours == theirs, table


@pytest.fixture
def twins(icetow, spark, new_lake):
    pair = Twins(icetow, spark, new_lake)
    yield pair
    for key in pair.settings:
        spark.session.conf.unset(key)
    spark.session.conf.set("spark.sql.session.timeZone", "UTC")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_statements_do_what_they_do_in_spark(twins, script):
    for line in script.read_text().splitlines():
        twins.compare(line)
    twins.finish()


VALUES = {
    "k": ["0", "1", "2", "-3", "2147483647"],
    "host": ["'a'", "'b'", "'B'", "''", "'é'", "'web-10'"],
    "price": ["0.00", "1.25", "-7.50", "999.99"],
    "ratio": ["0.5D", "-2.25D", "1024.0D", "0.125D"],
    "dt": [f"DATE '2026-08-{day}'" for day in (17, 18, 19)],
}
TERMS = [*VALUES, "k % 2", "upper(host)", "price * 2", "day(dt)", "ratio > 0", "length(host)"]
NUMBERS = ["k", "price", "ratio", "id", "price + k"]


def random_condition(rng, depth=2):
    if depth and rng.random() < 0.4:
        left, right = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        return f"{rng.choice(['', 'NOT '])}({left} {rng.choice(['AND', 'OR'])} {right})"
    column = rng.choice(list(VALUES))
    one, other = rng.sample(VALUES[column], 2)
    tests = [f"= {one}", f"<> {one}", f"< {one}", f">= {one}", f"IN ({one}, {other})", "IS NULL"]
    return f"{column} {rng.choice(tests)}"


def random_aggregate(rng):
    function = rng.choice(["count", "sum", "avg", "min", "max"])
    argument = rng.choice(NUMBERS if function in ("sum", "avg") else TERMS)
    return rng.choice(
        ["count(*)", *[f"{function}({rng.choice(['', '', 'DISTINCT '])}{argument})"] * 3]
    )


def random_query(rng):
    items = rng.sample(TERMS, rng.randint(0, 3))
    tail = f" WHERE {random_condition(rng)}" if rng.random() < 0.6 else ""
    if not items or rng.random() < 0.6:
        tail += f" GROUP BY {', '.join(items)}" if items else ""
        tail += f" HAVING count(*) > {rng.randint(0, 4)}" if rng.random() < 0.3 else ""
        items += [random_aggregate(rng) for _ in range(rng.randint(1, 3))]
    order = [
        f"{place}{rng.choice(['', ' DESC'])}{rng.choice(['', ' NULLS FIRST', ' NULLS LAST'])}"
        for place in rng.sample(range(1, len(items) + 1), len(items))
    ]
    named = ", ".join(f"{item} AS c{place}" for place, item in enumerate(items))
    limit = f" LIMIT {rng.randint(1, 9)}" if rng.random() < 0.4 else ""
    distinct = rng.choice(["", "", "DISTINCT "])
    return f"SELECT {distinct}{named} FROM t{tail} ORDER BY {', '.join(order)}{limit}"


def random_insert(rng):
    rows = [
        [str(rng.randrange(1000)), *(rng.choice([*choices, "NULL"]) for choices in VALUES.values())]
        for _ in range(rng.randint(5, 30))
    ]
    return "INSERT INTO t VALUES " + ", ".join(f"({', '.join(row)})" for row in rows)


def random_change(rng):
    return rng.choice(
        [
            random_insert(rng),
            f"DELETE FROM t WHERE ({random_condition(rng)}) AND id % 2 = 0",
            f"INSERT INTO t SELECT * FROM t WHERE {random_condition(rng)}",
        ]
    )


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.full) for n in range(1, 9))]
)
def test_random_statements_do_what_they_do_in_spark(twins, seed):
    rng = random.Random(seed)
    twins.compare(
        "CREATE TABLE t (id BIGINT, k INT, host STRING, price DECIMAL(7,2), ratio DOUBLE, dt DATE) "
        f"USING iceberg TBLPROPERTIES ('format-version' = '{1 + seed % 3}')"
    )
    # Only our table: where a partition value is NULL, Spark's filters can fail or keep wrong rows.
    for field in rng.choice([["dt"], ["bucket(2, k)"], ["host", "months(dt)"]]):
        assert twins.run_ours(f"ALTER TABLE t ADD PARTITION FIELD {field}").code == 0
    for step in range(50):
        make = random_insert if step < 2 else random_change if step % 8 == 0 else random_query
        twins.compare(make(rng))
    twins.finish()


def test_history_and_metadata_tables_of_sparks_table_read_the_same(icetow, spark, lake):
    lake.spark(
        "CREATE TABLE db.t (id INT, dt STRING) USING iceberg PARTITIONED BY (dt) "
        "TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')",
        "INSERT INTO db.t VALUES (1, 'a'), (2, 'a'), (3, 'b')",
        "ALTER TABLE db.t ADD COLUMN note STRING",
        "DELETE FROM db.t WHERE id = 1",
        "ALTER TABLE db.t WRITE ORDERED BY dt DESC, bucket(4, id)",
    )
    first = lake.table("db.t").snapshots()[0]
    moment = f"timestamp_millis({first.timestamp_ms})"
    moment = printed_by_spark(spark, f"SELECT {moment}").strip()
    for statement in (
        f"SELECT * FROM db.t VERSION AS OF {first.snapshot_id} ORDER BY id",
        f"SELECT * FROM db.t FOR SYSTEM_TIME AS OF '{moment}' x ORDER BY x.id",
        f"SELECT count(*) FROM db.t TIMESTAMP AS OF TIMESTAMP '{moment}' + INTERVAL 1 DAY",
        f"SELECT * FROM db.t.snapshot_id_{first.snapshot_id} ORDER BY id",
        f"SELECT count(*) FROM db.t.files VERSION AS OF {first.snapshot_id}",
        "SELECT dt, count(*) FROM db.t GROUP BY dt ORDER BY dt",
        "SELECT * FROM db.t.snapshots ORDER BY committed_at DESC",
        "SELECT summary['added-records'] FROM db.t.snapshots WHERE operation = 'append'",
        "SELECT * FROM db.t.history ORDER BY made_current_at",
        "SELECT * FROM db.t.refs",
        "SELECT * FROM db.t.metadata_log_entries ORDER BY timestamp",
        "SELECT * FROM db.t.manifests ORDER BY path",
        "SELECT * FROM db.t.partitions ORDER BY partition.dt",
        "SELECT content, file_path, partition, readable_metrics.id.upper_bound FROM db.t.files "
        "ORDER BY file_path",
        "SELECT content, sum(file_size_in_bytes) FROM db.t.files GROUP BY content ORDER BY 1",
        "DESCRIBE db.t.history",
        "SHOW CREATE TABLE db.t",
    ):
        assert icetow("sql", "-e", statement).out == printed_by_spark(spark, statement), statement


@pytest.mark.full
def test_the_real_program_prints_the_same_for_the_same_flags(icetow, new_lake, tmp_path):
    (tmp_path / "init.sql").write_text("USE c;\nCREATE NAMESPACE db;\nUSE db;\n")
    lines = [line for line in QUERIES.read_text().splitlines() if not line.startswith("!")]
    lines += [
        "-- a comment; with a semicolon\nSELECT '${a}', '${hiveconf:b}', 'x;y' /* ; */",
        "SHOW TABLES",
        "DESCRIBE t",
        "SET spark.sql.cli.print.header=true",
        "SELECT id, host AS h, count(*) FROM t GROUP BY 1, 2 ORDER BY 1",
        "SELECT * FROM missing",
        "SELECT 'never'",
    ]
    (tmp_path / "script.sql").write_text(";\n".join(lines) + ";\n")
    flags = ["-S", "-i", "init.sql", "-f", "script.sql", "-d", "a=1", "--hiveconf", "b=2"]
    ours, theirs = (catalog_flags("c", new_lake("hadoop").spark_properties) for _ in range(2))
    program, env = spark_sql_program(tmp_path)

    real = subprocess.run(
        [*program, *theirs, *flags], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert real.returncode == 1, real.stderr
    printed = icetow("sql", *program[1:], *ours, *flags, cwd=tmp_path, code=1).out
    differences = difflib.unified_diff(real.stdout.split("\n"), printed.split("\n"), n=1)
    assert printed == real.stdout, "\n".join(differences)
