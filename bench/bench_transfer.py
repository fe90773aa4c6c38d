"""Restoring by each route against PyIceberg and DuckDB, and migrating against a plain copy.

DuckDB only rewrites the files: it neither commits nor syncs them. All times are whole processes'.
"""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy

from harness import Bench
from jobs import Job
from results import Measurement
from shapes import LOGS, NESTED, TEXTS, WIDE, Shape
from support.lake import Lake
from writing import DUCKDB, DUCKDB_FORMAT, Output, delete_every_tenth_row, live_rows

DAY = "part = 0"

PYICEBERG_RESTORE = """
import sys
from pyiceberg.catalog import load_catalog
catalog = load_catalog(sys.argv[3])
rows = catalog.load_table("db.source").scan(row_filter=sys.argv[2]).to_arrow()
target = catalog.load_table(sys.argv[1])
schema = target.schema().as_arrow()
target.overwrite(rows.select(schema.names).cast(schema), overwrite_filter=sys.argv[2])
"""


class Restores:
    """PyIceberg writes the source, so its pages have no checksums and must be decompressed."""

    def __init__(self, bench: Bench, shape: Shape, deletes: bool = False) -> None:
        self.bench = bench
        self.title = shape.title
        self.lake = lake = bench.lake(default=True)
        day = shape.but("", parts=1).arrow()
        at = day.num_columns - 1
        other_day = day.slice(0, 100).set_column(at, "part", [numpy.ones(100, "int32")])
        self.targets = {
            "Copy": other_day,
            "Relabel": other_day.select(day.column_names[::-1]),
            "Rewrite": other_day.set_column(at, "part", [numpy.ones(100, "int64")]),
        }
        lake.create("db.source", day, "part").append(other_day)
        files, folder = lake.data_files("db.source", row_filter=DAY), lake.warehouse / "deletes"
        self.rows = live_rows(
            files, delete_every_tenth_row(lake.table("db.source"), folder) if deletes else None
        )
        self.output = Output(bench, shape, shape.totals(duckdb.sql(self.rows).to_arrow_table()))

    def restored(self, name: str, table: str) -> Callable[[str], bool]:
        seen = [self.lake.data_files(table, row_filter=DAY)]

        def new_files() -> list[Path]:
            seen.append(self.lake.data_files(table, row_filter=DAY))
            assert seen[-1] != seen[-2], f"{name} changed nothing"
            return seen[-1]

        return self.output.check(name, new_files)

    def duckdb(self) -> Measurement:
        self.output.folder.mkdir(exist_ok=True)
        rows = f"SELECT * REPLACE (part::BIGINT AS part) FROM ({self.rows})"
        copy = f"COPY ({rows}) TO '{self.output.folder}/day.parquet' ({DUCKDB_FORMAT})"
        script = self.bench.python(f"{DUCKDB}\nduckdb.sql({copy!r})")
        return self.bench.measure("DuckDB", script, self.output.check("DuckDB"), runs=2)

    def contest(self, route: str, sql: bool = False) -> Measurement:
        bench, table = self.bench, f"db.{route.lower()}"
        source, target = self.lake / "db.source", self.lake / table
        bench.case(f"{self.title}, by {route}")
        self.lake.create(table, self.targets[route], "part")
        command = bench.icetow.command("restore", source, target, "--where", DAY, "--yes")
        ours = bench.measure("icetow", command, self.restored("icetow", table))
        script = bench.python(PYICEBERG_RESTORE, table, DAY, self.lake.name)
        peers = [bench.measure("PyIceberg", script, self.restored("PyIceberg", table), runs=2)]
        job = Job.RESTORE_REWRITE if route == "Rewrite" else Job.RESTORE_COPY
        if job is Job.RESTORE_REWRITE:
            peers.append(self.duckdb())
            self.output.expect_small(peers)
        bench.judge(job, ours, peers)
        if sql:
            statements = (
                f"DELETE FROM {target} WHERE {DAY}; "
                f"INSERT INTO {target} SELECT * FROM {source} WHERE {DAY}"
            )
            command = bench.icetow.command("sql", "-e", statements)
            by_sql = bench.measure("icetow sql", command, self.restored("icetow sql", table))
            bench.judge(job, by_sql, peers, interface="SQL")
        return ours


def restores(bench: Bench) -> None:
    small = Restores(bench, LOGS.but("100,000 rows of logs", rows=100_000))
    large = Restores(bench, LOGS.but("A million rows of logs", rows=1_000_000))
    few = [small.contest(route) for route in ("Copy", "Rewrite")]
    many = [large.contest(route, sql=True) for route in ("Copy", "Rewrite")]
    for pair in zip(few, many, strict=True):
        bench.expect_scaling(*pair)
    bench.expect_within(large.contest("Relabel"), replace(many[0], name="Copy"), 1.5)

    wide = Restores(bench, WIDE)
    wide.contest("Relabel")
    wide.contest("Rewrite")
    Restores(bench, TEXTS).contest("Copy")
    Restores(bench, NESTED).contest("Rewrite")
    Restores(bench, LOGS.but("Logs with deletes", rows=1_000_000), deletes=True).contest("Rewrite")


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


def migrations(bench: Bench) -> None:
    lake = bench.lake(default=True)
    noise = numpy.random.default_rng(0).integers(0, 2**63, 8_000_000)
    plain = {"write.parquet.compression-codec": "uncompressed"}
    lake.create("db.large", {"noise": noise}, properties=plain)
    for _ in range(31):
        lake.append("db.large", {"noise": noise})
    ours, floor = migrate(bench, lake, "db.large", "2 GB in 32 snapshots")
    bench.judge(Job.MIGRATE_LOCAL, ours, [floor])

    lake.create("db.small", {"noise": noise[:200_000], "p": noise[:200_000] % 2000}, "p")
    migrate(bench, lake, "db.small", "2,000 files of 2 KB, each in its own folder")


def run(bench: Bench) -> None:
    restores(bench)
    migrations(bench)
