"""A catalog and its warehouse in one folder, which icetow, PyIceberg and Spark all reach."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from support.command import Icetow
from support.spark import unique_name


def local_path(uri: str) -> Path:
    return Path("/" + uri.removeprefix("file:").lstrip("/"))


def fingerprint(folder: Path) -> dict[str, str]:
    """Every file below a folder with its hash, for showing that nothing changed."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


class Lake:
    """`kind` is "sql", for SQLite, or "hadoop", which PyIceberg reads but cannot change.
    Tables are named without the catalog, as "db.t"; lake / "db.t" is the full name."""

    def __init__(
        self,
        folder: Path,
        icetow: Icetow,
        kind: str = "sql",
        default: bool = False,
        engines: Callable[[str], Any] | None = None,
    ) -> None:
        self.name = unique_name("lake")
        self.kind = kind
        self.warehouse = folder / self.name / "warehouse"
        self.database = folder / self.name / "catalog.db"
        self.warehouse.mkdir(parents=True)
        self.properties = {"type": kind, "warehouse": f"file://{self.warehouse}"}
        self.spark_properties = dict(self.properties)
        if kind == "sql":
            self.properties["uri"] = f"sqlite:///{self.database}"
            self.spark_properties.update(type="jdbc", uri=f"jdbc:sqlite:{self.database}")
        self._engines = engines
        self._attached: dict[str, Any] = {}
        icetow.add_catalog(self.name, self.properties, default)

    def __truediv__(self, table: str) -> str:
        return f"{self.name}.{table}"

    # PyIceberg

    @cached_property
    def catalog(self) -> Any:
        from pyiceberg.catalog.sql import SqlCatalog

        return SqlCatalog(self.name, **self.properties)

    def table(self, name: str) -> Any:
        """The table as it is now."""
        if self.kind == "sql":
            return self.catalog.load_table(name)
        from pyiceberg.table import StaticTable

        return StaticTable.from_metadata(str(self.warehouse.joinpath(*name.split("."))))

    def create(self, name: str, data: Any, partition_by: str | None = None, **options: Any) -> Any:
        """Creates a table from a PyArrow table or a dict of columns, and appends its rows, if any.
        `partition_by` names one identity column; `options` are create_table()'s."""
        import pyarrow

        data = pyarrow.table(data)
        self.catalog.create_namespace_if_not_exists(name.rpartition(".")[0])
        table = self.catalog.create_table(name, data.schema, **options)
        if partition_by:
            with table.update_spec() as spec:
                spec.add_identity(partition_by)
        if data.num_rows:
            table.append(data)
        return table

    def append(self, name: str, data: Any) -> int:
        """Returns the new snapshot's id."""
        import pyarrow

        table = self.table(name)
        table.append(pyarrow.table(data, schema=table.schema().as_arrow()))
        return table.current_snapshot().snapshot_id

    def rows(self, name: str, **scan: Any) -> list[tuple[Any, ...]]:
        """Sorted tuples. `scan` takes row_filter, selected_fields and snapshot_id."""
        rows = self.table(name).scan(**scan).to_arrow().to_pylist()
        return sort_rows([tuple(row.values()) for row in rows])

    def folder(self, name: str) -> Path:
        return local_path(self.table(name).location())

    def data_files(self, name: str, **scan: Any) -> list[Path]:
        tasks = self.table(name).scan(**scan).plan_files()
        return sorted(local_path(task.file.file_path) for task in tasks)

    # Spark

    def spark(self, *statements: str) -> list[Any]:
        """Runs statements with this as the current catalog, and returns the last one's rows."""
        return self._run("spark", statements)

    def old_spark(self, *statements: str) -> list[Any]:
        return self._run("old_spark", statements)

    def _run(self, engine: str, statements: tuple[str, ...]) -> list[Any]:
        if engine not in self._attached:
            assert self._engines, "this lake was made without Spark"
            self._attached[engine] = self._engines(engine)
            self._attached[engine].add_catalog(self.name, self.spark_properties)
        return [self._attached[engine].sql(each, self.name) for each in statements][-1]


def sort_rows(rows: list[Any]) -> list[Any]:
    """Sorts rows that may hold None, which comes last, or values that have no order."""
    try:
        return sorted(rows, key=lambda row: [(value is None, value) for value in row])
    except TypeError:
        return sorted(rows, key=lambda row: repr(tuple(row)))
