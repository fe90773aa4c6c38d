"""Expiring 1,000 snapshots, and finding the orphans among 100,000 files, against Spark.

Iceberg's Java library writes both tables. Times are those of whole processes, as a scheduled job
pays them; Spark's procedure alone, in a session that has started, is shown too. The memory shown
for Spark is its Python driver's, without the JVM.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import Bench, Measurement
from support.spark import spark_jars
from support.tools import need_java
from support.upkeep import backdate, stored_files

SNAPSHOTS = 1_000
FILES = 100_000
ORPHANS = 1_000

SPARK = """
import sys, time
from pyspark.sql import SparkSession
jars, warehouse, statement = sys.argv[1:]
spark = SparkSession.builder.config(map={
    "spark.master": "local[*]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "3g",
    "spark.driver.extraClassPath": jars,
    "spark.ui.enabled": "false",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.lake.type": "hadoop",
    "spark.sql.catalog.lake.warehouse": warehouse,
}).getOrCreate()
start = time.perf_counter()
rows = spark.sql(statement).collect()
print(len(rows), time.perf_counter() - start)
"""


class Contest:
    def __init__(self, bench: Bench) -> None:
        need_java()
        self.bench = bench
        self.lake = bench.lake("hadoop", default=True)
        self.jars = ":".join(map(str, spark_jars()))

    def make_table(self, name: str, commits: int, files_each: int) -> Path:
        import pyspark

        folder = self.lake.warehouse / "db" / name
        classpath = f"{self.jars}:{Path(pyspark.__file__).parent}/jars/*"
        source = Path(__file__).with_name("MakeHistory.java")
        words = ["java", "-cp", classpath, source, f"file://{folder}", commits, files_each]
        subprocess.run(list(map(str, words)), check=True, stderr=subprocess.DEVNULL)
        return folder

    def against_spark(
        self,
        ours: Measurement,
        statement: str,
        check: Callable[[int], bool],
        prepare: Callable[[], object] | None = None,
    ) -> None:
        seconds = []

        def is_right(output: str) -> bool:
            rows, took = output.split()[-2:]
            seconds.append(float(took))
            return check(int(rows))

        command = self.bench.python(SPARK, self.jars, f"file://{self.lake.warehouse}", statement)
        env = {"SPARK_LOCAL_IP": "127.0.0.1"}
        spark = self.bench.measure("Spark", command, is_right, prepare, runs=1, env=env)
        print(
            f"      the procedure alone: {seconds[0]:.1f} s, {seconds[0] / ours.seconds:.0f}x ours"
        )
        self.bench.expect_faster(ours, [spark], times=20)
        self.bench.expect_memory(ours, 512)

    def command(self, *args: object) -> Sequence[object]:
        return self.bench.icetow.command(*args, "--json")


def expire(contest: Contest) -> None:
    contest.bench.case(f"expiring {SNAPSHOTS:,} snapshots")
    folder = contest.make_table("history", SNAPSHOTS + 1, 2)
    original = folder.rename(folder.with_name("original"))
    outcomes = []

    def prepare() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(original, folder)

    def is_right(_: object) -> bool:
        outcomes.append(stored_files(folder))
        lists = [path for path in outcomes[-1] if path.name.startswith("snap-")]
        return len(lists) == 1 and outcomes[-1] == outcomes[0]

    command = contest.command("expire", "db.history", "--older-than", "0s", "--yes")
    ours = contest.bench.measure("icetow", command, is_right, prepare)
    statement = "CALL lake.system.expire_snapshots('db.history', TIMESTAMP '2999-01-01', 1)"
    contest.against_spark(ours, statement, is_right, prepare)


def orphans(contest: Contest) -> None:
    contest.bench.case(f"finding {ORPHANS:,} orphans among {FILES:,} files")
    folder = contest.make_table("wide", 99, (FILES - ORPHANS) // 99)
    partitions = sorted((folder / "data").iterdir())
    for i in range(ORPHANS):
        (partitions[i % len(partitions)] / f"{os.urandom(16).hex()}.parquet").touch()
    backdate(folder)

    command = contest.command("orphans", "db.wide", "--dry-run")
    ours = contest.bench.measure(
        "icetow", command, lambda output: len(json.loads(output)["orphans"]) == ORPHANS
    )
    statement = "CALL lake.system.remove_orphan_files(table => 'db.wide', dry_run => true)"
    contest.against_spark(ours, statement, lambda rows: rows == ORPHANS)


def run(bench: Bench) -> None:
    contest = Contest(bench)
    expire(contest)
    orphans(contest)
