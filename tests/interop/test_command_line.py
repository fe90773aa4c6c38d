"""What all commands share: help, mistakes, JSON, asking, signals and pipes."""

import json
import os
import re
import shlex
import signal
import subprocess

import pytest

from servers.gateway import Reply
from support.terminal import Terminal


def command_names(icetow):
    return re.findall(r"^  ([a-z-]+)  +[A-Z]", icetow("--help").out, re.MULTILINE)


@pytest.fixture
def first(lake):
    """The first of db.t's two snapshots."""
    snapshot = lake.create("db.t", {"id": [1]}).current_snapshot().snapshot_id
    lake.append("db.t", {"id": [2]})
    return snapshot


def test_every_command_has_help_with_examples(icetow):
    names = command_names(icetow)
    assert {"create", "ls", "rollback"} <= set(names)
    for name in names:
        text = icetow(name, "--help").out
        assert text == icetow("help", name).out
        assert text.startswith(f"Usage: icetow {name}")
        prose, examples = text.split("Examples:")
        assert max(map(len, prose.splitlines())) <= 80, name
        assert "    icetow" in examples


def test_examples_use_only_options_that_exist(icetow):
    for name in set(command_names(icetow)) - {"sql"}:
        prose, examples = icetow(name, "--help").out.split("Examples:")
        for line in re.findall(rf"^    icetow {name} .*", examples, re.MULTILINE):
            for option in (word for word in shlex.split(line) if word.startswith("--")):
                assert re.search(rf"^  (-., )?{option}\b", prose, re.MULTILINE), line


def test_no_arguments_is_a_mistake_that_shows_the_commands(icetow):
    result = icetow(code=2)
    assert (result.out, result.err) == ("", icetow("--help").out)
    assert re.fullmatch(r"icetow \d+\.\d+\.\d+\n", icetow("--version").out)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("snapshto db.t", "did you mean 'snapshots'?"),
        ("list", "did you mean 'ls'?"),
        ("frobnicate", "there is no command 'frobnicate'\n"),
        ("files db.t --wehre x", "did you mean --where?"),
        ("rollback db.t --ref a --dry", "did you mean --dry-run?"),
        ("describe", "TABLE is missing"),
        ("describe ''", "TABLE is empty"),
        ("files db.t --where id = 1", "quote a value that has spaces"),
        ("files db.t --where", "--where needs a value"),
        ("files db.t --where --json", "--where needs a value"),
        ("files db.t --where a=1 --where b=2", "--where is given twice"),
        ("rollback db.t --ref a --yes=no", "--yes takes no value"),
        ("files db.t --ref a --snapshot 1", "only one of"),
        ("ls --memory 512", "with its unit"),
        ("ls --memory 1e9", "takes a size"),
        ("ls --memory 99999999999T", "takes a size"),
        ("ls --format xml", "not 'xml'"),
        ("ls --format csv --json", "either --json or --format csv"),
        ("ls -o out.txt", "add --format"),
        ("create db.t --schema 'a int' --format-version two", "whole number"),
        ("--where x files db.t", "name must come before --where"),
    ],
)
def test_mistakes_are_explained(icetow, line, message):
    assert message in icetow(*shlex.split(line), code=2).err


def test_options_go_before_or_after_and_take_an_equals_sign(icetow, new_lake):
    lake = new_lake()
    lake.create("db.t", {"id": [1]})
    before = icetow("--catalog", lake.name, "--json", "describe", "db.t").json
    after = icetow("describe", f"--catalog={lake.name}", "--memory=1.5GiB", "--json", "--", "db.t")
    assert before == after.json
    assert before["table"] == lake / "db.t"


def test_errors_are_json_when_asked(icetow, lake):
    missing = icetow.json("describe", "db.absent", code=4)
    assert (missing["error"], missing["exit_code"]) == ("not_found", 4)
    assert "db.absent" in missing["message"]
    assert icetow.json("describe", "--nonsense", code=2)["error"] == "usage"


def test_mistyped_options_do_not_echo_secrets(icetow):
    for line in ("ls --cnof=password=hunter2", "describe db.t --conf a.token= hunter2"):
        result = icetow(*line.split(), "--json", code=2)
        assert "hunter2" not in result.out + result.err


