"""Rows leave as CSV, JSON, an aligned table or an Arrow stream, and come in as an Arrow stream."""

import csv
import ctypes
import io
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.command import BINARY

NESTED = pa.table(
    {
        "n": [1, 2],
        "tags": [["a", None], None],
        "place": [{"x": float("nan"), "raw": b"\xff"}, None],
        "counts": pa.array([[(2, "b"), (10, "a")], []], pa.map_(pa.int32(), pa.string())),
        "at": [datetime(2026, 8, 18, 0, 0, 0, 120000, UTC), None],
    }
)


def test_csv_reads_back_in_python_and_loads_back_alike(icetow, lake):
    texts = ["a,b", 'say "hi"', "two\nlines", " padded ", "", None, "日本"] * 3000
    instants = [datetime.fromtimestamp(1793500000 + n, UTC) for n in range(len(texts))]
    data = pa.table({"n": range(len(texts)), "text": texts, "at": instants})
    lake.create("db.t", data)
    # The instants run through the hour that New York has twice.
    text = icetow("scan", "db.t", "--format=csv", "--timezone=America/New_York").out
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["text"] for row in rows] == [each or "" for each in texts]
    assert [datetime.fromisoformat(row["at"]) for row in rows] == instants
    icetow("load", "db.again", "-", "--create", input=text)
    assert lake.rows("db.again") == lake.rows("db.t")


def test_json_is_strict(icetow, lake):
    lake.create("db.t", NESTED)
    expected = [
        {
            "n": 1,
            "tags": ["a", None],
            "place": {"x": "NaN", "raw": "/w=="},
            "counts": {"2": "b", "10": "a"},
            "at": "2026-08-18T09:00:00.12+09:00",
        },
        {"n": 2, "tags": None, "place": None, "counts": {}, "at": None},
    ]
    scan = ("scan", "db.t", "--timezone=Asia/Seoul")
    assert list(map(json.loads, icetow(*scan, "--format=jsonl").out.splitlines())) == expected
    assert icetow.json(*scan) == expected
    assert icetow.json(*scan, "--where", "n = 3") == []


def test_a_table_lines_up_and_is_safe_for_a_terminal(icetow, lake):
    lake.create("db.t", {"name": ["日本語", "\x1b[2J", None], "n": [1, 100, None]})
    assert icetow("scan", "db.t", "--format=table").out.splitlines() == [
        "name        n",
        "-------  ----",
        "日本語      1",
        "\\x1b[2J   100",
        "NULL     NULL",
    ]
    lake.create("db.nested", NESTED)
    shown = icetow("scan", "db.nested", "--format=table", "--columns=tags,counts,at").out
    assert '["a",null]  {10:"a",2:"b"}  2026-08-18 00:00:00.12\n' in shown


class Library:
    """Just enough of the C API. Options are zeroed memory, with a few fields set."""

    def __init__(self, lake):
        self.c = ctypes.CDLL(str(BINARY.with_name("libicetow.so")))
        settings = [f"spark.sql.catalog.{lake.name}=org.apache.iceberg.spark.SparkCatalog"]
        settings += [
            f"spark.sql.catalog.{lake.name}.{k}={v}" for k, v in lake.spark_properties.items()
        ]
        conf = (ctypes.c_char_p * len(settings))(*map(str.encode, settings))
        self.session = ctypes.c_void_p()
        options = (ctypes.c_size_t * 64)(ctypes.addressof(conf), len(settings))
        self.call("ice_session_open", ctypes.byref(self.session), options)

    def call(self, name, *args):
        error = ctypes.create_string_buffer(4096)
        if getattr(self.c, name)(*args, error) != 0:
            raise RuntimeError(ctypes.string_at(ctypes.addressof(error) + 4).decode())

    def scan(self, table):
        return self.stream(table).read_all()

    def stream(self, table):
        rows, stream = ctypes.c_void_p(), (ctypes.c_void_p * 5)()
        options = (ctypes.c_char_p * 64)(table.encode())
        self.call("ice_scan", ctypes.byref(rows), self.session, options)
        self.call("ice_rows_export_arrow", stream, rows)
        return pa.RecordBatchReader._import_from_c(ctypes.addressof(stream))

    def load(self, table, data):
        plan, report, stream = ctypes.c_void_p(), ctypes.c_void_p(), (ctypes.c_void_p * 5)()
        data.to_reader()._export_to_c(ctypes.addressof(stream))
        name = ctypes.create_string_buffer(table.encode())
        options = (ctypes.c_size_t * 64)(ctypes.addressof(name), ctypes.addressof(stream), 0, 0, 1)
        self.call("ice_load_plan", ctypes.byref(plan), self.session, options)
        try:
            self.call("ice_plan_apply", ctypes.byref(report), plan)
            self.c.ice_report_free(report)
        finally:
            self.c.ice_plan_free(plan)


