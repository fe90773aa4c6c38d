"""Tables whose paths, properties and names try to reach beyond them. All stays in tmp_path, and on
servers that the tests start."""

import json
import os
import shlex
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.kerberos import HOST, REALM, Realm
from support.lake import fingerprint
from support.manifests import current_list, edit_avro, edit_metadata, metadata_file, records
from support.upkeep import backdate, plant

EXPIRE = ["expire", "db.t", "--older-than", "0s", "--yes"]
PURGE = ["sql", "-e", "DROP TABLE db.t PURGE"]
INSERT = ["sql", "-e", "INSERT INTO db.t VALUES (3, 'a')"]


def sql(icetow, script, **options):
    return icetow("sql", "-e", script, **options)


@pytest.fixture
def home(icetow, lake):
    """The folder of db.t, which has two files in data/day=a."""
    sql(
        icetow,
        "CREATE TABLE db.t (id INT, day STRING) USING iceberg PARTITIONED BY (day);"
        "INSERT INTO db.t VALUES (1, 'a'); INSERT INTO db.t VALUES (2, 'a')",
    )
    return lake.warehouse / "db/t"


@pytest.fixture
def outside(tmp_path):
    return plant(tmp_path / "outside/precious").parent


def link_out(path, outside):
    """Moves a file or folder out, and leaves a link to it."""
    moved = path.rename(outside / path.name)
    path.symlink_to(moved)
    return moved


def add_statistics(lake, path):
    def add(metadata):
        oldest = min(metadata["snapshots"], key=lambda each: each["sequence-number"])
        metadata["partition-statistics"] = [
            {
                "snapshot-id": oldest["snapshot-id"],
                "statistics-path": path,
                "file-size-in-bytes": 5,
            }
        ]

    edit_metadata(lake, "db.t", add)


def edit_newest_file(lake, **changes):
    manifest = records(current_list(lake, "db.t"))[0]["manifest_path"]
    edit_avro(manifest, lambda _, entries: entries[0]["data_file"].update(changes))


# Deleting

ROUTES = {
    "absolute": "file://{outside}/precious",
    "climbing": "file://{home}/data/../../../../../outside/precious",
    "encoded": "file://{home}/data/%2e%2e/%2e%2e%2f..%2f..%2f..%2foutside/precious",
    "linked folder": "file://{home}/link/precious",
    "linked file": "file://{home}/shortcut",
    "relative": "{relative}/precious",
    "sibling": "file://{home}_2/precious",
}


@pytest.mark.parametrize("command", [EXPIRE, PURGE], ids=["expire", "purge"])
@pytest.mark.parametrize("route", ROUTES)
def test_a_recorded_path_gets_nothing_outside_deleted(icetow, lake, home, outside, command, route):
    relative = home.relative_to("/")
    victims = [outside / "precious", plant(outside / relative / "precious")]
    victims.append(plant(home.with_name("t_2") / "precious"))
    (home / "link").symlink_to(outside)
    (home / "shortcut").symlink_to(victims[0])
    path = ROUTES[route].format(home=home, outside=outside, relative=relative)
    add_statistics(lake, path)
    if command is PURGE:
        edit_newest_file(lake, file_path=path)
    lists = len(list(home.glob("metadata/snap-*")))
    icetow(*command, cwd=outside)
    assert len(list(home.glob("metadata/snap-*"))) < lists
    assert all(victim.exists() for victim in victims)


def test_expiry_leaves_files_behind_a_link(icetow, home, outside):
    sql(icetow, "DELETE FROM db.t")
    moved = link_out(home / "data/day=a", outside)
    assert "Left alone: 2 files outside" in icetow(*EXPIRE).out
    assert len(list(moved.iterdir())) == 2


def test_links_within_a_table_and_above_it_are_followed(icetow, lake, home, outside):
    link_out(lake.warehouse, outside)
    moved = (home / "data/day=a").rename(home / "other")
    (home / "data/day=a").symlink_to("../other")
    icetow(*INSERT)
    assert len(list(moved.iterdir())) == 3
    sql(icetow, "DELETE FROM db.t")
    icetow(*EXPIRE)
    assert not list(moved.iterdir())


@pytest.mark.parametrize("below", ["link", "link/deeper"])
def test_orphans_does_not_start_behind_a_link(icetow, home, outside, below):
    plant(outside / "deeper/precious")
    (home / "link").symlink_to(outside)
    before = fingerprint(outside)
    icetow("orphans", "db.t", "--yes")
    refused = icetow("orphans", "db.t", "--location", home / below, "--yes", code=1)
    assert "outside the locations" in refused.err
    assert fingerprint(outside) == before


