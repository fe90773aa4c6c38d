"""Expiry, orphan removal and checking on each catalog and store, and when those misbehave."""

import re

import pyarrow
import pytest

from servers.gateway import HANG_UP, Reply
from support.terminal import Terminal
from support.upkeep import needed_files

ALL = ("--older-than", "0s", "--yes")
LONG_AGO = b"2020-01-01T00:00:00.000Z"


def replaced(site, *options):
    """A table whose row 1 was replaced by 2, and that by 3."""
    name = site.new_table([1], *options)
    for value in 2, 3:
        site.load(name, [value], "--replace-where", "true", "--yes")
    return name


def names(paths):
    """Without folders, and without metadata JSON."""
    return {each.rpartition("/")[2] for each in paths if not each.endswith((".json", ".text"))}


def age_listings(gateway, request):
    """No S3 call sets an object's time, so the answers are made to look old."""
    reply = gateway.forward(request)
    reply.body = re.sub(rb"(<(?:LastModified|Initiated)>)[^<]*", rb"\g<1>" + LONG_AGO, reply.body)
    if "uploads" in request.query and b"<Initiated>" not in reply.body:
        initiated = b"<Initiated>" + LONG_AGO + b"</Initiated>"
        reply.body = reply.body.replace(b"</Upload>", initiated + b"</Upload>")
    return reply


@pytest.fixture
def behind_gateway(new_site, new_gateway, s3_server):
    """Makes a site on S3 whose objects all look old to icetow."""

    def make(kind):
        site, gateway = new_site(kind, on_s3=True), new_gateway(s3_server.endpoint)
        gateway.answer = lambda request: (
            age_listings(gateway, request) if "prefix" in request.query else None
        )
        site.configure({"s3.endpoint": gateway.url})
        return site, gateway

    return make


@pytest.mark.parametrize("kind", ["sql", "hadoop", "glue", "rest"])
def test_upkeep_on_s3(icetow, behind_gateway, s3_server, kind):
    site, _ = behind_gateway(kind)
    name = replaced(site)
    folder = site.table(name).location()

    assert icetow.json("expire", site / name, *ALL)["data_files"] == 2
    table = site.table(name)
    assert len(table.snapshots()) == 1
    assert names(s3_server.sizes(folder)) == names(needed_files(table))

    keep = s3_server.sizes(folder)
    s3_server.write(f"{folder}/data/stray a+b%20.parquet", b"stray")
    s3_server.write(f"{folder}_2/data/sibling.parquet", b"sibling")
    for each in folder, f"{folder}_2":
        key = s3_server.key(f"{each}/data/unfinished.parquet")
        s3_server.client.create_multipart_upload(Bucket=s3_server.bucket, Key=key)
    report = icetow.json("orphans", site / name, "--yes")
    assert (report["files_deleted"], report["uploads_aborted"]) == (1, 1)
    assert s3_server.sizes(folder) == keep
    assert list(s3_server.sizes(f"{folder}_2")) == ["data/sibling.parquet"]
    assert [each["Key"] for each in s3_server.uploads(folder)] == [key]
    assert site.ids(name) == [3]

    icetow("check", site / site.db, "--deep")
    [task] = table.scan().plan_files()
    s3_server.client.delete_object(Bucket=s3_server.bucket, Key=s3_server.key(task.file.file_path))
    assert icetow.json("check", site / name, code=1)["damage"][0]["problem"] == "missing"


def test_s3_and_s3a_are_one_store(icetow, behind_gateway, s3_server):
    site, _ = behind_gateway("sql")
    folder = s3_server.new_folder()
    data = folder.replace("s3:", "s3a:") + "/data"
    name = replaced(site, "--location", folder, "--property", f"write.data.path={data}")
    assert any(each.startswith("s3a:") for each in needed_files(site.table(name)))
    report = icetow.json("orphans", site / name, "--yes")
    assert (report["files_deleted"], report["notes"]) == (0, [])
    assert icetow.json("expire", site / name, *ALL)["data_files"] == 2


@pytest.mark.parametrize("fault", ["no way on", "denied", "half a page"])
def test_a_listing_cut_short_deletes_nothing(icetow, behind_gateway, s3_server, fault):
    site, gateway = behind_gateway("sql")
    name = site.new_table([1])
    folder = site.table(name).location()
    s3_server.write(f"{folder}/data/stray", b"stray")
    before = s3_server.sizes(folder)

    def answer(request):
        if "prefix" not in request.query or "uploads" in request.query:
            return None
        if fault == "denied" and "marker" in request.query:
            return Reply(403, b"<Error><Code>AccessDenied</Code></Error>")
        reply = age_listings(gateway, request)
        reply.body = reply.body.replace(b"<IsTruncated>false", b"<IsTruncated>true")
        if fault == "half a page":
            reply.body = reply.body[: reply.body.rindex(b"<Contents>")]
        return reply

    gateway.answer = answer
    icetow("orphans", site / name, "--yes", code=1)
    assert s3_server.sizes(folder) == before


