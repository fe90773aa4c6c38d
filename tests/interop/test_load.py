"""Loading: inputs, commits, replacing, and the files that other engines then read."""

import datetime
import decimal
import gzip
import json
import resource
import signal
import subprocess
import time
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.lake import fingerprint, local_path

DAYS = "dt,n\n2026-08-17,1\n2026-08-18,2\n2026-08-18,3\n"
DAY = "dt = '2026-08-18'"


@pytest.fixture
def write(icetow):
    """Writes a file in the command's working folder, and returns its name."""

    def write_file(name, content):
        path = icetow.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pa.Table):
            pq.write_table(content, path, row_group_size=1000)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write_file


def numbers(lake):
    return [row[0] for row in lake.rows("db.t", selected_fields=("n",))]


def test_files_of_every_kind_go_into_one_commit(icetow, lake, write):
    write("a1.csv", "n\n1\n")
    write("a2.csv", "N\n2\n")
    write("b.gz", gzip.compress(b"n\n3\n") + gzip.compress(b"4\n"))
    write("c.zst", pa.compress(b"n\n5\n", "zstd", asbytes=True))
    write("part", pa.table({"n": pa.array([6], pa.int32())}))
    write("folder/_SUCCESS", "done")
    (icetow.home / "folder/link").symlink_to("../part")
    write("empty.csv", "")
    icetow("create", "db.t", "--schema", "n bigint")
    files = ["a?.csv", "b.gz", "c.zst", "folder", "empty.csv", "-"]
    report = icetow.json("load", "db.t", *files, input="n\n7")
    assert numbers(lake) == [1, 2, 3, 4, 5, 6, 7]
    assert [str(s.snapshot_id) for s in lake.table("db.t").snapshots()] == [report["snapshot_id"]]
    assert (report["rows"], report["files"]) == (7, 1)


def test_files_on_s3_load_by_wildcard_and_by_folder(icetow, lake, s3_server):
    folder = s3_server.new_folder()
    objects = {
        "a/1.csv": b"n,pad\n" + b"".join(b"%d,%s\n" % (n, b"x" * 999) for n in range(9000)),
        "a/_SUCCESS": b"done",
        "b/2.csv.gz": gzip.compress(b"n\n9000\n"),
        "b/deeper/3.csv.gz": gzip.compress(b"n\n-1\n"),
        "b/notes.txt": b"no rows",
    }
    for name, body in objects.items():
        key = s3_server.key(f"{folder}/{name}")
        s3_server.client.put_object(Bucket=s3_server.bucket, Key=key, Body=body)
    icetow("load", "db.t", f"{folder}/a", f"{folder}/*/*.gz", "--create", env=s3_server.variables)
    assert numbers(lake) == list(range(9001))


def test_standard_input_can_create_a_table(icetow, lake):
    icetow("load", "db.t", "-", "--create", input=DAYS)
    assert numbers(lake) == [1, 2, 3]


@pytest.mark.parametrize(
    ("files", "code", "message"),
    [
        (["missing.csv"], 1, "missing.csv"),
        (["x*.csv"], 1, "no file matches"),
        (["a.csv", "./a.csv"], 2, "named twice"),
        (["a.csv", "cut.gz"], 1, "cut.gz"),
        (["a.csv", "cut.parquet"], 1, "cut.parquet"),
        (["book.xlsx"], 1, "save it as CSV"),
    ],
)
def test_an_unusable_file_creates_nothing(icetow, lake, write, files, code, message):
    write("a.csv", DAYS)
    write("cut.gz", gzip.compress(DAYS.encode())[:-6])
    whole = (icetow.home / write("whole.parquet", pa.table({"n": [1]}))).read_bytes()
    write("cut.parquet", whole[:-9])
    write("book.xlsx", b"PK\x03\x04\x14\x00")
    assert message in icetow("load", "db.t", *files, "--create", code=code).err
    assert fingerprint(lake.warehouse) == {}


def test_a_missing_table_is_made_only_on_request(icetow, lake, write):
    assert "--create" in icetow("load", "db.t", write("a.csv", DAYS), code=4).err
    daily = ("load", "db.t", "a.csv", "--create", "--partition-by")
    icetow(*daily, "dt")
    icetow(*daily, "dt")
    assert "keeps its layout" in icetow(*daily, "n", code=2).err
    assert numbers(lake) == [1, 1, 2, 2, 3, 3]


