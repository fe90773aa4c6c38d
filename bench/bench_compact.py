"""Compacting small files of several shapes, with and without deletes.

DuckDB only rewrites the files, with no table and no fsync.
All write zstd at level 1.
"""

from pathlib import Path

import duckdb
import pyarrow.parquet
from pyiceberg.io.pyarrow import schema_to_pyarrow

from harness import Bench
from jobs import Job
from results import Measurement, Timed
from shapes import LOGS, NESTED, WIDE, Shape
from support.tools import ROOT
from writing import (
    DUCKDB,
    DUCKDB_FORMAT,
    LEVEL_1,
    Output,
    delete_every_tenth_row,
    live_rows,
    timed,
)

# The tests' settings start Spark quickly at the cost of its speed.
SPARK = """
from support import spark
spark.JVM_OPTIONS = "-Duser.timezone=UTC"
spark.SETTINGS.update({{"spark.master": "local[*]", "spark.sql.codegen.wholeStage": "true"}})
engine = spark.Spark()
engine.add_catalog("{catalog}", {properties})
engine.sql("SELECT * FROM {catalog}.db.t LIMIT 1")"""


class Contest:
    def __init__(self, bench: Bench, shape: Shape, files: int, deletes: bool = False) -> None:
        bench.case(f"{shape.title} in {files:,} files")
        self.bench = bench
        self.lake = bench.lake(default=True)
        self.statement = f"CALL {self.lake.name}.system.rewrite_data_files('db.t')"
        paths = self.write_table(shape, files)
        folder = self.lake.warehouse / "deletes"
        self.rows = live_rows(
            paths, delete_every_tenth_row(self.lake.table("db.t"), folder) if deletes else None
        )
        self.output = Output(bench, shape, shape.totals(duckdb.sql(self.rows).to_arrow_table()))
        self.catalog = self.lake.database.read_bytes()

    def write_table(self, shape: Shape, files: int) -> list[Path]:
        rows, each = shape.arrow(), shape.rows // files
        table = self.lake.create("db.t", rows.slice(0, 0), "part", properties=LEVEL_1)
        rows = rows.cast(schema_to_pyarrow(table.schema()))
        paths = [self.lake.warehouse / f"{n:04}.parquet" for n in range(files)]
        for n, path in enumerate(paths):
            pyarrow.parquet.write_table(
                rows.slice(n * each, each),
                path,
                compression="zstd",
                store_schema=False,
                store_decimal_as_integer=True,
            )
        table.add_files(list(map(str, paths)), check_duplicate_files=False)
        return paths

    def reset(self) -> None:
        self.lake.database.write_bytes(self.catalog)
        self.output.clear()

    def compacted_files(self) -> list[Path]:
        files = self.lake.data_files("db.t")
        assert len(files) <= 2 * self.output.shape.parts, f"{len(files)} files are left"
        return files

    def icetow(self, *words: str) -> Measurement:
        command = self.bench.icetow.command(*words or ("compact", "db.t", "--yes"))
        check = self.output.check("icetow", self.compacted_files)
        return self.bench.measure("icetow", command, check, self.reset)

    def against_duckdb(self) -> tuple[Measurement, Timed]:
        ours = self.icetow()
        copy = f"COPY ({self.rows}) TO '{self.output.folder}' ({DUCKDB_FORMAT}, PARTITION_BY part)"
        check = self.output.check("DuckDB")
        peer = timed(self.bench, "DuckDB", DUCKDB, f"duckdb.sql({copy!r})", check, self.reset)
        self.bench.judge_timed(Job.COMPACT, ours, [peer])
        self.output.expect_small([peer.warm])
        return ours, peer

    def against_spark(self, ours: Measurement) -> None:
        spark = timed(
            self.bench,
            "Spark",
            SPARK.format(catalog=self.lake.name, properties=self.lake.spark_properties),
            f"engine.sql({self.statement!r})",
            self.output.check("Spark", self.compacted_files),
            self.reset,
            runs=1,
            env={"PYTHONPATH": str(ROOT / "tests"), "HOME": str(Path.home())},
        )
        self.bench.judge_timed(Job.COMPACT_SPARK, ours, [spark])


def run(bench: Bench) -> None:
    small, _ = Contest(bench, LOGS.but("Logs", rows=200_000, parts=2), 200).against_duckdb()
    logs = Contest(bench, LOGS.but("Logs", rows=2_000_000, parts=20), 2000)
    large, peer = logs.against_duckdb()
    bench.expect_scaling(small, large)
    bench.judge_timed(Job.COMPACT, logs.icetow("sql", "-e", logs.statement), [peer], "SQL")
    logs.against_spark(large)

    Contest(bench, WIDE, 40).against_duckdb()
    Contest(bench, NESTED, 200).against_duckdb()
    deleted = LOGS.but("Logs with deletes", rows=1_000_000, parts=4)
    Contest(bench, deleted, 200, deletes=True).against_duckdb()
