"""A restore script under spark-sql and under icetow-sql, and a grouped count against DuckDB."""

import shlex
from pathlib import Path

import duckdb

from bench_read import LOG_ROWS, ROWS, against_duckdb
from harness import Bench
from support.spark_sql import (
    RESTORE_ENV,
    catalog_flags,
    install_restore_scripts,
    spark_sql_program,
)
from support.tools import ROOT

DAY = "2026-08-10"
DAY_ROWS = 1_000_000


def wrapper(path: Path, command: list[str]) -> str:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)
    return str(path)


def restore_a_day(bench: Bench, samples: Path) -> None:
    """Both catalogs are folders, so that no server's time is in the figures."""
    bench.case(f"the restore script, for a day of {DAY_ROWS:,} rows")
    script, _ = install_restore_scripts(samples, bench.folder)
    copy, home = bench.lake("hadoop"), bench.lake("hadoop")
    day = f"SELECT * FROM db.a WHERE id < {DAY_ROWS}"
    for lake in (copy, home):
        bench.icetow("sql", "-e", f"CREATE TABLE {lake / 'logs.t'} PARTITIONED BY (dt) AS {day}")
    flags = catalog_flags("glue_prod", copy.spark_properties)
    flags += catalog_flags("hive_prod", home.spark_properties)
    spark_sql, spark_env = spark_sql_program(bench.folder)
    env = {**spark_env, **RESTORE_ENV, "TABLE": "t", "DT": DAY, "CONFIRM_RESTORE": "1"}

    ours, peer = (
        bench.measure(
            name,
            [script],
            lambda out: f"dest count after restore={DAY_ROWS}" in out,
            runs=runs,
            env={**env, "SPARK_SQL_BIN": wrapper(bench.folder / name, [*program, *flags])},
        )
        for name, program, runs in (
            ("icetow-sql", bench.icetow.command("sql"), 3),
            ("spark-sql", spark_sql, 1),
        )
    )
    bench.expect_faster(ours, [peer], times=100)


def run(bench: Bench) -> None:
    lake = bench.lake(default=True)
    source = bench.folder / "rows.parquet"
    duckdb.execute(f"COPY ({LOG_ROWS}) TO '{source}' (COMPRESSION zstd)")
    bench.icetow("load", "db.a", source, "--create", "--partition-by", "dt", timeout=900)
    source.unlink()

    bench.case(f"count {ROWS:,} rows by host")
    query = "SELECT host, count(*) FROM {} GROUP BY host ORDER BY host"
    ours = bench.measure(
        "icetow-sql",
        bench.icetow.command("sql", "-S", "-e", query.format("db.a")),
        lambda out: sum(int(line.split("\t")[1]) for line in out.splitlines()) == ROWS,
    )
    paths = [str(path) for path in lake.data_files("db.a")]
    files = f"read_parquet({paths}, hive_partitioning = false)"
    against_duckdb(bench, ours, query.format(files), ROWS)

    samples = ROOT.parent / "shared"
    if samples.is_dir():
        restore_a_day(bench, samples)
    else:
        bench.case(f"the restore script is left out, since there is no {samples}")
