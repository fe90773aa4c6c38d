"""Arrow streams, in each of the layouts that producers use."""

import decimal
import random
import subprocess
import sys

import pyarrow as pa
import pyarrow.feather

from support.arrow_bridge import BEFORE_LOADING, LOADING, build_bridge

ROWS = 20_000


def test_every_layout_arrives_from_slices_and_with_hidden_values(icetow, lake, tmp_path):
    draw = random.Random(1)
    numbers = [draw.randrange(100) for _ in range(ROWS)]
    texts = ["é" * (n % 20) for n in numbers]
    lists = [[n, None, 7][: n % 4] for n in numbers]
    columns = {
        "byte": pa.array(numbers, pa.int8()),
        "unsigned": pa.array(numbers, pa.uint32()),
        "long": pa.array(numbers, pa.int64()),
        "real": pa.array(numbers, pa.float32()),
        "flag": pa.array([n > 50 for n in numbers]),
        "money": pa.array(map(decimal.Decimal, numbers), pa.decimal128(9, 2)),
        "seconds": pa.array(numbers, pa.timestamp("s")),
        "fixed": pa.array([bytes([n] * 3) for n in numbers], pa.binary(3)),
        "text": pa.array(texts),
        "large": pa.array(texts, pa.large_string()),
        "view": pa.array(texts, pa.string_view()),
        "coded": pa.array(texts).dictionary_encode(),
        "items": pa.array(lists),
        "large_items": pa.array(lists, pa.large_list(pa.int64())),
        "pair": pa.array([[n, n + 1] for n in numbers], pa.list_(pa.int32(), 2)),
        "tags": pa.array(
            [[(f"k{k}", text) for k in range(len(text) % 3)] for text in texts],
            pa.map_(pa.string(), pa.string()),
        ),
    }
    # Under a null struct its fields keep their values, which must not show.
    hidden = pa.array([n % 7 == 0 for n in numbers])
    inner = pa.StructArray.from_arrays(list(columns.values()), list(columns), mask=hidden)
    sparse = {f"sparse_{name}": field for name, field in zip(columns, inner.flatten(), strict=True)}
    rows = pa.table({"id": range(ROWS), **columns, **sparse, "inner": inner})
    source = tmp_path / "rows.arrow"
    pyarrow.feather.write_feather(rows, source, chunksize=ROWS)

    read = f"import pyarrow.feather\nrows = pyarrow.feather.read_table('{source}').slice(13)"
    script = read + BEFORE_LOADING.format(library=build_bridge(tmp_path)) + LOADING
    subprocess.run([sys.executable, "-c", script], env=icetow.env, check=True)

    stored = lake.table("db.t").scan().to_arrow().sort_by("id")
    for name in rows.column_names:
        assert stored[name].to_pylist() == rows[name].slice(13).to_pylist(), name
