"""Manifest lists and manifests that end between two Avro blocks, and so read as shorter ones."""

import io
import json

import fastavro
import pytest

from support.lake import fingerprint, local_path
from support.manifests import current_list, edit_metadata, header, overwrite, records

COMMANDS = [
    ["count", "db.t"],
    ["scan", "db.t"],
    ["sync", "db.t", "db.copy"],
    ["migrate", "db.t", "db.copy"],
    ["compact", "db.t", "--yes"],
    ["sql", "-e", "INSERT INTO db.t VALUES (9)"],
]


@pytest.fixture
def listed(icetow, lake):
    """The current list of db.t, which names three manifests."""
    script = "CREATE TABLE db.t (id INT) USING iceberg;" + "INSERT INTO db.t VALUES (1);" * 3
    icetow("sql", "-e", script)
    return current_list(lake, "db.t")


def write_blocks(uri, rows, block_bytes, blocks=None):
    """Writes the rows as fastavro would with that block size, and keeps the first `blocks`."""
    keys, out = header(uri), io.BytesIO()
    own = {key: value for key, value in keys.items() if not key.startswith("avro.")}
    schema = json.loads(keys["avro.schema"])
    fastavro.writer(out, schema, rows, metadata=own, sync_interval=block_bytes)
    marker = out.getvalue()[-16:]
    parts = out.getvalue().split(marker)[:-1]
    assert blocks is None or blocks < len(parts) - 1
    overwrite(local_path(uri), marker.join(parts[: blocks and blocks + 1]) + marker)


def edit_history(lake, keep_parent=True, drift=(0, 0, 0), **summary):
    def edit(metadata):
        snapshots = sorted(metadata["snapshots"], key=lambda each: each["sequence-number"])
        for snapshot, extra in zip(snapshots, drift, strict=True):
            total = int(snapshot["summary"]["total-data-files"])
            snapshot["summary"]["total-data-files"] = str(total + extra)
        snapshots[-1]["summary"].update({k.replace("_", "-"): v for k, v in summary.items()})
        metadata["snapshots"] = snapshots if keep_parent else snapshots[-1:]

    edit_metadata(lake, "db.t", edit)


def assert_refused(icetow, lake, uri, commands=COMMANDS):
    before = fingerprint(lake.warehouse / "db/t")
    for command in commands:
        error = icetow(*command, code=1).err
        assert "truncated" in error and local_path(uri).name in error, command
    assert fingerprint(lake.warehouse / "db/t") == before


def test_the_parent_shows_that_a_list_is_cut(icetow, lake, listed):
    write_blocks(listed, records(listed), 1, blocks=1)
    assert_refused(icetow, lake, listed)


def test_a_count_of_manifests_shows_it(icetow, lake, listed):
    write_blocks(listed, records(listed), 1, blocks=2)
    edit_history(lake, keep_parent=False, manifests_created="1", manifests_kept="2")
    assert_refused(icetow, lake, listed, COMMANDS[:1])


@pytest.mark.parametrize("block_bytes", [16_000, 64_000, 256 << 10])
def test_a_last_block_that_is_just_full_shows_it(icetow, lake, listed, block_bytes):
    write_blocks(listed, records(listed) * 1000, block_bytes, blocks=1)
    edit_history(lake, keep_parent=False, drift=(0, 0, 2997))
    assert_refused(icetow, lake, listed, COMMANDS[:1])


@pytest.mark.parametrize(
    "history",
    [{"drift": (0, 0, 5)}, {"drift": (5, 5, 5)}, {"drift": (0, 0, 5), "keep_parent": False}],
    ids=["new", "inherited", "alone"],
)
def test_a_summary_that_has_drifted_is_no_cut(icetow, lake, listed, history):
    edit_history(lake, **history)
    icetow(*COMMANDS[-1])
    assert icetow("count", "db.t").out == "4\n"


@pytest.mark.parametrize("key", ["total_data_files", "total_delete_files"])
def test_our_commits_end_a_drift(icetow, lake, listed, key):
    edit_history(lake, **{key: "7"})
    icetow("sql", "-e", "DELETE FROM db.t; TRUNCATE TABLE db.t")
    icetow("expire", "db.t", "--older-than", "0s", "--yes")
    assert icetow("count", "db.t").out == "0\n"
    assert lake.table("db.t").current_snapshot().summary[key.replace("_", "-")] == "0"


@pytest.mark.parametrize("key", ["total_data_files", "total_delete_files"])
def test_another_writer_may_empty_a_drifted_table(icetow, lake, listed, key):
    edit_history(lake, **{key: "7"})
    lake.table("db.t").delete()
    lake.append("db.t", {"id": []})
    assert icetow("count", "db.t").out == "0\n"


@pytest.mark.parametrize("counted", [True, False])
def test_a_manifests_counts_or_else_its_length_show_it(icetow, lake, counted):
    lake.create("db.t", {"id": [1, 2, 3]}, "id", properties={"format-version": "1"})
    listed = current_list(lake, "db.t")
    [row] = records(listed)
    entries = records(row["manifest_path"])
    write_blocks(row["manifest_path"], entries, 1)
    row["manifest_length"] = local_path(row["manifest_path"]).stat().st_size
    write_blocks(
        listed, [{k: v if counted or "count" not in k else None for k, v in row.items()}], 1
    )
    assert icetow("count", "db.t").out == "3\n"
    write_blocks(row["manifest_path"], entries, 1, blocks=2)
    assert_refused(icetow, lake, row["manifest_path"], COMMANDS[:-1])
