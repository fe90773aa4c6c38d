"""sync and restore, judged by PyIceberg."""

import datetime
import os
import random
import shutil

import pyarrow
import pyarrow.parquet
import pytest
from pyiceberg.transforms import DayTransform, MonthTransform
from pyiceberg.types import LongType, StringType

from support import manifests
from support.lake import fingerprint
from support.manifests import metadata
from support.terminal import Terminal

DAY = "dt = '2026-08-02'"


def days(*pairs):
    return {"id": [n for n, _ in pairs], "dt": [f"2026-08-{day:02}" for _, day in pairs]}


ROWS = days((1, 1), (2, 2), (3, 2), (4, 3))


@pytest.fixture
def twins(lake):
    lake.create("db.src", ROWS, partition_by="dt")
    lake.create("db.dst", ROWS, partition_by="dt")
    return lake


@pytest.fixture
def restore(icetow):
    def run(*args, where=DAY, source="db.src", **options):
        return icetow("restore", source, "db.dst", "--where", where, *args, **options)

    return run


@pytest.fixture
def sync(icetow):
    return lambda *args, **options: icetow("sync", "db.src", "db.dst", *args, **options)


def snapshot_count(lake):
    return len(lake.table("db.dst").snapshots())


def routes(report):
    names = ("skipped", "copied", "relabelled", "rewritten")
    return {name: report[f"files_{name}"] for name in names if report[f"files_{name}"]}


def delete_day(lake):
    lake.table("db.dst").delete(DAY)


def double_day(lake):
    lake.append("db.dst", days((2, 2), (3, 2)))


def zero_day(lake):
    for path in lake.data_files("db.dst", row_filter=DAY):
        path.write_bytes(bytes(path.stat().st_size))


def remove_day(lake):
    shutil.rmtree(lake.data_files("db.dst", row_filter=DAY)[0].parent)


@pytest.mark.parametrize("damage", [delete_day, double_day, zero_day, remove_day])
def test_a_day_is_restored_in_one_commit_and_undone(icetow, twins, restore, damage):
    damage(twins)
    source, count = fingerprint(twins.folder("db.src")), snapshot_count(twins)
    files = twins.data_files("db.dst")
    report = restore("--yes", "--json").json

    assert twins.rows("db.dst") == twins.rows("db.src")
    assert twins.rows("db.dst", row_filter="id = 3") == [(3, "2026-08-02")]
    assert (snapshot_count(twins), routes(report)) == (count + 1, {"copied": 1})
    assert fingerprint(twins.folder("db.src")) == source
    icetow.undo(report)
    assert twins.data_files("db.dst") == files


def test_the_prior_snapshot_is_tagged_for_seven_days_from_now(twins, restore):
    def age(document):
        document["snapshots"][0]["timestamp-ms"] -= 30 * 86_400_000

    manifests.edit_metadata(twins, "db.dst", age)
    report = restore("--yes", "--json").json
    document = metadata(twins, "db.dst")
    tag, prior = document["refs"][report["tag"]], document["snapshots"][0]
    assert (tag["type"], tag["snapshot-id"]) == ("tag", prior["snapshot-id"])
    ends = prior["timestamp-ms"] + tag["max-ref-age-ms"]
    assert abs(ends - document["last-updated-ms"] - 7 * 86_400_000) < 60_000


def test_undo_offers_a_restore_once_the_head_has_moved(icetow, twins, restore):
    report = restore("--yes", "--json").json
    twins.append("db.dst", days((9, 9)))
    assert "icetow restore" in icetow.undo(report, code=5).err
    assert len(twins.rows("db.dst")) == 5


def test_a_day_comes_from_the_tables_own_past_through_schema_changes(twins, restore):
    past = twins.table("db.dst").current_snapshot().snapshot_id
    delete_day(twins)
    twins.append("db.dst", days((9, 9)))
    with twins.table("db.dst").update_schema() as schema:
        schema.rename_column("id", "key")
    with twins.table("db.dst").update_schema() as schema:
        schema.add_column("id", StringType())
    assert "past" in restore("--yes", source="db.dst", code=2).err
    restore("--snapshot", past, "--yes", source="db.dst")
    assert twins.rows("db.dst", selected_fields=("key", "id")) == [
        (n, None) for n in (1, 2, 3, 4, 9)
    ]


