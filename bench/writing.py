"""What the benchmarks of writing share: peers that time themselves, checks, and delete files."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import pyarrow
import pyarrow.parquet
from pyiceberg import manifest

from harness import Bench
from results import MEGABYTE, Measurement, Timed
from shapes import Shape

LEVEL_1 = {"write.parquet.compression-level": "1"}
DUCKDB = """
import duckdb
duckdb.sql("SET enable_progress_bar = false; SET preserve_insertion_order = false")"""
DUCKDB_FORMAT = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"


def timed(
    bench: Bench,
    name: str,
    start: str,
    work: str,
    check: Callable[[str], bool],
    prepare: Callable[[], object] | None = None,
    runs: int = 2,
    env: Mapping[str, str] | None = None,
) -> Timed:
    """Runs two pieces of Python in one fresh interpreter, and times the second on its own too."""
    script = bench.folder / "contender.py"
    script.write_text(
        f"import time\n{start}\nbegan = time.perf_counter()\n{work}\n"
        "print(time.perf_counter() - began)"
    )
    seconds = []

    def is_right(output: str) -> bool:
        seconds.append(float(output.split()[-1]))
        return check(output)

    command = bench.python("import runpy, sys; runpy.run_path(sys.argv[1])", script)
    whole = bench.measure(name, command, is_right, prepare, runs, env)
    print(f"      {min(seconds):.3f} s after start-up")
    return Timed(whole, Measurement(name, min(seconds), whole.peak_bytes))


class Output:
    """A folder for a contender's files, and the rows that they must hold."""

    def __init__(self, bench: Bench, shape: Shape, expected: object) -> None:
        self.bench = bench
        self.shape = shape
        self.expected = expected
        self.folder = bench.folder / "output"
        self.sizes: dict[str, int] = {}

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def check(
        self, name: str, files: Callable[[], list[Path]] | None = None
    ) -> Callable[[str], bool]:
        def is_right(_: str) -> bool:
            paths = files() if files else list(self.folder.rglob("*.parquet"))
            self.sizes[name] = sum(path.stat().st_size for path in paths)
            return self.shape.totals(paths) == self.expected

        return is_right

    def expect_small(self, peers: Sequence[Measurement]) -> None:
        peer = min(peers, key=lambda each: each.seconds).name
        ours = self.sizes["icetow"]
        ratio = ours / self.sizes[peer]
        figure = f"{ours / MEGABYTE:.1f} MB of files, {ratio:.2f}x {peer}'s"
        self.bench.expect(figure, "at most 1.05x", ratio <= 1.05)


def delete_every_tenth_row(table: Any, folder: Path) -> Path:
    """Gives each data file a file of position deletes, in `folder`. PyIceberg has no call for
    this, so its manifest writer is made to say that it lists deletes."""
    path_id, position_id = 2147483546, 2147483545
    schema = pyarrow.schema(
        pyarrow.field(name, kind, False, {"PARQUET:field_id": str(field_id)})
        for name, kind, field_id in [
            ("file_path", "string", path_id),
            ("pos", "int64", position_id),
        ]
    )
    folder.mkdir()
    deletes = []
    for n, task in enumerate(table.scan().plan_files()):
        target, path = task.file.file_path, folder / f"{n}.parquet"
        positions = range(3, task.file.record_count, 10)
        rows = pyarrow.table([[target] * len(positions), positions], schema=schema)
        pyarrow.parquet.write_table(rows, path, compression="zstd", store_schema=False)
        delete = manifest.DataFile.from_args(
            content=manifest.DataFileContent.POSITION_DELETES,
            file_path=str(path),
            file_format=manifest.FileFormat.PARQUET,
            partition=task.file.partition,
            record_count=len(positions),
            file_size_in_bytes=path.stat().st_size,
            lower_bounds={path_id: target.encode()},
            upper_bounds={path_id: target.encode()},
        )
        delete.spec_id = task.file.spec_id
        deletes.append(delete)

    writer: Any = manifest.ManifestWriterV2
    header = writer._meta.fget
    with (
        mock.patch.object(writer, "content", lambda _: manifest.ManifestContent.DELETES),
        mock.patch.object(writer, "_meta", property(lambda w: header(w) | {"content": "deletes"})),
        table.transaction() as transaction,
        transaction.update_snapshot().fast_append() as append,
    ):
        for delete in deletes:
            append.append_data_file(delete)
    return folder


def live_rows(files: Sequence[Path], deletes: Path | None) -> str:
    """DuckDB's query for the rows of data files, less any that are deleted."""
    rows = f"read_parquet({list(map(str, files))}, hive_partitioning = false) r"
    if not deletes:
        return f"SELECT * FROM {rows}"
    return (
        f"SELECT r.* FROM {rows} ANTI JOIN '{deletes}/*.parquet' d "
        "ON r.file_row_number = d.pos AND r.filename = replace(d.file_path, 'file://', '')"
    )
