"""Input that once went wrong, cut down."""

import struct

from fuzz.handmade import levels, page, parquet
from support.manifests import edit_metadata


def test_a_list_goes_on_in_the_next_page(icetow):
    pages = b"".join(
        page(levels((1, repetition)) + levels((1, 1)) + struct.pack("<i", value), 1)
        for repetition, value in [(0, 5), (1, 6), (1, 7)]
    )
    (icetow.home / "a.parquet").write_bytes(parquet(pages, values=3, leaf={3: 2}))
    assert icetow.json("scan", "./a.parquet") == [{"a": [5, 6, 7]}]


def test_two_specs_may_not_share_an_id(icetow, lake):
    field = {"name": "id", "transform": "identity", "source-id": 1, "field-id": 1000}
    icetow("create", "db.t", "--schema", "id int")
    edit_metadata(
        lake, "db.t", lambda each: each["partition-specs"].append({"spec-id": 0, "fields": [field]})
    )
    result = icetow("sql", "-e", "INSERT INTO db.t VALUES (1)", code=1)
    assert "two partition specs have the id 0" in result.err


def test_partition_ids_do_not_wrap_around(icetow, lake):
    icetow("create", "db.t", "--schema", "id int")
    edit_metadata(lake, "db.t", lambda each: each.update({"last-partition-id": 2**31 - 1}))
    result = icetow("sql", "-e", "ALTER TABLE db.t ADD PARTITION FIELD id", code=1)
    assert "last-partition-id" in result.err
