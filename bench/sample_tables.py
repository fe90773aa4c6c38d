"""Tables of many shapes for reading. DuckDB writes their files, and PyIceberg or Iceberg's Java
library commits them."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import duckdb

from harness import Bench
from support.lake import Lake
from support.spark import spark_jars
from support.tools import need_java

PARTS = 10


@dataclass
class Table:
    name: str
    rows: int
    relation: str  # the same rows, as DuckDB reads them


def parquet_files(folder: Path, options: str = "") -> str:
    paths = sorted(map(str, folder.rglob("*.parquet")))
    return f"read_parquet({paths}, hive_partitioning = false{options})"


def log_columns(rows: int) -> str:
    return f"""
        DATE '2026-08-10' + (id * {PARTS} // {rows})::INT AS dt,
        make_timestamp(1786320000000000 + id * 17280) AS ts,
        'web-' || hash(id, 1) % 200 || '.example.org' AS host,
        '/items/' || hash(id, 2) % 20000 AS path,
        [200, 200, 200, 304, 404, 500][1 + (hash(id, 3) % 6)::INT] AS status,
        (hash(id, 4) % 100000)::BIGINT AS bytes"""


WIDE_COLUMNS = ", ".join(
    (
        f"(hash(id, {i}) % 1000)::INT AS c{i}",
        f"(hash(id, {i}) % 10000000)::BIGINT AS c{i}",
        f"hash(id, {i}) % 1000000 / 100 AS c{i}",
        f"CASE WHEN hash(id, {i}) % 4 > 0 THEN 'code-' || hash(id, -{i}) % 50 END AS c{i}",
    )[i % 4]
    for i in range(499)
)
NESTED_COLUMNS = """
    {'country': 'c' || hash(id, 1) % 90, 'age': (hash(id, 2) % 80)::INT,
     'place': {'x': hash(id, 3) % 36000 / 100, 'y': hash(id, 4) % 18000 / 100}} AS person,
    ['tag' || hash(id, n) % 300 FOR n IN range((hash(id, 5) % 6)::INT)] AS tags,
    MAP {'clicks': (hash(id, 6) % 50)::BIGINT, 'views': (hash(id, 7) % 900)::BIGINT} AS counts"""
TEXT_COLUMNS = """
    'topic-' || hash(id, 1) % 40 AS topic,
    repeat('A line of a report, "quoted" in part: ' || md5(id::VARCHAR) || '. ',
           1 + (hash(id, 2) % 56)::INT) AS body"""


def write_parts(folder: Path, rows: int, columns: str, options: str = "") -> list[Path]:
    folder.mkdir(parents=True)
    paths = [folder / f"{part}.parquet" for part in range(PARTS)]
    for part, path in enumerate(paths):
        ids = f"range({rows * part // PARTS}, {rows * (part + 1) // PARTS}) AS t(id)"
        query = f"SELECT id, {columns} FROM {ids}"
        duckdb.execute(f"COPY ({query}) TO '{path}' (COMPRESSION zstd{options})")
    return paths


def add_table(lake: Lake, name: str, rows: int, columns: str, by: str | None = None) -> Table:
    import pyarrow.parquet

    folder = lake.warehouse / "files" / name
    paths = write_parts(folder, rows, columns)
    schema = pyarrow.parquet.read_schema(paths[0])
    lake.create(name, schema.empty_table(), by).add_files([f"file://{path}" for path in paths])
    return Table(lake / name, rows, parquet_files(folder))


def reload(bench: Bench, lake: Lake, table: Table, name: str, by: str | None = None) -> Table:
    """The same rows, in files that icetow writes."""
    partitioning = f"PARTITIONED BY ({by})" if by else ""
    statement = f"CREATE TABLE {lake / name} {partitioning} AS SELECT * FROM {table.name}"
    bench.icetow("sql", "-e", statement, timeout=900)
    return Table(lake / name, table.rows, parquet_files(lake.folder(name)))


def run_java(program: str, *args: object) -> None:
    import pyspark

    need_java()
    classpath = ":".join([*map(str, spark_jars()), f"{Path(pyspark.__file__).parent}/jars/*"])
    words = ["java", "-cp", classpath, Path(__file__).with_name(program), *args]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{program} failed:\n{done.stderr[-4000:]}")


def tables_with_deletes(lake: Lake, rows: int) -> dict[str, Table]:
    """A tenth of the rows are deleted, in three ways. DuckDB takes them out by an anti join, and
    reads the positions of deletion vectors from the position delete files."""
    folder = lake.warehouse / "files"
    ids = ", FIELD_IDS {id: 1, dt: 2, ts: 3, host: 4, path: 5, status: 6, bytes: 7}"
    paths = write_parts(folder / "data", rows, log_columns(rows), ids)
    for kind in ("positions", "keys"):
        (folder / kind).mkdir()
    for path in paths:
        deleted = f"FROM read_parquet('{path}', file_row_number = true) WHERE hash(id, 9) % 10 = 0"
        duckdb.execute(
            f"""COPY (SELECT 'file://{path}' AS file_path, file_row_number AS pos {deleted})
                TO '{folder}/positions/{path.name}'
                (COMPRESSION zstd, FIELD_IDS {{file_path: 2147483546, pos: 2147483545}});
                COPY (SELECT id {deleted}) TO '{folder}/keys/{path.name}'
                (COMPRESSION zstd, FIELD_IDS {{id: 1}});
                COPY (SELECT file_row_number {deleted}) TO '{folder}/positions/{path.stem}.txt'
                (HEADER false)"""
        )
    run_java("MakeDeletes.java", f"file://{lake.warehouse}/db", folder, PARTS, rows // PARTS)

    def without(deletes: str, options: str, condition: str) -> str:
        data, gone = parquet_files(folder / "data", options), parquet_files(folder / deletes)
        return f"(SELECT d.* FROM {data} d ANTI JOIN {gone} g ON {condition})"

    by_position = without(
        "positions",
        ", filename = true, file_row_number = true",
        "g.file_path = 'file://' || d.filename AND g.pos = d.file_row_number",
    )
    relations = {
        "positions": by_position,
        "vectors": by_position,
        "keys": without("keys", "", "g.id = d.id"),
    }
    ((live,),) = duckdb.sql(f"SELECT count(*) FROM {relations['keys']}").fetchall()
    return {kind: Table(lake / f"db.{kind}", live, each) for kind, each in relations.items()}
