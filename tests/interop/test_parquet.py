"""Parquet files from PyArrow and other writers, and ours as PyArrow, DuckDB and Spark read them."""

import datetime
import decimal
import math
import random
import struct
import uuid

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.parquet import encryption

from support.lake import local_path

ROWS = 1500


def comparable(value):
    """Values as Iceberg holds them: text is bytes, NaN equals itself, and times are in UTC."""
    if isinstance(value, dict):
        return [comparable(each) for each in value.values()]
    if isinstance(value, list | tuple):
        return [comparable(each) for each in value]
    if isinstance(value, float):
        return repr(value)
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None)
    return value.encode() if isinstance(value, str) else value


def assert_same(found, expected):
    assert found.column_names == expected.column_names
    for name in expected.column_names:
        assert comparable(found[name].to_pylist()) == comparable(expected[name].to_pylist()), name


def copied(icetow, path):
    """The file's rows, decoded and written again by icetow."""
    copy = icetow.home / "copy.parquet"
    copy.unlink(missing_ok=True)
    icetow("scan", path, "--format", "parquet", "-o", copy)
    return pq.read_table(copy, page_checksum_verification=True)


def sample_table(variety):
    rng = random.Random(variety)

    def column(kind, make):
        pool = [make() for _ in range(variety)]
        return pa.array(
            [rng.choice(pool) if rng.random() < 0.8 else None for _ in range(ROWS)], kind
        )

    def number(bits):
        return rng.getrandbits(rng.choice([3, bits - 1])) * rng.choice([1, -1])

    def text():
        return "".join(rng.choices("abé日\0", k=rng.randrange(40)))

    def some(make):
        return [make() if rng.random() < 0.8 else None for _ in range(rng.randrange(4))]

    def money(digits):
        unscaled = rng.randrange(1 - 10**digits, 10**digits)
        return decimal.Decimal(f"{unscaled}e-2")

    pair = pa.struct([("a", pa.int32()), ("b", pa.list_(pa.string()))])
    return pa.table(
        {
            "flag": column(pa.bool_(), lambda: rng.random() < 0.5),
            "i32": column(pa.int32(), lambda: number(32)),
            "i64": column(pa.int64(), lambda: number(64)),
            "f32": column(pa.float32(), lambda: rng.choice([rng.random(), math.nan, -0.0])),
            "f64": column(pa.float64(), lambda: rng.choice([rng.random(), math.inf, 0.0])),
            "text": column(pa.string(), text),
            "bytes": column(pa.binary(), lambda: rng.randbytes(rng.randrange(9))),
            "fixed": column(pa.binary(5), lambda: rng.randbytes(5)),
            "uuid": column(pa.uuid(), lambda: uuid.UUID(int=rng.getrandbits(128)).bytes),
            "d9": column(pa.decimal128(9, 2), lambda: money(9)),
            "d18": column(pa.decimal128(18, 2), lambda: money(18)),
            "d38": column(pa.decimal128(38, 2), lambda: money(38)),
            "day": column(pa.date32(), lambda: number(18)),
            "clock": column(pa.time64("us"), lambda: rng.randrange(86400 * 10**6)),
            "local": column(pa.timestamp("us"), lambda: number(52)),
            "instant": column(pa.timestamp("us", "UTC"), lambda: number(52)),
            "lists": column(pa.list_(pa.list_(pa.int64())), lambda: some(lambda: some(lambda: 7))),
            "pairs": column(pa.list_(pair), lambda: some(lambda: {"a": 1, "b": some(text)})),
            "map": column(pa.map_(pa.string(), pair), lambda: {text(): {"a": number(9)}}),
        }
    )


@pytest.fixture(scope="module")
def varied():
    return sample_table(1000)


