"""What spark-sql prints, from the shared session or from the program, and the runbooks' text."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from support.spark import JVM_OPTIONS, SETTINGS, spark_jars
from support.tools import need_java


def printed_by_spark(spark: Any, statement: str) -> str:
    """Formatted by HiveResult, the class that spark-sql prints with."""
    plan = spark.session._jsparkSession.sql(statement).queryExecution().executedPlan()
    lines = spark.session._jvm.org.apache.spark.sql.execution.HiveResult.hiveResultString(plan)
    return "" if lines.isEmpty() else str(lines.mkString("\n")) + "\n"


def catalog_flags(name: str, properties: Mapping[str, str]) -> list[str]:
    prefix = f"spark.sql.catalog.{name}"
    settings = [f"{prefix}=org.apache.iceberg.spark.SparkCatalog"]
    settings += [f"{prefix}.{key}={value}" for key, value in properties.items()]
    return [word for setting in settings for word in ("--conf", setting)]


def spark_sql_program(folder: Path) -> tuple[list[str], dict[str, str]]:
    """The real program with Iceberg, and its environment. Run it in `folder`."""
    import pyspark

    need_java()
    home = Path(pyspark.__file__).parent
    settings = {
        **SETTINGS,
        "spark.driver.extraClassPath": ":".join(map(str, spark_jars())),
        "spark.driver.extraJavaOptions": JVM_OPTIONS,
        "spark.local.dir": str(folder),
    }
    flags = [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
    env = {
        "PATH": os.environ["PATH"],
        "LC_ALL": "C.UTF-8",
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return [str(home / "bin/spark-sql"), *flags], env


def runbook(samples: Path, number: str) -> str:
    (path,) = (samples / "runbooks").glob(f"{number}_*")
    return path.read_text()


def install_restore_scripts(samples: Path, folder: Path) -> tuple[Path, Path]:
    """Runbook 000's scripts, for one table and for both, exactly as it writes them."""
    written = re.findall(
        r"^sudo tee \S*/(\S+\.sh) > /dev/null <<'EOF'\n(.*?\n)EOF$",
        runbook(samples, "000"),
        re.MULTILINE | re.DOTALL,
    )
    for name, text in written:
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    one, both = (folder / name for name, _ in written)
    return one, both


# The script only checks that these are set.
RESTORE_ENV = {
    "AWS_PROFILE": "home-aws",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_REGION": "us-east-1",
}
