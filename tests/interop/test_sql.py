"""spark-sql's interface, and what icetow does beyond Spark to keep rows safe."""

import json
import os
import random
import re
import signal
import subprocess
import time

import duckdb
import pyarrow
import pyarrow.parquet
import pytest

from servers.gateway import HANG_UP, json_reply
from support.lake import fingerprint, local_path
from support.terminal import Terminal

ROWS = [(1, "a"), (2, "a"), (3, "b"), (4, None)]


@pytest.fixture
def sql(icetow, lake):
    """Runs a script where db.t has ROWS."""
    lake.create("db.t", {"id": [1, 2, 3, 4], "dt": ["a", "a", "b", None]}, partition_by="dt")
    return lambda script, *flags, **options: icetow("sql", *flags, "-e", script, **options)


def test_icetow_sql_reads_standard_input_and_times_each_statement(icetow):
    done = subprocess.run(
        ["icetow-sql", "--master", "yarn", "--jars=a.jar", "-c", "spark.executor.cores=2"],
        input="## a note\nSELECT 1, 'x;y'; ; -- it's a comment\nSELECT 2 WHERE false;\nSELECT 3",
        env=icetow.env,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "1\tx;y\n3\n")
    assert re.sub(r"\d+\.\d+", "N", done.stderr).splitlines() == [
        "Time taken: N seconds, Fetched 1 row(s)",
        "Time taken: N seconds",
        "Time taken: N seconds, Fetched 1 row(s)",
    ]


def test_flags_give_files_variables_headers_and_echo(icetow, sql):
    (icetow.home / "first.sql").write_text("SET c=${a}${hiveconf:b};")
    (icetow.home / "main.sql").write_text("SELECT id AS n FROM t WHERE id < ${c} /* ${no} */ - 10")
    flags = ["-S", "--database", "db", "-d", "a=1", "-hiveconf", "b=2", "-i", "first.sql"]

    done = icetow("sql", *flags, "-f", "main.sql", "--hiveconf", "hive.cli.print.header=true")

    assert (done.out, done.err) == ("key\tvalue\nc\t12\nn\n1\n", "")
    assert sql("-- note\nSELECT '${env:X}'", "-v", env={"X": "y"}).out == "SELECT '${env:X}'\ny\n"
    assert sql("SET spark.sql.variable.substitute=false; SELECT '${x}'").out.endswith("\n${x}\n")
    assert json.loads(sql("SELECT max(id) AS m FROM db.t", "--json").out) == [{"m": 4}]
    assert "--hivevar" in icetow("sql", "-H").out


@pytest.mark.parametrize("flags", [["--nonsense"], ["-f", "absent.sql"], ["--database", "absent"]])
def test_a_wrong_flag_exits_with_1_as_in_spark(icetow, flags):
    assert flags[-1] in icetow("sql", *flags, code=1).err


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("SELECT FROM db.t", "line 2, column 8: expected an expression"),
        ("SELECT * FROM db.t a JOIN db.t b", "line 2, column 22: joins are not supported"),
        ("SELECT * FROM db.t, db.t", "joins are not supported"),
        ("SELECT * FROM (SELECT 1)", "subqueries are not supported"),
        ("DELETE FROM db.t WHERE id IN (SELECT 1)", "subqueries are not supported"),
        ("SELECT 1 UNION SELECT 2", "UNION is not supported"),
        ("UPDATE db.t SET id = 1", "line 2, column 1: UPDATE is not supported"),
        ("MERGE INTO db.t", "MERGE is not supported"),
        ("ALTER TABLE db.t RENAME TO db.u", "RENAME TO is not supported"),
        ("CALL system.fast_forward('db.t')", "fast_forward is not supported"),
        ("DELETE FROM db.t WHRE id = 1", "expected the end of the statement, found id"),
        ("DELETE FROM db.t INSERT INTO db.t VALUES (1, 'a')", "found INSERT"),
        ("DELETE FROM db.t WHERE dt > '${day}'", "the variable day is not set"),
        ("SET spark.sql.ansi.enabled=true", "spark.sql.ansi.enabled=true is not supported"),
        ("SET spark.wap.branch=audit", "spark.wap.branch=audit is not supported"),
        ("SET spark.sql.catalog.c.uri=x", "give it with --conf"),
        ("SELECT 'open", "line 2, column 8: this ' is never closed"),
        ("SET a=xx;" + "SET a=${a}${a};" * 40, "variables expand to more than"),
    ],
    ids=lambda text: text[:30],
)
def test_a_script_with_a_mistake_anywhere_does_not_start(sql, lake, statement, message):
    before = fingerprint(lake.warehouse)
    assert message in sql(f"DELETE FROM db.t WHERE id = 1;\n{statement}", code=1).err
    assert fingerprint(lake.warehouse) == before


