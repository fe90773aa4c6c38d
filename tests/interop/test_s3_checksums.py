"""What a change reads from S3 without TLS is checked before the commit. The files are uncompressed
and have no page CRCs, so that nothing else would notice a wrong bit."""

import base64
import hashlib
import os
import time
import zlib

import pyarrow
import pytest

from servers.gateway import Reply, flipped
from support.lake import local_path

MEBIBYTE = 1 << 20
UNCOMPRESSED = {"write.parquet.compression-codec": "uncompressed"}


def rows(mebibytes=1):
    count = 8 * mebibytes
    texts = [os.urandom(MEBIBYTE // 16).hex() for _ in range(count)]
    return pyarrow.table({"id": range(count), "text": texts})


@pytest.fixture
def site(new_site):
    return new_site("sql", on_s3=True)


class Wire:
    """A gateway that counts the bytes of data files, and can tamper with them."""

    def __init__(self, gateway):
        self.gateway = gateway
        self.sizes = []
        self.damages = 0  # so many more replies
        self.edit = lambda request, reply: None
        gateway.answer = self.answer

    def answer(self, request):
        reply = self.gateway.forward(request)
        if request.path.endswith((".parquet", ".csv")):
            if request.method == "GET" and not request.query:
                self.sizes.append(len(reply.body))
                if self.damages and len(reply.body) > MEBIBYTE / 2:
                    self.damages -= 1
                    reply.body = flipped(reply.body)
            self.edit(request, reply)
        return reply


@pytest.fixture
def wire(site, s3_server, new_gateway):
    gateway = new_gateway(s3_server.endpoint)
    site.configure({"s3.endpoint": gateway.url})
    return Wire(gateway)


def create_source(site, mebibytes=1):
    """Returns the URI of its data file."""
    site.create("db.t", rows(mebibytes), properties=UNCOMPRESSED)
    return next(iter(site.table("db.t").scan().plan_files())).file.file_path


def relabelling_target(lake, name):
    schema = [("text", pyarrow.string()), ("id", pyarrow.int64())]
    lake.create(name, pyarrow.schema(schema).empty_table())


def head_of(lake, name):
    return lake.catalog.table_exists(name) and lake.table(name).metadata_location


def texts(lake, name):
    return sorted(lake.table(name).scan().to_arrow()["text"].to_pylist())


@pytest.mark.parametrize("route", ["copy", "relabel", "rewrite", "sql", "csv", "parquet"])
def test_damage_on_the_way_down_is_not_committed(icetow, lake, site, wire, s3_server, route):
    uri = create_source(site)
    data = site.table("db.t").scan().to_arrow()
    csv = f"{site.properties['warehouse']}/rows.csv"
    s3_server.write(csv, "\n".join(["text", *data["text"].to_pylist()]).encode())
    if route != "copy":
        relabelling_target(lake, "db.t")
    command = {
        "copy": ["migrate", site / "db.t", "db.t"],
        "relabel": ["sync", site / "db.t", "db.t"],
        "rewrite": ["sync", site / "db.t", "db.t", "--where", "id != 3"],
        "sql": ["sql", "-e", f"INSERT INTO db.t SELECT text, id + 1 FROM {site / 'db.t'}"],
        "csv": ["load", "db.t", csv],
        "parquet": ["load", "db.t", uri],
    }[route]
    before = head_of(lake, "db.t")

    wire.damages = 1
    error = icetow(*command, code=1).err
    assert "do not match" in error and (csv if route == "csv" else uri) in error
    assert head_of(lake, "db.t") == before

    wire.sizes.clear()
    icetow(*command)
    kept = [row["text"] for row in data.to_pylist() if route != "rewrite" or row["id"] != 3]
    assert texts(lake, "db.t") == sorted(kept)
    if route in ("copy", "relabel"):
        assert sum(wire.sizes) < 1.5 * MEBIBYTE


def test_pieces_that_arrive_out_of_order_are_not_read_again(icetow, lake, site, wire, s3_server):
    csv = f"{site.properties['warehouse']}/rows.csv"
    lines = sorted(os.urandom(500).hex() for _ in range(11000))
    s3_server.write(csv, "\n".join(["text", *lines]).encode())
    relabelling_target(lake, "db.t")

    def delay_first_piece(request, reply):
        if request.headers.get("Range", "").startswith("bytes=0-"):
            time.sleep(0.3)

    wire.edit = delay_first_piece
    icetow("load", "db.t", csv)
    assert texts(lake, "db.t") == lines and sum(wire.sizes) < 12 * MEBIBYTE


def test_a_damaged_read_stops_a_compaction(icetow, site, wire):
    create_source(site)
    for _ in range(4):
        site.append("db.t", rows())
    before, expected = head_of(site, "db.t"), texts(site, "db.t")
    wire.damages = 1
    assert "do not match" in icetow("compact", site / "db.t", "--yes", code=1).err
    assert head_of(site, "db.t") == before
    icetow("compact", site / "db.t", "--yes")
    assert head_of(site, "db.t") != before and texts(site, "db.t") == expected


def test_only_a_change_reads_the_rest_of_an_object_to_check_a_column(icetow, lake, site, wire):
    create_source(site, 2)
    icetow("scan", site / "db.t", "--columns", "id")
    assert sum(wire.sizes) < MEBIBYTE
    lake.create("db.ids", {"id": [0]})
    wire.damages = 1
    icetow("sql", "-e", f"INSERT INTO db.ids SELECT id + 1 FROM {site / 'db.t'}", code=1)
    assert lake.rows("db.ids") == [(0,)]


def test_a_footer_is_checked_when_the_store_copies_the_pages(icetow, site, wire):
    create_source(site)
    relabelling_target(site, "db.twin")

    def damage_tail(request, reply):
        if request.headers.get("Range", "").startswith("bytes=-") and "/t/" in request.path:
            reply.body = flipped(reply.body)

    wire.edit = damage_tail
    assert "do not match" in icetow("sync", site / "db.t", site / "db.twin", code=1).err
    assert site.rows("db.twin") == []


def test_damaged_metadata_is_asked_for_again(icetow, site, s3_server, new_gateway):
    name = site.new_table([1, 2])
    gateway = new_gateway(s3_server.endpoint)
    site.configure({"s3.endpoint": gateway.url})

    def answer(request):
        reply = gateway.forward(request)
        if always or sum(each.target == request.target for each in gateway.requests) == 1:
            reply.body = flipped(reply.body)
        return reply

    gateway.answer, always = answer, False
    assert icetow("scan", site / name, "--format", "csv").out == "id\n1\n2\n"
    always = True
    assert "do not match" in icetow("count", site / name, code=1).err


def reflected_crc(polynomial, size):
    def step(crc):
        for _ in range(8):
            crc = crc >> 1 ^ (polynomial if crc & 1 else 0)
        return crc

    def digest(data):
        table, ones = [step(byte) for byte in range(256)], 256**size - 1
        crc = ones
        for byte in data:
            crc = crc >> 8 ^ table[(crc ^ byte) & 255]
        return (crc ^ ones).to_bytes(size, "big")

    return digest


CHECKSUMS = {
    "crc32": lambda data: zlib.crc32(data).to_bytes(4, "big"),
    "crc32c": reflected_crc(0x82F63B78, 4),
    "crc64nvme": reflected_crc(0x9A6C9329AC4BC9B5, 8),
    "sha1": lambda data: hashlib.sha1(data).digest(),
    "sha256": lambda data: hashlib.sha256(data).digest(),
}


def encrypted(request, reply):
    reply.headers["x-amz-server-side-encryption"] = "aws:kms"


def assert_copies(icetow, site, lake, data):
    icetow("migrate", site / "db.t", "db.t")
    (task,) = lake.table("db.t").scan().plan_files()
    assert local_path(task.file.file_path).read_bytes() == data


@pytest.mark.parametrize("kind", [*CHECKSUMS, "sha256 of parts"])
def test_a_stores_own_checksum_serves_where_the_etag_cannot(
    icetow, lake, site, wire, s3_server, kind
):
    assert CHECKSUMS["crc64nvme"](b"123456789").hex() == "ae8b14860a799888"  # its check value
    data = s3_server.read(create_source(site))
    name, _, of_parts = kind.partition(" ")
    digest = CHECKSUMS[name](CHECKSUMS[name](data) if of_parts else data)

    def add_checksum(request, reply):
        encrypted(request, reply)
        if request.method == "HEAD" and request.headers["x-amz-checksum-mode"] == "ENABLED":
            text = base64.b64encode(digest).decode() + ("-1" if of_parts else "")
            reply.headers[f"x-amz-checksum-{name}"] = text

    wire.edit, wire.damages = add_checksum, 1
    assert "checksum" in icetow("migrate", site / "db.t", "db.t", code=1).err
    wire.sizes.clear()
    assert_copies(icetow, site, lake, data)
    assert sum(wire.sizes) < 1.5 * MEBIBYTE


def test_without_any_checksum_two_readings_must_agree(icetow, lake, site, wire, s3_server):
    data = s3_server.read(create_source(site))
    wire.edit, wire.damages = encrypted, 1
    assert "another reading" in icetow("migrate", site / "db.t", "db.t", code=1).err
    assert_copies(icetow, site, lake, data)


@pytest.mark.parametrize(
    "mebibytes", [(5, 6), (8,), pytest.param((6,), marks=pytest.mark.full)], ids=str
)
def test_an_etag_of_parts_is_checked_whatever_their_sizes(
    icetow, lake, site, wire, s3_server, mebibytes
):
    uri = create_source(site, sum(mebibytes) + 3)
    data = s3_server.read(uri)
    upload = {"Bucket": s3_server.bucket, "Key": s3_server.key(uri)}
    upload["UploadId"] = s3_server.client.create_multipart_upload(**upload)["UploadId"]
    parts, rest = [], data
    for number, size in enumerate([*(each * MEBIBYTE for each in mebibytes), len(data)], 1):
        sent = s3_server.client.upload_part(**upload, PartNumber=number, Body=rest[:size])
        parts.append({"PartNumber": number, "ETag": sent["ETag"]})
        rest = rest[size:]
    s3_server.client.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})

    def damage_every_reading(request, reply):
        if request.headers.get("Range", "").startswith("bytes=0-"):
            reply.body = reply.body[:9999] + b"!" + reply.body[10000:]

    wire.edit = damage_every_reading
    assert "checksum" in icetow("migrate", site / "db.t", "db.t", code=1).err
    wire.edit = lambda request, reply: None
    assert_copies(icetow, site, lake, data)


