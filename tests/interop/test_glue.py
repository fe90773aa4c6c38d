"""Glue, on moto. A gateway supplies what the mock lacks: paging and faults."""

import pytest

from servers.gateway import HANG_UP, Reply, json_reply, unless_on_time
from support.signatures import is_signed_by


def operation(request):
    return request.headers["X-Amz-Target"].removeprefix("AWSGlue.")


def glue_error(name, status=400):
    return json_reply({"__type": name, "Message": "as the test asked"}, status)


@pytest.fixture
def site(new_site):
    return new_site("glue")


@pytest.fixture
def gateway(site, glue_server, new_gateway):
    gateway = new_gateway(glue_server.endpoint)
    site.configure({"glue.endpoint": gateway.url})
    return gateway


def on_first(gateway, name, fault):
    """Answers the next request for an operation with fault(request)."""
    pending = [fault]
    gateway.requests.clear()
    gateway.answer = lambda r: pending.pop()(r) if pending and operation(r) == name else None


def updates(gateway):
    return [each for each in gateway.requests if operation(each) == "UpdateTable"]


def metadata_files(s3_server, site, name):
    files = s3_server.sizes(site.table(name).location())
    return [each for each in files if each.endswith(".metadata.json")]


def test_the_entry_equals_the_one_that_icebergs_java_library_writes(icetow, site, glue_server):
    columns = (
        "id bigint NOT NULL COMMENT 'the key', old int, price decimal(9, 2), at timestamp, "
        "wall timestamp_ntz, day date, ok boolean, f float, d double, raw binary, "
        "tags array<string>, attrs map<string, struct<a: int, b: string>>"
    )
    name = f"{site.db}.t"
    data_path = f"{site.properties['warehouse']}/elsewhere"
    site.spark(
        f"CREATE NAMESPACE {site.db}",
        f"CREATE TABLE {name} ({columns}) USING iceberg COMMENT 'about it' "
        f"TBLPROPERTIES ('write.data.path' = '{data_path}')",
        f"ALTER TABLE {name} RENAME COLUMN old TO new",
    )
    theirs = glue_server.table(name)
    glue_server.client.delete_table(DatabaseName=site.db, Name="t")
    icetow("register", site / name, theirs["Parameters"]["metadata_location"])
    ours = glue_server.table(name)

    del theirs["Parameters"]["previous_metadata_location"]
    for entry in (ours, theirs):
        for volatile in ("CreateTime", "UpdateTime", "VersionId"):
            entry.pop(volatile, None)
    assert ours == theirs and len(ours["StorageDescriptor"]["Columns"]) == 13


def test_a_commit_is_signed_names_its_version_and_skips_the_archive(site, gateway, glue_server):
    name = site.new_table([1])
    before = glue_server.table(name)
    site.load(name, [2])
    sent = updates(gateway)[-1].json
    assert (sent["VersionId"], sent["SkipArchive"]) == (before["VersionId"], True)
    previous = sent["TableInput"]["Parameters"]["previous_metadata_location"]
    assert previous == before["Parameters"]["metadata_location"]
    assert all(is_signed_by(each, "glue-secret", "glue") for each in gateway.requests)


def test_a_commit_keeps_what_others_set_in_glue(site, glue_server):
    name = site.new_table([1])
    entry = glue_server.table(name)
    entry["StorageDescriptor"]["Columns"][0]["Comment"] = "from the console"
    edited = {key: entry[key] for key in ("Name", "TableType", "StorageDescriptor")}
    edited.update(Description="ours", Owner="team", Parameters={**entry["Parameters"], "pii": "no"})
    glue_server.client.update_table(DatabaseName=site.db, TableInput=edited)

    site.load(name, [2])
    entry = glue_server.table(name)
    assert (entry["Description"], entry["Owner"], entry["Parameters"]["pii"]) == (
        "ours",
        "team",
        "no",
    )
    assert entry["StorageDescriptor"]["Columns"][0]["Comment"] == "from the console"


def test_only_glues_copy_of_a_long_comment_is_shortened(icetow, site, glue_server):
    comment = "a\n" + "日" * 300
    name = f"{site.db}.t"
    icetow("create", site / name, "--schema", f"id int COMMENT '{comment}'")
    column = glue_server.table(name)["StorageDescriptor"]["Columns"][0]
    assert column["Comment"] == "a " + "日" * 253
    assert site.table(name).schema().fields[0].doc == comment


