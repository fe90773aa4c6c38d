"""What PyIceberg sees of a table. An answer is reused while the bytes that it came from stay."""

from collections import defaultdict
from dataclasses import dataclass, field

from pyiceberg.manifest import clear_manifest_cache
from pyiceberg.table import StaticTable

from support.lake import local_path


@dataclass(frozen=True)
class View:
    """A table without its random names and ids, so two runs of a command give equal views."""

    rows: tuple = ()
    snapshots: tuple = ()  # of (operation, number of data files, rows)
    refs: tuple = ()
    definition: str = ""
    needs: frozenset = field(default=frozenset(), compare=False, repr=False)

    @property
    def ids(self):
        return [row[0] for row in self.rows]


ABSENT = View(definition="no table")


class Reader:
    def __init__(self):
        self._answers = defaultdict(list)

    def view(self, files, pointer):
        if not pointer:
            return ABSENT
        assert pointer in files, f"the catalog names {pointer}, which is missing"
        return self._recall(files, pointer, lambda: self._read_table(files, pointer))[0]

    def _recall(self, files, path, read):
        """`read` gives an answer and the paths that it depends on."""
        answers = self._answers[path, files.get(path)]
        for answer, sources in answers:
            if sources.items() <= files.items():
                return answer, sources
        answer, paths = read()
        answers.append((answer, {each: files[each] for each in paths}))
        return answers[-1]

    def _read_table(self, files, pointer):
        table = StaticTable.from_metadata(pointer)
        metadata, seen, needs = table.metadata, {}, {pointer}
        for snapshot in sorted(metadata.snapshots, key=lambda each: each.timestamp_ms):
            seen[snapshot.snapshot_id], sources = self._recall(
                files,
                str(local_path(snapshot.manifest_list)),
                lambda snapshot=snapshot: _read_snapshot(files, table, snapshot),
            )
            needs.update(sources)
        order = list(seen)
        current = seen[metadata.current_snapshot_id][2] if table.current_snapshot() else ()
        refs = [
            (ref.snapshot_ref_type, order.index(ref.snapshot_id)) for ref in table.refs().values()
        ]
        definition = [
            metadata.format_version,
            metadata.location,
            metadata.schemas,
            metadata.current_schema_id,
            metadata.partition_specs,
            sorted(each for each in metadata.properties.items() if "icetow." not in each[0]),
        ]
        view = View(current, (*seen.values(),), (*sorted(refs),), str(definition), frozenset(needs))
        return view, needs


def _read_snapshot(files, table, snapshot):
    clear_manifest_cache()
    sizes, count = {}, 0
    for manifest in snapshot.manifests(table.io):
        sizes[manifest.manifest_path] = manifest.manifest_length
        for entry in manifest.fetch_manifest_entry(table.io):
            sizes[entry.data_file.file_path] = entry.data_file.file_size_in_bytes
            count += 1
    sizes = {str(local_path(uri)): size for uri, size in sizes.items()}
    for path, size in sizes.items():
        assert path in files, f"{path} is missing"
        assert len(files[path]) == size, f"{path} does not have its recorded size"
    rows = table.scan(snapshot_id=snapshot.snapshot_id).to_arrow().to_pylist()
    rows = sorted((row["id"], hash(repr(row))) for row in rows)
    answer = snapshot.summary.operation.value, count, tuple(rows)
    return answer, [*sizes, str(local_path(snapshot.manifest_list))]