def test_control_characters_never_reach_the_terminal(icetow, lake):
    evil = "\x1b]0;owned\x07\x9b\u202e\n"
    lake.create("db.t", {"a" + evil: [1], "day": [evil]}, "day", properties={evil: evil})
    results = [icetow(command, "db.t") for command in ("describe", "partitions", "files")]
    results += [icetow("describe", f"db.`{evil}`", code=None), icetow(evil, code=2)]
    for result in results:
        assert not re.search("[\x1b\x07\x9b\u202e]", result.out + result.err)
    assert r"\x1b]0;owned\x07\u009b\u202e\n" in results[0].out
    assert icetow.json("describe", "db.t")["columns"][0]["name"] == "a" + evil


def test_without_a_terminal_a_removal_needs_yes(icetow, lake, first):
    result = icetow("rollback", "db.t", "--snapshot", first, "--json", input="y\n", code=2)
    assert "Will roll" in result.err and "add --yes" in result.err
    assert result.json["error"] == "not_confirmed"
    assert lake.rows("db.t") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("keys", "code", "rows"),
    [("y\n", 0, 1), ("YES\n", 0, 1), ("\n", 2, 2), ("yes but no\n", 2, 2), ("\x04", 2, 2)],
)
def test_a_terminal_is_asked(icetow, lake, first, keys, code, rows):
    with Terminal(icetow, "rollback", "db.t", "--snapshot", first) as terminal:
        terminal.wait_for("Go ahead? [y/N]")
        terminal.type(keys)
        assert terminal.finish() == code
    assert len(lake.rows("db.t")) == rows


def test_an_interruption_exits_with_130(icetow, lake, first):
    with Terminal(icetow, "rollback", "db.t", "--snapshot", first) as terminal:
        terminal.wait_for("Go ahead?")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.finish() == 130
    assert len(lake.rows("db.t")) == 2


def test_the_undo_command_survives_a_shell_and_keeps_the_catalog(icetow, tmp_path):
    from pyiceberg.catalog.sql import SqlCatalog

    folder = tmp_path / "it's $HOME"
    folder.mkdir()
    catalog = SqlCatalog("odd", uri=f"sqlite:///{folder}/c.db", warehouse=f"file://{tmp_path}")
    settings = {"type": "jdbc", "uri": f"jdbc:sqlite:{folder}/c.db", "warehouse": tmp_path}
    flags = [f"--conf=spark.sql.catalog.odd.{key}={value}" for key, value in settings.items()]
    icetow("create", "odd.db.`a b;c`", "--schema", "id bigint", *flags)
    table = catalog.load_table(("db", "a b;c"))
    for _ in range(2):
        table.append(table.schema().as_arrow().empty_table())
    first, second = (each.snapshot_id for each in table.snapshots())

    report = icetow.json("rollback", "odd.db.`a b;c`", "--snapshot", first, "--yes", *flags)
    subprocess.run(["sh", "-c", report["undo"] + " --yes"], env=icetow.env, check=True)
    assert table.refresh().current_snapshot().snapshot_id == second


def test_the_undo_command_masks_secrets(icetow, lake, first):
    secret = f"spark.sql.catalog.{lake.name}.s3.secret-access-key=hunter2"
    result = icetow("rollback", "db.t", "--snapshot", first, "--yes", "--conf", secret)
    assert "s3.secret-access-key=" in result.out and "hunter2" not in result.out + result.err
    assert "put them back" in result.err


@pytest.mark.parametrize("command", ["describe", "snapshots"])
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(icetow, first, command):
    reader, writer = os.pipe()
    os.close(reader)
    assert icetow(command, "db.t", stdout=writer).err == ""
    os.close(writer)
    with open("/dev/full", "w") as full:
        assert "No space left" in icetow(command, "db.t", stdout=full, code=1).err


def test_failing_to_print_does_not_hide_a_commit(icetow, lake, first):
    with open("/dev/full", "w") as full:
        result = icetow("rollback", "db.t", "--snapshot", first, "--yes", stdout=full)
    assert "the change itself was made" in result.err
    assert lake.rows("db.t") == [(1,)]


