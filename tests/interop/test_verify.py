"""verify finds every change of content, and nothing else."""

import copy
import math
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest

SCHEMA = pyarrow.schema(
    {
        "id": pyarrow.int64(),
        "dt": pyarrow.date32(),
        "host": pyarrow.string(),
        "path": pyarrow.string(),
        "d": pyarrow.float64(),
        "m": pyarrow.decimal128(20, 2),
        "ok": pyarrow.bool_(),
        "tags": pyarrow.list_(pyarrow.string()),
        "attrs": pyarrow.map_(pyarrow.string(), pyarrow.int32()),
        "p": pyarrow.struct({"u": pyarrow.int32(), "v": pyarrow.int32()}),
    }
)
ROWS = [
    {
        "id": n,
        "dt": date(2026, 8, 18 + n % 3),
        "host": f"h{n % 2}",
        "path": "" if n % 4 else "/",
        "d": math.nan if n % 5 else 0.0,
        "m": Decimal(n),
        "ok": n % 2 == 1,
        "tags": ["a", "b"] if n < 20 else [],
        "attrs": [("x", 1), ("y", 2)],
        "p": {"u": None, "v": None} if n < 20 else {"u": 1, "v": 2},
    }
    for n in range(30)
]


def write(path, rows, **options):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, SCHEMA), path, **options)
    return path


@pytest.fixture
def original(lake):
    lake.create("db.a", pyarrow.Table.from_pylist(ROWS, SCHEMA), partition_by="dt")
    return "db.a"


def test_layout_is_reported_but_is_no_difference(icetow, lake, original):
    rows = [{**row, "attrs": row["attrs"][::-1], "dt": str(row["dt"])} for row in reversed(ROWS)]
    retyped = {
        "id": pyarrow.int32(),
        "dt": pyarrow.string(),
        "p": pyarrow.struct({"v": pyarrow.int64(), "u": pyarrow.int32()}),
    }
    schema = pyarrow.schema([(f.name, retyped.get(f.name, f.type)) for f in SCHEMA][::-1])
    other = pyarrow.Table.from_pylist(rows, schema).rename_columns({"host": "HOST"})
    lake.create("db.b", other, partition_by="HOST")

    report = icetow.json("verify", original, "db.b")
    assert (report["equal"], report["rows_a"], report["rows_b"]) == (True, 30, 30)
    assert report["groups"] == 3
    text = icetow("verify", "db.b", original).out
    for remark in ("the same 30 rows", "another order", "field ids differ", "partitioned by HOST"):
        assert remark in text
    assert "id is int in A and long in B" in text


def test_any_changed_value_is_found_in_its_partition(icetow, original, tmp_path):
    icetow("verify", original, write(tmp_path / "same.parquet", ROWS, use_dictionary=False))
    changes = [
        (0, {"id": None}),
        (0, {"d": -0.0}),
        (3, {"d": None}),
        (3, {"path": None}),
        (0, {"host": "h", "path": "0/"}),
        (0, {"host": "/", "path": "h0"}),
        (0, {"m": Decimal(2**64) / 100}),
        (0, {"ok": None}),
        (0, {"tags": ["b", "a"]}),
        (0, {"tags": ["ab"]}),
        (21, {"tags": None}),
        (21, {"tags": [None]}),
        (0, {"attrs": [("x", 2), ("y", 1)]}),
        (0, {"p": None}),
        (21, {"p": {"u": 2, "v": 1}}),
    ]
    for index, change in changes:
        rows = copy.deepcopy(ROWS)
        rows[index].update(change)
        report = icetow.json("verify", original, write(tmp_path / "b.parquet", rows), code=1)
        assert report["different_groups"] == [
            {"group": "dt=2026-08-18", "rows_a": 10, "rows_b": 10, "difference": "content"}
        ], change


def test_values_swapped_between_rows_are_found(icetow, original, tmp_path):
    rows = copy.deepcopy(ROWS)
    rows[0]["m"], rows[3]["m"] = rows[3]["m"], rows[0]["m"]
    icetow("verify", original, write(tmp_path / "b.parquet", rows), code=1)


