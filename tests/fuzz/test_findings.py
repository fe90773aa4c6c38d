"""Input that once went wrong, cut down."""

import struct

import pytest

from fuzz.handmade import levels, page, parquet
from support.manifests import current_list, edit_avro, edit_metadata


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


@pytest.mark.parametrize(
    ("key", "value", "statement"),
    [
        ("next-row-id", 2**63 - 2, "INSERT INTO db.t VALUES (1), (2)"),
        ("last-column-id", 2**31 - 1, "ALTER TABLE db.t ADD COLUMN more int"),
        ("schema-id", 2**31 - 1, "ALTER TABLE db.t ADD COLUMN more int"),
    ],
)
def test_other_ids_do_not_wrap_around(icetow, lake, key, value, statement):
    def edit(document):
        if key == "schema-id":
            document["current-schema-id"] = document["schemas"][0][key] = value
        else:
            document[key] = value

    icetow("create", "db.t", "--schema", "id int", "--format-version", 3)
    edit_metadata(lake, "db.t", edit)
    assert f'no valid "{key}"' in icetow("sql", "-e", statement, code=1).err


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ({"added_rows_count": 2**63 - 1, "first_row_id": None}, "more rows than there are row ids"),
        ({"added_files_count": 2**63 - 1}, "impossible length or count"),
    ],
)
def test_a_manifest_lists_counts_do_not_wrap_around(icetow, lake, counts, cause):
    def edit(schema, rows):
        for field in schema["fields"]:
            field["type"] = "long" if field["name"] == "added_files_count" else field["type"]
        rows[0].update(counts)

    icetow("create", "db.t", "--schema", "id int", "--format-version", 3)
    icetow("sql", "-e", "INSERT INTO db.t VALUES (1)")
    edit_avro(current_list(lake, "db.t"), edit)
    assert cause in icetow("sql", "-e", "INSERT INTO db.t VALUES (2)", code=1).err
