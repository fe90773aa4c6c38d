"""A whole migration between two HDFS clusters, against `hdfs dfs -cp` of the table's folder."""

import random
import resource
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow
from pyiceberg.exceptions import NoSuchTableError

from harness import Bench, Measurement
from support.hadoop import Hdfs, hadoop_jars, java, write_site_file
from support.kerberos import Realm
from support.lake import Lake

SERVER_OPTIONS = ["-Xmx2g", "-XX:+UseParallelGC"]
RUNS = 3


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
        copy = [*shell, "org.apache.hadoop.fs.FsShell", "-cp"]
        # The peers go first, and warm the servers up.
        measure("hdfs dfs -cp -t 16", [*copy, "-t", 16, old, new])
        peer, peer_cpu = measure("hdfs dfs -cp", [*copy, old, new])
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
        contest.compare("large", files=8, kilobytes=150_000, times=1)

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
            contest.compare("encrypted", files=4, kilobytes=150_000, times=1)
