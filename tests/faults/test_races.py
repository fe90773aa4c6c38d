"""Writers race on one table. Each changes only rows of its own, so its acknowledged commits
predict them in any order of events. Compaction mixes everyone's rows in the same files, so the
writers still conflict."""

import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pytest
from py4j.protocol import Py4JJavaError
from pyiceberg.exceptions import CommitFailedException, ValidationException
from pyspark.errors import IllegalArgumentException

TABLE = "db.t"
RETAINED = 12


class Lost(Exception):
    """The engine said that it committed nothing."""


class Writer:
    """Its ids are `number` modulo 10. An operation returns whether it made a commit."""

    turns = ["append"] * 3 + ["overwrite"] * 3 + ["compact", "expire"]

    def __init__(self, lake, icetow, number, quota):
        self.lake, self.icetow, self.quota = lake, icetow, quota
        self.ids = set()
        self.fresh = itertools.count(number, 10)
        self.random = random.Random(number)
        self.operations = itertools.cycle(self.random.sample(self.turns, len(self.turns)))
        self.spans = []  # of (start, end, operation, whether it committed)
        self.commits = self.losses = 0

    def step(self):
        name = next(self.operations) if self.ids else "append"
        new = [next(self.fresh) for _ in range(2)]
        old = self.random.choice(sorted(self.ids)) if self.ids else None
        arguments = {"append": [new], "overwrite": [old, new[0]]}.get(name, [])
        start, committed = time.monotonic(), False
        try:
            committed = getattr(self, name)(*arguments)
        except Lost as cause:
            self.losses += 1
            assert self.losses < 20 + 3 * self.commits, f"it hardly ever wins: {cause}"
        self.spans.append((start, time.monotonic(), name, committed))
        self.commits += committed
        if committed and name == "append":
            self.ids.update(new)
        elif committed and name == "overwrite":
            self.ids ^= {old, new[0]}


class IcetowWriter(Writer):
    engine = "icetow"

    def run(self, *words, **options):
        result = self.icetow(*words, "--yes", "--json", code=None, **options)
        # Another's expiry may take a file of the snapshot that it was reading.
        if result.code == 5 or (result.code == 1 and result.json["error"] == "no_file"):
            if "the snapshots expired" in result.err:
                return result.json["result"]
            raise Lost(result.err)
        assert result.code == 0, result.err
        return result.json

    def load(self, ids, *options):
        rows = "".join(f"{each},{each % 3}\n" for each in ids)
        return bool(self.run("load", self.lake / TABLE, "-", *options, input="id,part\n" + rows))

    def append(self, ids):
        return self.load(ids)

    def overwrite(self, old, new):
        return self.load([new], "--replace-where", f"id IN ({old}, {new})")

    def compact(self):
        return self.run("compact", self.lake / TABLE)["snapshot_id"] is not None

    def expire(self):
        words = "--older-than", "0s", "--retain-last", RETAINED
        return self.run("expire", self.lake / TABLE, *words)["snapshots_expired"] > 0


class SparkWriter(Writer):
    engine = "Spark"
    # The last is how Iceberg fails an expiry of more snapshots than another's has left.
    losing = "ValidationException", "CommitFailedException", "NotFoundException", "arraySize"

    def sql(self, statement):
        try:
            return self.lake.spark(statement)
        except (Py4JJavaError, IllegalArgumentException) as error:
            if any(name in str(error) for name in self.losing):
                raise Lost(str(error)[:300]) from None
            raise

    def append(self, ids):
        self.sql(f"INSERT INTO {TABLE} VALUES " + ", ".join(f"({i}, {i % 3})" for i in ids))
        return True

    def overwrite(self, old, new):
        """The table asks for merge-on-read, so this writes position deletes."""
        self.sql(f"UPDATE {TABLE} SET id = {new}, part = {new % 3} WHERE id = {old}")
        return True

    def compact(self):
        options = "options => map('min-input-files', '2')"
        (row,) = self.sql(f"CALL system.rewrite_data_files(table => '{TABLE}', {options})")
        return row.rewritten_data_files_count > 0

    def expire(self):
        rules = f"older_than => TIMESTAMP '2999-01-01', retain_last => {RETAINED}"
        (row,) = self.sql(f"CALL system.expire_snapshots(table => '{TABLE}', {rules})")
        return row.deleted_manifest_lists_count > 0


