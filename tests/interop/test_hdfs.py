"""HDFS and WebHDFS, checked through Hadoop's own client."""

import random
import signal
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pyarrow
import pytest

from support.hadoop import Hdfs
from support.tools import free_port

MEGABYTE = 1 << 20
SMALL_BLOCKS = {"dfs.blocksize": "1m"}
both_clients = pytest.mark.parametrize("client", ["uri", "web_uri"])


@pytest.fixture
def folder(hdfs, hadoop_conf):
    return hdfs.new_folder()


def noise_table(lake, megabytes):
    """A table of one data file that does not compress. Returns that file's bytes."""
    values = [random.randbytes(1024) for _ in range(int(megabytes * 1024))]
    lake.create("db.t", {"noise": pyarrow.array(values, pyarrow.binary())})
    return lake.data_files("db.t")[0].read_bytes()


def data_file(hdfs, folder):
    [path] = [each for each in hdfs.files(folder) if each.endswith(".parquet")]
    return path


def download(hdfs, path, tmp_path):
    hdfs.dfs("-get", "-f", path, f"file://{tmp_path}/download")
    return (tmp_path / "download").read_bytes()


def migrate_back(icetow, lake):
    icetow("migrate", "db.there", "db.back")
    return lake.data_files("db.back")[0].read_bytes()


def open_blocks(hdfs):
    blocks = (hdfs.folder / "data").glob("data/*/current/*/current/rbw/blk_*[0-9]")
    with suppress(FileNotFoundError):
        return {block for block in blocks if block.stat().st_size > 100_000}
    return set()


@contextmanager
def upload_under_way(icetow, hdfs, folder, rate):
    """Starts a migration, and waits until a DataNode holds part of a data block."""
    stale = open_blocks(hdfs)
    command = ["migrate", "db.t", "db.there", "--location", hdfs.uri + folder, "--bwlimit", rate]
    with icetow.start(*command) as transfer:
        while not open_blocks(hdfs) - stale:
            assert transfer.poll() is None, transfer.communicate()
            time.sleep(0.02)
        yield transfer


@both_clients
def test_files_of_many_blocks_go_there_and_back(
    icetow, lake, hdfs, hadoop_conf, folder, tmp_path, client
):
    hadoop_conf(SMALL_BLOCKS)
    content = noise_table(lake, 9.5)
    folder += "/a b+c%20é"
    icetow("migrate", "db.t", "db.there", "--location", getattr(hdfs, client) + folder)

    assert not [path for path in hdfs.files(folder) if "/." in path]
    assert download(hdfs, data_file(hdfs, folder), tmp_path) == content
    assert migrate_back(icetow, lake) == content
    icetow("verify", "db.t", "db.there")


@both_clients
def test_new_files_follow_the_users_settings(icetow, hdfs, hadoop_conf, folder, client):
    hadoop_conf(
        {"dfs.replication": 2, "dfs.blocksize": "2m", "fs.permissions.umask-mode": "u=rwx,g=rw,o="}
    )
    location = getattr(hdfs, client) + folder
    icetow.env["HADOOP_USER_NAME"] = "etl"
    icetow("create", "db.t", "--schema", "id int", "--location", location)
    [path] = hdfs.files(folder)
    assert hdfs.dfs("-stat", "%u %a %r %o", path).split() == ["etl", "660", "2", str(2 * MEGABYTE)]


@pytest.mark.parametrize("checksum", ["CRC32", "CRC32C"])
def test_ranges_of_a_file_that_hadoop_wrote_are_read(icetow, lake, hdfs, folder, checksum):
    lake.create("db.t", {"id": range(200_000), "twice": range(0, 400_000, 2)})
    path = lake.data_files("db.t")[0]
    options = [
        f"dfs.checksum.type={checksum}",
        "dfs.bytes-per-checksum=1000",
        "dfs.blocksize=99000",
    ]
    hdfs.control("dfs-with", ",".join(options), "-put", f"file://{path}", f"{folder}/f.parquet")
    query = ["--columns", "twice", "--format", "csv"]
    assert (
        icetow("scan", f"hdfs://{folder}/f.parquet", *query).out == icetow("scan", path, *query).out
    )


