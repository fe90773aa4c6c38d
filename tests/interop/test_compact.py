"""compact, with Spark and PyIceberg as the readers and as the other writers."""

import random
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from interop.test_scan import delete_by_equality
from support import random_tables
from support.lake import fingerprint, sort_rows
from support.terminal import Terminal


def compact(icetow, *options, table="db.t"):
    return icetow.json("compact", table, "--yes", *options)


@contextmanager
def compacting(icetow, code):
    """The block runs after the plan is made, and before it is applied."""
    with Terminal(icetow, "compact", "db.t") as terminal:
        terminal.wait_for("Go ahead?")
        yield
        terminal.type("y\n")
        assert terminal.finish() == code, terminal.screen


def small_files(lake, name="db.t", appends=3):
    """Each append puts one row in each of the partitions a and b."""
    lake.create(name, {"id": [0, 100], "p": ["a", "b"]}, partition_by="p")
    for n in range(1, appends):
        lake.append(name, {"id": [n, 100 + n], "p": ["a", "b"]})


def merge_on_read(lake, version=2, granularity="file", partitioning=""):
    """Two files, with the ids 0 to 9 and 10 to 19."""
    modes = ", ".join(f"'write.{kind}.mode' = 'merge-on-read'" for kind in ("delete", "update"))
    lake.spark(
        "CREATE NAMESPACE db",
        f"CREATE TABLE db.t (id bigint, tens int) {partitioning} TBLPROPERTIES ({modes}, "
        f"'format-version' = '{version}', 'write.delete.granularity' = '{granularity}')",
        "INSERT INTO db.t SELECT id, 0 FROM range(0, 10)",
        "INSERT INTO db.t SELECT id, 1 FROM range(10, 20)",
    )


def ids(lake):
    return [row.id for row in lake.spark("SELECT id FROM db.t ORDER BY id")]


def delete_files(lake):
    return lake.spark("SELECT content, record_count FROM db.t.delete_files")


def test_small_files_merge_by_partition_and_only_once(icetow, lake):
    small_files(lake)
    rows, first = lake.rows("db.t"), lake.table("db.t").snapshots()[0].snapshot_id
    report = compact(icetow)
    assert (report["data_files_rewritten"], report["data_files_added"]) == (6, 2)
    assert lake.rows("db.t") == rows
    assert lake.rows("db.t", row_filter="p = 'b' AND id > 100") == [(101, "b"), (102, "b")]
    assert lake.rows("db.t", snapshot_id=first) == [(0, "a"), (100, "b")]
    assert lake.table("db.t").current_snapshot().summary.operation.value == "replace"
    before = fingerprint(lake.warehouse)
    assert compact(icetow)["snapshot_id"] is None
    assert fingerprint(lake.warehouse) == before


def test_a_plan_changes_nothing_until_it_is_confirmed(icetow, lake):
    small_files(lake)
    before = fingerprint(lake.warehouse)
    plan = icetow.json("compact", "db.t", "--dry-run")
    assert plan["bytes_rewritten"] == sum(path.stat().st_size for path in lake.data_files("db.t"))
    assert (plan["data_files_rewritten"], plan["rows_rewritten"]) == (6, 6)
    icetow("compact", "db.t", code=2)
    assert "nope" in icetow("compact", "db.t", "--sort", "nope", "--yes", code=2).err
    icetow("compact", "db.t", "--manifests-only", "--all", "--yes", code=2)
    assert fingerprint(lake.warehouse) == before


def test_options_narrow_what_is_rewritten(icetow, lake):
    small_files(lake)
    files, rows = lake.data_files("db.t"), lake.rows("db.t")
    report = compact(icetow, "--manifests-only")
    assert (report["manifests_rewritten"], report["manifests_added"]) == (3, 1)
    assert compact(icetow, "--min-files", 4)["snapshot_id"] is None
    assert lake.data_files("db.t") == files
    compact(icetow, "--where", "p = 'a'")
    assert [len(lake.data_files("db.t", row_filter=f"p = '{p}'")) for p in "ab"] == [1, 3]
    assert lake.rows("db.t") == rows