def test_nothing_changes_without_confirmation(twins, restore, sync):
    before = fingerprint(twins.warehouse.parent)
    restore(code=2)
    sync(code=2)
    plan = restore("--dry-run", "--json").json
    assert (plan["rows_removed"], plan["rows_added"]) == (2, 2)
    assert plan["partitions"] == [{"partition": "dt=2026-08-02", "rows_before": 2, "rows_after": 2}]
    assert fingerprint(twins.warehouse.parent) == before


def test_a_source_without_rows_never_empties_the_copy(twins, restore, sync):
    twins.table("db.src").delete(DAY)
    assert "no rows" in restore("--yes", code=3).err
    assert "dt=2026-08-02" in restore("--yes", where="dt >= '2026-08-02'", code=3).err
    sync("--yes", "--allow-shrink", code=3)
    assert snapshot_count(twins) == 1
    restore("--yes", "--allow-empty")
    assert twins.rows("db.dst") == twins.rows("db.src")


def test_only_restore_shrinks_a_partition_unasked(twins, restore, sync):
    twins.table("db.src").delete("id = 3")
    assert "--allow-shrink" in sync("--yes", "--allow-empty", code=3).err
    restore("--yes")
    twins.append("db.dst", days((5, 1)))
    sync("--yes", "--allow-shrink")
    assert twins.rows("db.dst") == twins.rows("db.src")


def test_partitions_are_those_of_the_targets_current_spec(lake, sync):
    lake.create("db.src", days((1, 1), (2, 1), (3, 1), (4, 3)))
    with lake.create("db.dst", ROWS).update_spec() as spec:
        spec.add_identity("dt")
    assert "dt=2026-08-02" in sync("--yes", code=3).err


def test_sync_creates_skips_and_commits_nothing_twice(lake, sync, tmp_path):
    paths = {"write.data.path": f"file://{tmp_path}/elsewhere", "owner": "ops"}
    lake.create("db.src", ROWS, partition_by="dt", properties=paths)
    assert routes(sync("--json").json) == {"copied": 3}
    table = lake.table("db.dst")
    assert "write.data.path" not in table.properties
    assert (table.properties["owner"], table.spec().fields) == (
        "ops",
        lake.table("db.src").spec().fields,
    )
    assert not {p.name for p in lake.data_files("db.dst")} & {
        p.name for p in lake.data_files("db.src")
    }
    for entry in manifests.current_entries(lake, "db.dst"):
        assert (entry["status"], entry["sequence_number"]) == (1, None)
        assert entry["data_file"]["sort_order_id"] is None

    before = fingerprint(lake.warehouse.parent)
    assert sync("--json").json["changed"] is False
    assert fingerprint(lake.warehouse.parent) == before
    lake.append("db.src", days((5, 2)))
    assert routes(sync("--json").json) == {"skipped": 3, "copied": 1}
    assert lake.rows("db.dst") == lake.rows("db.src")


def test_sync_skips_under_an_object_storage_layout(lake, sync):
    lake.create("db.src", ROWS, partition_by="dt")
    sync(
        "--property=write.object-storage.enabled=true",
        "--property=write.object-storage.partitioned-paths=false",
    )
    assert routes(sync("--json").json) == {"skipped": 3}


def test_sync_replaces_a_file_of_the_wrong_size_and_restore_any(lake, sync, restore):
    lake.create("db.src", ROWS, partition_by="dt")
    sync()
    lake.data_files("db.dst")[0].write_bytes(b"short")
    assert routes(sync("--yes", "--json").json) == {"skipped": 2, "copied": 1}
    zero_day(lake)
    assert routes(restore("--yes", "--json").json) == {"copied": 1}
    assert lake.rows("db.dst") == lake.rows("db.src")


def test_restore_proves_each_source_page(lake, restore):
    generator = random.Random(1)
    rows = {
        "id": [generator.randrange(10**6) for _ in range(50_000)],
        "dt": ["2026-08-02"] * 50_000,
    }
    for name in ("db.src", "db.dst"):
        lake.create(name, rows, partition_by="dt")
    [path] = lake.data_files("db.src")
    with path.open("r+b") as file:
        file.write(b"PAR1" + bytes(4096))
    before = fingerprint(lake.warehouse.parent)
    assert path.name in restore("--yes", code=1).err
    assert fingerprint(lake.warehouse.parent) == before


