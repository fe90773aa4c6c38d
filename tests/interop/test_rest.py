"""Iceberg's reference REST server. A gateway adds authentication, credentials and faults."""

import time

import pytest

from servers.gateway import HANG_UP, Reply, json_reply, unless_on_time
from servers.seaweedfs import ACCESS_KEY, SECRET_KEY
from support.signatures import is_signed_by

NO_KEYS = {"s3.access-key-id": None, "s3.secret-access-key": None}


def refusal(status, message="as the test asked"):
    return json_reply({"error": {"message": message, "type": "Test", "code": status}}, status)


def is_commit(request):
    return request.method == "POST" and "/tables/" in request.path


@pytest.fixture
def site(new_site):
    return new_site("rest")


@pytest.fixture
def gateway(site, rest_server, new_gateway):
    gateway = new_gateway(rest_server.uri)
    site.configure({"uri": gateway.url})
    return gateway


def test_the_servers_prefix_is_used(site, gateway):
    def answer(request):
        if request.path == "/v1/config":
            assert request.query["warehouse"] == site.properties["warehouse"]
            return json_reply({"defaults": {"prefix": "wrong"}, "overrides": {"prefix": "a/b"}})
        if not request.target.startswith("/v1/a/b/"):
            return refusal(400)
        request.target = request.target.replace("/a/b", "", 1)

    gateway.answer = answer
    assert site.ids(site.new_table([1])) == [1]


def test_listings_follow_the_pages(icetow, site, gateway):
    names = [site.new_table([]) for _ in range(3)]
    site.configure({"uri": gateway.url, "rest-page-size": "1"})
    listing = icetow("ls", site / site.db).out
    assert all(name.split(".")[1] in listing for name in names)
    assert any(each.query.get("pageToken") for each in gateway.requests)


def test_oauth2_tokens_are_fetched_and_replaced_when_refused(icetow, site, gateway, new_gateway):
    issuer = new_gateway()
    issuer.answer = lambda request: json_reply({"access_token": f"token{len(issuer.requests)}"})

    def answer(request):
        token = request.headers["Authorization"]
        if (
            token != f"Bearer token{len(issuer.requests)}"
            or is_commit(request)
            and token[-1] == "1"
        ):
            return refusal(401)

    gateway.answer = answer
    site.configure({"uri": gateway.url, "credential": "me:a:b&c", "oauth2-server-uri": issuer.url})
    assert site.ids(site.new_table([1])) == [1]
    assert issuer.requests[0].form == {
        "grant_type": "client_credentials",
        "client_id": "me",
        "client_secret": "a:b&c",
        "scope": "catalog",
    }


@pytest.mark.parametrize("key", ["token", "credential", "header.X-Api-Key"])
def test_a_refused_secret_is_not_shown(icetow, site, gateway, key):
    body = {"error": "invalid_client", "error_description": "hunter2?", "message": "hunter2?"}
    gateway.answer = lambda request: json_reply(body, 401)
    site.configure({"uri": gateway.url, key: "hunter2"})
    error = icetow("ls", site.name, code=1).err
    assert "401" in error and "credential" in error and "hunter2" not in error


def test_a_token_cannot_add_a_header(icetow, site, gateway):
    site.configure({"uri": gateway.url, "token": "a\r\nX-Other: b"})
    assert "line break" in icetow("ls", site.name, code=2).err
    assert gateway.requests == []


def test_requests_are_signed_for_aws(icetow, site, gateway):
    signing = {
        "rest.sigv4-enabled": "true",
        "rest.signing-name": "glue",
        "rest.signing-region": "eu-west-1",
        "rest.access-key-id": "id",
        "rest.secret-access-key": "secret",
    }
    site.configure({"uri": gateway.url, "token": "mine", **signing})
    icetow("create", f"{site / site.db}.inner.`a b`", "--schema", "id int")
    icetow("ls", site / site.db)
    assert all(is_signed_by(each, "secret", "glue") for each in gateway.requests)
    assert {each.headers["Original-Authorization"] for each in gateway.requests} == {"Bearer mine"}