class PyIcebergWriter(Writer):
    """It can't compact, and its expiry deletes no file."""

    engine = "PyIceberg"
    turns = ["append"] * 4 + ["overwrite"] * 3 + ["expire"]

    def change(self, action):
        try:
            return action(self.lake.table(TABLE)) is not False
        except (CommitFailedException, ValidationException, FileNotFoundError) as error:
            raise Lost(repr(error)) from None

    @staticmethod
    def rows(table, ids):
        return pyarrow.table([ids, [each % 3 for each in ids]], schema=table.schema().as_arrow())

    def append(self, ids):
        return self.change(lambda table: table.append(self.rows(table, ids)))

    def overwrite(self, old, new):
        return self.change(lambda table: table.overwrite(self.rows(table, [new]), f"id = {old}"))

    def expire(self):
        def expire_oldest(table):
            snapshots = sorted(table.snapshots(), key=lambda each: each.sequence_number)
            if len(snapshots) <= RETAINED:
                return False
            try:
                table.maintenance.expire_snapshots().by_id(snapshots[0].snapshot_id).commit()
            except ValueError as error:  # another expiry was first
                raise Lost(repr(error)) from None

        return self.change(expire_oldest)


def race(lake, icetow, quotas):
    """Returns the ids that the table must hold, and the commits made while a rival was at work."""
    properties = {
        "commit.retry.min-wait-ms": 10,
        "commit.retry.max-wait-ms": 200,
        "write.update.mode": "merge-on-read",
    }
    options = [
        word for key, value in properties.items() for word in ("--property", f"{key}={value}")
    ]
    icetow(
        "create",
        lake / TABLE,
        "--schema",
        "id bigint, part int",
        "--partition-by",
        "part",
        *options,
    )
    writers = [kind(lake, icetow, number, quota) for number, (kind, quota) in enumerate(quotas)]
    if SparkWriter in dict(quotas):
        lake.spark(f"SELECT * FROM {TABLE}")
    failed = False

    def work(writer):
        """The quick wait for the slow, or they would finish before the race began."""
        nonlocal failed
        try:
            while writer.commits < writer.quota and not failed:
                slowest = min((each.commits + 1) / each.quota for each in writers)
                if writer.commits / writer.quota <= slowest:
                    writer.step()
                time.sleep(writer.random.random() * 0.02)
        except BaseException:
            failed = True
            raise

    with ThreadPoolExecutor(len(writers)) as threads:
        list(threads.map(work, writers))
    raced = Counter()
    for writer in writers:
        rivals = [span for each in writers if each is not writer for span in each.spans]
        for start, end, name, committed in writer.spans:
            if committed and any(other[0] < end and start < other[1] for other in rivals):
                raced[writer.engine, name] += 1
    raced["all", "lost"] = sum(writer.losses for writer in writers)
    return sorted(set().union(*(writer.ids for writer in writers))), raced


def assert_holds(lake, icetow, ids):
    rows = [(each, each % 3) for each in ids]
    assert lake.rows(TABLE) == rows
    assert sorted((row["id"], row["part"]) for row in icetow.json("scan", lake / TABLE)) == rows
    icetow("check", lake / TABLE, "--deep")
    return rows


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("scale", [1, pytest.param(22, marks=pytest.mark.full)])
def test_three_engines_lose_no_acknowledged_commit(lake, icetow, figures, scale):
    quotas = [(SparkWriter, 8), (PyIcebergWriter, 12), (IcetowWriter, 18), (IcetowWriter, 18)]
    ids, raced = race(lake, icetow, [(kind, quota * scale) for kind, quota in quotas])
    rows = assert_holds(lake, icetow, ids)
    assert lake.spark(f"SELECT id, part FROM {TABLE} ORDER BY id") == rows
    figures["attempts that lost a race"]["all"] += raced.pop(("all", "lost"))
    figures["raced commits"].update({" ".join(key): count for key, count in raced.items()})
    assert raced.total() >= (1000 if scale > 1 else 20)


def test_writers_of_a_hadoop_catalog_lose_no_acknowledged_commit(new_lake, icetow):
    """Spark stays out: Hadoop's local file system renames over an existing version."""
    lake = new_lake("hadoop")
    ids, _ = race(lake, icetow, [(IcetowWriter, 20)] * 4)
    # Writers may update the hint out of order. Iceberg's readers look past it, but not PyIceberg.
    icetow("sql", "-e", f"ALTER TABLE {lake / TABLE} SET TBLPROPERTIES ('raced'='yes')")
    assert_holds(lake, icetow, ids)
