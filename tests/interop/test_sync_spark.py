"""sync and restore on tables that Spark wrote, and the files they write beside Java's own."""

import json
import random

import pytest

from support import manifests
from support.lake import sort_rows

COLUMNS = "id bigint, dt date, amount decimal(20, 2), ts timestamp, name string"
SELECT = (
    "SELECT id, date_add(DATE '2026-08-01', int(id % 3)), id * 1.25, "
    "timestamp_seconds(id * 40000 - 90000), concat('n', id % 5) FROM range({}, {}, 1, 1)"
)
DAY = "dt = '2026-08-02'"


def create(lake, name, version, partitioning="dt", columns=COLUMNS):
    lake.spark(
        f"CREATE TABLE {name} ({columns}) USING iceberg PARTITIONED BY ({partitioning}) "
        f"TBLPROPERTIES ('format-version'={version}, "
        f"'write.delete.mode'='{'merge-on-read' if version > 1 else 'copy-on-write'}')"
    )


def rows(engine, name, where="true"):
    return sort_rows(
        [tuple(r) for r in engine(f"SELECT id, dt, amount, ts, name FROM {name} WHERE {where}")]
    )


def shape(schema):
    """An Avro schema without what readers ignore."""
    if isinstance(schema, dict):
        return {key: shape(value) for key, value in schema.items() if key != "doc"}
    return [shape(each) for each in schema] if isinstance(schema, list) else schema


@pytest.mark.parametrize("version", [1, 2, 3])
def test_manifests_have_the_shape_of_javas(icetow, lake, version):
    create(lake, "db.src", version, "days(ts), bucket(4, id), amount, truncate(1, name)")
    lake.spark(f"INSERT INTO db.src {SELECT.format(0, 6)}")
    icetow("sync", "db.src", "db.dst")

    lists = [manifests.current_list(lake, name) for name in ("db.src", "db.dst")]
    javas_row, our_row = (manifests.records(each)[0] for each in lists)
    for javas, ours in (lists, (javas_row["manifest_path"], our_row["manifest_path"])):
        javas, ours = manifests.header(javas), manifests.header(ours)
        assert shape(json.loads(ours["avro.schema"])) == shape(json.loads(javas["avro.schema"]))
        for key in javas.keys() - {"avro.schema", "iceberg.schema", "snapshot-id"}:
            same = json.loads if key in ("schema", "partition-spec") else str
            assert same(ours[key]) == same(javas[key])
    assert our_row["partitions"] == javas_row["partitions"]

    for where in ("true", "id = 4", "ts < '1970-01-01'", "amount = 2.5"):
        assert rows(lake.spark, "db.dst", where) == rows(lake.spark, "db.src", where) != []
    # These make Java read the manifests' own headers.
    lake.spark("CALL system.rewrite_manifests('db.dst')", "DROP TABLE db.dst PURGE")
    assert not list((lake.warehouse / "db/dst").rglob("*.parquet"))


@pytest.mark.parametrize("version", [2, 3])
def test_deletes_apply_on_both_sides(icetow, lake, version):
    create(lake, "db.src", version)
    create(
        lake,
        "db.dst",
        version,
        "bucket(2, id)",
        "name string, ts timestamp, " + COLUMNS.rsplit(",", 2)[0],
    )
    lake.spark(
        f"INSERT INTO db.src {SELECT.format(0, 30)}",
        "INSERT INTO db.dst SELECT name, ts, id, dt, amount FROM db.src",
        "DELETE FROM db.src WHERE id IN (1, 2)",
        "DELETE FROM db.dst WHERE id IN (3, 4, 7)",
    )
    lineage = (
        f"SELECT id, _row_id, _last_updated_sequence_number FROM db.dst WHERE NOT {DAY} ORDER BY id"
    )
    before = lake.spark(lineage) if version == 3 else None
    expected = sort_rows(rows(lake.spark, "db.src", DAY) + rows(lake.spark, "db.dst", f"NOT {DAY}"))

    icetow("restore", "db.src", "db.dst", "--where", DAY, "--yes")
    assert rows(lake.spark, "db.dst") == expected
    assert len(lake.rows("db.dst")) == len(expected)
    if version == 2:
        assert rows(lake.old_spark, "db.dst") == expected
    else:
        assert lake.spark(lineage) == before
        assert lake.spark("SELECT count(DISTINCT _row_id) FROM db.dst")[0][0] == len(expected)
        assert lake.spark("SELECT count(*) FROM db.dst.delete_files")[0][0] == 0


