"""migrate, judged by PyIceberg and by reading the Avro files directly."""

import os
import shutil
import signal
import time

import pyarrow
import pyarrow.parquet
import pytest

from support import manifests
from support.lake import fingerprint, local_path
from support.manifests import assert_true_and_inside, metadata


def day(number, *ids):
    return {"id": list(ids), "dt": [f"2026-08-{number:02}"] * len(ids)}


@pytest.fixture
def source(lake):
    lake.create("db.t", day(1, 1, 2), partition_by="dt")
    lake.append("db.t", day(2, 3))
    return lake


@pytest.fixture
def target(new_lake):
    return new_lake()


@pytest.fixture
def migrate(icetow, source, target):
    return lambda *args, **options: icetow("migrate", "db.t", target / "db.t", *args, **options)


def assert_same_history(source, target):
    before, after = metadata(source, "db.t"), metadata(target, "db.t")
    for key in ("table-uuid", "refs", "snapshot-log", "schemas", "last-sequence-number"):
        assert after[key] == before[key]
    assert len(after["snapshots"]) == len(before["snapshots"])
    for snapshot in before["snapshots"]:
        at = {"snapshot_id": snapshot["snapshot-id"]}
        assert target.rows("db.t", **at) == source.rows("db.t", **at)


def exists(lake):
    return lake.catalog.table_exists("db.t")


@pytest.mark.parametrize("folder", ["t", "much-longer-" * 12, "a+b $1 (x)/dt=1/日本#?%20"])
def test_sizes_are_measured_under_any_prefix(migrate, icetow, source, target, tmp_path, folder):
    before = fingerprint(source.warehouse)
    migrate("--location", f"{tmp_path / folder}/")
    assert fingerprint(source.warehouse) == before
    # PyIceberg reads a location as a URL, so only plain ones are put to it.
    if "#" not in folder:
        assert_same_history(source, target)
        assert_true_and_inside(target, "db.t", tmp_path / folder)
    shutil.rmtree(source.warehouse)
    assert len(icetow("scan", target / "db.t", "--format=jsonl").out.splitlines()) == 3


def test_increments_equal_one_full_copy_and_touch_nothing_published(migrate, source, target):
    migrate()
    for number in (3, 4):
        published = fingerprint(target.warehouse)
        source.append("db.t", day(number, number * 10))
        source.table("db.t").delete(f"id = {number - 2}")
        report = migrate("--json").json
        assert report["files_already_there"] == 0
        assert report["files_copied"] == len(list(target.warehouse.rglob("*.parquet"))) - sum(
            path.endswith(".parquet") for path in published
        )
        assert published.items() <= fingerprint(target.warehouse).items()
        assert_same_history(source, target)
        assert_true_and_inside(target, "db.t")


def test_a_second_run_changes_nothing(migrate, source, target):
    snapshot = source.table("db.t").current_snapshot().snapshot_id
    source.table("db.t").manage_snapshots().create_tag(snapshot, "a").commit()
    source.table("db.t").manage_snapshots().create_tag(snapshot, "b").commit()
    assert migrate("--json").json["files_copied"] == 2
    before = fingerprint(target.warehouse.parent)
    assert migrate("--json").json["changed"] is False
    assert fingerprint(target.warehouse.parent) == before


def test_a_dry_run_writes_nothing(migrate, source, target):
    plan = migrate("--dry-run", "--json").json
    size = sum(path.stat().st_size for path in source.data_files("db.t"))
    assert (plan["rows_copied"], plan["files_copied"], plan["bytes_copied"]) == (3, 2, size)
    assert not fingerprint(target.warehouse)


def test_files_of_expired_snapshots_that_are_still_live_travel(migrate, source, target):
    source.append("db.t", day(3, 4))
    table = source.table("db.t")
    table.maintenance.expire_snapshots().by_ids(
        [s.snapshot_id for s in table.snapshots()[:2]]
    ).commit()
    migrate()
    assert len(target.rows("db.t")) == 4
    assert_true_and_inside(target, "db.t")


