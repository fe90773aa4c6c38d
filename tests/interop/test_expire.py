"""Expiring snapshots: what stays, what is deleted, and when nothing is."""

import pyarrow
import pyarrow.parquet
import pytest

from support.lake import fingerprint, local_path
from support.manifests import edit_avro
from support.terminal import Terminal
from support.upkeep import (
    DAY_MS,
    add_statistics,
    date_snapshots,
    edit_metadata,
    manifests,
    needed_files,
    snapshot_ids,
    stored_files,
)

ALL = ("--older-than", "0s", "--yes")


def replaced(lake, times=2, name="db.t", **options):
    """A table whose one row, 0, was replaced by 1 and so on, each in a delete and an append."""
    table = lake.create(name, {"id": [0]}, **options)
    for value in range(1, times + 1):
        table.overwrite(pyarrow.table({"id": [value]}))
    return table


def appended(lake, ages_in_days):
    lake.create("db.t", {"id": [0]})
    for value in range(1, len(ages_in_days)):
        lake.append("db.t", {"id": [value]})
    edit_metadata(lake, "db.t", lambda m: date_snapshots(m, [d * DAY_MS for d in ages_in_days]))
    return snapshot_ids(lake, "db.t")


def set_properties(lake, properties):
    with lake.table("db.t").transaction() as change:
        change.set_properties(properties)


def assert_holds_just_what_it_needs(lake, name="db.t"):
    needed = {local_path(each) for each in needed_files(lake.table(name))}
    assert stored_files(lake.folder(name)) == needed


def test_frees_the_space_and_reports_it(icetow, lake):
    replaced(lake)
    sizes = {path: path.stat().st_size for path in stored_files(lake.warehouse)}
    before = fingerprint(lake.warehouse)

    plan = icetow.json("expire", "db.t", "--older-than", "0s", "--dry-run")
    icetow("expire", "db.t", "--older-than", "0s", code=2)
    assert fingerprint(lake.warehouse) == before

    report = icetow.json("expire", "db.t", *ALL)
    gone = sizes.keys() - stored_files(lake.warehouse)
    for each in plan, report:
        assert (each["snapshots_expired"], each["snapshots_kept"]) == (4, 1)
        assert (each["data_files"], each["manifest_lists"], each["files_failed"]) == (2, 4, 0)
        assert each["files_deleted"] == len(gone)
        assert each["bytes_deleted"] == sum(sizes[path] for path in gone)
    assert_holds_just_what_it_needs(lake)
    assert lake.rows("db.t") == [(2,)]

    before = fingerprint(lake.warehouse)
    assert "no snapshot to expire" in icetow("expire", "db.t", "--older-than", "0s").out
    assert fingerprint(lake.warehouse) == before


@pytest.mark.parametrize(
    ("options", "properties", "kept"),
    [
        ([], {}, 2),
        (["--retain-last", 3], {}, 3),
        (["--older-than", "8d"], {}, 3),
        (["--older-than", "36h"], {}, 1),
        (["--older-than", "2001-01-01"], {}, 4),
        ([], {"history.expire.max-snapshot-age-ms": str(8 * DAY_MS)}, 3),
        ([], {"history.expire.min-snapshots-to-keep": "4"}, 4),
        (["--retain-last", 1], {"history.expire.min-snapshots-to-keep": "4"}, 2),
    ],
)
def test_a_snapshot_goes_only_past_both_limits(icetow, lake, options, properties, kept):
    ids = appended(lake, [9, 7, 4, 1])
    set_properties(lake, properties)
    icetow("expire", "db.t", *options, "--yes")
    assert snapshot_ids(lake, "db.t") == ids[-kept:]
    assert len(lake.rows("db.t")) == 4


def test_says_why_retaining_one_kept_more(icetow, lake):
    replaced(lake)
    assert "--older-than 0s" in icetow("expire", "db.t", "--retain-last", 1).out


