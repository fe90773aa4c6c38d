"""`copy`: plans, shards and status files."""

import gzip
import os
import random
import subprocess
from types import SimpleNamespace

import pytest

from support.copying import (
    contents,
    copy_with_hadoop,
    make_files,
    read_status,
    wait_for,
    write_plan,
)
from support.tools import install_packages


@pytest.fixture
def job(tmp_path):
    source, target = tmp_path / "from", tmp_path / "to"
    files = make_files(source, [0, 1, 300_000, *range(100, 3000, 100)])
    plan = write_plan(tmp_path / "plan", files, source, target)
    return SimpleNamespace(
        source=source, target=target, files=files, plan=plan, status=tmp_path / "status"
    )


def outcomes(job):
    return [row[2] for row in read_status(job.status)]


def test_a_plan_is_copied_once(icetow, job):
    preview = icetow.json("copy", job.plan, "--dry-run", "--status", job.status)
    assert not job.target.exists()
    assert not job.status.exists()

    result = icetow.json("copy", job.plan, "--status", job.status)
    assert contents(job.target) == contents(job.source)
    sizes = [file.stat().st_size for file in job.files]
    for report in preview, result:
        assert (report["files_copied"], report["bytes_copied"]) == (len(sizes), sum(sizes))
    assert read_status(job.status) == [
        [*line.split(","), "SUCCESS", str(size), str(size), ""]
        for line, size in zip(job.plan.read_text().splitlines(), sizes, strict=True)
    ]

    again = icetow.json("copy", job.plan, "--status", job.status)
    assert (again["files_copied"], again["files_already_there"]) == (0, len(sizes))
    assert set(outcomes(job)) == {"SKIPPED"}


def test_failed_lines_stop_no_others_and_replace_nothing(icetow, job):
    icetow("copy", job.plan)
    longer, changed, folder, lost, absent = (
        job.target / file.relative_to(job.source) for file in job.files[1:6]
    )
    longer.write_bytes(b"longer")
    changed.write_bytes(bytes([changed.read_bytes()[0] ^ 1]) + changed.read_bytes()[1:])
    for path in folder, lost, absent, job.files[4]:
        path.unlink()
    folder.mkdir()
    before = contents(job.target)

    result = icetow("copy", job.plan, "--status", job.status, "--json", code=1).json
    assert (result["result"]["files_failed"], result["result"]["files_copied"]) == (4, 1)
    rows = read_status(job.status)
    causes = ["with 6 bytes", "other content", "is a folder", "No such file"]
    for row, cause in zip(rows[1:5], causes, strict=True):
        assert row[2:5] == ["FAILED", "-1", "-1"]
        assert cause in row[5]
    assert absent.read_bytes() == job.files[5].read_bytes()
    absent.unlink()
    assert contents(job.target) == before


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "unended": lambda text: text.strip().encode(),
    "comments": lambda text: text.replace("\n", "\n\n  # a,b,c\n \t\n").encode(),
    "spaces": lambda text: text.replace(",", " ,\t").replace("\n", " \n ").encode(),
    "quotes": lambda text: ('"' + text.replace(",", '","').replace("\n", '"\n"'))[:-1].encode(),
    "uris": lambda text: text.replace(",", ",file:").replace("\n/", "\nfile:///").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_plans_are_read_as_they_are_saved(icetow, job, form):
    job.plan.write_bytes(FORMS[form](job.plan.read_text()))
    assert icetow.json("copy", job.plan)["files_copied"] == len(job.files)
    assert contents(job.target) == contents(job.source)