def test_a_dry_run_checks_every_row_and_writes_nothing(icetow, lake, write):
    plan = icetow.json("load", "db.t", write("a.csv", DAYS), "--create", "--dry-run")
    assert plan["rows"] == 3
    assert plan["columns"] == [{"name": "dt", "type": "date"}, {"name": "n", "type": "long"}]
    assert fingerprint(lake.warehouse) == {}
    icetow("create", "db.t", "--schema", "dt date, n int")
    assert "line 5" in icetow("load", "db.t", "-", "--dry-run", input=DAYS + "x,4", code=1).err


def test_a_late_bad_value_leaves_no_file_behind(icetow, lake, write):
    small = "write.target-file-size-bytes=20000"
    icetow("create", "db.t", "--schema", "n bigint", "--property", small)
    before = fingerprint(lake.warehouse)
    text = "n\n" + "".join(f"{n * n}\n" for n in range(400_000)) + "oops\n"
    assert "line 400002" in icetow("load", "db.t", write("a.csv", text), code=1).err
    assert fingerprint(lake.warehouse) == before


def test_a_write_that_fails_leaves_no_file_behind(icetow, lake, write):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    write("a.csv", "big,id\n" + "".join(f"{n > 9},{uuid.uuid4()}\n" for n in range(50_000)))
    command = ("load", "db.t", "a.csv", "--create", "--partition-by=big")
    assert "File too large" in icetow(*command, code=1, preexec_fn=limit_file_size).err
    assert fingerprint(lake.warehouse) == {}


def test_an_interrupt_ends_a_load_that_waits_for_input(icetow, lake):
    icetow("create", "db.t", "--schema", "n bigint")
    before = fingerprint(lake.warehouse)
    with icetow.start("load", "db.t", "-", stdin=subprocess.PIPE) as process:
        process.stdin.write("n\n" + "1234567\n" * 300_000)
        process.stdin.flush()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert fingerprint(lake.warehouse) == before


def test_a_load_survives_a_commit_made_while_it_runs(icetow, lake):
    lake.create("db.t", {"n": [1]})
    with icetow.start("load", "db.t", "-", stdin=subprocess.PIPE) as process:
        process.stdin.write("n\n" + "3\n" * 100_000)
        process.stdin.flush()
        lake.append("db.t", {"n": [2]})
        assert process.communicate()[1] == ""
    assert numbers(lake) == [1, 2] + [3] * 100_000


def test_an_operation_id_loads_once_and_undo_takes_it_back(icetow, lake, write):
    lake.create("db.t", {"n": [1]})
    command = ("load", "db.t", write("a.csv", "n\n2\n"), "--operation-id", "nightly-1")
    report = icetow.json(*command)
    assert icetow.json(*command)["already_applied"]
    assert numbers(lake) == [1, 2]
    icetow.undo(report)
    assert numbers(lake) == [1]


@pytest.mark.parametrize("layout", [(), ("--partition-by", "dt")])
def test_replacing_swaps_the_matching_rows_in_one_commit(icetow, lake, write, layout):
    icetow("load", "db.t", write("a.csv", DAYS), "--create", *layout)
    command = ("load", "db.t", write("b.csv", "dt,n\n2026-08-18,9\n"), "--replace-where", DAY)
    icetow(*command, code=2)
    assert icetow.json(*command, "--yes")["replaced_rows"] == 2
    assert numbers(lake) == [1, 9]
    assert len(lake.table("db.t").snapshots()) == 2


def test_replacing_refuses_stray_rows_and_empty_files(icetow, lake, write):
    icetow("load", "db.t", write("a.csv", DAYS), "--create")
    before = fingerprint(lake.warehouse)
    replace = ("--replace-where", DAY, "--yes")
    assert "a.csv: line 2" in icetow("load", "db.t", "a.csv", *replace, code=1).err
    assert "--allow-empty" in icetow("load", "db.t", write("b.csv", "dt,n\n"), *replace, code=3).err
    assert fingerprint(lake.warehouse) == before
    icetow("load", "db.t", "b.csv", *replace, "--allow-empty")
    assert numbers(lake) == [1]


def test_parquet_makes_a_table_of_its_own_types(icetow, lake, write):
    data = pa.table(
        {
            "n": range(2500),
            "price": pa.array([decimal.Decimal("1.50"), None] * 1250, pa.decimal128(9, 2)),
            "at": pa.array([datetime.datetime(2026, 8, 18, 9)] * 2500, pa.timestamp("ns")),
            "tags": [["a", None], None, [], ["b"], ["c"]] * 500,
            "place": [{"x": 1.5, "name": "é"}, None] * 1250,
            "counts": pa.array([[("k", 1)], None] * 1250, pa.map_(pa.string(), pa.int32())),
        }
    )
    icetow("load", "db.t", write("a.parquet", data), "--create", "--partition-by", "bucket(3, n)")
    loaded = lake.table("db.t").scan().to_arrow().sort_by("n")
    assert loaded.to_pylist() == data.to_pylist()


