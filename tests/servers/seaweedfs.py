"""SeaweedFS: a real S3 server, which checks signatures."""

import itertools
import json
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

from support.conda import conda_program
from support.tools import free_port, server_process

SERVERS = ["s3_server"]

ACCESS_KEY = "icetow-admin"
SECRET_KEY = "admin/secret+key"
READER_KEY = "icetow-reader"
READER_SECRET = "reader/secret+key"

_numbers = itertools.count(1)


@dataclass
class S3Server:
    endpoint: str
    access_key: str = ACCESS_KEY
    secret_key: str = SECRET_KEY
    bucket: str = "lake"

    @cached_property
    def client(self):
        import boto3
        from botocore.config import Config

        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            region_name="us-east-1",
            config=Config(request_checksum_calculation="when_required"),
        )

    @property
    def properties(self):
        """A catalog's settings, for icetow, PyIceberg and Spark alike."""
        return {
            "s3.endpoint": self.endpoint,
            "s3.access-key-id": self.access_key,
            "s3.secret-access-key": self.secret_key,
            "s3.region": "us-east-1",
            "client.region": "us-east-1",
            "s3.path-style-access": "true",
        }

    @property
    def variables(self):
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": "us-east-1",
        }

    def new_folder(self):
        """An unused s3:// folder."""
        return f"s3://{self.bucket}/folder{next(_numbers)}"

    def key(self, uri):
        return uri.split("/", 3)[3]

    def sizes(self, folder):
        """Every object below a folder, by its path there."""
        prefix = self.key(folder) + "/"
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.bucket, Prefix=prefix
        )
        objects = [each for page in pages for each in page.get("Contents", [])]
        return {
            each["Key"].removeprefix(prefix): each["Size"]
            for each in objects
            if not each["Key"].endswith("/")
        }

    def read(self, uri):
        return self.client.get_object(Bucket=self.bucket, Key=self.key(uri))["Body"].read()

    def write(self, uri, data):
        self.client.put_object(Bucket=self.bucket, Key=self.key(uri), Body=data)

    def uploads(self, folder):
        listing = self.client.list_multipart_uploads(Bucket=self.bucket, Prefix=self.key(folder))
        return listing.get("Uploads", [])


def _identity(name, key, secret, actions):
    return {
        "name": name,
        "credentials": [{"accessKey": key, "secretKey": secret}],
        "actions": actions,
    }


def _await_storage(server):
    from botocore.exceptions import BotoCoreError, ClientError

    deadline = time.monotonic() + 90
    while True:
        try:
            if not server.client.list_buckets().get("Buckets"):
                server.client.create_bucket(Bucket=server.bucket)
            # After its first write, a new server holds the others until it is 15 seconds old.
            for name in ("first", "second"):
                server.write(f"s3://{server.bucket}/{name}", b"ready")
            return
        except (BotoCoreError, ClientError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


@contextmanager
def run_seaweedfs(folder):
    identities = [
        _identity("admin", ACCESS_KEY, SECRET_KEY, ["Admin", "Read", "Write", "List"]),
        _identity("reader", READER_KEY, READER_SECRET, ["Read", "List"]),
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    free = set()
    while len(free) < len(names):
        free.add(free_port())
    ports = dict(zip(names, free, strict=True))
    command = [
        conda_program("seaweedfs=4.18", "weed"),
        "server",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-dir=.",
        "-master.telemetry=false",
        "-master.peers=none",
        "-master.volumeSizeLimitMB=30000",
        "-volume.max=32",
        "-volume.minFreeSpace=100MiB",
        "-s3",
        "-s3.config=s3.json",
        "-s3.port.iceberg=0",
        "-filer.localSocket=filer.sock",
        "-s3.localSocket=s3.sock",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    env = {"WEED_S3_PORT_LANCE": "0"}  # newer versions would take a fixed port
    try:
        with server_process(command, folder / "seaweedfs.log", [ports["s3.port"]], env):
            server = S3Server(f"http://127.0.0.1:{ports['s3.port']}")
            _await_storage(server)
            yield server
    finally:
        for port in ports.values():
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with run_seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server