def test_a_plan_may_be_piped_or_a_folder_of_parts(icetow, job, tmp_path):
    lines = job.plan.read_text().splitlines(keepends=True)
    assert icetow.json("copy", "-", input="".join(lines[:5]))["files_copied"] == 5
    parts = tmp_path / "parts"
    (parts / "_temporary").mkdir(parents=True)
    (parts / "part-00000.csv").write_text("".join(lines[:10]).strip())
    (parts / "part-00001.csv").write_text("".join(lines[10:]))
    (parts / ".part-00000.csv.crc").write_bytes(b"crc\0")
    assert "not finished" in icetow("copy", parts, code=1).err
    (parts / "_temporary").rmdir()
    assert icetow.json("copy", parts)["lines"] == len(lines)
    assert contents(job.target) == contents(job.source)
    assert "no plan at" in icetow("copy", tmp_path / "nothing", code=1).err


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a,b/c,d #?%20 é", "{0},{1}"),
        ("a,/b", "{0},file:{1}"),
        ("a,/b", '"{0}","{1}"'),
        ('$(a)`b`;"c', "{0},{1}"),
    ],
)
def test_names_stay_as_they_are(icetow, tmp_path, name, line):
    source, target = tmp_path / "from" / name, tmp_path / "to" / name
    source.parent.mkdir(parents=True)
    source.write_text("content")
    icetow("copy", "-", input=line.format(source, target))
    assert contents(tmp_path / "to") == {name: b"content"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{a}", "no comma"),
        ("{a},", "target is empty"),
        (",{new}", "source is empty"),
        ("source,target", "neither a URI nor an absolute path"),
        ("{a},{new},100", "third column"),
        ("{a},{new},{new}2", "more than one comma"),
        ('"{a},{new}', "closing quote"),
        ('{a},"{new}",1', "closing quote"),
        ("{a},{new}/", "names a folder"),
        ("{a},{new}/../x", "holds `..`"),
        ("{a},{new}\tx", "control character"),
        ("{a},{new}\0x", "zero byte"),
        ("{a},{new}\udce9", "not UTF-8"),
        pytest.param("{a},{new}" + "x" * 400_000, "bytes long", id="long"),
        ("{a},gopher://host/x", "scheme"),
        ("s3://key:hunter2@bucket/x,{new}", "key and secret"),
        ("{a},file://{a}", "onto itself"),
        ("{new},file://{b}", "gets another source on line 1"),
        ("{b},{new}", "is the target of line 1"),
        ("{new},{a}", "is the source of line 1"),
    ],
)
def test_a_malformed_line_is_named_before_anything_is_copied(icetow, job, line, message):
    lines = job.plan.read_text().splitlines()
    a, b = lines[0].split(",")
    lines[7:7] = ["# a comment", "", line.format(a=a, b=b, new=job.target / "new")]
    if "onto itself" in message:
        del lines[0]
        lines.insert(0, "#")
    job.plan.write_text("\r\n".join(lines), errors="surrogateescape")
    error = icetow("copy", job.plan, "--status", job.status, code=1).err
    assert "line 10: " in error
    assert message in error
    assert "hunter2" not in error
    assert not job.target.exists()


def test_the_status_replaces_neither_the_plan_nor_its_files(icetow, job):
    before = contents(job.plan.parent)
    icetow("copy", job.plan, "--status", job.plan, code=2)
    icetow("copy", job.plan, "--status", job.source, code=2)
    icetow("copy", job.plan, "--status", job.files[3], code=1)
    os.mkfifo(job.status)
    assert "plain file" in icetow("copy", job.plan, "--status", job.status, code=2).err
    assert job.status.is_fifo()
    assert contents(job.plan.parent) == before


def test_shards_are_even_and_cover_each_line_once(icetow, tmp_path):
    sizes = [random.randrange(20_000) for _ in range(100)] + [150_000, 100_000]
    files = make_files(tmp_path / "from", sizes)
    plan = write_plan(tmp_path / "plan", files + files[:9], tmp_path / "from", tmp_path / "to")
    reports, rows = [], []
    for shard in 3, 1, 4, 2:
        status = tmp_path / f"status{shard}"
        options = "--shard", f"{shard}/4", "--status", status, "--jobs", shard
        reports.append(icetow.json("copy", plan, *options))
        rows += read_status(status)
    assert sorted(f"{row[0]},{row[1]}" for row in rows) == sorted(plan.read_text().splitlines())
    assert sum(row[2] == "SKIPPED" for row in rows) == 9
    assert contents(tmp_path / "to") == contents(tmp_path / "from")
    copied = [report["bytes_copied"] for report in reports]
    assert max(copied) - min(copied) < 20_000
    assert len({report["split"] for report in reports}) == 1
    assert icetow.json("copy", plan, "--shard", "500/500")["lines"] == 0


@pytest.fixture
def versions(job):
    """Puts a table's metadata first in the plan, and in no order."""
    names = ["version-hint.text", "v10.metadata.json.gz", "v2.metadata.json", "v9.gz.metadata.json"]
    (job.source / "metadata").mkdir()
    files = [job.source / "metadata" / name for name in names]
    for file in files:
        file.write_text(file.name)
    write_plan(job.plan, files + job.files, job.source, job.target)
    return [job.target / "metadata" / name for name in names]


