"""The SQL catalog on PostgreSQL: JDBC's settings, locks and lost answers."""

import signal
import time
from contextlib import closing, contextmanager

import psycopg2
import pytest

from support.delay import Delay


@pytest.fixture
def site(new_site):
    site = new_site("postgres")
    site.database_name = site.properties["uri"].rpartition("/")[2]
    return site


def use_jdbc(site, query="", **properties):
    settings = {f"jdbc.{key}": value for key, value in properties.items()}
    uri = site.spark_properties["uri"] + query
    site.configure({**site.spark_properties, "uri": uri, **settings})


@pytest.mark.parametrize(
    "query, properties",
    [
        ("", {"currentSchema": '"my lake"'}),
        ("?currentSchema=%22my+lake%22&options=-c+work_mem%3D1MB", {"currentSchema": "other"}),
    ],
    ids=["property", "parameter"],
)
def test_the_catalog_lives_in_the_named_schema(site, postgres, query, properties):
    postgres.execute('CREATE SCHEMA "my lake"', site.database_name)
    use_jdbc(site, query, **properties)
    site.new_table([])
    where = "SELECT schemaname FROM pg_tables WHERE tablename = 'iceberg_tables'"
    assert postgres.execute(where, site.database_name) == [("my lake",)]


@pytest.mark.parametrize(
    "query, error",
    [
        ("?ssl", "SSL"),
        ("?sslmode=disable&ssl=true", None),
        ("?targetServerType=primary&prepareThreshold=0", None),
        ("?targetServerType=secondary", "read-only"),
    ],
)
def test_parameters_mean_what_they_do_in_jdbc(icetow, site, query, error):
    use_jdbc(site, query)
    assert (error or "") in icetow("ls", site.name, code=1 if error else 0).err


@contextmanager
def rows_locked(site, postgres):
    with closing(psycopg2.connect(postgres.uri(site.database_name))) as holder:
        holder.cursor().execute("SELECT * FROM iceberg_tables FOR UPDATE")
        yield


def wait_until(postgres, condition):
    query = f"SELECT {condition} FROM pg_stat_activity WHERE application_name = 'icetow'"
    deadline = time.monotonic() + 30
    while not postgres.execute(query)[0][0]:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("end", ["interrupt", pytest.param("time-out", marks=pytest.mark.full)])
def test_a_commit_behind_a_lock_ends_as_unknown_and_keeps_its_files(icetow, site, postgres, end):
    name = site.new_table([])
    (icetow.home / "rows.csv").write_text("id\n1\n")
    use_jdbc(site, "?socketTimeout=1" if end == "time-out" else "")
    with rows_locked(site, postgres), icetow.start("load", site / name, "rows.csv") as load:
        wait_until(postgres, "bool_or(wait_event_type = 'Lock')")
        if end == "interrupt":
            load.send_signal(signal.SIGINT)
        try:
            assert load.wait(30) == 6
        finally:
            load.kill()
    wait_until(postgres, "count(*) = 0")
    assert site.ids(name) == [1]


def test_a_commit_whose_answer_is_lost_is_found(site, postgres):
    name = site.new_table([])
    lost = []

    def lose_answer(data):
        if b"UPDATE 1" in data:
            lost.append(data)
            raise ConnectionResetError
        return data

    with Delay(postgres.port, seconds=0, edit=lose_answer) as proxy:
        site.configure(
            {"uri": site.properties["uri"].replace(f":{postgres.port}/", f":{proxy.port}/")}
        )
        site.load(name, [1])
    assert len(lost) == 1 and site.ids(name) == [1]
