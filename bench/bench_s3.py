"""A whole migration to and from S3, against tools that only copy the table's bytes."""

import os
import shutil
from pathlib import Path
from typing import Any

import pyarrow

from harness import Bench
from servers.seaweedfs import run_seaweedfs
from support.conda import conda_program
from support.lake import Lake

SHAPES = {"large files": (4, 64_000_000), "small files": (500, 100_000)}
ROW_BYTES = 10_000


def create_table(lake: Lake, files: int, file_bytes: int) -> Path:
    rows = file_bytes // ROW_BYTES
    data = {
        "part": [part for part in range(files) for _ in range(rows)],
        "blob": pyarrow.array(os.urandom(ROW_BYTES) for _ in range(files * rows)),
    }
    lake.create("db.t", data, partition_by="part")
    return lake.folder("db.t")


def data_sizes(folder: Path) -> list[int]:
    return sorted(path.stat().st_size for path in folder.rglob("*.parquet"))


def compare(bench: Bench, commands: dict[str, list[Any]], **options: Any) -> None:
    ours, *peers = (bench.measure(name, words, **options) for name, words in commands.items())
    bench.expect_faster(ours, peers, times=1)
    bench.expect_memory(ours, 256)


def measure_shape(bench: Bench, server: Any, title: str, files: int, file_bytes: int) -> None:
    lake, remote, back = bench.lake(), bench.lake(), bench.lake()
    source = create_table(lake, files, file_bytes)
    expected = data_sizes(source)
    target = server.new_folder()
    bench.icetow.add_catalog(remote.name, {**remote.properties, **server.properties})

    s5cmd = [conda_program("s5cmd", "s5cmd"), "--log=error", "--endpoint-url", server.endpoint]
    rclone = [conda_program("rclone", "rclone"), "copy", "--transfers=16", "--s3-no-check-bucket"]
    rclone += ["--s3-provider=SeaweedFS", "--s3-env-auth", "--s3-endpoint", server.endpoint]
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

    upload = bench.icetow.command("migrate", lake / "db.t", remote / "db.t", "--location", target)
    bench.case(f"{title} to S3: {files} of {file_bytes / 1e6:g} MB")
    uploads: dict[str, list[Any]] = {
        "icetow migrate": upload,
        "s5cmd cp": [*s5cmd, "cp", f"{source}/", f"{target}/"],
        "rclone copy": [*rclone, source, rclone_target],
    }
    compare(bench, uploads, check=is_uploaded, prepare=clear_target, env=server.variables)

    # icetow checks what arrives against its MD5 and makes it durable. s5cmd checks nothing, so it
    # is timed for reference, and rclone is the one to match.
    clear_target()
    bench.icetow(*upload[1:])
    then_sync = ["sh", "-c", '"$@" && sync', "sh"]
    downloads: dict[str, list[Any]] = {
        "icetow migrate": bench.icetow.command("migrate", remote / "db.t", back / "db.t"),
        "rclone copy, sync": [*then_sync, *rclone, rclone_target, back.warehouse],
    }
    bench.case(f"{title} from S3")
    options: dict[str, Any] = {
        "check": lambda _: data_sizes(back.warehouse) == expected,
        "prepare": clear_copy,
        "env": server.variables,
    }
    unchecked = [*then_sync, *s5cmd, "cp", f"{target}/*", f"{back.warehouse}/"]
    bench.measure("s5cmd cp, sync (no checksums)", unchecked, **options)
    compare(bench, downloads, **options)


def run(bench: Bench) -> None:
    folder = bench.folder / "seaweedfs"
    folder.mkdir()
    with run_seaweedfs(folder) as server:
        for title, (files, file_bytes) in SHAPES.items():
            measure_shape(bench, server, title, files, file_bytes)
