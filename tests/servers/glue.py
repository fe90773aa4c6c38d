"""moto, a mock of AWS Glue, behind a gateway that checks versions as Glue does."""

import sys
import threading
from dataclasses import dataclass
from functools import cached_property

import pytest

from servers.gateway import Gateway, json_reply
from support.tools import free_port, server_process

SERVERS = ["glue_server"]


@dataclass
class GlueServer:
    endpoint: str

    @cached_property
    def client(self):
        import boto3

        return boto3.client(
            "glue",
            endpoint_url=self.endpoint,
            aws_access_key_id="glue-key",
            aws_secret_access_key="glue-secret",
            region_name="us-east-1",
        )

    @property
    def properties(self):
        return {
            "type": "glue",
            "glue.endpoint": self.endpoint,
            "glue.region": "us-east-1",
            "glue.access-key-id": "glue-key",
            "glue.secret-access-key": "glue-secret",
        }

    def table(self, name):
        database, table = name.split(".")
        return self.client.get_table(DatabaseName=database, Name=table)["Table"]


def _version_checker(moto):
    gateway = Gateway(moto.endpoint)
    one_at_a_time = threading.Lock()

    def answer(request):
        with one_at_a_time:
            if request.headers["X-Amz-Target"] == "AWSGlue.UpdateTable":
                update = request.json
                table = moto.table(f"{update['DatabaseName']}.{update['TableInput']['Name']}")
                if update.get("VersionId", table["VersionId"]) != table["VersionId"]:
                    return json_reply({"__type": "ConcurrentModificationException"}, 400)
            return gateway.forward(request)

    gateway.answer = answer
    return gateway


@pytest.fixture(scope="session")
def glue_server(tmp_path_factory):
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with server_process(command, tmp_path_factory.mktemp("glue") / "moto.log", [port]):
        gateway = _version_checker(GlueServer(f"http://127.0.0.1:{port}"))
        yield GlueServer(gateway.url)
        gateway.stop()