def credential(prefix, secret, seconds=3600):
    config = {
        "s3.access-key-id": ACCESS_KEY,
        "s3.secret-access-key": secret,
        "s3.session-token-expires-at-ms": str(int((time.time() + seconds) * 1000)),
    }
    return {"prefix": prefix, "config": config}


def vend(gateway, seconds=3600):
    """Gives each table credentials for its folder, and useless ones for the rest of the store."""

    def answer(request):
        if request.path.endswith("/credentials"):
            return json_reply({"storage-credentials": [credential("s3", SECRET_KEY)]})
        reply = gateway.forward(request)
        if reply.status != 200 or "metadata" not in reply.json:
            return reply
        assert request.headers["X-Iceberg-Access-Delegation"] == "vended-credentials"
        location = reply.json["metadata"]["location"]
        granted = [credential(location, SECRET_KEY, seconds), credential("s3", "wrong")]
        return json_reply({**reply.json, "storage-credentials": granted})

    gateway.answer = answer


def test_vended_credentials_serve_new_and_existing_tables(icetow, lake, site, gateway):
    vend(gateway)
    site.configure({"uri": gateway.url, **NO_KEYS})
    name = site.new_table([1])
    lake.create("db.t", {"id": [2]})
    icetow("migrate", "db.t", site / f"{site.db}.copy")
    icetow("sync", site / name, site / f"{site.db}.twin")
    assert (site.ids(f"{site.db}.copy"), site.ids(f"{site.db}.twin")) == ([2], [1])


def test_vended_credentials_are_renewed(icetow, site, gateway, s3_server, new_gateway):
    name = site.new_table([1])
    slow_store = new_gateway(s3_server.endpoint)
    slow_store.answer = lambda request: time.sleep(1.2 if len(slow_store.requests) == 1 else 0)
    vend(gateway, seconds=2)
    site.configure({"uri": gateway.url, "s3.endpoint": slow_store.url, **NO_KEYS})
    icetow("scan", site / name)
    assert gateway.requests[-1].path.endswith("/credentials")


@pytest.mark.parametrize(
    "reply",
    [HANG_UP, refusal(502), refusal(409), refusal(200), Reply(200, b'{"meta', cut_at=3)],
    ids=["lost", "502", "409", "200 with an error", "cut"],
)
def test_a_commit_that_landed_is_found_whatever_the_answer(site, gateway, reply):
    gateway.answer = lambda r: gateway.forward(r) and reply if is_commit(r) else None
    assert site.ids(site.new_table([1])) == [1]
    assert sum(map(is_commit, gateway.requests)) == 2


def test_a_commit_that_lands_late_finds_its_files(site, gateway):
    name = site.new_table([])
    gateway.answer = lambda request: refusal(504) if is_commit(request) else None
    gateway.requests.clear()
    site.load(name, [1], code=6)
    (delayed,) = filter(is_commit, gateway.requests)
    gateway.forward(delayed)
    assert site.ids(name) == [1]


@pytest.mark.parametrize(
    "reply",
    [refusal(500), refusal(408), refusal(200), Reply(200, b'{"identifiers": [')],
    ids=["500", "408", "200 with an error", "garbled"],
)
def test_every_read_may_fail_once(icetow, site, gateway, reply):
    name = site.new_table([])
    gateway.requests.clear()
    gateway.answer = lambda request: reply if len(gateway.requests) % 2 else None
    assert name.split(".")[1] in icetow("ls", site / site.db).out


def test_a_throttled_commit_waits_as_long_as_it_is_told(site, gateway):
    name = site.new_table([])
    times = []

    def answer(request):
        if is_commit(request):
            times.append(time.monotonic())
            return Reply(429, headers={"Retry-After": "1"}) if len(times) == 1 else None

    gateway.answer = answer
    site.load(name, [1])
    assert times[1] - times[0] >= 1 and site.ids(name) == [1]


def test_a_commit_that_is_too_large_has_plainly_failed(site, gateway):
    name = site.new_table([])
    gateway.answer = lambda request: Reply(413) if is_commit(request) else None
    assert "413" in site.load(name, [1], code=1).err


