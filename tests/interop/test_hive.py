"""What is particular to the Hive Metastore: its entries, its locks and its lost replies."""

import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from hive_metastore import ThriftHiveMetastore, ttypes
from pyiceberg.table import StaticTable
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport import TSocket, TTransport

from support.hadoop import Metastore
from support.spark import unique_name
from support.thrift_proxy import ThriftProxy
from support.tools import free_port

ALTER = "alter_table_with_environment_context"
JSON_PARAMETERS = [
    "current-schema",
    "current-snapshot-summary",
    "default-partition-spec",
    "default-sort-order",
]


@contextmanager
def connect(server):
    transport = TTransport.TBufferedTransport(TSocket.TSocket("127.0.0.1", server.port))
    transport.open()
    yield ThriftHiveMetastore.Client(TBinaryProtocol(transport))
    transport.close()


@pytest.fixture
def hms(hive_metastore):
    with connect(hive_metastore) as client:
        yield client


@pytest.fixture
def site(new_site):
    return new_site("hive")


@pytest.fixture
def proxy(site, hive_metastore):
    """Stands between icetow and the metastore. The other engines go straight there."""
    with ThriftProxy(hive_metastore.port) as server:
        site.configure({"uri": server.uri})
        yield server
        server.shutdown()


def entry(hms, name):
    return hms.get_table_req(ttypes.GetTableRequest(*name.split("."))).table


def ids_behind(table):
    """PyIceberg's own catalog cannot talk to Hive 4.0.1."""
    rows = StaticTable.from_metadata(table.parameters["metadata_location"]).scan().to_arrow()
    return sorted(rows["id"].to_pylist())


def locks(hms, name):
    return hms.show_locks(ttypes.ShowLocksRequest(*name.split("."))).locks


def take_lock(hms, name):
    database, table = name.split(".")
    component = ttypes.LockComponent(3, 2, database, table, operationType=6)
    request = ttypes.LockRequest([component], user="etl", hostname="edge7", agentInfo="nightly")
    return hms.lock(request).lockid


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def lose_reply(forward):
    forward()


def test_an_entry_matches_the_one_that_spark_writes(icetow, site, hms):
    name = f"{site.db}.t"
    site.spark(
        f"CREATE NAMESPACE {site.db}",
        f"""CREATE TABLE {name} (
              id bigint COMMENT 'the key', price decimal(10, 2), at timestamp, day date,
              local timestamp_ntz, raw binary, ok boolean, ratio float, tags array<string>,
              counts map<string, int>, point struct<x: double, y: double>)
            USING iceberg PARTITIONED BY (day, bucket(4, id))
            TBLPROPERTIES ('gc.enabled' = 'false', 'team' = 'ops')""",
        f"ALTER TABLE {name} WRITE ORDERED BY id",
        f"INSERT INTO {name} SELECT 1{', NULL' * 10}",
    )
    theirs = entry(hms, name)
    # Registering writes a whole entry for the same metadata.
    hms.drop_table(site.db, "t", False)
    icetow("register", site / name, theirs.parameters["metadata_location"])
    ours = entry(hms, name)

    def comparable(table):
        own = {"transient_lastDdlTime", "previous_metadata_location", "DO_NOT_UPDATE_STATS"}
        kept = {key: value for key, value in table.parameters.items() if key not in own}
        return {**kept, **{key: json.loads(kept[key]) for key in JSON_PARAMETERS}}

    assert comparable(ours) == comparable(theirs)
    assert ours.sd == theirs.sd
    assert (ours.tableType, ours.owner, ours.partitionKeys) == (theirs.tableType, theirs.owner, [])


def test_a_commit_keeps_what_others_put_in_the_entry(site, hms):
    name = site.new_table([1])
    table = entry(hms, name)
    table.parameters.update(steward="finance", COLUMN_STATS_ACCURATE="true")
    table.owner = "etl"
    hms.alter_table(*name.split("."), table)

    site.load(name, [2, 3])
    after = entry(hms, name)
    assert (after.owner, after.parameters["steward"]) == ("etl", "finance")
    assert (after.parameters["numRows"], after.parameters["snapshot-count"]) == ("3", "2")
    assert after.parameters["previous_metadata_location"] == table.parameters["metadata_location"]
    assert "COLUMN_STATS_ACCURATE" not in after.parameters


