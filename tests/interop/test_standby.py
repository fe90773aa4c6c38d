"""migrate from a source that is in use: expiry under a run, --follow and --prune."""

import json
import os
import shutil
import signal
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.lake import fingerprint, local_path, sort_rows
from support.manifests import assert_true_and_inside, metadata
from support.upkeep import backdate, needed_files, plant, stored_files


@pytest.fixture
def target(new_lake):
    return new_lake()


@pytest.fixture
def migrate(icetow, target):
    return lambda *args, **options: icetow.json(
        "migrate", "db.t", target / "db.t", *args, **options
    )


def assert_same(lake, target):
    ids = [each["snapshot-id"] for each in metadata(lake, "db.t")["snapshots"]]
    assert [each["snapshot-id"] for each in metadata(target, "db.t")["snapshots"]] == ids
    for each in ids:
        assert target.rows("db.t", snapshot_id=each) == lake.rows("db.t", snapshot_id=each)
    assert_true_and_inside(target, "db.t")


def replace_and_expire(icetow, lake, number):
    """Leaves one snapshot, which shares all files but one with the one before."""
    lake.append("db.t", {"id": [number + 1]})
    lake.table("db.t").delete(f"id = {number}")
    icetow("expire", "db.t", "--older-than=0s", "--yes")


def records(target):
    return target.folder("db.t") / "metadata/icetow-dropped"


def needed(lake):
    return {local_path(uri) for uri in needed_files(lake.table("db.t"))}


@pytest.fixture
def standby(lake, migrate):
    lake.create("db.t", {"id": [0]})
    lake.append("db.t", {"id": [1]})
    migrate()


@contextmanager
def following(icetow, source, target, *options):
    """Lends the process, and a function that reads rounds until one passes a test."""
    with icetow.start("migrate", source, target, "--follow", "--json", *options) as process:

        def until(wanted):
            deadline = time.monotonic() + 90
            for line in process.stdout:
                assert time.monotonic() < deadline, line
                if wanted(done := json.loads(line)):
                    return done
            raise AssertionError(process.stderr.read())

        try:
            yield process, until
        finally:
            process.kill()


def test_a_run_that_expiry_overtakes_plans_again(icetow, lake, target):
    def noise(first, count):
        return {"id": [first] * count, "noise": [os.urandom(200) for _ in range(count)]}

    # The largest file goes first, and takes long enough.
    lake.create("db.t", noise(1, 3000))
    lake.append("db.t", noise(2, 10))
    options = ["--jobs=1", "--bwlimit=600K", "--json"]
    with icetow.start("migrate", "db.t", target / "db.t", *options) as run:
        while not list(target.warehouse.rglob("data/*")):
            assert run.poll() is None
            time.sleep(0.01)
        run.send_signal(signal.SIGSTOP)
        try:
            lake.table("db.t").delete("id = 2")
            lake.append("db.t", noise(3, 10))
            icetow("expire", "db.t", "--older-than=0s", "--yes")
        finally:
            run.send_signal(signal.SIGCONT)
        out, err = run.communicate()
    assert run.returncode == 0, err
    report = json.loads(out)
    assert (report["replans"], report["files_copied"], report["files_already_there"]) == (1, 2, 0)
    assert_same(lake, target)


@pytest.mark.usefixtures("standby")
def test_pruning_counts_from_when_the_standby_dropped_a_file(icetow, lake, target, migrate):
    home = target.folder("db.t")
    stranger = plant(home / "data/stranger.parquet")
    first = needed(target)
    replace_and_expire(icetow, lake, 1)
    backdate(home)
    assert migrate("--prune=7d")["files_deleted"] == migrate("--prune=7d")["files_deleted"] == 0
    assert stored_files(home) >= first

    second = needed(target)
    backdate(records(target), days=8)
    replace_and_expire(icetow, lake, 2)
    migrate()
    before, source = fingerprint(home), fingerprint(lake.warehouse)
    planned = migrate("--prune=7d", "--dry-run")["files_deleted"]
    assert fingerprint(home) == before
    assert migrate("--prune=7d")["files_deleted"] == planned == len(first - second) > 0
    assert stored_files(home) == second | needed(target) | {stranger}

    migrate("--prune=0s")
    assert stored_files(home) == needed(target) | {stranger}
    assert not list(records(target).iterdir())
    assert fingerprint(lake.warehouse) == source
    assert_same(lake, target)


def test_a_file_that_a_lately_dropped_snapshot_had_is_not_pruned(icetow, lake, target, migrate):
    lake.create("db.t", {"id": [1]})
    migrate()
    (shared,) = target.data_files("db.t")
    lake.append("db.t", {"id": [2]})
    icetow("expire", "db.t", "--older-than=0s", "--yes")
    migrate()
    backdate(records(target))
    replace_and_expire(icetow, lake, 1)
    migrate()
    assert migrate("--prune=1d")["files_deleted"] == 1
    assert shared.exists()
    migrate("--prune=0s")
    assert not shared.exists()