def test_an_operation_id_is_applied_once(twins, restore):
    first = restore("--yes", "--json", "--operation-id", "night-1").json
    again = restore("--yes", "--json", "--operation-id", "night-1").json
    assert (again["changed"], again["snapshot_id"]) == (False, first["snapshot_id"])
    assert snapshot_count(twins) == 2


def append_elsewhere(lake):
    lake.append("db.dst", days((9, 9)))


def add_column(lake):
    with lake.table("db.dst").update_schema() as schema:
        schema.add_column("more", LongType())


@pytest.mark.parametrize(
    ("rival", "code"), [(append_elsewhere, 0), (double_day, 5), (delete_day, 5), (add_column, 5)]
)
def test_the_confirmed_plan_is_the_limit(icetow, twins, rival, code):
    with Terminal(icetow, "restore", "db.src", "db.dst", "--where", DAY) as terminal:
        terminal.wait_for("[y/N]")
        rival(twins)
        rows, files = twins.rows("db.dst"), fingerprint(twins.folder("db.dst"))
        terminal.type("y\n")
        assert terminal.finish() == code
    assert twins.rows("db.dst") == rows
    assert (fingerprint(twins.folder("db.dst")) == files) == (code == 5)


def test_racing_syncs_of_different_days_all_land(icetow, lake):
    lake.create("db.src", days(*((n, n) for n in range(1, 9))), partition_by="dt")
    icetow("create", "db.dst", "--like", "db.src")
    runs = [
        icetow.start("sync", "db.src", "db.dst", f"--where=dt='2026-08-0{n}'") for n in range(1, 9)
    ]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 8
    assert lake.rows("db.dst") == lake.rows("db.src")
    assert lake.table("db.dst").current_snapshot().summary["total-records"] == "8"


def test_many_commits_merge_their_manifests(icetow, lake, sync):
    lake.create("db.src", days(*((n, n) for n in range(1, 9))), partition_by="dt")
    for n in range(1, 9):
        sync(f"--where=id={n}", "--property=commit.manifest.min-count-to-merge=3")
    assert len(manifests.records(manifests.current_list(lake, "db.dst"))) <= 3
    assert lake.rows("db.dst") == lake.rows("db.src")
    entries = lake.table("db.dst").inspect.entries().to_pylist()
    assert sorted(entry["sequence_number"] for entry in entries) == list(range(1, 9))


def test_totals_are_whole_after_a_snapshot_without_any(twins, restore):
    manifests.edit_metadata(
        twins, "db.dst", lambda document: document["snapshots"][0].pop("summary")
    )
    restore("--yes")
    summary = metadata(twins, "db.dst")["snapshots"][-1]["summary"]
    size = sum(path.stat().st_size for path in twins.data_files("db.dst"))
    assert {key: value for key, value in summary.items() if key.startswith("total")} == {
        "total-records": "4",
        "total-data-files": "3",
        "total-files-size": str(size),
        "total-delete-files": "0",
        "total-position-deletes": "0",
        "total-equality-deletes": "0",
    }


def test_other_ids_and_order_take_new_labels(lake, sync):
    point, tags = [{"x": 1, "y": "a"}, None], [["p", "q"], []]
    lake.create("db.src", {"id": [1, 2], "point": point, "tags": tags})
    flipped = pyarrow.array([], pyarrow.struct([("y", "string"), ("x", "int64")]))
    empty = {"TAGS": pyarrow.array([], pyarrow.list_(pyarrow.string())), "point": flipped}
    lake.create("db.dst", {**empty, "id": pyarrow.array([], "int64")})
    assert routes(sync("--json").json) == {"relabelled": 1}
    assert lake.rows("db.dst", row_filter="id = 1") == [(["p", "q"], {"y": "a", "x": 1}, 1)]
    assert lake.rows("db.dst", row_filter="id = 2") == [([], None, 2)]
    assert routes(sync("--json").json) == {"skipped": 1}
    manifests.assert_true_and_inside(lake, "db.dst")


