"""Counting by a column and comparing two tables, against DuckDB on the same Parquet files.

DuckDB gets the list of files for nothing, and the time that Python takes to start and import it is
taken off its own."""

import json

import duckdb

from harness import Bench, Measurement

ROWS = 50_000_000
COMPARED_ROWS = 10_000_000
DAYS = 10
SNAPPY = "write.parquet.compression-codec=snappy"
LOG_ROWS = f"""
    SELECT range AS id,
           DATE '2026-08-10' + (range * {DAYS} // {ROWS})::INT AS dt,
           make_timestamp(1786320000000000 + range * 17280) AS ts,
           'web-' || hash(range, 1) % 200 || '.example.org' AS host,
           '/items/' || hash(range, 2) % 20000 AS path,
           [200, 200, 200, 304, 404, 500][1 + (hash(range, 3) % 6)::INT] AS status,
           (hash(range, 4) % 100000)::BIGINT AS bytes
    FROM range({ROWS})
"""
DUCKDB = """
import json, sys, duckdb
duckdb.execute("SET enable_progress_bar = false")
print(json.dumps(duckdb.sql(sys.argv[1]).fetchall(), default=str))
"""


def against_duckdb(bench: Bench, ours: Measurement, query: str, rows: int) -> None:
    """The last value of each of the query's rows is a count, and those add up to `rows`."""
    start = bench.measure("DuckDB's start alone", bench.python(DUCKDB, "SELECT 1"), bool)
    peer = bench.measure(
        "DuckDB",
        bench.python(DUCKDB, query),
        lambda out: sum(row[-1] for row in json.loads(out)) == rows,
    )
    peer.seconds -= start.seconds
    bench.expect_faster(ours, [peer], times=2)


def run(bench: Bench) -> None:
    lake = bench.lake(default=True)
    source = bench.folder / "rows.parquet"
    duckdb.execute(f"COPY ({LOG_ROWS}) TO '{source}' (COMPRESSION zstd)")
    bench.icetow("load", "db.a", source, "--create", "--partition-by", "dt", timeout=900)
    source.unlink()
    where = f"dt < DATE '2026-08-10' + {DAYS * COMPARED_ROWS // ROWS}"
    bench.icetow("scan", "db.a", "--where", where, "--format", "parquet", "-o", source)
    bench.icetow(
        "load",
        "db.b",
        source,
        "--create",
        "--partition-by",
        "dt",
        "--property",
        SNAPPY,
        timeout=900,
    )

    def files(table: str) -> str:
        paths = [str(path) for path in lake.data_files(table)]
        return f"read_parquet({paths}, hive_partitioning = false)"

    a = files("db.a")

    for by, condition in (("host", "true"), ("host, status", "bytes > 50000")):
        bench.case(f"count {ROWS:,} rows by {by} where {condition}")
        ((rows,),) = duckdb.sql(f"SELECT count(*) FROM {a} WHERE {condition}").fetchall()

        def adds_up(out: str, rows: int = rows) -> bool:
            return bool(sum(row["count"] for row in json.loads(out)) == rows)

        command = bench.icetow.command("count", "db.a", "--by", by, "--where", condition, "--json")
        ours = bench.measure("icetow", command, adds_up)
        query = f"SELECT {by}, count(*) FROM {a} WHERE {condition} GROUP BY ALL"
        against_duckdb(bench, ours, query, rows)

    bench.icetow("sync", "db.a", "db.copy", "--where", where, timeout=900)
    for name, title in (("db.copy", "its copy"), ("db.b", "other files of the same rows")):
        bench.case(f"verify {COMPARED_ROWS:,} rows of a table against {title}")
        command = bench.icetow.command("verify", "db.a", name, "--where", where, "--json")
        ours = bench.measure(
            "icetow", command, lambda out: json.loads(out)["rows_b"] == COMPARED_ROWS
        )
        sums = "SELECT dt, sum(hash(id, dt, ts, host, path, status, bytes)), count(*) FROM"
        query = f"{sums} {a} WHERE {where} GROUP BY dt INTERSECT {sums} {files(name)} GROUP BY dt"
        against_duckdb(bench, ours, query, COMPARED_ROWS)
