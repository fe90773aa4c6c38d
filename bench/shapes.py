"""The rows that the benchmarks of writing use, made by DuckDB from each row's number, `i`."""

from dataclasses import dataclass, replace
from typing import Any

import duckdb
import pyarrow.parquet

DUCKDB_TYPES = {"timestamp_ntz": "TIMESTAMP", "string": "VARCHAR"}

MACROS = """
SET enable_progress_bar = false;
CREATE MACRO pick(i, salt, n) AS (hash(hash(i) // 7 + salt) % n)::BIGINT;
CREATE MACRO one_of(i, salt, choices) AS choices[1 + pick(i, salt, len(choices))];
CREATE MACRO word(n) AS
    translate(left(hash(n * n // 5000)::VARCHAR, 2 + n % 8), '0123456789', 'etaoinshrl')
"""


@dataclass(frozen=True)
class Shape:
    title: str
    columns: dict[str, tuple[str, str]]  # each one's type, and its value in DuckDB's SQL
    rows: int
    parts: int  # the values of the column `part`, which every shape also has
    shuffled: bool = False

    def but(self, title: str, **changes: Any) -> "Shape":
        return replace(self, title=title, **changes)

    @property
    def types(self) -> dict[str, str]:
        return {name: kind for name, (kind, _) in self.columns.items()} | {"part": "int"}

    @property
    def schema(self) -> str:
        return ", ".join(f"{name} {kind}" for name, kind in self.types.items())

    @property
    def duckdb_types(self) -> dict[str, str]:
        return {name: DUCKDB_TYPES.get(kind, kind) for name, kind in self.types.items()}

    def arrow(self) -> Any:
        values = {name: value for name, (_, value) in self.columns.items()}
        values["part"] = f"i * {self.parts} // {self.rows}"
        types = self.duckdb_types
        columns = ", ".join(f"({values[name]})::{types[name]} AS {name}" for name in types)
        number = f"n * 1000000007 % {self.rows}" if self.shuffled else "n"
        numbers = f"SELECT {number} AS i FROM range({self.rows}) t(n)"
        query = f"SELECT {columns} FROM ({numbers})"
        return duckdb.connect().execute(MACROS).sql(query).to_arrow_table(122_880)

    def totals(self, rows: Any) -> object:
        """A count and a checksum of every value, of a PyArrow table or of Parquet files."""
        values = ", ".join(f"{name}::{kind}" for name, kind in self.duckdb_types.items())
        with duckdb.connect() as connection:
            connection.execute(MACROS)
            if isinstance(rows, list):
                in_paths = "part" not in pyarrow.parquet.read_schema(rows[0]).names
                source = connection.read_parquet(list(map(str, rows)), hive_partitioning=in_paths)
            else:
                source = connection.from_arrow(rows)
            return source.aggregate(f"count(*), sum(hash({values}))").fetchall()


MESSAGE = """CASE pick(i, 11, 4)
    WHEN 0 THEN printf('request %08x completed without errors', pick(i, 12, 4294967296))
    WHEN 1 THEN printf('cache miss for key session:%d, asking the database', pick(i, 12, 99999))
    WHEN 2 THEN printf('upstream replied after %d retries on shard %d', pick(i, 12, 4), i % 64)
    ELSE 'connection closed by the peer after keep-alive' END"""

TIME = "timestamp_ntz", "TIMESTAMP '2026-08-01' + to_milliseconds(i * 1205 + pick(i, 0, 1205))"

LOGS = Shape(
    "Logs",
    {
        "ts": TIME,
        "level": (
            "string",
            "one_of(i, 1, ['INFO', 'INFO', 'INFO', 'INFO', 'DEBUG', 'WARN', 'ERROR'])",
        ),
        "host": ("string", "printf('web-%03d.prod', pick(i, 2, 200))"),
        "service": (
            "string",
            "one_of(i, 3, ['auth', 'billing', 'cart', 'catalog', 'gateway', 'search'])",
        ),
        "path": (
            "string",
            "printf('/api/v2/%s/%d', one_of(i, 4, ['items', 'orders', 'users']), "
            "pick(i, 5, 100000))",
        ),
        "status": ("int", "one_of(i, 6, [200, 200, 200, 200, 201, 301, 404, 500])"),
        "bytes": ("bigint", "pick(i, 7, 50000)"),
        "latency_ms": ("double", "pick(i, 8, 200000) / 100"),
        "user_id": ("bigint", "CASE WHEN pick(i, 9, 10) > 0 THEN pick(i, 10, 5000000) END"),
        "message": ("string", MESSAGE),
    },
    rows=2_150_000,
    parts=30,
)

NARROW = Shape(
    "3 columns",
    {"id": ("bigint", "i"), "reading": ("double", "pick(i, 1, 1000000) / 1000")},
    rows=8_000_000,
    parts=4,
)

KINDS = [
    ("int", "pick(i, {n}, 100)"),
    ("bigint", "pick(i, {n}, 10000000)"),
    ("double", "CASE WHEN pick(i, {n} + 1000, 4) > 0 THEN pick(i, {n}, 100000) / 100 END"),
    ("string", "'code-' || pick(i, {n}, 40)"),
    ("decimal(12,2)", "pick(i, {n}, 500000) / 100"),
    ("date", "DATE '2020-01-01' + pick(i, {n}, 2000)::INT"),
    ("boolean", "pick(i, {n}, 5) = 0"),
]

WIDE = Shape(
    "500 columns",
    {f"c{n}": (KINDS[n % 7][0], KINDS[n % 7][1].format(n=n)) for n in range(499)},
    rows=40_000,
    parts=2,
)

SENTENCES = """(SELECT list(words ORDER BY k) FROM (
    SELECT k, string_agg(word(pick(k, w, 5000)), ' ' ORDER BY w) || ',' AS words
    FROM range(20000) s(k), range(12) t(w) GROUP BY k))"""

TEXTS = Shape(
    "Strings of 2 KB",
    {
        "id": ("bigint", "i"),
        "body": (
            "string",
            f"array_to_string(list_select({SENTENCES}, "
            "[1 + pick(i, k, 20000) FOR k IN range(10 + pick(i, 99, 30))]), ' ')",
        ),
    },
    rows=60_000,
    parts=4,
)

NESTED = Shape(
    "Nested types",
    {
        "ts": TIME,
        "client": (
            "STRUCT(id BIGINT, place STRUCT(city VARCHAR, latitude DOUBLE))",
            "{id: pick(i, 1, 900000), place: CASE WHEN pick(i, 2, 9) > 0 THEN "
            "{city: 'city-' || pick(i, 3, 800), latitude: pick(i, 4, 90000) / 1000} END}",
        ),
        "items": (
            "STRUCT(sku VARCHAR, amount INT)[]",
            "[{sku: 'sku-' || pick(i, k + 10, 3000), amount: pick(i, k + 20, 9)} "
            "FOR k IN range(pick(i, 5, 7))]",
        ),
        "tags": (
            "MAP(VARCHAR, VARCHAR)",
            "map_from_entries([('key' || k, 'value' || pick(i, k + 30, 50)) "
            "FOR k IN range(pick(i, 6, 4))])",
        ),
    },
    rows=1_000_000,
    parts=4,
)
