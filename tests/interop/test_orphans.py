"""Removing orphan files, and all that only looks like one."""

import json
import shutil

import pyarrow
import pytest

from support.lake import fingerprint, local_path
from support.terminal import Terminal
from support.upkeep import (
    add_statistics,
    backdate,
    edit_avro,
    edit_metadata,
    manifests,
    metadata_file,
    plant,
    snapshot_ids,
)


def listed(report):
    return [local_path(each["location"]) for each in report["orphans"]]


def assert_refuses(icetow, lake, words, *options, name="db.t"):
    """With an orphan to tempt it, and everything old."""
    plant(lake.folder(name) / "data/stray.parquet")
    backdate(lake.warehouse)
    before = fingerprint(lake.warehouse)
    error = icetow("orphans", name, "--yes", *options, code=1).err
    assert words in error
    assert fingerprint(lake.warehouse) == before
    return error


def record_data_file_as(lake, spell):
    def edit(entries, _):
        for entry in entries:
            entry["data_file"]["file_path"] = spell(local_path(entry["data_file"]["file_path"]))

    edit_avro(manifests(lake, "db.t")[0], edit)


def test_deletes_old_strays_and_nothing_else(icetow, lake):
    table = lake.create("db.t", {"id": [1], "_p": ["a"]}, "_p")
    table.overwrite(pyarrow.table({"id": [2], "_p": ["a"]}))
    add_statistics(lake, "db.t", snapshot_ids(lake, "db.t")[0])
    folder = lake.folder("db.t")
    for name in "_SUCCESS", ".snapshot/x", "data/_tmp/x", "metadata/version-hint.text", "../t_2/x":
        plant(folder / name)
    (folder / "data/link").symlink_to(folder.with_name("t_2"))
    backdate(lake.warehouse)
    plant(folder / "data/uncommitted.parquet", days=2.9)
    keep = fingerprint(lake.warehouse)
    names = [
        "data/.icetow-0123.tmp",
        "data/_p=a/x.parquet",
        "metadata/snap-1.avro",
        "odd\n%41 name",
    ]
    strays = [plant(folder / name, days=3.1) for name in names]

    plan = icetow.json("orphans", "db.t", "--dry-run")
    icetow("orphans", "db.t", code=2)
    assert all(path.exists() for path in strays)
    report = icetow.json("orphans", "db.t", "--yes")
    for each in plan, report:
        assert listed(each) == strays
        assert (each["files_deleted"], each["bytes_deleted"], each["files_too_young"]) == (4, 20, 1)
    assert fingerprint(lake.warehouse) == keep
    assert "no orphan files" in icetow("orphans", "db.t").out
    assert icetow.json("orphans", "db.t", "--older-than", "24h", "--yes")["files_deleted"] == 1


@pytest.mark.parametrize("cutoff", ["0s", "23h", "1439m", "2999-01-01"])
def test_a_cutoff_under_a_day_is_refused_even_for_a_dry_run(icetow, cutoff):
    icetow("create", "db.t", "--schema", "id bigint")
    assert "24 hours" in icetow("orphans", "db.t", "--older-than", cutoff, "--dry-run", code=2).err


def test_metadata_files_go_once_out_of_the_log(icetow, lake):
    lake.create("db.t", {"id": [0]}, properties={"write.metadata.previous-versions-max": "2"})
    for value in range(1, 5):
        lake.append("db.t", {"id": [value]})
    files = sorted(lake.folder("db.t").glob("metadata/*.json"))
    cut_short = files[0].with_name("00009-killed.metadata.json")
    cut_short.write_bytes(files[-1].read_bytes()[:400])
    backdate(lake.warehouse)
    assert listed(icetow.json("orphans", "db.t", "--yes")) == [*files[:-3], cut_short]
    assert len(lake.rows("db.t")) == 5


@pytest.mark.parametrize("spelling", ["{}", "file:{}", "file:///{}"])
def test_spellings_of_a_local_path_are_one(icetow, lake, spelling):
    lake.create("db.t", {"id": [1]})
    record_data_file_as(lake, spelling.format)
    backdate(lake.warehouse)
    report = icetow.json("orphans", "db.t", "--yes")
    assert (report["files_deleted"], report["notes"]) == (0, [])


