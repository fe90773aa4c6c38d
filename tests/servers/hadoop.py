"""Two HDFS clusters, and Hive metastores that can reach both."""

import pytest

from support.hadoop import Hdfs, Metastore, write_site_file

SERVERS = ["hdfs", "second_hdfs", "hive_metastore", "second_metastore", "hive_3", "hive_4"]


@pytest.fixture(scope="session")
def planned_hdfs():
    """The addresses of `hdfs`, which metastores must know whether or not it ever starts."""
    return Hdfs(namenodes=2, datanodes=3)


@pytest.fixture(scope="session")
def hdfs(planned_hdfs, tmp_path_factory):
    """Two NameNodes and three DataNodes. Listings come in pages of five."""
    with planned_hdfs.running(tmp_path_factory.mktemp("hdfs"), {"dfs.ls.limit": 5}) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def second_hdfs(tmp_path_factory):
    with Hdfs().running(tmp_path_factory.mktemp("hdfs")) as cluster:
        yield cluster


@pytest.fixture
def hadoop_conf(icetow, hdfs):
    """Gives icetow the site files of `hdfs`. Call it to write them again with more settings."""
    folder = icetow.home / "hadoop-conf"
    icetow.env["HADOOP_CONF_DIR"] = str(folder)

    def write(settings=None):
        write_site_file(folder / "core-site.xml", {"fs.defaultFS": hdfs.uri})
        write_site_file(folder / "hdfs-site.xml", {**hdfs.settings, **(settings or {})})

    write()
    return write


def metastore_fixture(version):
    @pytest.fixture(scope="session")
    def fixture(planned_hdfs, tmp_path_factory):
        folder = tmp_path_factory.mktemp("hive")
        with Metastore(version).running(folder, planned_hdfs.settings) as server:
            yield server

    return fixture


hive_metastore = metastore_fixture("2.3")
second_metastore = metastore_fixture("2.3")
hive_3 = metastore_fixture("3.1")
hive_4 = metastore_fixture("4.0")