def test_files_from_many_writers_decode_as_in_arrow(icetow, samples):
    paths = sorted((samples / "parquet").glob("*.parquet"))
    assert paths
    for path in paths:
        expected = pq.read_table(path, coerce_int96_timestamp_unit="us")
        assert_same(copied(icetow, path), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "none", "use_dictionary": False, "data_page_size": 500},
        {"compression": "snappy", "row_group_size": 700},
        {"compression": "gzip", "dictionary_pagesize_limit": 900, "write_batch_size": 64},
        {"compression": "zstd", "write_page_checksum": True, "store_decimal_as_integer": True},
        {"compression": "lz4", "version": "1.0", "use_compliant_nested_type": False},
        {"compression": "brotli", "compression_level": 1, "write_page_index": True},
        {"use_deprecated_int96_timestamps": True},
    ],
    ids=lambda options: options.get("compression", "int96"),
)
@pytest.mark.parametrize("pages", ["1.0", "2.0"])
def test_every_type_survives_every_codec_and_page_layout(icetow, tmp_path, varied, options, pages):
    pq.write_table(varied, tmp_path / "in.parquet", data_page_version=pages, **options)
    assert_same(copied(icetow, tmp_path / "in.parquet"), varied)


@pytest.mark.parametrize(
    "encodings",
    [
        {
            "DELTA_BINARY_PACKED": ["i32", "i64", "day"],
            "DELTA_BYTE_ARRAY": ["text", "fixed", "d38"],
        },
        {"BYTE_STREAM_SPLIT": ["i32", "i64", "f32", "f64", "fixed", "d18"], "RLE": ["flag"]},
        {"DELTA_LENGTH_BYTE_ARRAY": ["text", "bytes"]},
    ],
    ids=lambda encodings: next(iter(encodings)),
)
def test_delta_and_split_encodings_are_read(icetow, tmp_path, varied, encodings):
    chosen = {name: encoding for encoding, names in encodings.items() for name in names}
    table = varied.select(list(chosen))
    path = tmp_path / "in.parquet"
    pq.write_table(table, path, use_dictionary=False, column_encoding=chosen, data_page_size=2000)
    assert_same(copied(icetow, path), table)


def test_the_oldest_level_encoding_is_read(icetow, tmp_path):
    """Nothing writes it today, so a page is edited to hold its levels from the high bit down."""
    path = tmp_path / "in.parquet"
    table = pa.table({"n": pa.array([1, 2, None, 3, None, None, None, None], "int8")})
    pq.write_table(table, path, compression="none", use_dictionary=False, data_page_version="1.0")
    values = struct.pack("<3i", 1, 2, 3)
    data = path.read_bytes()
    for old, new in [
        (b"\x15\x00\x15\x06\x15\x06", b"\x15\x00\x15\x08\x15\x06"),
        (b"\x02\0\0\0\x03" + bytes([0b00001011]) + values, bytes([0b11010000]) + values + bytes(5)),
    ]:
        assert data.count(old) == 1
        data = data.replace(old, new)
    path.write_bytes(data)
    assert_same(copied(icetow, path), table)


