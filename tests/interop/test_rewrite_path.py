"""rewrite-path, against Spark's rewrite_table_path, and without the faults of Iceberg 1.11's."""

import shutil

import pytest

from support import manifests
from support.lake import fingerprint, local_path
from support.manifests import assert_true_and_inside, metadata
from support.upkeep import add_statistics


def lines_of(file_list):
    return [line.split(",", 1) for line in local_path(file_list).read_text().splitlines()]


class Mover:
    """The three steps for db.t, with a copier that never replaces a file and is not icetow's."""

    def __init__(self, icetow, source, target, home):
        self.icetow, self.source, self.target, self.home = icetow, source, target, home
        self.latest = None

    def stage(self, *options, **run):
        prefix = self.source.table("db.t").location()
        prefixes = ["--source-prefix", prefix, "--target-prefix", self.home]
        return self.icetow("rewrite-path", self.source / "db.t", *prefixes, *options, **run)

    def move(self, *options):
        """Goes on from the move before. Returns the targets that were listed."""
        start = ["--start-version", self.latest] if self.latest else []
        report = self.stage("--json", *start, *options).json
        self.latest = report["latest_version"]
        return self.finish(report["file_list_location"], self.latest)

    def finish(self, file_list, version):
        pairs = [(local_path(old), local_path(new)) for old, new in lines_of(file_list)]
        for old, new in pairs:
            if new.exists():
                assert new.stat().st_size == old.stat().st_size
            else:
                new.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(old, new)
        catalog = self.target.catalog
        catalog.create_namespace_if_not_exists("db")
        if catalog.table_exists("db.t"):
            catalog.drop_table("db.t")
        catalog.register_table("db.t", f"file://{self.home}/metadata/{version}")
        return [new for _, new in pairs]

    def check(self):
        assert_true_and_inside(self.target, "db.t", self.home)
        for snapshot in metadata(self.target, "db.t")["snapshots"]:
            at = {"snapshot_id": snapshot["snapshot-id"]}
            assert self.target.rows("db.t", **at) == self.source.rows("db.t", **at)


@pytest.fixture
def mover(icetow, lake, new_lake, tmp_path):
    return Mover(icetow, lake, new_lake(), tmp_path / ("a-longer-place-" * 8))


@pytest.fixture
def appended(lake):
    lake.create("db.t", {"id": [1, 2]})
    lake.append("db.t", {"id": [3]})


def merge_on_read(lake, version=2, clause=""):
    lake.spark(
        f"CREATE TABLE db.t (id bigint) USING iceberg {clause} "
        f"TBLPROPERTIES ('format-version'={version}, 'write.delete.mode'='merge-on-read')",
        "INSERT INTO db.t SELECT id FROM range(0, 20, 1, 2)",
        "DELETE FROM db.t WHERE id % 4 = 0",
    )


def suffixes(paths):
    return sorted(path.suffix for path in paths)


def test_the_call_gives_sparks_columns_and_file_list(icetow, lake, tmp_path):
    # Spark's procedure needs every path in Hadoop's own spelling.
    merge_on_read(lake, clause=f"LOCATION 'file:{tmp_path}/old'")
    first = manifests.metadata_file(lake, "db.t").name
    lake.spark("INSERT INTO db.t VALUES (20)", "DELETE FROM db.t WHERE id = 13")
    middle = manifests.metadata_file(lake, "db.t").name
    lake.spark("INSERT INTO db.t VALUES (21)")
    staging = f"file://{tmp_path}/staging"
    call = (
        f"CALL system.rewrite_table_path(table => 'db.t', staging_location => '{staging}', "
        f"source_prefix => '{lake.table('db.t').location()}', "
        f"target_prefix => 'file://{tmp_path}/new', {{}})"
    )
    for versions in (
        f"end_version => '{first}'",
        f"start_version => '{first}', end_version => '{middle}'",
    ):
        (theirs,) = lake.spark(call.format(versions))
        listed = lines_of(theirs.file_list_location)
        shutil.rmtree(local_path(staging))
        out = icetow("sql", "--conf=spark.sql.cli.print.header=true", "-e", call.format(versions))
        header, ours = (line.split("\t") for line in out.out.splitlines())
        assert header == list(theirs.asDict())
        assert ours[:3] == list(map(str, theirs[:3]))
        assert sorted(lines_of(ours[1])) == sorted(listed)
        if "start" not in versions:  # Later, Spark also counts the files that were replaced.
            assert ours[3] == str(theirs[3]) == "2"
        icetow("copy", ours[1])
        shutil.rmtree(local_path(staging))
    out = icetow("sql", "-e", call.format("create_file_list => false")).out
    assert out.split("\t")[1] == "N/A"
    assert not local_path(f"{staging}/file-list").exists()