def test_the_metadata_log_gets_only_the_tables_own_metadata_deleted(icetow, lake, home, outside):
    name, relative = "00001-x.metadata.json", home.relative_to("/") / "metadata"
    victims = [plant(outside / name), plant(outside / relative / name), plant(home / "metadata/a")]
    (home / "metadata/link").symlink_to(outside)
    own = metadata_file(lake, "db.t")
    paths = [f"{outside}/{name}", f"{home}/metadata/link/{name}", f"{relative}/{name}"]
    paths += [f"{home}/metadata/{os.path.relpath(victims[0], home / 'metadata')}", str(victims[2])]

    def log(metadata):
        metadata["metadata-log"] += [{"timestamp-ms": 1, "metadata-file": each} for each in paths]
        metadata["properties"]["write.metadata.delete-after-commit.enabled"] = "true"
        metadata["properties"]["write.metadata.previous-versions-max"] = "1"

    edit_metadata(lake, "db.t", log)
    icetow(*INSERT, cwd=outside)
    assert min(home.glob("metadata/0000?-*-*.json")) == own
    assert all(victim.exists() for victim in victims)


@pytest.mark.parametrize("command", [EXPIRE, PURGE, ["orphans", "db.t", "--yes"]], ids=str)
def test_a_copied_warehouse_does_not_delete_the_originals_files(icetow, new_lake, command):
    original, copy = new_lake("hadoop"), new_lake("hadoop", default=True)
    table = original / "db.t"
    sql(icetow, f"CREATE TABLE {table} USING iceberg AS SELECT 1 AS id; DELETE FROM {table}")
    plant(original.warehouse / "db/t/data/stray")
    shutil.copytree(original.warehouse, copy.warehouse, dirs_exist_ok=True)
    backdate(original.warehouse)
    before = fingerprint(original.warehouse)
    assert "away from its location" in icetow(*command, code=1).err
    assert fingerprint(original.warehouse) == before


# Writing

WRITERS = {
    "insert": INSERT,
    "compact": ["compact", "db.t", "--yes"],
    "sync": ["sync", "db.source", "db.t", "--yes"],
    "alter": ["sql", "-e", "ALTER TABLE db.t SET TBLPROPERTIES (a = 1)"],
}


@pytest.mark.parametrize(
    ("writer", "linked"),
    [(writer, "metadata") for writer in WRITERS]
    + [(writer, "data/day=a") for writer in ["insert", "compact", "sync"]],
)
def test_nothing_is_written_through_a_link(icetow, lake, home, outside, writer, linked):
    icetow("sync", "db.t", "db.source")
    link_out(home / linked, outside)
    before = fingerprint(outside), fingerprint(home)
    assert "link" in icetow(*WRITERS[writer], code=1).err
    assert (fingerprint(outside), fingerprint(home)) == before
    assert lake.rows("db.t") == [(1, "a"), (2, "a")]


def test_a_path_property_makes_a_linked_folder_the_tables_own(icetow, lake, home, outside):
    data = link_out(home / "data", outside)
    link_out(home / "metadata", outside)
    sql(
        icetow,
        f"ALTER TABLE db.t SET TBLPROPERTIES ('write.data.path' = '{home}/data',"
        f" 'write.metadata.path' = '{home}/metadata'); INSERT OVERWRITE db.t VALUES (3, 'a')",
    )
    icetow(*EXPIRE)
    assert list(data.glob("*/*")) == [path.resolve() for path in lake.data_files("db.t")]


@pytest.mark.parametrize("hashed", ["false", "true"])
def test_partition_names_and_values_stay_one_folder_each(icetow, lake, tmp_path, hashed):
    values = ["..", "../../../x", "/", "%2e%2e%2f", ".", "a\\\\..\\\\b", "../" * 400]
    sql(
        icetow,
        "CREATE TABLE db.t (`../..` STRING) USING iceberg PARTITIONED BY (`../..`)"
        f" TBLPROPERTIES ('write.object-storage.enabled' = {hashed});"
        "INSERT INTO db.t VALUES " + ",".join(f"('{value}')" for value in values),
    )
    files = list(tmp_path.rglob("*.parquet"))
    assert len(files) == len(values)
    assert all(path.is_relative_to(lake.warehouse / "db/t/data") for path in files)
    assert all(path.parent.name.startswith("..%2F..=") for path in files)


@pytest.mark.parametrize("kind", ["sql", "hadoop"])
def test_a_name_is_no_path(icetow, new_lake, tmp_path, kind):
    new_lake(kind, default=True)
    for name in "db.`..`", "db.`../../../x`", "`..`.t", "`../x`.t", f"`{tmp_path}/x`.t", "db.`.`":
        sql(icetow, f"CREATE TABLE {name} (id INT) USING iceberg", code=None)
        icetow("create", name, "--schema", "id int", code=None)
    assert not list(tmp_path.rglob("*.metadata.json"))


