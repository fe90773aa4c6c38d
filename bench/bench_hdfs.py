"""A whole migration between two HDFS clusters, against `hdfs dfs -cp` of the table's folder
with 16 threads; and the main commands on a cluster that is 20 ms away."""

import random
import resource
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pyarrow
from pyiceberg.exceptions import NoSuchTableError

from harness import Bench, Measurement
from support.delay import Delay
from support.hadoop import Hdfs, hadoop_jars, java, write_site_file
from support.kerberos import Realm
from support.lake import Lake

SERVER_OPTIONS = ["-Xmx2g", "-XX:+UseParallelGC"]
RUNS = 2


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def make_table(lake: Lake, name: str, files: int, kilobytes: int) -> None:
    def rows(parts: Sequence[int]) -> dict[str, object]:
        column = [part for part in parts for _ in range(kilobytes)]
        noise = [random.randbytes(1024) for _ in column]
        return {"part": column, "noise": pyarrow.array(noise, pyarrow.binary())}

    step = max(1, 100_000 // kilobytes)
    batches = [range(first, min(first + step, files)) for first in range(0, files, step)]
    lake.create(name, rows(batches[0]), "part")
    for parts in batches[1:]:
        lake.append(name, rows(parts))


def port_field(port: int) -> bytes:
    """As the NameNode encodes a DataNode's port, if that is above 16,383."""
    return bytes([4 << 3, port & 0x7F | 0x80, port >> 7 & 0x7F | 0x80, port >> 14])


@contextmanager
def far_away(cluster: Hdfs) -> Iterator[list[Delay]]:
    """Puts its NameNode and DataNode 20 ms away."""
    near, port = cluster.uri, int(cluster.control("datanode-port"))
    with Delay(port) as datanode:

        def redirect(reply: bytes) -> bytes:
            return reply.replace(port_field(port), port_field(datanode.port))

        with Delay(cluster.rpc_ports[0], edit=redirect) as namenode:
            cluster.uri = f"hdfs://127.0.0.1:{namenode.port}"
            yield [namenode, datanode]
            cluster.uri = near


def time_commands(bench: Bench, lake: Lake, cluster: Hdfs, proxies: Sequence[Delay]) -> None:
    bench.case("Commands on 20 snapshots of 10 files, 20 ms away")
    rows = {"part": [n % 10 for n in range(1000)], "id": range(1000)}
    lake.create("local.days", rows, "part")
    for _ in range(19):
        lake.append("local.days", rows)
    location = ["--location", f"{cluster.uri}/days"]
    steps: list[tuple[list[str], str]] = [
        (["migrate", "local.days", "far.days", *location], "Migrated"),
        (["count", "far.days"], "20000"),
        (["count", "far.days", "--where", "id % 2 = 0"], "10000"),
        (["verify", "local.days", "far.days"], "the same 20,000 rows"),
        (["check", "far.days"], "No damage"),
        (["restore", "local.days", "far.days", "--where", "part = 1", "--yes"], "2,000 rows"),
        (["compact", "far.days", "--yes"], "Compacted"),
        (["expire", "far.days", "--older-than", "0s", "--yes"], "Expired"),
        (["orphans", "far.days", "--yes"], "no orphan"),
    ]
    for words, expected in steps:
        for proxy in proxies:
            proxy.exchanges.clear()
        name = words[0] + (", filtered" if "id % 2 = 0" in words else "")
        bench.measure(name, bench.icetow.command(*words), says(expected), runs=1)
        print(f"      {sum(len(proxy.exchanges) for proxy in proxies)} round trips")


def says(text: str) -> Callable[[str], bool]:
    return lambda output: text in output


@dataclass
class Contest:
    bench: Bench
    lake: Lake
    source: Hdfs
    target: Hdfs
    settings: Mapping[str, str]
    java_options: Sequence[str]

    def compare(self, name: str, files: int, kilobytes: int, times: float) -> None:
        bench = self.bench
        bench.case(f"{name}: {files} files of {kilobytes} KB")
        conf = bench.folder / "client-conf"
        for file in ("core-site.xml", "hdfs-site.xml"):
            write_site_file(conf / file, {"dfs.replication": 1, **self.settings})
        bench.icetow.env["HADOOP_CONF_DIR"] = str(conf)
        make_table(self.lake, f"local.{name}", files, kilobytes)
        old, new = f"{self.source.uri}/{name}", f"{self.target.uri}/{name}"
        bench.icetow("migrate", f"local.{name}", f"old.{name}", "--location", old)

        def prepare() -> None:
            self.target.dfs("-rm", "-r", "-f", new)
            with suppress(NoSuchTableError):
                self.lake.catalog.drop_table(f"new.{name}")

        def check(_: str) -> bool:
            return sum(path.endswith(".parquet") for path in self.target.files(new)) == files

        def measure(title: str, command: Sequence[object]) -> tuple[Measurement, float]:
            before = children_cpu_seconds()
            result = bench.measure(title, command, check, prepare, RUNS)
            return result, (children_cpu_seconds() - before) / RUNS

        shell = java([conf, *hadoop_jars()], self.java_options)
        copy = [*shell, "org.apache.hadoop.fs.FsShell", "-cp", "-t", 16, old, new]
        # The peer goes first, and warms the servers up.
        peer, peer_cpu = measure("hdfs dfs -cp -t 16", copy)
        migrate = bench.icetow.command("migrate", f"old.{name}", f"new.{name}", "--location", new)
        ours, cpu = measure("icetow migrate", migrate)
        bench.expect_faster(ours, [peer], times)
        bench.expect(f"{cpu / peer_cpu:.2f}x the client CPU", "at most 0.5x", cpu <= peer_cpu / 2)
        bench.expect_memory(ours, 256)


def run(bench: Bench) -> None:
    lake = bench.lake(default=True)
    with (
        Hdfs().running(bench.folder / "source", options=SERVER_OPTIONS) as source,
        Hdfs().running(bench.folder / "target", options=SERVER_OPTIONS) as target,
    ):
        contest = Contest(bench, lake, source, target, {}, [])
        contest.compare("small", files=1000, kilobytes=32, times=2)
        contest.compare("large", files=4, kilobytes=150_000, times=1)
        with far_away(source), far_away(target) as proxies:
            contest.compare("distant", files=200, kilobytes=32, times=2)
            time_commands(bench, lake, target, proxies)

    with Realm(bench.folder / "realm").running() as realm:
        bench.icetow.env.update(realm.variables, KRB5CCNAME=str(bench.folder / "tickets"))
        realm.kinit("etl", bench.folder / "tickets")
        setup = realm.server_settings("aes"), [*SERVER_OPTIONS, *realm.java_options]
        with (
            Hdfs().running(bench.folder / "secured-source", *setup) as source,
            Hdfs().running(bench.folder / "secured-target", *setup) as target,
        ):
            settings = realm.client_settings("aes")
            contest = Contest(bench, lake, source, target, settings, realm.java_options)
            contest.compare("encrypted", files=2, kilobytes=150_000, times=1)
