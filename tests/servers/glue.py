"""moto, a mock of AWS Glue, behind a gateway that checks requests and versions as Glue does."""

import re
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


def _violations(value, shape, path):
    """Where a request breaks the service model. botocore itself checks no maximum or pattern."""
    limits = shape.metadata
    if shape.type_name == "structure":
        yield from (f"{path} lacks {key}" for key in shape.required_members if key not in value)
        for key, member in value.items():
            if key in shape.members:
                yield from _violations(member, shape.members[key], f"{path}.{key}")
            else:
                yield f"{path} has no {key}"
    elif shape.type_name == "list":
        for each in value:
            yield from _violations(each, shape.member, path)
    elif shape.type_name == "map":
        for key, each in value.items():
            yield from _violations(key, shape.key, path)
            yield from _violations(each, shape.value, f"{path}.{key}")
    elif shape.type_name == "string":
        units = len(value.encode("utf-16-le")) // 2
        pattern = limits.get("pattern", "(?s).*")
        pattern = pattern.replace(r"\uD800\uDC00-\uDBFF\uDFFF", r"\U00010000-\U0010FFFF")
        if not limits.get("min", 0) <= units <= limits.get("max", units):
            yield f"{path} has {units} characters"
        elif not re.fullmatch(pattern, value):
            yield f"{path} has a character that is not allowed"


def _checker(moto):
    gateway = Gateway(moto.endpoint)
    one_at_a_time = threading.Lock()

    def answer(request):
        name = request.headers["X-Amz-Target"].removeprefix("AWSGlue.")
        with one_at_a_time:
            shape = moto.client.meta.service_model.operation_model(name).input_shape
            if wrong := "; ".join(_violations(request.json, shape, name)):
                return json_reply({"__type": "ValidationException", "message": wrong}, 400)
            if name == "UpdateTable":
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
        gateway = _checker(GlueServer(f"http://127.0.0.1:{port}"))
        yield GlueServer(gateway.url)
        gateway.stop()