def test_types_that_iceberg_lacks_widen_without_loss(icetow, tmp_path):
    table = pa.table(
        {
            "u8": pa.array([255], pa.uint8()),
            "u32": pa.array([2**32 - 1], pa.uint32()),
            "u64": pa.array([2**64 - 1], pa.uint64()),
            "half": pa.array([-1.5], pa.float32()).cast(pa.float16()),
            "millis": pa.array([-1], pa.timestamp("ms")),
            "nanos": pa.array([5000], pa.timestamp("ns")),
            "clock": pa.array([1234], pa.time32("ms")),
            "fine_clock": pa.array([7000], pa.time64("ns")),
            "nothing": pa.nulls(1),
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    assert_same(copied(icetow, tmp_path / "in.parquet"), table.drop_columns("nothing"))


def test_a_value_that_would_change_is_refused(icetow, tmp_path):
    pq.write_table(pa.table({"clock": pa.array([1], pa.time64("ns"))}), tmp_path / "in.parquet")
    assert "column clock" in icetow("scan", tmp_path / "in.parquet", code=1).err


def test_a_decimal_beyond_its_precision_is_not_cut(icetow, tmp_path):
    path = tmp_path / "in.parquet"
    large = pa.array([decimal.Decimal(2**79)], pa.decimal128(26, 0))
    pq.write_table(pa.table({"d": large}), path, store_schema=False)
    data = path.read_bytes()
    assert data.count(b"\x15\x00\x15\x34") == 2  # the scale and precision, now to be 19
    path.write_bytes(data.replace(b"\x15\x00\x15\x34", b"\x15\x00\x15\x26"))
    result = icetow("scan", path, "--format", "parquet", "-o", tmp_path / "out.parquet", code=1)
    assert "too many digits for decimal(19, 0)" in result.err


@pytest.mark.parametrize("codec", ["zstd", "gzip", "snappy", "lz4", "brotli", "uncompressed"])
def test_tables_are_written_as_their_properties_say(icetow, lake, tmp_path, codec):
    table = pa.table({"n": range(50000), "word": [f"w{n % 7}" for n in range(50000)]})
    properties = {"write.parquet.compression-codec": codec, "write.parquet.page-row-limit": "999"}
    lake.create("db.t", table.slice(0, 0), properties=properties)
    pq.write_table(table, tmp_path / "in.parquet")
    icetow("load", "db.t", tmp_path / "in.parquet")
    (path,) = lake.data_files("db.t")
    assert pq.read_table(path, page_checksum_verification=True).sort_by("n").equals(table)
    group = pq.read_metadata(path).row_group(0)
    assert [group.column(i).has_dictionary_page for i in (0, 1)] == [False, True]
    assert (group.column(1).statistics.min, group.column(1).statistics.max) == ("w0", "w6")
    stored = duckdb.execute("SELECT compression FROM parquet_metadata(?)", [str(path)]).fetchone()
    assert stored == (codec.upper(),)


def load(icetow, lake, columns, **properties):
    """Returns the manifest's record of the one file that the rows make."""
    table = pa.table(columns)
    lake.create("db.t", table.slice(0, 0), properties=properties)
    pq.write_table(table, icetow.home / "in.parquet")
    icetow("load", "db.t", icetow.home / "in.parquet")
    (task,) = lake.table("db.t").scan().plan_files()
    return task.file


@pytest.mark.parametrize(
    ("text", "upper"),
    [
        ("a" * 15 + "日本語", "a" * 15 + "旦"),
        ("a" * 15 + "\ud7ffz", "a" * 15 + "\ue000"),
        ("ab" + "\U0010ffff" * 15, "ac"),
        ("\U0010ffff" * 17, None),
    ],
    ids=["wide", "before surrogates", "carried", "greatest"],
)
def test_string_bounds_are_cut_at_characters(icetow, lake, text, upper):
    file = load(icetow, lake, {"s": [text]})
    assert file.lower_bounds[1].decode() == text[:16]
    assert file.upper_bounds.get(1) == (upper and upper.encode())
    assert lake.rows("db.t", row_filter=f"s = '{text}'") == [(text,)]


def test_nan_is_counted_and_is_no_bound(icetow, lake):
    file = load(icetow, lake, {"x": [3.0, math.nan, None], "y": [math.nan] * 3})
    assert (dict(file.nan_value_counts), dict(file.null_value_counts)) == (
        {1: 1, 2: 3},
        {1: 1, 2: 0},
    )
    assert dict(file.lower_bounds) == dict(file.upper_bounds) == {1: struct.pack("<d", 3)}
    assert len(lake.spark("SELECT * FROM db.t WHERE x != 3")) == 1
    assert len(lake.spark("SELECT * FROM db.t WHERE isnan(x)")) == 1


def test_metrics_modes_are_honoured(icetow, lake):
    modes = {"default": "counts", "column.b": "none", "column.c": "full", "column.d": "truncate(2)"}
    properties = {f"write.metadata.metrics.{key}": mode for key, mode in modes.items()}
    file = load(icetow, lake, {name: ["x" * 20] for name in "abcd"}, **properties)
    assert sorted(file.value_counts) == [1, 3, 4]
    assert dict(file.upper_bounds) == {3: b"x" * 20, 4: b"xy"}


def test_bloom_filters_admit_the_values_and_few_others(icetow, lake):
    numbers = range(0, 20000, 2)
    columns = {"n": numbers, "word": [f"w{n % 50}" for n in numbers]}
    enabled = {f"write.parquet.bloom-filter-enabled.column.{name}": "true" for name in columns}
    path = str(local_path(load(icetow, lake, columns, **enabled).file_path))

    def admitted(name, values):
        probe = "SELECT bool_or(NOT bloom_filter_excludes) FROM parquet_bloom_probe(?, ?, ?)"
        return sum(duckdb.execute(probe, [path, name, value]).fetchone()[0] for value in values)

    assert admitted("n", range(0, 20000, 500)) == 40
    assert admitted("word", [f"w{n}" for n in range(0, 50, 2)]) == 25
    assert admitted("n", range(1, 20000, 500)) < 5
    assert lake.spark("SELECT n FROM db.t WHERE n = 778 AND word = 'w28'") == [(778,)]


@pytest.mark.parametrize("engine", ["spark", pytest.param("old_spark", marks=pytest.mark.full)])
def test_spark_reads_and_filters_every_type_that_we_write(icetow, lake, varied, engine):
    spark = getattr(lake, engine)
    table = varied.drop_columns(["clock", "uuid"]).append_column("n", [range(ROWS)])
    load(icetow, lake, table, **{"write.parquet.page-row-limit": "700"})
    lake.create("db.theirs", table, properties={"read.parquet.vectorization.enabled": "false"})
    flat = "flag, i32, i64, f32, f64, text, bytes, fixed, d9, d18, d38, day, local, instant"
    for summary in (
        f"sum(hash(n, {flat})) FROM {{}}",
        "sum(hash(n, lists, pairs, map_entries(map))) FROM {}",
        "sum(n) FROM {} WHERE text > 'é' AND d38 < 0 AND d9 > 0 AND i64 < 0",
    ):
        ours, theirs = (spark("SELECT " + summary.format(t)) for t in ("db.t", "db.theirs"))
        assert ours == theirs
        assert ours[0][0]


@pytest.mark.parametrize("options", [{"write_page_checksum": True}, {"compression": "gzip"}])
def test_a_damaged_page_names_its_file_and_column(icetow, tmp_path, options):
    path = tmp_path / "in.parquet"
    pq.write_table(pa.table({"good": range(999), "bad": range(999)}), path, **options)
    column = pq.read_metadata(path).row_group(0).column(1)
    data = bytearray(path.read_bytes())
    data[column.dictionary_page_offset + 500] ^= 1
    path.write_bytes(data)
    result = icetow("scan", path, "--format", "jsonl", code=1)
    assert f"{path}, column bad: a page is damaged" in result.err
    assert result.out == ""


def test_pages_without_checksums_never_crash_the_reader(icetow, tmp_path, varied):
    rng = random.Random(1)
    path = tmp_path / "in.parquet"
    table = varied.slice(0, 40).select(["flag", "i64", "text", "d38", "pairs"])
    delta = {"i64": "DELTA_BINARY_PACKED", "text": "DELTA_BYTE_ARRAY"}
    codes = set()
    for options in ({}, {"use_dictionary": False, "column_encoding": delta}):
        pq.write_table(table, path, compression="none", store_schema=False, **options)
        whole = path.read_bytes()
        for _ in range(40):
            data = bytearray(whole)
            data[rng.randrange(len(data))] = rng.randrange(256)
            path.write_bytes(data)
            codes.add(icetow("scan", path, "--format", "jsonl", code=None).code)
    assert codes == {0, 1}


@pytest.mark.parametrize("plain_footer", [False, True])
def test_encrypted_files_are_refused_by_name(icetow, tmp_path, plain_footer):
    class Keys(encryption.KmsClient):
        def wrap_key(self, key_bytes, master_key_identifier):
            return key_bytes.hex()

    properties = encryption.CryptoFactory(lambda _: Keys()).file_encryption_properties(
        encryption.KmsConnectionConfig(),
        encryption.EncryptionConfiguration(
            footer_key="k", column_keys={"k": ["n"]}, plaintext_footer=plain_footer
        ),
    )
    pq.write_table(pa.table({"n": [1]}), tmp_path / "in.parquet", encryption_properties=properties)
    assert "encrypted Parquet files" in icetow("scan", tmp_path / "in.parquet", code=1).err