def test_aliases_that_keep_doubling_are_refused(sql):
    items = ", ".join(f"a{n} + a{n} AS a{n + 1}" for n in range(60))
    assert "aliases expand" in sql(f"SELECT id AS a0, {items} FROM db.t", code=1).err


def test_the_first_failure_stops_a_script_on_standard_input(icetow, sql, lake):
    done = icetow("sql", input="SELECT 1;\nSELECT * FROM db.no;\nDELETE FROM db.t;", code=1)
    assert done.out == "1\n"
    assert "line 2, column 1" in done.err
    assert lake.rows("db.t") == ROWS


def test_a_mistyped_catalog_is_an_error_even_with_if_exists(sql):
    for statement in ("CREATE TABLE lak.db.u (n int)", "DROP TABLE IF EXISTS lak.db.t"):
        assert "there is no catalog lak" in sql(statement, code=1).err


def test_secrets_are_masked(sql):
    shown = sql(
        "SET my.password=hunter2; SET;"
        "ALTER TABLE db.t SET TBLPROPERTIES ('s3.secret' = 'hunter2');"
        "SHOW TBLPROPERTIES db.t; SHOW CREATE TABLE db.t; DESCRIBE EXTENDED db.t"
    ).out
    assert (shown.count("****"), shown.count("hunter2")) == (5, 0)
    assert sql("SET hive.cli.print.header=false").out == "hive.cli.print.header\tfalse\n"


def test_show_create_table_makes_the_same_table_again(sql):
    sql(
        "CREATE TABLE db.u (`a b` int COMMENT 'it\\'s \\\\', s struct<`x y`: string>,"
        " ts timestamp) PARTITIONED BY (bucket(2, `a b`), days(ts), bucket(3, s.`x y`))"
        " COMMENT '\\''"
    )
    shown = sql("SHOW CREATE TABLE db.u").out
    assert sql(f"DROP TABLE db.u; {shown}; SHOW CREATE TABLE db.u").out == shown


# DELETE, then INSERT


@pytest.mark.parametrize(
    "insert",
    [
        "INSERT INTO db.t SELECT * FROM db.missing",
        "INSERT INTO db.t VALUES (5)",
        "INSERT INTO db.t VALUES (1e30, 'a')",
        "INSERT INTO db.mistyped VALUES (5, 'a')",
    ],
)
def test_a_failed_insert_takes_back_the_delete_before_it(sql, lake, insert):
    before = fingerprint(lake.warehouse)
    failed = sql(f"DELETE FROM db.t WHERE dt = 'a';\n{insert}", code=1)
    assert "line 2" in failed.err
    assert fingerprint(lake.warehouse) == before


@pytest.mark.parametrize("damage", ["missing", "page"])
def test_a_damaged_source_file_costs_the_target_nothing(sql, lake, damage):
    sql("CREATE TABLE db.copy PARTITIONED BY (dt) AS SELECT id + 0 AS id, dt FROM db.t")
    (file,) = lake.data_files("db.copy", row_filter="dt = 'a'")
    whole = file.read_bytes()
    file.unlink()
    if damage == "page":
        file.write_bytes(whole[:20] + bytes(b ^ 0xFF for b in whole[20:40]) + whole[40:])
    before = fingerprint(lake.warehouse)

    sql("DELETE FROM db.t WHERE dt = 'a'; INSERT INTO db.t SELECT * FROM db.copy", code=1)

    assert fingerprint(lake.warehouse) == before