def test_a_damaged_part_does_not_reach_another_store(icetow, new_site, site, wire, s3_server):
    create_source(site, 9)
    target = new_site("sql", on_s3=True)
    wire.damages = 1
    assert "checksum" in icetow("migrate", site / "db.t", target / "db.t", code=1).err
    assert not any(".parquet" in key for key in s3_server.sizes(target.properties["warehouse"]))


@pytest.mark.parametrize("store", ["honours If-Match", "ignores it"])
def test_an_object_is_read_in_one_version(icetow, site, wire, s3_server, store):
    uri = create_source(site)
    other, refusals = flipped(s3_server.read(uri)), []

    def answer(request):
        if request.headers["If-Match"]:
            s3_server.write(uri, other)
            if store == "ignores it":  # the header is signed, so the store must still see it
                reply = s3_server.client.get_object(
                    Bucket=s3_server.bucket, Key=s3_server.key(uri), Range=request.headers["Range"]
                )
                return Reply(206, reply["Body"].read(), reply["ResponseMetadata"]["HTTPHeaders"])
        reply = wire.gateway.forward(request)
        refusals.append(reply.status == 412)
        return reply

    wire.gateway.answer = answer
    assert "changed while" in icetow("scan", site / "db.t", code=1).err
    assert any(refusals) == (store == "honours If-Match")


