"""scan and count: other writers' tables, time travel, formats and damage."""

import csv
import io
import json
import math
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from support.equality import delete_by_equality
from support.lake import local_path


def ids(icetow, *args):
    return sorted(row["id"] for row in icetow.json("scan", *args))


def test_sample_tables_scan_to_their_expected_rows(icetow, samples, tmp_path):
    tables = samples / "tables"
    for sample in csv.DictReader((tables / "expected.tsv").open(), delimiter="\t"):
        path = tables / sample["metadata"]
        result = icetow("scan", path, "--format", "parquet", "-o", tmp_path / "out.parquet")
        assert pyarrow.parquet.read_table(tmp_path / "out.parquet").num_rows == int(sample["rows"])
        assert icetow("count", path).out == sample["rows"] + "\n"
        assert ("its manifest records" in result.err) == ("stale" in sample["what"]), path


def test_a_sample_scans_to_what_arrow_reads_from_its_files(icetow, samples, tmp_path):
    table = samples / "tables/lineitem/metadata/v2.metadata.json"
    icetow("scan", table, "--format", "parquet", "-o", tmp_path / "out.parquet")
    (file,) = icetow.json("files", table)
    expected = pyarrow.parquet.read_table(local_path(file["path"]))
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pydict() == expected.to_pydict()


def test_columns_that_files_lack_take_their_initial_defaults(icetow, samples):
    (table,) = (samples / "tables/column_defaults/metadata").glob("00003-*.json")
    rows = icetow.json("scan", table, "--where", "col_integer = 342342")
    assert [(row["col_string"], row["col_date"]) for row in rows] == [("HELLO", "2003-10-20")] * 2


def test_files_without_field_ids_are_read_by_the_name_mapping(icetow, lake, tmp_path):
    table = lake.create("db.t", pyarrow.schema({"id": "int64", "s": "string"}).empty_table())
    pyarrow.parquet.write_table(pyarrow.table({"s": ["a"], "id": [7]}), tmp_path / "old.parquet")
    table.add_files([f"file://{tmp_path}/old.parquet"])
    with table.update_schema() as schema:
        schema.rename_column("s", "name")
    assert icetow.json("scan", "db.t", "--where", "name = 'a'") == [{"id": 7, "name": "a"}]


def test_nan_is_not_pruned_by_bounds(icetow, lake):
    lake.create("db.t", {"id": [1, 2], "d": [3.0, math.nan]})
    lake.append("db.t", {"id": [3, 4], "d": [-0.0, None]})
    for where, expected in {
        "d != 3": [2, 3],
        "d > 1e300": [2],
        "d = 3": [1],
        "d = 0": [3],
        "d < 0": [],
        "NOT d <= 3": [2],
    }.items():
        assert ids(icetow, "db.t", "--where", where) == expected, where
        assert icetow("count", "db.t", "--where", where).out == f"{len(expected)}\n", where


def rewrite_avro(path, change):
    """`change` edits the schema and the records in place."""
    import fastavro

    with path.open("rb") as file:
        reader = fastavro.reader(file)
        schema, records = json.loads(reader.metadata["avro.schema"]), list(reader)
    change(schema, records)
    keys = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
    with path.open("wb") as file:
        fastavro.writer(file, schema, records, metadata=keys)


