"""Fixtures for all tests. Spark starts when a test first uses it, and serves the whole run."""

import os
import time

import pytest

from support.command import Icetow
from support.lake import Lake
from support.plugins import server_modules
from support.spark import OldSpark, Spark
from support.tools import ROOT

pytest_plugins = server_modules()


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the slow tests too")


def pytest_configure():
    os.environ.update(TZ="UTC", AWS_EC2_METADATA_DISABLED="true")
    time.tzset()


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture
def icetow(tmp_path):
    """The command, with an empty home and no catalog but the built-in one."""
    return Icetow(tmp_path / "home")


@pytest.fixture
def new_lake(tmp_path, icetow, request):
    """Makes further catalogs: new_lake() on SQLite, or new_lake("hadoop")."""

    def make(kind="sql", default=False):
        return Lake(tmp_path, icetow, kind, default, request.getfixturevalue)

    return make


@pytest.fixture
def lake(new_lake):
    """A SQLite catalog, which is icetow's default."""
    return new_lake(default=True)


@pytest.fixture(scope="session")
def spark():
    engine = Spark()
    yield engine
    engine.stop()


@pytest.fixture(scope="session")
def old_spark():
    engine = OldSpark()
    yield engine
    engine.stop()


@pytest.fixture(scope="session")
def samples():
    """Tables and Parquet files from other writers, which are kept outside the repository."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip(f"no sample files in {folder}")
    return folder
