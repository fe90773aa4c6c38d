"""Loading CSV files of several shapes, and an Arrow stream, into partitioned tables.

DuckDB and Polars only write partitioned Parquet files, with no table and no fsync. Every contender
is given the column types and zstd at level 1.
"""

from pathlib import Path

import duckdb
import pyarrow.feather

from harness import Bench
from jobs import Job
from results import MEGABYTE, Measurement, Timed
from shapes import LOGS, NARROW, NESTED, TEXTS, WIDE, Shape
from support.arrow_bridge import BEFORE_LOADING, LOADING, build_bridge
from writing import DUCKDB, DUCKDB_FORMAT, LEVEL_1, Output, timed

MANY_PARTS = 1000  # beyond which the peers take long

PYICEBERG = """
import pyarrow.csv, pyiceberg.io.pyarrow
from pyiceberg.catalog import load_catalog
table = load_catalog().load_table("db.t")"""


class Contest:
    def __init__(self, bench: Bench, shape: Shape, rows: object) -> None:
        self.bench = bench
        self.shape = shape
        self.output = Output(bench, shape, shape.totals(rows))
        self.schema = shape.but("", rows=1).arrow().slice(0, 0)

    def create(self) -> None:
        self.output.clear()
        location = str(self.output.folder)
        lake = self.bench.lake(default=True)
        lake.create("db.t", self.schema, "part", location=location, properties=LEVEL_1)

    def command(self, source: Path) -> Measurement:
        command = self.bench.icetow.command("load", "db.t", source)
        return self.bench.measure("icetow", command, self.output.check("icetow"), self.create)

    def script(self, name: str, start: str, work: str, runs: int = 2) -> Timed:
        prepare = self.output.clear if name in ("DuckDB", "Polars") else self.create
        runs = 1 if self.shape.parts > MANY_PARTS else runs
        return timed(self.bench, name, start, work, self.output.check(name), prepare, runs)

    def duckdb(self, start: str, rows: str) -> Timed:
        copy = f"COPY (FROM {rows}) TO '{self.output.folder}' ({DUCKDB_FORMAT}, PARTITION_BY part)"
        return self.script("DuckDB", start + DUCKDB, f"duckdb.sql({copy!r})")

    def polars(self, start: str, rows: str) -> Timed:
        target = f"pl.PartitionBy('{self.output.folder}', key='part', include_key=False)"
        options = "compression='zstd', compression_level=1, mkdir=True, maintain_order=False"
        work = f"{rows}.sink_parquet({target}, {options})"
        return self.script("Polars", f"import polars as pl\n{start}", work)

    def csv_peers(self, source: Path) -> list[Timed]:
        empty = self.bench.folder / "empty.arrow"
        pyarrow.feather.write_feather(self.schema, empty)
        options = f"header = true, auto_detect = false, columns = {self.shape.duckdb_types}"
        peers = [
            self.duckdb("", f"read_csv('{source}', {options})"),
            self.polars(
                f"schema = pl.read_ipc_schema('{empty}')", f"pl.scan_csv('{source}', schema=schema)"
            ),
        ]
        # PyIceberg passes over all rows once for each partition.
        if self.shape.parts <= MANY_PARTS:
            types = "pyarrow.csv.ConvertOptions(column_types=table.schema().as_arrow())"
            work = f"table.append(pyarrow.csv.read_csv('{source}', convert_options={types}))"
            peers.append(self.script("PyIceberg", PYICEBERG, work, runs=1))
        return peers


def load_csv(bench: Bench, shape: Shape) -> Measurement:
    source = bench.folder / "rows.csv"
    rows = shape.arrow()
    duckdb.from_arrow(rows).write_csv(str(source))
    contest = Contest(bench, shape, rows)
    del rows
    bench.case(f"{shape.title}, {source.stat().st_size / MEGABYTE:.0f} MB")
    ours = contest.command(source)
    peers = contest.csv_peers(source)
    bench.judge_timed(Job.LOAD_CSV, ours, peers)
    contest.output.expect_small([peer.warm for peer in peers])
    return ours


def load_arrow(bench: Bench, shape: Shape) -> None:
    """Every contender is timed once its Python process holds the rows, which its memory counts."""
    bench.case(f"{shape.title}, from Arrow, all warm")
    source = bench.folder / "rows.arrow"
    rows = shape.arrow()
    pyarrow.feather.write_feather(rows, source, "uncompressed")
    contest = Contest(bench, shape, rows)
    start = f"import pyarrow.feather\nrows = pyarrow.feather.read_table('{source}')"
    bridge = BEFORE_LOADING.format(library=build_bridge(bench.folder))
    ours = contest.script("icetow", start + bridge, LOADING, runs=3).warm
    peers = [
        contest.duckdb(start, "rows").warm,
        contest.polars(start, "pl.from_arrow(rows, rechunk=False).lazy()").warm,
        contest.script("PyIceberg", start + PYICEBERG, "table.append(rows)", runs=1).warm,
    ]
    bench.judge(Job.LOAD_CSV, ours, peers, interface="C API")
    contest.output.expect_small(peers)


def run(bench: Bench) -> None:
    small = load_csv(bench, LOGS.but("Logs", rows=LOGS.rows // 10, parts=3))
    large = load_csv(bench, LOGS)
    bench.expect_scaling(small, large)
    load_csv(bench, LOGS.but("Shuffled logs", shuffled=True))
    for shape in NARROW, WIDE, TEXTS:
        load_csv(bench, shape)
    load_csv(bench, LOGS.but("10,000 partitions", rows=500_000, parts=10_000))
    load_arrow(bench, LOGS.but("Logs", rows=1_000_000, parts=4))
    load_arrow(bench, NESTED)
