"""Equality deletes, which neither Spark's SQL nor PyIceberg writes."""

from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from support.lake import Lake
from support.spark import Spark


def delete_by_equality(spark: Spark, lake: Lake, path: Path, keys: Any) -> None:
    """Commits an equality delete file with Iceberg's Java library, as Flink would."""
    session: Any = spark.session
    jvm = session._jvm
    iceberg = jvm.org.apache.iceberg
    table = iceberg.spark.Spark3Util.loadIcebergTable(session._jsparkSession, lake / "db.t")
    keys = pyarrow.table(keys)
    field_ids = session.sparkContext._gateway.new_array(jvm.int, keys.num_columns)
    fields = []
    for n, field in enumerate(keys.schema):
        field_ids[n] = table.schema().findField(field.name).fieldId()
        fields.append(field.with_metadata({"PARQUET:field_id": str(field_ids[n])}))
    pyarrow.parquet.write_table(keys.cast(pyarrow.schema(fields)), path)
    builder = iceberg.FileMetadata.deleteFileBuilder(table.spec()).ofEqualityDeletes(field_ids)
    builder.withPath(str(path)).withFileSizeInBytes(path.stat().st_size)
    table.newRowDelta().addDeletes(builder.withRecordCount(keys.num_rows).build()).commit()
