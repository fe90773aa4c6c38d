"""Spark's procedures and icetow, each on its own copy of a seeded random table."""

import json
import random
import shutil
from datetime import UTC, datetime

import pytest

from support.lake import local_path
from support.upkeep import (
    HOUR_MS,
    backdate,
    date_snapshots,
    edit_metadata,
    now_ms,
    plant,
    read_metadata,
    stored_files,
)

REWRITE_ALL = "map('rewrite-all', 'true')"
COUNTS = [
    *["data_files", "position_delete_files", "equality_delete_files"],
    *["manifests", "manifest_lists", "statistics_files"],
]


def build_history(lake, rng, version, steps):
    mode = "copy-on-write" if version == 1 else "merge-on-read"
    lake.spark(
        "CREATE TABLE db.t (id int, p int) USING iceberg PARTITIONED BY (p) TBLPROPERTIES"
        f" ('format-version'='{version}', 'write.delete.mode'='{mode}')",
        "INSERT INTO db.t SELECT id, id % 2 FROM range(12)",
        "ALTER TABLE db.t CREATE BRANCH side",
    )
    for step in range(1, steps):
        target = rng.choice(["db.t", "db.t", "db.t.branch_side"])
        rows = f"SELECT id, {rng.randrange(3)} FROM range({step * 100}, {step * 100 + 12})"
        ids = [each["snapshot-id"] for each in read_metadata(lake, "db.t")["snapshots"]]
        statements = {
            f"INSERT INTO {target} {rows}": 3,
            f"DELETE FROM {target} WHERE id % 12 = {step % 12}": 4,
            f"DELETE FROM {target} WHERE p = {rng.randrange(3)}": 1,
            f"INSERT OVERWRITE {target} {rows}": 2,
            f"CALL system.set_current_snapshot('db.t', {rng.choice(ids)})": 1,
            "CALL system.rewrite_manifests('db.t')": 1,
            f"CALL system.rewrite_data_files(table => 'db.t', options => {REWRITE_ALL})": 1,
            "CALL system.compute_partition_stats('db.t')": 1,
        }
        lake.spark(*rng.choices(list(statements), list(statements.values())))


def rows_by_snapshot(lake, ids):
    reads = [f"SELECT {each}L, id, p FROM db.t VERSION AS OF {each}" for each in ids]
    return sorted(map(tuple, lake.spark(" UNION ALL ".join(reads))))


def draw_retention(metadata, rng):
    """Snapshots are whole days old and limits fall between, so the clock decides nothing."""
    count = len(metadata["snapshots"])
    date_snapshots(metadata, [(count - i) * 24 * HOUR_MS for i in range(count)])

    def age():
        return (rng.randrange(count) * 24 + 12) * HOUR_MS

    def some(settings):
        return {key: value for key, value in settings.items() if rng.random() < 0.3}

    for i in range(rng.randrange(3)):
        head = rng.choice(metadata["snapshots"])["snapshot-id"]
        metadata["refs"][f"ref{i}"] = {"snapshot-id": head, "type": rng.choice(["tag", "branch"])}
    for ref in metadata["refs"].values():
        ref |= some({"max-ref-age-ms": age()})
        if ref["type"] == "branch":
            ref |= some({"min-snapshots-to-keep": rng.randint(1, 3), "max-snapshot-age-ms": age()})
    metadata["properties"] |= some(
        {
            "history.expire.max-snapshot-age-ms": str(age()),
            "history.expire.min-snapshots-to-keep": str(rng.randint(1, 3)),
            "history.expire.max-ref-age-ms": str(age()),
        }
    )
    for snapshot in metadata["snapshots"]:  # off the five days that are the default
        snapshot["timestamp-ms"] -= HOUR_MS


