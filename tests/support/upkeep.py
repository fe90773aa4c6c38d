"""Ageing tables, and seeing with PyIceberg's eyes which files they have and need."""

import io
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.lake import Lake, local_path

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS


def now_ms() -> int:
    return int(time.time() * 1000)


def metadata_file(lake: Lake, name: str) -> Path:
    if lake.kind != "hadoop":
        return local_path(lake.table(name).metadata_location)
    folder = lake.warehouse.joinpath(*name.split("."), "metadata")
    return folder / f"v{(folder / 'version-hint.text').read_text().strip()}.metadata.json"


def read_metadata(lake: Lake, name: str) -> Any:
    return json.loads(metadata_file(lake, name).read_text())


def rewrite(path: Path, content: bytes) -> None:
    """Replaces a file, without the checksum by which Hadoop would notice."""
    path.write_bytes(content)
    path.with_name(f".{path.name}.crc").unlink(missing_ok=True)


def edit_metadata(lake: Lake, name: str, edit: Callable[[Any], object]) -> None:
    """Changes the current metadata file in place."""
    metadata = read_metadata(lake, name)
    edit(metadata)
    rewrite(metadata_file(lake, name), json.dumps(metadata).encode())


def edit_avro(path: Path, edit: Callable[[list[Any], dict[str, str]], object]) -> None:
    """`edit` changes the records and the header."""
    import fastavro

    with path.open("rb") as file:
        reader = fastavro.reader(file)
        records = list(reader)
    header = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
    edit(records, header)
    out = io.BytesIO()
    fastavro.writer(out, json.loads(reader.metadata["avro.schema"]), records, metadata=header)
    rewrite(path, out.getvalue())


def date_snapshots(metadata: Any, ages_ms: list[int]) -> None:
    """Gives the snapshots these ages, oldest first."""
    now = now_ms()
    snapshots = sorted(metadata["snapshots"], key=lambda each: each["timestamp-ms"])
    for snapshot, age in zip(snapshots, ages_ms, strict=True):
        snapshot["timestamp-ms"] = now - age
    times = {each["snapshot-id"]: each["timestamp-ms"] for each in snapshots}
    latest = 0
    for entry in metadata["snapshot-log"]:
        entry["timestamp-ms"] = latest = max(latest, times[entry["snapshot-id"]])


def snapshot_ids(lake: Lake, name: str) -> list[int]:
    snapshots = sorted(lake.table(name).snapshots(), key=lambda each: each.timestamp_ms)
    return [each.snapshot_id for each in snapshots]


def manifests(lake: Lake, name: str) -> list[Path]:
    """Those of the current snapshot."""
    table = lake.table(name)
    return [local_path(each.manifest_path) for each in table.current_snapshot().manifests(table.io)]


def needed_files(table: Any) -> set[str]:
    """The manifest lists, manifests and live files of all snapshots, as recorded."""
    needed = set()
    for snapshot in table.snapshots():
        needed.add(snapshot.manifest_list)
        for manifest in snapshot.manifests(table.io):
            needed.add(manifest.manifest_path)
            needed |= {each.data_file.file_path for each in manifest.fetch_manifest_entry(table.io)}
    return needed


def stored_files(folder: Path) -> set[Path]:
    """All but metadata JSON, the version hint and Hadoop's checksums."""
    return {
        path
        for path in folder.rglob("*")
        if path.is_file() and path.suffix not in (".json", ".crc", ".text")
    }


def backdate(folder: Path, days: float = 10) -> None:
    then = time.time() - days * 86400
    for path in [folder, *folder.rglob("*")]:
        os.utime(path, (then, then), follow_symlinks=False)


def plant(path: Path, days: float = 10) -> Path:
    """Makes a file of five bytes and that age."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("stray")
    backdate(path, days)
    return path


def add_statistics(lake: Lake, name: str, snapshot_id: int) -> list[Path]:
    """Gives the snapshot a statistics file of each kind."""
    folder = lake.folder(name) / "metadata"
    paths = {
        "statistics": plant(folder / f"{snapshot_id}.stats"),
        "partition-statistics": plant(folder / f"partition-stats-{snapshot_id}.parquet"),
    }

    def add(metadata: Any) -> None:
        for key, path in paths.items():
            entry = {
                "snapshot-id": snapshot_id,
                "statistics-path": f"file://{path}",
                "file-size-in-bytes": 5,
            }
            if key == "statistics":
                entry |= {"file-footer-size-in-bytes": 1, "blob-metadata": []}
            metadata.setdefault(key, []).append(entry)

    edit_metadata(lake, name, add)
    return list(paths.values())