@pytest.mark.usefixtures("appended")
def test_manifest_lengths_are_true_in_increments_too(mover, lake):
    before = fingerprint(lake.warehouse)
    mover.move()
    assert fingerprint(lake.warehouse) == before
    lake.append("db.t", {"id": [4]})
    assert suffixes(mover.move()) == [".avro", ".avro", ".json", ".parquet"]
    mover.check()
    assert metadata(mover.target, "db.t")["properties"] == metadata(lake, "db.t")["properties"]


@pytest.mark.usefixtures("appended")
def test_an_increment_measures_manifests_that_another_tool_wrote(mover, lake):
    mover.move()
    for row in manifests.records(manifests.current_list(mover.target, "db.t")):
        manifests.edit_avro(row["manifest_path"], lambda schema, rows: None, codec="null")
    lake.append("db.t", {"id": [4]})
    mover.move()
    for row in manifests.records(manifests.current_list(mover.target, "db.t")):
        assert row["manifest_length"] == local_path(row["manifest_path"]).stat().st_size


@pytest.mark.usefixtures("appended")
def test_an_increment_may_be_staged_before_the_first_list_is_copied(mover, lake):
    first = mover.stage("--json").json
    lake.append("db.t", {"id": [4]})
    second = mover.stage("--json", "--start-version", first["latest_version"]).json
    for report in (first, second):
        listed = mover.finish(report["file_list_location"], report["latest_version"])
    assert suffixes(listed).count(".parquet") == 1
    mover.check()


@pytest.mark.usefixtures("appended")
def test_an_increment_needs_no_access_to_the_target(mover, lake, tmp_path):
    start = manifests.metadata_file(lake, "db.t").name
    lake.append("db.t", {"id": [4]})
    mover.home.symlink_to(mover.home)
    done = mover.stage("--start-version", start, "--staging-location", tmp_path / "staging")
    assert "staged again" in done.err
    listed = [local_path(new) for _, new in lines_of(f"{tmp_path}/staging/file-list")]
    assert suffixes(listed) == [".avro"] * 4 + [".json", ".parquet"]


@pytest.mark.parametrize("version", [2, 3])
def test_delete_file_sizes_are_true(mover, lake, version):
    merge_on_read(lake, version)
    assert mover.stage("--json").json["rewritten_delete_file_paths_count"] == 2
    mover.move()
    lake.spark("DELETE FROM db.t WHERE id = 13")
    mover.move()
    mover.check()
    shutil.rmtree(lake.warehouse)
    ids = mover.target.spark("SELECT id FROM db.t ORDER BY id")
    assert ids == [(n,) for n in range(20) if n % 4 and n != 13]


def test_live_files_of_forgotten_snapshots_are_listed(mover, icetow, lake):
    lake.create("db.t", {"id": [1]}, properties={"write.metadata.previous-versions-max": "1"})

    def forget():
        lake.append("db.t", {"id": [2]})
        lake.append("db.t", {"id": [3]})
        icetow("expire", "db.t", "--older-than=0s", "--yes")

    forget()
    lake.append("db.t", {"id": [4]})
    assert suffixes(mover.move()).count(".parquet") == 4
    mover.check()


@pytest.mark.usefixtures("appended")
def test_an_increment_follows_a_start_version_whose_snapshots_have_expired(mover, icetow, lake):
    mover.move()
    lake.append("db.t", {"id": [4]})
    lake.append("db.t", {"id": [5]})
    icetow("expire", "db.t", "--older-than=0s", "--yes")
    assert suffixes(mover.move()).count(".parquet") == 2
    mover.check()


