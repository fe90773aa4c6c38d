"""A folder with two catalogs, `src` and `dst`, which can be put back as it was in a moment."""

import os
import re
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import yaml

from faults.injector import NO_FAULT

SOURCE, TARGET = "src.db.t", "dst.db.t"


class World:
    def __init__(self, root, kind, injector, spark_tables=None):
        self.root, self.kind, self.injector = str(root), kind, injector
        self.spark_tables = spark_tables
        self.now = int(time.time()) - 3600  # so that the real command comes later
        self._known = {}  # path: (what stat said, content)
        self._pointers = {}
        catalogs = {}
        for name in ("src", "dst"):
            catalogs[name] = {"type": kind, "warehouse": f"file://{root}/{name}/warehouse"}
            if kind == "sql":
                catalogs[name]["uri"] = f"sqlite:///{root}/{name}/catalog/catalog.db"
        (root / "tmp").mkdir(parents=True)
        (root / ".pyiceberg.yaml").write_text(yaml.safe_dump({"catalog": catalogs}))

    def run(self, words, step=1, fault=NO_FAULT, injector=None, **options):
        """Runs with the same `step` see the same time and random numbers."""
        now = self.now + step
        return (injector or self.injector).run(self.root, words, now, now, fault, **options)

    def prepare(self, *words):
        run = self.run(words)
        assert run.code == 0, run.err
        self.now += 10
        return run

    def sql(self, *statements):
        for statement in statements:
            self.prepare("sql", "-e", statement)

    def files(self):
        """Each path with its bytes, or with None for a folder."""
        found, folders = {}, [self.root]
        for folder in folders:
            for entry in os.scandir(folder):
                if entry.is_dir():
                    folders.append(entry.path)
                    found[entry.path] = None
                    continue
                status = entry.stat()
                stamp = status.st_ino, status.st_size, status.st_ctime_ns
                known = self._known.get(entry.path)
                # SQLite writes in place, perhaps within one tick of the file system's clock.
                if not known or known[0] != stamp or "/catalog/" in entry.path:
                    with open(entry.path, "rb", buffering=0) as file:
                        known = self._known[entry.path] = stamp, file.read()
                found[entry.path] = known[1]
        return found

    def restore(self, wanted, present):
        for path in sorted(present.keys() - wanted.keys(), reverse=True):
            (os.rmdir if present[path] is None else os.unlink)(path)
            self._known.pop(path, None)
        for path, content in wanted.items():
            if content is None and path not in present:
                os.mkdir(path)
            elif content != present.get(path):
                Path(path).write_bytes(content)
                self._known.pop(path, None)

    def folder(self, table):
        catalog, *names = table.split(".")
        return "/".join([self.root, catalog, "warehouse", *names])

    def pointer(self, files, table=TARGET):
        """The current metadata file, found as Iceberg's Java catalogs find it; or None."""
        return self._sql_pointer(files, table) if self.kind == "sql" else self._newest(files, table)

    def _newest(self, files, table):
        folder = self.folder(table) + "/metadata"
        name = folder + "/v{}.metadata.json"
        if hint := files.get(f"{folder}/version-hint.text"):
            version = int(hint)
        else:
            pattern = re.compile(re.escape(folder) + r"/v(\d+)\.metadata\.json")
            version = max((int(m[1]) for m in map(pattern.fullmatch, files) if m), default=0)
        while name.format(version + 1) in files:
            version += 1
        return name.format(version) if version else None

    def _sql_pointer(self, files, table):
        """Reads a copy, which leaves a killed run's journal for icetow to meet."""
        catalog, space, name = table.split(".")
        database = f"{self.root}/{catalog}/catalog/catalog.db"
        key = table, files.get(database, b""), files.get(database + "-journal", b"")
        if key not in self._pointers:
            with tempfile.TemporaryDirectory(dir=self.injector.folder) as copy:
                Path(copy, "db").write_bytes(key[1])
                Path(copy, "db-journal").write_bytes(key[2])
                with closing(sqlite3.connect(f"{copy}/db")) as db:
                    assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                    query = "SELECT metadata_location FROM iceberg_tables"
                    query += " WHERE table_namespace = ? AND table_name = ?"
                    exists = db.execute("PRAGMA table_info(iceberg_tables)").fetchall()
                    row = exists and db.execute(query, (space, name)).fetchone()
            self._pointers[key] = row[0].removeprefix("file://") if row else None
        return self._pointers[key]