def test_days_stored_as_ints_or_dates_and_empty_summaries_lose_no_rows(icetow, lake):
    icetow("create", "db.t", "--schema", "id long, ts timestamp", "--partition-by", "days(ts)")
    for number in (1, 2):
        icetow("load", "db.t", "-", input=f"id,ts\n{number},2026-08-18 0{number}:00:00\n")
    table = lake.table("db.t")
    manifest = local_path(table.current_snapshot().manifests(table.io)[0].manifest_path)

    def store_day_as_int(schema, records):
        (file,) = (field["type"] for field in schema["fields"] if field["name"] == "data_file")
        (partition,) = (field["type"] for field in file["fields"] if field["name"] == "partition")
        partition["fields"][0]["type"] = ["null", "int"]
        records[0]["data_file"]["partition"]["ts_day"] = (date(2026, 8, 18) - date(1970, 1, 1)).days

    def blank_summary(_, records):
        records[0]["manifest_length"] = manifest.stat().st_size
        records[1]["partitions"][0].update(lower_bound=None, upper_bound=None)

    rewrite_avro(manifest, store_day_as_int)
    rewrite_avro(local_path(table.current_snapshot().manifest_list), blank_summary)
    assert ids(icetow, "db.t", "--where", "date(ts) = '2026-08-18'") == [1, 2]
    assert icetow.json("count", "db.t", "--by", "days(ts) AS d") == [
        {"d": "2026-08-18", "count": 2}
    ]


def test_a_time_picks_the_latest_log_entry_even_if_the_log_is_skewed(icetow, lake):
    first = lake.create("db.t", {"id": [1]}).current_snapshot().snapshot_id
    second, third = lake.append("db.t", {"id": [2]}), lake.append("db.t", {"id": [3]})
    icetow("rollback", "db.t", "--snapshot", first, "--yes")
    path = local_path(lake.table("db.t").metadata_location)
    metadata = json.loads(path.read_text())
    start = int(datetime(2026, 8, 18, tzinfo=UTC).timestamp() * 1000)
    log = [(first, 0), (second, 20), (third, 15), (first, 30)]
    metadata["snapshot-log"] = [
        {"snapshot-id": snapshot, "timestamp-ms": start + 1000 * seconds}
        for snapshot, seconds in log
    ]
    path.write_text(json.dumps(metadata))

    for seconds, expected in {0: [1], 14: [1], 17: [1, 2, 3], 25: [1, 2], 30: [1]}.items():
        assert ids(icetow, "db.t", "--as-of", f"2026-08-18 00:00:{seconds:02}") == expected
    assert ids(icetow, "db.t", "--as-of", "2026-08-18 09:00:25", "--timezone", "+09:00") == [1, 2]
    icetow("scan", "db.t", "--as-of", "2026-08-17 23:59:59", code=4)


def test_an_old_snapshot_or_tag_has_its_own_schema(icetow, lake):
    table = lake.create("db.t", {"id": [1], "old": ["a"]})
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(first, "audit").create_branch(first, "side").commit()
    with table.update_schema() as schema:
        schema.rename_column("old", "new")
    lake.append("db.t", {"id": [2], "new": ["b"]})

    for at in (["--snapshot", first], ["--ref", "audit"]):
        assert icetow.json("scan", "db.t", *at, "--where", "old = 'a'") == [{"id": 1, "old": "a"}]
    assert icetow.json("scan", "db.t", "--ref", "side") == [{"id": 1, "new": "a"}]
    icetow("count", "db.t", "--ref", "missing", code=4)


def test_rows_keep_their_order_across_row_groups_and_stop_at_the_limit(icetow, tmp_path):
    path = tmp_path / "rows.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"id": range(300_000)}), path, row_group_size=41_000)

    def scan(*args):
        return [
            int(line) for line in icetow("scan", path, "--format", "csv", *args).out.split()[1:]
        ]

    assert scan("--memory", "16M") == list(range(300_000))
    assert scan("--limit", 50_000) == list(range(50_000))
    assert scan("--limit", 3, "--where", "id % 100000 = 99999") == [99_999, 199_999, 299_999]
    assert scan("--limit", 0) == []
    assert icetow("count", path, "--where", "id >= 41000").out == "259000\n"