def test_added_entries_keep_their_explicit_sequence_number(mover, lake):
    lake.create("db.t", {"id": [1]})
    lake.append("db.t", {"id": [2]})
    lake.spark(
        "CALL system.rewrite_data_files(table => 'db.t', options => map('rewrite-all', 'true'))"
    )
    mover.move()
    (added,) = (e for e in manifests.current_entries(mover.target, "db.t") if e["status"] == 1)
    assert added["sequence_number"] == 2
    assert metadata(mover.target, "db.t")["last-sequence-number"] == 3


def test_a_position_delete_files_referenced_data_file_follows(mover, lake):
    merge_on_read(lake)

    def name_the_data_file(schema, entries):
        for file in (entry["data_file"] for entry in entries):
            bounds = {each["key"]: each["value"] for each in file["lower_bounds"]}
            file["referenced_data_file"] = bounds[2147483546].decode()

    for row in manifests.records(manifests.current_list(lake, "db.t")):
        if row["content"] == 1:
            manifests.edit_avro(row["manifest_path"], name_the_data_file)
    mover.move()
    files = [entry["data_file"] for entry in manifests.current_entries(mover.target, "db.t")]
    referenced = {file["referenced_data_file"] for file in files if file["content"] == 1}
    assert referenced == {file["file_path"] for file in files if file["content"] == 0}
    assert mover.target.spark("SELECT count(id) FROM db.t") == [(15,)]


def test_prefixes_are_text_and_not_patterns(mover, lake, tmp_path):
    lake.create("db.t", {"id": [1]}, location=f"file://{tmp_path}/a+b(c)")
    mover.home = tmp_path / "$1.d"
    mover.move()
    assert metadata(mover.target, "db.t")["location"] == f"file://{mover.home}"
    mover.check()


def test_removed_delete_files_and_statistics_are_neither_opened_nor_listed(mover, lake):
    merge_on_read(lake)
    statistics = add_statistics(lake, "db.t", lake.table("db.t").current_snapshot().snapshot_id)
    lake.spark(
        "DELETE FROM db.t WHERE id % 4 = 1",
        "CALL system.expire_snapshots('db.t', TIMESTAMP '2999-01-01', 1)",
    )
    removed = [
        local_path(entry["data_file"]["file_path"])
        for entry in manifests.current_entries(lake, "db.t")
        if entry["status"] == 2 and entry["data_file"]["content"] == 1
    ]
    assert removed
    assert not any(path.exists() for path in removed + statistics)
    assert not {path.name for path in mover.move()} & {path.name for path in removed + statistics}
    mover.check()


@pytest.mark.usefixtures("appended")
def test_mistakes_are_refused_before_anything_is_written(mover, icetow, lake, tmp_path):
    location = lake.table("db.t").location()
    oldest, _, newest = sorted(path.name for path in lake.folder("db.t").glob("metadata/*.json"))
    icetow("migrate", "db.t", "db.other")
    before = fingerprint(tmp_path)
    mover.stage("--dry-run")
    for options, code, words in [
        (["--start-version", "v9.metadata.json"], 4, "not in the metadata log"),
        (["--start-version", newest, "--end-version", oldest], 2, "newer"),
        (["--staging-location", location], 1, "own files"),
        (["--staging-location", mover.home], 1, "own files"),
        (["--staging-location", lake.folder("db.other")], 1, "own files"),
        (["--staging-location", tmp_path / "a,b"], 1, "comma"),
    ]:
        assert words in mover.stage(*options, code=code).err
    for old, new, code, words in [
        ("", mover.home, 2, "empty"),
        (location[:-1] + "u", mover.home, 2, "not below"),
        (location, location, 1, "overlaps"),
    ]:
        prefixes = [f"--source-prefix={old}", f"--target-prefix={new}"]
        assert words in icetow("rewrite-path", "db.t", *prefixes, code=code).err
    assert fingerprint(tmp_path) == before

    data = lake.folder("db.t") / "data"
    data.symlink_to(data.rename(tmp_path / "outside"))
    assert "a link leads" in mover.stage(code=1).err
    with lake.table("db.t").transaction() as change:
        change.set_properties({"write.data.path": f"file://{tmp_path}/elsewhere"})
    assert "elsewhere" in mover.stage(code=1).err
    assert not mover.home.exists()