def test_lossless_differences_are_rewritten_once(lake, sync):
    lake.create("db.src", {**ROWS, "id": pyarrow.array(ROWS["id"], "int32")})
    columns = {"dt": pyarrow.array([], "date32"), "id": pyarrow.array([], "int64")}
    lake.create("db.dst", columns, partition_by="dt")
    assert routes(sync("--json", "--where", "dt > '2026-08-01'").json) == {"rewritten": 1}
    assert routes(sync("--json", "--where", "dt > '2026-08-01'").json) == {"skipped": 1}
    assert routes(sync("--json", "--yes").json) == {"rewritten": 1}
    assert lake.rows("db.dst", row_filter=DAY) == [(datetime.date(2026, 8, 2), n) for n in (2, 3)]
    assert len(lake.data_files("db.dst")) == 3

    lake.append("db.src", {"id": [5], "dt": ["yesterday"]})
    assert "yesterday" in sync("--yes", code=1).err


def test_other_differences_are_shown_side_by_side(lake, sync):
    lake.create("db.src", {"id": [1], "extra": ["x"]})
    lake.create("db.dst", {"id": pyarrow.array([1], "int32")})
    lines = [line.split() for line in sync("--yes", code=1).err.splitlines()]
    assert ["id", "long", "int"] in [line[:3] for line in lines]
    assert ["extra", "string", "-"] in [line[:3] for line in lines]
    sync("--yes", "--evolve-schema", code=1)
    assert len(lake.table("db.dst").schemas()) == 1


def test_evolving_adds_columns_in_the_same_commit(lake, sync):
    lake.create("db.src", {"id": [1], "point": [{"x": 1, "y": 2}], "extra": [["x"]]})
    lake.create("db.dst", {"point": [{"x": 0}], "id": [0]})
    log = len(metadata(lake, "db.dst")["metadata-log"])
    sync("--where", "id = 1", "--evolve-schema")
    assert lake.rows("db.dst") == [({"x": 0, "y": None}, 0, None), ({"x": 1, "y": 2}, 1, ["x"])]
    assert len(metadata(lake, "db.dst")["metadata-log"]) == log + 1


@pytest.mark.parametrize("metrics", ["full", "none"])
def test_values_that_only_the_target_has_are_not_lost_unasked(lake, sync, metrics):
    lake.create("db.src", {"id": [1, 2]})
    lake.create(
        "db.dst",
        {"id": [1], "note": ["keep"]},
        properties={"write.metadata.metrics.column.note": metrics},
    )
    assert "note" in sync("--yes", code=1).err
    sync("--yes", "--evolve-schema")
    assert lake.rows("db.dst") == [(1, None), (2, None)]


def test_a_column_that_only_the_target_has_is_no_obstacle_while_empty(lake, sync, restore):
    lake.create("db.src", {"id": [1], "v": [1]})
    lake.create("db.dst", pyarrow.table({"id": [0], "note": ["x"], "v": [0]}).slice(0, 0))
    sync()
    restore("--yes", where="true")
    assert lake.rows("db.dst") == [(1, None, 1)]


def test_a_file_listed_twice_is_synced_twice(lake, sync):
    table = lake.create("db.src", pyarrow.table(ROWS).slice(0, 0))
    path = lake.warehouse / "twice.parquet"
    pyarrow.parquet.write_table(pyarrow.table(ROWS), path)
    for count in (4, 8):
        table.add_files([str(path)], check_duplicate_files=False)
        sync("--yes")
        assert len(lake.rows("db.dst")) == count


def test_a_new_target_is_never_put_in_the_source(lake, sync):
    lake.create("db.src", ROWS)
    assert "overlaps" in sync("--location", lake.folder("db.src") / "copy", code=1).err


def test_timestamps_change_zone_only_under_one_that_was_set(lake, sync):
    lake.create("db.src", {"ts": [datetime.datetime(2026, 8, 2, 9)]})
    lake.create("db.dst", {"ts": pyarrow.array([], pyarrow.timestamp("us", "UTC"))})
    assert "--timezone" in sync(code=1).err
    sync("--timezone", "Asia/Tokyo")
    assert lake.rows("db.dst") == [(datetime.datetime(2026, 8, 2, tzinfo=datetime.UTC),)]