def test_a_plain_hive_table_is_refused_and_left_alone(icetow, site, hms):
    name = site.new_table([])
    plain = entry(hms, name)
    plain.tableName, plain.parameters, plain.sd.location = "plain", {"EXTERNAL": "TRUE"}, None
    hms.create_table(plain)

    result = icetow("count", site / f"{site.db}.plain", code=1)
    assert f"{site.db}.plain" in result.err
    assert "not an Iceberg table" in result.err
    icetow("create", site / f"{site.db}.plain", "--schema", "id int", code=1)
    assert "metadata_location" not in entry(hms, f"{site.db}.plain").parameters
    listing = icetow("ls", site / site.db).out
    assert name.split(".")[1] in listing
    assert "plain" not in listing


def test_spark_and_icetow_commit_to_one_table_at_once(site):
    patient = ["--property=commit.retry.num-retries=100", "--property=commit.retry.max-wait-ms=200"]
    name = site.new_table([0], *patient)
    site.spark(f"INSERT INTO {name} VALUES (1)")

    def load_each(ids):
        for each in ids:
            site.load(name, [each])

    with ThreadPoolExecutor() as pool:
        loaders = [pool.submit(load_each, range(first, first + 6)) for first in (6, 12)]
        site.spark(*(f"INSERT INTO {name} VALUES ({each})" for each in range(2, 6)))
    for loader in loaders:
        loader.result()
    assert site.spark(f"SELECT id FROM {name} ORDER BY id") == [(each,) for each in range(18)]


def test_a_commit_made_just_before_the_lock_is_kept(site, proxy):
    name = site.new_table([1])
    proxy.once("lock", lambda forward: site.append(name, {"id": [2]}) and forward())
    site.load(name, [3])
    assert site.ids(name) == [1, 2, 3]


def test_a_lock_that_lapsed_does_not_cover_a_commit(site, proxy, hms):
    name = site.new_table([1])

    def lapse(forward):
        hms.unlock(ttypes.UnlockRequest(locks(hms, name)[0].lockid))
        site.append(name, {"id": [2]})
        return forward()

    proxy.once("heartbeat", lapse)
    site.load(name, [3])
    assert site.ids(name) == [1, 2, 3]


@pytest.mark.parametrize("method", [ALTER, "lock", "unlock", "get_table_req"])
def test_a_lost_reply_still_gives_one_commit_and_no_lock(site, proxy, hms, method):
    name = site.new_table([1])
    proxy.once(method, lose_reply)
    proxy.calls.clear()
    site.load(name, [2])
    assert proxy.calls.count(ALTER) == proxy.calls.count("lock") == 1
    assert site.ids(name) == [1, 2]
    assert not locks(hms, name)


@pytest.mark.full
def test_a_commit_outlasts_a_restart_of_the_metastore(site, tmp_path):
    server = Metastore()
    on_disk = {"javax.jdo.option.ConnectionURL": f"jdbc:derby:{tmp_path}/derby;create=true"}
    with ExitStack() as life, ThriftProxy(server.port) as proxy, ThreadPoolExecutor() as pool:

        def start():
            life.enter_context(server.running(tmp_path / "hive", on_disk))

        def restart(forward):
            forward()
            life.close()
            pool.submit(start)

        start()
        site.configure({"uri": proxy.uri})
        name = site.new_table([0])
        for number, method in enumerate(["get_table_req", "lock", ALTER], 1):
            proxy.once(method, restart)
            assert "waiting for it" in site.load(name, [number], timeout=240).err
            with connect(server) as client:
                assert ids_behind(entry(client, name)) == list(range(number + 1))
                assert not locks(client, name)
        proxy.shutdown()


def test_a_commit_that_lands_after_we_gave_up_is_whole_and_not_repeated(site, proxy, hms):
    name = site.new_table([1])
    held_back = []
    proxy.once(ALTER, held_back.append)
    result = site.load(name, [2], "--operation-id", "night-1", code=6)
    assert "--operation-id" in result.err
    assert site.ids(name) == [1]
    assert not locks(hms, name)

    held_back[0]()
    assert site.ids(name) == [1, 2]
    site.load(name, [2], "--operation-id", "night-1")
    assert site.ids(name) == [1, 2]


def test_waiting_for_a_lock_names_its_holder_and_leaves_nothing(icetow, site, hms):
    name = site.new_table([1])
    lock = take_lock(hms, name)
    result = site.load(name, [2], "--conf", "spark.hadoop.iceberg.hive.lock-timeout-ms=200", code=1)
    assert "etl@edge7 (nightly)" in result.err
    assert f"icetow doctor {site.name} --release-lock {lock}" in result.err
    assert [each.lockid for each in locks(hms, name)] == [lock]
    hms.unlock(ttypes.UnlockRequest(lock))


