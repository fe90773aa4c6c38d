"""Iceberg's reference REST catalog, with its warehouse on the S3 server."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from support.spark import ICEBERG
from support.tools import free_port, maven_classpath, maven_jars, need_java, server_process

SERVERS = ["rest_server"]


@dataclass
class RestServer:
    uri: str
    warehouse: str


def _classpath():
    jars = maven_classpath(
        f"org.apache.iceberg:iceberg-core:{ICEBERG}",
        f"org.apache.iceberg:iceberg-aws:{ICEBERG}",
        "org.eclipse.jetty.ee10:jetty-ee10-servlet:12.1.8",
    ) + maven_jars(
        f"org.apache.iceberg:iceberg-core:{ICEBERG}:tests",
        f"org.apache.iceberg:iceberg-aws-bundle:{ICEBERG}",
        "org.xerial:sqlite-jdbc:3.46.1.3",
    )
    return ":".join(map(str, jars))


@pytest.fixture(scope="session")
def rest_server(tmp_path_factory, s3_server):
    need_java()
    port = free_port()
    warehouse = s3_server.new_folder()
    properties = {
        **s3_server.properties,
        "uri": "jdbc:sqlite:catalog.db",
        "clients": "1",
        "jdbc.schema-version": "V1",
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "warehouse": warehouse,
    }
    command = [
        *["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", _classpath()],
        Path(__file__).with_name("RestServer.java"),
        port,
        *(f"{key}={value}" for key, value in properties.items()),
    ]
    with server_process(command, tmp_path_factory.mktemp("rest") / "rest.log", [port]):
        yield RestServer(f"http://127.0.0.1:{port}", warehouse)
