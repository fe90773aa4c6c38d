import shutil

import pytest

from support.lake import fingerprint, local_path


@pytest.fixture
def owner(new_lake):
    """Another catalog, whose db.t has one row."""
    owner = new_lake()
    owner.create("db.t", {"id": [1]})
    return owner


def pointer(lake, name="db.t"):
    return lake.table(name).metadata_location


def test_a_table_moves_to_another_catalog(icetow, lake, owner):
    file, folder = pointer(owner), owner.folder("db.t")
    owner.catalog.drop_table("db.t")
    before = fingerprint(folder)
    icetow("register", "new.t", file, "--dry-run")
    assert lake.catalog.list_namespaces() == []
    assert icetow.json("register", "new.t", folder)["rows"] == 1
    assert "already" in icetow("register", "new.t", file).out
    assert fingerprint(folder) == before
    lake.spark("INSERT INTO new.t VALUES (2)")
    assert lake.rows("new.t") == [(1,), (2,)]


def test_metadata_away_from_its_location_is_refused(icetow, lake, owner, tmp_path):
    copy = shutil.copytree(owner.folder("db.t"), tmp_path / "copy")
    for options in ([], ["--shared"]):
        assert "icetow migrate" in icetow("register", "db.t", copy, *options, code=1).err


def test_a_location_has_one_owner_in_a_catalog(icetow, lake):
    file = lake.create("a.b.t", {"id": [1]}).metadata_location
    lake.append("a.b.t", {"id": [2]})
    assert "belongs to the table a.b.t" in icetow("register", "db.u", file, code=1).err
    local_path(pointer(lake, "a.b.t")).unlink()
    assert "belongs to the table a.b.t" in icetow("register", "db.u", file, code=1).err


def test_a_shared_table_cannot_delete_its_owners_files(icetow, lake, owner):
    properties = {
        "write.metadata.delete-after-commit.enabled": "true",
        "write.metadata.previous-versions-max": "1",
    }
    owner.table("db.t").transaction().set_properties(properties).commit_transaction()
    before = fingerprint(owner.warehouse)
    icetow("register", "db.t", pointer(owner), "--shared")
    assert "already" in icetow("register", "db.t", pointer(owner), "--shared").out
    lake.spark("INSERT OVERWRITE db.t VALUES (2)", "INSERT INTO db.t VALUES (3)")
    with pytest.raises(Exception, match="GC is disabled"):
        lake.spark("CALL system.expire_snapshots('db.t', TIMESTAMP '2100-01-01')")
    assert before.items() <= fingerprint(owner.warehouse).items()
    assert owner.rows("db.t") == [(1,)]


def test_a_shared_table_follows_its_owner_only_as_a_shared_one(icetow, lake, owner):
    icetow("register", "db.t", pointer(owner), "--shared")
    owner.append("db.t", {"id": [2]})
    assert "add --shared" in icetow("register", "db.t", pointer(owner), "--replace", code=1).err
    report = icetow.json("register", "db.t", pointer(owner), "--replace", "--shared")
    assert lake.rows("db.t") == [(1,), (2,)]
    assert lake.table("db.t").properties["gc.enabled"] == "false"
    icetow.undo(report)
    assert lake.rows("db.t") == [(1,)]


def test_replace_goes_forward_freely_and_back_when_confirmed(icetow, lake, owner):
    first = pointer(owner)
    icetow("register", "db.t", first)
    second_id = owner.append("db.t", {"id": [2]})
    assert "--replace" in icetow("register", "db.t", pointer(owner), code=1).err
    icetow("register", "db.t", pointer(owner), "--replace")
    assert lake.rows("db.t") == [(1,), (2,)]

    assert str(second_id) in icetow("register", "db.t", first, "--replace", code=2).err
    report = icetow.json("register", "db.t", first, "--replace", "--yes")
    assert lake.rows("db.t") == [(1,)]
    icetow.undo(report)
    assert lake.rows("db.t") == [(1,), (2,)]


def test_replace_goes_forward_after_the_metadata_log_rolled_over(icetow, lake, owner):
    short_log = {"write.metadata.previous-versions-max": "1"}
    owner.table("db.t").transaction().set_properties(short_log).commit_transaction()
    icetow("register", "db.t", pointer(owner))
    for id in (2, 3, 4):
        owner.append("db.t", {"id": [id]})
    icetow("register", "db.t", pointer(owner), "--replace")
    assert len(lake.rows("db.t")) == 4


def test_replace_refuses_a_diverged_or_foreign_table(icetow, lake, owner):
    icetow("register", "db.t", pointer(owner))
    lake.append("db.t", {"id": [2]})
    owner.append("db.t", {"id": [3]})
    foreign = owner.create("db.other", {"id": [9]}).metadata_location
    for file, message in [(pointer(owner), "each have commits"), (foreign, "UUID")]:
        assert message in icetow("register", "db.t", file, "--replace", "--yes", code=1).err
    assert lake.rows("db.t") == [(1,), (2,)]


@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_text("{")])
def test_replace_rescues_a_table_whose_metadata_is_unreadable(icetow, lake, damage):
    good = lake.create("db.t", {"id": [1]}).metadata_location
    lake.append("db.t", {"id": [2]})
    damage(local_path(pointer(lake)))
    assert "can't be read" in icetow("register", "db.t", good, "--replace", code=2).err
    icetow("register", "db.t", good, "--replace", "--yes")
    assert lake.rows("db.t") == [(1,)]


def test_damaged_metadata_is_not_registered(icetow, lake, owner):
    table = owner.table("db.t")
    for uri in (table.current_snapshot().manifest_list, table.metadata_location):
        file = local_path(uri)
        file.write_bytes(file.read_bytes()[:100])
        assert file.name in icetow("register", "db.t", table.metadata_location, code=1).err
    assert lake.catalog.list_namespaces() == []