@pytest.mark.usefixtures("standby")
def test_nothing_is_pruned_unless_all_that_is_needed_is_known(icetow, lake, target, migrate):
    replace_and_expire(icetow, lake, 1)
    migrate()
    home = target.folder("db.t")
    manifest = next(path for path in needed(target) if path.name.endswith("-m0.avro"))
    content = manifest.read_bytes()
    manifest.unlink()
    before = fingerprint(home)
    assert manifest.name in str(migrate("--prune=0s", code=1))
    assert "--prune takes an age" in str(migrate("--prune=7", code=2))
    manifest.write_bytes(content)
    with lake.table("db.t").transaction() as change:
        change.set_properties({"gc.enabled": "false"})
    migrate()
    assert "gc.enabled" in str(migrate("--prune=0s", code=1))
    assert before.items() <= fingerprint(home).items()


@pytest.mark.usefixtures("standby")
def test_a_pruning_that_fails_does_not_hold_up_the_copy(icetow, lake, target, migrate):
    replace_and_expire(icetow, lake, 1)
    migrate()
    [record] = records(target).iterdir()
    record.write_text("{")
    lake.append("db.t", {"id": [9]})
    assert "pruning it failed" in migrate("--prune=0s", code=1)["message"]
    assert target.rows("db.t") == lake.rows("db.t")


def test_files_in_a_mapped_folder_are_never_pruned(icetow, lake, target, migrate, tmp_path):
    lake.create("db.other", {"id": [1]})
    outside = shutil.copy(lake.data_files("db.other")[0], plant(tmp_path / "old/x").parent)
    lake.create("db.t", {"id": [0]})
    with lake.table("db.t").transaction() as change, change.update_snapshot().fast_append() as add:
        (task,) = lake.table("db.other").scan().plan_files()
        task.file[1] = f"file://{outside}"
        add.append_data_file(task.file)
    migrate("--map", f"{tmp_path}/old={tmp_path}/new")
    replace_and_expire(icetow, lake, 1)
    migrate()
    assert migrate("--prune=0s")["files_deleted"] > 0
    assert (tmp_path / "new" / Path(outside).name).exists()


@pytest.mark.parametrize("kind", ["sql", "hadoop"])
def test_old_metadata_files_are_pruned_where_the_table_asks_for_it(icetow, lake, new_lake, kind):
    properties = {
        "write.metadata.previous-versions-max": "1",
        "write.metadata.delete-after-commit.enabled": "true",
    }
    lake.create("db.t", {"id": [0]}, properties=properties)
    target = new_lake(kind)
    for number in range(1, 5):
        lake.append("db.t", {"id": [number]})
        icetow("migrate", "db.t", target / "db.t")
    icetow("migrate", "db.t", target / "db.t", "--prune=0s")
    assert len(list(target.warehouse.rglob("*.json"))) == 2
    assert_same(lake, target)


@pytest.mark.usefixtures("standby")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_following_outlasts_a_fault_and_shows_the_lag(icetow, lake, target, stop):
    with following(icetow, "db.t", target / "db.t", "--interval=0s") as (process, until):
        until(lambda done: done["lag_ms"] is not None)
        current = local_path(target.table("db.t").metadata_location)
        hidden = current.rename(current.with_name("hidden"))
        lake.append("db.t", {"id": [2]})
        first = until(lambda done: done["error"])
        assert current.name in first["error"]
        assert until(lambda done: done["error"])["lag_ms"] >= first["lag_ms"] + 500
        hidden.rename(current)
        assert until(lambda done: done["snapshots_added"])["files_copied"] == 1
        process.send_signal(stop)
        process.communicate()
        assert process.returncode == 130
    assert_same(lake, target)


def test_following_a_namespace_takes_up_new_tables_and_passes_a_diverged_one(icetow, lake, target):
    lake.create("db.t", {"id": [1]})
    with following(icetow, lake / "db", target / "db", "--interval=0s") as (_, until):
        until(lambda done: done["snapshots_added"])
        target.append("db.t", {"id": [9]})
        until(lambda done: done["error"])
        lake.create("db.later", {"id": [2]})
        assert until(lambda done: done["snapshots_added"])["error"]
    assert (target.rows("db.t"), target.rows("db.later")) == ([(1,), (9,)], [(2,)])