@pytest.fixture
def library(lake, icetow, monkeypatch):
    monkeypatch.setenv("HOME", str(icetow.home))
    opened = Library(lake)
    yield opened
    opened.c.ice_session_free(opened.session)


def arrow_sample():
    columns = {
        "flag": pa.array([True, False, None]),
        "small": pa.array([-1, None, 3], pa.int8()),
        "huge": pa.array([2**64 - 1, None, 0], pa.uint64()),
        "real": pa.array([0.5, None, -2.0], pa.float32()),
        "price": pa.array([Decimal("-1.50"), None, Decimal("2.00")], pa.decimal128(20, 2)),
        "day": pa.array([date(1969, 12, 31), None, date(2026, 8, 18)], pa.date64()),
        "clock": pa.array([time(9, 30), None, time(0)], pa.time32("s")),
        "at": pa.array([datetime(2026, 8, 18, tzinfo=UTC), None, None], pa.timestamp("ms", "UTC")),
        "text": pa.array(["é", None, ""], pa.large_string()),
        "view": pa.array(["short", None, "longer than twelve bytes"], pa.string_view()),
        "coded": pa.array(["a", None, "b"]).dictionary_encode(),
        "raw": pa.array([b"ab", None, b"\0\xff"], pa.binary(2)),
        "list": pa.array([[{"x": 1}, None], None, []]),
        "map": pa.array([[("k", [1])], None, []], pa.map_(pa.string(), pa.list_(pa.int64()))),
    }
    repeated = {name: pa.concat_arrays([values] * 4000) for name, values in columns.items()}
    return pa.table({"n": range(12_000), **repeated}).slice(5)


def by_number(table):
    return sorted(table.to_pylist(), key=lambda row: row["n"])


def test_an_arrow_stream_loads_and_comes_back(library, lake):
    data = arrow_sample()
    library.load(lake / "db.t", data)
    assert by_number(pq.read_table(lake.data_files("db.t"))) == data.to_pylist()
    scanned = library.scan(lake / "db.t")
    scanned.validate(full=True)
    assert by_number(scanned) == data.to_pylist()


def test_an_arrow_type_that_iceberg_lacks_is_refused_by_name(library, lake):
    with pytest.raises(RuntimeError, match="wait: Arrow's format 'tDs'"):
        library.load(lake / "db.t", pa.table({"wait": pa.array([1], pa.duration("s"))}))


def test_held_arrow_batches_outlast_the_reuse_of_released_ones(library, lake):
    data = pa.concat_tables([arrow_sample()] * 12)
    library.load(lake / "db.t", data)
    expected = library.scan(lake / "db.t")
    stream, held, start = library.stream(lake / "db.t"), {}, 0
    for number, batch in enumerate(stream):
        assert pa.table(batch).equals(expected.slice(start, len(batch)))
        if number % 3 == 0:
            held[start] = batch
        start += len(batch)
    stream.close()
    assert len(held) > 3
    assert start == data.num_rows
    for start, batch in held.items():
        assert pa.table(batch).equals(expected.slice(start, len(batch)))
