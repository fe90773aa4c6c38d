"""Input past each limit in docs/limits.md, under a cap on memory and processor time. The caps are
far above what a refusal takes, and far below what the input would cost if it were believed."""

import gzip
import json
import os
import resource
import struct
import zlib

import pytest

from fuzz.handmade import (
    BYTES,
    FIXED,
    deltas,
    levels,
    page,
    parquet,
    sized,
    varint,
    with_footer,
    zigzag,
    zstd,
)
from support.lake import local_path
from support.manifests import current_list, edit_metadata, header, metadata_file, overwrite, records

MIB = 1 << 20


@pytest.fixture
def capped(icetow, lake):
    """Runs the command under the caps, with db.t there, and gives its error."""
    icetow("sql", "-e", "CREATE TABLE db.t USING iceberg AS SELECT 1 AS id, 'a' AS s")

    def set_caps():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        resource.setrlimit(resource.RLIMIT_DATA, (1536 * MIB, 1536 * MIB))
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    return lambda *args, code=1: icetow(*args, code=code, preexec_fn=set_caps).err


# Table metadata


def nested_type(depth):
    inner = "int"
    for level in range(depth):
        inner = {"type": "list", "element-id": 100 + level, "element": inner}
    return inner


METADATA = {
    "limit of 536870912 bytes": lambda: gzip.compress(b" " * MIB) * 20_000,
    "limit of 256": lambda: b"[" * 100_000,
    "limit of 4000000 objects": lambda: gzip.compress(b"[") + gzip.compress(b"{}," * MIB) * 10,
    "32000000 values": lambda: gzip.compress(b"[") + gzip.compress(b"0," * MIB) * 40,
}


@pytest.mark.parametrize("message", METADATA)
def test_metadata(capped, lake, message):
    overwrite(metadata_file(lake, "db.t"), METADATA[message]())
    assert message in capped("count", "db.t")


@pytest.mark.parametrize(
    ("kind", "message"), [(nested_type(65), "limit of 64"), ("fixed[2000000000]", "limit of 65536")]
)
def test_types(capped, lake, kind, message):
    field = {"id": 9, "name": "x", "type": kind}
    edit_metadata(lake, "db.t", lambda each: each["schemas"][0]["fields"].append(field))
    assert message in capped("scan", "db.t")


def test_files_too_large_to_read_whole(capped, lake):
    for path, size in (
        (local_path(current_list(lake, "db.t")), 1024),
        (metadata_file(lake, "db.t"), 512),
    ):
        os.truncate(path, size * MIB + 1)
        assert f"over the limit of {size * MIB}" in capped("scan", "db.t")


# Avro


def avro(fields, blocks, keys=0):
    """A manifest list with further fields. Blocks are counts with zstd frames."""
    known = [
        {"name": "manifest_path", "type": "string"},
        {"name": "partition_spec_id", "type": "int"},
    ]
    schema = {"type": "record", "name": "r", "fields": known + fields}
    pairs = [b"avro.schema", json.dumps(schema).encode(), b"avro.codec", b"zstandard"]
    marker = b"m" * 16
    head = b"Obj\1" + zigzag(2 + keys) + b"".join(map(sized, pairs)) + bytes(2 * keys + 1) + marker
    return head + b"".join(zigzag(count) + sized(frames) + marker for count, frames in blocks)


def doubling(levels, leaf):
    """Named types, each of which holds the one before it twice."""
    kind = leaf
    for level in range(levels):
        fields = [
            {"name": "a", "type": kind},
            {"name": "b", "type": f"t{level - 1}" if level else leaf},
        ]
        kind = {"type": "record", "name": f"t{level}", "fields": fields}
    return [{"name": "x", "type": kind}]


def zeros(mebibytes):
    return zstd(bytes(MIB)) * mebibytes


def array_of(items):
    return [{"name": "x", "type": {"type": "array", "items": items}}]


AVRO = {
    "100000 fields": lambda: avro(doubling(50, "int"), []),
    "256 fields of no size": lambda: avro(doubling(15, "null"), [(MIB, zeros(2))]),
    "limit of 10000 keys": lambda: avro([], [], keys=40 * MIB),
    "limit of 536870912 bytes": lambda: avro([], [(1, zeros(20_000))]),
    "limit of 2000000 manifests": lambda: avro([], [(MIB, zeros(2))] * 1000),
    "does not fit its schema": lambda: avro([], [(1 << 60, zeros(1))]),
    "a record is damaged": lambda: avro(array_of("null"), [(1, zstd(b"\0\0" + zigzag(1 << 60)))]),
}


@pytest.mark.parametrize("message", AVRO)
def test_avro(capped, lake, message):
    overwrite(local_path(current_list(lake, "db.t")), AVRO[message]())
    assert message in capped("scan", "db.t")


def test_a_manifest_that_goes_on_expanding(capped, lake):
    uri = records(current_list(lake, "db.t"))[0]["manifest_path"]
    content = local_path(uri).read_bytes()
    marker = content[-16:]
    head, block, _ = content.split(marker)
    assert header(uri)["avro.codec"] == "deflate"
    entry = zlib.decompress(block[3 if block[1] > 127 else 2 :], -15)
    # An entry for a deleted file is not kept, however long its path.
    path = records(uri)[0]["data_file"]["file_path"].encode()
    before, after = (zigzag(2) + entry[1:]).split(sized(path))
    frames = zstd(before + zigzag(8 * MIB)) + zstd(b"a" * 8 * MIB) + zstd(after)
    head = head.replace(sized(b"deflate"), sized(b"zstandard"))
    overwrite(local_path(uri), head + marker + (zigzag(1) + sized(frames) + marker) * 20_000)
    assert "limit of 2048 MiB" in capped("count", "db.t")


