"""A standalone Spark master with two workers, from PySpark's jars."""

import json
import sys
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from support.copying import wait_for
from support.hadoop import java
from support.tools import free_port, server_process

SERVERS = ["spark_cluster"]

JVM_OPTIONS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def descendants(pid):
    """The arguments of a process and of all below it, by id."""
    found = {}
    with suppress(OSError):
        found[pid] = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                for child in (task / "children").read_text().split():
                    found.update(descendants(int(child)))
    return found


class SparkCluster:
    def __init__(self, folder, stack):
        import pyspark

        self.folder = folder
        self.home = Path(pyspark.__file__).parent
        port, self._web_port = free_port(), free_port()
        self.master = f"spark://127.0.0.1:{port}"
        self.variables = {
            "SPARK_HOME": str(self.home),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(folder / "local"),
            "SPARK_CONF_DIR": str(folder / "conf"),
            "SPARK_SCALA_VERSION": "2.12",
            "PYSPARK_PYTHON": sys.executable,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        for name in "conf", "events", "local":
            (folder / name).mkdir()
        (folder / "conf/spark-defaults.conf").write_text(
            "spark.driver.host 127.0.0.1\nspark.ui.enabled false\nspark.executor.memory 480m\n"
            f"spark.eventLog.enabled true\nspark.eventLog.dir file://{folder}/events\n"
            f"spark.driver.extraJavaOptions {' '.join(JVM_OPTIONS)}\n"
            f"spark.executor.extraJavaOptions {' '.join(JVM_OPTIONS)}\n"
            "spark.scheduler.minRegisteredResourcesRatio 1\nspark.cores.max 2\n"
        )

        def start(name, role, port, web_port, *words):
            command = [*java([self.home / "jars/*"]), f"org.apache.spark.deploy.{role}"]
            command += ["--host", "127.0.0.1", "--port", port, "--webui-port", web_port, *words]
            log = folder / f"{name}.log"
            return stack.enter_context(server_process(command, log, [web_port], self.variables))

        self.processes = [start("master", "master.Master", port, self._web_port)]
        for name in "first", "second":
            room = "--cores", 1, "--memory", "1g", "--work-dir", folder / name, self.master
            self.processes.append(start(name, "worker.Worker", 0, free_port(), *room))
        wait_for(lambda: self.state()["aliveworkers"] == 2)

    def state(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self._web_port}/json/") as reply:
            return json.load(reply)

    def running(self, word=None):
        """The cluster's processes that have `word` among their arguments."""
        found = {k: v for each in self.processes for k, v in descendants(each.pid).items()}
        return {pid: words for pid, words in found.items() if word is None or word in words}

    def finished_tasks(self):
        """How each task of the newest application ended, and on which executor."""
        lines = max((self.folder / "events").glob("app-*")).read_text().splitlines()
        ends = [json.loads(line) for line in lines if '"SparkListenerTaskEnd"' in line]
        return [(e["Task End Reason"]["Reason"], e["Task Info"]["Executor ID"]) for e in ends]


@pytest.fixture(scope="session")
def spark_cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield SparkCluster(tmp_path_factory.mktemp("cluster"), stack)
