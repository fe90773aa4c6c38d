import base64
import hashlib
import json
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from servers.gateway import HANG_UP, Reply, flipped, s3_error, unless_on_time
from servers.seaweedfs import READER_KEY, READER_SECRET
from support.lake import local_path
from support.signatures import is_signed_by

MEBIBYTE = 1 << 20


@pytest.fixture
def site(new_site):
    return new_site("sql", on_s3=True)


@pytest.fixture
def gateway(site, s3_server, new_gateway):
    """Stands between icetow and the site's store."""
    gateway = new_gateway(s3_server.endpoint)
    site.configure({"s3.endpoint": gateway.url})
    return gateway


def create_bulky(lake, mebibytes):
    """One data file of about that size."""
    blobs = [os.urandom(MEBIBYTE // 4) for _ in range(mebibytes * 4)]
    properties = {"write.parquet.compression-codec": "uncompressed"}
    lake.create("db.t", {"blob": blobs}, properties=properties)
    (path,) = lake.data_files("db.t")
    return path.read_bytes()


def data_uris(site, name="db.t"):
    return [task.file.file_path for task in site.table(name).scan().plan_files()]


def test_a_large_file_goes_up_in_parts_and_comes_back_whole(
    icetow, lake, new_lake, site, gateway, s3_server
):
    original = create_bulky(lake, 20)
    icetow("migrate", "db.t", site / "db.t", "--memory", "16M")
    assert [s3_server.read(uri) for uri in data_uris(site)] == [original]
    parts = [each for each in gateway.requests if each.method == "PUT" and "uploadId" in each.query]
    assert len(parts) == 3
    assert all(each.headers["Content-MD5"] for each in gateway.requests if each.body)

    home = new_lake()
    icetow("migrate", site / "db.t", home / "db.t")
    assert [local_path(uri).read_bytes() for uri in data_uris(home)] == [original]


@pytest.mark.full
def test_rows_written_to_s3_fill_several_parts(icetow, site, tmp_path):
    texts = sorted(os.urandom(1000).hex() for _ in range(20000))
    (tmp_path / "rows.csv").write_text("text\n" + "\n".join(texts))
    icetow("create", site / "db.t", "--schema", "text string")
    icetow("load", site / "db.t", tmp_path / "rows.csv", "--memory", "64M")
    assert [row[0] for row in site.rows("db.t")] == texts


@pytest.mark.parametrize("mebibytes", [1, pytest.param(140, marks=pytest.mark.full)])
def test_a_copy_within_one_store_moves_no_data_through_us(
    icetow, lake, site, gateway, s3_server, mebibytes
):
    original = create_bulky(lake, mebibytes)
    icetow("migrate", "db.t", site / "db.t")
    gateway.requests.clear()
    icetow("migrate", site / "db.t", site / "db.twin")
    assert [s3_server.read(uri) for uri in data_uris(site, "db.twin")] == [original]
    assert sum(len(each.body) for each in gateway.requests) < MEBIBYTE / 4


def test_catalogs_keep_their_own_credentials(icetow, lake, new_site, site, s3_server):
    original = create_bulky(lake, 9)
    icetow("migrate", "db.t", site / "db.t")
    site.configure({"s3.access-key-id": READER_KEY, "s3.secret-access-key": READER_SECRET})
    target = new_site("sql", on_s3=True)
    icetow("migrate", site / "db.t", target / "db.t")
    assert [s3_server.read(uri) for uri in data_uris(target)] == [original]

    error = icetow("migrate", "db.t", site / "db.other", code=1).err
    assert site.properties["warehouse"] in error and "AccessDenied" in error
    assert "s3.access-key-id" in error and READER_SECRET not in error


def test_awkward_keys_and_the_s3a_spelling_survive(icetow, lake, site, s3_server):
    values = ["a b", "a+b", "50%", "a#b?c=d&e", "é/日本", "~!*'()"]
    lake.create("db.t", {"key": values}, partition_by="key")
    location = s3_server.new_folder().replace("s3:", "s3a:") + "/dt=1 +%41"
    icetow("migrate", "db.t", site / "db.t", "--location", location)
    assert all(uri.startswith(location) and s3_server.read(uri) for uri in data_uris(site))
    assert site.spark("SELECT count(DISTINCT key) FROM db.t") == [(len(values),)]


def test_hadoop_settings_reach_a_file_on_s3a(icetow, lake, s3_server):
    uri = s3_server.new_folder() + "/rows.csv"
    s3_server.write(uri, b"id\n2\n")
    lake.create("db.t", {"id": [1]})
    settings = {
        "endpoint": s3_server.endpoint,
        "access.key": s3_server.access_key,
        "secret.key": "for other buckets",
        f"bucket.{s3_server.bucket}.secret.key": s3_server.secret_key,
    }
    flags = [f"--conf=spark.hadoop.fs.s3a.{key}={value}" for key, value in settings.items()]
    icetow("load", "db.t", uri.replace("s3:", "s3a:"), *flags)
    assert lake.rows("db.t") == [(1,), (2,)]


def test_a_path_takes_the_settings_of_the_catalog_that_uses_its_bucket(icetow, site):
    assert icetow("count", site.table(site.new_table([1, 2])).location()).out == "2\n"


@pytest.fixture(scope="module")
def crowded_folder(s3_server):
    """More objects than one page holds, which all sort before a table's metadata."""
    folder = s3_server.new_folder()
    uris = [f"{folder}/metadata/0-{number}.avro" for number in range(1005)]
    list(ThreadPoolExecutor(8).map(lambda uri: s3_server.write(uri, b""), uris))
    return folder


@pytest.mark.parametrize("version", [1, 2])
def test_listings_go_past_the_first_page(icetow, site, gateway, s3_server, crowded_folder, version):
    metadata = site.table(site.new_table([])).metadata_location
    s3_server.write(f"{crowded_folder}/metadata/99999-a.metadata.json", s3_server.read(metadata))
    if version == 1:
        gateway.answer = lambda r: (
            s3_error(501, "NotImplemented") if "list-type" in r.query else None
        )
    assert icetow("count", crowded_folder).out == "0\n"
    marker = "marker" if version == 1 else "continuation-token"
    assert any(marker in each.query for each in gateway.requests)


def test_every_request_may_fail_once(icetow, lake, site, gateway, s3_server):
    original = create_bulky(lake, 9)
    faults = [s3_error(503, "SlowDown"), HANG_UP, s3_error(500, "InternalError")]
    seen = set()

    def answer(request):
        if (request.method, request.target) in seen:
            return None
        seen.add((request.method, request.target))
        if request.method == "POST" and "uploadId" in request.query:
            return s3_error(200, "InternalError")
        return faults[len(seen) % len(faults)]

    gateway.answer = answer
    icetow("migrate", "db.t", site / "db.t")
    assert [s3_server.read(uri) for uri in data_uris(site)] == [original]


def test_a_lost_answer_to_a_finished_upload_is_no_failure(icetow, lake, site, gateway, s3_server):
    original = create_bulky(lake, 9)
    finished = []

    def answer(request):
        if request.method != "POST" or "uploadId" not in request.query:
            return None
        if finished:
            return s3_error(404, "NoSuchUpload")
        finished.append(gateway.forward(request))
        return HANG_UP

    gateway.answer = answer
    icetow("migrate", "db.t", site / "db.t")
    assert [s3_server.read(uri) for uri in data_uris(site)] == [original]


def test_a_failed_upload_is_aborted(icetow, lake, site, gateway, s3_server):
    create_bulky(lake, 9)
    gateway.answer = lambda r: (
        s3_error(403, "AccessDenied") if r.query.get("partNumber") == "2" else None
    )
    icetow("migrate", "db.t", site / "db.t", code=1)
    icetow("count", site / "db.t", code=4)
    assert any(each.method == "DELETE" and "uploadId" in each.query for each in gateway.requests)
    assert s3_server.uploads(site.properties["warehouse"]) == []


@pytest.mark.parametrize("mebibytes", [1, 9])
def test_bytes_damaged_on_the_way_up_are_sent_again(
    icetow, lake, site, gateway, s3_server, mebibytes
):
    original = create_bulky(lake, mebibytes)
    damaged = []

    def answer(request):
        if len(request.body) > MEBIBYTE and not damaged:
            request.body = flipped(request.body)
            damaged.append(request)

    gateway.answer = answer
    icetow("migrate", "db.t", site / "db.t")
    assert damaged and [s3_server.read(uri) for uri in data_uris(site)] == [original]


def test_a_store_that_ignores_the_md5_is_caught_by_its_etag(icetow, lake, site, gateway, s3_server):
    original = create_bulky(lake, 1)
    uploads = []

    def answer(request):
        if len(request.body) > MEBIBYTE:
            uploads.append(request)
            if len(uploads) == 1:
                return Reply(headers={"ETag": hashlib.md5(flipped(request.body)).hexdigest()})

    gateway.answer = answer
    icetow("migrate", "db.t", site / "db.t")
    assert [s3_server.read(uri) for uri in data_uris(site)] == [original]


@pytest.mark.parametrize(
    "fault", ["cut", "stalled", pytest.param("silent", marks=pytest.mark.full), "shortened"]
)
def test_every_reply_may_break_off_once(icetow, lake, new_lake, site, gateway, fault):
    original = create_bulky(lake, 1)
    icetow("migrate", "db.t", site / "db.t")
    site.configure({"s3.endpoint": gateway.url, "s3.request-timeout": "0.5"})
    seen = set()

    def answer(request):
        reply = gateway.forward(request)
        if (key := (request.target, request.headers["Range"])) in seen:
            return reply
        seen.add(key)
        if fault == "shortened":  # by a proxy, which then states the new length
            return replace(reply, body=reply.body[: len(reply.body) // 2])
        if fault == "cut":
            return replace(reply, cut_at=len(reply.body) // 2)
        if len(reply.body) < MEBIBYTE / 2:
            return reply
        if fault == "silent":
            time.sleep(20)
        return replace(reply, cut_at=len(reply.body) // 2, then_wait=20)

    gateway.answer = answer
    home = new_lake()
    icetow("migrate", site / "db.t", home / "db.t", timeout=15)
    assert [local_path(uri).read_bytes() for uri in data_uris(home)] == [original]


def test_a_copy_that_fails_after_its_200_is_repeated(icetow, lake, site, gateway, s3_server):
    original = create_bulky(lake, 1)
    icetow("migrate", "db.t", site / "db.t")
    faults = [s3_error(200, "SlowDown"), Reply(200, b"  \n"), s3_error(200, "AccessDenied")]
    gateway.answer = lambda r: faults.pop() if r.headers["x-amz-copy-source"] and faults else None
    assert "s3.server-side-copy" in icetow("migrate", site / "db.t", site / "db.twin", code=1).err
    icetow("migrate", site / "db.t", site / "db.twin")
    assert not faults and [s3_server.read(uri) for uri in data_uris(site, "db.twin")] == [original]


def test_a_store_that_takes_few_requests_at_a_time_gets_them_all(icetow, lake, site, gateway):
    lake.create("db.t", {"id": range(40)}, partition_by="id")
    places = threading.Semaphore(2)
    refused = []

    def answer(request):
        if not places.acquire(blocking=False):
            refused.append(request)
            return s3_error(503, "SlowDown")
        try:
            return gateway.forward(request)
        finally:
            places.release()

    gateway.answer = answer
    icetow("migrate", "db.t", site / "db.t")
    assert refused and site.ids("db.t") == list(range(40))


@pytest.mark.parametrize("command", ["migrate", "sync"])
def test_small_files_do_not_wait_for_each_other(icetow, lake, site, gateway, command):
    lake.create("db.t", {"id": range(40)}, partition_by="id")
    all_in_flight = threading.Barrier(40)

    def answer(request):
        if request.method == "PUT" and request.path.endswith(".parquet"):
            all_in_flight.wait(30)

    gateway.answer = answer
    icetow(command, "db.t", site / "db.t", timeout=30)
    assert site.ids("db.t") == list(range(40))


def test_a_listing_that_fails_after_its_200_is_repeated(icetow, site, gateway):
    folder = site.table(site.new_table([1])).location()
    faults = [s3_error(200, "InternalError"), Reply(200, b"<ListBucketResult><Conten"), Reply(200)]
    gateway.answer = lambda request: faults.pop() if "prefix" in request.query and faults else None
    assert icetow("count", folder).out == "1\n" and not faults


def test_keys_that_xml_cannot_hold_are_listed(icetow, site, gateway, s3_server):
    name = site.new_table([1], "--location", site.properties["warehouse"] + "/a b+c%41")
    stray = site.table(name).location() + "/data/bell\a +%20.parquet"
    s3_server.write(stray, b"left over")

    def age_objects(request):
        reply = gateway.forward(request)
        if "prefix" in request.query:
            reply.body = re.sub(rb"<LastModified>\d+", b"<LastModified>2020", reply.body)
        return reply

    gateway.answer = age_objects
    found = icetow("orphans", site / name, "--dry-run", "--json")
    assert json.dumps(stray) in found.out and data_uris(site, name)[0] not in found.out


def test_a_wrong_clock_is_corrected(site, gateway):
    """The store checks the time too, and allows 15 minutes."""
    gateway.answer = lambda r: unless_on_time(r, 600, s3_error(403, "RequestTimeTooSkewed"))
    assert site.ids(site.new_table([1])) == [1]


def test_a_bucket_can_be_addressed_by_its_host_name(icetow, site, gateway, s3_server):
    """libcurl itself takes any name under localhost for the loopback address."""
    name = site.new_table([1])
    endpoint = f"localhost:{gateway.port}"
    site.configure({"s3.endpoint": f"http://{endpoint}", "s3.path-style-access": "false"})

    def answer(request):
        assert request.headers["Host"] == f"{s3_server.bucket}.{endpoint}"
        assert is_signed_by(request, s3_server.secret_key, "s3")
        return Reply(200, s3_server.read(f"s3://{s3_server.bucket}{request.path}"))

    gateway.answer = answer
    assert icetow("count", site / name).out == "1\n"


def test_a_directory_bucket_is_refused_by_name(icetow, site):
    create = ["create", site / "db.t", "--schema", "id int", "--location", "s3://a--az1--x-s3/t"]
    assert "directory buckets" in icetow(*create, code=1).err


def test_a_commit_tries_exclusive_creation_without_a_scratch_object(icetow, lake, site, gateway):
    lake.create("db.t", {"id": [1]})
    icetow("migrate", "db.t", site / "db.t")
    tried = [each.path for each in gateway.requests if each.headers["If-None-Match"]]
    assert len(tried) == 2 and not any(each.method == "DELETE" for each in gateway.requests)
    assert site.ids("db.t") == [1]


def test_a_wrong_region_is_corrected(site, gateway):
    def answer(request):
        if "/kr-standard/s3/" not in request.headers["Authorization"]:
            return s3_error(400, "AuthorizationHeaderMalformed", "<Region>kr-standard</Region>")

    gateway.answer = answer
    assert site.ids(site.new_table([1])) == [1]


def test_encryption_settings_go_with_each_new_object(icetow, site, gateway):
    gateway.answer = lambda request: s3_error(403, "AccessDenied")
    site.configure({"s3.endpoint": gateway.url, "s3.sse.type": "kms", "s3.sse.key": "alias/lake"})
    icetow("create", site / "db.t", "--schema", "id int", code=1)
    (put,) = [each for each in gateway.requests if each.method == "PUT"]
    assert put.headers["x-amz-server-side-encryption"] == "aws:kms"
    assert put.headers["x-amz-server-side-encryption-aws-kms-key-id"] == "alias/lake"


def test_a_customer_key_is_needed_to_read_what_it_wrote(icetow, site):
    key = base64.b64encode(os.urandom(32)).decode()
    site.configure({"s3.sse.type": "custom", "s3.sse.key": key})
    name = site.new_table([1, 2])
    assert icetow("count", site / name, "--where", "id = 2").out == "1\n"
    site.configure({})
    icetow("count", site / name, code=1)


def test_a_hadoop_catalog_needs_a_store_that_creates_exclusively(icetow, new_site, new_gateway):
    site = new_site("hadoop", on_s3=True)
    name = site.new_table([], "--property", "commit.retry.num-retries=30")
    list(ThreadPoolExecutor(4).map(lambda each: site.load(name, [each]), range(4)))
    assert icetow("count", site / name).out == "4\n"

    careless = new_gateway(site.properties["s3.endpoint"])
    careless.answer = lambda r: Reply(headers={"ETag": "x"}) if r.headers["If-None-Match"] else None
    site.configure({"s3.endpoint": careless.url})
    assert "only if it is absent" in site.load(name, [9], code=1).err


def test_tls_is_verified_against_the_named_authority(
    icetow, site, s3_server, new_gateway, certificate
):
    name = site.new_table([1])
    secure = new_gateway(s3_server.endpoint, certificate)
    site.configure({"s3.endpoint": secure.url})
    assert "ssl.cabundle" in icetow("count", site / name, code=1).err
    assert secure.requests == []
    icetow("count", site / name, env={"AWS_CA_BUNDLE": str(certificate)})


def test_requests_go_through_the_proxy(icetow, site, s3_server, new_gateway):
    name = site.new_table([1])
    proxy = new_gateway(s3_server.endpoint)
    site.configure({"s3.proxy-uri": proxy.url})
    assert icetow("count", site / name).out == "1\n"
    assert proxy.requests[0].target.startswith(s3_server.endpoint)


@pytest.mark.parametrize(
    "server", ["closed", "website", "error page", pytest.param("silent", marks=pytest.mark.full)]
)
def test_a_wrong_endpoint_is_named(icetow, site, gateway, server):
    if server == "closed":
        gateway.stop()
    gateway.answer = {
        "website": lambda request: Reply(200, b"<html>Welcome</html>"),
        "error page": lambda request: Reply(404, b"Not found"),
        "silent": lambda request: time.sleep(20) or HANG_UP,
    }.get(server)
    error = icetow("create", site / "db.t", "--schema", "id int", code=1, timeout=15).err
    assert "endpoint" in error and site.properties["warehouse"] in error
    icetow("count", site / "db.t", code=4)


def test_a_missing_bucket_or_object_is_named(icetow, site, s3_server):
    create = ["create", site / "db.t", "--schema", "id int", "--location", "s3://absent/t"]
    site.configure({"s3.access-key-id": READER_KEY, "s3.secret-access-key": READER_SECRET})
    assert "s3://absent/t" in icetow(*create, code=1).err

    site.configure({})
    name = site.new_table([1])
    (uri,) = data_uris(site, name)
    s3_server.client.delete_object(Bucket=s3_server.bucket, Key=s3_server.key(uri))
    assert f"{uri}: no such object" in icetow("scan", site / name, code=1).err


def test_an_upload_keeps_to_the_bandwidth_limit(icetow, lake, site):
    create_bulky(lake, 2)
    started = time.monotonic()
    icetow("migrate", "db.t", site / "db.t", "--bwlimit", "2M")
    assert time.monotonic() - started > 0.8


def expire_all(icetow, site, name, **run):
    return icetow("expire", site / name, "--older-than", "0s", "--retain-last", "1", "--yes", **run)


def overwritten_table(site):
    """A table whose first two data files only old snapshots need."""
    name = site.new_table([1], "--location", site.properties["warehouse"] + "/a&b <c>")
    site.load(name, [2])
    old = data_uris(site, name)
    site.load(name, [3], "--replace-where", "id > 0", "--yes")
    return name, old


@pytest.mark.parametrize("store", ["batches", "no batches", "a failure within a batch"])
def test_expired_files_are_deleted(icetow, site, gateway, s3_server, store):
    name, old = overwritten_table(site)

    def answer(request):
        if "delete" not in request.query or store == "batches":
            return None
        if store == "no batches":
            return s3_error(501, "NotImplemented")
        keys = re.findall(b"<Key>.*?</Key>", request.body)
        errors = b"".join(b"<Error>%s<Code>InternalError</Code></Error>" % key for key in keys)
        return Reply(200, b"<DeleteResult>%s</DeleteResult>" % errors)

    gateway.answer = answer
    gateway.requests.clear()
    expire_all(icetow, site, name)
    left = s3_server.sizes(site.properties["warehouse"])
    assert [uri for uri in old if any(uri.endswith(path) for path in left)] == []
    assert site.ids(name) == [3]
    assert any("delete" in each.query for each in gateway.requests)


def test_files_that_may_not_be_deleted_are_named(icetow, site, gateway):
    name, old = overwritten_table(site)
    gateway.answer = lambda r: (
        s3_error(403, "AccessDenied") if r.method == "DELETE" or "delete" in r.query else None
    )
    result = expire_all(icetow, site, name, code=1)
    assert "AccessDenied" in result.err and all(uri in result.out + result.err for uri in old)


def test_old_unfinished_uploads_are_aborted_and_a_siblings_are_not(
    icetow, site, gateway, s3_server
):
    name = site.new_table([1])
    folder = site.table(name).location()
    for uri in (f"{folder}/data/cut.parquet", f"{folder}_2/data/cut.parquet"):
        s3_server.client.create_multipart_upload(Bucket=s3_server.bucket, Key=s3_server.key(uri))
    assert icetow.json("orphans", site / name, "--yes")["uploads_aborted"] == 0

    def age_uploads(request):
        reply = gateway.forward(request)
        old = b"<Initiated>2020-01-01T00:00:00.000Z</Initiated></Upload>"
        reply.body = re.sub(b"<Initiated>.*?</Initiated>", b"", reply.body).replace(
            b"</Upload>", old
        )
        return reply

    gateway.answer = age_uploads
    assert icetow.json("orphans", site / name, "--yes")["uploads_aborted"] == 1
    left = [each["Key"] for each in s3_server.uploads(folder)]
    assert left == [s3_server.key(f"{folder}_2/data/cut.parquet")]