def test_every_format_holds_the_same_rows(icetow, lake, tmp_path):
    rows = [{"id": 1, "s": 'a,"b"\n\x1b[2J'}, {"id": 2, "s": None}]
    lake.create("db.t", pyarrow.Table.from_pylist(rows))

    lines = icetow("scan", "db.t", "--format", "jsonl").out.splitlines()
    assert [json.loads(line) for line in lines] == rows
    text = io.StringIO(icetow("scan", "db.t", "--format", "csv").out)
    assert list(csv.reader(text)) == [["id", "s"], ["1", rows[0]["s"]], ["2", ""]]
    assert "\x1b" not in icetow("scan", "db.t", "--format", "table").out
    icetow("scan", "db.t", "--format", "parquet", "-o", "out.parquet")
    assert pyarrow.parquet.read_table(icetow.home / "out.parquet").to_pylist() == rows
    assert icetow.json("scan", "out.parquet") == rows
    assert str(tmp_path / "no.parquet") in icetow("scan", tmp_path / "no.parquet", code=1).err


def test_count_opens_no_file_where_manifests_are_exact(icetow, lake):
    days = ["2026-08-18", "2026-08-18", "2026-08-19", None]
    lake.create("db.t", {"id": [1, 2, 3, 4], "dt": days}, partition_by="dt")
    for path in lake.data_files("db.t"):
        path.unlink()

    assert icetow.json("count", "db.t") == {"count": 4}
    assert icetow("count", "db.t", "--where", "dt = DATE '2026-08-18'").out == "2\n"
    assert icetow("count", "db.t", "--where", "id > 9").out == "0\n"
    assert icetow.json("count", "db.t", "--by", "month(dt)") == [
        {"month(dt)": None, "count": 1},
        {"month(dt)": 8, "count": 3},
    ]
    assert ".parquet" in icetow("count", "db.t", "--where", "id = 1", code=1).err


def test_count_groups_as_spark_does(icetow, lake):
    lake.create("db.t", {"d": [0.0, -0.0, math.nan, math.nan, None, 1.0], "count": [1] * 5 + [2]})
    assert icetow("count", "db.t", "--by", "d, count", "--format", "csv").out.split() == [
        "d,count,count_",
        ",1,1",
        "0.0,1,2",
        "1.0,2,1",
        "NaN,1,2",
    ]
    assert icetow.json("count", "db.t", "--by", "d", "--where", "d < 0") == []


def test_many_groups_are_counted_within_the_memory_budget(icetow, tmp_path):
    path = tmp_path / "rows.parquet"
    pyarrow.parquet.write_table(
        pyarrow.table({"id": range(1_000_000)}), path, row_group_size=99_000
    )
    result = icetow("count", path, "--by", "id % 50000", "--format", "csv", "--memory", "16M")
    assert result.out.splitlines()[1:] == [f"{n},20" for n in range(50_000)]
    result = icetow("count", path, "--by", "id % 700000", "--format", "csv", "--memory", "16M")
    assert result.out.splitlines()[1:] == [f"{n},{1 + (n < 300_000)}" for n in range(700_000)]


@pytest.mark.parametrize("damage", ["zeros", "cut", "other rows"])
def test_a_damaged_data_file_is_named_and_leaves_no_export(icetow, lake, damage):
    lake.create("db.t", {"id": [1, 2, 3]})
    (path,) = lake.data_files("db.t")
    if damage == "other rows":
        pyarrow.parquet.write_table(pyarrow.parquet.read_table(path).slice(1), path)
    else:
        path.write_bytes(
            bytes(path.stat().st_size) if damage == "zeros" else path.read_bytes()[:-9]
        )
    assert path.name in icetow("scan", "db.t", "-o", "out.csv", code=1).err
    assert not Path(icetow.home / "out.csv").exists()


@pytest.mark.parametrize("kind", ["orc", "avro"])
def test_rows_of_other_file_formats_are_refused_by_name(icetow, lake, kind):
    lake.spark(
        "CREATE NAMESPACE db",
        f"CREATE TABLE db.t TBLPROPERTIES ('write.format.default' = '{kind}') AS SELECT 1 id",
    )
    assert f"{kind.upper()} format" in icetow("scan", "db.t", code=1).err
    assert icetow("count", "db.t").out == "1\n"