@pytest.mark.parametrize(
    ("script", "rows"),
    [
        (
            "DELETE FROM db.t WHERE id < 4; INSERT INTO LAKE.db.t VALUES (9, 'a')",
            [(4, None), (9, "a")],
        ),
        (
            "DELETE FROM db.t WHERE dt <> 'b'; INSERT INTO db.t SELECT * FROM db.t",
            sorted(ROWS[2:] * 2, key=str),
        ),
        ("TRUNCATE TABLE db.t; INSERT INTO db.t SELECT count(*), 'n' FROM db.t", [(0, "n")]),
        ("DELETE FROM db.t; INSERT INTO db.t SELECT * FROM db.t VERSION AS OF FIRST", ROWS),
        (
            "DELETE FROM db.t WHERE id = 1; INSERT OVERWRITE db.t PARTITION (dt = 'b') VALUES (9)",
            [(2, "a"), (4, None), (9, "b")],
        ),
    ],
)
def test_a_delete_and_its_insert_are_one_commit_with_the_rows_of_two(sql, lake, script, rows):
    first = lake.table("db.t").current_snapshot().snapshot_id
    sql(script.replace("LAKE", lake.name).replace("FIRST", str(first)))
    assert lake.rows("db.t") == rows
    assert lake.table("db.t").current_snapshot().parent_snapshot_id == first


def test_inserting_whole_columns_keeps_the_files_bytes(sql, lake):
    sql(
        "CREATE TABLE db.same (id bigint, dt string) PARTITIONED BY (dt);"
        "CREATE TABLE db.swapped (day string, n bigint) PARTITIONED BY (day);"
        "INSERT OVERWRITE db.same SELECT * FROM db.t WHERE dt = 'a';"
        "DELETE FROM db.swapped; INSERT INTO db.swapped (n, day) SELECT * FROM db.t WHERE dt = 'a'"
    )
    source, same, swapped = (
        lake.data_files(name, **scan)[0].read_bytes()
        for name, scan in (
            ("db.t", {"row_filter": "dt = 'a'"}),
            ("db.same", {}),
            ("db.swapped", {}),
        )
    )
    pages = len(source) - 8 - int.from_bytes(source[-8:-4], "little")
    assert same == source
    assert swapped != source
    assert sorted(swapped[:pages]) == sorted(source[:pages])
    assert lake.rows("db.swapped") == [("a", 1), ("a", 2)]


def test_after_an_unknown_outcome_the_printed_id_applies_nothing_twice(
    icetow, new_site, new_gateway, glue_server
):
    site, gateway = new_site("glue"), new_gateway(glue_server.endpoint)
    name = f"{site.db}.t"
    script = f"CREATE TABLE {site / name} (id bigint);"
    script += "".join(f"INSERT INTO {site / name} VALUES ({n});" for n in (1, 2, 3))
    updates = []

    def lose_the_second_update(request):
        if len(updates) == 2:
            return json_reply({"__type": "AccessDeniedException"}, 400)
        if "TableInput" in request.json and "VersionId" in request.json:
            updates.append(gateway.forward(request))
            return HANG_UP if len(updates) == 2 else updates[-1]
        return None

    gateway.answer = lose_the_second_update
    site.configure({"glue.endpoint": gateway.url})
    (operation,) = re.findall(r"--operation-id (\S+)", icetow("sql", input=script, code=6).err)
    site.configure({})
    icetow("sql", "--operation-id", operation, input=script)
    assert site.ids(name) == [1, 2, 3]


# DROP


