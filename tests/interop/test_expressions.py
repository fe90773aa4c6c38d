"""Expressions give what Spark gives, for every row of a table of edge values."""

import pytest

from support.random_tables import COLUMNS

ZONE = "America/Los_Angeles"
ROWS = 150

NUMBERS = """
i + 1; i - l; i * i; l * 3; -i; abs(i); abs(f); -d; +m; i / 2; i / 0; l % 7; i % -1; i DIV 3
l div i; i & 6; l | i; i ^ 5; f + f; f * 2; f / 3; d % 2; d * i; 1 + 2 * 3 - 4; 2 - -3; 7 / 2
m + 1; m - w; m * m; m * 2; m / 3; m / m; w / 7; w * w; w * m; w + w; m % 0.7; w % m; m div 0.3
m + i; m * l; m + d; 1 / m; 0.1 + 0.2; 1.50 * 2; 1e3; 10L * 5; 2.5BD; 1.5F; 99999999999999999999
.5; -2147483648; s + 1; NULL + 1; floor(d); ceil(f); floor(m); ceil(w); round(m); round(m, 1)
round(m, -2); round(d, 1); round(f); round(i, -1); round(2.675D, 2); round(w, 3); sqrt(d)
pow(2, i); isnan(d); mod(i, 4); greatest(i, l, 1); least(f, d); greatest(s, 'ab')
"""
COMPARISONS = """
i = l; i < 1.5; i = 7.0; l = 9007199254740992D; l > f; f = 0.1; f = 0.1F; f < 'NaN'; d = -0.0
d <=> f; d > 'Infinity'; m = 2.5; m < 0.051; m = '2.50'; m < w; w > l; m >= d; s < 'ab'; s = 12
s = i; s > t; ds = dt; ds >= DATE '2026-08-18'; dt = '2026-8-18'; dt < ts; ts > n; b = 'true'
ts = '2024-11-03 01:30:00'; ts <= '2026-08-18T00:00:00+00:00'; n > TIMESTAMP '2024-03-10 03:15:00'
n = '2024-03-10 02:30'; dt = TIMESTAMP_NTZ '2026-08-18 00:00:00'; x > X'61'; x = 'a'; b < true
i IN (1, 2.5, 10); i NOT IN (1, NULL); i IN (l, 7); s IN (12, 'a'); f IN (0.1, 3); 1 < i
d IN (double('NaN'), 0); dt IN ('2026-08-18', '1970-01-01'); i BETWEEN -1 AND l; i <=> NULL
i NOT BETWEEN 0 AND 7; b IS TRUE; b IS NOT FALSE; b IS UNKNOWN; i IS DISTINCT FROM l; NULL = NULL
NOT b OR i > 0 AND s = 'a'; b AND NULL; b OR NULL; !b; a IS NULL; p.u = 1; P.V IS NOT NULL
CASE WHEN b THEN i WHEN s = 'a' THEN l END; CASE i WHEN 1 THEN 'one' WHEN 2 THEN 2 ELSE s END
if(b, m, 1); coalesce(i, l, 0); nvl(s, 'none'); nvl2(dt, 1, 0.5); nullif(i, 7); isnull(x)
"""
STRINGS = r"""
s LIKE 'a%'; s LIKE '_'; s LIKE '%_b%'; s LIKE 'a\\_c'; s LIKE '%!%' ESCAPE '!'; s LIKE '日_語'
s LIKE 'a%c'; s NOT LIKE ''; s ILIKE 'A%'; s LIKE '%'; t LIKE s; i LIKE '1%'; length(s); length(x)
octet_length(s); upper(s); lower(s); upper('straße'); trim(s); ltrim(s); rtrim(s); substr(s, 2)
substring(s, -2, 1); substr(s, 0, 2); substr(s, -5, 3); substr(s, i, i); left(s, 2); right(s, 2)
right(s, -1); s || '-' || i; concat(s, dt); concat_ws(',', s, NULL, i); replace(s, 'a', 'bb')
replace(s, ''); lpad(s, 4, 'xy'); rpad(s, 2); lpad(s, 4, ''); reverse(s); instr(s, '語')
instr(s, ''); split_part(ds, '-', 2); split_part(ds, '-', -1); split_part(ds, '-', -4)
contains(s, 'b'); startswith(s, 'a'); endswith(s, ''); 'it\'s' "a" '\t\u00e9\101'; r'\n'
"""
CASTS = """
int(s); int(l); int(d); bigint(f); bigint(w); int(m); try_cast(l AS int); double(m)
float(l) > 9007199254740991D
CAST(d AS decimal(5,1)); CAST(w AS decimal(9,2)); CAST(i AS decimal); boolean(i); int(b); date(ds)
timestamp(ds); date(ts); timestamp(dt); timestamp(n); CAST(ts AS timestamp_ntz); bigint(ts)
double(s); binary(s); CAST(a AS array<string>); int('1.9'); a; k; p; size(a); size(k); a[0]; a[i]
k['a']; array_contains(a, 2); array(i, l); map('z', s); named_struct('q', dt); if(b, a, NULL)
int('-.5'); bigint(' 7.x'); int('.'); int('1e3')
"""
TIMES = """
year(dt); quarter(ts); month(ds); day(n); dayofweek(dt); weekday(dt); dayofyear(dt); hour(ts)
weekofyear(dt); minute(n); second(ts); hour('2026-08-18 10:00:00Z'); extract(MONTH FROM dt); dt + 1
dt - 30; 1 + dt; date_add(ts, 2); date_sub(ds, 1); datediff(dt, '2024-01-01'); add_months(dt, 12)
last_day(dt); make_date(2024, 2, i); dt + INTERVAL 1 DAY; dt - INTERVAL '1' YEAR; trunc(dt, 'MM')
dt + INTERVAL 90 MINUTES; ts + INTERVAL 1 DAY; ts - INTERVAL '1 day 2 hours'; trunc(dt, 'week')
ts + INTERVAL 1 MONTH; n + INTERVAL 24 HOURS; INTERVAL -2 WEEKS + ts; date_trunc('hour', ts)
date_trunc('DAY', ts); date_trunc('quarter', ts); date_trunc('nope', ts); to_date(ds); to_date(ts)
date_format(ts, 'yyyy/MM/dd HH:mm:ss.SSS'); date_format(dt, "yyMMdd'T'H"); from_unixtime(i)
to_date('20260818', 'yyyyMMdd'); to_timestamp('8/3/2026 7:05', 'd/M/yyyy H:mm'); to_timestamp(ds)
to_date('none', 'yyyy-MM-dd'); unix_timestamp(ts); unix_timestamp(dt); current_date - 1 < now()
unix_timestamp('2026-08-18 10:00:00')
"""


