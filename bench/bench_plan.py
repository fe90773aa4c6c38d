"""Finding the files that a filter needs, among a million that Iceberg's Java library listed.

The filter is on a column's bounds, so every manifest is read. icetow also prints each file; its
peers only count them. Spark plans through the library's scan, and is timed at the fastest of
five plans in one session."""

import shutil
import subprocess
from pathlib import Path

from bench_read import counting_lines
from harness import Bench, Measurement
from jobs import Job
from sample_tables import run_java
from support.conda import conda_program
from support.spark import spark_jars
from support.tools import CACHE

FILES = 1_000_000
LEAST = 990  # a hundredth of the files have such amounts

PYICEBERG = """
import sys
from pyiceberg.table import StaticTable
print(len(list(StaticTable.from_metadata(sys.argv[1]).scan(row_filter=sys.argv[2]).plan_files())))
"""
SPARK = """
import sys, time
from pyspark.sql import SparkSession
jars, location, least = sys.argv[1:]
spark = SparkSession.builder.config(map={
    "spark.master": "local[*]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "4g",
    "spark.driver.extraClassPath": jars,
    "spark.ui.enabled": "false",
}).getOrCreate()
iceberg = spark._jvm.org.apache.iceberg
table = iceberg.hadoop.HadoopTables(spark._jsc.hadoopConfiguration()).load(location)
wanted = iceberg.expressions.Expressions.greaterThanOrEqual("amount", int(least))
times = []
for _ in range(5):
    start = time.perf_counter()
    files = iceberg.relocated.com.google.common.collect.Iterables.size(
        table.newScan().filter(wanted).planFiles())
    times.append(time.perf_counter() - start)
print(files, min(times))
"""


def go_planner() -> Path:
    program = CACHE / "plan_go"
    source = Path(__file__).with_name("plan_go")
    go = shutil.which("go") or conda_program("go", "go")
    subprocess.run([go, "build", "-o", program, "."], cwd=source, check=True)
    return program


def warm_spark(bench: Bench, folder: Path, files: int) -> Measurement:
    seconds = []

    def is_right(output: str) -> bool:
        found, took = output.split()[-2:]
        seconds.append(float(took))
        return int(found) == files

    command = bench.python(SPARK, ":".join(map(str, spark_jars())), f"file://{folder}", LEAST)
    env = {"SPARK_LOCAL_IP": "127.0.0.1"}
    whole = bench.measure("Spark, five times", command, is_right, runs=1, env=env)
    print(f"    {'Spark, warm':<32}{seconds[0]:9.3f} s", flush=True)
    return Measurement("Spark, warm", seconds[0], whole.peak_bytes)


def list_files(bench: Bench, table: str, files: int, *options: str) -> Measurement:
    command = counting_lines(bench.icetow.command("files", table, "--format", "csv", *options))
    return bench.measure("icetow", command, f"{files + 1}\n".__eq__)


def run(bench: Bench) -> None:
    lake = bench.lake("hadoop", default=True)
    run_java("MakeManyFiles.java", f"file://{lake.warehouse}/db", FILES // 10, FILES)
    table, folder = f"db.t{FILES}", lake.warehouse / "db" / f"t{FILES}"
    metadata = folder / "metadata" / "v2.metadata.json"
    where, files = f"amount >= {LEAST}", FILES // 100
    is_right = f"{files}\n".__eq__

    bench.case("a tenth as many")
    small = list_files(bench, f"db.t{FILES // 10}", files // 10, "--where", where)
    bench.case("by a column's bounds")
    ours = list_files(bench, table, files, "--where", where)
    peers = [
        warm_spark(bench, folder, files),
        bench.measure("iceberg-go", [go_planner(), metadata, "amount", LEAST], is_right, runs=1),
        bench.measure("PyIceberg", bench.python(PYICEBERG, metadata, where), is_right, runs=1),
    ]
    bench.judge(Job.PLAN, ours, peers)
    bench.expect_scaling(small, ours)

    bench.case("all of the files")
    bench.expect_memory(list_files(bench, table, FILES), 512)
    count = bench.icetow.command("count", table)
    bench.expect_memory(bench.measure("icetow count", count, f"{FILES * 10**6}\n".__eq__), 512)