def test_another_authority_stops_the_run_until_declared_equal(icetow, lake):
    lake.create("db.t", {"id": [1]})
    [path] = lake.data_files("db.t")
    record_data_file_as(lake, "hdfs://nn:8020{}".format)
    error = assert_refuses(icetow, lake, "--equal-schemes hdfs=file --equal-authorities nn:8020=")
    assert str(path) in error
    assert_refuses(icetow, lake, "--equal-authorities", "--equal-schemes", "hdfs=file")
    icetow("orphans", "db.t", "--equal-authorities", "nn", code=2)

    equal = ["--equal-authorities", "ns1,nn:8020=ns2", "--equal-authorities", "ns2="]
    report = icetow.json("orphans", "db.t", "--equal-schemes", "hdfs=file", *equal, "--yes")
    assert [each.name for each in listed(report)] == ["stray.parquet"]
    assert path.exists()


@pytest.mark.parametrize("route", ["link", "parent"])
def test_a_file_recorded_by_another_route_stays(icetow, lake, tmp_path, route):
    lake.create("db.t", {"id": [1]})
    [path] = lake.data_files("db.t")
    (tmp_path / "link").symlink_to(path.parent)
    folder = tmp_path / "link" if route == "link" else path.parent / "../data"
    record_data_file_as(lake, lambda _: f"{folder}/{path.name}")
    backdate(lake.warehouse)
    assert "another path" in icetow("orphans", "db.t", "--yes").out
    assert path.exists()


def test_refuses_a_folder_that_a_renamed_table_still_uses(icetow, lake):
    lake.create("db.t", {"id": [1]})
    lake.catalog.rename_table("db.t", "db.u")
    lake.create("db.t", {"id": [2]})
    for name in "db.t", "db.u":
        assert_refuses(icetow, lake, "another table's metadata", name=name)


def test_refuses_a_folder_with_another_catalogs_table_inside(icetow, lake, new_lake):
    lake.create("db.t", {"id": [1]})
    new_lake().create("db.inner", {"id": [2]}, location=f"file://{lake.folder('db.t')}/inner")
    assert_refuses(icetow, lake, "another table's metadata")


def test_refuses_a_folder_with_a_copy_of_the_table_inside(icetow, lake):
    lake.create("db.t", {"id": [1]})
    copy = lake.folder("db.t") / "backup"
    metadata = json.loads(metadata_file(lake, "db.t").read_text()) | {"location": f"file://{copy}"}
    plant(copy / "metadata/00000-a.metadata.json").write_text(json.dumps(metadata))
    assert_refuses(icetow, lake, "another table's metadata")


def test_refuses_a_folder_to_which_another_table_writes_data(icetow, lake):
    lake.create("db.t", {"id": [1]})
    lake.create("far.u", {"id": [2]}, properties={"write.data.path": f"{lake.folder('db.t')}/u"})
    assert_refuses(icetow, lake, "another table, far.u")


def test_refuses_while_a_shared_registration_may_need_the_files(icetow, lake, new_lake):
    table = lake.create("db.t", {"id": [1]})
    icetow("register", new_lake() / "db.t", table.metadata_location, "--shared")
    lake.append("db.t", {"id": [2]})
    assert_refuses(icetow, lake, "another table's metadata")


def commit_through_another_catalog(lake, other):
    table = lake.create("db.t", {"id": [1]})
    other.catalog.create_namespace("db")
    other.catalog.register_table("db.t", table.metadata_location)
    other.append("db.t", {"id": [2]})
    return other


def test_refuses_when_another_catalog_has_committed_to_the_table(icetow, lake, new_lake):
    other = commit_through_another_catalog(lake, new_lake())
    assert_refuses(icetow, lake, "newer than the catalog's")
    other.append("db.t", {"id": [3]})
    lake.append("db.t", {"id": [4]})
    assert_refuses(icetow, lake, "as if another catalog had the table")


def test_a_commit_that_lost_its_race_leaves_orphans(icetow, lake, new_lake):
    commit_through_another_catalog(lake, new_lake())
    lake.append("db.t", {"id": [3]})
    backdate(lake.warehouse)
    report = icetow.json("orphans", "db.t", "--yes")
    assert sorted(each.suffix for each in listed(report)) == [".avro", ".avro", ".json", ".parquet"]
    assert lake.rows("db.t") == [(1,), (3,)]