def edge_rows():
    terms = ["id"]
    for seed, (name, (kind, values)) in enumerate(COLUMNS.items()):
        items = ", ".join(f"CAST({value} AS {kind})" for value in [*values, "NULL"])
        terms.append(f"array({items})[pmod(hash(id, {seed}), {len(values) + 1})] {name}")
    return f"SELECT {', '.join(terms)} FROM range({ROWS})"


@pytest.fixture
def spark_in_zone(spark):
    spark.session.conf.set("spark.sql.session.timeZone", ZONE)
    yield
    spark.session.conf.set("spark.sql.session.timeZone", "UTC")


@pytest.mark.usefixtures("spark_in_zone")
def test_expressions_give_what_spark_gives(icetow, lake):
    lake.spark("CREATE NAMESPACE db", f"CREATE TABLE db.t AS {edge_rows()}")
    wrong = []
    for group in (NUMBERS, COMPARISONS, STRINGS, CASTS, TIMES):
        texts = [text for line in group.strip().splitlines() for text in line.split("; ")]
        terms = ", ".join(f"CAST(({text}) AS string) AS c{n}" for n, text in enumerate(texts))
        expected = lake.spark(f"SELECT {terms} FROM db.t ORDER BY id")
        found = icetow.json("scan", "db.t", "--columns", terms, "--timezone", ZONE)
        assert len(found) == ROWS
        for n, text in enumerate(texts):
            pairs = {
                (ours[f"c{n}"], theirs[n]) for ours, theirs in zip(found, expected, strict=True)
            }
            wrong += [f"{text}: {a!r}, but Spark has {b!r}" for a, b in pairs if a != b][:3]
    assert not wrong, "\n".join(wrong)


@pytest.fixture
def small(lake):
    lake.create("db.t", {"id": [1, 2, 3], "flight no.": ["a", "b", None], "Host": ["x", "y", "x"]})


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize(
    ("where", "code", "message"),
    [
        ("id = ", 2, "line 1, column 6: expected an expression, found the end"),
        (
            "id = 1 AND\n  hots = 'x'",
            2,
            "line 2, column 3: there is no column hots; choose from id,",
        ),
        ("host = 'x", 2, "column 8: this ' is never closed"),
        ("id = 'one'", 2, "'one' cannot be cast to long"),
        ("current_date > '2026-02-30'", 2, "'2026-02-30' cannot be cast to date"),
        ("current_date = 2026-08-18", 2, "date and int do not go together"),
        ("id", 2, "expected a condition"),
        ("", 2, "expected an expression"),
        ("id = 1; DROP TABLE t", 2, "expected the end, found ;"),
        ("length(host, 1) = 1", 2, "too many arguments for length"),
        ("id IN (SELECT 1)", 1, "subqueries are not supported"),
        ("host RLIKE 'x'", 1, "regular expressions are not supported"),
        ("soundex(host) = 'x'", 1, "function soundex is unknown or not supported"),
        pytest.param("(" * 50000 + "true", 2, "nests more than 400 deep", id="parentheses"),
        pytest.param("NOT " * 20000 + "true", 2, "nests more than 400 deep", id="negations"),
        pytest.param("id" + "+1" * 20000 + "=0", 2, "nests more than 400 deep", id="sums"),
        pytest.param("nullif(" * 60 + "id" + ",1)" * 60 + "=0", 2, "more than", id="doubling"),
    ],
)
def test_a_wrong_predicate_is_refused_with_its_place(icetow, where, code, message):
    result = icetow("count", "db.t", "--where", where, code=code)
    assert message in result.err
    assert result.out == ""


@pytest.mark.usefixtures("small")
def test_names_ignore_case_and_take_backticks_and_comments(icetow):
    where = '/* a /* nested */ note */ HOST == "x" -- the first\n and `Flight No.` is not null'
    assert icetow.json("scan", "db.t", "--where", where, "--columns", "ID, host") == [
        {"id": 1, "Host": "x"}
    ]


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_comment_ends_with_any_line_ending_and_pasted_spaces_are_spaces(icetow, ending):
    where = f"\ufeffid\u00a0>\u30001\u00a0-- not the first{ending}AND host = 'x'"
    assert icetow("count", "db.t", "--where", where).out == "1\n"


@pytest.mark.usefixtures("small")
def test_long_lists_and_chains_are_not_depth(icetow):
    numbers = range(2, 8000)
    for where in (" or ".join(f"id={n}" for n in numbers), f"id in {tuple(numbers)}"):
        assert icetow("count", "db.t", "--where", where).out == "2\n"