def test_drop_keeps_files_and_the_table_can_be_registered_again(sql, lake):
    table, before = lake.table("db.t"), fingerprint(lake.warehouse)
    assert sql("DROP NAMESPACE db CASCADE; SHOW NAMESPACES").out == ""
    assert fingerprint(lake.warehouse) == before
    registered = sql(f"CALL system.register_table('db.back', '{table.metadata_location}')").out
    assert registered == f"{table.current_snapshot().snapshot_id}\t4\t3\n"
    assert lake.rows("db.back") == ROWS


def test_purge_deletes_only_the_tables_own_files(sql, lake, tmp_path):
    outside, folder = tmp_path / "outside.parquet", lake.folder("db.t")
    pyarrow.parquet.write_table(pyarrow.table({"id": [5], "dt": ["c"]}), outside)
    lake.table("db.t").add_files([f"file://{outside}"])
    (folder / "notes.txt").write_text("mine")
    sql("ALTER TABLE db.t SET TBLPROPERTIES ('gc.enabled' = 'false')")

    assert "gc.enabled" in sql("DROP TABLE db.t PURGE", code=1).err
    lake.create("db.lodger", {"n": pyarrow.array([], "int32")}, location=f"file://{folder}")
    sql("ALTER TABLE db.t UNSET TBLPROPERTIES ('gc.enabled'); DROP TABLE db.t PURGE", code=1)
    lodger = local_path(lake.table("db.lodger").metadata_location)
    sql("DROP TABLE db.lodger; DROP TABLE db.t PURGE")

    assert set(fingerprint(folder)) == {str(folder / "notes.txt"), str(lodger)}
    assert outside.exists()


# Procedures


def test_rollbacks_take_only_ancestors_and_set_current_takes_any(sql, lake):
    first = lake.table("db.t").current_snapshot()
    second = lake.append("db.t", {"id": [5], "dt": ["c"]})
    moment = sql(
        f"SELECT committed_at FROM db.t.snapshots WHERE snapshot_id = {second}"
    ).out.strip()
    back = f"{second}\t{first.snapshot_id}\n"

    assert sql(f"CALL system.rollback_to_timestamp('db.t', TIMESTAMP '{moment}')").out == back
    assert "no ancestor" in sql(f"CALL system.rollback_to_snapshot('db.t', {second})", code=1).err
    sql(f"CALL {lake.name}.system.set_current_snapshot(table => 'db.t', snapshot_id => {second})")
    assert sql(f"CALL system.rollback_to_snapshot('db.t', {first.snapshot_id}L)").out == back
    assert lake.rows("db.t") == ROWS


def test_upkeep_procedures_report_what_they_did(sql, lake):
    lake.append("db.t", {"id": [5], "dt": ["a"]})
    small = sum(file.stat().st_size for file in lake.data_files("db.t", row_filter="dt = 'a'"))
    stray = lake.folder("db.t") / "data/stray.parquet"
    stray.touch()
    os.utime(stray, (1, 1))

    assert sql("CALL system.rewrite_manifests('db.t')").out == "2\t1\n"
    rewrite = (
        "CALL system.rewrite_data_files(table => 'db.t', options => map('min-input-files', 2))"
    )
    assert sql(rewrite).out == f"2\t1\t{small}\t0\t0\n"
    assert sql("CALL system.expire_snapshots('db.t', now())").out.startswith("2\t0\t0\t")
    listed = sql("CALL system.remove_orphan_files(table => 'db.t', dry_run => true)").out
    assert (local_path(listed.strip()), stray.exists()) == (stray, True)
    assert sql("CALL system.remove_orphan_files('db.t')").out == listed
    assert not stray.exists()
    assert lake.rows("db.t") == [*ROWS, (5, "a")]


def test_a_procedure_never_takes_a_namespace_for_a_table(sql, lake):
    sql("CREATE TABLE db.inner.t AS SELECT 1 AS n; INSERT INTO db.inner.t VALUES (2)")
    sql("CALL system.expire_snapshots('db.inner', now())", code=1)
    assert len(lake.table("db.inner.t").snapshots()) == 2


