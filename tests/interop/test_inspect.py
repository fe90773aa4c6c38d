import base64
import datetime
import shutil

import pytest

from support.lake import local_path


def as_json(value):
    """A value from Spark, as icetow prints it in JSON."""
    if hasattr(value, "asDict"):
        value = value.asDict()
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=datetime.UTC)
    return value.isoformat() if isinstance(value, datetime.date) else value


def with_times(row):
    times = ("committed_at", "made_current_at", "timestamp", "last_updated_at")
    return {
        key: datetime.datetime.fromisoformat(value) if key in times and value else value
        for key, value in row.items()
    }


def without_empty_maps(row):
    """Manifests tell an absent map of metrics from an empty one, and icetow does not."""
    return {key: None if value == {} else value for key, value in row.items()}


def test_metadata_tables_equal_sparks(icetow, lake):
    lake.spark(
        "CREATE TABLE db.t (id bigint, day date, tag string, p struct<x: double>) "
        "PARTITIONED BY (day) TBLPROPERTIES ('write.delete.mode'='merge-on-read')",
        "INSERT INTO db.t VALUES (1, DATE '2026-08-18', 'a', struct(1.5)), "
        "(2, DATE '2026-08-18', NULL, NULL), (3, NULL, 'c', struct(2.0))",
        "ALTER TABLE db.t CREATE TAG early RETAIN 3 DAYS",
        "ALTER TABLE db.t ADD PARTITION FIELD bucket(2, id)",
        "INSERT INTO db.t VALUES (4, DATE '2026-08-19', 'd', NULL)",
        "INSERT INTO db.t VALUES (5, DATE '2026-08-20', 'e', NULL)",
    )
    second = lake.table("db.t").snapshots()[1].snapshot_id
    lake.spark(
        f"CALL system.rollback_to_snapshot('db.t', {second})",
        "DELETE FROM db.t WHERE id = 2",
        "CREATE TABLE db.flat AS SELECT 1 AS id",
    )
    names = "snapshots history refs metadata_log_entries manifests partitions files delete_files"
    cases = [("db.t", name) for name in names.split()]
    for table, name in [*cases, ("db.flat", "partitions"), ("db.flat", "data_files")]:
        theirs = [as_json(row) for row in lake.spark(f"SELECT * FROM {table}.{name}")]
        ours = [with_times(row) for row in icetow.json("describe", table, "--metadata", name)]
        assert list(ours[0]) == list(theirs[0]), name
        assert len(ours) == len(theirs), name
        for row in ours:
            assert without_empty_maps(row) in map(without_empty_maps, theirs), name

    assert [row["delete_files"] for row in icetow.json("partitions", "db.t")] == [0, 1, 0]
    assert "delete files hide" in icetow("describe", "db.t").out


@pytest.fixture
def snapshots(lake):
    table = lake.create("db.t", {"id": [1, 2, 3], "n": [10, 9, 9]}, partition_by="n")
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(first, "early").commit()
    return [first, lake.append("db.t", {"id": [4], "n": [9]})]


def test_snapshots_and_history_have_ids_as_strings(icetow, snapshots):
    first, second = map(str, snapshots)
    rows = icetow.json("snapshots", "db.t")
    assert [(r["snapshot_id"], r["added_rows"], r["total_rows"], r["refs"]) for r in rows] == [
        (first, 3, 3, "early"),
        (second, 1, 4, "main"),
    ]
    rows = icetow.json("history", "db.t")
    assert [(r["snapshot_id"], r["parent_id"]) for r in rows] == [(first, None), (second, first)]


def test_partitions_come_in_the_order_of_their_values(icetow, lake, snapshots):
    def listed(*options):
        rows = icetow.json("partitions", "db.t", *options)
        return [(row["partition"], row["rows"], row["files"]) for row in rows]

    assert listed() == [("n=9", 3, 2), ("n=10", 1, 1)]
    assert listed("--ref", "early") == [("n=9", 2, 1), ("n=10", 1, 1)]
    assert listed("--where", "n > 9") == [("n=10", 1, 1)]


def test_files_are_those_that_pyiceberg_would_read(icetow, lake, snapshots):
    rows = icetow.json("files", "db.t", "--where", "n = 9")
    assert sorted(local_path(row["path"]) for row in rows) == lake.data_files(
        "db.t", row_filter="n = 9"
    )
    assert all(local_path(row["path"]).stat().st_size == row["bytes"] for row in rows)


def test_a_backup_is_described_where_it_lies(icetow, lake, snapshots, tmp_path):
    backup = shutil.move(lake.folder("db.t"), tmp_path / "backup")
    report = icetow.json("describe", backup)
    assert (local_path(report["found_at"]), report["rows"]) == (backup, 4)
    assert all(local_path(row["path"]).exists() for row in icetow.json("files", backup))


def test_describe_shows_a_snapshot_with_its_own_schema(icetow, lake, snapshots):
    with lake.table("db.t").update_schema() as schema:
        schema.rename_column("id", "key")
    now = icetow.json("describe", "db.t")
    then = icetow.json("describe", "db.t", "--snapshot", snapshots[0])
    assert (now["columns"][0]["name"], now["rows"], now["partitioned_by"]) == ("key", 4, "n")
    assert (then["columns"][0]["name"], then["rows"]) == ("id", 3)
    assert {ref["name"] for ref in now["refs"]} == {"main", "early"}


def test_describe_masks_secret_properties(icetow, lake):
    lake.create("db.t", {"id": [1]}, properties={"s3.secret-access-key": "hunter2", "a": "plain"})
    text = icetow("describe", "db.t").out
    assert "plain" in text and "hunter2" not in text


def test_an_empty_table_lists_nothing(icetow, lake):
    icetow("create", "db.t", "--schema", "id int")
    for command in ("snapshots", "history", "partitions", "files"):
        assert icetow.json(command, "db.t") == []
    assert icetow.json("describe", "db.t")["snapshot_id"] is None


def test_a_missing_manifest_is_named(icetow, lake, snapshots):
    manifest = next(lake.folder("db.t").glob("metadata/*-m0.avro"))
    manifest.unlink()
    assert manifest.name in icetow("files", "db.t", code=1).err


def test_ls_gives_names_that_other_commands_take(icetow, new_lake):
    other, lake = new_lake(), new_lake(default=True)
    for name in ("db.t", "db.odd name", "db.inner.u"):
        lake.create(name, {"id": [1]})

    def listed(*args):
        return [(row["name"], row["kind"]) for row in icetow.json("ls", *args)]

    assert listed()[:2] == [(lake.name, "catalog"), (other.name, "catalog")]
    assert listed(lake.name) == [(lake / "db", "namespace")]
    assert listed("db") == [
        (lake / "db.`odd name`", "table"),
        (lake / "db.t", "table"),
        (lake / "db.inner", "namespace"),
    ]
    tables = [name for name, kind in listed(lake.name, "-r") if kind == "table"]
    assert [icetow.json("describe", name)["rows"] for name in tables] == [1, 1, 1]
    assert "absent" in icetow("ls", "absent", code=4).err
