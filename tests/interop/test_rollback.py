import json

import pytest

from support.lake import fingerprint, local_path
from support.terminal import Terminal


@pytest.fixture
def ids(lake):
    """Three snapshots of db.t, which add the rows 1, 2 and 3."""
    first = lake.create("db.t", {"id": [1]}).current_snapshot().snapshot_id
    return [first, lake.append("db.t", {"id": [2]}), lake.append("db.t", {"id": [3]})]


def test_engines_see_the_earlier_rows_and_undo_brings_back_the_later(icetow, lake, ids):
    report = icetow.json("rollback", "db.t", "--snapshot", ids[0], "--yes")
    assert (report["rows_removed"], report["files_removed"], report["rows_added"]) == (2, 2, 0)
    assert [int(row["snapshot_id"]) for row in report["snapshots_undone"]] == [ids[2], ids[1]]
    assert lake.rows("db.t") == lake.spark("SELECT * FROM db.t") == [(1,)]

    icetow.undo(report)
    table = lake.table("db.t")
    assert lake.rows("db.t") == [(1,), (2,), (3,)] and len(table.snapshots()) == 3
    assert [entry.snapshot_id for entry in table.history()] == [*ids, ids[0], ids[2]]


def test_undo_refuses_once_the_table_has_moved_on(icetow, lake, ids):
    report = icetow.json("rollback", "db.t", "--snapshot", ids[0], "--yes")
    lake.append("db.t", {"id": [4]})
    name = lake / "db.t"
    assert f"icetow restore {name} {name} --snapshot {ids[2]}" in icetow.undo(report, code=5).err
    assert lake.rows("db.t") == [(1,), (4,)]


def test_a_second_run_and_a_dry_run_change_nothing(icetow, lake, ids):
    command = ["rollback", "db.t", "--snapshot", ids[1], "--if-current", ids[2]]
    before = fingerprint(lake.warehouse)
    assert icetow.json(*command, "--dry-run")["rows_removed"] == 1
    assert fingerprint(lake.warehouse) == before
    icetow(*command, "--yes")
    before = fingerprint(lake.warehouse)
    assert "already" in icetow(*command).out
    assert fingerprint(lake.warehouse) == before


def test_a_commit_during_the_question_is_a_conflict(icetow, lake, ids):
    with Terminal(icetow, "rollback", "db.t", "--snapshot", ids[0]) as terminal:
        terminal.wait_for("Go ahead?")
        lake.append("db.t", {"id": [4]})
        terminal.type("y\n")
        assert terminal.finish() == 5
    assert len(lake.rows("db.t")) == 4


def test_a_new_property_during_the_question_is_kept(icetow, lake, ids):
    with Terminal(icetow, "rollback", "db.t", "--snapshot", ids[0]) as terminal:
        terminal.wait_for("Go ahead?")
        lake.table("db.t").transaction().set_properties(note="kept").commit_transaction()
        terminal.type("y\n")
        assert terminal.finish() == 0
    assert lake.rows("db.t") == [(1,)] and lake.table("db.t").properties["note"] == "kept"


def test_a_time_picks_the_latest_log_entry_even_if_the_log_is_out_of_order(icetow, lake, ids):
    file = local_path(lake.table("db.t").metadata_location)
    metadata = json.loads(file.read_text())
    log = [(0, ids[0]), (20, ids[1]), (10, ids[2]), (30, ids[0]), (40, ids[2])]
    metadata["snapshot-log"] = [
        {"timestamp-ms": 1_767_225_600_000 + 1000 * second, "snapshot-id": id} for second, id in log
    ]
    file.write_text(json.dumps(metadata))

    for second, expected in [(0, ids[0]), (15, ids[2]), (25, ids[1]), (30, ids[0])]:
        plan = icetow.json("rollback", "db.t", "--as-of", f"2026-01-01 00:00:{second:02}", "-n")
        assert int(plan["snapshot_id"]) == expected
    icetow("rollback", "db.t", "--as-of", "2025-12-31 23:59:59", "--yes", code=4)


def test_damage_can_be_left_behind_but_not_rolled_into(icetow, lake, ids):
    snapshots = lake.table("db.t").snapshots()
    for damaged in (snapshots[0], snapshots[2]):
        local_path(damaged.manifest_list).write_bytes(b"junk")
    result = icetow("rollback", "db.t", "--snapshot", ids[0], "--yes", code=1)
    assert local_path(snapshots[0].manifest_list).name in result.err
    report = icetow.json("rollback", "db.t", "--snapshot", ids[1], "--yes")
    assert report["rows_removed"] is None and "damaged" in report["notes"][0]
    assert lake.rows("db.t") == [(1,), (2,)]


def test_the_target_must_be_named_and_exist(icetow, lake, ids):
    assert "--snapshot, --as-of or --ref" in icetow("rollback", "db.t", "--yes", code=2).err
    icetow("rollback", "db.t", "--snapshot", 12345, "--yes", code=4)
    icetow("rollback", "db.t", "--ref", "absent", "--yes", code=4)
    icetow("rollback", "db.t", "--snapshot", ids[0], "--if-current", "", "--yes", code=2)
    assert len(lake.rows("db.t")) == 3
