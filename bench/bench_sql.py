"""A restore script under spark-sql and under icetow-sql."""

import shlex
from pathlib import Path

from harness import Bench
from jobs import Job
from sample_tables import add_table, log_columns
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
    bench.case(f"{DAY_ROWS:,} rows")
    script, _ = install_restore_scripts(samples, bench.folder)
    copy, home = bench.lake("hadoop"), bench.lake("hadoop")
    day = "SELECT * FROM db.a"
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
    bench.judge(Job.RESTORE_SCRIPT, ours, [peer], interface="SQL")


def run(bench: Bench) -> None:
    samples = ROOT.parent / "shared"
    if not samples.is_dir():
        bench.case(f"the restore script is left out, since there is no {samples}")
        return
    add_table(bench.lake(default=True), "db.a", DAY_ROWS, log_columns(DAY_ROWS * 10), "dt")
    restore_a_day(bench, samples)
