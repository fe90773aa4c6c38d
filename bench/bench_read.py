"""Grouping, comparing and exporting tables of many shapes, against DuckDB on the same files.

DuckDB gets the list of files for nothing. It writes Parquet with the codec and level that icetow
does, and does not sync."""

import re
import shlex
import subprocess
from collections.abc import Callable, Sequence

import duckdb
import pyarrow
import pyarrow.parquet

import sample_tables as samples
from harness import MEMORY_LIMIT_MB, Bench
from jobs import Job
from results import Measurement, Timed
from sample_tables import Table
from support.tools import ROOT

ROWS = 50_000_000

DUCKDB = """
import sys, time, duckdb
if sys.argv[2] == "arrow":
    import pyarrow.compute
duckdb.execute("SET enable_progress_bar = false")
statement, rows = open(sys.argv[1]).read(), []
start = time.perf_counter()
if sys.argv[2] == "arrow":
    parts = [(len(batch), pyarrow.compute.sum(batch[0]).as_py())
             for batch in duckdb.sql(statement).to_arrow_reader(122880)]
    rows = [map(sum, zip(*parts))]
elif statement.startswith("COPY"):
    duckdb.execute(statement)
else:
    rows = duckdb.sql(statement).fetchall()
open("seconds", "w").write(str(time.perf_counter() - start))
for row in rows:
    print(*row, sep=",")
"""


def rows_of(output: str) -> list[list[str]]:
    return sorted(re.split("[,\t]", line) for line in output.splitlines())


def counting_lines(command: Sequence[object]) -> list[object]:
    return ["bash", "-o", "pipefail", "-c", f"{shlex.join(map(str, command))} | wc -l"]


class Contest:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.command = bench.icetow.command
        self.read_arrow = bench.folder / "read_arrow"
        build = bench.icetow.binary.parent
        words = ["cc", "-O2", ROOT / "bench/read_arrow.c", f"-I{ROOT}/include", f"-L{build}"]
        words += ["-licetow", f"-Wl,-rpath,{build}", "-o", self.read_arrow]
        subprocess.run(list(map(str, words)), check=True)

    def duckdb(self, statement: str, check: Callable[[str], bool], output: str = "rows") -> Timed:
        """Runs that take over a second are not repeated."""
        script = self.bench.folder / "statement.sql"  # a list of files is too long for an argument
        script.write_text(statement)
        command = self.bench.python(DUCKDB, script, output)
        times: list[float] = []

        def is_right(out: str) -> bool:
            times.append(float((self.bench.folder / "seconds").read_text()))
            return check(out)

        if output == "lines":
            command = counting_lines(command)
        runs = [self.bench.measure("DuckDB", command, is_right, runs=1)]
        if times[0] < 1:
            runs.append(self.bench.measure("DuckDB", command, is_right, runs=2))
        whole = min(runs, key=lambda each: each.seconds)
        return Timed(whole, Measurement("DuckDB", min(times), whole.peak_bytes))

    def answer(self, statement: str, output: str = "rows") -> tuple[Timed, list[list[str]]]:
        """DuckDB's time, and the rows that icetow has to match."""
        rows: list[list[str]] = []

        def keep(out: str) -> bool:
            rows[:] = rows_of(out)
            return bool(rows)

        return self.duckdb(statement, keep, output), rows

    def count(self, table: Table, by: str, where: str = "true") -> Measurement:
        query = f"SELECT {by}, count(*) FROM {table.relation} WHERE {where} GROUP BY ALL"
        peer, rows = self.answer(query)
        command = self.command("count", table.name, "--by", by, "--where", where, "--format", "csv")
        ours = self.bench.measure(
            "icetow", command, lambda out: rows_of(out.partition("\n")[2]) == rows
        )
        self.bench.judge_timed(Job.GROUP, ours, [peer])
        return ours

    def count_in_c(self, table: Table, by: str) -> None:
        peer, rows = self.answer(f"SELECT count(*), {by} FROM {table.relation} GROUP BY ALL")
        command = [self.read_arrow, "count", table.name, by]
        ours = self.bench.measure("icetow", command, f"{len(rows)},{table.rows}\n".__eq__)
        self.bench.judge_timed(Job.GROUP, ours, [peer], interface="C API")

    def query(self, table: Table, query: str) -> Measurement:
        peer, rows = self.answer(query.format(table.relation))
        command = self.command("sql", "-S", "-e", query.format(table.name))
        ours = self.bench.measure("icetow", command, lambda out: rows_of(out) == rows)
        self.bench.judge_timed(Job.GROUP, ours, [peer], interface="SQL")
        return ours

    def verify(self, a: Table, b: Table) -> Measurement:
        sums = "SELECT count(*), sum(hash(*COLUMNS(*))) AS hashes FROM"
        query = f"SELECT #1 FROM ({sums} {a.relation} INTERSECT {sums} {b.relation})"
        peer = self.duckdb(query, f"{a.rows}\n".__eq__)
        command = self.command("verify", a.name, b.name)
        ours = self.bench.measure(
            "icetow", command, lambda out: f"hold the same {a.rows:,} rows" in out, runs=2
        )
        self.bench.judge_timed(Job.VERIFY, ours, [peer])
        return ours

    def export_parquet(self, table: Table) -> Measurement:
        path = self.bench.folder / "export.parquet"
        sums = "SELECT count(*), sum(id) FROM"
        expected = duckdb.sql(f"{sums} {table.relation}").fetchall()

        def is_whole(_: str) -> bool:
            found = duckdb.sql(f"{sums} '{path}'").fetchall()
            path.unlink()
            return found == expected

        options = "COMPRESSION zstd, COMPRESSION_LEVEL 1"
        peer = self.duckdb(f"COPY (FROM {table.relation}) TO '{path}' ({options})", is_whole)
        command = self.command("scan", table.name, "-o", path)
        ours = self.bench.measure("icetow", command, is_whole, runs=2)
        self.bench.judge_timed(Job.EXPORT, ours, [peer])
        return ours

    def export_text(self, table: Table, format: str, through_sql: bool = False) -> None:
        """Into a pipe, since a disk would set the pace."""
        options = "FORMAT json" if format == "jsonl" else f"HEADER {not through_sql}"
        is_whole = f"{table.rows + (format == 'csv' and not through_sql)}\n".__eq__
        statement = f"COPY (FROM {table.relation}) TO '/dev/stdout' ({options})"
        peer = self.duckdb(statement, is_whole, "lines")
        command = self.command("scan", table.name, "--format", format)
        if through_sql:
            command = self.command("sql", "-S", "-e", f"SELECT * FROM {table.name}")
        ours = self.bench.measure("icetow", counting_lines(command), is_whole, runs=2)
        self.bench.judge_timed(
            Job.EXPORT, ours, [peer], interface="SQL" if through_sql else "command"
        )

    def export_arrow(self, table: Table) -> None:
        peer, rows = self.answer(f"FROM {table.relation}", "arrow")
        command = [self.read_arrow, "scan", table.name]
        ours = self.bench.measure("icetow", command, lambda out: rows_of(out) == rows)
        self.bench.judge_timed(Job.EXPORT, ours, [peer], interface="C API")


