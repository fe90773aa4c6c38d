"""A table's manifest lists and manifests, read and changed without icetow."""

import gzip
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import fastavro

from support.lake import Lake, local_path


def records(uri: str) -> list[Any]:
    with local_path(uri).open("rb") as file:
        return list(fastavro.reader(file))


def header(uri: str) -> dict[str, Any]:
    with local_path(uri).open("rb") as file:
        return dict(fastavro.reader(file).metadata)


def metadata_file(lake: Lake, name: str) -> Path:
    return local_path(lake.table(name).metadata_location)


def metadata(lake: Lake, name: str) -> Any:
    path = metadata_file(lake, name)
    return json.loads(
        gzip.decompress(path.read_bytes()) if ".gz" in path.name else path.read_bytes()
    )


def edit_metadata(lake: Lake, name: str, edit: Callable[[Any], object]) -> None:
    document = metadata(lake, name)
    edit(document)
    overwrite(metadata_file(lake, name), json.dumps(document).encode())


def overwrite(path: Path, content: bytes) -> None:
    """Also removes the checksum that Hadoop keeps beside a file."""
    path.write_bytes(content)
    path.with_name(f".{path.name}.crc").unlink(missing_ok=True)


def edit_avro(uri: str, edit: Callable[[Any, list[Any]], object], codec: str = "deflate") -> None:
    """`edit` changes the schema and the records in place."""
    keys, rows = header(uri), records(uri)
    schema = json.loads(keys["avro.schema"])
    edit(schema, rows)
    own = {key: value for key, value in keys.items() if not key.startswith("avro.")}
    path = local_path(uri)
    overwrite(path, b"")
    with path.open("wb") as file:
        fastavro.writer(file, schema, rows, codec=codec, metadata=own)


def current_list(lake: Lake, name: str) -> str:
    document = metadata(lake, name)
    current = document["current-snapshot-id"]
    return str(
        next(s for s in document["snapshots"] if s["snapshot-id"] == current)["manifest-list"]
    )


def current_entries(lake: Lake, name: str) -> Iterator[Any]:
    for row in records(current_list(lake, name)):
        yield from records(row["manifest_path"])


def assert_true_and_inside(lake: Lake, name: str, *folders: Path) -> None:
    """Every path of every snapshot lies in the folders, and every recorded size is the file's."""

    def check(uri: str, size: int | None = None) -> None:
        path = local_path(uri)
        assert any(path.is_relative_to(folder) for folder in folders or [lake.warehouse]), uri
        assert size is None or path.stat().st_size == size, uri

    document = metadata(lake, name)
    for entry in document.get("metadata-log", []):
        check(entry["metadata-file"])
        assert local_path(entry["metadata-file"]).exists()
    for entry in document.get("statistics", []) + document.get("partition-statistics", []):
        check(entry["statistics-path"], entry["file-size-in-bytes"])
    for snapshot in document["snapshots"]:
        check(snapshot["manifest-list"])
        for row in records(snapshot["manifest-list"]):
            check(row["manifest_path"], row["manifest_length"])
            for entry in records(row["manifest_path"]):
                file = entry["data_file"]
                check(
                    file["file_path"], file["file_size_in_bytes"] if entry["status"] < 2 else None
                )
                if file.get("referenced_data_file"):
                    check(file["referenced_data_file"])