def test_lost_and_doubled_rows_are_named_by_group(icetow, original, tmp_path):
    rows = [row for row in ROWS if row["dt"].day != 19] + [ROWS[2]] * 2
    other = write(tmp_path / "b.parquet", [*rows, {**ROWS[0], "dt": None}])

    groups = icetow.json("verify", original, other, code=1)["different_groups"]
    assert [tuple(group.values()) for group in groups] == [
        ("dt=NULL", 0, 1, "only in B"),
        ("dt=2026-08-19", 10, 0, "only in A"),
        ("dt=2026-08-20", 10, 12, "count"),
    ]
    icetow("verify", original, other, "--where", "dt = '2026-08-18'")
    narrowed = ["--where", "dt = '2026-08-20'", "--by", "host, id > 9"]
    report = icetow.json("verify", original, other, *narrowed, code=1)
    assert [group["group"] for group in report["different_groups"]] == ["host=h0, id > 9=false"]


def test_missing_and_unlike_columns_are_differences(icetow, lake):
    lake.create("db.a", {"id": [1], "n": [1], "old": ["x"]}, partition_by="old")
    lake.create("db.b", {"id": [1], "n": [1.5], "new": ["x"]})
    report = icetow.json("verify", "db.a", "db.b", code=1)
    assert [tuple(column.values()) for column in report["different_columns"]] == [
        ("n", "long", "double"),
        ("old", "string", "missing"),
        ("new", "missing", "string"),
    ]
    assert report["different_groups"] == []
    assert "no column old" in icetow("verify", "db.a", "db.b", "--by", "old", code=2).err


def test_times_with_and_without_a_zone_compare_only_under_a_set_zone(icetow, lake):
    lake.create("db.a", {"ts": [datetime(2026, 8, 18, 20, tzinfo=UTC)]})
    lake.create("db.b", {"ts": [datetime(2026, 8, 19, 5)]})
    assert "--timezone" in icetow("verify", "db.a", "db.b", code=1).out
    icetow("verify", "db.a", "db.b", "--timezone", "Asia/Seoul", "--by", "days(ts)")
    icetow("verify", "db.a", "db.b", "--timezone", "UTC", code=1)


def test_a_table_is_compared_with_its_past(icetow, lake):
    first = lake.create("db.t", {"id": [1]}).current_snapshot().snapshot_id
    lake.append("db.t", {"id": [2]})
    icetow("verify", "db.t", "db.t", "--snapshot", first, code=1)
    icetow("verify", "db.t", "db.t", "--snapshot", first, "--where", "id = 1")


def test_a_damaged_file_is_never_called_equal(icetow, lake, original):
    path = lake.data_files(original)[0]
    path.write_bytes(bytes(path.stat().st_size))
    assert path.name in icetow("verify", original, original, code=1).err


def test_equal_bytes_count_as_equal_rows_only_if_they_are_read_alike(icetow, lake):
    plain = {"write.parquet.compression-codec": "uncompressed"}
    columns = {"x": ["one", "same", "zzz"], "y": ["aaa", "two", "zzz"]}
    lake.create("db.a", columns, properties=plain)
    icetow("migrate", "db.a", "db.b")
    assert icetow.json("verify", "db.a", "db.b")["rows_b"] == 3

    (path,) = lake.data_files("db.b")
    original = path.read_bytes()
    path.write_bytes(original.replace(b"same", b"else"))
    assert not icetow.json("verify", "db.a", "db.b", code=1)["equal"]

    path.write_bytes(original)
    for old, new in (("x", "z"), ("y", "x"), ("z", "y")):
        with lake.table("db.b").update_schema() as schema:
            schema.rename_column(old, new)
    assert not icetow.json("verify", "db.a", "db.b", code=1)["equal"]


def test_a_true_copy_of_a_damaged_page_is_found(icetow, lake):
    lake.create("db.a", {"id": range(5000)})
    icetow("migrate", "db.a", "db.b")
    for (path,) in (lake.data_files("db.a"), lake.data_files("db.b")):
        content = bytearray(path.read_bytes())
        content[4:200] = bytes(196)
        path.write_bytes(content)
    assert ".parquet" in icetow("verify", "db.a", "db.b", code=1).err