def logs(contest: Contest, small: list[Table], large: list[Table]) -> None:
    """Each list has DuckDB's files, and then icetow's."""
    bench = contest.bench

    def at_both_sizes(title: str, job: Callable[[list[Table]], Measurement]) -> None:
        times = []
        for tables in (small, large):
            bench.case(f"{tables[0].rows // 10**6} million rows {title}")
            times.append(job(tables))
        bench.expect_scaling(*times)

    at_both_sizes(
        "by two keys, filtered", lambda t: contest.count(t[0], "host, status", "bytes > 50000")
    )
    at_both_sizes("in other files", lambda tables: contest.verify(*tables))
    at_both_sizes("to Parquet", lambda tables: contest.export_parquet(tables[0]))
    table = large[0]
    bench.case("50 million rows by host")
    contest.count(table, "host")
    contest.count_in_c(table, "host")
    bench.case("50 million rows, three aggregates")
    contest.query(table, "SELECT path, count(*), sum(bytes), max(status) FROM {} GROUP BY path")
    bench.case("50 million rows, 4 million groups")
    top = "SELECT host, path, sum(bytes) FROM {} GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10"
    contest.query(table, top)
    bench.case("50 million rows to CSV")
    contest.export_text(table, "csv")
    bench.case("50 million rows to Arrow")
    contest.export_arrow(table)
    bench.case("5 million rows to text")
    contest.export_text(small[0], "csv", through_sql=True)


def uneven_row_groups(contest: Contest) -> None:
    """Batches of a few long strings, in turn with many short ones, must not pile up memory."""
    bench, path = contest.bench, contest.bench.folder / "uneven.parquet"
    groups = [
        pyarrow.table({"one": pyarrow.repeat(1, rows), "text": pyarrow.repeat(text, rows)})
        for text, rows in 2 * [("x" * 1000, 40_000)] + 3 * [("", 400_000)]
    ]
    with pyarrow.parquet.ParquetWriter(path, groups[0].schema) as writer:
        for group in 40 * groups:
            writer.write_table(group)
    total = 40 * sum(map(len, groups))
    bench.case("Uneven row groups, to Arrow")
    ours = bench.measure("icetow", [contest.read_arrow, "scan", path], f"{total},{total}\n".__eq__)
    bench.expect_memory(ours, MEMORY_LIMIT_MB)


def run(bench: Bench) -> None:
    contest = Contest(bench)
    lake = bench.lake(default=True)
    uneven_row_groups(contest)

    def twice(name: str, rows: int, columns: str, by: str | None = None) -> list[Table]:
        table = samples.add_table(lake, f"db.{name}", rows, columns, by)
        return [table, samples.reload(bench, lake, table, f"db.{name}_again", by)]

    small, large = (twice(f"t{n}", n, samples.log_columns(n), "dt") for n in (ROWS // 10, ROWS))
    logs(contest, small, large)

    for name, title, rows, columns, by, format in (
        ("wide", "500 columns", 100_000, samples.WIDE_COLUMNS, None, "csv"),
        ("nested", "nested types", 3_000_000, samples.NESTED_COLUMNS, "person.country", "jsonl"),
        ("text", "long strings", 300_000, samples.TEXT_COLUMNS, "length(body)", "csv"),
    ):
        table, again = twice(name, rows, columns)
        bench.case(title)
        if by:
            contest.count(table, by)
        contest.verify(table, again)
        bench.case(f"{title}, to Parquet")
        contest.export_parquet(table)
        bench.case(f"{title}, to {format.upper()}")
        contest.export_text(table, format)

    deleted = samples.tables_with_deletes(bench.lake("hadoop"), ROWS // 5)
    titles = ("position deletes", "deletion vectors", "equality deletes")
    for title, table in zip(titles, deleted.values(), strict=True):
        bench.case(f"10 million rows, with {title}")
        contest.count(table, "host")

    scattered = samples.reload(bench, lake, small[0], "db.scattered", "truncate(500, id)")
    bench.case("10,000 partitions")
    contest.count(scattered, "host")
    bench.case("10,000 partitions, to Arrow")
    contest.export_arrow(scattered)
