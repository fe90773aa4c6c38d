"""How much `sync` and `restore` read of a source on S3."""

import random

import pytest

from support.delay import Delay
from support.lake import fingerprint


@pytest.fixture
def source(new_site, s3_server):
    """A table of three files of about a megabyte, which icetow reaches through a counting proxy."""
    site = new_site("sql", on_s3=True)
    noise = [random.randbytes(1000) for _ in range(3000)]
    site.create("db.t", {"day": [1, 2, 3] * 1000, "noise": noise}, "day")
    with Delay(int(s3_server.endpoint.rpartition(":")[2]), seconds=0) as site.proxy:
        site.configure({"s3.endpoint": f"http://127.0.0.1:{site.proxy.port}"})
        yield site


@pytest.mark.parametrize("command", ["sync", "restore"])
def test_each_byte_is_fetched_once(icetow, lake, source, command):
    icetow("create", "db.t", "--like", source / "db.t")
    icetow(command, source / "db.t", "db.t", "--where", "true", "--yes")
    assert lake.rows("db.t") == source.rows("db.t")
    fetched = sum(each.received for each in source.proxy.exchanges if b".parquet" in each.opening)
    stored = sum(path.stat().st_size for path in lake.data_files("db.t"))
    assert stored < fetched < stored * 1.1


def test_a_damaged_page_is_found_in_the_copy(icetow, lake, source, s3_server):
    [task] = source.table("db.t").scan(row_filter="day = 2").plan_files()
    uri = task.file.file_path
    whole = s3_server.read(uri)
    s3_server.write(uri, whole[:4] + bytes(1000) + whole[1004:])
    icetow("create", "db.t", "--like", source / "db.t")
    before = fingerprint(lake.warehouse)
    error = icetow("restore", source / "db.t", "db.t", "--where", "true", "--yes", code=1).err
    assert f"{uri} is damaged" in error
    assert fingerprint(lake.warehouse) == before
