"""Each changing command, with the tables that it starts from and the ids that it must leave."""

import json
import time
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import pyarrow
import pyarrow.parquet

from faults.world import SOURCE, TARGET

SCENARIOS = {}
# In a Hadoop warehouse, `copy` would show each metadata file as a version when it arrives.
NOT_FOR_HADOOP = {"rewrite_path", "copy"}


@dataclass
class Job:
    words: list
    ids: list | None  # None if the table goes
    operation_id: str = ""  # makes a killed run safe to repeat
    done_already: str = ""  # how a repeat refuses, if the first run landed
    cleans_up: str = ""  # how it owns up to a failure after its commit
    then: tuple = ()  # commands that turn its files into a table
    heavy: bool = False  # too slow or long to meet every fault
    meets_rivals: bool = True
    repeats: bool = False  # it does its work again whenever it is run


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def day(number):
    return date(2026, 8, 1) + timedelta(number // 10)


def values(*ids):
    return "VALUES " + ", ".join(f"({i}, DATE '{day(i)}', 'row {i}')" for i in ids)


def make(world, table, *commits, properties="'format-version'='2'", first=""):
    """An id's tens are its partition."""
    columns = f"{first}id bigint, dt date, note string"
    world.sql(f"CREATE TABLE {table} ({columns}) PARTITIONED BY (dt) TBLPROPERTIES ({properties})")
    if first:
        world.sql(f"ALTER TABLE {table} DROP COLUMN {first.split()[0]}")
    world.sql(*(f"INSERT INTO {table} {values(*ids)}" for ids in commits))


def used_target(world, **options):
    make(world, TARGET, [1, 2, 11], [3], **options)


def snapshots(world, table):
    metadata = json.loads(Path(world.pointer(world.files(), table)).read_text())
    return [each["snapshot-id"] for each in metadata["snapshots"]]


def csv(world, *ids):
    lines = ["id,dt,note", *(f"{i},{day(i)},new {i}" for i in ids)]
    Path(world.root, "rows.csv").write_text("\n".join(lines) + "\n")
    return "rows.csv"


def command(*words, ids, **facts):
    return Job([*words, "--yes", "--json"], ids, **facts)


def once(*words, ids, **facts):
    return command(*words, ids=ids, operation_id="nightly-1", **facts)


def sql(statements, ids, **facts):
    return Job(["sql", "-e", statements], ids, f"{'0' * 36}.1", **facts)


@scenario
def create(world):
    words = "create", TARGET, "--schema", "id bigint, dt date", "--partition-by", "dt"
    return command(*words, ids=[], done_already="exists already")


@scenario
def load(world):
    used_target(world)
    return once("load", TARGET, csv(world, 4, 21), ids=[1, 2, 3, 4, 11, 21])


@scenario
def load_parquet_and_create(world):
    rows = pyarrow.table({"id": [1, 2], "tags": [["a"], []]})
    pyarrow.parquet.write_table(rows, f"{world.root}/rows.parquet")
    return once("load", TARGET, "rows.parquet", "--create", ids=[1, 2])


@scenario
def load_replace_where(world):
    used_target(world)
    return once("load", TARGET, csv(world, 4), "--replace-where", "id in (2,3,4)", ids=[1, 4, 11])


@scenario
def load_and_delete_old_metadata(world):
    properties = "'write.metadata.delete-after-commit.enabled'='true',"
    used_target(world, properties=properties + "'write.metadata.previous-versions-max'='1'")
    return once("load", TARGET, csv(world, 4), ids=[1, 2, 3, 4, 11], cleans_up="old metadata stays")


@scenario
def load_many_files(world):
    """Past a few dozen files, the store syncs them in groups."""
    used_target(world)
    ids = range(20, 460, 10)
    return once("load", TARGET, csv(world, *ids), ids=[1, 2, 3, 11, *ids], heavy=True)


@scenario
def sync_by_copy(world):
    make(world, SOURCE, [1, 2, 11])
    return once("sync", SOURCE, TARGET, ids=[1, 2, 11])


@scenario
def sync_by_relabel_and_rewrite(world):
    make(world, SOURCE, [1, 4, 5, 6, 12, 13], first="gone int, ")
    used_target(world)
    return once("sync", SOURCE, TARGET, "--where", "id < 13", ids=[1, 4, 5, 6, 12])


@scenario
def restore(world):
    make(world, SOURCE, [1, 5, 12])
    used_target(world)
    return once("restore", SOURCE, TARGET, "--where", f"dt = '{day(1)}'", ids=[1, 5, 11])


@scenario
def migrate(world):
    make(world, SOURCE, [1, 2, 11], [3])
    return command("migrate", SOURCE, TARGET, ids=[1, 2, 3, 11])


@scenario
def migrate_many_files(world):
    make(world, SOURCE, range(0, 440, 10))
    return command("migrate", SOURCE, TARGET, ids=[*range(0, 440, 10)], heavy=True)


@scenario
def migrate_again(world):
    make(world, SOURCE, [1, 2, 11])
    world.prepare("migrate", SOURCE, TARGET)
    world.sql(f"DELETE FROM {SOURCE} WHERE id = 2")
    return command("migrate", SOURCE, TARGET, ids=[1, 11], meets_rivals=False)


@scenario
def migrate_and_prune(world):
    make(world, SOURCE, [1, 2, 11])
    world.sql(f"DELETE FROM {SOURCE} WHERE id = 2")
    world.prepare("migrate", SOURCE, TARGET)
    world.prepare("expire", SOURCE, "--older-than", "0s", "--yes")
    world.prepare("migrate", SOURCE, TARGET, "--prune", "7d", "--yes")
    world.sql(f"INSERT INTO {SOURCE} {values(3)}")
    world.now += 30 * 86400
    words = "migrate", SOURCE, TARGET, "--prune", "7d"
    return command(*words, ids=[1, 3, 11], cleans_up="prun", meets_rivals=False)


def three_steps(world):
    make(world, SOURCE, [1, 2, 11], [3])
    old, new = world.folder(SOURCE), world.folder(TARGET)
    prefixes = "--source-prefix", f"file://{old}", "--target-prefix", f"file://{new}"
    latest = world.pointer(world.files(), SOURCE).replace(old, new)
    return (
        ["rewrite-path", SOURCE, *prefixes, "--staging-location", f"{world.root}/staging"],
        ["copy", "staging/file-list"],
        ["register", TARGET, latest],
    )


@scenario
def rewrite_path(world):
    rewrite, *rest = three_steps(world)
    return command(*rewrite, ids=[1, 2, 3, 11], then=rest)


@scenario
def copy(world):
    rewrite, copying, last = three_steps(world)
    world.prepare(*rewrite)
    return command(*copying, ids=[1, 2, 3, 11], then=[last])


@scenario
def rollback(world):
    used_target(world)
    return command("rollback", TARGET, "--snapshot", snapshots(world, TARGET)[0], ids=[1, 2, 11])


@scenario
def expire(world):
    used_target(world)
    world.sql(f"DELETE FROM {TARGET} WHERE id = 2")
    words = "expire", TARGET, "--older-than", "0s"
    return command(*words, ids=[1, 3, 11], cleans_up="the snapshots expired, but")


@scenario
def compact(world):
    used_target(world)
    return command("compact", TARGET, ids=[1, 2, 3, 11])


@scenario
def compact_sorted_v3(world):
    used_target(world, properties="'format-version'='3'")
    words = "compact", TARGET, "--sort", "id DESC", "--where", f"dt = '{day(1)}'"
    return command(*words, ids=[1, 2, 3, 11], repeats=True)


@scenario
def compact_with_spill(world):
    rows = pyarrow.table({"id": range(400), "note": [f"{i:50000}" for i in range(400)]})
    pyarrow.parquet.write_table(rows, f"{world.root}/rows.parquet", compression="zstd")
    world.prepare("load", TARGET, "rows.parquet", "--create")
    words = "compact", TARGET, "--sort", "id DESC", "--memory", "16M"
    return command(*words, ids=[*range(400)], repeats=True, heavy=True, meets_rivals=False)


def from_spark(world, table, version):
    """The ids 1, 2, 3 and 11, in a table whose 2 Spark has deleted by position."""
    world.now = int(time.time())
    world.prepare("migrate", world.spark_tables / f"v{version}", table)


@scenario
def migrate_with_deletes(world):
    from_spark(world, SOURCE, 2)
    return command("migrate", SOURCE, TARGET, ids=[1, 3, 11])


@scenario
def sync_with_deletes(world):
    from_spark(world, SOURCE, 3)
    return once("sync", SOURCE, TARGET, ids=[1, 3, 11])


@scenario
def compact_with_deletes(world):
    from_spark(world, TARGET, 2)
    return command("compact", TARGET, ids=[1, 3, 11])


@scenario
def sync_namespace(world):
    make(world, SOURCE, [1, 2, 11])
    return once("sync", "src.db", "dst.db", ids=[1, 2, 11])


@scenario
def orphans(world):
    used_target(world)
    for name in ("data/stray.parquet", "metadata/stray.avro"):
        Path(world.folder(TARGET), name).write_text("stray")
    world.now += 30 * 86400
    return command("orphans", TARGET, ids=[1, 2, 3, 11])


@scenario
def register(world):
    used_target(world)
    before = world.files()
    world.sql(f"DROP TABLE {TARGET}")
    kept = [path for path in world.files() if "/dropped-" in path]
    words = "register", TARGET, *(kept or [world.pointer(before)])
    return command(*words, ids=[1, 2, 3, 11], done_already="exists already")


@scenario
def register_replace(world):
    make(world, TARGET, [1, 2, 11])
    earlier = world.pointer(world.files())
    world.sql(f"INSERT INTO {TARGET} {values(3)}")
    return command("register", TARGET, earlier, "--replace", ids=[1, 2, 11], meets_rivals=False)


@scenario
def sql_insert(world):
    used_target(world)
    return sql(f"INSERT INTO {TARGET} {values(4)}", [1, 2, 3, 4, 11])


@scenario
def sql_delete_and_insert(world):
    make(world, SOURCE, [5, 12])
    used_target(world)
    where = f"WHERE dt = '{day(1)}'"
    script = f"DELETE FROM {TARGET} {where}; INSERT INTO {TARGET} SELECT * FROM {SOURCE} {where}"
    return sql(script, [5, 11])


@scenario
def sql_delete(world):
    used_target(world, properties="'format-version'='1'")
    return sql(f"DELETE FROM {TARGET} WHERE id = 2", [1, 3, 11])


@scenario
def sql_create_as(world):
    make(world, SOURCE, [1, 2, 11])
    query = f"SELECT count(*) AS id, dt FROM {SOURCE} GROUP BY dt ORDER BY dt"
    return sql(f"CREATE TABLE {TARGET} AS {query}", [1, 2])


@scenario
def sql_add_column(world):
    used_target(world)
    return sql(
        f"ALTER TABLE {TARGET} ADD COLUMN extra struct<a: int>", [1, 2, 3, 11], meets_rivals=False
    )


@scenario
def sql_add_partition_field(world):
    used_target(world)
    return sql(f"ALTER TABLE {TARGET} ADD PARTITION FIELD bucket(4, id)", [1, 2, 3, 11])


@scenario
def sql_create_tag(world):
    used_target(world)
    return sql(f"ALTER TABLE {TARGET} CREATE TAG kept", [1, 2, 3, 11])


@scenario
def sql_drop(world):
    used_target(world)
    return sql(f"DROP TABLE {TARGET}", None)


@scenario
def sql_drop_purge(world):
    used_target(world)
    return sql(f"DROP TABLE {TARGET} PURGE", None, cleans_up="was dropped, but")
