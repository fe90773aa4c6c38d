"""A file that is mostly one column chunk, whose pages several threads prove whole."""

import random

import pyarrow.parquet
import pytest

from support.lake import fingerprint

RESTORE = "restore", "db.source", "db.target", "--where", "id >= 0", "--yes"


@pytest.fixture(params=["small pages", "large pages"])
def source(lake, request):
    draw = random.Random(1)
    rows = {"id": range(4000), "body": [draw.randbytes(300).hex() * 8 for _ in range(4000)]}
    page_rows = "100" if request.param == "small pages" else "1000"
    sizes = {"write.parquet.page-row-limit": page_rows, "write.parquet.page-size-bytes": "100000"}
    lake.create("db.source", rows, properties=sizes)
    lake.create("db.target", {"id": [1], "body": ["old"]})
    [file] = lake.data_files("db.source")
    return file


def test_a_whole_file_is_copied(icetow, lake, source):
    icetow(*RESTORE)
    [copy] = lake.data_files("db.target")
    assert copy.read_bytes() == source.read_bytes()


@pytest.mark.parametrize("page", [0, -1])
def test_damage_to_any_page_is_found(icetow, lake, source, page):
    chunk = pyarrow.parquet.read_metadata(source).row_group(0).column(1)
    content = bytearray(source.read_bytes())
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    places = range(start, start + chunk.total_compressed_size)
    frames = [at for at in places if content.startswith(b"\x28\xb5\x2f\xfd", at)]
    assert len(frames) > 3
    content[frames[page]] ^= 1
    source.write_bytes(content)
    before = fingerprint(lake.folder("db.target"))

    error = icetow(*RESTORE, code=1).err
    assert "damaged" in error
    assert "body" in error
    assert fingerprint(lake.folder("db.target")) == before
