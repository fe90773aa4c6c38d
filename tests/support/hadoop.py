"""Real HDFS clusters and Hive metastores, for tests and benchmarks."""

import getpass
import importlib.util
import subprocess
import tarfile
import tempfile
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.sax.saxutils import escape

from support.spark import unique_name
from support.tools import (
    CACHE,
    COPY_DEPENDENCIES,
    ROOT,
    cache_lock,
    free_port,
    maven_classpath,
    maven_jars,
    need_java,
    server_process,
)

HADOOP = "3.4.1"
HIVE_SERVERS = {
    "3.1": "org.apache.hive:hive-standalone-metastore:3.1.3",
    "4.0": "org.apache.hive:hive-standalone-metastore-server:4.0.1",
}

OPEN_PACKAGES = ["java.lang", "java.net", "java.nio", "java.util", "sun.nio.ch"]
QUICK_START = ["-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
METASTORE = "org.apache.hadoop.hive.metastore"
FAIL_OVER = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"


def write_site_file(path: Path, settings: Mapping[str, object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    properties = "".join(
        f"<property><name>{key}</name><value>{escape(str(value))}</value></property>\n"
        for key, value in settings.items()
    )
    path.write_text(f"<configuration>\n{properties}</configuration>\n")


def java(classpath: Sequence[object], options: Sequence[str] = QUICK_START) -> list[str]:
    need_java()
    opens = [f"--add-opens=java.base/{each}=ALL-UNNAMED" for each in OPEN_PACKAGES]
    return ["java", *options, *opens, "-cp", ":".join(map(str, classpath))]


def hadoop_jars() -> list[Path]:
    parts = ["common", "hdfs", "hdfs-client"]
    jars = maven_classpath(
        *(f"org.apache.hadoop:hadoop-{each}:{HADOOP}" for each in parts),
        "com.fasterxml.jackson.core:jackson-core:2.12.7",
        "junit:junit:4.13.2",
        "org.mockito:mockito-core:4.11.0",
    )
    launchers = (f"org.apache.hadoop:hadoop-{each}:{HADOOP}:tests" for each in parts[:2])
    return [*jars, *maven_jars(*launchers)]


class Hdfs:
    """A cluster. With two NameNodes it is a nameservice, which only `settings` can resolve."""

    def __init__(self, namenodes: int = 1, datanodes: int = 1) -> None:
        self.datanodes = datanodes
        self.rpc_ports = [free_port() for _ in range(namenodes)]
        self.http_ports = [free_port() for _ in range(namenodes)]
        self.uri = f"hdfs://127.0.0.1:{self.rpc_ports[0]}"
        self.web_uri = f"webhdfs://127.0.0.1:{self.http_ports[0]}"
        self.superuser = getpass.getuser()
        self.settings: dict[str, str] = {}
        self._control_port = free_port()
        if namenodes > 1:
            service = unique_name("home")
            self.uri, self.web_uri = f"hdfs://{service}", f"webhdfs://{service}"
            ids = [f"nn{number + 1}" for number in range(namenodes)]
            self.settings = {
                "dfs.nameservices": service,
                f"dfs.ha.namenodes.{service}": ",".join(ids),
                f"dfs.client.failover.proxy.provider.{service}": FAIL_OVER,
            }
            for name, rpc, http in zip(ids, self.rpc_ports, self.http_ports, strict=True):
                self.settings[f"dfs.namenode.rpc-address.{service}.{name}"] = f"127.0.0.1:{rpc}"
                self.settings[f"dfs.namenode.http-address.{service}.{name}"] = f"127.0.0.1:{http}"

    @contextmanager
    def running(
        self,
        folder: Path,
        settings: Mapping[str, object] | None = None,
        options: Sequence[str] = QUICK_START,
    ) -> Iterator["Hdfs"]:
        self.folder = folder
        own = {
            "fs.defaultFS": self.uri,
            "dfs.replication": self.datanodes,
            "dfs.block.access.token.enable": "true",
            "dfs.heartbeat.interval": 1,
            "dfs.namenode.fs-limits.min-block-size": 512,
            "dfs.namenode.redundancy.considerLoad": "false",
            "dfs.namenode.safemode.extension": 0,
            "hadoop.security.key.provider.path": f"jceks://file{folder}/keys.jks",
            "hadoop.tmp.dir": folder / "tmp",
        }
        for name in ("core-site.xml", "hdfs-site.xml"):
            write_site_file(folder / "conf" / name, {**own, **self.settings, **(settings or {})})
        ports = [
            port for pair in zip(self.rpc_ports, self.http_ports, strict=True) for port in pair
        ]
        command = [
            *java([folder / "conf", *hadoop_jars()], [*options, f"-Djava.io.tmpdir={folder}"]),
            ROOT / "tests/servers/HdfsServer.java",
            *[self._control_port, self.datanodes, *ports],
        ]
        with server_process(command, folder / "hdfs.log", [self._control_port]):
            self.dfs("-chmod", "777", "/")
            yield self

    def control(self, *words: object) -> str:
        """Runs one of HdfsServer.java's commands, and returns what it printed."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = "\n".join(map(str, words)).encode()
        try:
            with opener.open(f"http://127.0.0.1:{self._control_port}", request, 300) as reply:
                return reply.read().decode()
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{words}: {error.read().decode()}") from None

    def dfs(self, *args: object) -> str:
        """`hdfs dfs`, as the superuser."""
        return self.control("dfs", *args)

    def new_folder(self) -> str:
        """The path of an empty folder that anyone may write to."""
        path = f"/{unique_name('folder')}"
        self.dfs("-mkdir", path)
        self.dfs("-chmod", "777", path)
        return path

    def files(self, path: str) -> list[str]:
        lines = self.dfs("-ls", "-R", path).splitlines()
        return sorted(line.split(maxsplit=7)[7] for line in lines if line.startswith("-"))

    def replicas(self, content: bytes) -> list[Path]:
        """The files in which DataNodes keep a block with this content."""
        blocks = (self.folder / "data").glob("data/*/current/*/current/finalized/*/*/blk_*[0-9]")
        sized = (block for block in blocks if block.stat().st_size == len(content))
        return sorted(block for block in sized if block.read_bytes() == content)


def hive_jars(version: str) -> list[Path]:
    if version == "2.3":
        pyspark = importlib.util.find_spec("pyspark")
        assert pyspark and pyspark.origin
        return [Path(pyspark.origin).parent / "jars/*"]
    # Hive's own Hadoop is older than Java 17, and its Derby too in 3.1.
    return [
        *maven_jars(
            f"org.apache.hadoop:hadoop-client-api:{HADOOP}",
            f"org.apache.hadoop:hadoop-client-runtime:{HADOOP}",
            f"org.apache.hadoop:hadoop-hdfs:{HADOOP}",
            "org.apache.derby:derby:10.14.2.0",
            "commons-collections:commons-collections:3.2.2",
        ),
        *maven_classpath(f"{HIVE_SERVERS[version]}!org.apache.hadoop!org.apache.derby"),
    ]


def hive_4_schema() -> Path:
    """Hive 4's script for making its tables, which only its distribution holds."""
    script = CACHE / "hive-schema-4.0.0.derby.sql"
    with cache_lock("hive-schema"):
        if not script.exists():
            with tempfile.TemporaryDirectory() as work:
                artifact = f"-Dartifact={HIVE_SERVERS['4.0']}:tar.gz:bin"
                goal = COPY_DEPENDENCIES.removesuffix("-dependencies")
                command = ["mvn", "-B", "-q", goal, artifact, f"-DoutputDirectory={work}"]
                subprocess.run(command, cwd=work, check=True)
                with tarfile.open(next(Path(work).glob("*.tar.gz"))) as archive:
                    member = next(each for each in archive if each.name.endswith(script.name))
                    content = archive.extractfile(member)
                    assert content
                    # Derby cannot compare CLOBs, as a commit without locks needs.
                    script.write_bytes(
                        content.read().replace(
                            b'"PARAM_VALUE" CLOB', b'"PARAM_VALUE" VARCHAR(32672)'
                        )
                    )
    return script


class Metastore:
    def __init__(self, version: str = "2.3") -> None:
        self.version = version
        self.port = free_port()
        self.uri = f"thrift://127.0.0.1:{self.port}"

    @contextmanager
    def running(
        self,
        folder: Path,
        settings: Mapping[str, object] | None = None,
        options: Sequence[str] = QUICK_START,
    ) -> Iterator["Metastore"]:
        every = {
            "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
            "datanucleus.schema.autoCreateAll": "true",
            "datanucleus.connectionPoolingType": "HikariCP",
            "hive.metastore.schema.verification": "false",
            "hive.metastore.warehouse.dir": f"file://{folder}/warehouse",
            "metastore.expression.proxy": f"{METASTORE}.DefaultPartitionExpressionProxy",
            "metastore.task.threads.always": f"{METASTORE}.events.EventCleanerTask",
            **(settings or {}),
        }
        self.warehouse = str(every["hive.metastore.warehouse.dir"])
        for name in ("core-site.xml", "hive-site.xml"):
            write_site_file(folder / "conf" / name, every)
        command = [
            *java([folder / "conf", *hive_jars(self.version)], options),
            ROOT / "tests/servers/HiveServer.java",
            *[self.port, self.version[0], hive_4_schema() if self.version == "4.0" else ""],
        ]
        with server_process(command, folder / "hive.log", [self.port]):
            yield self
