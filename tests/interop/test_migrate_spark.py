"""migrate on tables that Spark wrote, read back by two Iceberg versions and PyIceberg."""

import shutil

import pytest

from support import manifests
from support.lake import sort_rows
from support.manifests import assert_true_and_inside, metadata

FILTER = "ts >= '2026-08-03T00:00:00+00:00' AND id < 150"


def insert(first, extra="", table="db.t"):
    rows = ", ".join(
        f"({first + i}, 'h{(first + i) % 3}', "
        f"TIMESTAMP '2026-08-0{1 + (first + i) % 7} 12:00:00'{extra})"
        for i in range(3)
    )
    return f"INSERT INTO {table} VALUES {rows}"


def read_all(engine, versions):
    """One query for all versions, with and without a filter, since each costs a Spark job."""
    parts = (
        f"SELECT '{version}', {number}, to_json(struct(*)) FROM db.t "
        f"VERSION AS OF {version!r} WHERE {where}"
        for version in versions
        for number, where in enumerate(["true", FILTER])
    )
    return sort_rows([tuple(row) for row in engine(" UNION ALL ".join(parts))])


def read_with_pyiceberg(lake, snapshots):
    return [
        lake.rows("db.t", snapshot_id=snapshot, row_filter=where)
        for snapshot in snapshots
        for where in ("true", FILTER)
    ]


def test_twenty_snapshots_read_the_same_everywhere(icetow, lake, new_lake):
    lake.spark(
        "CREATE TABLE db.t (id bigint, host string, ts timestamp) USING iceberg "
        "PARTITIONED BY (months(ts))",
        *(insert(10 * n) for n in range(6)),
        "ALTER TABLE db.t CREATE TAG audited RETAIN 30 DAYS",
        "ALTER TABLE db.t CREATE BRANCH trial",
        insert(900, table="db.t.branch_trial"),
        "ALTER TABLE db.t ADD COLUMN amount decimal(9, 2)",
        "ALTER TABLE db.t REPLACE PARTITION FIELD months(ts) WITH days(ts)",
        *(insert(10 * n, ", 1.25") for n in range(6, 12)),
        "DELETE FROM db.t WHERE id = 11",
        "ALTER TABLE db.t RENAME COLUMN host TO node",
        "ALTER TABLE db.t ADD PARTITION FIELD bucket(4, id)",
        *(insert(10 * n, ", NULL") for n in range(12, 17)),
        "UPDATE db.t SET amount = 9.99 WHERE id = 61",
    )
    before = metadata(lake, "db.t")
    snapshots = [snapshot["snapshot-id"] for snapshot in before["snapshots"]]
    assert len(snapshots) == 20
    versions = [*snapshots, "audited", "trial"]
    rows, pyiceberg_rows = read_all(lake.spark, versions), read_with_pyiceberg(lake, snapshots)

    target = new_lake()
    icetow("migrate", "db.t", target / "db.t")
    shutil.rmtree(lake.warehouse)

    after = metadata(target, "db.t")
    for key in ("table-uuid", "refs", "snapshot-log", "schemas", "partition-specs"):
        assert after[key] == before[key]
    assert len(after["metadata-log"]) == len(before["metadata-log"])
    assert_true_and_inside(target, "db.t")
    assert read_all(target.spark, versions) == rows
    assert read_with_pyiceberg(target, snapshots) == pyiceberg_rows
    count = len(target.rows("db.t"))
    target.spark(insert(500, ", 2.50"))
    assert len(target.rows("db.t")) == count + 3
    # Last, since Iceberg 1.6.1 leaves a read lock on a SQLite catalog.
    assert read_all(target.old_spark, versions) == rows


def create_merge_on_read(lake, version, granularity="file"):
    lake.spark(
        f"CREATE TABLE db.t (id bigint, p int) USING iceberg "
        f"TBLPROPERTIES ('format-version'={version}, "
        f"'write.delete.mode'='merge-on-read', 'write.delete.granularity'='{granularity}')",
        "INSERT INTO db.t SELECT id, 1 FROM range(0, 10, 1, 1)",
        "INSERT INTO db.t SELECT id, 2 FROM range(10, 20, 1, 1)",
        "DELETE FROM db.t WHERE id % 4 = 0",
    )