def test_a_location_without_a_scheme_is_on_its_metadatas_store(icetow, lake, s3_server, tmp_path):
    folder = f"s3://{s3_server.bucket}{tmp_path}/t"
    icetow.env.update(s3_server.variables)
    icetow("create", "db.t", "--schema", "id int", "--location", folder)
    [file] = [f"{folder}/{name}" for name in s3_server.sizes(folder)]
    metadata = json.loads(s3_server.read(file)) | {"location": f"{tmp_path}/t"}
    s3_server.write(file, json.dumps(metadata))
    sql(icetow, "INSERT INTO db.t VALUES (1)")
    assert not (tmp_path / "t").exists()
    assert icetow("count", "db.t").out == "1\n"


# Migrating


@pytest.mark.parametrize("route", ["absolute", "climbing", "linked folder", "linked file"])
def test_migrate_copies_no_file_from_outside_the_source(icetow, lake, home, outside, route):
    (outside / "precious").write_text("ORC..")
    (home / "link").symlink_to(outside)
    (home / "shortcut").symlink_to(outside / "precious")
    path = ROUTES[route].format(home=home, outside=outside)
    edit_newest_file(lake, file_path=path, file_format="ORC", file_size_in_bytes=5)
    assert "--map" in icetow("migrate", "db.t", "db.u", code=1).err
    assert not (lake.warehouse / "db/u").exists()


@pytest.mark.parametrize("named_as", ["data", "statistics"])
def test_migrate_copies_only_table_files(icetow, lake, home, named_as):
    secret = plant(home / ".ssh/key")
    if named_as == "data":
        edit_newest_file(lake, file_path=str(secret), file_format="AVRO", file_size_in_bytes=5)
    else:
        add_statistics(lake, str(secret))
    assert "not an Avro, ORC" in icetow("migrate", "db.t", "db.u", code=1).err
    assert not (lake.warehouse / "db/u/.ssh/key").exists()


def test_migrate_follows_a_link_that_the_user_names(icetow, lake, home, outside):
    link_out(home / "data", outside)
    icetow("migrate", "db.t", "db.u", "--map", f"{home}/data={lake.warehouse}/db/u/data")
    assert lake.rows("db.u") == [(1, "a"), (2, "a")]


def test_migrate_writes_through_no_link_in_the_target(icetow, lake, home, outside):
    icetow("migrate", "db.t", "db.u")
    sql(icetow, "INSERT INTO db.t VALUES (3, 'b')")
    (lake.warehouse / "db/u/data/day=b").symlink_to(outside)
    assert "link" in icetow("migrate", "db.t", "db.u", code=1).err
    assert [path.name for path in outside.iterdir()] == ["precious"]


def test_a_copy_cannot_steer_its_way_back(icetow, lake, home, outside):
    icetow("migrate", "db.t", "db.u")
    rules = json.dumps({str(outside): f"file://{lake.warehouse}/db/u/data/day=b"})
    sql(icetow, "INSERT INTO db.u VALUES (3, 'b')")
    edit_metadata(
        lake, "db.u", lambda each: each["properties"].update({"icetow.migrated-maps": rules})
    )
    assert "--map" in icetow("migrate", "db.u", "db.t", code=1).err
    assert [path.name for path in outside.iterdir()] == ["precious"]


# Credentials