def test_changes_without_a_snapshot_follow(migrate, source, target):
    migrate()
    with source.table("db.t").update_schema() as schema:
        schema.rename_column("id", "key")
    source.table("db.t").transaction().set_properties(owner="ops").commit_transaction()
    migrate()
    assert_same_history(source, target)
    assert target.table("db.t").properties["owner"] == "ops"


def test_the_source_may_outrun_its_metadata_log(migrate, source, target):
    limit = {"write.metadata.previous-versions-max": "1"}
    source.table("db.t").transaction().set_properties(limit).commit_transaction()
    migrate()
    for number in range(3, 7):
        source.append("db.t", day(number, number))
    migrate()
    assert_same_history(source, target)


def test_files_elsewhere_need_a_map(migrate, source, target, tmp_path):
    # A sibling whose name starts like the table's is not inside it.
    outside = f"{source.folder('db.t')}_old"
    path = {"write.data.path": f"file://{outside}"}
    source.table("db.t").transaction().set_properties(path).commit_transaction()
    source.append("db.t", day(3, 4))
    error = migrate(code=1).err
    assert outside in error
    assert "--map" in error
    assert not fingerprint(target.warehouse)

    migrate("--map", f"{outside}={tmp_path}/new", "--map", f"{outside}/dt=2026-08-03={tmp_path}/3")
    assert target.table("db.t").properties["write.data.path"] == f"file://{tmp_path}/new"
    assert len(list((tmp_path / "3").glob("*.parquet"))) == 1
    assert_same_history(source, target)
    assert_true_and_inside(target, "db.t", target.warehouse, tmp_path / "3")


def imported(lake, name, folder, ids):
    folder.mkdir()
    pyarrow.parquet.write_table(pyarrow.table({"id": ids}), folder / "part-0.parquet")
    lake.create(name, {"id": pyarrow.array([], "int64")}).add_files([f"{folder}/part-0.parquet"])


def test_another_tables_file_in_a_mapped_folder_is_never_replaced(icetow, lake, tmp_path):
    imported(lake, "db.a", tmp_path / "a", [1])
    imported(lake, "db.b", tmp_path / "b", [2])
    error = icetow("migrate", "db.b", "db.c", f"--map={tmp_path}/b={tmp_path}/a", code=1).err
    assert "in the way" in error
    assert lake.rows("db.a") == [(1,)]


def test_a_backup_never_lands_on_its_live_original(icetow, source, target, tmp_path):
    home = source.folder("db.t")
    shutil.copytree(home, tmp_path / "backup")
    before = fingerprint(home)
    icetow("migrate", tmp_path / "backup", target / "db.t", "--location", home, code=1)
    assert fingerprint(home) == before


def test_a_first_run_resumes_after_the_sources_log_has_moved_on(migrate, source, target):
    limit = {"write.metadata.previous-versions-max": "1"}
    source.table("db.t").transaction().set_properties(limit).commit_transaction()
    migrate()
    manifests.metadata_file(target, "db.t").unlink()
    target.catalog.drop_table("db.t")
    for number in range(3, 6):
        source.append("db.t", day(number, number))
    assert migrate("--json").json["files_already_there"] == 2
    assert_same_history(source, target)


def test_the_copys_folder_always_shows_its_current_metadata(migrate, icetow, source, target):
    for flags in ([], ["--current-only", "--yes"], [], ["--current-only", "--yes"]):
        migrate(*flags)
    source.append("db.t", day(3, 4))
    migrate()
    assert icetow("count", target.folder("db.t")).out == "4\n"


def test_two_files_never_share_a_target(migrate, source, tmp_path):
    table = source.create("db.u", {"id": pyarrow.array([], "int64")})
    for number in (1, 2):
        (tmp_path / f"p{number}").mkdir()
        pyarrow.parquet.write_table(
            pyarrow.table({"id": [number]}), tmp_path / f"p{number}/d.parquet"
        )
        table.add_files([f"{tmp_path}/p{number}/d.parquet"])
    source.catalog.drop_table("db.t")
    source.catalog.rename_table("db.u", "db.t")
    first = f"--map={tmp_path}/p1={tmp_path}/q1"
    assert "would both become" in migrate(first, f"--map={tmp_path}/p2={tmp_path}/q1", code=1).err
    migrate(first, f"--map={tmp_path}/p2={tmp_path}/q2")


