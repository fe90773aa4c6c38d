"""Migrating to and from S3, against tools that only copy the table's bytes, and the round trips
that the main commands take."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy
import pyarrow
import pyarrow.csv

from harness import MEMORY_LIMIT_MB, Bench
from jobs import Job
from servers.seaweedfs import run_seaweedfs
from support.conda import conda_program
from support.delay import Delay
from support.lake import Lake

SHAPES = {"4 files of 64 MB": (4, 64_000_000), "500 files of 0.1 MB": (500, 100_000)}
ROW_BYTES = 10_000
APPENDS, DAYS, APPEND_ROWS = 10, 10, 400_000


def create_blobs(lake: Lake, files: int, file_bytes: int) -> None:
    rows = file_bytes // ROW_BYTES
    data = {
        "part": [part for part in range(files) for _ in range(rows)],
        "blob": pyarrow.array(os.urandom(ROW_BYTES) for _ in range(files * rows)),
    }
    lake.create("db.t", data, partition_by="part")


def data_sizes(folder: Path) -> list[int]:
    return sorted(path.stat().st_size for path in folder.rglob("*.parquet"))


def remote_lake(bench: Bench, server: Any, endpoint: str) -> Lake:
    lake = bench.lake()
    lake.properties.update(server.properties, warehouse=server.new_folder())
    bench.icetow.add_catalog(lake.name, {**lake.properties, "s3.endpoint": endpoint})
    return lake


def measure_transfers(bench: Bench, server: Any, endpoint: str, title: str, lake: Lake) -> None:
    remote, back = remote_lake(bench, server, endpoint), bench.lake()
    source, target = lake.folder("db.t"), server.new_folder()
    expected = data_sizes(source)

    s5cmd = [conda_program("s5cmd", "s5cmd"), "--log=error", "--endpoint-url", endpoint]
    rclone = [conda_program("rclone", "rclone"), "copy", "--transfers=64", "--s3-no-check-bucket"]
    rclone += ["--s3-provider=SeaweedFS", "--s3-env-auth", "--s3-endpoint", endpoint]
    rclone_target = target.replace("s3://", ":s3:")

    def clear_target() -> None:
        remote.database.unlink(missing_ok=True)
        keys = [{"Key": server.key(f"{target}/{name}")} for name in server.sizes(target)]
        for start in range(0, len(keys), 1000):
            batch = {"Objects": keys[start : start + 1000]}
            server.client.delete_objects(Bucket=server.bucket, Delete=batch)

    def is_uploaded(_: str) -> bool:
        sizes = server.sizes(target)
        return sorted(sizes[name] for name in sizes if name.endswith(".parquet")) == expected

    def clear_copy() -> None:
        back.database.unlink(missing_ok=True)
        shutil.rmtree(back.warehouse, ignore_errors=True)

    bench.case(title)
    up: dict[str, Any] = {"check": is_uploaded, "prepare": clear_target, "env": server.variables}
    peers = [
        bench.measure("rclone", [*rclone, source, rclone_target], **up),
        bench.measure("s5cmd", [*s5cmd, "cp", f"{source}/", f"{target}/"], **up),
    ]
    upload = bench.icetow.command("migrate", lake / "db.t", remote / "db.t", "--location", target)
    bench.judge(Job.MIGRATE_S3, bench.measure("icetow", upload, **up), peers)

    # icetow checks what arrives against its checksum and makes it durable. s5cmd checks nothing, so
    # it is timed for reference, and rclone is the one to match.
    bench.case(f"{title}, back from S3")
    then_sync = ["sh", "-c", '"$@" && sync', "sh"]
    down: dict[str, Any] = {
        "check": lambda _: data_sizes(back.warehouse) == expected,
        "prepare": clear_copy,
        "env": server.variables,
        "runs": 2,
    }
    download = bench.icetow.command("migrate", remote / "db.t", back / "db.t")
    ours = bench.measure("icetow", download, **down)
    unchecked = [*then_sync, *s5cmd, "cp", f"{target}/*", f"{back.warehouse}/"]
    bench.measure("s5cmd, sync (no checksums)", unchecked, **down)
    checked = [*then_sync, *rclone, rclone_target, back.warehouse]
    bench.expect_faster(ours, [bench.measure("rclone, sync", checked, **down)], times=1)
    bench.expect_memory(ours, MEMORY_LIMIT_MB)
    clear_copy()
    clear_target()


def create_events(lake: Lake) -> pyarrow.Table:
    """100 files of 0.7 MB. Returns the rows of the last append."""
    random = numpy.random.default_rng(1)
    for number in range(APPENDS):
        rows = pyarrow.table(
            {
                "day": numpy.repeat(numpy.arange(DAYS), APPEND_ROWS // DAYS),
                "id": numpy.arange(APPEND_ROWS) + number * APPEND_ROWS,
                "kind": numpy.arange(APPEND_ROWS) % 100,
                "x": random.random(APPEND_ROWS),
                "y": random.random(APPEND_ROWS),
            }
        )
        if number == 0:
            lake.create("db.t", rows, partition_by="day")
        else:
            lake.append("db.t", rows)
    return rows


def measure_commands(bench: Bench, server: Any, far: Delay) -> None:
    lake, remote = bench.lake(), remote_lake(bench, server, f"http://127.0.0.1:{far.port}")
    local, first, second = lake / "db.t", remote / "db.t", remote / "db.twin"
    csv, total = f"{server.new_folder()}/rows.csv", APPENDS * APPEND_ROWS
    pyarrow.csv.write_csv(create_events(lake), bench.folder / "rows.csv")
    server.write(csv, (bench.folder / "rows.csv").read_bytes())

    def holds(name: str, rows: int) -> Callable[[str], bool]:
        return lambda _: remote.table(name).scan().count() == rows

    def count_files() -> int:
        return sum(".parquet" in name for name in server.sizes(remote.table("db.t").location()))

    def measure(name: str, words: list[object], check: Callable[[str], bool]) -> None:
        far.exchanges.clear()
        command = bench.icetow.command(*words)
        env = {**server.variables, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{far.port}"}
        bench.measure(name, command, check, runs=1, env=env)
        print(f"      {len(far.exchanges)} requests, {len(far.longest_chain())} in a row")

    bench.case("Commands on 100 files of 0.7 MB in S3, 20 ms away")
    measure("migrate", ["migrate", local, first], holds("db.t", total))
    measure("count", ["count", first], lambda out: int(out) == total)
    query = f"SELECT count(*) FROM {first} WHERE day = 2 AND kind = 7"
    measure("SQL, one day", ["sql", "-e", query], lambda out: int(out) == total // DAYS // 100)
    scan: list[object] = ["scan", first, "--where", "kind = 7", "--format", "jsonl"]
    measure("scan", scan, lambda out: out.count("\n") == total // 100)
    measure("sync", ["sync", first, second], holds("db.twin", total))
    measure(
        "verify",
        ["verify", first, second, "--json"],
        lambda out: '"equal":true' in out.replace(" ", ""),
    )
    restore: list[object] = ["restore", local, second, "--where", "day = 3", "--yes"]
    measure("restore a day", restore, holds("db.twin", total))
    measure("load 20 MB of CSV", ["load", first, csv], holds("db.t", total + APPEND_ROWS))
    measure("check", ["check", first], bool)
    measure("compact", ["compact", first, "--yes"], holds("db.t", total + APPEND_ROWS))
    expire: list[object] = ["expire", first, "--older-than", "0s", "--yes"]
    measure("expire", expire, lambda _: count_files() == DAYS)
    measure("orphans", ["orphans", first, "--yes"], lambda _: count_files() == DAYS)


def run(bench: Bench) -> None:
    folder = bench.folder / "seaweedfs"
    folder.mkdir()
    with run_seaweedfs(folder) as server, Delay(urlsplit(server.endpoint).port or 0) as far:
        for title, (files, file_bytes) in SHAPES.items():
            lake = bench.lake()
            create_blobs(lake, files, file_bytes)
            measure_transfers(bench, server, server.endpoint, title, lake)
            measure_transfers(
                bench, server, f"http://127.0.0.1:{far.port}", f"{title}, 20 ms", lake
            )
        measure_commands(bench, server, far)