def test_tags_and_branches_keep_their_snapshots_and_files(icetow, lake):
    table = replaced(lake, 3)
    ids = snapshot_ids(lake, "db.t")
    table.manage_snapshots().create_tag(ids[0], "audit").commit()
    table.manage_snapshots().create_branch(ids[4], "work", min_snapshots_to_keep=3).commit()
    icetow("expire", "db.t", *ALL, "--retain-last", 1)
    assert snapshot_ids(lake, "db.t") == [ids[0], *ids[2:5], ids[6]]
    assert [lake.rows("db.t", snapshot_id=ids[i]) for i in (0, 2, 4)] == [[(0,)], [(1,)], [(2,)]]
    assert_holds_just_what_it_needs(lake)


def test_a_tag_that_ages_out_takes_no_live_file_with_it(icetow, lake):
    table = lake.create("db.t", {"id": [0]})
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(first, "brief", max_ref_age_ms=1).commit()
    lake.append("db.t", {"id": [1]})
    lake.append("db.t", {"id": [2]})
    lake.table("db.t").delete("id = 1")
    report = icetow.json("expire", "db.t", *ALL)
    assert [each["name"] for each in report["expired_refs"]] == ["brief"]
    assert list(lake.table("db.t").refs()) == ["main"]
    assert lake.rows("db.t") == [(0,), (2,)]
    assert_holds_just_what_it_needs(lake)


@pytest.mark.parametrize("spelling", ["file://{}", "{}", "file://localhost{}", "link"])
def test_a_file_that_was_removed_and_added_again_stays(icetow, lake, tmp_path, spelling):
    table = lake.create("db.t", {"id": [7]})
    [path] = lake.data_files("db.t")
    table.delete()
    (tmp_path / "link").symlink_to(path.parent)
    again = str(tmp_path / "link" / path.name) if spelling == "link" else spelling.format(path)
    [entry] = table.snapshots()[0].manifests(table.io)[0].fetch_manifest_entry(table.io)
    entry.data_file[1] = again
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(entry.data_file)
    assert icetow.json("expire", "db.t", *ALL)["data_files"] == 0
    assert icetow("scan", "db.t", "--format", "csv").out.split() == ["id", "7"]


def test_files_outside_the_tables_locations_are_left_alone(icetow, lake, tmp_path):
    table = lake.create("db.t", {"id": [0]}, properties={"write.data.path": f"{tmp_path}/own"})
    sibling = lake.folder("db.t").with_name("t_2") / "imported.parquet"
    sibling.parent.mkdir()
    pyarrow.parquet.write_table(pyarrow.table({"id": [1]}), sibling)
    table.add_files([str(sibling), f"{lake.folder('db.t')}/../t_2/imported.parquet"])
    table.delete()
    report = icetow.json("expire", "db.t", *ALL)
    assert sibling.exists()
    assert not stored_files(tmp_path / "own")
    assert "2 files outside" in report["notes"][0]


def test_statistics_go_with_their_snapshot(icetow, lake):
    ids = appended(lake, [2, 1])
    old, current = (add_statistics(lake, "db.t", each) for each in ids)
    assert icetow.json("expire", "db.t", *ALL)["statistics_files"] == 2
    assert [path.exists() for path in old + current] == [False, False, True, True]
    assert [each.snapshot_id for each in lake.table("db.t").metadata.statistics] == ids[1:]


def test_named_snapshots_go_whatever_their_age(icetow, lake):
    ids = appended(lake, [9, 2, 1, 0])
    refused = icetow("expire", "db.t", "--snapshot", ids[3], "--yes", code=1)
    assert "branch main" in refused.err
    assert "no snapshot 5" in icetow("expire", "db.t", "--snapshot", 5).out
    icetow("expire", "db.t", "--snapshot", ids[1], "--yes")
    assert snapshot_ids(lake, "db.t") == [ids[0], *ids[2:]]
    assert [each.snapshot_id for each in lake.table("db.t").history()] == ids[2:]
    assert len(lake.rows("db.t", snapshot_id=ids[0])) == 1


