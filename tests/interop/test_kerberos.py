"""Secured HDFS and Hive Metastore, against MIT's KDC."""

import random
import subprocess
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from support.hadoop import QUICK_START, Hdfs, Metastore
from support.kerberos import BRIEF_SECONDS, HOST, REALM, Realm
from support.spark import unique_name
from support.tools import install_packages

pytestmark = pytest.mark.full
LEVELS = ["authentication", "integrity", "privacy", "aes"]


@pytest.fixture(scope="module")
def realm(tmp_path_factory):
    with Realm(tmp_path_factory.mktemp("realm")).running() as running:
        yield running


@pytest.fixture(scope="module")
def secured(realm, tmp_path_factory):
    """Gives the cluster and metastore for a level, which start when first asked for."""
    started = {}
    with ExitStack() as stack:

        def get(level):
            if level not in started:
                setup = realm.server_settings(level), [*QUICK_START, *realm.java_options]
                hdfs, hive = (
                    stack.enter_context(each.running(tmp_path_factory.mktemp(level), *setup))
                    for each in (Hdfs(), Metastore())
                )
                started[level] = SimpleNamespace(hdfs=hdfs, hive=hive)
            return started[level]

        yield get


@pytest.fixture
def enter(icetow, lake, realm, secured, tmp_path):
    """Sets icetow up for a level: site files, the catalog `vault`, and a ticket for "etl"."""

    def set_up(level="aes"):
        servers = secured(level)
        icetow.env.update(realm.write_client_files(tmp_path / "conf", level))
        icetow.env["KRB5CCNAME"] = str(tmp_path / "tickets")
        realm.kinit("etl", tmp_path / "tickets")
        folder = servers.hdfs.new_folder()
        catalog = {"uri": servers.hive.uri, "warehouse": servers.hdfs.uri + folder}
        icetow.add_catalog("vault", catalog)
        noise = [random.randbytes(1000) for _ in range(3000)]
        lake.create("db.t", {"day": [1, 2, 3] * 1000, "noise": noise}, "day")
        table = f"vault.{unique_name('db')}.t"
        return SimpleNamespace(hdfs=servers.hdfs, folder=folder, catalog=catalog, table=table)

    return set_up


def owners(vault):
    return {vault.hdfs.dfs("-stat", "%u", path).strip() for path in vault.hdfs.files(vault.folder)}


def conf(key, value):
    return f"--conf=spark.hadoop.{key}={value}"


@pytest.mark.parametrize("level", LEVELS)
def test_tables_migrate_and_restore_at_each_level(icetow, lake, enter, tmp_path, level):
    vault = enter(level)
    icetow("migrate", "db.t", vault.table)
    assert owners(vault) == {"etl"}

    [lost] = [path for path in vault.hdfs.files(vault.folder) if "/day=2/" in path]
    vault.hdfs.dfs("-get", lost, f"file://{tmp_path}/copy")
    original = lake.data_files("db.t", row_filter="day = 2")[0]
    assert (tmp_path / "copy").read_bytes() == original.read_bytes()
    vault.hdfs.dfs("-rm", lost)
    icetow("restore", "db.t", vault.table, "--where", "day = 2", "--yes")

    icetow("sync", vault.table, "db.back")
    assert lake.rows("db.back") == lake.rows("db.t")


def test_an_unsecured_cluster_is_used_only_if_falling_back_is_allowed(icetow, enter, second_hdfs):
    vault = enter()
    icetow("migrate", "db.t", vault.table)
    folder = second_hdfs.new_folder()
    command = ["migrate", vault.table, "db.open", "--location", second_hdfs.uri + folder]
    assert "ipc.client.fallback-to-simple-auth-allowed" in icetow(*command, code=1).err
    assert second_hdfs.files(folder) == []

    allow = conf("ipc.client.fallback-to-simple-auth-allowed", "true")
    icetow(*command, allow)
    icetow("restore", "db.open", vault.table, "--where", "day = 1", "--yes", allow)
    icetow("verify", "db.t", "db.open", allow)


def test_each_catalog_may_have_its_own_principal(icetow, enter, realm, tmp_path):
    vault = enter()
    icetow("migrate", "db.t", vault.table)
    vault.folder = vault.hdfs.new_folder()
    own = {"kerberos.principal": "audit", "kerberos.keytab": str(realm.keytab("audit"))}
    icetow.add_catalog(
        "audit", {**vault.catalog, **own, "warehouse": vault.hdfs.uri + vault.folder}
    )
    icetow("migrate", vault.table, f"audit.{unique_name('db')}.t")
    assert owners(vault) == {"audit"}


