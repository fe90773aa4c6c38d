"""How CSV text becomes rows."""

import csv
import io
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

SCHEMA = "flight_no string, day date, seats int, note string"
HEADER = "flight no.,Day,seats,note\n"
BODY = 'NW1,2014-03-30,12,"a, b"\nBH7,2014-10-25,,é\n'
PLAIN = HEADER + BODY
ROWS = [("BH7", date(2014, 10, 25), None, "é"), ("NW1", date(2014, 3, 30), 12, "a, b")]


@pytest.fixture
def load(icetow, lake):
    """Loads text into a table of `schema`, or of inferred types, and returns the result."""

    def run(content, *options, schema=None, code=0):
        path = icetow.home / "a.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if schema:
            icetow("create", "db.t", "--schema", schema)
        else:
            options = ("--create", *options)
        return icetow("load", "db.t", "a.csv", *options, code=code)

    return run


def separated_by(separator):
    return PLAIN.replace(",", separator).replace(f"a{separator} b", "a, b")


VARIANTS = {
    "plain": PLAIN,
    "no last newline": PLAIN.rstrip(),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "byte order mark": "\ufeff" + PLAIN,
    "utf-16": PLAIN.encode("utf-16"),
    "semicolons": separated_by(";"),
    "tabs": separated_by("\t"),
    "bars": separated_by("|"),
    "spaces after commas": separated_by(", "),
    "empty rows": "\n" + PLAIN.replace("\n", "\n\n,,,\n  \n"),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "margin": "".join(f",{line}\n" for line in PLAIN.splitlines()),
    "title": "Schedule, summer\n\n" + PLAIN,
    "padded title": "Schedule,,,\nMade:,today,,\n,,,\n" + PLAIN,
    "separator line": "sep=;\n" + separated_by(";"),
    "joined files": PLAIN.replace("BH7", HEADER + "BH7"),
    "all quoted": '"flight no.","Day","seats","note"\n"NW1","2014-03-30","12","a, b"\n'
    '"BH7","2014-10-25","","é"\n',
}


@pytest.mark.parametrize("schema", [SCHEMA, None], ids=["existing", "created"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_ordinary_variants_load_alike(load, lake, variant, schema):
    load(VARIANTS[variant], schema=schema)
    assert lake.rows("db.t") == ROWS


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (PLAIN.encode("latin1"), ["--encoding", "latin1"]),
        (separated_by(":"), ["--separator", ":"]),
        (BODY, ["--no-header"]),
        ("a,b,c,d\n" + BODY, ["--by-position"]),
        ('w,x,y,z\n"open\n' + PLAIN, ["--first-line", 3]),
        (PLAIN.replace(",,", ",NA,"), ["--null", "NA"]),
        (PLAIN.replace(",,", ",-1,"), ["--null=-1"]),
        (PLAIN.replace("\n", ",x\n"), ["--skip-column", "x"]),
    ],
)
def test_options_describe_other_files(load, lake, content, options):
    load(content, *options, schema=SCHEMA)
    assert lake.rows("db.t") == ROWS


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], ["", None]), (["--empty=null"], [None, None]), (["--empty=string"], ["", ""])],
)
def test_a_quoted_empty_field_is_a_string_and_a_bare_one_is_null(load, lake, options, expected):
    load('n,s\n1,""\n2,\n', *options)
    assert [row[1] for row in lake.rows("db.t")] == expected


def test_a_quote_in_mid_field_is_text(load, lake):
    load('n,s\n1,5" disk\n2,"a ""b"", c"\n3,say ""hi\n')
    assert lake.rows("db.t") == [(1, '5" disk'), (2, 'a "b", c'), (3, 'say ""hi')]


def test_csv_from_spark_loads_with_its_backslashes(icetow, lake, spark, tmp_path):
    rows = [(1, 'a "b", c'), (2, "back\\slash,\\"), (3, "plain\\"), (4, ""), (5, None)]
    values = ", ".join(f"({n}, {s!r})".replace("None", "NULL") for n, s in rows)
    spark.session.sql(f"VALUES {values}").write.csv(str(tmp_path / "out"), header=True)
    command = ("load", "db.t", tmp_path / "out", "--create")
    assert "--backslash-escapes" in icetow(*command, code=1).err
    icetow(*command, "--backslash-escapes")
    assert lake.rows("db.t") == rows


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_random_text_comes_back_across_many_chunks(load, lake, encoding):
    chance = random.Random(encoding)
    pieces = ['"', '""', ",", "\n", "\r\n", "\\", " ", "日本", "x" * 70, "a", "b"]
    rows = [
        (n, *("".join(chance.choices(pieces, k=chance.randint(1, 12))) for _ in range(2)))
        for n in range(20_000)
    ]
    rows[9000] = (9000, "a long\n" * 200_000, "row")
    text = io.StringIO()
    csv.writer(text).writerows([("n", "a", "b"), *rows])
    load(text.getvalue().encode(encoding), "--encoding", encoding)
    assert lake.rows("db.t") == rows


