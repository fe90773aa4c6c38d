"""Moving a table between two HDFS clusters, in three steps and in one, for an old Iceberg."""

import pytest

from support.sites import hive_on

SNAPSHOTS = (
    "SELECT snapshot_id, committed_at, operation, summary FROM {}.snapshots "
    "ORDER BY committed_at DESC LIMIT 5"
)


@pytest.mark.full
@pytest.mark.usefixtures("hadoop_conf")
def test_a_full_and_an_incremental_move(icetow, new_site, hdfs, second_hdfs, second_metastore):
    source, target = hive_on(new_site, hdfs), hive_on(new_site, second_hdfs, second_metastore)
    old, stepped, migrated = f"{source.db}.orders", f"{target.db}.orders", f"{target.db}.migrated"
    old_home = f"{source.properties['warehouse']}/orders"
    homes = {name: f"{target.properties['warehouse']}/{name}" for name in (stepped, migrated)}
    staging = f"{second_hdfs.uri}{second_hdfs.new_folder()}/staging"
    source.spark(
        f"CREATE NAMESPACE {source.db} LOCATION '{source.properties['warehouse']}'",
        f"""CREATE TABLE {old} (id bigint, user_name string, amount decimal(10, 2), dt string)
            USING iceberg PARTITIONED BY (dt) LOCATION '{old_home}'
            TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')""",
        f"""INSERT INTO {old} VALUES (1, 'alice', 10, '2026-06-29'), (2, 'bob', 20, '2026-06-29'),
            (3, 'carol', 30, '2026-06-30')""",
    )

    def copy(file_list):
        """Returns each line's outcome."""
        icetow("copy", file_list, "--status", icetow.home / "status")
        return [line.split("\t")[2] for line in (icetow.home / "status").read_text().splitlines()]

    def check(counts, snapshots, file_count):
        for name, home in homes.items():
            by_day = f"SELECT dt, count(*) FROM {name} GROUP BY dt ORDER BY dt"
            assert target.old_spark(by_day) == counts
            assert target.old_spark(SNAPSHOTS.format(name)) == snapshots
            paths = target.old_spark(f"SELECT file_path FROM {name}.files")
            assert [path.startswith(f"{home}/data/") for (path,) in paths] == [True] * file_count

    # In full, with the statements.
    call = (
        f"CALL {source.name}.system.rewrite_table_path(table => '{old}', "
        f"source_prefix => '{old_home}', target_prefix => '{homes[stepped]}', "
        f"staging_location => '{staging}')"
    )
    version, *rest = icetow("sql", "-e", call).out.split()
    assert rest == [f"{staging}/file-list", "1", "0"]
    assert copy(rest[0]) == ["SUCCESS"] * 6
    register = (
        f"CREATE NAMESPACE {target / target.db}; CALL {target.name}.system.register_table("
        f"table => '{stepped}', metadata_file => '{homes[stepped]}/metadata/{version}')"
    )
    snapshots = source.spark(SNAPSHOTS.format(old))
    assert icetow("sql", "-e", register).out.split() == [str(snapshots[0][0]), "3", "2"]
    icetow("migrate", source / old, target / migrated, "--location", homes[migrated])
    check([("2026-06-29", 2), ("2026-06-30", 1)], snapshots, 2)

    # The increment, with the commands.
    source.spark(
        f"INSERT INTO {old} VALUES (4, 'dan', 40, '2026-07-01')", f"DELETE FROM {old} WHERE id = 2"
    )
    listing = hdfs.dfs("-ls", "-R", old_home)
    staged = icetow.json(
        *("rewrite-path", source / old, "--start-version", version, "--staging-location", staging),
        *("--source-prefix", old_home, "--target-prefix", homes[stepped]),
    )
    assert copy(staged["file_list_location"]) == ["SUCCESS"] * 8
    icetow("register", target / stepped, staged["metadata_to_register"], "--replace", "--yes")
    assert icetow.json("migrate", source / old, target / migrated)["files_copied"] == 2
    for name in homes:
        icetow("verify", source / old, target / name, "--history")
    assert hdfs.dfs("-ls", "-R", old_home) == listing

    snapshots = source.spark(SNAPSHOTS.format(old))
    hdfs.dfs("-rm", "-r", old_home)
    second_hdfs.dfs("-rm", "-r", staging)
    check([("2026-06-29", 1), ("2026-06-30", 1), ("2026-07-01", 1)], snapshots, 4)
    for name in homes:
        first = f"SELECT sum(id) FROM {name} VERSION AS OF {snapshots[-1][0]}"
        assert target.old_spark(first) == [(6,)]
        target.old_spark(f"INSERT INTO {name} VALUES (5, 'eve', 50, '2026-06-30')")
        assert icetow("count", target / name).out == "4\n"
