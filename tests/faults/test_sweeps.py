"""Every changing command meets a fault at its first file call, then at its second, and so on, and
likewise at its allocations. The short form takes a seeded sample."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from faults.injector import build
from faults.scenarios import NOT_FOR_HADOOP, SCENARIOS, values
from faults.worker import run_sweep
from support.command import Icetow
from support.lake import Lake


@pytest.fixture(scope="module")
def sweep_catalogs():
    """Sweeps one scenario, in a process for each kind of catalog."""
    build("icetow-faults")
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory(prefix="icetow-", dir="/dev/shm") as folder,
        ProcessPoolExecutor(1, spawn) as first,
        ProcessPoolExecutor(1, spawn) as second,
    ):

        def run(name, *options):
            jobs = [first.submit(run_sweep, Path(folder), "sql", name, *options)]
            if name not in NOT_FOR_HADOOP:
                jobs.append(second.submit(run_sweep, Path(folder), "hadoop", name, *options))
            return [job.result() for job in jobs]

        yield run


@pytest.fixture(scope="module")
def spark_tables(tmp_path_factory, spark):
    folder = tmp_path_factory.mktemp("deletes")
    lake = Lake(folder, Icetow(folder), "hadoop", engines=lambda _: spark)
    for version in (2, 3):
        lake.spark(
            f"CREATE TABLE db.v{version} (id bigint, dt date, note string) PARTITIONED BY (dt) "
            f"TBLPROPERTIES ('format-version'='{version}', 'write.delete.mode'='merge-on-read')",
            f"INSERT INTO db.v{version} {values(1, 2, 3, 11)}",
            f"DELETE FROM db.v{version} WHERE id = 2",
        )
    return lake.warehouse / "db"


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_fault_leaves_the_old_table_or_the_new(sweep_catalogs, figures, request, name):
    problems = []
    tables = request.getfixturevalue("spark_tables") if name.endswith("_with_deletes") else None
    for counts, found in sweep_catalogs(name, request.config.getoption("--full"), tables):
        figures["fault points"].update(counts)
        problems += found
        assert counts.total() > 0
    assert not problems, "\n\n".join(problems)
