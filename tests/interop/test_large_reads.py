"""Reads that outgrow the memory budget: many groups, many files and long exports."""

import csv
import datetime
import decimal
import io
import json
import random

import duckdb
import pyarrow
import pyarrow.parquet
import pytest

from support.equality import delete_by_equality

SMALL_BUDGET = ("--memory", "16M")
ROWS = 300_000


@pytest.fixture(scope="module")
def rows():
    chance = random.Random(7)

    def some(make):
        return [make() if chance.random() < 0.9 else None for _ in range(ROWS)]

    return pyarrow.table(
        {
            "id": range(ROWS),
            "name": some(lambda: f"name-{chance.randrange(150_000)}"),
            "size": pyarrow.array(some(lambda: chance.randrange(-9, 9)), pyarrow.int32()),
            "real": some(lambda: chance.choice([0.0, -0.0, chance.randrange(10**6) / 4])),
            "price": pyarrow.array(
                some(lambda: decimal.Decimal(chance.randrange(10**6)) / 100),
                pyarrow.decimal128(9, 2),
            ),
        }
    )


@pytest.mark.parametrize(
    "query",
    [
        "SELECT name, count(*), count(size), sum(size), min(size), max(id), sum(price), "
        "min(name), avg(size), CAST(sum(real) * 4 AS BIGINT), count(DISTINCT size) "
        "FROM t GROUP BY name",
        "SELECT real + 0, count(*), max(name) FROM t GROUP BY real",
        "SELECT count(DISTINCT name), count(DISTINCT real), sum(DISTINCT price), max(id) FROM t",
        "SELECT DISTINCT name, size FROM t",
    ],
)
def test_spilled_groups_agree_with_duckdb(icetow, lake, rows, tmp_path, query):
    lake.create("db.t", rows, properties={"write.parquet.row-group-limit": "50000"})
    words = ("sql", "-S", *SMALL_BUDGET, "-e", query.replace(" t", " db.t"))
    peer = duckdb.connect()
    peer.register("t", rows)

    def text(row):
        return "\t".join("NULL" if value is None else str(value) for value in row)

    expected = sorted(map(text, peer.sql(query).fetchall()))
    assert sorted(icetow(*words).out.splitlines()) == expected
    assert "set TMPDIR" in icetow(*words, env={"TMPDIR": str(tmp_path / "absent")}, code=1).err


def test_verify_finds_one_changed_row_among_spilled_groups(icetow, rows, tmp_path):
    a, b = tmp_path / "a.parquet", tmp_path / "b.parquet"
    pyarrow.parquet.write_table(rows, a)
    changed = "SELECT * REPLACE (if(id = 123456, 'other', name) AS name) FROM rows ORDER BY id DESC"
    duckdb.execute(f"COPY ({changed}) TO '{b}'")
    report = icetow.json("verify", a, b, "--by", "id", *SMALL_BUDGET, code=1)
    assert (report["groups"], report["rows_b"]) == (ROWS, ROWS)
    assert [each["group"] for each in report["different_groups"]] == ["id=123456"]


def test_an_export_of_many_row_groups_keeps_its_order(icetow, rows, tmp_path):
    a, b = tmp_path / "a.parquet", tmp_path / "b.parquet"
    pyarrow.parquet.write_table(rows, a, row_group_size=37_000)
    icetow("scan", a, "-o", b, *SMALL_BUDGET)
    assert pyarrow.parquet.read_metadata(b).num_row_groups > 2
    assert pyarrow.parquet.read_table(b).equals(rows)