def test_a_namespace_is_compacted_table_by_table(icetow, lake):
    small_files(lake, "db.one", appends=2)
    small_files(lake, "db.two", appends=2)
    lake.create("db.empty", {"id": pa.array([], "int64")})
    assert compact(icetow, table="db")["data_files_rewritten"] == 8
    assert [len(lake.data_files(name)) for name in ("db.one", "db.two")] == [2, 2]


def noise(rows, seed):
    rng = random.Random(seed)
    return {"id": range(seed * rows, (seed + 1) * rows), "x": [rng.random() for _ in range(rows)]}


def test_large_row_groups_are_joined_as_they_are(icetow, lake):
    lake.create("db.t", noise(9000, 0), properties={"write.parquet.compression-codec": "snappy"})
    lake.append("db.t", noise(9000, 1))
    lake.append("db.t", {"id": [-1], "x": [None]})
    rows = lake.rows("db.t")
    old = max(lake.data_files("db.t"), key=lambda path: path.stat().st_size).read_bytes()
    assert compact(icetow, "--target-size", "1M")["data_files_joined"] == 2
    (path,) = lake.data_files("db.t")
    assert old[4:50000] in path.read_bytes()
    assert lake.rows("db.t") == rows
    assert lake.spark("SELECT count(*), count(x), max(id) FROM db.t WHERE id % 1 = 0") == [
        (18001, 18000, 17999)
    ]
    assert lake.spark("SELECT id FROM db.t WHERE id IN (-1, 9000) ORDER BY id") == [(-1,), (9000,)]


def test_files_far_above_the_target_are_split(icetow, lake):
    lake.create("db.t", noise(40000, 0))
    rows = lake.rows("db.t")
    compact(icetow, "--target-size", "64K")
    assert all(path.stat().st_size < 1.8 * 65536 for path in lake.data_files("db.t"))
    assert lake.rows("db.t") == rows


def test_sorting_spills_within_little_memory(icetow, lake):
    lake.create("db.t", noise(400_000, 0))
    expected = lake.table("db.t").scan().to_arrow().sort_by([("x", "descending")])
    compact(icetow, "--sort", "x DESC", "--memory", "16M")
    (path,) = lake.data_files("db.t")
    assert pq.read_table(path).equals(expected)


def test_a_damaged_file_stops_it_and_leaves_nothing_behind(icetow, lake):
    small_files(lake)
    damaged = lake.data_files("db.t")[-1]
    damaged.write_bytes(b"PAR1" + b"\xff" * 30 + damaged.read_bytes()[34:])
    before = fingerprint(lake.warehouse)
    assert damaged.name in icetow("compact", "db.t", "--yes", code=1).err
    assert fingerprint(lake.warehouse) == before


def test_tables_from_other_writers_keep_their_rows(icetow, lake, samples):
    tables = [path for path in sorted((samples / "tables").iterdir()) if path.is_dir()]
    assert tables
    for path in tables:
        icetow("migrate", path, f"db.{path.name}", "--current-only")
        assert compact(icetow, "--all", table=f"db.{path.name}")["data_files_added"]
        icetow("verify", path, f"db.{path.name}")


def test_an_append_meanwhile_is_kept(icetow, lake):
    small_files(lake)
    with compacting(icetow, code=0):
        lake.append("db.t", {"id": [7], "p": ["a"]})
        rows = lake.rows("db.t")
    assert lake.rows("db.t") == rows
    assert len(lake.data_files("db.t")) == 3


def test_rows_removed_meanwhile_do_not_come_back(icetow, lake):
    small_files(lake)
    with compacting(icetow, code=5):
        lake.table("db.t").delete("id = 1")
        before = fingerprint(lake.warehouse)
    assert fingerprint(lake.warehouse) == before


@pytest.mark.parametrize(("version", "granularity"), [(2, "file"), (2, "partition"), (3, "file")])
def test_a_position_delete_meanwhile_is_not_undone(icetow, lake, version, granularity):
    merge_on_read(lake, version, granularity)
    with compacting(icetow, code=0):
        lake.spark("DELETE FROM db.t WHERE id IN (2, 12)", "INSERT INTO db.t VALUES (20, 2)")
    assert ids(lake) == [n for n in range(21) if n not in (2, 12)]
    assert lake.spark("SELECT count(*) FROM db.t.data_files") == [(2,)]  # the new one is not taken
    assert delete_files(lake) == []