def draw_arguments(metadata, rng):
    """The same for icetow and for Spark."""
    options, arguments = [], ""
    if rng.random() < 0.8:
        cutoff = (now_ms() - (rng.randrange(5) * 24 + 12) * HOUR_MS) // 1000
        text = datetime.fromtimestamp(cutoff, UTC).strftime("%Y-%m-%d %H:%M:%S")
        options += ["--older-than", text]
        arguments += f", older_than => TIMESTAMP '{text}'"
    if rng.random() < 0.4:
        options += ["--retain-last", rng.randint(1, 3)]
        arguments += f", retain_last => {options[-1]}"
    heads = {ref["snapshot-id"] for ref in metadata["refs"].values()}
    others = [
        each["snapshot-id"] for each in metadata["snapshots"] if each["snapshot-id"] not in heads
    ]
    if options and others and rng.random() < 0.3:
        options += ["--snapshot", rng.choice(others)]
        arguments += f", snapshot_ids => array({options[-1]}L)"
    return options, arguments


def outcome(lake, folder):
    metadata = read_metadata(lake, "db.t")
    return {
        "snapshots": sorted(each["snapshot-id"] for each in metadata["snapshots"]),
        "refs": metadata["refs"],
        "log": metadata["snapshot-log"],
        "statistics": metadata.get("partition-statistics"),
        "files": stored_files(folder),
    }


def put_back(copy, folder):
    shutil.rmtree(folder)
    shutil.copytree(copy, folder)


@pytest.mark.parametrize(
    ("seed", "version", "rounds"),
    [
        (1, 2, 2),
        (2, 3, 1),
        *(pytest.param(seed, seed % 3 + 1, 6, marks=pytest.mark.full) for seed in range(3, 9)),
    ],
)
def test_expiry_matches_sparks(icetow, new_lake, tmp_path, seed, version, rounds):
    lake, rng = new_lake("hadoop", default=True), random.Random(seed)
    folder = lake.warehouse / "db/t"
    build_history(lake, rng, version, steps=12)
    original_rows = rows_by_snapshot(lake, outcome(lake, folder)["snapshots"])
    original = shutil.copytree(folder, tmp_path / "original")
    deleted = 0

    for number in range(rounds):
        put_back(original, folder)
        edit_metadata(lake, "db.t", lambda metadata: draw_retention(metadata, rng))
        options, arguments = draw_arguments(read_metadata(lake, "db.t"), rng)
        twin = shutil.copytree(folder, tmp_path / f"twin{number}")

        report = icetow.json("expire", "db.t", *options, "--yes")
        ours = outcome(lake, folder)
        kept_rows = [row for row in original_rows if row[0] in ours["snapshots"]]
        assert rows_by_snapshot(lake, ours["snapshots"]) == kept_rows
        icetow("check", "db.t", "--deep")

        put_back(twin, folder)
        [counts] = lake.spark(f"CALL system.expire_snapshots(table => 'db.t'{arguments})")
        assert ours == outcome(lake, folder), json.dumps(options)
        assert [report[key] for key in COUNTS] == list(counts)
        deleted += report["files_deleted"]
    assert deleted


@pytest.mark.parametrize(
    ("seed", "version"),
    [(10, 3), *(pytest.param(10 + v, v, marks=pytest.mark.full) for v in (1, 2))],
)
def test_orphans_match_sparks(icetow, new_lake, seed, version):
    lake, rng = new_lake("hadoop", default=True), random.Random(seed)
    folder = lake.warehouse / "db/t"
    build_history(lake, rng, version, steps=8)
    lake.spark("ALTER TABLE db.t SET TBLPROPERTIES ('write.metadata.previous-versions-max'='2')")
    icetow("expire", "db.t", "--older-than", "0s", "--metadata-only", "--yes")
    backdate(folder)
    for name in "data/p=0/a.parquet", "data/_tmp/b", "data/.c", "d":
        plant(folder / name)
    plant(folder / "data/young.parquet", days=1)
    ids = outcome(lake, folder)["snapshots"]
    rows = rows_by_snapshot(lake, ids)

    sparks = lake.spark("CALL system.remove_orphan_files(table => 'db.t', dry_run => true)")
    report = icetow.json("orphans", "db.t", "--yes")
    ours = {local_path(each["location"]) for each in report["orphans"]}
    assert ours == {local_path(row[0]) for row in sparks}
    assert len(ours) > 10
    assert not any(path.exists() for path in ours)
    assert rows_by_snapshot(lake, ids) == rows
    icetow("check", "db.t", "--deep")
