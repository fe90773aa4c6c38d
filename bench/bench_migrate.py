"""Migrating 1,000 snapshots against Spark's three steps, one more commit, and a million files.

Iceberg's Java library writes both tables. Spark starts three times, as it does when people follow
its procedure: rewrite_table_path, a copy job in spark-shell, and register_table. That job uses
Java's own file calls, which are faster here than Hadoop's, and it neither checks nor syncs.
"""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pyspark

from harness import MEMORY_LIMIT_MB, Bench, Measurement
from jobs import Job
from support.lake import local_path
from support.spark import spark_jars
from support.tools import need_java

SNAPSHOTS = 1_000
ENTRIES = 1_000_000
SPARK_HOME = Path(pyspark.__file__).parent

SPARK_CALL = """
import json, sys, time
from pyspark.sql import SparkSession
spark = SparkSession.builder.config(map=json.loads(sys.argv[1])).getOrCreate()
start = time.perf_counter()
spark.sql(sys.argv[2]).collect()
print("took", time.perf_counter() - start)
"""

SPARK_COPY = """
val start = System.nanoTime
sc.textFile(sys.env("FILE_LIST"), 8).foreach { line =>
  import java.nio.file.{Files, Paths}
  val Array(from, to) = line.split(",", 2).map(uri => Paths.get(uri.stripPrefix("file:")))
  Files.createDirectories(to.getParent)
  Files.move(Files.copy(from, Paths.get(to + ".part")), to)
}
println("took " + (System.nanoTime - start) / 1e9)
System.exit(0)
"""


