"""verify --history, on copies that are right and on copies that were tampered with."""

import pyarrow
import pyarrow.parquet
import pytest

from support import manifests
from support.upkeep import snapshot_ids


@pytest.fixture
def verify(icetow):
    return lambda *args, **options: icetow.json(
        "verify", "db.t", "db.copy", "--history", *args, **options
    )


def differences(report):
    return {int(row["snapshot_id"]): row["difference"] for row in report["different_snapshots"]}


def change_column(path, name, values):
    rows = pyarrow.parquet.read_table(path)
    at = rows.schema.get_field_index(name)
    column = pyarrow.array(values, rows.schema.field(at).type)
    pyarrow.parquet.write_table(rows.set_column(at, rows.schema.field(at), column), path)


def test_a_file_that_only_old_snapshots_have_is_compared_once(icetow, lake, verify):
    lake.create("db.t", {"id": [1]})
    for number in (2, 3, 4):
        lake.append("db.t", {"id": [number]})
    lake.table("db.t").delete("id = 2")
    with lake.table("db.t").update_schema() as schema:
        schema.add_column("note", schema._schema.find_type("id"))
    lake.append("db.t", {"id": [5], "note": [1]})
    icetow("migrate", "db.t", "db.copy")
    report = verify()
    assert (report["snapshots"], report["files_read"], report["rows_b"]) == (6, 2 * 5, 4)

    ids = snapshot_ids(lake, "db.t")
    (path,) = lake.data_files("db.copy", snapshot_id=ids[1], row_filter="id = 2")
    change_column(path, "id", [7])
    icetow("verify", "db.t", "db.copy")
    assert differences(verify(code=1)) == dict.fromkeys(ids[1:4], "content")
    path.unlink()
    assert path.name in str(verify(code=1))


def test_a_dropped_column_counts_in_the_snapshots_that_had_it(icetow, lake, verify):
    lake.create("db.t", {"id": [1], "old": ["a"]})
    with lake.table("db.t").update_schema() as schema:
        schema.delete_column("old")
    lake.append("db.t", {"id": [2]})
    icetow("migrate", "db.t", "db.copy")
    verify()
    first = snapshot_ids(lake, "db.t")[0]
    change_column(lake.data_files("db.copy", snapshot_id=first)[0], "old", ["b"])
    assert differences(verify(code=1)) == {first: "content"}


def test_snapshots_and_refs_of_one_side_are_differences(icetow, lake, verify):
    lake.create("db.t", {"id": [1]})
    icetow("migrate", "db.t", "db.copy")
    (first,) = snapshot_ids(lake, "db.t")
    lake.table("db.copy").manage_snapshots().create_tag(first, "kept").commit()
    report = verify(code=1)
    assert (differences(report), [row["ref"] for row in report["different_refs"]]) == ({}, ["kept"])
    ours, theirs = (lake.append(name, {"id": [2]}) for name in ("db.t", "db.copy"))
    assert differences(verify(code=1)) == {ours: "only in A", theirs: "only in B"}
    assert "takes no --where" in str(verify("--where", "id = 1", code=2))


def test_deletes_that_miss_their_data_file_show(icetow, lake, verify):
    lake.spark(
        "CREATE TABLE db.t (id bigint) USING iceberg "
        "TBLPROPERTIES ('write.delete.mode'='merge-on-read')",
        "INSERT INTO db.t SELECT id FROM range(0, 20, 1, 2)",
        "DELETE FROM db.t WHERE id = 3",
    )
    lake.append("db.t", {"id": [20]})
    icetow("migrate", "db.t", "db.copy")
    assert verify()["files_read"] == 2 * 4
    (deletes,) = (
        entry["data_file"]["file_path"]
        for entry in manifests.current_entries(lake, "db.copy")
        if entry["data_file"]["content"] == 1
    )
    change_column(deletes.removeprefix("file://"), "file_path", ["file:///elsewhere"])
    assert differences(verify(code=1)) == dict.fromkeys(snapshot_ids(lake, "db.t")[1:], "count")
