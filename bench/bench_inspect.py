"""Counting a small table, and listing the partitions and files of a small one and a large one."""

import json
import uuid
from typing import Any

from harness import Bench
from jobs import Job
from support.lake import Lake

PYICEBERG = """
import sys
from pyiceberg.catalog import load_catalog
print(getattr(load_catalog(sys.argv[1]).load_table(sys.argv[2]).inspect, sys.argv[3])().num_rows)
"""
PYICEBERG_COUNT = """
import sys
from pyiceberg.catalog import load_catalog
print(load_catalog(sys.argv[1]).load_table("db.small").scan(row_filter=sys.argv[2]).count())
"""
FILES_IN_A_PARTITION = 50
FILES_IN_A_COMMIT = 2500


def make_table(lake: Lake, name: str, files: int) -> None:
    """Only metadata is read, so the data files need not exist."""
    import pyarrow
    from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
    from pyiceberg.typedef import Record

    columns = {f"c{i}": pyarrow.array([], pyarrow.int64()) for i in range(10)}
    table = lake.create(name, columns, partition_by="c0")
    ids = range(1, len(columns) + 1)

    def data_file(number: int) -> Any:
        bound = (number // FILES_IN_A_PARTITION).to_bytes(8, "little")
        return DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=f"{table.location()}/data/{uuid.uuid4()}.parquet",
            file_format=FileFormat.PARQUET,
            partition=Record(number // FILES_IN_A_PARTITION),
            record_count=1000,
            file_size_in_bytes=100_000,
            column_sizes=dict.fromkeys(ids, 9000),
            value_counts=dict.fromkeys(ids, 1000),
            null_value_counts=dict.fromkeys(ids, 0),
            lower_bounds=dict.fromkeys(ids, bound),
            upper_bounds=dict.fromkeys(ids, bound),
        )

    for first in range(0, files, FILES_IN_A_COMMIT):
        with table.transaction() as change, change.update_snapshot().fast_append() as append:
            for number in range(first, min(first + FILES_IN_A_COMMIT, files)):
                file = data_file(number)
                file.spec_id = table.spec().spec_id
                append.append_data_file(file)


def compare(bench: Bench, lake: Lake, table: str, listing: str, rows: int) -> None:
    ours = bench.measure(
        "icetow",
        bench.icetow.command(listing, table, "--json"),
        check=lambda out: len(json.loads(out)) == rows,
    )
    peer = bench.measure(
        "PyIceberg",
        bench.python(PYICEBERG, lake.name, table, listing),
        check=lambda out: int(out) == rows,
        runs=1,
    )
    bench.expect_faster(ours, [peer], times=2)


def count_small_table(bench: Bench, lake: Lake) -> None:
    lake.create("db.small", {"id": range(10_000), "day": [*range(10)] * 1000}, partition_by="day")
    for title, where, rows in (("all rows", "true", 10_000), ("filtered", "id < 1234", 1234)):
        bench.case(title)
        is_right = f"{rows}\n".__eq__
        peer = bench.measure("PyIceberg", bench.python(PYICEBERG_COUNT, lake.name, where), is_right)
        for interface, words in (
            ("command", ["count", "db.small", "--where", where]),
            ("SQL", ["sql", "-S", "-e", f"SELECT count(*) FROM db.small WHERE {where}"]),
        ):
            ours = bench.measure("icetow", bench.icetow.command(*words), is_right, runs=5)
            bench.judge(Job.SMALL_COUNT, ours, [peer], interface=interface)


def run(bench: Bench) -> None:
    lake = bench.lake(default=True)
    count_small_table(bench, lake)
    for files in (FILES_IN_A_PARTITION, 10_000):
        table = f"db.t{files}"
        make_table(lake, table, files)
        for listing, rows in (("partitions", files // FILES_IN_A_PARTITION), ("files", files)):
            bench.case(f"{listing} of a table with {files:,} files")
            compare(bench, lake, table, listing, rows)