def test_a_transfer_outlasts_its_first_ticket(icetow, enter, realm, tmp_path):
    vault = enter()
    (tmp_path / "tickets").unlink()
    login = [
        "--conf=spark.kerberos.principal=brief",
        f"--conf=spark.kerberos.keytab={realm.keytab('brief')}",
    ]
    for command in (["migrate"], ["restore", "--where=true", "--yes"]):
        start = time.monotonic()
        icetow(*command, "db.t", vault.table, "--bwlimit", "200K", *login)
        assert time.monotonic() - start > 2 * BRIEF_SECONDS
        icetow("verify", "db.t", vault.table, *login)


@pytest.mark.parametrize("form", ["WRITABLE", "PROTOBUF"])
def test_a_delegation_token_serves_without_a_ticket(icetow, enter, tmp_path, form):
    vault = enter()
    (tmp_path / "tickets").unlink()
    vault.hdfs.control("write-token", tmp_path / "token", form)
    icetow.env["HADOOP_TOKEN_FILE_LOCATION"] = str(tmp_path / "token")
    icetow("migrate", "db.t", "db.there", "--location", vault.hdfs.uri + vault.folder)
    assert owners(vault) == {"hdfs"}

    (tmp_path / "token").write_bytes((tmp_path / "token").read_bytes()[:40])
    assert "HADOOP_TOKEN_FILE_LOCATION" in icetow("count", "db.there", code=1).err


def test_webhdfs_takes_the_ticket_too(icetow, enter):
    vault = enter("authentication")
    icetow("migrate", "db.t", "db.there", "--location", vault.hdfs.web_uri + vault.folder)
    icetow("verify", "db.t", "db.there")
    assert owners(vault) == {"etl"}


def test_doctor_shows_the_principal_and_the_tickets_end(icetow, enter):
    enter()
    report = icetow.json("doctor", "vault")
    assert [(each["catalog"], each["storage"]) for each in report["catalogs"]] == [("answers",) * 2]
    [ticket] = report["tickets"]
    assert ticket["principal"] == f"etl@{REALM}"
    assert ticket["expires"]


def test_no_ticket_and_an_expired_one_each_say_so(icetow, enter, realm, tmp_path):
    enter()
    realm.kinit("etl", tmp_path / "tickets", "-l", "2s")
    time.sleep(2.1)
    assert "Ticket expired; run `kinit` again" in icetow("ls", "vault", code=1).err
    (tmp_path / "tickets").unlink()
    assert "there is no ticket, so run `kinit`" in icetow("ls", "vault", code=1).err


def test_a_wrong_principal_is_named(icetow, enter, realm):
    vault = enter()
    result = icetow("ls", "vault", conf("hive.metastore.kerberos.principal", "hms/_HOST"), code=1)
    assert f"hms/{HOST}" in result.err
    assert "check the server's principal" in result.err

    wrong = conf("dfs.namenode.kerberos.principal", "nn/_HOST")
    result = icetow("scan", f"{vault.hdfs.uri}/f.parquet", wrong, code=1)
    assert f"is hdfs/{HOST}, but dfs.namenode.kerberos.principal gives nn/{HOST}" in result.err
    pattern = conf("dfs.namenode.kerberos.principal.pattern", "hdfs/*")
    icetow("migrate", "db.t", vault.table, wrong, pattern)

    login = [
        "--conf=spark.kerberos.principal=audit",
        f"--conf=spark.kerberos.keytab={realm.keytab('etl')}",
    ]
    assert "check spark.kerberos.principal" in icetow("ls", "vault", *login, code=1).err


def test_a_wrong_clock_is_named(icetow, enter):
    enter()
    install_packages("faketime")
    command = ["faketime", "-f", "+1h", *icetow.command("ls", "vault")]
    env = {**icetow.env, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert "set this machine's clock" in result.stderr


@pytest.mark.parametrize("key", ["hadoop.rpc.protection", "dfs.data.transfer.protection"])
def test_less_protection_than_was_asked_for_is_refused(icetow, enter, key):
    vault = enter("authentication")
    command = ["migrate", "db.t", "db.there", "--location", vault.hdfs.uri + vault.folder]
    assert "does not offer privacy" in icetow(*command, conf(key, "privacy"), code=1).err
    assert vault.hdfs.files(vault.folder) == []


def test_secured_servers_tell_a_client_without_the_settings(icetow, enter):
    vault = enter()
    del icetow.env["HADOOP_CONF_DIR"]
    assert "hive.metastore.sasl.enabled" in icetow("ls", "vault", code=1).err
    assert "requires Kerberos" in icetow("scan", f"{vault.hdfs.uri}/f.parquet", code=1).err