def test_values_parse_by_the_types_of_the_table(load, lake):
    day = date(2014, 3, 30)
    days = ["2014.3.30", "2014/03/30", "20140330", "30-Mar-2014", "March 30, 2014", "30/03/2014"]
    days += ["3/30/2014", "30.03.2014", "2014年3月30日", "2014. 3. 30.", "2014-03-30 00:00:00"]
    times = ["2014-03-30 13:45", "2014.3.30 1:45 PM", "2014-03-30T04:45:00Z"]
    times += ["30/Mar/2014:00:45:00 -0400", "2014-03-30 06:45:00,0 Europe/Berlin"]
    values = [
        *(("date", text, day) for text in days),
        *(("timestamp", text, datetime(2014, 3, 30, 4, 45, tzinfo=UTC)) for text in times),
        ("int", "12.0", 12),
        ("bigint", "1,234,567", 1234567),
        ("decimal(9, 2)", "-1,234.5", Decimal("-1234.50")),
        ("string", " 007 ", " 007 "),
    ]
    schema = ", ".join(f"c{i} {value[0]}" for i, value in enumerate(values))
    text = ",".join(f'"{value[1]}"' for value in values)
    load(text, "--no-header", "--timezone=Asia/Seoul", schema=schema)
    assert lake.rows("db.t") == [tuple(value[2] for value in values)]


@pytest.mark.parametrize("schema", ["day date, at timestamp_ntz", None])
def test_an_ambiguous_date_asks_for_its_format(load, icetow, lake, schema):
    error = load("day,at\n01/02/2024,03/04/2024 9:30\n", schema=schema, code=1).err
    assert "line 2, column 1 (day): '01/02/2024'" in error
    assert "--date-format dd/MM/yyyy" in error
    icetow("load", "db.t", "a.csv", "--create", "--date-format", "dd/MM/yyyy")
    assert lake.rows("db.t") == [(date(2024, 2, 1), datetime(2024, 4, 3, 9, 30))]


def test_a_decimal_comma_must_be_named(load, icetow, lake):
    error = load("x;n\n1,5;1.234\n", schema="x double, n int", code=1).err
    assert "--decimal-mark" in error
    icetow("load", "db.t", "a.csv", "--decimal-mark", ",")
    assert lake.rows("db.t") == [(1.5, 1234)]


def test_inference_loses_nothing(load, lake):
    cases = [
        ("string", ["007", "8"]),
        ("string", ["0:30", "1:45"]),
        ("string", ["2014.3.30", "2014.10.25"]),
        ("string", ["+82", "1"]),
        ("string", ["12E3", "1"]),
        ("string", ["NaN", "NaN"]),
        ("string", ["1", "true"]),
        ("string", ["", ""]),
        ("string", ["2023-02-29", "2023-02-28"]),
        ("string", ["2026-08-18 09:00:00Z", "2026-08-18 09:00:00"]),
        ("string", ["2026-08-18 09:00:00.123456789", ""]),
        ("string", ["9" * 39, "1"]),
        ("boolean", ["TRUE", "false"]),
        ("long", ["20140330", "-9223372036854775808"]),
        ("decimal(38, 0)", ["9223372036854775808", "1"]),
        ("decimal(38, 1)", ["9007199254740993", "0.5"]),
        ("decimal(38, 20)", ["0.12345678901234567891", "1"]),
        ("decimal(18, 2)", ["19.90", "5.25"]),
        ("double", ["0.30000000000000004", "1"]),
        ("double", ["1e-05", "NaN"]),
        ("date", ["2026-08-18", ""]),
        ("timestamp", ["2026-08-18", "2026-08-18 09:00:00.5"]),
        ("timestamptz", ["2026-08-18T09:00:00Z", "2026-08-18 09:00:00+09:00"]),
    ]
    lines = [[f"c{i}" for i in range(len(cases))], *zip(*(c[1] for c in cases), strict=True)]
    load("\n".join(map(",".join, lines)))
    table = lake.table("db.t")
    assert [str(field.field_type) for field in table.schema().fields] == [c[0] for c in cases]
    for (kind, texts), column in zip(cases, table.scan().to_arrow().columns, strict=True):
        if kind == "string":
            assert column.to_pylist() == [text or None for text in texts]