def test_a_delete_in_the_target_stops_a_skip_and_lineage_stays_home(icetow, lake):
    create(lake, "db.src", 3)
    lake.spark(
        f"INSERT INTO db.src {SELECT.format(0, 9)}", "UPDATE db.src SET name = 'x' WHERE id = 0"
    )
    report = icetow.json("sync", "db.src", "db.dst")
    assert (report["files_copied"], report["files_rewritten"]) == (2, 1)
    lake.spark("DELETE FROM db.dst WHERE id = 4")
    report = icetow.json("sync", "db.src", "db.dst", "--yes")
    assert (report["files_skipped"], report["files_copied"]) == (2, 1)
    assert rows(lake.spark, "db.dst") == rows(lake.spark, "db.src")
    assert lake.spark("SELECT count(DISTINCT _row_id) FROM db.dst")[0][0] == 9


def test_partition_values_of_imported_files_are_written_out(icetow, lake, spark, tmp_path):
    frame = spark.session.sql("SELECT id, concat('p', id % 2) AS p FROM range(0, 4, 1, 1)")
    frame.write.partitionBy("p").parquet(f"{tmp_path}/hive")
    lake.spark(
        "CREATE TABLE db.src (id bigint, p string) USING iceberg PARTITIONED BY (p)",
        f"CALL system.add_files('db.src', '`parquet`.`{tmp_path}/hive`')",
        "CREATE TABLE db.flat (p string, id bigint) USING iceberg",
    )
    assert icetow.json("sync", "db.src", "db.flat")["files_rewritten"] == 2
    assert icetow.json("sync", "db.src", "db.like")["files_relabelled"] == 2
    for name in ("db.flat", "db.like"):
        found = lake.spark(f"SELECT id FROM {name} WHERE p = 'p1' ORDER BY id")
        assert [row[0] for row in found] == [1, 3]


def test_rows_of_other_formats_are_refused_by_name(icetow, lake):
    lake.spark(
        "CREATE TABLE db.src USING iceberg "
        "TBLPROPERTIES ('write.format.default'='orc') AS SELECT 1 AS id"
    )
    assert "ORC" in icetow("sync", "db.src", "db.dst", code=1).err
    icetow("migrate", "db.src", "db.moved")
    assert lake.spark("SELECT id FROM db.moved")[0][0] == 1


PARTITIONINGS = [
    "dt",
    "months(dt)",
    "days(ts)",
    "hours(ts)",
    "bucket(3, id)",
    "name",
    "truncate(10, id)",
]
FILTERS = [
    DAY,
    "id BETWEEN 10 AND 29",
    "ts < '1970-01-05'",
    "name <> 'n1'",
    "amount > 20 OR id IS NULL",
]


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.full) for n in range(1, 13))]
)
def test_random_layouts_end_as_delete_and_insert_would(icetow, lake, seed):
    generator = random.Random(seed)
    for name, first in (("db.src", 0), ("db.dst", 5)):
        old, new = generator.sample(PARTITIONINGS, 2)
        create(lake, name, generator.choice([2, 3]), old)
        lake.spark(
            f"INSERT INTO {name} {SELECT.format(first, first + 20)}",
            f"ALTER TABLE {name} DROP PARTITION FIELD {old}",
            f"ALTER TABLE {name} ADD PARTITION FIELD {new}",
            f"INSERT INTO {name} {SELECT.format(first + 20, first + 40)}",
            f"INSERT INTO {name} VALUES (NULL, NULL, NULL, NULL, NULL)",
            f"DELETE FROM {name} WHERE id % 7 = {generator.randrange(7)}",
        )
    for command, where in zip(
        ["sync", "restore", "sync"], generator.sample(FILTERS, 3), strict=True
    ):
        others = rows(lake.spark, "db.dst", f"NOT coalesce({where}, false)")
        flags = ["--yes", "--allow-empty", *(["--allow-shrink"] if command == "sync" else [])]
        icetow(command, "db.src", "db.dst", "--where", where, *flags)
        assert rows(lake.spark, "db.dst") == sort_rows(others + rows(lake.spark, "db.src", where))
        if command == "sync":
            assert icetow.json("sync", "db.src", "db.dst", "--where", where)["changed"] is False