def test_a_delete_rolled_back_meanwhile_is_not_applied(icetow, lake):
    merge_on_read(lake)
    whole = lake.table("db.t").current_snapshot().snapshot_id
    lake.spark("DELETE FROM db.t WHERE id = 2")
    with compacting(icetow, code=0):
        icetow("rollback", "db.t", "--snapshot", whole, "--yes")
    assert ids(lake) == list(range(20))


def test_an_equality_delete_meanwhile_applies_to_the_new_file(icetow, lake, spark, tmp_path):
    merge_on_read(lake)
    delete_by_equality(spark, lake, tmp_path / "before.parquet", {"id": [5]})
    with compacting(icetow, code=0):
        delete_by_equality(spark, lake, tmp_path / "during.parquet", {"id": [2, 3]})
        lake.spark("INSERT INTO db.t VALUES (3, 0), (20, 2)")
    expected = [n for n in range(21) if n not in (2, 5)]
    assert (ids(lake), delete_files(lake)) == (expected, [(2, 2)])
    compact(icetow)
    assert (ids(lake), delete_files(lake)) == (expected, [])


@pytest.mark.parametrize(("version", "left"), [(2, [(1, 3)]), (3, [(1, 2)])])
def test_deletes_stay_for_the_files_that_stay(icetow, lake, version, left):
    """One file holds the deletes of both: as positions, or as two vectors."""
    merge_on_read(lake, version, "partition")
    lake.spark("DELETE FROM db.t WHERE id IN (2, 12, 13)")
    assert len(lake.spark("SELECT DISTINCT file_path FROM db.t.delete_files")) == 1
    assert compact(icetow, "--where", "id < 10")["data_files_rewritten"] == 1
    assert delete_files(lake) == left
    icetow("expire", "db.t", "--older-than", "0s", "--retain-last", 1, "--yes")
    assert ids(lake) == [n for n in range(20) if n not in (2, 12, 13)]


def test_rows_keep_their_lineage(icetow, lake):
    merge_on_read(lake, version=3)
    lake.spark("UPDATE db.t SET tens = 9 WHERE id = 4", "DELETE FROM db.t WHERE id = 11")
    query = "SELECT id, tens, _row_id, _last_updated_sequence_number FROM db.t ORDER BY id"
    before = lake.spark(query)
    assert compact(icetow)["data_files_added"] == 1
    assert lake.spark(query) == before
    lake.spark("INSERT INTO db.t VALUES (20, 2)")
    assert compact(icetow)["data_files_rewritten"] == 2
    after = lake.spark(query)
    assert after[:-1] == before
    assert len({row._row_id for row in after}) == 20


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 6))]
)
def test_random_evolved_tables_read_the_same_in_spark(icetow, lake, seed):
    rng = random.Random(seed)
    version = [2, 3, 1][seed % 3]
    mode = "merge-on-read" if version > 1 else "copy-on-write"
    inserts = [
        f"INSERT INTO db.t {random_tables.select_rows(rng, range(n, n + 60))}" for n in (0, 60, 120)
    ]
    lake.spark(
        "CREATE NAMESPACE db",
        f"CREATE TABLE db.t ({random_tables.SCHEMA}) PARTITIONED BY (b) "
        f"TBLPROPERTIES ('format-version' = '{version}', 'write.delete.mode' = '{mode}')",
        *inserts[:2],
        "DELETE FROM db.t WHERE id % 7 = 0",
        "ALTER TABLE db.t REPLACE PARTITION FIELD b WITH bucket(2, id)",
        inserts[2],
        "ALTER TABLE db.t ALTER COLUMN i TYPE bigint",
        "ALTER TABLE db.t ADD COLUMN p.z int",
    )
    filters = ["true", *(random_tables.predicate(rng, 1) for _ in range(3))]

    def contents():
        queries = (f"SELECT to_json(struct(*)) FROM db.t WHERE {each}" for each in filters)
        return [sort_rows(lake.spark(query)) for query in queries]

    before = contents()
    assert compact(icetow, "--all")["data_files_added"] == 2
    assert contents() == before