def test_checking_many_remote_files_takes_few_requests(icetow, behind_gateway, s3_server):
    site, gateway = behind_gateway("sql")
    name = site.new_table(list(range(220)), "--partition-by", "id")
    folder = site.table(name).location()
    short = next(each for each in s3_server.sizes(folder) if "id=7/" in each)
    s3_server.write(f"{folder}/{short}", b"PAR1")
    gateway.requests.clear()
    assert icetow.json("check", site / name, code=1)["restore_where"] == "id = 7"
    assert len(gateway.requests) < 20


@pytest.mark.parametrize("lands", [True, False])
def test_a_commit_of_unknown_outcome_deletes_nothing(
    icetow, new_site, new_gateway, rest_server, s3_server, lands
):
    site, gateway = new_site("rest"), new_gateway(rest_server.uri)
    name = replaced(site)
    folder = site.table(name).location()
    before = names(s3_server.sizes(folder))

    def answer(request):
        if request.method == "POST" and lands:
            gateway.forward(request)
        if request.method == "POST":
            return HANG_UP
        was_sent = any(each.method == "POST" for each in gateway.requests)
        return Reply(403) if was_sent else None

    gateway.answer = answer
    site.configure({"uri": gateway.url})
    assert "No file was deleted" in icetow("expire", site / name, *ALL, code=6).err
    assert names(s3_server.sizes(folder)) == before
    assert len(site.table(name).snapshots()) == (1 if lands else 3)

    site.configure({})
    icetow("expire", site / name, *ALL)
    assert site.ids(name) == [3]


def test_nothing_is_deleted_unless_the_table_loads_again(
    icetow, new_site, new_gateway, rest_server, s3_server
):
    site, gateway = new_site("rest"), new_gateway(rest_server.uri)
    name = replaced(site)
    folder = site.table(name).location()
    before = names(s3_server.sizes(folder))
    gateway.answer = lambda _: (
        Reply(403) if any(each.method == "POST" for each in gateway.requests[:-1]) else None
    )
    site.configure({"uri": gateway.url})
    report = icetow.json("expire", site / name, *ALL, code=1)["result"]
    assert (report["snapshots_expired"], report["files_deleted"]) == (2, 0)
    assert names(s3_server.sizes(folder)) == before


def test_a_tag_made_on_a_rest_server_while_the_plan_waits_holds(icetow, new_site):
    site = new_site("rest")
    table = site.table(name := site.new_table([1]))
    first = table.current_snapshot().snapshot_id
    table.overwrite(pyarrow.table({"id": [2]}))
    with Terminal(icetow, "expire", site / name, "--older-than", "0s") as terminal:
        terminal.wait_for("Go ahead?")
        table.manage_snapshots().create_tag(first, "keep").commit()
        terminal.type("y\n")
        assert terminal.finish() == 0
    assert len(site.table(name).snapshots()) == 2
    assert site.rows(name, snapshot_id=first) == [(1,)]


def test_upkeep_on_hdfs_under_hive(icetow, new_site, hdfs, hadoop_conf):
    site, path = new_site("hive"), hdfs.new_folder()
    name = replaced(site, "--location", f"{hdfs.uri}{path}/t")
    assert icetow.json("expire", site / name, *ALL)["data_files"] == 2
    keep = hdfs.files(path)
    assert [sum(part in each for each in keep) for part in (".parquet", "/snap-")] == [1, 1]

    strays = [f"{path}/t/data/stray{i}" for i in range(7)]
    hdfs.dfs("-touchz", *strays, f"{path}/t/data/young")
    hdfs.dfs("-touch", "-m", "-t", "20200101:000000", *strays, *keep)
    assert icetow.json("orphans", site / name, "--yes")["files_deleted"] == 7
    assert set(hdfs.files(path)) == {*keep, f"{path}/t/data/young"}
    assert icetow("scan", site / name, "--format", "csv").out.split() == ["id", "3"]

    icetow("check", site / name, "--deep")
    hdfs.dfs("-rm", next(each for each in keep if each.endswith(".parquet")))
    assert icetow.json("check", site / name, code=1)["damage"][0]["problem"] == "missing"
