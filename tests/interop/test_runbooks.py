"""Three jobs from start to finish, on the servers where people do them."""

import datetime
from decimal import Decimal

import pytest

from support.sites import hive_on
from support.spark import unique_name


@pytest.mark.usefixtures("hadoop_conf")
def test_a_day_goes_from_hive_to_glue_and_is_restored_from_there(icetow, new_site, hdfs):
    home, cloud = hive_on(new_site, hdfs), new_site("glue")
    logs, copy = f"{home.db}.syslog", f"{cloud.db}.syslog"
    day = "dt = DATE '2026-08-18'"
    home.spark(
        f"CREATE NAMESPACE {home.db} LOCATION '{home.properties['warehouse']}'",
        f"""CREATE TABLE {logs} USING iceberg PARTITIONED BY (dt) AS
            SELECT concat('host', id % 3) AS host, timestamp_seconds(1786924800 + id * 864) AS ts,
                   concat('line ', id) AS msg, date_add(DATE '2026-08-17', int(id / 100)) AS dt
            FROM range(300)""",
    )
    everything = f"SELECT * FROM {logs} ORDER BY ts"
    before = home.spark(everything)

    icetow("sync", home / logs, cloud / copy, "--where", day)
    copied = cloud.rows(copy, selected_fields=("msg", "dt"))
    assert copied == [(f"line {each}", datetime.date(2026, 8, 18)) for each in range(100, 200)]

    home.spark(f"DELETE FROM {logs} WHERE {day} AND host = 'host1'")
    for path in hdfs.files(home.properties["warehouse"]):
        if "/dt=2026-08-18/" in path:
            hdfs.dfs("-rm", path)
    icetow("verify", home / logs, cloud / copy, "--where", day, code=1)

    icetow("restore", cloud / copy, home / logs, "--where", day, "--yes")
    icetow("verify", home / logs, cloud / copy, "--where", day)
    assert home.spark(everything) == before


@pytest.mark.full
@pytest.mark.usefixtures("hadoop_conf")
def test_a_table_moves_between_two_clusters_and_an_old_iceberg_reads_it(
    icetow, new_site, hdfs, second_hdfs, second_metastore
):
    source, target = hive_on(new_site, hdfs), hive_on(new_site, second_hdfs, second_metastore)
    old, new = f"{source.db}.orders", f"{target.db}.orders"
    source.spark(
        f"CREATE NAMESPACE {source.db} LOCATION '{source.properties['warehouse']}'",
        f"""CREATE TABLE {old} (id bigint, user_name string, amount decimal(10, 2), dt string)
            USING iceberg PARTITIONED BY (dt)
            TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')""",
        f"""INSERT INTO {old} VALUES (1, 'alice', 10, '2026-06-29'), (2, 'bob', 20, '2026-06-29'),
            (3, 'carol', 30, '2026-06-30')""",
    )
    icetow("migrate", source / old, target / new)
    source.spark(f"DELETE FROM {old} WHERE id = 2")
    listing = hdfs.dfs("-ls", "-R", source.properties["warehouse"])
    icetow("migrate", source / old, target / new)
    assert hdfs.dfs("-ls", "-R", source.properties["warehouse"]) == listing

    history = "SELECT snapshot_id, committed_at, operation FROM {}.snapshots ORDER BY committed_at"
    snapshots = source.spark(history.format(old))
    hdfs.dfs("-rm", "-r", source.properties["warehouse"])
    assert target.old_spark(history.format(new)) == snapshots
    assert target.old_spark(f"SELECT * FROM {new} ORDER BY id") == [
        (1, "alice", Decimal(10), "2026-06-29"),
        (3, "carol", Decimal(30), "2026-06-30"),
    ]
    assert target.old_spark(f"SELECT count(*) FROM {new} VERSION AS OF {snapshots[0][0]}") == [(3,)]
    for (path,) in target.old_spark(f"SELECT file_path FROM {new}.files"):
        assert path.startswith(target.properties["warehouse"])
    target.old_spark(f"INSERT INTO {new} VALUES (4, 'dan', 40, '2026-06-30')")
    assert icetow("count", target / new).out == "3\n"


def test_csv_on_s3a_loads_into_a_hive_table_whose_history_then_expires(icetow, new_site, s3_server):
    site = new_site("hive")
    name = f"{site.db}.{unique_name('flights')}"
    folder = s3_server.new_folder().replace("s3:", "s3a:")
    header = "flight date,flight no.,planned time of arrival,period (start),airline,year\n"
    s3_server.write(f"{folder}/summer.csv", f"{header}MONDAY,PO237,0:30,2014.3.30,Polar,2014\n")
    s3_server.write(f"{folder}/winter.csv", f"{header}FRIDAY,OZ394,1:45,2014.10.26,Asiana,2014\n")
    summer = ("MONDAY", "PO237", "0:30", "2014.3.30", "Polar", 2014)
    winter = ("FRIDAY", "OZ394", "1:45", "2014.10.26", "Asiana", 2014)
    settings = [
        f"--conf=spark.hadoop.fs.s3a.endpoint={s3_server.endpoint}",
        f"--conf=spark.hadoop.fs.s3a.access.key={s3_server.access_key}",
        f"--conf=spark.hadoop.fs.s3a.secret.key={s3_server.secret_key}",
    ]

    icetow("load", site / name, f"{folder}/summer.csv", "--create", *settings)
    first = site.table(name).current_snapshot().snapshot_id
    icetow("load", site / name, f"{folder}/winter.csv", *settings)
    assert site.spark(f"SELECT * FROM {name} VERSION AS OF {first}") == [summer]

    def history_size():
        with site.catalog._client as metastore:
            parameters = metastore.get_table(*name.split(".")).parameters
        lists = list(site.folder(name).glob("metadata/snap-*.avro"))
        return parameters["snapshot-count"], len(lists)

    assert history_size() == ("2", 2)
    icetow("expire", site / name, "--older-than", "0s", "--retain-last", 1, "--yes")
    assert history_size() == ("1", 1)
    assert site.spark(f"SELECT * FROM {name} ORDER BY 1") == [winter, summer]