def test_refuses_metadata_whose_owner_cannot_be_told(icetow, lake):
    lake.create("db.t", {"id": [1]})
    plant(lake.folder("db.t") / "metadata/00000-x.metadata.json")
    assert_refuses(icetow, lake, "may be another table's")


def test_refuses_with_gc_disabled(icetow, lake):
    lake.create("db.t", {"id": [1]}, properties={"gc.enabled": "false"})
    assert_refuses(icetow, lake, "gc.enabled=false")


@pytest.mark.parametrize("damage", ["missing", "cut at the header"])
def test_refuses_when_any_snapshots_manifest_is_damaged(icetow, lake, damage):
    table = lake.create("db.t", {"id": [1]})
    [path] = manifests(lake, "db.t")
    table.overwrite(pyarrow.table({"id": [2]}))
    content = path.read_bytes()
    path.unlink()
    if damage != "missing":
        path.write_bytes(content[: content.index(content[-16:]) + 16])
    assert_refuses(icetow, lake, path.name)


def test_looks_only_in_the_tables_own_folders(icetow, lake, tmp_path):
    lake.create("db.t", {"id": [1]}, properties={"write.data.path": f"file://{tmp_path}/own"})
    stray = plant(tmp_path / "own/stray")
    backdate(tmp_path / "own")
    assert icetow.json("orphans", "db.t", "--yes")["files_deleted"] == 0
    assert listed(icetow.json("orphans", "db.t", "--location", stray.parent, "--yes")) == [stray]
    for outside in lake.warehouse, f"file://{lake.folder('db.t')}/..":
        assert_refuses(icetow, lake, "outside the locations", "--location", outside)
    assert lake.rows("db.t") == [(1,)]


def test_a_relative_location_is_refused(icetow, lake):
    lake.create("db.t", {"id": [1]})
    stray = plant(icetow.home / "here/stray")
    edit_metadata(lake, "db.t", lambda metadata: metadata.update(location="here"))
    assert "relative" in icetow("orphans", "db.t", "--yes", code=1).err
    assert stray.exists()


def test_the_plan_is_the_limit_and_a_file_committed_meanwhile_stays(icetow, lake):
    table = lake.create("db.t", {"id": [1]})
    folder = lake.folder("db.t")
    slow = folder / "data/slow.parquet"
    shutil.copy(lake.data_files("db.t")[0], slow)
    [task] = table.scan().plan_files()
    task.file[1] = str(slow)
    stray = plant(folder / "data/stray")
    backdate(folder)
    with Terminal(icetow, "orphans", "db.t") as terminal:
        terminal.wait_for("Go ahead?")
        assert "2 orphan files" in terminal.screen
        with table.transaction() as change, change.update_snapshot().fast_append() as append:
            append.append_data_file(task.file)
        unplanned = plant(folder / "data/unplanned")
        terminal.type("y\n")
        assert terminal.finish() == 0
    assert [path.exists() for path in (slow, unplanned, stray)] == [True, True, False]


def test_cleans_each_table_of_a_namespace(icetow, lake):
    for name in "db.t", "db.t_2", "other.t":
        lake.create(name, {"id": [1]})
        plant(lake.folder(name) / "stray")
    backdate(lake.warehouse)
    report = icetow.json("orphans", "db", "--yes")
    assert [len(each["orphans"]) for each in report["tables"]] == [1, 1]
    assert list(lake.warehouse.rglob("stray")) == [lake.folder("other.t") / "stray"]


@pytest.mark.parametrize("kind", ["sql", "hadoop"])
def test_repeated_migrations_leave_a_target_that_can_be_cleaned(icetow, lake, new_lake, kind):
    table, target = lake.create("db.t", {"id": [0]}), new_lake(kind)
    for value in range(1, 4):
        table.overwrite(pyarrow.table({"id": [value]}))
        icetow("migrate", "db.t", target / "db.t", "--yes")
    backdate(target.warehouse)
    report = icetow.json("orphans", target / "db.t", "--yes")
    assert {each.suffix for each in listed(report)} <= {".json"}
    icetow("check", target / "db.t", "--deep")
    table.append(pyarrow.table({"id": [4]}))
    icetow("migrate", "db.t", target / "db.t", "--yes")
    assert target.rows("db.t") == [(3,), (4,)]