@both_clients
def test_a_listing_of_many_pages_is_complete(icetow, hdfs, folder, client):
    location = getattr(hdfs, client) + folder
    icetow("create", "db.t", "--schema", "id int", "--location", location)
    strays = [f"{folder}/data/{sub}/{number}.parquet" for sub in "ab" for number in range(12)]
    hdfs.dfs("-mkdir", "-p", f"{folder}/data/a", f"{folder}/data/b")
    hdfs.dfs("-chmod", "-R", "777", folder)
    hdfs.dfs("-touch", "-t", "20200101:000000", *strays)
    icetow("orphans", "db.t", "--yes")
    assert [path.rpartition("/")[0] for path in hdfs.files(folder)] == [f"{folder}/metadata"]


def test_a_damaged_replica_is_passed_over_until_none_is_left(icetow, lake, hdfs, folder):
    content = noise_table(lake, 0.3)
    icetow("migrate", "db.t", "db.there", "--location", hdfs.uri + folder)
    replicas = hdfs.replicas(content)
    damaged = content[:1000] + b"rot" + content[1003:]
    assert len(replicas) == 3

    for good in replicas:
        for replica in replicas:
            replica.write_bytes(content if replica == good else damaged)
        icetow("verify", "db.t", "db.there")

    replicas[-1].write_bytes(damaged)
    result = icetow("migrate", "db.there", "db.back", code=1, timeout=30)
    assert data_file(hdfs, folder) in result.err
    assert "checksum mismatch" in result.err
    assert not lake.catalog.table_exists("db.back")


def test_a_missing_block_is_named(icetow, lake, hdfs, folder):
    content = noise_table(lake, 0.1)
    icetow("migrate", "db.t", "db.there", "--location", hdfs.uri + folder)
    replicas = hdfs.replicas(content)
    for replica in replicas:
        replica.unlink()
    result = icetow("scan", "db.there", code=1, timeout=30)
    assert data_file(hdfs, folder) in result.err
    assert replicas[0].name in result.err
    assert "hdfs fsck" in result.err


def test_a_copy_of_the_right_size_but_another_checksum_is_replaced(
    icetow, lake, hdfs, hadoop_conf, folder, tmp_path
):
    hadoop_conf(SMALL_BLOCKS)
    content = noise_table(lake, 2.5)
    icetow("migrate", "db.t", "db.there", "--location", hdfs.uri + folder)
    path = data_file(hdfs, folder)
    stamp = hdfs.dfs("-stat", "%Y", path)
    lake.catalog.drop_table("db.there")
    icetow("migrate", "db.t", "db.there", "--location", hdfs.uri + folder)
    assert hdfs.dfs("-stat", "%Y", path) == stamp

    (tmp_path / "other").write_bytes(content[:5000] + b"rot" + content[5003:])
    hdfs.dfs("-put", "-f", f"file://{tmp_path}/other", path)
    lake.catalog.drop_table("db.there")
    icetow("migrate", "db.t", "db.there", "--location", hdfs.uri + folder)
    assert download(hdfs, path, tmp_path) == content


@pytest.mark.parametrize(
    "victim", [0, *(pytest.param(each, marks=pytest.mark.full) for each in (1, 2))]
)
def test_a_transfer_survives_a_lost_datanode_and_a_fail_over(
    icetow, lake, hdfs, hadoop_conf, folder, tmp_path, victim
):
    hadoop_conf({"dfs.blocksize": "16m"})
    content = noise_table(lake, 24)
    try:
        with upload_under_way(icetow, hdfs, folder, "4M") as transfer:
            hdfs.control("stop-datanode", victim)
            assert transfer.poll() is None
            hdfs.control("fail-over")
            errors = transfer.communicate(timeout=120)[1]
        assert transfer.returncode == 0, errors
        assert migrate_back(icetow, lake) == content
    finally:
        hdfs.control("start-datanodes")
    assert download(hdfs, data_file(hdfs, folder), tmp_path) == content


