"""`migrate`, `sync` and `verify` on namespaces and globs."""

import signal

import pytest

from support.copying import wait_for
from support.lake import fingerprint

NAMES = ["events_1", "events_2", "my orders", "users", "visits"]
moves = pytest.mark.parametrize("command", ["sync", "migrate"])


@pytest.fixture
def there(new_lake):
    return new_lake()


@pytest.fixture
def here(lake):
    for count, name in enumerate(NAMES, 1):
        lake.create(f"db.{name}", {"id": list(range(count))})
    return lake


def results(report):
    return {row["table"].split(".")[-1].strip("`"): row["result"] for row in report["tables"]}


def tables(lake, space="db"):
    return sorted(name for _, name in lake.catalog.list_tables(space))


@moves
def test_a_namespace_moves_and_is_then_up_to_date(icetow, here, there, command):
    preview = icetow.json(command, here / "db", there / "copy", "--dry-run")
    assert results(preview) == dict.fromkeys(NAMES, "planned")
    assert not fingerprint(there.warehouse)

    report = icetow.json(command, here / "db", there / "copy")
    assert results(report) == dict.fromkeys(NAMES, "done")
    assert report["changed"] is True
    assert report["rows_added" if command == "sync" else "rows_copied"] == 15
    for name in NAMES:
        assert there.rows(f"copy.{name}") == here.rows(f"db.{name}")

    here.append("db.users", {"id": [9]})
    lines = icetow(command, "db", there / "copy").out.splitlines()
    assert sum("unchanged" in line for line in lines) == 4
    assert any("copy.users" in line and "done" in line for line in lines)
    assert icetow.json(command, "db", there / "copy")["changed"] is False
    history = ["--history"] * (command == "migrate")
    assert icetow.json("verify", "db", there / "copy", *history)["equal"] is True


@moves
def test_a_glob_selects_and_the_location_is_a_parent(icetow, here, there, command, tmp_path):
    icetow(command, "db.events_?", there.name, "--location", tmp_path / "parent")
    assert tables(there) == NAMES[:2]
    assert [there.folder(f"db.{name}") for name in NAMES[:2]] == [
        tmp_path / "parent" / name for name in NAMES[:2]
    ]
    assert results(icetow.json(command, "db.u*", there / "db.*")) == {"users": "done"}


@moves
def test_a_failure_stops_no_other_table(icetow, here, there, command):
    [unreadable] = here.data_files("db.events_2")
    unreadable.write_bytes(b"damaged")
    for manifest in here.folder("db.events_1").glob("metadata/*.avro"):
        manifest.unlink()

    assert " of 5 " in icetow(command, "db", there / "db", "--dry-run", code=1).out
    failure = icetow(command, "db", there / "db", "--json", code=1).json
    expected = dict.fromkeys(NAMES, "done") | dict.fromkeys(NAMES[:2], "failed")
    assert results(failure["result"]) == expected
    assert unreadable.name in failure["result"]["tables"][1]["error"]
    assert tables(there) == NAMES[2:]


def test_sync_keeps_its_guards_for_each_table(icetow, here, there):
    icetow("sync", "db", there / "db")
    here.table("db.users").overwrite(here.table("db.users").scan(limit=1).to_arrow())
    here.append("db.visits", {"id": [9]})
    failure = icetow("sync", "db", there / "db", "--json", code=3).json
    assert (results(failure["result"])["visits"], len(there.rows("db.users"))) == ("done", 4)

    icetow("sync", "db", there / "db", "--allow-shrink", code=2)
    report = icetow.json("sync", "db", there / "db", "--allow-shrink", "--yes")
    assert len(there.rows("db.users")) == 1
    icetow.undo(report["tables"][3])
    assert len(there.rows("db.users")) == 4


def test_one_operation_id_covers_every_table(icetow, here, there):
    icetow("sync", "db.e*", there / "db", "--operation-id", "once")
    here.append("db.events_1", {"id": [9]})
    report = icetow.json("sync", "db", there / "db", "--operation-id", "once")
    assert list(results(report).values()) == ["unchanged"] * 2 + ["done"] * 3


