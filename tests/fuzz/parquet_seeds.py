"""Writes small Parquet files with the encodings and types that icetow reads but never writes."""

import datetime
import decimal
import io
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

NUMBERS = [None if i % 7 == 3 else i * i - 50 for i in range(40)]
WORDS = [None if n is None else f"word{n % 13}" for n in NUMBERS]
MOMENT = datetime.datetime(2024, 2, 29, 10)

COLUMNS = [
    (pa.array(NUMBERS, pa.int32()), ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]),
    (pa.array(NUMBERS, pa.int64()), ["DELTA_BINARY_PACKED"]),
    (pa.array(NUMBERS, pa.float64()), ["BYTE_STREAM_SPLIT"]),
    (pa.array(WORDS), ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY", "PLAIN"]),
    (pa.array([b"ab", None, b"ac"], pa.binary(2)), ["DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"]),
    (pa.array([None if n is None else n > 0 for n in NUMBERS]), ["RLE", "PLAIN"]),
    (pa.array([1, None, 200], pa.uint8()), []),
    (pa.array([1, None, 2**40], pa.uint64()), []),
    (pa.array([1.5, None], pa.float16()), []),
    (pa.array([decimal.Decimal("-1.25"), None], pa.decimal128(30, 2)), ["PLAIN"]),
    (pa.array([MOMENT, None], pa.timestamp("ms", "UTC")), []),
    (pa.array([MOMENT, None], pa.timestamp("ns")), []),
    (pa.array([MOMENT.time(), None], pa.time32("ms")), []),
    (pa.array([b"0123456789abcdef", None], pa.uuid()), []),
    (pa.nulls(3), []),
    (pa.array([[[1, None], []], None, [None, [2] * 20]]), []),
    (pa.array([[("a", {"x": 1})], None], pa.map_(pa.string(), pa.struct({"x": pa.int32()}))), []),
]


def unframe(file: bytes) -> bytes:
    """As fuzz_unframe_parquet()."""
    offset = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
    return offset.to_bytes(4, "little") + file[4:-8]


def main(folder: Path) -> None:
    for i, (column, encodings) in enumerate(COLUMNS):
        for version in (1, 2):
            for encoding in [None, *encodings]:
                out = io.BytesIO()
                pq.write_table(
                    pa.table({"a": column}),
                    out,
                    compression="none",
                    data_page_version=f"{version}.0",
                    use_dictionary=encoding is None,
                    column_encoding=encoding,
                    use_deprecated_int96_timestamps=version == 1,
                    use_compliant_nested_type=version == 2,
                    row_group_size=30,
                    store_schema=False,
                )
                (folder / f"pyarrow-{i}-{version}-{encoding}").write_bytes(unframe(out.getvalue()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