# Parquet


def endless_list():
    count = 1 << 27
    pages = [
        page(levels((1, first), (count - 1, 1)) + levels((count, 0)), count) for first in (0, 1, 1)
    ]
    return parquet(b"".join(pages), values=3 * count, leaf={3: 2})


PARQUET = {
    "nested too deeply": lambda: with_footer(b"\x1c" * 100_000),
    "cut short": lambda: with_footer(b"\x29\xfc" + varint(1 << 40)),
    "deeper than 64 levels": lambda: parquet(b"", depth=100_000),
    "limit of 65536 bytes": lambda: parquet(b"", physical=FIXED, leaf={2: 1 << 29}),
    "limit of 4294967296 rows": lambda: parquet(b"", rows=1 << 60),
    "limit of 1024 MiB": lambda: parquet(page(zeros(2000), 1, expanded=2000 * MIB), codec=6),
    "zstd data is damaged": lambda: parquet(page(zeros(20_000), 1, expanded=4), codec=6),
    "does not fit the column": lambda: parquet(page(b"", 1 << 30), rows=1 << 30),
    "too few values": lambda: parquet(page(b"", 1 << 28, dictionary=True)),
    "cannot be decoded": lambda: parquet(page(deltas(1 << 40, 0), 1, encoding=5)),
    "expand past the limit": lambda: parquet(
        page(deltas(MIB, 0, 1) + deltas(MIB, 1) + bytes(MIB), MIB, encoding=7), MIB, physical=BYTES
    ),
    "limit of 268435456 values": endless_list,
}


@pytest.mark.parametrize("message", PARQUET)
def test_parquet(icetow, capped, message):
    (icetow.home / "a.parquet").write_bytes(PARQUET[message]())
    assert message in capped("scan", "./a.parquet")


def test_those_files_would_be_read_if_they_were_modest(icetow):
    (icetow.home / "a.parquet").write_bytes(parquet(page(deltas(3, 5, 2), 3, encoding=5), rows=3))
    assert icetow("scan", "./a.parquet", "--format=csv").out.split() == ["a", "5", "7", "9"]


def test_a_parquet_footer(icetow, capped):
    with (icetow.home / "a.parquet").open("wb") as file:
        file.seek(2000 * MIB)
        file.write(struct.pack("<I", 1999 * MIB) + b"PAR1")
    assert "limit of 256 MiB" in capped("scan", "./a.parquet")


# CSV and SQL

CSV = {
    "a row in zstd": (lambda: zstd(b'id,s\n1,"') + zstd(b"a\n" * MIB) * 20_000, "64 MiB"),
    "a header in gzip": (lambda: gzip.compress(b"a" * MIB) * 20_000, "2 MiB"),
    "columns": (lambda: b",".join(b"c%d" % i for i in range(20_001)) + b"\n", "20000"),
    "fields": (lambda: zstd(b"id,s\n1,a") + zstd(b"," * MIB) * 20_000, "64 MiB"),
}


@pytest.mark.parametrize("case", CSV)
def test_csv(icetow, capped, case):
    make, message = CSV[case]
    (icetow.home / "a.csv").write_bytes(make())
    assert message in capped("load", "db.t", "a.csv")


def listing(pattern, count, separator=","):
    return separator.join(pattern.format(i) for i in range(count))


SQL = {
    "400 deep": lambda: "SELECT " + "(" * 100_000,
    "4000000 terms": lambda: "SELECT " + "nullif(" * 60 + "id" + ", 1)" * 60 + " FROM db.t",
    "64 MiB": lambda: "SELECT " + "replace(" * 20 + "'a'" + ", 'a', 'aaaaaaaa')" * 20,
    "32 MiB": lambda: " " * (32 * MIB + 1),
    "variables expand": lambda: "SET a = aaaa;" + "SET a = ${a}${a};" * 60,
    "20000 columns": lambda: "SELECT " + listing("{}", 20_001),
    "2000 columns": lambda: f"ALTER TABLE db.t ADD COLUMNS ({listing('c{} INT', 20_000)})",
    "63 deep": lambda: "CREATE TABLE db.u (a " + "ARRAY<" * 100_000,
}


@pytest.mark.parametrize("message", SQL)
def test_sql(icetow, capped, message):
    (icetow.home / "a.sql").write_text(SQL[message]())
    assert message in capped("sql", "-f", "a.sql")


# Below the limits. Time that grew with the square of these would pass the cap many times over.


def test_long_lists_in_a_predicate(icetow, capped):
    where = f"id IN ({listing('{}', 500_000)}) OR {listing('id = -{}', 100_000, ' OR ')}"
    (icetow.home / "a.sql").write_text(f"DELETE FROM db.t WHERE {where}")
    capped("sql", "-f", "a.sql", code=0)
    assert icetow("count", "db.t").out == "0\n"


def test_a_branch_on_each_of_many_snapshots(icetow, capped, lake):
    def grow(metadata):
        [first] = metadata["snapshots"]
        for i in range(1, 50_000):
            more = {"snapshot-id": i, "parent-snapshot-id": i - 1, "timestamp-ms": i}
            metadata["snapshots"].append({"manifest-list": first["manifest-list"], **more})
            metadata["refs"][f"b{i}"] = {"snapshot-id": i, "type": "branch"}
        del metadata["refs"]["b1"]

    edit_metadata(lake, "db.t", grow)
    capped("expire", "db.t", "--yes", code=0)
    assert icetow.json("describe", "db.t")["snapshots"] == 49_999