def test_parquet_fields_match_by_name_and_cast_exactly(icetow, lake, write):
    schema = "n int, dt date, place struct<x: bigint, y: string, z: int>, at timestamp"
    icetow("create", "db.t", "--schema", schema)
    data = {"PLACE": [{"y": "a", "X": 1}], "dt": ["2026-08-18"], "n": [7]}
    icetow("load", "db.t", write("a.parquet", pa.table(data)))
    row = (7, datetime.date(2026, 8, 18), {"x": 1, "y": "a", "z": None}, None)
    assert lake.rows("db.t") == [row]

    for bad, message in [
        ({"n": [2**31]}, "2147483648"),
        ({"n": [1.5]}, "without changing it"),
        ({"place": [{"w": 1}]}, "'w' matches none"),
        ({"at": [datetime.datetime(2026, 8, 18, 9)]}, "--timezone"),
    ]:
        assert message in icetow("load", "db.t", write("b.parquet", pa.table(bad)), code=1).err
    icetow("load", "db.t", "b.parquet", "--timezone", "Asia/Seoul")
    assert lake.rows("db.t")[1][3] == datetime.datetime(2026, 8, 18, tzinfo=datetime.UTC)


def test_a_column_that_the_file_lacks_takes_its_default(icetow, new_lake, write):
    lake = new_lake("hadoop", default=True)
    icetow("create", "db.t", "--schema", "n int, dt date not null", "--format-version", 3)
    assert "requires" in icetow("load", "db.t", write("a.csv", "n\n1\n"), code=1).err
    path = lake.warehouse / "db/t/metadata/v1.metadata.json"
    metadata = json.loads(path.read_text())
    metadata["schemas"][0]["fields"][1]["write-default"] = "2026-08-18"
    path.write_text(json.dumps(metadata))
    icetow("load", "db.t", "a.csv")
    [file] = lake.warehouse.rglob("*.parquet")
    assert pq.read_table(file).to_pylist() == [{"n": 1, "dt": datetime.date(2026, 8, 18)}]


def test_scattered_rows_give_each_partition_one_file_in_little_memory(icetow, lake, write):
    rows = "".join(f"{n % 500},{n},{'x' * 80}\n" for n in range(150_000))
    write("a.csv", "part,n,text\n" + rows)
    report = icetow.json("load", "db.t", "a.csv", "--create", "--partition-by=part", "--memory=16M")
    assert report["files"] == 500
    found = lake.rows("db.t", row_filter="part = 77", selected_fields=("n",))
    assert found == [(n,) for n in range(77, 150_000, 500)]


def test_partitions_that_come_back_get_at_most_two_files(icetow, lake, write):
    runs = [0, 1, 2, 0, 1, 2, 0]
    padding = "x" * 1000
    rows = (f"{part},{n},{padding}\n" for part in runs for n in range(20_000 if part else 2000))
    write("a.csv", "part,n,text\n" + "".join(rows))
    icetow("load", "db.t", "a.csv", "--create", "--partition-by=part", "--memory=16M")
    for part, expected in enumerate([6000, 40_000, 40_000]):
        files = lake.data_files("db.t", row_filter=f"part = {part}")
        assert len(files) <= 2
        assert sum(pq.read_metadata(file).num_rows for file in files) == expected