@pytest.mark.parametrize("kind", ["rest", "glue", "hadoop"])
def test_definitions_change_in_every_kind_of_catalog(icetow, new_site, kind):
    site = new_site(kind)
    script = f"""
        USE {site.name}; CREATE NAMESPACE {site.db}; USE {site.db};
        CREATE TABLE t PARTITIONED BY (id) AS SELECT 1 AS id;
        ALTER TABLE t ADD COLUMN s string; ALTER TABLE t REPLACE PARTITION FIELD id WITH s;
        ALTER TABLE t CREATE TAG one; INSERT INTO t VALUES (2, 'x');
        SELECT count(*) FROM {site.db}.t.files"""
    assert icetow("sql", input=script).out == "2\n"
    assert site.rows(f"{site.db}.t") == [(1, None), (2, "x")]
    assert site.rows(f"{site.db}.t", row_filter="s = 'x'") == [(2, "x")]
    icetow("sql", "-e", f"DROP NAMESPACE {site / site.db} CASCADE")
    icetow("count", site / f"{site.db}.t", code=4)
    left = icetow("sql", "-e", f"SHOW NAMESPACES IN {site.name}").out.split()
    assert (site.db in left) == (kind == "hadoop")


# Many rows


def test_groups_and_orders_over_many_files_agree_with_duckdb(icetow, lake):
    rng, count = random.Random(1), 200_000
    rows = pyarrow.table(
        {
            "id": range(count),
            "part": [n % 5 for n in range(count)],
            "host": [rng.choice([None, f"h{rng.randrange(3000)}"]) for _ in range(count)],
            "size": [rng.randrange(500) for _ in range(count)],
        }
    )
    lake.create("db.big", rows, partition_by="part")
    peer = duckdb.connect()
    peer.register("big", rows)
    for query in (
        "SELECT host, count(*), sum(size), count(DISTINCT size), max(id) FROM big GROUP BY host "
        "ORDER BY host NULLS FIRST",
        "SELECT size, min(host), max(host), count(DISTINCT host) FROM big GROUP BY 1 ORDER BY 1",
        "SELECT id FROM big ORDER BY host DESC NULLS FIRST, size, id LIMIT 30 OFFSET 9000",
        "SELECT id FROM big ORDER BY host NULLS LAST, id DESC LIMIT 7",
        "SELECT id, host FROM big ORDER BY size DESC, id",
    ):
        printed = icetow("sql", "--database", "db", "--json", "-e", query).json
        assert [tuple(row.values()) for row in printed] == peer.sql(query).fetchall(), query


# The shell


def test_the_shell_goes_on_after_mistakes_and_remembers(icetow, sql, lake):
    icetow.env["TERM"] = "xterm"
    with Terminal(icetow, "sql") as shell:
        for keys, answer in (
            ("", "icetow-sql> "),
            ("USE db;\n", "Time taken"),
            ("SELECT * FROM absent;\n", "line 1, column 1"),
            ("SELECT 6 *\n", " > "),
            ("7, '\\u001b[2J';\n", "42\t\\x1b[2J"),
            ("DELETE FROM t;\nINSERT INTO t VALUES (1);\n", "was not committed either"),
        ):
            shell.screen = ""
            shell.type(keys)
            shell.wait_for(answer)
        shell.screen = ""
        shell.type("DELETE FROM t\n")
        shell.wait_for("        > ")
        shell.screen = ""
        time.sleep(0.5)  # libedit notices a signal only while it reads
        shell.process.send_signal(signal.SIGINT)
        shell.wait_for("icetow-sql> ")
        shell.type("SELECT 1; exit;\n")
        assert shell.finish() == 0
    assert lake.rows("db.t") == ROWS

    with Terminal(icetow, "sql") as shell:
        shell.wait_for("icetow-sql> ")
        shell.type("\x1b[A")
        shell.wait_for("SELECT 1; exit;")
        shell.type("\n")
        assert shell.finish() == 0