@pytest.mark.parametrize("by", ["folder", "file"])
def test_a_backup_revives_without_source_or_catalog(icetow, source, target, tmp_path, by):
    rows, name = source.rows("db.t"), manifests.metadata_file(source, "db.t").name
    shutil.copytree(source.folder("db.t"), tmp_path / "backup")
    shutil.rmtree(source.warehouse.parent)
    before = fingerprint(tmp_path / "backup")
    icetow(
        "migrate",
        tmp_path / "backup" / ("" if by == "folder" else f"metadata/{name}"),
        target / "db.t",
    )
    assert target.rows("db.t") == rows
    assert_true_and_inside(target, "db.t")
    assert fingerprint(tmp_path / "backup") == before


def test_a_backup_goes_back_to_its_old_place(icetow, source, target, tmp_path):
    rows, home = source.rows("db.t"), source.folder("db.t")
    shutil.move(home, tmp_path / "backup")
    icetow("migrate", tmp_path / "backup", target / "db.t", "--location", home)
    assert target.rows("db.t") == rows


def test_a_missing_logged_file_is_left_out_with_a_warning(migrate, source, target):
    log = metadata(source, "db.t")["metadata-log"]
    local_path(log[0]["metadata-file"]).unlink()
    assert local_path(log[0]["metadata-file"]).name in migrate().err
    kept = metadata(target, "db.t")["metadata-log"]
    assert [entry["timestamp-ms"] for entry in kept] == [entry["timestamp-ms"] for entry in log[1:]]
    assert_true_and_inside(target, "db.t")


def test_current_only_leaves_history_behind(migrate, source, target):
    first = source.table("db.t").snapshots()[0].snapshot_id
    source.table("db.t").manage_snapshots().create_tag(first, "old").commit()
    source.table("db.t").delete("dt = '2026-08-01'")
    for _ in range(2):
        source.append("db.t", day(3, 4))
        migrate("--current-only")
        copy = metadata(target, "db.t")
        assert (len(copy["snapshots"]), list(copy["refs"])) == (1, ["main"])
        assert target.rows("db.t") == source.rows("db.t")
        assert_true_and_inside(target, "db.t")
    assert not list(target.warehouse.rglob("dt=2026-08-01/*"))
    migrate()
    assert_same_history(source, target)
    migrate("--current-only", code=2)


def own_commit(icetow, target):
    target.append("db.t", day(9, 9))


def own_rollback(icetow, target):
    first = target.table("db.t").snapshots()[0].snapshot_id
    icetow("rollback", target / "db.t", "--snapshot", first, "--yes")


def own_expiry(icetow, target):
    table = target.table("db.t")
    table.maintenance.expire_snapshots().by_id(table.snapshots()[0].snapshot_id).commit()


def own_property(icetow, target):
    target.table("db.t").transaction().set_properties(a="b").commit_transaction()


@pytest.mark.parametrize("change", [own_commit, own_rollback, own_expiry, own_property])
def test_a_diverged_target_is_refused(migrate, icetow, source, target, change):
    migrate()
    change(icetow, target)
    source.append("db.t", day(3, 4))
    before = fingerprint(target.warehouse.parent)
    assert "diverged" in migrate(code=1).err
    assert fingerprint(target.warehouse.parent) == before


def test_an_older_source_or_another_table_is_refused(migrate, icetow, source, target):
    older = manifests.metadata_file(source, "db.t")
    source.append("db.t", day(3, 4))
    migrate()
    assert "older" in icetow("migrate", older, target / "db.t", code=1).err
    target.create("db.other", day(1, 1))
    assert "another table" in icetow("migrate", "db.t", target / "db.other", code=1).err
    assert len(target.rows("db.t")) == 4


def test_going_back_after_a_failover_copies_only_what_is_new(migrate, icetow, source, target):
    migrate()
    target.append("db.t", day(3, 4))
    assert icetow.json("migrate", target / "db.t", "db.t")["files_copied"] == 1
    source.append("db.t", day(4, 5))
    assert migrate("--json").json["files_copied"] == 1
    assert_same_history(source, target)
    assert_true_and_inside(source, "db.t")
    assert_true_and_inside(target, "db.t")