def test_files_end_near_the_target_size(icetow, lake, write):
    write("a.csv", "n,id\n" + "".join(f"{n},{uuid.uuid4()}\n" for n in range(100_000)))
    icetow("load", "db.t", "a.csv", "--create", "--property=write.target-file-size-bytes=300000")
    sizes = sorted(file.stat().st_size for file in lake.data_files("db.t"))
    assert sizes[len(sizes) // 2] > 150_000
    assert sizes[-1] < 460_000
    assert numbers(lake) == list(range(100_000))


def test_files_follow_the_sort_order(icetow, lake, write):
    from pyiceberg.transforms import IdentityTransform

    table = lake.create("db.t", pa.table({"part": [0], "n": [0]}).slice(0, 0), partition_by="part")
    with table.update_sort_order() as order:
        order.desc("n", IdentityTransform())
    write("a.csv", "part,n\n" + "".join(f"{n % 2},{n * 7919 % 100_000}\n" for n in range(100_000)))
    icetow("load", "db.t", "a.csv")
    table = lake.table("db.t")
    files = [task.file for task in table.scan().plan_files()]
    assert [file.sort_order_id for file in files] == [table.sort_order().order_id] * 2
    for file in files:
        values = pq.ParquetFile(local_path(file.file_path)).read()["n"].to_pylist()
        assert values == list(range(99_998 + file.partition[0], -1, -2))


def test_the_object_storage_layout_is_that_of_spark(icetow, lake, write, tmp_path):
    properties = ["write.object-storage.enabled=true", f"write.data.path={tmp_path}/data"]
    options = [f"--property={each}" for each in properties]
    icetow("load", "db.t", write("a.csv", "n\n1\n"), "--create", "--partition-by=n", *options)
    [ours] = lake.data_files("db.t")
    table = lake.table("db.t")
    hashed = table.location_provider().new_data_location(ours.name).removesuffix(ours.name)
    space = lake.folder("db.t").parent.name
    assert str(ours) == f"{hashed}{space}/t/n=1/{ours.name}"


def test_awkward_names_and_values_can_partition_a_table(icetow, lake, write):
    values = ["a/b", "50%", "x+y z", "a#b", "..", "", "é" * 300, None]
    fields = ["" if value is None else f'"{value}"' for value in values]
    text = "".join(f"{field},{n},😀,x\n" for n, field in enumerate(fields))
    write("a.csv", "flight no.,1st,😀,a#b\n" + text)
    icetow(
        "load", "db.t", "a.csv", "--create", "--partition-by", "`flight no.`, `1st`, `😀`, `a#b`"
    )
    expected = [(value, n, "😀", "x") for n, value in enumerate(values)]
    assert lake.spark("SELECT * FROM db.t ORDER BY `1st`") == expected
    assert lake.spark("SELECT `1st` FROM db.t WHERE `flight no.` = '50%'") == [(1,)]
    assert sorted(lake.rows("db.t"), key=lambda row: row[1]) == expected


def test_bounds_of_long_strings_and_nan_lose_no_rows(icetow, lake, write):
    texts = ["a" * 15 + "日本語", "a" * 15 + "\ud7ffb", "\U0010ffff" * 17]
    rows = [f"{n},{text},3\n{n},{text},NaN\n" for n, text in enumerate(texts)]
    icetow(
        "load", "db.t", write("a.csv", "n,s,x\n" + "".join(rows)), "--create", "--partition-by=n"
    )
    for task in lake.table("db.t").scan().plan_files():
        for bounds in (task.file.lower_bounds, task.file.upper_bounds):
            assert len(bounds.get(2, b"").decode()) <= 16
    for n, text in enumerate(texts):
        assert lake.spark(f"SELECT n FROM db.t WHERE s = '{text}' AND x != 3") == [(n,)]


def test_spark_reads_every_type_as_it_would_cast_the_text(icetow, lake, write):
    columns = {
        "boolean": ["true", "N", "1"],
        "int": ["-2147483648", " 7 ", "+0012"],
        "bigint": ["9223372036854775807", "-1", "1234567890123"],
        "float": ["0.1", "-inf", "3.4028235e38"],
        "double": ["0.1", "1e-320", "123456789.12345678"],
        "decimal(38,10)": ["-0.0000000001", "1e27", "12.5"],
        "date": ["1969-12-31", "2024-2-29", "0001-01-01"],
        "timestamp": ["1969-12-31 23:59:59.999999", "2026-08-18T09:00:00+09:00", "2026-08-18"],
        "timestamp_ntz": ["2026-08-18 09:30:00.12", "1900-01-01T00:00:00", "2026-08-18 9:30"],
        "string": ["a", "é 日本", "007"],
        "binary": ["a", "b", "c"],
    }
    schema = ", ".join(f"c{i} {name}" for i, name in enumerate(columns))
    spec = "years(c6), hours(c7), days(c8), bucket(4, c2), truncate(2, c9), truncate(10, c5), c0"
    icetow("create", "db.t", "--schema", schema, "--partition-by", spec)
    rows = list(zip(*columns.values(), strict=True))
    icetow("load", "db.t", write("a.csv", "\n".join(map(",".join, rows))), "--no-header")
    for row in rows:
        tests = [f"c{i} = CAST('{row[i]}' AS {name})" for i, name in enumerate(columns)]
        assert lake.spark(f"SELECT count(*) FROM db.t WHERE {' AND '.join(tests)}") == [(1,)], row
