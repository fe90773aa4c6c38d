"""Spark 3.5 with Iceberg. A process holds one JVM, so the old Iceberg gets its own."""

import itertools
import multiprocessing
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from support.tools import maven_jars, need_java

ICEBERG = "1.11.0"
OLD_ICEBERG = "1.6.1"

# Test tables are tiny: start-up and planning are the whole cost.
JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmn512m -Duser.timezone=UTC"
SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "3g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.default.parallelism": "1",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
}

_numbers = itertools.count(1)


def unique_name(stem: str) -> str:
    """A catalog name not used before. Spark keeps a catalog's first settings for good."""
    return f"{stem}{next(_numbers)}"


def spark_jars(iceberg: str = ICEBERG) -> list[Path]:
    coordinates = [
        f"org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:{iceberg}",
        "org.xerial:sqlite-jdbc:3.46.1.3",
    ]
    if iceberg == ICEBERG:
        coordinates += [
            f"org.apache.iceberg:iceberg-aws-bundle:{iceberg}",
            "org.postgresql:postgresql:42.7.4",
        ]
    return maven_jars(*coordinates)


class Spark:
    def __init__(self, iceberg: str = ICEBERG) -> None:
        from pyspark.sql import SparkSession

        need_java()
        self._folder = tempfile.mkdtemp(prefix="icetow-spark-")
        os.environ.update(
            SPARK_LOCAL_IP="127.0.0.1",
            PYSPARK_PYTHON=sys.executable,
            AWS_EC2_METADATA_DISABLED="true",
            AWS_REGION="us-east-1",
        )
        settings = {
            **SETTINGS,
            "spark.driver.extraClassPath": ":".join(map(str, spark_jars(iceberg))),
            "spark.driver.extraJavaOptions": f"{JVM_OPTIONS} -Dderby.system.home={self._folder}",
            "spark.local.dir": self._folder,
            "spark.sql.warehouse.dir": f"{self._folder}/warehouse",
        }
        self.session = SparkSession.builder.config(map=settings).getOrCreate()
        self.session.sparkContext.setLogLevel("ERROR")

    def add_catalog(self, name: str, properties: Mapping[str, str]) -> None:
        """Properties have Spark's keys: {"type": "hive", "uri": ...}. See unique_name()."""
        prefix = f"spark.sql.catalog.{name}"
        self.session.conf.set(prefix, "org.apache.iceberg.spark.SparkCatalog")
        for key, value in {"cache-enabled": "false", **properties}.items():
            self.session.conf.set(f"{prefix}.{key}", value)

    def sql(self, statement: str, catalog: str | None = None) -> list[Any]:
        """The result's rows, which compare equal to tuples. Names resolve in `catalog`."""
        if catalog:
            self.session.catalog.setCurrentCatalog(catalog)
        return self.session.sql(statement).collect()

    def stop(self) -> None:
        self.session.stop()
        shutil.rmtree(self._folder, ignore_errors=True)


@cache
def _old_spark() -> Spark:
    return Spark(OLD_ICEBERG)


def _call_old_spark(method: str, *args: object) -> Any:
    try:
        return getattr(_old_spark(), method)(*args)
    except Exception as error:  # Java's exceptions can't be pickled.
        raise RuntimeError(str(error)) from None


class OldSpark:
    """Spark's calls, answered with Iceberg 1.6.1, which reads format versions 1 and 2."""

    def __init__(self) -> None:
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def add_catalog(self, name: str, properties: Mapping[str, str]) -> None:
        self._process.submit(_call_old_spark, "add_catalog", name, dict(properties)).result()

    def sql(self, statement: str, catalog: str | None = None) -> list[Any]:
        return self._process.submit(_call_old_spark, "sql", statement, catalog).result()

    def stop(self) -> None:
        self._process.submit(_call_old_spark, "stop").result()
        self._process.shutdown()