def test_a_failed_line_holds_the_metadata_back(icetow, job, versions):
    content = job.files[3].read_bytes()
    job.files[3].unlink()
    icetow("copy", job.plan, "--status", job.status, code=1)
    assert not any(file.exists() for file in versions)
    for row in read_status(job.status)[:4]:
        assert row[2] == "FAILED"
        assert "held back because line 8 failed" in row[5]

    job.files[3].write_bytes(content)
    assert icetow.json("copy", job.plan)["files_copied"] == 5
    assert contents(job.target) == contents(job.source)


def test_metadata_appears_last_and_in_the_order_of_its_versions(icetow, job, versions):
    hint, v10, v2, v9 = versions
    for file in v2, v9, v10, hint:
        (job.source / "metadata" / file.name).write_bytes(bytes(400_000))
    icetow("copy", job.plan, "--jobs", 1)
    last_data = max(file.stat().st_ctime_ns for file in job.target.rglob("*.parquet"))
    times = [last_data, *(file.stat().st_ctime_ns for file in (v2, v9, v10, hint))]
    assert times == sorted(times)


def test_another_history_holds_the_metadata_back_and_a_stale_hint_does_not(icetow, job, versions):
    hint, v10, v2, v9 = versions
    hint.parent.mkdir(parents=True)
    hint.write_text("1")
    v9.write_text("another commit")
    icetow("copy", job.plan, code=1)
    assert not v2.exists()
    assert not v10.exists()
    v9.unlink()
    icetow("copy", job.plan, "--status", job.status, code=1)
    assert outcomes(job)[:4] == ["FAILED", "SUCCESS", "SUCCESS", "SUCCESS"]


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1)])
def test_the_shard_that_ends_last_copies_the_metadata(icetow, job, versions, order):
    job.plan.write_text(job.plan.read_text() * 2)
    for shard in order[:2]:
        report = icetow.json("copy", job.plan, "--shard", f"{shard}/3", "--status", job.status)
        assert not any(file.exists() for file in versions)
        assert report["files_held_back"] == outcomes(job).count("HELD") == 8
    assert icetow.json("copy", job.plan, "--shard", f"{order[2]}/3")["files_held_back"] == 0
    assert contents(job.target) == contents(job.source)


def test_executors_are_given_no_metadata(icetow, job, versions, tmp_path):
    submit = tmp_path / "spark-submit"
    submit.write_text(f'#!/bin/sh\ncat "$(dirname "$5")"/plan-* > {tmp_path}/given\nexit 1\n')
    submit.chmod(0o755)
    icetow("copy", job.plan, "--engine", "spark", "--spark-submit", submit, code=1)
    assert len((tmp_path / "given").read_text().splitlines()) == len(job.files)
    assert not any(file.exists() for file in versions)


def test_a_source_that_vanishes_between_shards_fails_the_later_ones(icetow, job):
    first = icetow.json("copy", job.plan, "--shard", "1/3")
    job.files[2].unlink()
    for shard in "2/3", "3/3":
        failure = icetow("copy", job.plan, "--shard", shard, "--json", code=1).json
        assert failure["result"]["split"] != first["split"]


@pytest.mark.parametrize("shard", ["0/2", "3/2", "0/0", "1", "1/", "-1/2", "1/2x", "1/99999999999"])
def test_wrong_shards_are_refused(icetow, job, shard):
    assert "I/N" in icetow("copy", job.plan, f"--shard={shard}", code=2).err


def test_a_killed_shard_leaves_only_whole_files_and_is_finished_by_a_rerun(icetow, tmp_path):
    source, target, status = tmp_path / "from", tmp_path / "to", tmp_path / "status"
    plan = write_plan(tmp_path / "plan", make_files(source, [200_000] * 40), source, target)
    status.write_text("of an earlier run")
    options = "--shard", "1/2", "--status", status
    with icetow.start("copy", plan, *options, "--jobs", 2, "--bwlimit", "1M") as process:
        wait_for(lambda: contents(target) and list(target.rglob(".icetow-*")))
        process.kill()
    assert 0 < len(contents(target)) < 20
    assert contents(target).items() <= contents(source).items()
    assert not status.exists()
    assert icetow.json("copy", plan, *options)["files_already_there"] > 0
    icetow("copy", plan, "--shard", "2/2")
    assert contents(target) == contents(source)


