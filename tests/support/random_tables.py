"""Seeded random rows and predicates over every type that Spark has, rich in edge values."""

import random

# Literals that Spark and icetow both read, after a cast to the column's type.
COLUMNS = {
    "b": ("boolean", ["true", "false"]),
    "i": ("int", ["-2147483648", "-11", "-1", "0", "1", "2", "7", "10", "2147483647"]),
    "l": ("bigint", ["-9223372036854775808", "-8", "0", "7", "9007199254740993", "3000000000"]),
    "f": ("float", ["'-Infinity'", "-1.5", "'-0.0'", "0", "0.1", "3", "'NaN'"]),
    "d": ("double", ["-2.5", "'-0.0'", "0", "0.1", "3", "1e15", "'Infinity'", "'NaN'"]),
    "m": ("decimal(9,2)", ["-9999999.99", "-0.51", "0", "0.05", "1", "2.5", "9999999.99"]),
    "w": ("decimal(38,10)", ["-1.0000000001", "0", "3", "1234567890123456789012345678.5"]),
    "s": ("string", ["''", "'a'", "'A'", "'ab'", "'a_c'", "' a b '", "'12'", "'日本語'", "'é%'"]),
    "t": ("string", [f"'{'x' * 16}{end}'" for end in ["", "a", "b", "語"]]),
    "ds": ("string", ["'2026-08-18'", "'2026-8-18'", "'2026-08-19'", "'2026-08-2'", "'none'"]),
    "dt": (
        "date",
        ["'1969-12-31'", "'1970-01-01'", "'2024-02-29'", "'2024-11-03'", "'2026-08-18'"],
    ),
    "ts": (
        "timestamp",
        [
            "'1969-12-31 23:59:59.999999Z'",
            "'2024-03-10 09:59:59Z'",
            "'2024-11-03 08:30:00Z'",
            "'2024-11-03 09:30:00.12Z'",
            "'2026-08-18 00:00:00Z'",
            "'2026-08-18 23:59:59Z'",
        ],
    ),
    "n": ("timestamp_ntz", ["'1969-12-31 12:00'", "'2024-03-10 02:30'", "'2026-08-18 00:00'"]),
    "x": ("binary", ["X''", "X'00'", "X'61'", "X'6162'", "X'7f'"]),
    "a": ("array<int>", ["array()", "array(1)", "array(2, NULL, 1)"]),
    "k": ("map<string,double>", ["map()", "map('a', 1.5)", "map('b', NULL, 'a', 2)"]),
    "p": ("struct<u:int,v:string>", ["struct(1, 'a')", "struct(NULL, 'b')", "struct(3, NULL)"]),
}
NESTED = ["a", "k", "p"]
SCHEMA = "id bigint not null, " + ", ".join(f"{name} {COLUMNS[name][0]}" for name in COLUMNS)

CONDITIONS = [
    "b",
    "s LIKE 'a%'",
    "s NOT LIKE '%b%'",
    "s LIKE 'a\\\\_c'",
    "t LIKE 'xxxxxxxxxxxxxxxx_'",
    "ds = DATE '2026-08-18'",
    "ds < DATE '2026-08-03'",
    "dt >= '2024-02-29'",
    "date(ts) = '2026-08-18'",
    "ts BETWEEN '2024-11-03' AND '2024-11-03 09:00:00'",
    "year(dt) = 1969",
    "n < ts",
    "i < l",
    "f = 0.1",
    "d >= f",
    "d != 3",
    "m > 0.051",
    "i % 2 = 0",
    "p.u > 1",
    "p.v IS NULL",
    "size(a) = 1",
    "array_contains(a, 1)",
    "k['a'] > 1.5",
]


def literal(rng: random.Random, name: str, nulls: float = 0.15) -> str:
    kind, values = COLUMNS[name]
    return f"CAST({'NULL' if rng.random() < nulls else rng.choice(values)} AS {kind})"


def select_rows(rng: random.Random, ids: range, names: list[str] | None = None) -> str:
    """A query that gives a row for each id. Spark parses it far faster than as many VALUES."""
    terms = ["id"]
    for name in names or COLUMNS:
        kind, values = COLUMNS[name]
        pool = [*rng.sample(values, rng.randint(1, len(values))), *["NULL"] * rng.randint(0, 1)]
        items = ", ".join(f"CAST({value} AS {kind})" for value in pool)
        terms.append(f"array({items})[pmod(hash(id, {rng.randrange(10**6)}), {len(pool)})] {name}")
    return f"SELECT {', '.join(terms)} FROM range({ids.start}, {ids.stop})"


def predicate(rng: random.Random, depth: int = 2) -> str:
    shape = rng.randrange(6) if depth else 5
    if shape == 0:
        return f"NOT ({predicate(rng, depth - 1)})"
    if shape < 3:
        joint = rng.choice(["AND", "OR"])
        return f"({predicate(rng, depth - 1)}) {joint} ({predicate(rng, depth - 1)})"
    name = rng.choice(list(COLUMNS))
    form = rng.randrange(7)
    if form < 2:
        return rng.choice(CONDITIONS)
    if form == 2 or name in NESTED:
        return f"{name} IS {rng.choice(['', 'NOT '])}NULL"
    if form == 3:
        members = ", ".join(literal(rng, name, 0.05) for _ in range(rng.randint(1, 4)))
        return f"{name} {rng.choice(['', 'NOT '])}IN ({members})"
    operator = rng.choice(["=", "!=", "<", "<=", ">", ">=", "<=>"])
    return f"{name} {operator} {literal(rng, name, 0.05)}"