def test_damage_to_one_table_of_a_namespace_stops_no_other(icetow, lake, site, wire):
    site.create("db.t", rows(2), properties={**UNCOMPRESSED, "write.parquet.row-group-limit": "2"})
    site.create("db.u", {"id": [0, 1], "text": ["a", "b"]})
    relabelling_target(lake, "db.t")
    wire.damages = 1
    # Only the first row group is read, so the check waits for the commit.
    report = icetow.json("sync", site / "db", "db", "--where", "id < 2", "--jobs", 1, code=1)
    assert report["message"].count("do not match") == 1
    assert texts(lake, "db.t") == []
    assert texts(lake, "db.u") == ["a", "b"]


def test_a_file_that_expires_while_it_is_copied_is_not_checked(icetow, lake, site, wire):
    create_source(site, 48)  # more than is fetched at once
    newer = rows()

    def expire_once(request, reply):
        if len(wire.sizes) < 2:  # so far, only the footer
            return
        wire.edit = lambda request, reply: None
        site.table("db.t").overwrite(newer)
        icetow("expire", site / "db.t", "--older-than", "0s", "--yes")

    wire.edit = expire_once
    assert icetow.json("migrate", site / "db.t", "db.t")["replans"] == 1
    assert texts(lake, "db.t") == sorted(newer["text"].to_pylist())