@pytest.mark.parametrize(
    "reply",
    [
        HANG_UP,
        glue_error("InternalServiceException", 500),
        glue_error("OperationTimeoutException"),
        glue_error("ConcurrentModificationException"),
        glue_error("FederationSourceRetryableException"),
        Reply(200, b'{"Upda', cut_at=3),
    ],
    ids=["lost", "500", "time-out", "conflict with itself", "federated", "cut"],
)
@pytest.mark.parametrize("overtaken", [pytest.param(False, marks=pytest.mark.full), True])
def test_a_commit_that_landed_is_found_whatever_the_answer(site, gateway, reply, overtaken):
    name = site.new_table([1])

    def apply_and_fail(request):
        gateway.forward(request)
        if overtaken:
            site.append(name, {"id": [3]})
        return reply

    on_first(gateway, "UpdateTable", apply_and_fail)
    site.load(name, [2])
    assert site.ids(name) == [1, 2, 3][: 2 + overtaken] and len(updates(gateway)) == 1


def test_a_commit_that_lands_late_finds_its_files_and_is_not_repeated(site, gateway):
    name = site.new_table([1])
    on_first(gateway, "UpdateTable", lambda request: HANG_UP)
    site.load(name, [2], "--operation-id", "once", code=6)
    (delayed,) = updates(gateway)
    gateway.forward(delayed)
    assert site.ids(name) == [1, 2]
    site.load(name, [2], "--operation-id", "once")
    assert site.ids(name) == [1, 2]


def test_a_lost_race_is_retried_on_the_new_head(site, gateway, s3_server):
    name = site.new_table([1])

    def overtake(request):
        site.append(name, {"id": [3]})

    on_first(gateway, "UpdateTable", overtake)
    site.load(name, [2])
    assert site.ids(name) == [1, 2, 3]
    assert len(metadata_files(s3_server, site, name)) == 4


def test_throttling_is_waited_out_and_a_refusal_leaves_no_metadata(site, gateway, s3_server):
    name = site.new_table([])
    on_first(gateway, "UpdateTable", lambda request: glue_error("ThrottlingException"))
    site.load(name, [1])
    on_first(gateway, "UpdateTable", lambda request: glue_error("AccessDeniedException"))
    error = site.load(name, [2], code=1).err
    assert "AccessDeniedException" in error and "glue.access-key-id" in error
    assert site.ids(name) == [1] and len(metadata_files(s3_server, site, name)) == 2


@pytest.mark.parametrize(
    "reply",
    [
        Reply(200, b"<html/>"),
        pytest.param(glue_error("InternalServiceException", 200), marks=pytest.mark.full),
        pytest.param(Reply(408), marks=pytest.mark.full),
    ],
)
def test_an_unclear_answer_is_no_success(site, gateway, reply):
    name = site.new_table([])
    on_first(gateway, "UpdateTable", lambda request: reply)
    site.load(name, [1], code=6)
    gateway.forward(updates(gateway)[0])
    assert site.ids(name) == [1]


@pytest.mark.parametrize(
    "reply",
    [
        glue_error("com.amazon.coral.availability#ThrottlingException"),
        Reply(400, headers={"x-amzn-ErrorType": "TooManyRequestsException:http://a/#b"}),
        glue_error("ResourceNotReadyException"),
        glue_error("ConcurrentModificationException"),
    ],
    ids=["throttled", "throttled, by a header", "not ready", "busy"],
)
def test_every_call_may_be_put_off_once(site, gateway, reply):
    def answer(request):
        if sum(each.body == request.body for each in gateway.requests) == 1:
            is_race = operation(request) == "UpdateTable" and b"Concurrent" in reply.body
            return None if is_race else reply

    gateway.answer = answer
    assert site.ids(site.new_table([1])) == [1]


def test_a_garbled_entry_is_not_taken_for_a_missing_table(icetow, site, gateway):
    name = site.new_table([1])
    for reply in (Reply(200, b'{"Table": {"Na'), glue_error("InternalServiceException", 200)):
        on_first(gateway, "GetTable", lambda request, reply=reply: reply)
        assert icetow("count", site / name).out == "1\n"
    on_first(gateway, "GetTable", lambda request: json_reply({}))
    assert "lacks the table" in icetow("count", site / name, code=1).err