def test_rows_go_to_a_file_in_the_format_of_its_name(icetow, lake, first, tmp_path):
    import pyarrow.csv
    import pyarrow.parquet

    for name in ("out.csv", "out.parquet", "out.jsonl"):
        assert icetow.json("snapshots", "db.t", "-o", tmp_path / name)["rows"] == 2
    assert pyarrow.csv.read_csv(tmp_path / "out.csv")["total_rows"].to_pylist() == [1, 2]
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet")["total_rows"].to_pylist() == [1, 2]
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in lines] == icetow.json("snapshots", "db.t")


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("icetow ro", ["rollback"]),
        ("icetow --catalog x descr", ["describe"]),
        ("icetow rollback db.t --if", ["--if-current"]),
        ("icetow describe d", ["db."]),
        ("icetow describe --snapshot 1 db.", ["db.t", "db.inner."]),
        ("icetow create db.new --like db.inner.", ["db.inner.u"]),
        ("icetow register db.new ", []),
        ("icetow files db.t --where ", []),
    ],
)
def test_bash_completes_commands_options_and_plain_names(icetow, lake, line, offers):
    for name in ("db.t", "db.inner.u", "db.$(evil)"):
        lake.create(name, {"id": [1]})
    script = """source <(icetow completion bash)
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _icetow; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, "bash", *line.split(" ")]
    result = subprocess.run(command, env=icetow.env, capture_output=True, text=True, check=True)
    assert result.stdout.split() == offers


def test_the_man_page_has_every_command(icetow):
    page = icetow("help", "--man").out.replace("\\-", "-").replace("\\&", "")
    assert re.findall(r"^\.SS icetow (\S+)", page, re.MULTILINE) == command_names(icetow)


@pytest.mark.parametrize("landed", [True, False])
def test_the_printed_rerun_applies_a_doubtful_commit_once(
    icetow, new_site, rest_server, new_gateway, landed
):
    site, gateway = new_site("rest"), new_gateway(rest_server.uri)
    name = f"{site.db}.t"
    site.configure({"uri": gateway.url})
    icetow("create", site / name, "--schema", "id bigint")
    (icetow.home / "-it's here.csv").write_text("id\n1\n")

    gateway.answer = lambda request: Reply(504) if request.method == "POST" else None
    failure = icetow("load", "--json", "--", site / name, "-it's here.csv", code=6).json
    if landed:
        gateway.forward([each for each in gateway.requests if each.method == "POST"][-1])
    gateway.answer = lambda request: None
    subprocess.run(["sh", "-c", failure["rerun"]], env=icetow.env, cwd=icetow.home, check=True)
    assert site.rows(name) == [(1,)]


def test_progress_shows_on_a_terminal_only_and_ctrl_c_stops_the_copy(icetow, lake):
    lake.create("db.t", {"noise": [os.urandom(500_000) for _ in range(4)]})
    with Terminal(icetow, "migrate", "db.t", "db.copy", "--bwlimit", "100K") as terminal:
        terminal.wait_for(" left")
        assert re.search(r"\d+%, .* of 1\.9 MiB, [\d.]+ KiB/s, \d+:\d\d left", terminal.screen)
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.finish() == 130
    assert not lake.catalog.table_exists("db.copy")
    assert icetow("migrate", "db.t", "db.copy", "--bwlimit", "3M").err == ""


@pytest.mark.parametrize(
    ("columns", "line"),
    [(40, r"copying \d+%, [\d.]+ KiB/s, \d:\d\d left"), (16, r"\d+%, \d:\d\d left")],
)
def test_a_narrow_window_keeps_the_time_left(icetow, lake, columns, line):
    lake.create("db.t", {"noise": [os.urandom(500_000) for _ in range(4)]})
    command = ["migrate", "db.t", "db.copy", "--bwlimit", "100K"]
    with Terminal(icetow, *command, columns=columns) as terminal:
        terminal.wait_for(" left\033[K")
        assert re.search(f"\r{line}\033", terminal.screen)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("scan shop.order", "did you mean local.shop.orders?"),
        ("count shpo.orders", "did you mean local.shop.orders?"),
        ("describe SHOP.ORDERS", "did you mean local.shop.orders?"),
        ("scan shop.customers", "'icetow ls local -r'"),
        ("load day.csv shop.orders", "day.csv is a file here"),
    ],
)
def test_a_mistyped_table_gets_a_hint(icetow, line, hint):
    icetow("create", "shop.orders", "--schema", "id int")
    (icetow.home / "day.csv").write_text("id\n1\n")
    assert hint in icetow(*line.split(), code=4).err


def test_listing_a_table_points_to_describe(icetow):
    icetow("create", "shop.orders", "--schema", "id int")
    assert "icetow describe" in icetow("ls", "shop.orders", code=2).err
