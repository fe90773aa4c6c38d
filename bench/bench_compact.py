"""Compacting 2,000 small files of log rows, in 20 partitions.

DuckDB only rewrites the files, with no table and no fsync. The peers' times leave out starting
Python and the JVM; icetow's is that of the whole process. All write zstd at level 1.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import duckdb
import pyarrow.parquet
from pyiceberg.io.pyarrow import schema_to_pyarrow

from bench_load import TIMED, TOTALS, generate
from harness import MEGABYTE, Bench, Measurement
from support.tools import ROOT

DAYS = 20
FILES_A_DAY = 100
ROWS_A_FILE = 1000

DUCKDB = TIMED.format(
    imports="import duckdb",
    work='''
duckdb.sql("SET enable_progress_bar = false; SET preserve_insertion_order = false")
duckdb.sql(f"""COPY (FROM '{source}/*.parquet') TO '{target}'
    (FORMAT parquet, PARTITION_BY day, COMPRESSION zstd, COMPRESSION_LEVEL 1)""")''',
)

# The tests' settings start Spark quickly at the cost of its speed.
SPARK = TIMED.format(
    imports="""
import json
from support import spark
spark.JVM_OPTIONS = "-Duser.timezone=UTC"
spark.SETTINGS.update({"spark.master": "local[*]", "spark.sql.codegen.wholeStage": "true"})
engine = spark.Spark()
engine.add_catalog(source, json.loads(target))
engine.sql(f"SELECT * FROM {source}.db.logs LIMIT 1")""",
    work="""engine.sql(f"CALL {source}.system.rewrite_data_files('db.logs')")""",
)


class Contest:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.lake = bench.lake(default=True)
        self.small = bench.folder / "small"
        self.target = bench.folder / "target"
        self.written = ""
        self.write_small_files()
        self.expected = duckdb.sql(f"{TOTALS} '{self.small}/*.parquet'").fetchall()
        self.catalog = self.lake.database.read_bytes()

    def write_small_files(self) -> None:
        source = self.bench.folder / "logs.csv"
        generate(source, "i")
        rows = duckdb.sql(
            f"SELECT *, (row_number() OVER () - 1) // {FILES_A_DAY * ROWS_A_FILE} AS day "
            f"FROM '{source}'"
        ).to_arrow_table()
        properties = {"write.parquet.compression-level": "1"}
        table = self.lake.create("db.logs", rows.slice(0, 0), "day", properties=properties)
        schema = schema_to_pyarrow(table.schema())
        self.small.mkdir()
        paths = [str(self.small / f"{n:04}.parquet") for n in range(DAYS * FILES_A_DAY)]
        for n, path in enumerate(paths):
            part = rows.slice(n * ROWS_A_FILE, ROWS_A_FILE).cast(schema)
            pyarrow.parquet.write_table(part, path, compression="zstd", store_schema=False)
        table.add_files(paths, check_duplicate_files=False)

    def reset(self) -> None:
        self.lake.database.write_bytes(self.catalog)
        shutil.rmtree(self.target, ignore_errors=True)

    def holds_the_rows(self, paths: list[Path]) -> bool:
        totals = duckdb.execute(f"{TOTALS} read_parquet(?)", [list(map(str, paths))]).fetchall()
        size = sum(path.stat().st_size for path in paths)
        self.written = f"{len(paths)} files, {size / MEGABYTE:.1f} MB"
        return totals == self.expected and len(paths) <= 2 * DAYS

    def table_is_compact(self, _: str = "") -> bool:
        return self.holds_the_rows(self.lake.data_files("db.logs"))

    def peer(self, name: str, command: list[object], check: Callable[[], bool]) -> Measurement:
        times = []

        def timed(output: str) -> bool:
            times.append(float(output))
            return check()

        whole = self.bench.measure(
            name,
            command,
            timed,
            self.reset,
            runs=1 if name == "Spark" else 3,
            env={"PYTHONPATH": str(ROOT / "tests"), "HOME": str(Path.home())},
        )
        print(f"      {min(times):.3f} s after starting; {self.written}")
        return Measurement(name, min(times), whole.peak_bytes)


def run(bench: Bench) -> None:
    contest = Contest(bench)
    lake = contest.lake
    bench.case(f"{DAYS * FILES_A_DAY:,} files of {ROWS_A_FILE:,} rows")
    command = bench.icetow.command("compact", "db.logs", "--yes")
    ours = bench.measure("icetow", command, contest.table_is_compact, contest.reset)
    print(f"      {contest.written}")
    duck = contest.peer(
        "DuckDB",
        bench.python(DUCKDB, contest.small, contest.target),
        lambda: contest.holds_the_rows(list(contest.target.rglob("*.parquet"))),
    )
    spark = contest.peer(
        "Spark",
        bench.python(SPARK, lake.name, json.dumps(lake.spark_properties)),
        contest.table_is_compact,
    )
    bench.expect_faster(ours, [duck], times=2)
    bench.expect_faster(ours, [spark], times=10)
    bench.expect_memory(ours, 512)