def test_plans_and_files_may_lie_on_hdfs_and_s3(icetow, job, hdfs, hadoop_conf, s3_server):
    icetow.add_catalog("bucket", {"type": "hadoop", **s3_server.properties})
    folder, prefix = hdfs.new_folder(), s3_server.new_folder()
    names = [file.relative_to(job.source) for file in job.files]

    def copy(source, target, *options, code=0):
        text = "".join(f"{source}/{name},{target}/{name}\n" for name in names)
        return icetow("copy", "-", "--json", *options, input=text, code=code).json

    # A path without a scheme is on fs.defaultFS.
    copy(f"file:{job.source}", folder, "--status", f"{hdfs.uri}{folder}/status")
    assert hdfs.dfs("-cat", f"{folder}/status").count("\tSUCCESS\t") == len(names)
    for expected in len(names), 0:
        assert copy(folder, prefix, "--target-catalog", "bucket")["files_copied"] == expected

    plan = "".join(f"{prefix}/{name},file:{job.target}/{name}\n" for name in names)
    s3_server.write(f"{prefix}/list/part-0", plan.encode())
    icetow("copy", f"{prefix}/list", env=s3_server.variables)
    assert contents(job.target) == contents(job.source)

    large = job.files[2].read_bytes()
    s3_server.write(f"{prefix}/{names[2]}", bytes([large[0] ^ 1]) + large[1:])
    failure = copy(folder, prefix, "--target-catalog", "bucket", code=1)
    assert failure["result"]["files_failed"] == 1


def test_sparks_plan_gets_the_status_that_sparks_copier_gives(icetow, lake, spark, tmp_path):
    source, target = f"file:{tmp_path}/table", f"file:{tmp_path}/moved"
    lake.spark(
        f"CREATE TABLE db.t (id bigint, dt string) PARTITIONED BY (dt) LOCATION '{source}'",
        "INSERT INTO db.t VALUES (1, 'a,b'), (2, 'c d')",
        "INSERT INTO db.t VALUES (3, 'e')",
    )
    [(version, plan, *_)] = lake.spark(
        f"CALL system.rewrite_table_path('db.t', '{source}', '{target}')"
    )
    icetow("copy", plan, "--status", tmp_path / "status")
    lake.spark(f"CALL system.register_table('db.moved', '{target}/metadata/{version}')")
    assert lake.spark("SELECT id FROM db.moved ORDER BY id") == [(1,), (2,), (3,)]

    ours = contents(tmp_path / "moved")
    (tmp_path / "moved").rename(tmp_path / "ours")
    assert copy_with_hadoop(spark, plan) == read_status(tmp_path / "status")
    assert contents(tmp_path / "moved") == ours
    assert icetow.json("copy", plan)["files_already_there"] == len(ours)


def test_sparks_copier_takes_our_plan(icetow, lake, spark, tmp_path):
    lake.create("db.t", {"id": [1, 2], "dt": ["a,b", "c d"]}, "dt")
    source, target = lake.table("db.t").location(), f"file://{tmp_path}/moved"
    prefixes = "--source-prefix", source, "--target-prefix", target
    report = icetow.json("rewrite-path", "db.t", *prefixes)
    rows = copy_with_hadoop(spark, report["file_list_location"])
    assert {row[2] for row in rows} == {"SUCCESS"}
    metadata = f"{target}/metadata/{report['latest_version']}"
    lake.spark(f"CALL system.register_table('db.moved', '{metadata}')")
    assert lake.spark("SELECT id FROM db.moved ORDER BY id") == [(1,), (2,)]
    assert icetow.json("copy", report["file_list_location"])["files_already_there"] == len(rows)


@pytest.mark.full
def test_a_million_lines_fit_in_little_memory(icetow, tmp_path):
    [source] = make_files(tmp_path / "from", [10])
    folder = tmp_path / ("long" * 40)
    with open(tmp_path / "plan", "w") as plan:
        plan.writelines(f"{source},{folder}/{number}\n" for number in range(1_000_000))
    install_packages("time")
    command = icetow.command("copy", tmp_path / "plan", "--shard", "7/1000")
    peak = tmp_path / "peak"
    subprocess.run(["/usr/bin/time", "-f%M", "-o", peak, *command], env=icetow.env, check=True)
    assert len(contents(folder)) == 1000
    assert int(peak.read_text()) << 10 < (tmp_path / "plan").stat().st_size * 0.6