def test_a_spare_datanode_takes_a_lost_ones_place(icetow, lake, hdfs, hadoop_conf, folder):
    hadoop_conf({"dfs.replication": 2})
    content = noise_table(lake, 8)
    try:
        with upload_under_way(icetow, hdfs, folder, "2M") as transfer:
            held = max(open_blocks(hdfs), key=lambda block: block.stat().st_mtime)
            hdfs.control("stop-datanode-of", held)
            errors = transfer.communicate(timeout=120)[1]
        assert transfer.returncode == 0, errors
        # The NameNode takes minutes to miss the node, so it has made no copy itself.
        assert len(hdfs.replicas(content)) == 2
    finally:
        hdfs.control("start-datanodes")


# Each of three nodes acknowledges the one packet of data, and then the block's end.
@pytest.mark.parametrize("ack", range(1, 7))
def test_each_replica_is_synced_whichever_acknowledgement_is_lost(icetow, hdfs, folder, ack):
    before = int(hdfs.control("count-syncs"))
    hdfs.control("lose-ack", ack)
    icetow("create", "db.t", "--schema", "id int", "--location", hdfs.uri + folder)
    [path] = hdfs.files(folder)
    assert len(hdfs.replicas(hdfs.dfs("-cat", path).encode())) == 3
    assert int(hdfs.control("count-syncs")) - before == (3 if ack <= 3 else 6)


class DamagingProxy(ThreadingHTTPServer):
    """Flips a bit in the next `times` large bodies that go in one direction."""

    def __init__(self, method, times):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.method, self.times = method, times
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def damage(self, method, body):
        if method != self.method or len(body) < 200_000 or not self.times:
            return body
        self.times -= 1
        at = 1000 + self.times
        return body[:at] + bytes([body[at] ^ 1]) + body[at + 1 :]

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(HTTPConnection("127.0.0.1", url.port)) as server:
                target = f"{url.path}?{url.query}"
                server.request(self.command, target, self.server.damage("PUT", body))
                reply = server.getresponse()
                body = self.server.damage("GET", reply.read())
            self.send_response_only(reply.status)
            if "Location" in reply.headers:
                self.send_header("Location", reply.headers["Location"])
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = do_DELETE = relay


@contextmanager
def damaging(icetow, method, times):
    with DamagingProxy(method, times) as proxy:
        icetow.env.update(http_proxy=f"http://127.0.0.1:{proxy.server_port}", no_proxy="")
        yield proxy
        proxy.shutdown()
    del icetow.env["http_proxy"]


def test_webhdfs_commits_no_bytes_that_were_damaged_on_their_way(icetow, lake, hdfs, folder):
    content = noise_table(lake, 0.5)
    upload = ["migrate", "db.t", "db.there", "--location", hdfs.web_uri + folder]
    with damaging(icetow, "PUT", 1):
        assert "damaged on its way" in icetow(*upload, code=1).err
    assert hdfs.files(folder) == []
    icetow(*upload)
    with damaging(icetow, "GET", 100):
        assert "arrive differently" in icetow("migrate", "db.there", "db.back", code=1).err
    with damaging(icetow, "GET", 1) as proxy:
        assert migrate_back(icetow, lake) == content
    assert proxy.times == 0


@pytest.mark.full
def test_a_slow_write_keeps_its_lease(icetow, lake, hdfs, hadoop_conf, folder, tmp_path):
    hadoop_conf({"ipc.client.rpc-timeout.ms": 2000})
    content = noise_table(lake, 10)
    hdfs.control("expire-leases-after", 3000)
    try:
        icetow("migrate", "db.t", "db.there", "--location", hdfs.uri + folder, "--bwlimit", "1M")
    finally:
        hdfs.control("expire-leases-after", 1_200_000)
    assert download(hdfs, data_file(hdfs, folder), tmp_path) == content


