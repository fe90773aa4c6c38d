"""PostgreSQL, with a password."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.spark import unique_name
from support.tools import free_port, install_packages, server_process

SERVERS = ["postgres"]


@dataclass
class Postgres:
    port: int
    user: str = "icetow"
    password: str = "pg-secret"

    def uri(self, database="postgres"):
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, database="postgres"):
        import psycopg2

        with closing(psycopg2.connect(self.uri(database))) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        name = unique_name("catalog")
        self.execute(f"CREATE DATABASE {name}")
        return name


def _programs():
    def installed():
        return sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))

    if not installed():
        install_packages("postgresql")
    return installed()[-1].parent


def _await_recovery(server):
    import psycopg2

    for _ in range(300):
        try:
            return server.execute("SELECT 1")
        except psycopg2.OperationalError:
            time.sleep(0.1)
    return server.execute("SELECT 1")


@pytest.fixture(scope="session")
def postgres():
    server = Postgres(free_port())
    programs = _programs()
    with tempfile.TemporaryDirectory(prefix="icetow-postgres-") as name:
        folder = Path(name)
        (folder / "password").write_text(server.password)
        launcher = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            launcher = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        setup = ["-D", "data", "-U", server.user, "--pwfile=password", "-A", "scram-sha-256"]
        subprocess.run(
            [*launcher, programs / "initdb", *setup, "--no-sync", "--no-locale", "-E", "UTF8"],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        options = ["-D", "data", "-h", "127.0.0.1", "-p", server.port, "-k", "", "-F"]
        command = [*launcher, programs / "postgres", *options]
        with server_process(command, folder / "postgres.log", [server.port]) as process:
            _await_recovery(server)
            yield server
            process.send_signal(signal.SIGQUIT)  # a kill would leak its shared memory
            process.wait()
