"""Finding damage, and telling it from advice."""

import shlex
import shutil

import pyarrow
import pytest

from support.lake import fingerprint, local_path
from support.upkeep import (
    DAY_MS,
    add_statistics,
    date_snapshots,
    edit_avro,
    edit_metadata,
    manifests,
    rewrite,
    snapshot_ids,
)

DAYS = {"id": [1, 2, 3], "dt": ["2026-08-17", "2026-08-18", "2026-08-19"]}


def problems(report):
    return [(each["problem"], local_path(each["location"])) for each in report["damage"]]


def edit_list(lake, edit):
    path = local_path(lake.table("db.t").current_snapshot().manifest_list)
    edit_avro(path, lambda rows, _: edit(rows))


def edit_manifest(lake, edit):
    [path] = manifests(lake, "db.t")
    edit_avro(path, edit)
    edit_list(lake, lambda rows: rows[0].update(manifest_length=path.stat().st_size))


def flip_a_byte(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 0x55
    rewrite(path, content)


def test_a_sound_table_passes_by_name_and_as_a_moved_copy(icetow, lake, tmp_path):
    lake.create("db.t", DAYS, "dt")
    before = fingerprint(lake.warehouse)
    report = icetow.json("check", "db.t", "--deep")
    assert (report["files_checked"], report["damage"], report["notes"]) == (5, [], [])
    assert fingerprint(lake.warehouse) == before

    shutil.move(lake.folder("db.t"), tmp_path / "copy")
    assert icetow.json("check", tmp_path / "copy", "--deep")["files_checked"] == 5
    next((tmp_path / "copy").rglob("*.parquet")).unlink()
    icetow("check", tmp_path / "copy", code=1)


def test_the_printed_command_repairs_the_damaged_partitions(icetow, lake, tmp_path):
    lake.create("db.t", DAYS, "dt")
    shutil.copytree(lake.folder("db.t"), tmp_path / "backup")
    lake.append("db.t", {"id": [4], "dt": ["2026-08-19"]})
    missing, short = lake.data_files("db.t")[:2]
    missing.unlink()
    short.write_bytes(short.read_bytes()[:-1])

    report = icetow.json("check", "db.t", code=1)
    assert problems(report) == [("missing", missing), ("wrong size", short)]
    assert [each["partition"] for each in report["damaged_partitions"]] == [
        "dt=2026-08-17",
        "dt=2026-08-18",
    ]
    printed = icetow("check", "db.t", code=1).out.splitlines()[-1].partition("icetow restore ")[2]
    icetow("restore", tmp_path / "backup", *shlex.split(printed)[1:], "--yes")
    assert [row[0] for row in lake.rows("db.t")] == [1, 2, 3, 4]

    report = icetow.json("check", "db.t", code=1)
    assert {each["needed_by"] for each in report["damage"]} == {"history"}
    assert (report["damaged_partitions"], report["restore_where"]) == ([], None)


@pytest.mark.parametrize(
    ("column", "spec", "values"),
    [
        ("v string", "v", ["it's \\ $HOME `x`", "a\tb\u202e", "", None, "other"]),
        ("v string", "truncate(2, v)", ["日本語", "a", "other"]),
        ("v bigint", "bucket(64, v)", ["1", None, "2"]),
        ("v int", "truncate(10, v)", ["-1", "15", "20"]),
        ("v decimal(9,2)", "v", ["-1.50", "1.51"]),
        ("v double", "v", ["NaN", "1e300", "0.1", "0.2"]),
        ("v float", "v", ["0.1", "0.2"]),
        ("v boolean", "v", ["true", "false"]),
        ("v binary", "v", ["ab", "abc"]),
        ("v uuid", "v", [f"{digit * 8}-0000-0000-0000-{digit * 12}" for digit in "f1"]),
        ("v date", "months(v)", ["1969-12-31", "2026-08-31", "2026-09-01"]),
        ("v timestamp", "v", ["2026-08-18 23:59:59.5", "2026-08-18 23:59:59"]),
        ("v timestamp", "days(v)", ["2026-08-18 23:59:59", "2026-08-19 00:00:00"]),
        ("v timestamp", "hours(v)", ["2026-08-18 09:59:59", "2026-08-18 10:00:00"]),
        ("v timestamp_ntz", "years(v)", ["2026-12-31 23:59:59", "2027-01-01 00:00:00"]),
        ("`a b` string", "`a b`, bucket(2, id)", ["x", "y", "z"]),
    ],
)
def test_the_predicate_matches_just_the_damaged_partitions(icetow, tmp_path, column, spec, values):
    """All partitions but the last value's are damaged."""
    icetow("create", "db.t", "--schema", f"id int, {column}", "--partition-by", spec)

    def load(first_id, texts):
        fields = ["" if text is None else f'"{text}"' for text in texts]
        rows = "".join(f"{first_id + i},{field}\n" for i, field in enumerate(fields))
        (tmp_path / "rows.csv").write_text(f"id,v\n{rows}")
        icetow("load", "db.t", tmp_path / "rows.csv", "--by-position")

    load(1, values[:-1])
    damaged = {path: path.read_bytes() for path in icetow.home.rglob("*.parquet")}
    load(99, values[-1:])
    for path in damaged:
        path.unlink()
    where = icetow.json("check", "db.t", code=1)["restore_where"]

    for path, content in damaged.items():
        path.write_bytes(content)
    scan = ["scan", "db.t", "--columns", "id", "--format", "csv", "--timezone", "Asia/Tokyo"]
    ids = icetow(*scan, "--where", where).out.split()[1:]
    assert sorted(map(int, ids)) == list(range(1, len(values))), where


def test_damage_without_a_partition_needs_all_rows(icetow, lake):
    table = lake.create("db.t", DAYS)
    [unpartitioned] = lake.data_files("db.t")
    with table.update_spec() as spec:
        spec.add_identity("dt")
    lake.append("db.t", DAYS)
    unpartitioned.unlink()
    report = icetow.json("check", "db.t", code=1)
    assert report["restore_where"] == "true"
    assert "all rows" in report["notes"][0]


def test_many_damaged_partitions_make_one_predicate(icetow, tmp_path):
    (tmp_path / "rows.csv").write_text("id\n" + "".join(f"{i}\n" for i in range(401)))
    icetow("load", "db.t", tmp_path / "rows.csv", "--create", "--partition-by", "id")
    for path in icetow.home.rglob("*.parquet"):
        if path.parent.name != "id=400":
            path.unlink()
    where = icetow.json("check", "db.t", code=1)["restore_where"]
    assert icetow("count", "db.t", "--where", where).out.strip() == "400"


def test_only_a_deep_check_reads_pages(icetow, tmp_path):
    (tmp_path / "rows.csv").write_text("id\n" + "".join(f"{i * i}\n" for i in range(5000)))
    icetow("load", "db.t", tmp_path / "rows.csv", "--create")
    [path] = icetow.home.rglob("*.parquet")
    flip_a_byte(path, 2000)
    icetow("check", "db.t")
    assert problems(icetow.json("check", "db.t", "--deep", code=1)) == [("unreadable", path)]


def test_a_deep_check_counts_rows(icetow, lake):
    lake.create("db.t", DAYS)
    edit_manifest(lake, lambda entries, _: entries[0]["data_file"].update(record_count=4))
    assert "has 3 rows" in icetow.json("check", "db.t", "--deep", code=1)["damage"][0]["detail"]


def test_a_deep_check_reads_deletion_vectors_and_says_what_it_cannot_read(icetow, lake):
    lake.spark(
        "CREATE TABLE db.t (id int) USING iceberg TBLPROPERTIES ('format-version'='3',"
        " 'write.delete.mode'='merge-on-read', 'write.format.default'='avro')",
        "INSERT INTO db.t VALUES (1), (2)",
        "DELETE FROM db.t WHERE id = 1",
    )
    assert "1 file that icetow can't decode" in icetow("check", "db.t", "--deep").out
    [vector] = lake.warehouse.rglob("*.puffin")
    flip_a_byte(vector, 30)
    assert problems(icetow.json("check", "db.t", "--deep", code=1)) == [("unreadable", vector)]


def test_goes_on_past_damaged_manifests(icetow, lake):
    lake.create("db.t", DAYS)
    for _ in range(2):
        lake.append("db.t", DAYS)
    [data] = lake.data_files("db.t", snapshot_id=snapshot_ids(lake, "db.t")[0])
    missing, garbled, _ = manifests(lake, "db.t")
    old_list = local_path(lake.table("db.t").snapshots()[0].manifest_list)
    for path in data, missing, old_list:
        path.unlink()
    flip_a_byte(garbled, -1)
    report = icetow.json("check", "db.t", code=1)
    assert set(problems(report)) == {
        *(("missing", path) for path in (data, missing, old_list)),
        ("unreadable", garbled),
    }
    assert "icetow rollback" in str(report["notes"])
    assert "icetow restore" not in str(report["notes"])


def test_a_file_listed_twice_is_damage(icetow, lake):
    table = lake.create("db.t", DAYS, "dt")
    [task] = table.scan(row_filter="id = 2").plan_files()
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(task.file)
    report = icetow.json("check", "db.t", code=1)
    assert problems(report) == [("listed twice", local_path(task.file.file_path))]
    assert report["restore_where"] == "dt = '2026-08-18'"


@pytest.mark.parametrize(
    ("problem", "edit"),
    [
        ("wrong size", lambda rows: rows[0].update(manifest_length=100)),
        ("wrong bounds", lambda rows: rows[0]["partitions"][0].update(upper_bound=b"2026-08-18")),
        ("wrong bounds", lambda rows: rows[0]["partitions"][0].update(lower_bound=None)),
    ],
)
def test_a_list_that_misdescribes_its_manifest_is_damage(icetow, lake, problem, edit):
    lake.create("db.t", DAYS, "dt")
    [manifest] = manifests(lake, "db.t")
    edit_list(lake, edit)
    assert problems(icetow.json("check", "db.t", code=1)) == [(problem, manifest)]


def test_missing_statistics_are_damage_but_old_metadata_files_are_not(icetow, lake):
    table = lake.create("db.t", DAYS)
    local_path(table.metadata.metadata_log[0].metadata_file).unlink()
    statistics = add_statistics(lake, "db.t", table.current_snapshot().snapshot_id)
    icetow("check", "db.t")
    statistics[0].unlink()
    assert problems(icetow.json("check", "db.t", code=1)) == [("missing", statistics[0])]


def test_what_only_strict_readers_refuse_is_advice(icetow, lake):
    def spoil(entries, header):
        del header["schema"]
        entries[0]["data_file"]["upper_bounds"][1]["value"] = b"2027\xe6\x97"

    lake.create("db.t", DAYS)
    edit_manifest(lake, spoil)
    summary = {"operation": "append", "total-data-files": "0"}
    edit_metadata(lake, "db.t", lambda metadata: metadata["snapshots"][0].update(summary=summary))
    notes = " ".join(icetow.json("check", "db.t")["notes"])
    for words in "no total-records", "differs from its manifests", "header of 1", "not UTF-8":
        assert words in notes


def test_says_when_compacting_or_expiring_would_help(icetow, lake):
    table = lake.create("db.t", DAYS)
    for _ in range(3):
        table.append(pyarrow.table(DAYS))
    assert icetow.json("check", "db.t")["notes"] == []
    table.append(pyarrow.table(DAYS))
    edit_metadata(lake, "db.t", lambda m: date_snapshots(m, [9 * DAY_MS, 4, 3, 2, 1]))
    compact, expire = icetow.json("check", "db.t")["notes"]
    assert compact.endswith(f"icetow compact {lake / 'db.t'}")
    assert expire.endswith(f"icetow expire {lake / 'db.t'}")


def test_one_bad_table_fails_its_namespace(icetow, lake):
    for name in "db.a", "db.b", "db.c":
        lake.create(name, DAYS)
    assert icetow.json("check", "db")["files_checked"] == 9
    lake.data_files("db.b")[0].unlink()
    assert "icetow restore" in icetow("check", "db", code=1).out
    local_path(lake.table("db.a").metadata_location).write_text("{")
    report = icetow.json("check", "db", code=1)
    assert [each["files_damaged"] for each in report["tables"]] == [None, 1, 0]