@pytest.mark.parametrize(("version", "granularity"), [(2, "file"), (2, "partition"), (3, "file")])
def test_deletes_follow_their_data_files(icetow, lake, new_lake, tmp_path, version, granularity):
    create_merge_on_read(lake, version, granularity)
    target, home = new_lake(), tmp_path / ("a-longer-place-" * 8)
    icetow("migrate", "db.t", target / "db.t", "--location", home)
    # The second delete names data files that the first run moved.
    lake.spark("DELETE FROM db.t WHERE id = 13")
    icetow("migrate", "db.t", target / "db.t")
    query = f"SELECT id, {'_row_id' if version == 3 else 'p'} FROM db.t ORDER BY id"
    rows = lake.spark(query)
    shutil.rmtree(lake.warehouse)

    assert [row[0] for row in rows] == [n for n in range(20) if n % 4 and n != 13]
    assert target.spark(query) == rows
    assert [row[0] for row in target.rows("db.t")] == [row[0] for row in rows]
    assert_true_and_inside(target, "db.t", home)
    for puffin in home.rglob("*.puffin"):
        assert str(lake.warehouse).encode() not in puffin.read_bytes()
        assert str(home).encode() in puffin.read_bytes()


def test_later_deletes_find_mapped_files_in_both_directions(icetow, lake, new_lake, tmp_path):
    lake.spark(
        "CREATE TABLE db.t (id bigint) USING iceberg TBLPROPERTIES "
        f"('write.delete.mode'='merge-on-read', 'write.data.path'='{tmp_path}/outside')",
        "INSERT INTO db.t SELECT id FROM range(0, 4, 1, 1)",
        "ALTER TABLE db.t UNSET TBLPROPERTIES ('write.data.path')",
    )
    target = new_lake()
    icetow("migrate", "db.t", target / "db.t", f"--map={tmp_path}/outside={tmp_path}/new")
    lake.spark("DELETE FROM db.t WHERE id = 1")
    icetow("migrate", "db.t", target / "db.t", f"--map={tmp_path}/outside={tmp_path}/x", code=2)
    icetow("migrate", "db.t", target / "db.t")
    assert target.rows("db.t") == [(0,), (2,), (3,)]
    target.spark("DELETE FROM db.t WHERE id = 2")
    # The copy's word alone may not send files outside the old table's locations.
    assert "--map" in icetow("migrate", target / "db.t", "db.t", code=1).err
    icetow("migrate", target / "db.t", "db.t", f"--map={tmp_path}/new={tmp_path}/outside")
    assert lake.spark("SELECT id FROM db.t ORDER BY id") == [(0,), (3,)]


def test_removed_files_are_never_opened_and_statistics_travel(icetow, new_lake):
    source, target = new_lake("hadoop"), new_lake()
    source.spark(
        "CREATE TABLE db.t (id bigint, p int) USING iceberg PARTITIONED BY (p) "
        "TBLPROPERTIES ('write.delete.mode'='merge-on-read')",
        "INSERT INTO db.t SELECT id, 1 FROM range(0, 10, 1, 1)",
        "DELETE FROM db.t WHERE id = 3",
        "CALL system.rewrite_data_files(table => 'db.t', options => map('rewrite-all', 'true'))",
        "CALL system.expire_snapshots('db.t', TIMESTAMP '2999-01-01', 1)",
    )
    icetow("migrate", source / "db.t", target / "db.t")
    assert any(entry["status"] == 2 for entry in manifests.current_entries(target, "db.t"))
    source.spark(
        "CALL system.compute_table_stats('db.t')", "CALL system.compute_partition_stats('db.t')"
    )
    icetow("migrate", source / "db.t", target / "db.t")
    shutil.rmtree(source.warehouse)

    copy = metadata(target, "db.t")
    assert (len(copy["statistics"]), len(copy["partition-statistics"])) == (1, 1)
    assert_true_and_inside(target, "db.t")
    assert target.spark("SELECT count(id) FROM db.t")[0][0] == 9


def test_gzip_v1_metadata_moves_between_hadoop_catalogs(icetow, new_lake):
    source, target = new_lake("hadoop"), new_lake("hadoop")
    source.spark(
        "CREATE TABLE db.t (id bigint) USING iceberg "
        "TBLPROPERTIES ('format-version'=1, 'write.metadata.compression-codec'='gzip')"
    )
    for number in (1, 2):
        source.spark(f"INSERT INTO db.t VALUES ({number})")
        icetow("migrate", source / "db.t", target / "db.t")
    shutil.rmtree(source.warehouse)
    rows = target.spark("INSERT INTO db.t VALUES (3)", "SELECT id FROM db.t ORDER BY id")
    assert [row[0] for row in rows] == [1, 2, 3]