def test_a_wrong_clock_is_corrected(site, gateway):
    gateway.answer = lambda r: unless_on_time(r, -3600, glue_error("InvalidSignatureException"))
    assert site.ids(site.new_table([1])) == [1]


def test_names_and_types_that_glue_would_refuse_are_fitted(icetow, site, glue_server):
    fields = ", ".join(f"{'f' * 200}{number}: int" for number in range(650))
    names = ["two\nlines", "n" * 300, "wide"]
    script = (
        f"CREATE NAMESPACE {site / site.db} COMMENT '{'c' * 3000}';"
        f"CREATE TABLE {site / site.db}.t (`{names[0]}` int, {names[1]} int, wide struct<{fields}>)"
    )
    (icetow.home / "script.sql").write_text(script)
    icetow("sql", "-f", "script.sql")
    columns = glue_server.table(f"{site.db}.t")["StorageDescriptor"]["Columns"]
    assert [each["Name"] for each in columns] == ["two lines", "n" * 255, "wide"]
    assert [each.name for each in site.table(f"{site.db}.t").schema().fields] == names


def test_every_call_names_the_account(site, gateway):
    site.configure({"glue.endpoint": gateway.url, "glue.id": "123456789012"})
    site.new_table([1])
    assert {each.json["CatalogId"] for each in gateway.requests} == {"123456789012"}


def test_a_resource_link_commits_to_its_target_and_is_not_dropped(icetow, site, gateway):
    name = site.new_table([1])
    target = {"CatalogId": "123456789012", "DatabaseName": site.db, "Name": name.split(".")[1]}

    def answer(request):
        if operation(request) == "GetTable" and request.json["Name"] == "link":
            request.body = request.body.replace(b'"link"', f'"{target["Name"]}"'.encode())
            request.headers.replace_header("Content-Length", str(len(request.body)))
            table = gateway.forward(request).json["Table"]
            return json_reply({"Table": {**table, "VersionId": "0", "TargetTable": target}})

    gateway.answer = answer
    link = f"{site.db}.link"
    site.load(link, [2])
    assert updates(gateway)[-1].json["CatalogId"] == target["CatalogId"]
    assert "resource link" in icetow("sql", "-e", f"DROP TABLE {site / link}", code=1).err
    target["Region"] = "eu-west-1"
    assert "another region" in site.load(link, [3], code=1).err
    assert site.ids(name) == [1, 2]


def test_listings_follow_the_pages(icetow, site, gateway):
    names = [site.new_table([]) for _ in range(3)]

    def answer(request):
        if operation(request) == "GetTables":
            page = int(request.json.get("NextToken", 0))
            tables = gateway.forward(request).json["TableList"]
            more = {"NextToken": str(page + 1)} if page < len(tables) else {}
            return json_reply({"TableList": tables[page : page + 1], **more})

    gateway.answer = answer
    listing = icetow("ls", site / site.db).out
    assert all(name.split(".")[1] in listing for name in names)


def test_a_table_of_another_format_is_named_and_left_alone(icetow, site, glue_server):
    glue_server.client.create_database(DatabaseInput={"Name": site.db})
    glue_server.client.create_table(DatabaseName=site.db, TableInput={"Name": "plain"})
    name = site / f"{site.db}.plain"
    assert f"{name}: not an Iceberg table" in icetow("count", name, code=1).err
    icetow("create", name, "--schema", "id int", code=1)
    assert "plain" not in icetow("ls", site / site.db).out
    assert "Parameters" not in glue_server.table(f"{site.db}.plain")


def test_a_name_that_athena_cannot_use_is_refused(icetow, site):
    assert "a-z" in icetow("create", site / f"{site.db}.`a-b`", "--schema", "id int", code=2).err


def test_a_wrong_endpoint_or_no_region_is_named(icetow, site, gateway):
    gateway.answer = lambda request: Reply(404, b"<html/>")
    assert "glue.endpoint" in icetow("ls", site.name, code=1).err
    site.configure({"glue.region": None, "client.region": None})
    assert "AWS_REGION" in icetow("ls", site.name, code=2).err