def test_a_rerun_keeps_the_location(migrate, source, target, tmp_path):
    migrate("--location", tmp_path / "first")
    source.append("db.t", day(3, 4))
    assert "stays at" in migrate("--location", tmp_path / "second", code=2).err
    migrate()
    assert_true_and_inside(target, "db.t", tmp_path / "first")


@pytest.mark.parametrize("place", ["same", "inside", "above", "link"])
def test_a_target_that_overlaps_the_source_is_refused(migrate, source, target, tmp_path, place):
    home = source.folder("db.t")
    (tmp_path / "link").symlink_to(home)
    places = {"same": home, "inside": home / "x", "above": home.parent, "link": tmp_path / "link"}
    before = fingerprint(source.warehouse)
    assert "overlaps" in migrate("--location", places[place], code=1).err
    assert fingerprint(source.warehouse) == before
    assert not exists(target)


def test_another_tables_location_is_refused(migrate, icetow, source, target):
    source.create("db.other", day(1, 1))
    assert "another table" in migrate("--location", source.folder("db.other"), code=1).err
    migrate()
    icetow("migrate", "db.t", target / "db.twin", "--location", target.folder("db.t"), code=1)


def files_of_kind(lake, kind):
    if kind == "data":
        return lake.data_files("db.t")[-1]
    if kind == "metadata":
        return manifests.metadata_file(lake, "db.t")
    listed = manifests.current_list(lake, "db.t")
    return local_path(listed if kind == "list" else manifests.records(listed)[0]["manifest_path"])


def cut_after_header(content):
    return content[: content.index(content[-16:]) + 16]


DAMAGE = {
    "missing": None,
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) * 9 // 10],
    "zeroed": lambda content: bytes(len(content)),
}


@pytest.mark.parametrize("kind", ["metadata", "list", "manifest", "data"])
def test_damage_is_named_and_moves_no_pointer(migrate, source, target, kind):
    migrate()
    pointer = target.table("db.t").metadata_location
    source.append("db.t", day(3, 4))
    path = files_of_kind(source, kind)
    whole = path.read_bytes()
    for damage in [*DAMAGE.values(), *([cut_after_header] if path.suffix == ".avro" else [])]:
        path.write_bytes(damage(whole)) if damage else path.unlink()
        assert path.name in migrate(code=1).err
        assert target.table("db.t").metadata_location == pointer
    path.write_bytes(whole)
    migrate()
    assert_same_history(source, target)


def test_later_formats_and_encryption_are_refused_by_name(migrate, source):
    path = manifests.metadata_file(source, "db.t")
    text = path.read_text()
    path.write_text(text.replace('"format-version":2', '"format-version":4'))
    assert "format version 4" in migrate(code=1).err
    path.write_text(text.replace('"properties":{', '"properties":{"encryption.key-id":"k"'))
    assert "encrypted" in migrate(code=1).err


def random_rows(count):
    return {"id": pyarrow.array(range(count)), "noise": [os.urandom(200) for _ in range(count)]}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes(icetow, lake, target, stop):
    lake.create("db.t", random_rows(1000))
    for _ in range(5):
        lake.append("db.t", random_rows(1000))
    with icetow.start("migrate", "db.t", target / "db.t", "--jobs=1", "--bwlimit=200K") as run:
        while not list(target.warehouse.rglob("*.parquet")):
            assert run.poll() is None
            time.sleep(0.01)
        run.send_signal(stop)
        assert run.wait() == (130 if stop == signal.SIGINT else -stop)
    assert not exists(target)
    there = len(list(target.warehouse.rglob("*.parquet")))
    report = icetow.json("migrate", "db.t", target / "db.t")
    assert (report["files_already_there"], report["files_copied"]) == (there, 6 - there)
    assert_same_history(lake, target)


def test_a_found_file_is_not_trusted_by_size_or_footer(icetow, lake, target, tmp_path):
    lake.create("db.t", random_rows(2000))
    shutil.copytree(lake.folder("db.t") / "data", tmp_path / "t/data")
    [found] = (tmp_path / "t/data").iterdir()
    with found.open("r+b") as file:
        file.seek(1000)
        file.write(bytes(8))
    report = icetow.json("migrate", "db.t", target / "db.t", "--location", tmp_path / "t")
    assert report["files_copied"] == 1
    assert found.read_bytes() == lake.data_files("db.t")[0].read_bytes()