def test_a_point_that_may_mark_thousands_stays_text(load, lake):
    shown = load("seats;ratio\n1.300;1.125\n12;0.5\n")
    assert "seats is a string because of '1.300'" in shown.out + shown.err
    assert lake.rows("db.t") == [("1.300", 1.125), ("12", 0.5)]


def test_inference_reads_to_the_last_row(load, lake):
    load("n\n" + "1234567\n" * 200_000 + "007\n")
    assert lake.rows("db.t", row_filter="n < '1'") == [("007",)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (PLAIN + "X,2014-02-30,1,a\n", "line 4, column 2 (Day): '2014-02-30' is not a valid date"),
        (PLAIN + "X,2014-02-03 10:00,1,a\n", "does not fit date exactly"),
        (PLAIN + "X,,2147483648,a\n", "'2147483648' is not a valid int"),
        (PLAIN + "X,,1.5,a\n", "'1.5' does not fit int"),
        (PLAIN + "X,,1.000,a\n", "--decimal-mark"),
        (PLAIN + "X,,NA,a\n", "--null"),
        (PLAIN + '"X\n\n",,\x1b[2J!,a\n', "line 6, column 3 (seats): '\\x1b[2J!'"),
        (PLAIN + "X,,x,a\nY,y,1,a\nZ\n", "line 4, column 3"),
        (PLAIN + ",,1,a\n", "line 4, column 1 (flight no.): the column is required"),
        (PLAIN + "X,,1\n", "line 4 has 3 fields, but the header has 4"),
        (PLAIN + "X,,1,a,b\n", "line 4 has 5 fields"),
        (PLAIN + 'X,,1,"a\nY,,1,b\n', "line 4: a quote in the row"),
        (PLAIN + 'X,,1,"a"b\n', "after its closing quote"),
        (PLAIN.encode("latin1"), "line 3, column 4 (note): '\\xe9'"),
        ("flight_no,gate\nX,1\n", "'gate' matches none"),
        ("flight_no,Flight No\nX,Y\n", "would both fill flight_no"),
        (",flight_no\n0,X\n", "--skip-column _c0"),
    ],
)
def test_bad_input_is_named_and_commits_nothing(load, lake, content, expected):
    error = load(content, schema=SCHEMA.replace("string,", "string not null,"), code=1).err
    assert "a.csv" in error
    assert expected in error
    assert lake.table("db.t").snapshots() == []


def test_whatever_is_passed_over_or_doubtful_is_mentioned(load):
    text = "Schedule\nflight no.,seats\nNW1,1\n\nflight no.,seats\nBH7,2\nTotal,3\n"
    shown = load(text, schema=SCHEMA)
    for note in ["as a title", "1 empty row", "1 repeated header", "Line 7", "day, note"]:
        assert note in shown.out + shown.err


def test_a_first_row_is_not_mistaken_for_a_header(load):
    assert "--no-header" in load(BODY, "--by-position", schema=SCHEMA, code=1).err


def test_a_name_like_two_columns_is_refused(load):
    assert "like several" in load("a b\n1\n", schema="a_b int, ab int", code=1).err


@pytest.mark.full
def test_mangled_files_load_or_fail_cleanly(icetow, lake):
    chance = random.Random(1)
    icetow("create", "db.t", "--schema", SCHEMA)
    texts = [each if isinstance(each, bytes) else each.encode() for each in VARIANTS.values()]
    for _ in range(400):
        text = bytearray(chance.choice(texts))
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text))
            text[at : at + chance.randrange(4)] = chance.choices(b'",;\n\r\\ -.:/09e\0\xff', k=2)
        (icetow.home / "a.csv").write_bytes(text)
        table = chance.choice([["db.t"], ["db.new", "--create"]])
        option = chance.choice(["--backslash-escapes", "--no-header", "--decimal-mark=,", "--yes"])
        result = icetow("load", *table, "a.csv", option, "--dry-run", code=None)
        assert result.code == 0 or "a.csv" in result.err, result.err


def test_an_unclosed_quote_is_refused_at_the_row_limit(load):
    error = load('a,b\n1,"' + "2,3\n" * 20_000_000, schema="a int, b string", code=1).err
    assert "line 2" in error
    assert "limit of 64 MiB" in error
