"""migrate against a plain copy, and restore by each route against PyIceberg and DuckDB."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy
import pyarrow
import pyarrow.compute

from harness import Bench, Measurement
from support.lake import Lake

DAY = "dt = '2026-08-02'"
DAY_ROWS = 1_000_000

PYICEBERG_RESTORE = """
import sys
from pyiceberg.catalog import load_catalog
catalog = load_catalog(sys.argv[1])
rows = catalog.load_table("db.source").scan(row_filter=sys.argv[3]).to_arrow()
target = catalog.load_table(sys.argv[2])
schema = target.schema().as_arrow()
target.overwrite(rows.select(schema.names).cast(schema), overwrite_filter=sys.argv[3])
"""

# DuckDB only rewrites the files: it neither commits nor syncs them.
DUCKDB_REWRITE = """
import sys, duckdb
select = "SELECT * REPLACE (severity::BIGINT AS severity) FROM read_parquet(?, hive_partitioning=0)"
options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"
duckdb.execute("SET preserve_insertion_order = false")
print(duckdb.execute(f"COPY ({select}) TO 'out.parquet' ({options})", [sys.argv[1:]]).fetchone()[0])
"""


def log_rows(day: int, count: int) -> Any:
    generator = numpy.random.default_rng(day)

    def pick(prefix: str, choices: int) -> Any:
        numbers = pyarrow.array(generator.integers(0, choices, count)).cast("string")
        return pyarrow.compute.binary_join_element_wise(prefix, numbers, "")

    start = numpy.datetime64(f"2026-08-{day:02}", "us")
    words = [
        pick("Accepted publickey for user", 500),
        pick("from 10.0.0.", 250),
        pick("port ", 60000),
    ]
    return pyarrow.table(
        {
            "host": pick("web-", 200),
            "ts": start + numpy.sort(generator.integers(0, 86_400_000_000, count)),
            "severity": generator.integers(0, 8, count, "int32"),
            "program": pick("service", 30),
            "msg": pyarrow.compute.binary_join_element_wise(*words, " "),
            "dt": pyarrow.repeat(f"2026-08-{day:02}", count),
        }
    )


def migrate(bench: Bench, lake: Lake, name: str, title: str) -> tuple[Measurement, Measurement]:
    bench.case(title)
    source, copy = lake.folder(name), bench.folder / "copy"
    size = sum(path.stat().st_size for path in source.rglob("*.parquet"))

    def prepare() -> None:
        if lake.catalog.table_exists("db.copy"):
            lake.catalog.drop_table("db.copy")
        shutil.rmtree(copy, ignore_errors=True)

    def copied(_: str) -> bool:
        return sum(path.stat().st_size for path in copy.rglob("*.parquet")) == size

    def migrated(output: str) -> bool:
        return copied(output) and len(lake.data_files("db.copy")) == len(lake.data_files(name))

    plain = ["sh", "-c", 'cp -r "$0" "$1" && sync', source, copy]
    floor = bench.measure("cp -r and sync", plain, copied, prepare)
    command = bench.icetow.command("migrate", name, "db.copy", "--location", copy)
    ours = bench.measure("icetow", command, migrated, prepare)
    prepare()
    shutil.rmtree(source)
    return ours, floor


def migrations(bench: Bench, lake: Lake) -> None:
    noise = numpy.random.default_rng(0).integers(0, 2**63, 8_000_000)
    plain = {"write.parquet.compression-codec": "uncompressed"}
    lake.create("db.large", {"noise": noise}, properties=plain)
    for _ in range(31):
        lake.append("db.large", {"noise": noise})
    ours, floor = migrate(bench, lake, "db.large", "Migrate 2 GB in 32 snapshots")
    bench.expect_within(ours, floor, 1.3)
    bench.expect_memory(ours, 100)

    lake.create("db.small", {"noise": noise[:200_000], "p": noise[:200_000] % 2000}, "p")
    migrate(bench, lake, "db.small", "Migrate 2,000 files of 2 KB, each in its own folder")


def restores(bench: Bench, lake: Lake) -> None:
    days = pyarrow.concat_tables(log_rows(day, DAY_ROWS) for day in (1, 2, 3))
    wider = days.set_column(2, "severity", days["severity"].cast("int64"))
    lake.create("db.source", days, "dt")
    lake.create("db.same", days, "dt")
    lake.create("db.reordered", days.select(days.column_names[::-1]), "dt")
    lake.create("db.wider", wider, "dt")
    expected = log_rows(2, DAY_ROWS)

    def restored(name: str) -> Callable[[str], bool]:
        seen = [lake.data_files(name, row_filter=DAY)]

        def check(_: str) -> bool:
            seen.append(lake.data_files(name, row_filter=DAY))
            rows = lake.table(name).scan(row_filter=DAY).to_arrow().select(expected.column_names)
            order = [("ts", "ascending"), ("msg", "ascending")]
            same = rows.cast(expected.schema).sort_by(order).equals(expected.sort_by(order))
            return bool(same) and seen[-1] != seen[-2]

        return check

    def contest(route: str, name: str) -> tuple[Measurement, Measurement]:
        bench.case(f"Restore a day of {DAY_ROWS:,} rows by {route}")
        command = bench.icetow.command("restore", "db.source", name, "--where", DAY, "--yes")
        script = bench.python(PYICEBERG_RESTORE, lake.name, name, DAY)
        ours = bench.measure("icetow", command, restored(name), runs=5)
        return ours, bench.measure("PyIceberg", script, restored(name))

    copy, peer = contest("Copy", "db.same")
    bench.expect_faster(copy, [peer], 20)
    relabel, peer = contest("Relabel", "db.reordered")
    bench.expect_faster(relabel, [peer], 20)
    bench.expect_within(relabel, replace(copy, name="Copy"), 1.5)
    rewrite, peer = contest("Rewrite", "db.wider")
    script = bench.python(DUCKDB_REWRITE, *lake.data_files("db.source", row_filter=DAY))
    duckdb = bench.measure("DuckDB", script, lambda output: int(output) == DAY_ROWS)
    bench.expect_faster(rewrite, [peer, duckdb], 2)


def run(bench: Bench) -> None:
    lake = bench.lake(default=True)
    restores(bench, lake)
    migrations(bench, lake)