def test_with_gc_disabled_only_metadata_expires(icetow, lake):
    replaced(lake, properties={"gc.enabled": "false"})
    files = stored_files(lake.warehouse)
    assert "--metadata-only" in icetow("expire", "db.t", *ALL, code=1).err
    assert len(snapshot_ids(lake, "db.t")) == 5
    icetow("expire", "db.t", *ALL, "--metadata-only")
    assert len(snapshot_ids(lake, "db.t")) == 1
    assert stored_files(lake.warehouse) == files


def test_a_shared_registration_cannot_delete_its_owners_files(icetow, lake, new_lake):
    table, other = replaced(lake), new_lake()
    icetow("register", other / "db.t", table.metadata_location, "--shared")
    files = stored_files(lake.warehouse)
    for command in ["expire", *ALL], ["orphans", "--yes"]:
        assert "gc.enabled=false" in icetow(*command, other / "db.t", code=1).err
    icetow("expire", other / "db.t", *ALL, "--metadata-only")
    assert stored_files(lake.warehouse) == files


@pytest.mark.parametrize("damage", ["missing", "garbled", "cut at the header"])
@pytest.mark.parametrize("which", ["manifest", "list"])
def test_nothing_changes_if_a_kept_manifest_is_damaged(icetow, lake, which, damage):
    appended(lake, [2, 1])
    path = manifests(lake, "db.t")[0]
    if which == "list":
        path = local_path(lake.table("db.t").current_snapshot().manifest_list)
    content = path.read_bytes()
    path.unlink()
    if damage != "missing":
        header = content[: content.index(content[-16:]) + 16]
        path.write_bytes(header + (b"\x02junk" if damage == "garbled" else b""))
    before = fingerprint(lake.warehouse)
    assert path.name in icetow("expire", "db.t", *ALL, code=1).err
    assert fingerprint(lake.warehouse) == before


def test_nothing_is_deleted_if_a_kept_list_is_cut_between_blocks(icetow, lake):
    def cut_after_a_full_block(schema, rows):
        schema["fields"].append({"name": "padding", "type": "string", "field-id": 590})
        rows[:] = [{**rows[0], "padding": "x" * 20_000}]

    appended(lake, [2, 1])
    listed = lake.table("db.t").current_snapshot().manifest_list
    edit_avro(listed, cut_after_a_full_block)
    before = fingerprint(lake.warehouse)
    assert "truncated" in icetow("expire", "db.t", *ALL, code=1).err
    assert "truncated" in icetow("orphans", "db.t", "--yes", code=1).err
    assert fingerprint(lake.warehouse) == before


def test_damaged_history_can_be_dropped_without_deleting(icetow, lake):
    table = replaced(lake)
    local_path(table.snapshots()[0].manifest_list).unlink()
    files = stored_files(lake.warehouse)
    assert "--metadata-only" in icetow("expire", "db.t", *ALL, code=1).err
    icetow("expire", "db.t", *ALL, "--metadata-only")
    assert stored_files(lake.warehouse) == files
    icetow("check", "db.t")


def test_a_malformed_retention_setting_is_not_taken_for_the_default(icetow, lake):
    ids = appended(lake, [9, 1])
    set_properties(lake, {"history.expire.max-snapshot-age-ms": "30d"})
    assert "max-snapshot-age-ms" in icetow("expire", "db.t", "--yes", code=1).err
    assert snapshot_ids(lake, "db.t") == ids


@pytest.mark.parametrize(
    "options",
    [
        ["--older-than", "7"],
        ["--older-than", "1w"],
        ["--older-than", "-1d"],
        ["--older-than", ""],
        ["--older-than", "99999999999999999999d"],
        ["--retain-last", 0],
        ["--snapshot", "main"],
    ],
)
def test_wrong_options_are_usage_errors(icetow, options):
    icetow("create", "db.t", "--schema", "id bigint")
    icetow("expire", "db.t", *options, "--yes", code=2)


def expire_around(icetow, meanwhile, code=0):
    with Terminal(icetow, "expire", "db.t", "--older-than", "0s") as terminal:
        terminal.wait_for("Go ahead?")
        meanwhile()
        terminal.type("y\n")
        assert terminal.finish() == code, terminal.screen


