"""Copy plans, their status files, and a copier that works as Spark's users write theirs."""

import random
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any


def make_files(folder: Path, sizes: Iterable[int]) -> list[Path]:
    """Files of random bytes, spread over three folders."""
    files = []
    for number, size in enumerate(sizes):
        files.append(folder / f"dt={number % 3}" / f"{number}.parquet")
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        files[-1].write_bytes(random.randbytes(size))
    return files


def write_plan(path: Path, files: Iterable[Path], source: Path, target: object) -> Path:
    path.write_text("".join(f"{each},{target}/{each.relative_to(source)}\n" for each in files))
    return path


def contents(folder: Path) -> dict[str, bytes]:
    """The files below a folder that have their final names."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def read_status(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text().splitlines()]


def wait_for(condition: Callable[[], Any], seconds: float = 120) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def copy_with_hadoop(spark: Any, plan: str) -> list[list[str]]:
    """Reads a plan with Spark and copies it with Hadoop's FileSystem. Like such jobs, it splits at
    the first comma, parses each name as a URI and trusts sizes. Returns the status rows."""
    context = spark.session.sparkContext
    java, settings = context._jvm, context._jsc.hadoopConfiguration()
    hadoop = java.org.apache.hadoop.fs

    def locate(name: str) -> tuple[Any, Any]:
        return hadoop.FileSystem.get(java.java.net.URI(name), settings), hadoop.Path(name)

    plan_store, plan_path = locate(plan)
    assert plan_store.getFileStatus(plan_path).isFile()
    rows = []
    for line in map(str.strip, context._jsc.textFile(plan).collect()):
        if not line or line[0] == "#":
            continue
        source, target = map(str.strip, line.split(",", 1))
        (from_store, from_path), (to_store, to_path) = locate(source), locate(target)
        found = to_store.exists(to_path)
        if not found:
            draft = to_path.suffix(".draft")
            hadoop.FileUtil.copy(from_store, from_path, to_store, draft, False, settings)
            assert to_store.rename(draft, to_path)
        sizes = from_store.getFileStatus(from_path), to_store.getFileStatus(to_path)
        wanted, got = (str(each.getLen()) for each in sizes)
        outcome = ["SKIPPED" if found else "SUCCESS", wanted, got, ""]
        rows.append([source, target, *(outcome if wanted == got else ["FAILED", "-1", "-1", ""])])
    return rows