def test_equality_deletes_apply_to_older_rows_only(icetow, lake, spark, tmp_path):
    lake.spark(
        "CREATE NAMESPACE db",
        "CREATE TABLE db.t (id bigint, k int, s string)",
        "INSERT INTO db.t VALUES (1, 1, 'a'), (2, 2, NULL), (3, 2, 'b'), (4, 4, 'c'), (5, 5, 'd')",
    )
    ints = pyarrow.array([1, 2], "int32")
    delete_by_equality(spark, lake, tmp_path / "1.parquet", {"k": ints, "s": ["a", None]})
    lake.spark(
        "ALTER TABLE db.t ALTER COLUMN k TYPE bigint",
        "INSERT INTO db.t VALUES (6, 1, 'a'), (7, 2, NULL), (8, 4, 'e')",
    )
    delete_by_equality(spark, lake, tmp_path / "2.parquet", {"k": [1], "s": ["a"]})
    delete_by_equality(spark, lake, tmp_path / "3.parquet", {"s": ["c"]})

    expected = [row.id for row in lake.spark("SELECT id FROM db.t ORDER BY id")]
    assert ids(icetow, "db.t", "--columns", "id") == expected == [3, 5, 7, 8]
    with lake.table("db.t").update_schema() as schema:
        schema.delete_column("s")
    assert ids(icetow, "db.t") == expected
    assert icetow("count", "db.t", "--where", "k = 2").out == "2\n"


def test_many_deleted_keys_take_out_only_their_rows(icetow, lake, spark, tmp_path):
    count = 60_000
    lake.create("db.t", {"id": range(count), "name": [f"n{n % 7001}" for n in range(count)]})
    assert lake.spark("SELECT count(*) FROM db.t") == [(count,)]
    delete_by_equality(spark, lake, tmp_path / "1.parquet", {"id": range(0, 2 * count, 3)})
    delete_by_equality(spark, lake, tmp_path / "2.parquet", {"name": [f"n{n}" for n in range(999)]})
    kept = [n for n in range(count) if n % 3 and n % 7001 >= 999]
    assert ids(icetow, "db.t", "--columns", "id") == kept


def test_fields_of_a_struct_are_read_by_themselves(icetow, lake):
    people = [{"age": 3, "home": {"x": 1, "y": 5}}, None, {"age": 4, "home": None}]
    lake.create("db.t", {"p": [*people, {"age": 3, "home": {"x": 2, "y": 6}}]})
    for where, expected in {
        "p.home.y > 5": ["2"],
        "p.age = 3": ["1", "2"],
        "p IS NOT NULL": ["1", "", "2"],
        "p.home IS NULL": ["", ""],
    }.items():
        words = ("--columns", "p.home.x", "--where", where, "--format", "csv")
        assert icetow("scan", "db.t", *words).out.splitlines()[1:] == expected, where


def test_a_damaged_deletion_vector_yields_no_rows(icetow, lake):
    lake.spark(
        "CREATE NAMESPACE db",
        "CREATE TABLE db.t TBLPROPERTIES ('format-version' = '3', "
        "'write.delete.mode' = 'merge-on-read') AS SELECT id FROM range(200000)",
        "DELETE FROM db.t WHERE id < 70000 AND id % 2 = 0 OR id BETWEEN 140000 AND 190000",
    )
    kept = [n for n in range(200_000) if (n >= 70_000 or n % 2) and not 140_000 <= n <= 190_000]
    assert ids(icetow, "db.t") == kept
    assert icetow("count", "db.t").out == f"{len(kept)}\n"

    (vector,) = lake.warehouse.rglob("*.puffin")
    content = bytearray(vector.read_bytes())
    content[100] ^= 1
    vector.write_bytes(content)
    result = icetow("scan", "db.t", code=1)
    assert f"{vector.name}: a deletion vector fails its checksum" in result.err
    assert result.out == ""