def test_a_null_never_reaches_a_required_column(lake, sync):
    lake.create("db.src", {"id": [1, None]})
    lake.create("db.dst", pyarrow.schema([pyarrow.field("id", "int64", False)]).empty_table())
    assert "id" in sync(code=1).err
    assert not list(lake.folder("db.dst").rglob("*.parquet"))


def test_a_dropped_column_does_not_travel(lake, sync):
    table = lake.create("db.src", {"id": [1], "secret": ["hunter2"]})
    with table.update_schema() as schema:
        schema.delete_column("secret")
    with table.update_schema() as schema:
        schema.add_column("secret", StringType())
    assert routes(sync("--json").json) == {"rewritten": 1}
    assert lake.rows("db.dst") == [(1, None)]
    assert pyarrow.parquet.read_table(lake.data_files("db.dst")[0])["secret"].null_count == 1


def test_imported_files_gain_field_ids(lake, sync, tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"dt": ["x"], "id": [7]}), tmp_path / "old.parquet")
    lake.create("db.src", pyarrow.table(ROWS).slice(0, 0)).add_files([f"{tmp_path}/old.parquet"])
    lake.create("db.dst", pyarrow.table(ROWS).slice(0, 0))
    assert routes(sync("--json").json) == {"relabelled": 1}
    assert lake.rows("db.dst") == [(7, "x")]


def test_a_file_of_an_older_spec_that_straddles_the_day_is_split(lake, restore):
    def rows(*pairs):
        return {
            "id": [n for n, _ in pairs],
            "ts": [datetime.datetime(2026, 8, d) for _, d in pairs],
        }

    table = lake.create("db.dst", pyarrow.table(rows((0, 1))).slice(0, 0))
    with table.update_spec() as spec:
        spec.add_field("ts", MonthTransform(), "month")
    lake.append("db.dst", rows((1, 1), (2, 2), (3, 3)))
    with lake.table("db.dst").update_spec() as spec:
        spec.remove_field("month")
        spec.add_field("ts", DayTransform(), "day")
    lake.append("db.dst", rows((4, 2)))
    lake.create("db.src", rows((10, 1), (20, 2)))
    report = restore("--yes", "--json", where="ts >= '2026-08-02' AND ts < '2026-08-03'").json
    assert report["rows_removed"] == 2
    assert [row[0] for row in lake.rows("db.dst")] == [1, 3, 20]


def test_day_partitions_stored_as_plain_ints_are_found(lake, restore):
    def as_plain_int(schema, entries):
        fields = schema["fields"][-1]["type"]["fields"]
        next(f for f in fields if f["name"] == "partition")["type"]["fields"][0]["type"] = [
            "null",
            "int",
        ]
        for entry in entries:
            entry["data_file"]["partition"]["day"] = 20667

    rows = {"id": [1], "ts": [datetime.datetime(2026, 8, 2, 5)]}
    lake.create("db.src", rows)
    with lake.create("db.dst", pyarrow.table(rows).slice(0, 0)).update_spec() as spec:
        spec.add_field("ts", DayTransform(), "day")
    lake.append("db.dst", rows)
    lake.append("db.dst", rows)
    listed = manifests.records(manifests.current_list(lake, "db.dst"))
    manifests.edit_avro(listed[0]["manifest_path"], as_plain_int)
    report = restore("--yes", "--json", where="ts >= '2026-08-02'").json
    assert report["partitions"] == [
        {"partition": "day=2026-08-02", "rows_before": 2, "rows_after": 1}
    ]
    days_written = {
        e["data_file"]["partition"]["day"] for e in manifests.current_entries(lake, "db.dst")
    }
    assert days_written == {datetime.date(2026, 8, 2)}


def test_partition_values_stay_inside_the_table(lake, sync):
    values = ["../../x", "a/b", "a b+%20#", "日本" * 100, "", None]
    lake.create("db.src", {"id": list(range(6)), "flight no.": values})
    sync("--partition-by", "`flight no.`")
    assert lake.rows("db.dst") == lake.rows("db.src")
    for path in lake.data_files("db.dst"):
        assert os.path.realpath(path.parent.parent) == str(lake.folder("db.dst") / "data")