def test_signed_requests_outlast_a_wrong_clock_and_expired_credentials(icetow, site, gateway):
    signing = {"rest.sigv4-enabled": "true", "rest.access-key-id": "id"}
    site.configure({"uri": gateway.url, "rest.secret-access-key": "secret", **signing})

    def answer(request):
        if len(gateway.requests) == 3:
            return Reply(403, headers={"x-amzn-ErrorType": "ExpiredTokenException"})
        return unless_on_time(request, 3600, refusal(403))

    gateway.answer = answer
    icetow("create", site / f"{site.db}.t", "--schema", "id int")


def test_a_server_that_cannot_stage_still_creates_tables(site, gateway):
    gateway.answer = lambda r: refusal(400) if r.body and r.json.get("stage-create") else None
    assert site.ids(site.new_table([1])) == [1]


@pytest.mark.parametrize("version", [2, pytest.param(3, marks=pytest.mark.full)])
def test_a_migration_catches_up_in_one_guarded_commit(icetow, lake, site, gateway, version):
    name = f"{site.db}.copy"
    lake.spark(
        "CREATE TABLE db.t (id bigint) USING iceberg "
        f"TBLPROPERTIES ('format-version' = '{version}', 'gone' = 'soon')",
        "INSERT INTO db.t VALUES (1)",
        "ALTER TABLE db.t CREATE TAG old",
    )
    icetow("migrate", "db.t", site / name)
    lake.spark(
        "ALTER TABLE db.t ADD COLUMN day string",
        "ALTER TABLE db.t ADD PARTITION FIELD day",
        "ALTER TABLE db.t WRITE ORDERED BY id",
        "ALTER TABLE db.t UNSET TBLPROPERTIES ('gone')",
        "INSERT INTO db.t VALUES (2, 'a')",
        "ALTER TABLE db.t CREATE BRANCH side",
        "ALTER TABLE db.t DROP TAG old",
        "INSERT INTO db.t VALUES (3, 'b')",
        "CALL system.expire_snapshots('db.t', TIMESTAMP '2999-01-01 00:00:00', 2)",
    )
    gateway.requests.clear()
    icetow("migrate", "db.t", site / name)

    (commit,) = [each for each in gateway.requests if each.method != "GET"]
    assert {"main", "old", "side"} == {each.get("ref") for each in commit.json["requirements"]} - {
        None
    }
    source, copy = lake.table("db.t").metadata, site.table(name).metadata
    for part in ("schemas", "partition_specs", "sort_orders", "refs", "default_spec_id"):
        assert getattr(copy, part) == getattr(source, part)
    assert {s.snapshot_id for s in copy.snapshots} == {s.snapshot_id for s in source.snapshots}
    assert "gone" not in copy.properties
    query = "SELECT * FROM {} WHERE day IS DISTINCT FROM 'a' ORDER BY id"
    assert site.spark(query.format(name)) == [(1, None), (3, "b")]


def test_a_commit_during_a_migration_stops_it(icetow, lake, site, gateway):
    name = f"{site.db}.copy"
    lake.create("db.t", {"id": [1]})
    icetow("migrate", "db.t", site / name)
    lake.append("db.t", {"id": [2]})
    gateway.answer = lambda r: site.append(name, {"id": [9]}) and None if is_commit(r) else None
    assert icetow("migrate", "db.t", site / name, code=None).code in (1, 5)
    assert site.ids(name) == [1, 9]
    assert not any(each.method == "DELETE" for each in gateway.requests)


def test_repointing_is_refused_since_it_cannot_be_guarded(icetow, site):
    name = site.new_table([1])
    earlier = site.table(name).metadata_location
    site.load(name, [2])
    assert "new name" in icetow("register", site / name, earlier, "--replace", "--yes", code=1).err
    assert site.ids(name) == [1, 2]


@pytest.mark.parametrize("reply", [Reply(404, b"<html/>"), Reply(200, b"<html/>"), HANG_UP])
def test_a_wrong_uri_is_named(icetow, site, gateway, reply):
    gateway.answer = lambda request: reply
    assert "uri" in icetow("count", site / "db.t", code=1, timeout=10).err
