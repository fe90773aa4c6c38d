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

from harness import Bench
from jobs import Job
from results import Measurement
from support.spark import spark_jars
from support.tools import need_java
from support.upkeep import backdate, stored_files
from writing import timed

SNAPSHOTS = 1_000
FILES = 100_000
ORPHANS = 1_000

SPARK = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.config(map={{
    "spark.master": "local[*]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "3g",
    "spark.driver.extraClassPath": "{jars}",
    "spark.ui.enabled": "false",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.catalog.{catalog}": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.{catalog}.type": "hadoop",
    "spark.sql.catalog.{catalog}.warehouse": "file://{warehouse}",
}}).getOrCreate()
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
        job: Job,
        ours: Measurement,
        statement: str,
        check: Callable[[int], bool],
        prepare: Callable[[], object] | None = None,
    ) -> None:
        """Times the statement under both. `check` is given the number of rows that it returned."""
        statement = f"CALL {self.lake.name}.system.{statement}"
        command = self.bench.icetow.command("sql", "-S", "-e", statement)
        by_sql = self.bench.measure(
            "icetow sql", command, lambda output: check(len(output.splitlines())), prepare
        )
        spark = timed(
            self.bench,
            "Spark",
            SPARK.format(jars=self.jars, catalog=self.lake.name, warehouse=self.lake.warehouse),
            f"print(len(spark.sql({statement!r}).collect()))",
            lambda output: check(int(output.split()[-2])),
            prepare,
            runs=1,
            env={"SPARK_LOCAL_IP": "127.0.0.1"},
        )
        self.bench.judge_timed(job, ours, [spark])
        self.bench.judge_timed(job, by_sql, [spark], "SQL")

    def command(self, *args: object) -> Sequence[object]:
        return self.bench.icetow.command(*args, "--json")


def expire(contest: Contest) -> None:
    contest.bench.case(f"{SNAPSHOTS:,} snapshots")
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
    statement = "expire_snapshots('db.history', TIMESTAMP '2999-01-01', 1)"
    contest.against_spark(Job.EXPIRE, ours, statement, is_right, prepare)


def orphans(contest: Contest) -> None:
    contest.bench.case(f"{ORPHANS:,} among {FILES:,} files")
    folder = contest.make_table("wide", 99, (FILES - ORPHANS) // 99)
    partitions = sorted((folder / "data").iterdir())
    for i in range(ORPHANS):
        (partitions[i % len(partitions)] / f"{os.urandom(16).hex()}.parquet").touch()
    backdate(folder)

    command = contest.command("orphans", "db.wide", "--dry-run")
    ours = contest.bench.measure(
        "icetow", command, lambda output: len(json.loads(output)["orphans"]) == ORPHANS
    )
    statement = "remove_orphan_files(table => 'db.wide', dry_run => true)"
    contest.against_spark(Job.ORPHANS, ours, statement, lambda rows: rows == ORPHANS)


def run(bench: Bench) -> None:
    contest = Contest(bench)
    expire(contest)
    orphans(contest)