@pytest.mark.full
def test_a_writer_that_pauses_until_datanodes_hang_up_keeps_all_replicas(icetow, lake, tmp_path):
    content = noise_table(lake, 6)
    with Hdfs(datanodes=3).running(tmp_path / "hdfs", {"dfs.client.socket-timeout": 3000}) as hdfs:
        with upload_under_way(icetow, hdfs, "/t", "2M") as transfer:
            transfer.send_signal(signal.SIGSTOP)
            time.sleep(6)
            transfer.send_signal(signal.SIGCONT)
            assert transfer.wait(60) == 0
        assert len(hdfs.replicas(content)) == 3


def test_an_interrupted_write_leaves_no_file(icetow, lake, hdfs, folder):
    noise_table(lake, 8)
    with upload_under_way(icetow, hdfs, folder, "1M") as transfer:
        transfer.terminate()
        assert transfer.wait(30) == 130
    assert not [path for path in hdfs.files(folder) if "/data/" in path]


@pytest.mark.full
@pytest.mark.parametrize(
    ("action", "word"), [("erasure-code", "erasure-coded"), ("encrypt", "encryption zone")]
)
def test_coded_files_are_refused_natively_and_served_by_webhdfs(
    icetow, lake, hdfs, folder, action, word
):
    hdfs.control(action, folder)
    content = noise_table(lake, 2.5)
    icetow("migrate", "db.t", "db.there", "--location", hdfs.web_uri + folder)
    assert migrate_back(icetow, lake) == content

    result = icetow("scan", hdfs.uri + data_file(hdfs, folder), code=1)
    assert word in result.err
    assert "webhdfs://" in result.err


def test_nothing_is_written_in_the_clear_into_an_encryption_zone(icetow, hdfs, folder):
    hdfs.control("encrypt", folder)
    result = icetow("create", "db.t", "--schema", "id int", "--location", hdfs.uri + folder, code=1)
    assert "encryption zone" in result.err
    assert hdfs.files(folder) == []


@both_clients
def test_a_denied_path_is_named_with_the_user(icetow, hdfs, folder, client):
    hdfs.dfs("-chmod", "755", folder)
    icetow.env["HADOOP_USER_NAME"] = "guest"
    location = getattr(hdfs, client) + folder
    result = icetow("create", "db.t", "--schema", "id int", "--location", location, code=1)
    for word in (folder, "user=guest", "HADOOP_USER_NAME"):
        assert word in result.err


@pytest.mark.parametrize("scheme", ["hdfs", "webhdfs", "swebhdfs"])
def test_a_closed_port_is_named(icetow, scheme):
    address = f"127.0.0.1:{free_port()}"
    result = icetow("scan", f"{scheme}://{address}/f.parquet", code=1, timeout=20)
    assert f"no NameNode is serving: {address}" in result.err


@pytest.mark.parametrize(
    "reply", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"\0\0\0\3\xff\xff\xff", b"\0\0\0\0", b"\0\0\1"]
)
def test_a_server_that_is_no_namenode_is_named(icetow, reply):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with icetow.start("scan", f"hdfs://{address}/f.parquet") as process:
            with server.accept()[0] as connection:
                connection.sendall(reply)
                connection.shutdown(socket.SHUT_WR)
                assert f"no NameNode is serving: {address}" in process.communicate(timeout=20)[1]
            assert process.returncode == 1


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("dfs.blocksize=big", "dfs.blocksize"),
        ("dfs.replication=-1", "dfs.replication"),
        ("fs.permissions.umask-mode=999", "fs.permissions.umask-mode"),
        ("dfs.ha.namenodes.prod=a,b", "dfs.namenode.rpc-address.prod.a"),
    ],
)
def test_a_wrong_setting_is_named(icetow, setting, named):
    result = icetow("scan", "hdfs://prod/f.parquet", "--conf", f"spark.hadoop.{setting}", code=2)
    assert named in result.err