class Contest:
    def __init__(self, bench: Bench) -> None:
        need_java()
        self.bench = bench
        self.old, self.new = bench.lake("hadoop"), bench.lake()
        self.jars = ":".join(map(str, spark_jars()))
        self.copy = bench.folder / "copy"
        self.row = bench.folder / "row.parquet"
        field = pyarrow.field("id", pyarrow.int64(), metadata={"PARQUET:field_id": "1"})
        pyarrow.parquet.write_table(pyarrow.table({"id": [1]}, pyarrow.schema([field])), self.row)

    def start_making(self, name: str, commits: int, files_each: int) -> subprocess.Popen[bytes]:
        program = ["java", "-cp", f"{self.jars}:{SPARK_HOME}/jars/*"]
        source = Path(__file__).with_name("MakeHistory.java")
        words = [*program, source, self.location(name), commits, files_each, self.row]
        return subprocess.Popen(list(map(str, words)), stderr=subprocess.DEVNULL)

    def location(self, name: str) -> str:
        """In Hadoop's spelling, which Spark's procedure needs throughout."""
        return f"file:{self.old.warehouse}/db/{name}"

    def remove_copy(self) -> None:
        self.new.catalog.create_namespace_if_not_exists("db")
        if self.new.catalog.table_exists("db.copy"):
            self.new.catalog.drop_table("db.copy")
        shutil.rmtree(self.copy, ignore_errors=True)

    def migrate(self, name: str) -> list[str]:
        tables = self.old / f"db.{name}", self.new / "db.copy"
        return self.bench.icetow.command("migrate", *tables, "--location", self.copy, "--json")

    def is_copied(self, _: str) -> bool:
        """By PyIceberg: the same snapshots, and all files of the first and last are there."""
        source, copy = self.old.table("db.history"), self.new.table("db.copy")
        ids = [each.snapshot_id for each in source.snapshots()]
        if ids != [each.snapshot_id for each in copy.snapshots()]:
            return False
        for snapshot in (copy.snapshots()[0], copy.snapshots()[-1]):
            files = self.new.data_files("db.copy", snapshot_id=snapshot.snapshot_id)
            found = sum(path.is_relative_to(self.copy) and path.exists() for path in files)
            if found != int(snapshot.summary["total-data-files"]):
                return False
        return True

    def spark_steps(self) -> list[str]:
        settings = {
            "spark.master": "local[*]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "3g",
            "spark.ui.enabled": "false",
        }
        shell = [f"{SPARK_HOME}/bin/spark-shell", "-I", str(self.bench.folder / "copy.scala")]
        shell += [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
        (self.bench.folder / "copy.scala").write_text(SPARK_COPY)

        extensions = "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
        settings |= {"spark.driver.extraClassPath": self.jars, "spark.sql.extensions": extensions}
        for lake in (self.old, self.new):
            key = f"spark.sql.catalog.{lake.name}"
            settings[key] = "org.apache.iceberg.spark.SparkCatalog"
            settings |= {f"{key}.{name}": value for name, value in lake.spark_properties.items()}
        staging = f"file:{self.bench.folder}/staging"
        rewrite = (
            f"CALL {self.old.name}.system.rewrite_table_path(table => 'db.history', "
            f"source_prefix => '{self.location('history')}', target_prefix => 'file:{self.copy}', "
            f"staging_location => '{staging}')"
        )
        latest = f"file:{self.copy}/metadata/v{SNAPSHOTS + 1}.metadata.json"
        register = f"CALL {self.new.name}.system.register_table('db.copy', '{latest}')"
        steps: list[list[object]] = [
            self.bench.python(SPARK_CALL, json.dumps(settings), rewrite),
            ["env", f"FILE_LIST={staging}/file-list", f"SPARK_HOME={SPARK_HOME}", *shell],
            self.bench.python(SPARK_CALL, json.dumps(settings), register),
        ]
        return ["sh", "-c", " && ".join(shlex.join(map(str, step)) for step in steps)]


def long_history(contest: Contest) -> None:
    bench = contest.bench
    seconds: list[float] = []

    def is_right(output: str) -> bool:
        seconds.extend(float(part.split()[0]) for part in output.split("took ")[1:])
        return len(seconds) == 3 and contest.is_copied(output)

    bench.case(f"{2 * SNAPSHOTS:,} data files")
    env = {"SPARK_LOCAL_IP": "127.0.0.1"}
    spark = bench.measure("Spark", contest.spark_steps(), is_right, contest.remove_copy, 1, env)
    full = bench.measure(
        "icetow", contest.migrate("history"), contest.is_copied, contest.remove_copy
    )
    bench.judge(Job.MIGRATE_HISTORY, full, [spark], warm=Measurement("Spark", sum(seconds), 0))

    def commit() -> None:
        bench.icetow("sql", "-e", f"INSERT INTO {contest.old / 'db.history'} VALUES (1, 100)")

    bench.case("One more commit")
    increment = bench.measure("icetow", contest.migrate("history"), contest.is_copied, commit, 5)
    share = increment.seconds / full.seconds
    bench.expect(f"{share:.1%} of the full run", "under 5%", share < 0.05)


def many_files(contest: Contest) -> None:
    """Creating and removing a million tiny files takes minutes, so none is copied. The list of
    files is migrate's plan, and rewrite-path holds the same list while it writes the manifests."""
    bench = contest.bench

    def is_planned(output: str) -> bool:
        return bool(json.loads(output)["files_copied"] == ENTRIES)

    def is_listed(output: str) -> bool:
        with local_path(json.loads(output)["file_list_location"]).open() as lines:
            return sum(line.endswith(".parquet\n") for line in lines) == ENTRIES

    bench.case(f"{ENTRIES:,} files")
    plan = [*contest.migrate("wide"), "--dry-run"]
    prefixes = "--source-prefix", contest.location("wide"), "--target-prefix", contest.copy
    rewrite = bench.icetow.command("rewrite-path", contest.old / "db.wide", *prefixes, "--json")
    for name, command, check in (
        ("migrate --dry-run", plan, is_planned),
        ("rewrite-path", rewrite, is_listed),
    ):
        ours = bench.measure(name, command, check, contest.remove_copy, runs=1)
        bench.expect_memory(ours, MEMORY_LIMIT_MB)


def run(bench: Bench) -> None:
    contest = Contest(bench)
    with (
        contest.start_making("history", SNAPSHOTS, 2) as history,
        contest.start_making("wide", 100, ENTRIES // 100) as wide,
    ):
        if history.wait() or wide.wait():
            raise RuntimeError("MakeHistory.java failed")
    long_history(contest)
    many_files(contest)
