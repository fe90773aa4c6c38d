import datetime
import decimal
import json

import pytest

from support.lake import fingerprint, local_path

COLUMNS = (
    "id bigint NOT NULL COMMENT 'the key', ts timestamp, wall timestamp_ntz, price decimal(9,2), "
    "tags array<string>, `odd name` map<string, struct<x: int, y: double>>, name string"
)
PARTITIONING = "days(ts), bucket(4, id), truncate(2, name)"


@pytest.mark.parametrize("kind", ["sql", "hadoop"])
def test_the_table_equals_sparks_and_spark_can_use_it(icetow, new_lake, kind):
    lake = new_lake(kind, default=True)
    icetow("create", "db.ours", "--schema", COLUMNS, "--partition-by", PARTITIONING)
    lake.spark(f"CREATE TABLE db.theirs ({COLUMNS}) PARTITIONED BY ({PARTITIONING})")
    ours, theirs = lake.table("db.ours"), lake.table("db.theirs")
    assert ours.schema().model_dump() == theirs.schema().model_dump()
    assert ours.spec() == theirs.spec()
    for field in ("format_version", "last_column_id", "last_partition_id", "sort_orders"):
        assert getattr(ours.metadata, field) == getattr(theirs.metadata, field)

    lake.spark(
        "INSERT INTO db.ours VALUES "
        "(1, TIMESTAMP '2026-08-18 09:00:00', NULL, 1.5, array('a'), NULL, 'abc')"
    )
    expected = [(1, datetime.datetime(2026, 8, 18, 9), decimal.Decimal("1.50"))]
    assert lake.old_spark("SELECT id, ts, price FROM db.ours WHERE name = 'abc'") == expected


@pytest.mark.parametrize("version", [1, 2])
def test_pyiceberg_appends_to_a_new_table(icetow, lake, tmp_path, version):
    options = ["--location", tmp_path / "there/", "--property", "a=b=c", "--partition-by", "dt"]
    icetow(
        "create", "db.t", "--schema", "id long, dt string", "--format-version", version, *options
    )
    lake.append("db.t", {"id": [1, 2], "dt": ["x", "y"]})
    table = lake.table("db.t")
    assert (table.format_version, table.properties["a"]) == (version, "b=c")
    assert lake.folder("db.t") == tmp_path / "there"
    assert lake.rows("db.t", row_filter="dt = 'y'") == [(2, "y")]


def test_with_no_settings_tables_go_in_the_local_catalog(icetow):
    report = icetow.json("create", "db.t", "--schema", "id int")
    assert report["table"] == "local.db.t" and str(icetow.home) in report["location"]
    assert [row["name"] for row in icetow.json("ls", "-r")] == ["local", "local.db", "local.db.t"]


def test_like_keeps_the_layout_but_not_the_paths(icetow, lake, tmp_path):
    lake.spark(
        "CREATE TABLE db.a (gone int, id bigint, ts timestamp) PARTITIONED BY (gone, months(ts)) "
        f"TBLPROPERTIES ('format-version'=1, 'k'='v', 'write.data.path'='{tmp_path}/data', "
        "'gc.enabled'='false')",
        "ALTER TABLE db.a DROP PARTITION FIELD gone",
        "ALTER TABLE db.a ADD COLUMN name string",
        "ALTER TABLE db.a WRITE ORDERED BY id DESC",
    )
    icetow("create", "db.b", "--like", "db.a")
    a, b = lake.table("db.a"), lake.table("db.b")
    assert b.schema().fields == a.schema().fields
    assert [(f.name, f.field_id) for f in b.spec().fields] == [("ts_month", 1000)]
    assert (b.sort_order(), b.format_version) == (a.sort_order(), 1)
    assert b.metadata.table_uuid != a.metadata.table_uuid and b.location() != a.location()
    assert b.properties["k"] == "v" and not {"write.data.path", "gc.enabled"} & set(b.properties)
    lake.spark("INSERT INTO db.b VALUES (1, 2, TIMESTAMP '2026-08-18', 'x')")
    assert lake.data_files("db.b")[0].is_relative_to(lake.folder("db.b"))


@pytest.mark.parametrize(("version", "initial_default"), [(2, None), (3, 7)])
def test_like_keeps_initial_defaults_only_where_they_are_legal(
    icetow, lake, version, initial_default
):
    file = local_path(lake.create("db.a", {"point": [[{"x": 1}]]}).metadata_location)
    metadata = json.loads(file.read_text())
    metadata["schemas"][0]["fields"][0]["type"]["element"]["fields"][0]["initial-default"] = 7
    file.write_text(json.dumps(metadata))
    icetow("create", "db.b", "--like", "db.a", "--format-version", version)
    assert lake.table("db.b").schema().find_field(3).initial_default == initial_default


def test_catalog_defaults_and_overrides_apply(icetow, lake):
    settings = ["table-default.a=1", "table-default.b=1", "table-override.c=3"]
    flags = [f"--conf=spark.sql.catalog.{lake.name}.{each}" for each in settings]
    flags += ["--property=b=2", "--property=c=2", "--property=format-version=1"]
    icetow("create", "db.t", "--schema", "id int", *flags)
    table = lake.table("db.t")
    assert [table.properties.get(key) for key in ("a", "b", "c")] == ["1", "2", "3"]
    assert table.format_version == 1 and "format-version" not in table.properties


def test_an_existing_table_is_left_alone(icetow, lake):
    lake.create("db.t", {"id": [1]})
    before = fingerprint(lake.warehouse)
    assert "exists already" in icetow("create", "db.t", "--schema", "x int", code=1).err
    assert not icetow.json("create", "db.t", "--schema", "x int", "--if-not-exists")["created"]
    assert fingerprint(lake.warehouse) == before


def test_another_tables_location_is_refused(icetow, lake):
    location = lake.create("db.a", {"id": [1]}).location()
    result = icetow("create", "db.b", "--schema", "id int", "--location", location + "/", code=1)
    assert "belongs to the table db.a" in result.err
    assert not lake.catalog.table_exists("db.b")


def test_a_dry_run_creates_nothing(icetow, lake):
    assert "Will create" in icetow("create", "db.t", "--schema", "id int", "--dry-run").out
    assert lake.catalog.list_namespaces() == [] and not fingerprint(lake.warehouse)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "either --schema"),
        (["--schema", "id bigintt"], "bigintt"),
        (["--schema", "id int, ID long"], "ID"),
        (["--schema", "id int", "--partition-by", "days(id)"], "id"),
        (["--schema", "id int", "--partition-by", "absent"], "absent"),
        (["--schema", "id int", "--property", "bare"], "KEY=VALUE"),
        (["--schema", "t timestamp_ns"], "--format-version 3"),
    ],
)
def test_a_bad_design_is_refused(icetow, lake, options, message):
    assert message in icetow("create", "db.t", *options, code=2).err
    assert not fingerprint(lake.warehouse)


def test_a_hadoop_catalog_takes_no_other_location(icetow, new_lake, tmp_path):
    lake = new_lake("hadoop")
    options = ["--schema", "id int", "--location", tmp_path / "elsewhere"]
    assert "only at" in icetow("create", lake / "db.t", *options, code=2).err
