"""The manual's own commands, as a reader would type them."""

import json
import re
import shlex
import shutil
import subprocess

import pytest

from support.sites import hive_on
from support.terminal import Terminal
from support.tools import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
UNITS = ROOT / "examples/systemd"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def follow(icetow, page):
    """Runs every shell block in one terminal, agrees to each question, and returns the screen."""
    script = "".join(blocks(ROOT / "docs" / page, "sh"))
    with Terminal(icetow, "-ec", script, program="bash") as terminal:
        assert terminal.finish(answer="y") == 0, terminal.screen
    return terminal.screen.replace("\r\n", "\n")


def logs(icetow, home):
    icetow.add_catalog("home", home.properties)
    icetow(
        "sql",
        input="""CREATE NAMESPACE home.logs;
        CREATE TABLE home.logs.syslog (host string, dt date) USING iceberg PARTITIONED BY (dt);
        INSERT INTO home.logs.syslog VALUES
            ('web1', DATE '2026-08-18'), ('web2', DATE '2026-08-18'),
            ('web1', current_date - 1);""",
    )


@pytest.mark.usefixtures("hadoop_conf")
def test_the_guide_to_restoring(icetow, new_site, hdfs):
    home, aws = hive_on(new_site, hdfs), new_site("glue")
    icetow.add_catalog("aws", aws.properties)
    logs(icetow, home)
    try:
        screen = follow(icetow, "restoring.md")
        assert "they differ" in screen
        assert screen.count("Restored 2 rows") == 2
        assert [host for host, _ in aws.rows("logs.syslog")] == ["web1", "web1", "web2"]
    finally:
        icetow("sql", input="DROP NAMESPACE home.logs CASCADE; DROP NAMESPACE aws.logs CASCADE")


def test_the_guide_to_loading(icetow, s3_server):
    icetow.env.update(s3_server.variables)
    body = b"flight no.,period (start),year\nNW103,2015.3.29,2015\n"
    s3_server.write("s3://lake/schedules/2015-summer.csv", body)

    assert blocks(ROOT / "docs/loading.md", "text")[0] in follow(icetow, "loading.md")
    assert icetow("count", "air.flights").out == "4\n"
    history = [each["operation"] for each in icetow.json("snapshots", "air.flights")]
    assert history == ["replace", "overwrite"]


def test_the_guide_to_migrating(icetow, new_lake):
    old, new = new_lake(), new_lake()
    icetow.add_catalog("old", old.properties)
    icetow.add_catalog("new", new.properties)
    icetow(
        "sql",
        input="""CREATE TABLE old.demo.orders (id bigint, name string, amount int, dt string)
            USING iceberg PARTITIONED BY (dt);
        INSERT INTO old.demo.orders VALUES (1, 'alice', 10, '2026-06-29');""",
    )
    follow(icetow, "migrating.md")
    for name in ("old.demo.orders", "new.demo.orders", "new.demo.moved", "new.demo.revived"):
        assert icetow("scan", name, "--format=csv").out.count("2026") == 2


def run_unit(icetow, name):
    """As systemd would start it."""
    text = (UNITS / f"icetow-{name}.service").read_text().replace("%h", str(icetow.home))
    command = shlex.split(re.search("^ExecStart=(.*)", text, re.MULTILINE)[1])
    done = subprocess.run(command, env=icetow.env, capture_output=True, text=True)
    return done, json.loads((icetow.home / f".local/state/icetow/{name}.json").read_text())


def test_the_timers_are_quiet_and_leave_a_summary(icetow, new_lake):
    (icetow.home / ".local/bin").mkdir(parents=True)
    shutil.copy(UNITS / "icetow-report", icetow.home / ".local/bin")
    icetow.add_catalog("aws", new_lake().properties)
    logs(icetow, new_lake())

    done, summary = run_unit(icetow, "sync")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert summary["rows_added"] == 1
    shown = json.loads(blocks(ROOT / "docs/unattended.md", "json")[0])
    assert shown.keys() - summary.keys() == {"..."}
    done, summary = run_unit(icetow, "expire")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert [each["table"] for each in summary["tables"]] == ["aws.logs.syslog"]

    icetow("sql", "-e", "DELETE FROM home.logs.syslog")
    done, summary = run_unit(icetow, "sync")
    assert (done.returncode, summary["error"]) == (3, "too_few_rows")
    assert summary["message"] in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_uses_commands_and_options_that_exist(icetow, page):
    script = "".join(blocks(page, "sh")).replace("\\\n", " ")
    for command, rest in re.findall(r"(?:^|[ (])icetow ([a-z][a-z-]*)([^\n|&#)]*)", script, re.M):
        known = icetow("help", command).out if command != "help" else "--man"
        for option in re.findall(r" (--[a-z-]+)", rest):
            assert re.search(rf"{option}\b", known), f"{command} has no {option}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
