"""What every kind of catalog must do."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

KINDS = ["sql", "hadoop", "postgres", "glue", "rest", "hive"]
WITH_POINTERS = ["sql", "postgres", "glue", "hive"]


@pytest.fixture(params=KINDS)
def site(request, new_site):
    return new_site(request.param)


def listed(icetow, name):
    lines = icetow("ls", name, "--format", "jsonl").out.splitlines()
    return [json.loads(line)["name"].rpartition(".")[2] for line in lines]


def test_spark_and_icetow_take_turns_on_one_table(icetow, site):
    name = site.new_table([1])
    site.spark(f"INSERT INTO {name} VALUES (2)")
    site.load(name, [3])
    assert site.spark(f"SELECT * FROM {name} ORDER BY id") == [(1,), (2,), (3,)]
    assert site.ids(name) == [1, 2, 3]

    site.spark(f"CREATE TABLE {site.db}.theirs USING iceberg AS SELECT 7L AS id")
    assert icetow("count", site / f"{site.db}.theirs").out == "1\n"


def test_namespaces_and_tables_are_listed_in_order(icetow, site):
    for table in ["b", "a_2", "a"]:
        icetow("create", site / f"{site.db}.{table}", "--schema", "id int")
    assert site.db in listed(icetow, site.name)
    assert listed(icetow, site / site.db) == ["a", "a_2", "b"]


def test_what_is_missing_exits_with_4_and_is_named(icetow, site):
    assert site.db in icetow("count", site / f"{site.db}.t", code=4).err
    assert site.db in icetow("ls", site / site.db, code=4).err
    site.new_table([])
    assert "absent" in icetow("count", site / f"{site.db}.absent", code=4).err


def test_a_taken_name_is_refused_and_its_table_kept(icetow, site):
    name = site.new_table([1])
    icetow("create", site / name, "--schema", "other string", code=1)
    assert site.ids(name) == [1]


def test_only_one_of_several_creators_wins(icetow, site):
    name = f"{site.db}.contested"

    def create(column):
        return icetow("create", site / name, "--schema", f"{column} int", code=None).code

    columns = ["a", "b", "c", "d"]
    codes = dict(zip(columns, ThreadPoolExecutor(4).map(create, columns), strict=True))
    winners = [column for column, code in codes.items() if code == 0]
    assert winners == site.table(name).schema().column_names


def test_concurrent_writers_lose_no_commit(site):
    name = site.new_table([], "--property", "commit.retry.num-retries=30")
    list(ThreadPoolExecutor(6).map(lambda each: site.load(name, [each]), range(6)))
    assert site.ids(name) == list(range(6))


def test_a_rollback_moves_the_table_back(icetow, site):
    name = site.new_table([1])
    first = site.table(name).current_snapshot().snapshot_id
    site.load(name, [2])
    icetow("rollback", site / name, "--snapshot", first, "--yes")
    assert site.ids(name) == [1]


def test_a_migration_arrives_and_then_catches_up(icetow, lake, site):
    lake.create("db.t", {"id": [1]})
    name = f"{site.db}.copy"
    icetow("migrate", "db.t", site / name)
    lake.append("db.t", {"id": [2]})
    lake.append("db.t", {"id": [3]})
    icetow("migrate", "db.t", site / name)
    icetow("migrate", "db.t", site / name)

    source, copy = lake.table("db.t").metadata, site.table(name).metadata
    assert site.ids(name) == [1, 2, 3]
    assert copy.table_uuid == source.table_uuid
    assert {s.snapshot_id for s in copy.snapshots} == {s.snapshot_id for s in source.snapshots}

    site.load(name, [4])
    lake.append("db.t", {"id": [5]})
    icetow("migrate", "db.t", site / name, code=1)
    assert site.ids(name) == [1, 2, 3, 4]


def test_a_dropped_table_keeps_its_files_and_can_be_registered_again(icetow, site):
    name = site.new_table([1])
    table = site.table(name)
    icetow("sql", "-e", f"DROP NAMESPACE {site / site.db}", code=1)
    icetow("sql", "-e", f"DROP TABLE {site / name}")
    icetow("count", site / name, code=4)
    assert listed(icetow, site / site.db) == []

    kept = table.metadata_location
    if site.kind == "hadoop":
        (kept,) = site.warehouse.rglob("dropped-*")
    icetow("register", site / name, kept)
    assert site.ids(name) == [1]


def test_an_empty_namespace_comes_and_goes(icetow, site):
    icetow("sql", "-e", f"CREATE NAMESPACE {site / site.db}")
    icetow("sql", "-e", f"CREATE NAMESPACE {site / site.db}", code=1)
    assert listed(icetow, site / site.db) == []
    icetow("sql", "-e", f"DROP NAMESPACE {site / site.db}")
    assert site.db not in listed(icetow, site.name)


@pytest.mark.parametrize("site", ["sql", "hadoop", "postgres", "rest"], indirect=True)
def test_namespaces_nest_and_names_stay_text(icetow, site):
    table = 'it\'s 100% "é"; --'
    icetow("create", f"{site / site.db}.inner.`{table}`", "--schema", "id int")
    assert listed(icetow, site / site.db) == ["inner"]
    assert icetow("count", f"{site / site.db}.inner.`{table}`").out == "0\n"


@pytest.mark.parametrize("site", ["sql", "hadoop"], indirect=True)
@pytest.mark.parametrize("name", ["db.`..`", "db.`../../x`", "`../x`.t"])
def test_a_name_cannot_lead_out_of_the_warehouse(icetow, site, name):
    icetow("create", site / name, "--schema", "id int", code=2)
    assert list(site.warehouse.parent.parent.rglob("*.json")) == []


@pytest.mark.parametrize("site", WITH_POINTERS, indirect=True)
def test_a_pointer_to_a_lost_file_can_be_replaced(icetow, site):
    name = site.new_table([1])
    earlier = site.table(name).metadata_location
    site.load(name, [2])
    table = site.table(name)
    table.io.delete(table.metadata_location)
    assert table.metadata_location in icetow("count", site / name, code=1).err
    icetow("register", site / name, earlier, "--replace", "--yes")
    assert site.ids(name) == [1]


@pytest.mark.parametrize("site", ["sql", "hadoop"], indirect=True)
def test_metadata_is_compressed_and_thinned_as_the_table_asks(site):
    properties = [
        "write.metadata.compression-codec=gzip",
        "write.metadata.delete-after-commit.enabled=true",
        "write.metadata.previous-versions-max=1",
    ]
    name = site.new_table([1], *(f"--property={each}" for each in properties))
    site.load(name, [2])
    site.load(name, [3])
    files = list(site.warehouse.rglob("*.metadata.json"))
    assert len(files) == 2
    assert all(f.name.endswith(".gz.metadata.json") and f.read_bytes()[0] == 0x1F for f in files)
    assert site.spark(f"SELECT count(*) FROM {name}") == [(3,)]


def test_thinning_spares_logged_files_outside_the_metadata_folder(new_site, tmp_path):
    site = new_site("hadoop")
    properties = ["delete-after-commit.enabled=true", "previous-versions-max=1"]
    name = site.new_table([1], *(f"--property=write.metadata.{each}" for each in properties))
    (current,) = site.warehouse.rglob("v2.metadata.json")
    foreign = tmp_path / "v1.metadata.json"
    foreign.write_text("another table's")
    metadata = json.loads(current.read_text())
    metadata["metadata-log"][0]["metadata-file"] = f"file://{foreign}"
    current.write_text(json.dumps(metadata))
    site.load(name, [2])
    assert foreign.exists()


@pytest.mark.parametrize("hint", [None, "1", "99", "", "junk"])
def test_a_hadoop_table_outlives_a_bad_version_hint(icetow, new_site, hint):
    site = new_site("hadoop")
    name = site.new_table([1])
    (path,) = site.warehouse.rglob("version-hint.text")
    path.unlink() if hint is None else path.write_text(hint)
    site.load(name, [2])
    assert site.ids(name) == [1, 2] and path.read_text() == "3"


def test_the_older_jdbc_schema_is_used_as_it_is(icetow, new_site):
    import sqlite3

    site = new_site("sql")
    site.spark(f"CREATE NAMESPACE {site.db}")
    site.configure({"uri": site.spark_properties["uri"], "type": "jdbc"})
    name = site.new_table([1])
    assert site.spark(f"SELECT * FROM {name}") == [(1,)]
    columns = sqlite3.connect(site.database).execute("SELECT * FROM iceberg_tables").description
    assert "iceberg_type" not in [column[0] for column in columns]


def test_a_view_is_neither_listed_nor_replaced(icetow, new_site):
    import sqlite3

    site = new_site("sql")
    name = site.new_table([])
    with sqlite3.connect(site.database) as database:
        database.execute("UPDATE iceberg_tables SET iceberg_type = 'VIEW'")
    assert listed(icetow, site / site.db) == []
    assert "view" in icetow("create", site / name, "--schema", "id int", code=1).err


def test_postgres_takes_jdbc_settings_and_hides_a_wrong_password(icetow, new_site, postgres):
    site = new_site("postgres")
    site.configure(site.spark_properties)
    assert site.ids(site.new_table([1])) == [1]

    for password in ["hunter2", "hun@ter2", "hun/ter2", "hunter2%zz"]:
        site.configure({"uri": site.properties["uri"].replace(postgres.password, password)})
        failure = icetow("ls", site.name, code=None)
        assert failure.code in (1, 2) and "uri" in failure.err
        assert "ter2" not in failure.err + icetow("doctor", site.name, code=1).out