@contextmanager
def recorder(status, headers=None):
    """An HTTP server that gives one answer. Yields its address and the requests that it got."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            requests.append(self)
            self.send_response(status)
            for item in {**(headers or {}), "Content-Length": "0"}.items():
                self.send_header(*item)
            self.end_headers()

        do_GET = do_HEAD = do_PUT = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def use_store(icetow, address):
    icetow.env.update(
        AWS_ENDPOINT_URL=f"http://{address}", AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="key"
    )


@pytest.mark.parametrize("status", [301, 307, 403])
def test_neither_a_property_nor_a_redirect_moves_s3_requests(icetow, lake, home, status):
    with recorder(403) as (other, stolen):
        moved = {"Location": f"http://{other}/b", "x-amz-bucket-region": f"@{other}/"}
        keys = ["s3.endpoint", "fs.s3a.endpoint", "s3.proxy-uri", "s3.signer.uri", "sts.endpoint"]
        properties = dict.fromkeys(keys, f"http://{other}") | {"write.data.path": "s3://b/data"}
        edit_metadata(lake, "db.t", lambda each: each["properties"].update(properties))
        edit_newest_file(lake, file_path="s3://b/data/x.parquet")
        with recorder(status, moved) as (store, received):
            use_store(icetow, store)
            icetow("scan", "db.t", code=1)
            icetow(*INSERT, code=1)
    assert {"GET", "PUT"} <= {request.command for request in received}
    assert not stolen


def test_a_recorded_bucket_or_key_changes_no_host_or_header(icetow, lake, home):
    with recorder(403) as (other, stolen), recorder(403) as (store, received):
        use_store(icetow, store)
        buckets = [other, f"x@{other}", f"{other}#", "b#", "b?", "b\\", "b\r\nX-Own= 1"]
        for path in [f"{each}/k" for each in buckets] + ["b/k HTTP/1.1\r\nX-Own: 1\r\n?acl#"]:
            edit_newest_file(lake, file_path=f"s3://{path}")
            assert icetow("scan", "db.t", code=None).code
    assert len(received) >= 5 and not stolen
    for request in received:
        assert request.headers["Host"] == store and "X-Own" not in request.headers
        assert not set(request.path) & set("?#\\")


@pytest.mark.full
def test_a_recorded_host_gets_no_ticket_for_another(icetow, lake, home, tmp_path):
    with Realm(tmp_path / "realm").running() as realm, recorder(403) as (address, received):
        icetow.env.update(realm.write_client_files(tmp_path / "conf", "privacy"))
        icetow.env["KRB5CCNAME"] = str(tmp_path / "tickets")
        realm.kinit("etl", tmp_path / "tickets")
        principal = f"--conf=spark.hadoop.dfs.web.authentication.kerberos.principal=HTTP/{HOST}"
        # The same server, by a name that is not the principal's.
        address = address.replace("127.0.0.1", "127.1")
        edit_newest_file(lake, file_path=f"webhdfs://{address}/x.parquet")
        setting = "spark.kerberos.access.hadoopFileSystems"
        assert setting in icetow("scan", "db.t", f"{principal}@{REALM}", code=1).err
        assert not received
        icetow("scan", "db.t", principal, f"--conf={setting}=webhdfs://{address}", code=1)
        assert received[0].headers["Authorization"].startswith("Negotiate ")


# Names

NAME = "t'); DROP TABLE iceberg_tables; -- $(touch made) \"%s%n_\\"


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.full)])
def test_names_stay_text_in_catalogs_and_undo_commands(icetow, lake, request, kind):
    if kind == "postgres":
        server = request.getfixturevalue("postgres")
        uri = server.uri(server.new_database())
        icetow.add_catalog(lake.name, {**lake.properties, "uri": uri}, default=True)
    table = f"`{NAME}`.`{NAME}`"
    (icetow.home / "a.csv").write_text("id\n1\n")
    for name in "db.t", table:
        icetow("load", name, "a.csv", "--create")
    undo = icetow.json("load", table, "a.csv")["undo"]
    subprocess.run(["bash", "-c", f"{undo} --yes"], env=icetow.env, cwd=icetow.home, check=True)
    assert not (icetow.home / "made").exists()
    assert [icetow("count", name).out for name in ("db.t", table)] == ["1\n", "1\n"]
    assert len(icetow.json("ls", f"`{NAME}`")) == 1
    icetow("ls", "`%`", code=4)


def test_a_tables_text_cannot_drive_a_terminal(icetow, lake, home):
    text = "\x1b]0;title\x07\x9b2J\r\u202e"

    def poison(metadata):
        metadata["properties"][text] = text
        metadata["schemas"][0]["fields"][0].update(name=text, doc=text)
        metadata["partition-specs"][0]["fields"][0]["name"] = text
        metadata["refs"][text] = {**metadata["refs"]["main"], "type": "tag", "max-ref-age-ms": 1}
        metadata["snapshots"][0]["summary"].update({"operation": text, "engine-name": text})
        metadata["metadata-log"][0]["metadata-file"] = f"{home}/metadata/{text}"

    edit_newest_file(lake, file_path=f"{home}/{text}", partition={"day": text})
    edit_metadata(lake, "db.t", poison)
    plant(home / f"stray{text}")
    commands = ["describe", "snapshots", "history", "partitions", "files", "scan", "check"]
    commands += ["count --by day", "orphans --dry-run", "expire --dry-run", "compact --yes"]
    commands += ["migrate db.u", "sync db.v", "verify db.t", "describe --json", "check --json"]
    shown = ""
    for verb, *words in map(shlex.split, commands):
        result = icetow(verb, "db.t", *words, code=None)
        assert not set(result.out + result.err) & set("\x1b\x07\x9b\r\u202e"), verb
        shown += result.out + result.err
    assert shown.count("]0;title") >= len(commands)