@pytest.mark.usefixtures("standby")
def test_following_ends_at_what_will_not_pass(icetow, lake, target, migrate):
    icetow("migrate", "db.missing", target / "db.missing", "--follow", code=4)
    assert "history" in str(migrate("--follow", "--current-only", code=1))
    with icetow.start("migrate", "db.t", target / "db.t", "--follow", "--interval=1s") as process:
        try:
            assert " lag 0." in process.stdout.readline()
            target.append("db.t", {"id": [9]})
            assert "diverged" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 1
    assert (9,) in target.rows("db.t")


def test_a_rest_catalog_is_caught_up_in_one_commit_with_one_warning(icetow, new_site):
    source, target = new_site("sql", on_s3=True), new_site("rest")
    name = source.new_table([1])
    warnings = []
    for commits in (0, 2, 1):
        for _ in range(commits):
            source.load(name, [2])
        warnings.append("not by time" in icetow("migrate", source / name, target / name).err)
    assert warnings == [False, True, False]
    assert target.ids(name) == [1, 2, 2, 2]
    icetow("verify", source / name, target / name, "--history")


@pytest.mark.full
@pytest.mark.parametrize("kind", ["sql", "rest"])
def test_following_holds_on_to_nothing(icetow, new_site, kind):
    source, target = new_site(kind), new_site(kind)
    name = source.new_table([1], "--property=write.metadata.previous-versions-max=2")
    options = ["--interval=0s", "--prune=0s"]
    # Freed memory would be held back by a sanitizer, and in each thread's own heap.
    icetow.env["MALLOC_ARENA_MAX"] = "1"
    icetow.env["ASAN_OPTIONS"] += ":quarantine_size_mb=0"
    with following(icetow, source / name, target / f"{target.db}.t", *options) as (process, until):

        def use_after(commits):
            for _ in range(commits):
                source.load(name, [2], "--replace-where=true", "--yes")
                icetow("expire", source / name, "--older-than=0s", "--yes")
                until(lambda done: done["snapshots_dropped"])
            for _ in range(commits * 3):
                until(lambda done: not done["error"])
            status = Path(f"/proc/{process.pid}/status").read_text()
            kilobytes = int(status.split("RssAnon:")[1].split()[0])
            return kilobytes, len(os.listdir(f"/proc/{process.pid}/fd"))

        early, late = use_after(10), use_after(40)
    assert late[0] < early[0] * 1.1 + 1000
    assert late[1] < early[1] + 30


@pytest.mark.full
def test_a_standby_of_a_table_that_spark_keeps_changing_ends_up_equal(icetow, new_lake):
    source, target = new_lake("hadoop"), new_lake()
    source.spark(
        "CREATE TABLE db.t (id bigint, p int) USING iceberg PARTITIONED BY (p) "
        "TBLPROPERTIES ('write.delete.mode'='merge-on-read')",
        "INSERT INTO db.t VALUES (-1, 0)",
    )
    rounds = []
    # The limit makes rounds long enough for Spark to commit, and expire, in the middle of them.
    options = ["--interval=0s", "--prune=2s", "--bwlimit=8K"]
    with following(icetow, source / "db.t", target / "db.t", *options) as (process, _):
        reader = threading.Thread(target=lambda: rounds.extend(map(json.loads, process.stdout)))
        reader.start()
        for step in range(6):
            source.spark(
                f"INSERT INTO db.t SELECT id, id % 3 FROM range({step * 30}, {step * 30 + 30})",
                f"DELETE FROM db.t WHERE id % 7 = {step}",
                "CALL system.rewrite_data_files(table => 'db.t', "
                "options => map('min-input-files', '2'))",
                f"CALL system.expire_snapshots('db.t', TIMESTAMP '2999-01-01', {1 + step})",
            )
        source.spark("DELETE FROM db.t WHERE id % 7 = 6 AND id > 100")
        process.terminate()
        assert process.wait() == 130
        reader.join()
    rounds.pop()
    assert not [each for each in rounds if each["error"]]
    for key in ("snapshots_added", "snapshots_dropped", "files_deleted"):
        assert sum(bool(each[key]) for each in rounds) >= 2

    icetow("migrate", source / "db.t", target / "db.t", "--prune=0s")
    icetow("verify", source / "db.t", target / "db.t", "--history")
    history = "SELECT snapshot_id, parent_id, committed_at, operation FROM db.t.snapshots"
    snapshots = sort_rows(source.spark(history))
    everything = " UNION ALL ".join(
        f"SELECT {each[0]}, * FROM db.t VERSION AS OF {each[0]}" for each in snapshots
    )
    rows = sort_rows(source.spark(everything))
    shutil.rmtree(source.warehouse)
    assert len(snapshots) == 7
    assert sort_rows(target.spark(history)) == snapshots
    assert sort_rows(target.spark(everything)) == rows
