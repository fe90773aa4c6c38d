"""A Kerberos realm on MIT's KDC, and the settings that secure Hadoop and Hive with it."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.hadoop import write_site_file
from support.tools import free_port, install_packages, server_process

REALM = "ICETOW.TEST"
HOST = socket.getnameinfo(("127.0.0.1", 0), 0)[0].lower()
USERS = ["etl", "audit", "brief"]
BRIEF_SECONDS = 6


class Realm:
    """Its users have keytabs, and the tickets of "brief" last a few seconds."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_port()
        self.variables = {"KRB5_CONFIG": str(folder / "krb5.conf")}
        self.java_options = [f"-Djava.security.krb5.conf={folder}/krb5.conf"]
        self._admin = {
            **self.variables,
            "KRB5_KDC_PROFILE": str(folder / "kdc.conf"),
            "PATH": f"{os.environ['PATH']}:/usr/sbin",
        }

    def keytab(self, user: str) -> Path:
        return self.folder / f"{user}.keytab"

    def _run(self, *command: object) -> None:
        subprocess.run(list(map(str, command)), env=self._admin, check=True, capture_output=True)

    def _add(self, principal: str, keytab: str, options: str = "") -> None:
        self._run("kadmin.local", "-q", f"addprinc -randkey {options} {principal}")
        self._run("kadmin.local", "-q", f"ktadd -k {self.keytab(keytab)} {principal}")

    def kinit(self, user: str, cache: Path, *options: str) -> None:
        self._run("kinit", "-kt", self.keytab(user), "-c", cache, *options, user)

    @contextmanager
    def running(self) -> Iterator["Realm"]:
        install_packages("krb5-kdc", "krb5-admin-server", "krb5-user")
        self.folder.mkdir(exist_ok=True)
        (self.folder / "krb5.conf").write_text(
            f"[libdefaults]\ndefault_realm = {REALM}\ndns_lookup_kdc = false\n"
            "dns_lookup_realm = false\nudp_preference_limit = 1\nkdc_timesync = 0\n"
            f"[realms]\n{REALM} = {{\nkdc = 127.0.0.1:{self.port}\n}}\n"
        )
        (self.folder / "kdc.conf").write_text(
            f"[kdcdefaults]\nkdc_listen = 127.0.0.1:{self.port}\n"
            f"kdc_tcp_listen = 127.0.0.1:{self.port}\n"
            f"[realms]\n{REALM} = {{\ndatabase_name = {self.folder}/principals\n"
            f"key_stash_file = {self.folder}/stash\n}}\n"
        )
        self._run("kdb5_util", "create", "-s", "-P", "master key")
        for service in ("hdfs", "hive", "HTTP"):
            self._add(f"{service}/{HOST}", "servers")
        for user in USERS:
            self._add(user, user, f'-maxlife "{BRIEF_SECONDS} seconds"' if user == "brief" else "")
        with server_process(["krb5kdc", "-n"], self.folder / "kdc.log", [self.port], self._admin):
            yield self

    def client_settings(self, level: str) -> dict[str, str]:
        """`level` is authentication, integrity or privacy; or aes, which is privacy as most
        clusters have it, with keys from the NameNode."""
        protection = "privacy" if level == "aes" else level
        settings = {
            "hadoop.security.authentication": "kerberos",
            "hadoop.rpc.protection": protection,
            "dfs.namenode.kerberos.principal": f"hdfs/_HOST@{REALM}",
            "dfs.data.transfer.protection": protection,
            "hive.metastore.sasl.enabled": "true",
            "hive.metastore.kerberos.principal": f"hive/_HOST@{REALM}",
        }
        if level == "aes":
            settings["dfs.encrypt.data.transfer"] = "true"
            settings["dfs.encrypt.data.transfer.cipher.suites"] = "AES/CTR/NoPadding"
        return settings

    def server_settings(self, level: str) -> dict[str, object]:
        keytab = self.keytab("servers")
        return {
            **self.client_settings(level),
            "dfs.namenode.keytab.file": keytab,
            "dfs.datanode.keytab.file": keytab,
            "dfs.datanode.kerberos.principal": f"hdfs/{HOST}@{REALM}",
            "dfs.web.authentication.kerberos.keytab": keytab,
            "dfs.web.authentication.kerberos.principal": f"HTTP/{HOST}@{REALM}",
            "hadoop.http.authentication.type": "kerberos",
            "hadoop.http.authentication.kerberos.keytab": keytab,
            "hadoop.http.authentication.kerberos.principal": f"HTTP/{HOST}@{REALM}",
            "hadoop.proxyuser.hive.hosts": "*",
            "hadoop.proxyuser.hive.users": "*",
            "ignore.secure.ports.for.testing": "true",
            "hive.metastore.kerberos.keytab.file": keytab,
            "hive.metastore.kerberos.principal": f"hive/{HOST}@{REALM}",
        }

    def write_client_files(self, folder: Path, level: str) -> dict[str, str]:
        """Returns the variables by which a client finds them."""
        for name in ("core-site.xml", "hdfs-site.xml"):
            write_site_file(folder / name, self.client_settings(level))
        return {**self.variables, "HADOOP_CONF_DIR": str(folder)}
