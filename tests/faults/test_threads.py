"""ThreadSanitizer's verdict on the thread pool, and on the commands that lean on it."""

import subprocess

import pyarrow
import pyarrow.csv
import pyarrow.parquet
import pytest

from faults.injector import build
from support.tools import ROOT, install_packages

OPTIONS = {"TSAN_OPTIONS": "exitcode=99:halt_on_error=1"}
ROWS = 120_000


def test_the_pool_has_no_race():
    install_packages("libcmocka-dev")
    subprocess.run([build("test_base_tsan")], env=OPTIONS, check=True)


@pytest.mark.full
def test_the_commands_have_no_race(icetow, lake, new_lake, tmp_path):
    folder = ROOT / "build-tsan"
    settings = "-DICETOW_SANITIZE=thread", "-DCMAKE_BUILD_TYPE=Debug"
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *settings], check=True)
    icetow.binary = build("icetow", folder)
    icetow.env.update(OPTIONS)
    other = new_lake("hadoop")
    ids = range(ROWS)
    rows = {"id": ids, "part": [i % 40 for i in ids], "note": [f"row {i % 9999:30}" for i in ids]}
    pyarrow.csv.write_csv(pyarrow.table(rows), tmp_path / "rows.csv")

    icetow("load", "db.t", tmp_path / "rows.csv", "--create", "--partition-by", "part")
    icetow("load", "db.t", tmp_path / "rows.csv", "--memory", "16M")
    icetow("sql", "-e", "DELETE FROM db.t WHERE id % 10 = 3 AND id < 1000")
    icetow("migrate", "db.t", other / "db.copy")
    icetow("sync", "db.t", other / "db.synced")
    icetow("sync", "db.t", other / "db.rewritten", "--partition-by", "bucket(5, id)")
    icetow("restore", "db.t", other / "db.synced", "--where", "id < 5000", "--yes")
    icetow("compact", "db.t", "--yes")
    icetow("compact", other / "db.copy", "--sort", "note", "--memory", "16M", "--yes")
    icetow("expire", other / "db", "--older-than", "0s", "--yes")
    icetow("orphans", other / "db", "--yes")
    icetow("check", other / "db", "--deep")
    for name in ("db.copy", "db.synced", "db.rewritten"):
        icetow("verify", "db.t", other / name, "--by", "part")
    icetow("scan", "db.t", "-o", tmp_path / "out.csv")
    # One row group, so that idle processors help with its columns.
    wide = pyarrow.table({f"{name}{n}": rows[name] for name in rows for n in range(3)})
    lake.create("db.wide", wide)
    icetow("sync", "db.wide", other / "db.wide", "--partition-by", "truncate(1000000, id0)")
    icetow("sql", "-e", "CREATE TABLE db.doubled AS SELECT *, id0 * 2 AS twice FROM db.wide")
    icetow("scan", "db.doubled", "-o", tmp_path / "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").drop("twice").equals(wide)
    query = "SELECT note, count(*) FROM db.t GROUP BY note ORDER BY 2, 1"
    assert len(icetow("sql", "-e", query).out.splitlines()) == 9999
    assert other.table("db.rewritten").scan().count() == 2 * (ROWS - 100)