def test_commits_made_while_the_plan_waits_expire_nothing_more(icetow, lake):
    replaced(lake)
    head = snapshot_ids(lake, "db.t")[-1]
    expire_around(icetow, lambda: lake.table("db.t").delete())
    assert snapshot_ids(lake, "db.t")[0] == head
    assert lake.rows("db.t", snapshot_id=head) == [(2,)]
    assert_holds_just_what_it_needs(lake)


@pytest.mark.parametrize("rescue", ["tag", "rollback", "add the file"])
def test_what_is_needed_again_while_the_plan_waits_stays(icetow, lake, rescue):
    table = replaced(lake)
    first = snapshot_ids(lake, "db.t")[0]
    [path] = lake.data_files("db.t", snapshot_id=first)
    rescues = {
        "tag": lambda: table.manage_snapshots().create_tag(first, "keep").commit(),
        "rollback": lambda: icetow("rollback", "db.t", "--snapshot", first, "--yes"),
        "add the file": lambda: add_again(table, first),
    }
    expire_around(icetow, rescues[rescue])
    assert path.exists()
    assert len(snapshot_ids(lake, "db.t")) < 5
    assert_holds_just_what_it_needs(lake)


def add_again(table, snapshot_id):
    [task] = table.scan(snapshot_id=snapshot_id).plan_files()
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(task.file)


def test_disabling_gc_while_the_plan_waits_stops_it(icetow, lake):
    replaced(lake)
    files = stored_files(lake.warehouse)
    expire_around(icetow, lambda: set_properties(lake, {"gc.enabled": "false"}), code=1)
    assert stored_files(lake.warehouse) == files


def test_failed_deletes_are_reported_and_the_rest_go(icetow, lake):
    replaced(lake)
    [stuck] = lake.data_files("db.t", snapshot_id=snapshot_ids(lake, "db.t")[0])
    stuck.unlink()
    (stuck / "inside").mkdir(parents=True)
    failure = icetow.json("expire", "db.t", *ALL, code=1)
    report = failure["result"]
    assert [local_path(each["location"]) for each in report["failed_deletes"]] == [stuck]
    assert (report["files_failed"], report["data_files"]) == (1, 1)
    assert_holds_just_what_it_needs(lake)


def test_a_namespace_goes_on_past_a_table_that_fails(icetow, lake):
    replaced(lake, 1, "db.a", properties={"gc.enabled": "false"})
    replaced(lake, 1, "db.b")
    replaced(lake, 2, "db.c")
    replaced(lake, 1, "other.d")
    icetow("expire", "db", "--older-than", "0s", code=2)
    report = icetow.json("expire", "db", *ALL, code=1)["result"]
    assert [each["snapshots_expired"] for each in report["tables"]] == [None, 2, 4]
    assert report["snapshots_expired"] == 6
    assert "gc.enabled" in report["tables"][0]["error"]
    assert [len(snapshot_ids(lake, each)) for each in ("db.a", "db.c", "other.d")] == [3, 1, 3]
    assert len(icetow.json("expire", lake / "other", *ALL)["tables"]) == 1
    icetow("expire", "nowhere", code=4)
    icetow("expire", "db.nothing", code=4)
    icetow("expire", lake.folder("db.b"), code=2)


def test_equality_deletes_go_once_compacted_away(icetow, lake, samples):
    icetow("migrate", samples / "tables/equality_deletes", "db.t")
    rows = sorted(icetow("scan", "db.t", "--format", "csv").out.splitlines())
    assert icetow.json("expire", "db.t", *ALL)["equality_delete_files"] == 0
    icetow("compact", "db.t", "--all", "--yes")
    assert icetow.json("expire", "db.t", *ALL)["equality_delete_files"] > 0
    assert sorted(icetow("scan", "db.t", "--format", "csv").out.splitlines()) == rows
    assert_holds_just_what_it_needs(lake)