def test_an_interrupted_wait_gives_up_its_place(icetow, site, hms, tmp_path):
    name = site.new_table([1])
    lock = take_lock(hms, name)
    (tmp_path / "rows.csv").write_text("id\n2\n")
    with icetow.start("load", site / name, tmp_path / "rows.csv") as waiter:
        wait_until(lambda: len(locks(hms, name)) == 2)
        waiter.send_signal(signal.SIGINT)
        assert waiter.wait(30) == 130
    assert [each.lockid for each in locks(hms, name)] == [lock]
    hms.unlock(ttypes.UnlockRequest(lock))


def test_doctor_releases_the_lock_of_a_killed_writer(icetow, site, proxy, hms, tmp_path):
    name = site.new_table([1])
    (tmp_path / "rows.csv").write_text("id\n2\n")
    writers = []
    proxy.once(ALTER, lambda forward: writers[0].kill())
    with icetow.start("load", site / name, tmp_path / "rows.csv") as writer:
        writers.append(writer)
        assert writer.wait(60) == -signal.SIGKILL

    [lock] = [each for each in icetow.json("doctor", site.name)["locks"] if each["table"] == name]
    assert "icetow" in lock["holder"]
    icetow("doctor", site.name, "--release-lock", lock["lock"], "--yes")
    assert not locks(hms, name)
    site.load(name, [3])
    assert site.ids(name) == [1, 3]


def test_a_dead_metastore_is_passed_over(icetow, site, hive_metastore):
    name = site.new_table([1])
    site.configure({"uri": f"thrift://127.0.0.1:{free_port()},{hive_metastore.uri}"})
    site.load(name, [2])
    assert site.ids(name) == [1, 2]


def test_a_name_that_hive_would_paste_into_sql_is_refused(icetow, site, proxy):
    icetow("create", site / f"{site.db}.`it's`", "--schema", "id int", code=2)
    assert "lock" not in proxy.calls


def test_a_wrong_address_is_named(icetow):
    port = free_port()
    icetow.add_catalog("prod", {"uri": f"thrift://127.0.0.1:{port}"})
    result = icetow("ls", "prod", code=1, timeout=20)
    assert f"127.0.0.1:{port}: Connection refused" in result.err
    assert "uri" in result.err


@pytest.mark.parametrize(
    "reply", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"\x80\x01\x00\x02\x7f\xff\xff\xff", b""]
)
def test_a_server_that_is_no_metastore_is_named(icetow, reply):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        icetow.add_catalog("prod", {"uri": f"thrift://{address}"})
        with icetow.start("ls", "prod") as process:
            with server.accept()[0] as connection:
                connection.recv(1000)
                connection.sendall(reply)
            assert address in process.communicate(timeout=20)[1]
            assert process.returncode == 1


def test_a_transport_that_we_lack_is_refused_by_name(icetow):
    icetow.add_catalog("prod", {"uri": f"thrift://127.0.0.1:{free_port()}"})
    result = icetow("ls", "prod", "--conf", "spark.hadoop.hive.metastore.use.SSL=true", code=1)
    assert "hive.metastore.use.SSL" in result.err


@pytest.mark.full
@pytest.mark.parametrize("version", ["hive_3", "hive_4"])
def test_later_metastores_serve_every_step(icetow, site, request, version):
    server = request.getfixturevalue(version)
    site.properties["uri"] = server.uri
    site.configure({"warehouse": None})
    name = site.new_table([1])
    site.load(name, [2, 3])

    assert name.split(".")[1] in icetow("ls", site / site.db).out
    assert icetow.json("doctor", site.name)["locks"] == []
    with connect(server) as hms:
        table = entry(hms, name)
    assert ids_behind(table) == [1, 2, 3]
    assert (table.tableType, table.parameters["numRows"]) == ("EXTERNAL_TABLE", "3")
    assert table.sd.location.endswith(
        f"{server.warehouse.removeprefix('file://')}/{site.db}.db/{table.tableName}"
    )
    icetow("count", site / f"{site.db}.{unique_name('absent')}", code=4)


@pytest.mark.full
def test_without_locks_the_server_rejects_a_stale_commit(site, hive_4):
    site.properties["uri"] = hive_4.uri
    with ThriftProxy(hive_4.port) as proxy:
        site.configure({"uri": proxy.uri})
        name = site.new_table([1], "--property", "engine.hive.lock-enabled=false")
        proxy.once(ALTER, lambda forward: site.load(name, [2]) and forward())
        site.load(name, [3])
        proxy.shutdown()
    assert "lock" not in proxy.calls
    with connect(hive_4) as hms:
        assert ids_behind(entry(hms, name)) == [1, 2, 3]