@pytest.mark.parametrize("dictionary", [True, False])
def test_long_text_exports_read_back_exactly(icetow, tmp_path, dictionary):
    chance = random.Random(3)

    def text():
        return "".join(chance.choices('ab ,"\né', [30, 30, 1, 1, 6, 1, 1], k=chance.randrange(50)))

    def number():
        return chance.choice([-1, 1]) * (10 ** chance.randrange(19) - chance.randrange(2))

    def row():
        micros = chance.randrange(-(10**11), 10**11) // 10 ** chance.randrange(7) * 1000
        values = {
            "n": number(),
            "real": chance.randrange(10 ** chance.randrange(1, 16)) / 10 ** chance.randrange(10),
            "time": datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=micros),
            "text": text(),
            "items": [{"n": number(), "text": text()} for _ in range(chance.randrange(3))],
        }
        return {name: value if chance.random() < 0.9 else None for name, value in values.items()}

    written = [row() for _ in range(12_000)]
    path = tmp_path / "rows.parquet"
    table = pyarrow.Table.from_pylist(written)
    pyarrow.parquet.write_table(table, path, use_dictionary=dictionary, row_group_size=9000)

    def parsed(rows, **parsers):
        return [{k: v and parsers.get(k, lambda v: v)(v) for k, v in row.items()} for row in rows]

    time = datetime.datetime.fromisoformat
    assert parsed(icetow.json("scan", path), time=time) == written
    lines = csv.DictReader(io.StringIO(icetow("scan", path, "--format", "csv").out))
    assert parsed(lines, n=int, real=float, time=time, items=json.loads) == [
        {name: "" if value is None else value for name, value in row.items()} for row in written
    ]


def test_a_plan_in_parts_gives_every_file_once(icetow, lake, spark, tmp_path):
    """The budget has room for 8,192 tasks, or 1,024 with their metrics."""
    table = lake.create("db.t", {"id": [1, 2, 3], "day": [5, 5, 5]}, partition_by="day")
    (task,) = table.scan().plan_files()
    task.file.spec_id = table.spec().spec_id
    for _ in range(4):
        with table.transaction() as change, change.update_snapshot().fast_append() as append:
            for _ in range(3000):
                append.append_data_file(task.file)
    files = 12_001

    def lines(*words):
        return icetow(*words, *SMALL_BUDGET, "--format", "csv").out.splitlines()[1:]

    assert len(lines("files", "db.t")) == files
    assert lines("partitions", "db.t")[0].startswith(f"day=5,{3 * files},{files},")
    assert lines("count", "db.t", "--by", "day") == [f"5,{3 * files}"]
    script = "SELECT sum(id) FROM db.t; SELECT count(*) FROM db.t.files"
    assert icetow("sql", "-S", *SMALL_BUDGET, "-e", script).out == f"{6 * files}\n{files}\n"
    assert icetow.json("verify", "db.t", "db.t", *SMALL_BUDGET)["rows_b"] == 3 * files

    with table.update_spec() as spec:
        spec.remove_field("day")
    lake.spark("DESCRIBE TABLE db.t")
    delete_by_equality(spark, lake, tmp_path / "keys.parquet", {"id": [2]})
    assert lines("count", "db.t", "--by", "id") == [f"1,{files}", f"3,{files}"]
    assert lines("scan", "db.t", "--where", "id > 1", "--columns", "day") == ["5"] * files
    assert len(lines("files", "db.t")) == files + 1


def test_row_groups_that_share_most_of_their_strings_group_as_in_duckdb(icetow, lake):
    """New names, NULL and each name's first size all turn up late."""
    chance = random.Random(3)
    names = [f"n{chance.randrange(n // 500, 900 + n // 100):0{n % 3 * 9}}" for n in range(ROWS)]
    names[170_000::1000] = [None] * 130
    sizes = [n if n > 100_000 and chance.random() < 0.01 else None for n in range(ROWS)]
    rows = pyarrow.table({"name": names, "size": sizes})
    lake.create("db.t", rows, properties={"write.parquet.row-group-limit": "20000"})
    query = "SELECT name, count(*), sum(size), min(size) FROM {} GROUP BY name"
    expected = duckdb.sql(query.format("rows")).fetchall()
    lines = ["\t".join("NULL" if cell is None else str(cell) for cell in row) for row in expected]
    assert sorted(icetow("sql", "-S", "-e", query.format("db.t")).out.splitlines()) == sorted(lines)
