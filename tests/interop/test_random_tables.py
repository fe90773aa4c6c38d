"""Seeded random tables and predicates give the same rows in icetow and Spark."""

import random
from collections import Counter

import pytest

from support.random_tables import COLUMNS, SCHEMA, predicate, select_rows

SPECS = [
    "ds, bucket(2, l)",
    "days(ts), truncate(1, s)",
    "months(dt), d",
    "hours(n), truncate(10, i)",
    "truncate(3, m), b",
    "years(ts), bucket(3, x)",
]
AS_TEXT = ", ".join(["id", *(f"CAST({name} AS string) AS {name}" for name in COLUMNS)])
SLOW = [pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 12)]


def check_rows(icetow, lake, snapshot=None):
    flags, clause = (
        (["--snapshot", snapshot], f"VERSION AS OF {snapshot}") if snapshot else ([], "")
    )
    found = icetow.json("scan", "db.t", "--columns", AS_TEXT, *flags)
    expected = lake.spark(f"SELECT {AS_TEXT} FROM db.t {clause} ORDER BY id")
    assert sorted(found, key=lambda row: row["id"]) == [row.asDict() for row in expected]
    assert icetow("count", "db.t", *flags).out == f"{len(expected)}\n"
    return found


def check_predicates(icetow, lake, rng, rows):
    """Spark computes each predicate as a column, since Iceberg's own pruning drops NaN and -0.0."""
    predicates = [predicate(rng) for _ in range(80)]
    truth = lake.spark(f"SELECT id, {', '.join(predicates)} FROM db.t ORDER BY id")
    hosts = {row["id"]: row["ds"] for row in rows}
    selective = 0
    for n, where in enumerate(predicates, 1):
        ids = [row[0] for row in truth if row[n]]
        found = icetow.json("scan", "db.t", "--columns", "id", "--where", where)
        assert sorted(row["id"] for row in found) == ids, where
        groups = icetow.json("count", "db.t", "--by", "ds", "--where", where)
        assert {row["ds"]: row["count"] for row in groups} == Counter(map(hosts.get, ids)), where
        selective += 0 < len(ids) < len(truth)
    assert selective > 30


@pytest.mark.parametrize("seed", [0, 1, *SLOW])
def test_tables_that_spark_wrote_changed_and_deleted_from(icetow, lake, seed):
    rng = random.Random(seed)
    narrow = SCHEMA.replace("l bigint", "l int").replace(", t string", ", gone string")
    first_names = [{"l": "i", "t": "s"}.get(name, name) for name in COLUMNS]
    lake.spark(
        "CREATE NAMESPACE db",
        f"CREATE TABLE db.t ({narrow}) PARTITIONED BY ({SPECS[seed % len(SPECS)]}) TBLPROPERTIES ("
        f"'format-version' = '{2 + seed % 2}', 'write.delete.mode' = 'merge-on-read', "
        "'write.update.mode' = 'merge-on-read', 'write.parquet.row-group-size-bytes' = '1', "
        f"'write.delete.granularity' = '{'file' if seed % 4 else 'partition'}')",
        f"INSERT INTO db.t {select_rows(rng, range(600), first_names)}",
        "DELETE FROM db.t WHERE id % 7 = 0",
        "ALTER TABLE db.t ALTER COLUMN l TYPE bigint",
        "ALTER TABLE db.t DROP COLUMN gone",
        "ALTER TABLE db.t ADD COLUMN t string AFTER s",
        "ALTER TABLE db.t ADD PARTITION FIELD truncate(1000, id)",
        f"INSERT INTO db.t {select_rows(rng, range(600, 1200))}",
    )
    earlier = icetow.json("snapshots", "db.t")[-1]["snapshot_id"]
    lake.spark("UPDATE db.t SET t = 'new' WHERE id % 11 = 0", "DELETE FROM db.t WHERE id % 5 = 0")
    assert any(file["content"] != "data" for file in icetow.json("files", "db.t"))

    check_rows(icetow, lake, earlier)
    check_predicates(icetow, lake, rng, check_rows(icetow, lake))


@pytest.mark.parametrize("seed", [1, *SLOW])
def test_tables_that_icetow_wrote(icetow, lake, spark, tmp_path, seed):
    rng = random.Random(seed)
    icetow("create", "db.t", "--schema", SCHEMA, "--partition-by", SPECS[seed % len(SPECS)])
    for start in (0, 400):
        folder = tmp_path / f"rows{start}"
        spark.session.sql(select_rows(rng, range(start, start + 400))).write.parquet(str(folder))
        icetow("load", "db.t", *folder.glob("*.parquet"))

    rows = check_rows(icetow, lake)
    source = spark.session.read.parquet(str(tmp_path / "rows*"))
    expected = source.selectExpr(*AS_TEXT.split(", ")).orderBy("id").collect()
    assert sorted(rows, key=lambda row: row["id"]) == [row.asDict() for row in expected]
    check_predicates(icetow, lake, rng, rows)