def test_unknown_fields_survive_a_migration_and_a_commit(migrate, icetow, source, target):
    def add_to_manifest(schema, entries):
        field = {"name": "later", "type": ["null", "string"], "default": None, "field-id": 190}
        schema["fields"][-1]["type"]["fields"].insert(2, field)
        for entry in entries:
            entry["data_file"]["later"] = "kept"

    def add_to_list(schema, rows):
        schema["fields"].append({"name": "later", "type": ["null", "long"], "field-id": 590})
        for row in rows:
            row["later"] = 7

    def add_to_json(document):
        document["later"] = {"big": 2**62 + 1}
        document["snapshots"][0]["later"] = [1.5]

    source.append("db.t", {"id": [4, 5], "dt": ["2026-08-03", "2026-08-04"]})
    listed = manifests.current_list(source, "db.t")
    for row, codec in zip(manifests.records(listed), ["null", "deflate", "deflate"], strict=True):
        manifests.edit_avro(row["manifest_path"], add_to_manifest, codec)
    manifests.edit_avro(listed, add_to_list)
    manifests.edit_metadata(source, "db.t", add_to_json)
    migrate()
    icetow("restore", "db.t", target / "db.t", "--where", "dt = '2026-08-03'", "--yes")

    copy = metadata(target, "db.t")
    assert (copy["later"], copy["snapshots"][0]["later"]) == ({"big": 2**62 + 1}, [1.5])
    rows = manifests.records(manifests.current_list(target, "db.t"))
    assert [row["later"] for row in rows] == [None, None, 7, 7]
    values = [
        entry["data_file"].get("later") for entry in manifests.current_entries(target, "db.t")
    ]
    assert values == [None] + ["kept"] * 4


def test_early_v1_metadata_migrates_and_takes_commits(icetow, lake, target):
    def make_early(document):
        for key in ("schemas", "current-schema-id", "partition-specs", "default-spec-id", "refs"):
            document.pop(key)
        for snapshot in document["snapshots"]:
            rows = manifests.records(snapshot.pop("manifest-list"))
            snapshot["manifests"] = [row["manifest_path"] for row in rows]

    lake.create("db.t", day(1, 1, 2), properties={"format-version": "1"})
    lake.create("db.more", day(2, 3))
    manifests.edit_metadata(lake, "db.t", make_early)
    icetow("migrate", "db.t", target / "db.t")
    icetow("restore", "db.more", target / "db.t", "--where", "id = 3", "--yes")
    assert icetow("count", target / "db.t").out == "3\n"
    [listed] = target.warehouse.rglob("snap-*.avro")
    rows = manifests.records(str(listed))
    assert sorted(row["added_rows_count"] + row["existing_rows_count"] for row in rows) == [1, 2]


def sample_tables():
    return ["equality_deletes", "evolved_spec", "lineitem", "lineitem_gz", "name_mapping",
            "column_defaults", "partition_decimal", "partition_binary", "partition_double",
            "uuid", "nulls", "upgraded"]  # fmt: skip


@pytest.mark.parametrize("name", sample_tables())
def test_other_writers_tables_migrate_and_sync(icetow, lake, samples, name):
    lines = (samples / "tables/expected.tsv").read_text().splitlines()
    path, rows, what = next(line for line in lines if line.startswith(f"{name}/")).split("\t")
    report = icetow.json("migrate", samples / "tables" / path, "db.t")
    assert (report["sizes_mended"] > 0) == ("stale" in what)
    assert_true_and_inside(lake, "db.t")
    assert len(icetow("scan", "db.t", "--format=jsonl").out.splitlines()) == int(rows)
    # PyIceberg applies no equality deletes.
    if name != "equality_deletes":
        assert len(lake.table("db.t").scan().to_arrow()) == int(rows)

    icetow("sync", samples / "tables" / path, "db.copy")
    icetow("verify", "db.t", "db.copy")
    assert len(lake.table("db.copy").scan().to_arrow()) == int(rows)
