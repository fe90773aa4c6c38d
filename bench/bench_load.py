"""Loading 300 MB of log CSV into a partition for each day.

DuckDB and Polars only write partitioned Parquet files, with no table and no fsync. Every contender
is given the column types and zstd at level 1. The peers' times leave out starting Python and
importing their libraries; icetow's is that of the whole process.
"""

import shutil
from pathlib import Path

import duckdb

from harness import MEGABYTE, Bench, Measurement

ROWS = 2_150_000
DAYS = 30
SCHEMA = (
    "ts timestamp_ntz, level string, host string, service string, path string, status int, "
    "bytes bigint, latency_ms double, user_id bigint, message string"
)

GENERATE = """
CREATE MACRO pick(i, salt, n) AS (hash(hash(i) // 7 + salt) % n)::BIGINT;
COPY (SELECT
    TIMESTAMP '2026-08-01' + to_milliseconds(i * {step} + pick(i, 0, {step})) AS ts,
    ['INFO', 'INFO', 'INFO', 'INFO', 'DEBUG', 'WARN', 'ERROR'][1 + pick(i, 1, 7)] AS level,
    printf('web-%03d.prod', pick(i, 2, 200)) AS host,
    ['auth', 'billing', 'cart', 'catalog', 'gateway', 'search'][1 + pick(i, 3, 6)] AS service,
    printf('/api/v2/%s/%d', ['items', 'orders', 'users'][1 + pick(i, 4, 3)], pick(i, 5, 100000))
        AS path,
    [200, 200, 200, 200, 201, 301, 404, 500][1 + pick(i, 6, 8)] AS status,
    pick(i, 7, 50000) AS bytes,
    pick(i, 8, 200000) / 100 AS latency_ms,
    CASE WHEN pick(i, 9, 10) > 0 THEN pick(i, 10, 5000000) END AS user_id,
    CASE pick(i, 11, 4)
        WHEN 0 THEN printf('request %08x completed without errors', pick(i, 12, 4294967296))
        WHEN 1 THEN printf('cache miss for key session:%d, asking the database', pick(i, 12, 99999))
        WHEN 2 THEN printf('upstream replied after %d retries on shard %d', pick(i, 12, 4), i % 64)
        ELSE 'connection closed by the peer after keep-alive'
    END AS message
FROM range({rows}) t(i) ORDER BY {order}) TO '{path}'
"""

TIMED = """
import sys, time
source, target = sys.argv[1:]
{imports}
start = time.perf_counter()
{work}
print(time.perf_counter() - start)
"""

PEERS = {
    "DuckDB": TIMED.format(
        imports="import duckdb",
        work='''
duckdb.sql("SET enable_progress_bar = false; SET preserve_insertion_order = false")
duckdb.sql(f"""COPY (SELECT *, ts::DATE AS day FROM read_csv('{source}', header = true,
    auto_detect = false, columns = {{ts: TIMESTAMP, level: VARCHAR, host: VARCHAR, service: VARCHAR,
    path: VARCHAR, status: INT, bytes: BIGINT, latency_ms: DOUBLE, user_id: BIGINT,
    message: VARCHAR}})) TO '{target}'
    (FORMAT parquet, PARTITION_BY day, COMPRESSION zstd, COMPRESSION_LEVEL 1)""")''',
    ),
    "Polars": TIMED.format(
        imports="import polars as pl",
        work="""
types = {"ts": pl.Datetime("us"), "status": pl.Int32, "latency_ms": pl.Float64}
pl.scan_csv(source, schema_overrides=types).sink_parquet(
    pl.PartitionBy(target, key=pl.col("ts").dt.date().alias("day"), include_key=False),
    compression="zstd", compression_level=1, mkdir=True, maintain_order=False)""",
    ),
    "PyIceberg": TIMED.format(
        imports="""
import pyarrow.csv, pyiceberg.io.pyarrow
from pyiceberg.catalog import load_catalog
table = load_catalog().load_table("db.logs")""",
        work="""
options = pyarrow.csv.ConvertOptions(column_types=table.schema().as_arrow())
table.append(pyarrow.csv.read_csv(source, convert_options=options))""",
    ),
}

TOTALS = "SELECT count(*), sum(hash(ts::TIMESTAMP, host, path, status::INT, user_id, message)) FROM"


def generate(path: Path, order: str) -> None:
    duckdb.connect().sql(
        GENERATE.format(rows=ROWS, step=DAYS * 86_400_000 // ROWS, order=order, path=path)
    )


class Contest:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.source = bench.folder / "logs.csv"
        self.target = bench.folder / "target"
        self.sizes: dict[str, int] = {}
        self.expected: object = None

    def start(self, title: str, order: str) -> None:
        generate(self.source, order)
        self.expected = duckdb.sql(f"{TOTALS} '{self.source}'").fetchall()
        self.bench.case(f"{self.source.stat().st_size / MEGABYTE:.0f} MB, {title}")

    def clear(self) -> None:
        shutil.rmtree(self.target, ignore_errors=True)
        self.bench.lake(default=True)

    def create(self) -> None:
        self.clear()
        self.bench.icetow(
            *("create", "db.logs", "--schema", SCHEMA, "--partition-by", "days(ts)"),
            *("--location", self.target, "--property", "write.parquet.compression-level=1"),
        )

    def is_right(self, name: str) -> bool:
        self.sizes[name] = sum(file.stat().st_size for file in self.target.rglob("*.parquet"))
        return bool(
            duckdb.sql(f"{TOTALS} '{self.target}/**/*.parquet'").fetchall() == self.expected
        )

    def icetow(self) -> Measurement:
        command = self.bench.icetow.command("load", "db.logs", self.source)
        return self.bench.measure("icetow", command, lambda _: self.is_right("icetow"), self.create)

    def icetow_creating(self) -> Measurement:
        name = "icetow --create"
        command = self.bench.icetow.command(
            *("load", "db.logs", self.source, "--create"),
            *("--partition-by", "days(ts)", "--location", self.target),
        )
        return self.bench.measure(name, command, lambda _: self.is_right(name), self.clear)

    def peer(self, name: str) -> Measurement:
        times = []

        def check(output: str) -> bool:
            times.append(float(output))
            return self.is_right(name)

        command = self.bench.python(PEERS[name], self.source, self.target)
        prepare = self.create if name == "PyIceberg" else self.clear
        whole = self.bench.measure(name, command, check, prepare)
        print(f"      {min(times):.3f} s after imports, {self.sizes[name] / MEGABYTE:.1f} MB out")
        return Measurement(name, min(times), whole.peak_bytes)


def run(bench: Bench) -> None:
    contest = Contest(bench)
    for title, order in [("in time order", "i"), ("shuffled", "hash(i + 1)")]:
        contest.start(title, order)
        ours = contest.icetow()
        contest.icetow_creating()
        peers = [contest.peer(name) for name in PEERS]
        bench.expect_faster(ours, peers, times=2)
        fastest = min(peers, key=lambda peer: peer.seconds).name
        ratio = contest.sizes["icetow"] / contest.sizes[fastest]
        bench.expect(f"{ratio:.3f}x the size of {fastest}'s files", "at most 1.05x", ratio <= 1.05)
        bench.expect_memory(ours, 256)
