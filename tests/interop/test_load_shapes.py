"""Loads of the shapes that the row writer treats in ways of their own."""

import numpy
import pyarrow
import pyarrow.csv
import pyarrow.parquet
import pytest


def load(icetow, tmp_path, rows, *options):
    source = tmp_path / "rows.parquet"
    pyarrow.parquet.write_table(rows, source, row_group_size=700)
    return icetow.json("load", "db.t", source, "--create", *options)


def in_order(lake):
    return lake.table("db.t").scan().to_arrow().sort_by("id")


def test_short_batches_of_many_columns_all_arrive(icetow, lake, tmp_path):
    columns = {f"c{n}": numpy.arange(5000) * n % 977 for n in range(60)}
    rows = pyarrow.table({"id": numpy.arange(5000), **columns})
    load(icetow, tmp_path, rows, "--partition-by", "bucket(3, id)")
    assert in_order(lake).equals(rows)


@pytest.mark.parametrize("kind", ["int32", "int64", "string"])
def test_runs_and_nulls_land_in_their_own_partitions(icetow, lake, tmp_path, kind):
    keys = [0, 0, None, 0, None, None, 256, 256, 0, 512, *range(100)] * 3
    rows = pyarrow.table({"id": range(len(keys)), "key": pyarrow.array(keys).cast(kind)})
    source = tmp_path / "rows.csv"
    pyarrow.csv.write_csv(rows, source)
    lake.create("db.t", rows.slice(0, 0), "key")
    icetow("load", "db.t", source)

    assert in_order(lake).to_pydict() == rows.to_pydict()
    tasks = lake.table("db.t").scan().plan_files()
    assert len(tasks) == len(set(keys))
    for task in tasks:
        stored = pyarrow.parquet.ParquetFile(task.file.file_path.removeprefix("file:")).read()
        assert set(stored["key"].to_pylist()) == {task.file.partition[0]}
    assert not list(lake.warehouse.rglob(".icetow-*"))


def test_spark_reads_the_short_pages_of_very_many_columns(icetow, lake, tmp_path):
    ids = numpy.arange(9000)
    rows = pyarrow.table({"id": ids, **{f"c{n}": ids * n % (n * n) for n in range(1, 600)}})
    load(icetow, tmp_path, rows)

    assert in_order(lake).equals(rows)
    sums = tuple(rows[name].to_numpy().sum() for name in ("c3", "c599"))
    assert lake.spark("SELECT sum(c3), sum(c599) FROM db.t") == [sums]