def test_verify_names_each_table_that_differs_or_is_missing(icetow, here, there):
    icetow("sync", "db.[e-u]*", there / "db")
    there.append("db.users", {"id": [9]})
    there.create("db.extra", {"id": [1]})
    report = icetow("verify", "db", there / "db", "--json", code=1).json
    assert report["equal"] is False
    assert list(results(report).values()) == ["equal"] * 3 + ["different", "failed"]
    assert any("extra has no counterpart" in note for note in report["notes"])
    assert icetow.json("verify", "db.events*", there / "db")["rows_b"] == 3


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("db.x* THERE.db", 4, "no Iceberg table"),
        ("empty THERE.db", 4, "no Iceberg table"),
        ("d*.users THERE.db", 2, "one namespace"),
        ("db.u* THERE.db.users", 2, "looks like a table"),
        ("db THERE.db.u*", 2, "keep their names"),
        ("db ./folder", 2, "--location"),
        ("db mistyped.db", 4, "no catalog 'mistyped'"),
        ("db THERE.db --snapshot 1", 2, "for one table"),
    ],
)
def test_mistakes_change_nothing(icetow, lake, there, line, code, message):
    lake.create("db.users", {"id": [1]})
    lake.catalog.create_namespace("empty")
    assert message in icetow("sync", *line.replace("THERE", there.name).split(), code=code).err
    assert not fingerprint(there.warehouse)


@moves
def test_tables_run_side_by_side_and_an_interruption_accounts_for_each(
    icetow, here, there, command
):
    options = "--bwlimit", "1", "--json"
    with icetow.start(command, "db", there / "db", *options) as process:
        wait_for(lambda: len({f.parent for f in there.warehouse.rglob(".icetow-*")}) > 1)
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate()
    assert process.returncode == 130
    assert all(name in out for name in NAMES)
    assert '"interrupted"' in out.partition('"tables"')[2]
    icetow(command, "db", there / "db")
    icetow("verify", "db", there / "db")


@moves
@pytest.mark.parametrize("kind", ["hadoop", "postgres", "glue", "rest", "hive"])
def test_tables_create_their_namespace_together(icetow, lake, new_site, kind, command):
    site = new_site(kind)
    for name in "abcde":
        lake.create(f"db.{name}", {"id": [ord(name)]})
    icetow(command, "db", site / site.db)
    assert [site.ids(f"{site.db}.{name}") for name in "abcde"] == [[ord(n)] for n in "abcde"]
    assert len(icetow.json("verify", site / site.db, "db")["tables"]) == 5


@pytest.mark.full
@pytest.mark.parametrize("kind", ["hive", "rest"])
def test_views_stay_behind(icetow, lake, new_site, kind):
    site = new_site(kind)
    name = site.new_table([1])
    site.spark(f"CREATE VIEW {site.db}.a_view AS SELECT 1 AS id")
    report = icetow.json("sync", site / site.db, "db")
    assert results(report) == {name.partition(".")[2]: "done"}


@moves
@pytest.mark.parametrize("linked", [False, True])
def test_no_table_is_written_inside_another_source(icetow, here, there, command, linked, tmp_path):
    inside = here.folder("db.users")
    if linked:
        (tmp_path / "link").symlink_to(inside)
        inside = tmp_path / "link"
    before = fingerprint(here.warehouse)
    error = icetow(command, "db", there / "db", "--location", inside, code=1).err
    assert fingerprint(here.warehouse) == before
    assert "nothing was changed" in error


def test_no_map_leads_into_another_source(icetow, here, there):
    rule = f"/elsewhere={here.folder('db.users')}/more"
    assert "lies in" in icetow("migrate", "db", there / "db", "--map", rule, code=1).err
    assert not fingerprint(there.warehouse)


def test_spark_applications_share_the_bandwidth_limit(icetow, here, there, tmp_path):
    submit = tmp_path / "spark-submit"
    submit.write_text(f'#!/bin/sh\ngrep -o "bwlimit=[0-9]*K" "$6" >> {tmp_path}/limits\nexit 1\n')
    submit.chmod(0o755)
    options = "--engine", "spark", "--spark-submit", submit, "--bwlimit", "4M", "--jobs", 4
    icetow("migrate", "db", there / "db", *options, code=1)
    assert (tmp_path / "limits").read_text().split() == ["bwlimit=1024K"] * len(NAMES)
