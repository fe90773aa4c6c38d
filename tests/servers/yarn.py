"""YARN: a ResourceManager and one NodeManager, for Spark from PySpark's jars."""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.hadoop import HADOOP, java, write_site_file
from support.tools import free_port, maven_classpath, server_process

SERVERS = []

SERVER = "org.apache.hadoop.yarn.server"
ADDRESSES = [
    "resourcemanager",
    "resourcemanager.admin",
    "resourcemanager.resource-tracker",
    "resourcemanager.scheduler",
    "resourcemanager.webapp",
    "nodemanager",
    "nodemanager.localizer",
    "nodemanager.webapp",
]


@pytest.fixture(scope="session")
def yarn(tmp_path_factory):
    """`variables` are those of an edge node, and `folder` holds all that YARN writes."""
    import pyspark

    folder, home = tmp_path_factory.mktemp("yarn"), Path(pyspark.__file__).parent
    ports = {name: free_port() for name in ADDRESSES}
    write_site_file(folder / "conf/core-site.xml", {"hadoop.tmp.dir": folder / "tmp"})
    write_site_file(
        folder / "conf/yarn-site.xml",
        {
            **{f"yarn.{name}.address": f"127.0.0.1:{port}" for name, port in ports.items()},
            "yarn.resourcemanager.scheduler.class": (
                f"{SERVER}.resourcemanager.scheduler.fifo.FifoScheduler"
            ),
            "yarn.nodemanager.log-dirs": folder / "logs",
            "yarn.nodemanager.delete.debug-delay-sec": 3600,
            "yarn.nodemanager.disk-health-checker.enable": "false",
            "yarn.nodemanager.vmem-check-enabled": "false",
        },
    )
    (folder / "log4j.properties").write_text(
        "log4j.rootLogger=INFO,out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\n"
        "log4j.appender.out.layout=org.apache.log4j.SimpleLayout\n"
    )
    parts = ["resourcemanager", "nodemanager", "timelineservice"]
    jars = maven_classpath(
        f"org.apache.hadoop:hadoop-common:{HADOOP}",
        *(f"org.apache.hadoop:hadoop-yarn-server-{part}:{HADOOP}" for part in parts),
    )
    command = java([folder, folder / "conf", *jars])
    java_home = str(Path(os.path.realpath(shutil.which("java"))).parents[1])
    quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    (folder / "conf/spark-defaults.conf").write_text(
        f"spark.yarn.jars local:{home}/jars/*\nspark.yarn.stagingDir file://{folder}/staging\n"
        "spark.yarn.preserve.staging.files true\nspark.executor.instances 1\n"
        "spark.driver.host 127.0.0.1\nspark.ui.enabled false\n"
        "spark.yarn.appMasterEnv.SPARK_LOCAL_IP 127.0.0.1\n"
        + "".join(
            f"spark.{part}.extraJavaOptions {quick}\n" for part in ("driver", "executor", "yarn.am")
        )
    )
    variables = {
        "JAVA_HOME": java_home,
        "SPARK_HOME": str(home),
        "SPARK_CONF_DIR": str(folder / "conf"),
        "HADOOP_CONF_DIR": str(folder / "conf"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder / "tmp"),
        "PYSPARK_PYTHON": sys.executable,
    }
    with ExitStack() as stack:
        for name, main in ("resourcemanager", "ResourceManager"), ("nodemanager", "NodeManager"):
            words, log = [*command, f"{SERVER}.{name}.{main}"], folder / f"{name}.log"
            stack.enter_context(server_process(words, log, [ports[name]], variables))
        yield SimpleNamespace(folder=folder, variables=variables)
