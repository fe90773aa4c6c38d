"""The packages and builds, on machines that have nothing else. These tests need root."""

import os
import shutil
from types import SimpleNamespace

import pytest

from servers.gateway import Reply
from support.hadoop import QUICK_START, Hdfs
from support.kerberos import Realm
from support.old_linux import USER_ID, Confined, make_old_root
from support.programs import run
from support.terminal import Terminal
from support.tools import ROOT, install_packages

pytestmark = pytest.mark.full
LIBRARIES = (ROOT / "packaging/debian-libraries.txt").read_text().split()
INSTALL = "DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends"


@pytest.fixture(scope="module")
def packages():
    run(ROOT / "dev", "package")
    run("sha256sum", "--check", "SHA256SUMS", cwd=ROOT / "dist")
    deb, tarball = (ROOT / "dist/SHA256SUMS").read_text().split()[1::2]
    return SimpleNamespace(deb=ROOT / "dist" / deb, tarball=ROOT / "dist" / tarball)


@pytest.fixture
def bare(tmp_path):
    """Runs a script in this test's bare Debian, where /srv is `bare.files`."""

    def in_root(script, user=False):
        options = ["--share", f"{in_root.files}:/srv", *["--user"] * user]
        command = [ROOT / "scripts/bare-root", *options, tmp_path / "state"]
        return run(*command, "bash", "-euc", script).stdout

    in_root.files = tmp_path / "files"
    in_root.files.mkdir()
    return in_root


def assert_the_demo_works(bare, prefix):
    """It loads CSV, migrates the table, ruins a day, restores it, and compares the two tables."""
    shown = bare(f'PATH="{prefix}/bin:$PATH" "{prefix}/share/doc/icetow/examples/demo.sh"', True)
    assert "To undo: icetow rollback prod.shop.orders" in shown


def share_repository(bare):
    install_packages("git")
    run("git", "clone", "--quiet", "--bare", "--no-local", ROOT, bare.files / "icetow.git")
    run("chown", "-R", "1000:1000", bare.files)


def test_the_deb(bare, packages):
    shutil.copy(packages.deb, bare.files)
    bare(f"apt-get update -qq; {INSTALL} /srv/*.deb")
    assert_the_demo_works(bare, "/usr")
    bare(f"{INSTALL} gcc libc6-dev pkgconf")
    example = "/usr/share/doc/icetow/examples/migrate.c"
    migrated = bare(
        f"cc {example} -o migrate $(pkg-config --cflags --libs icetow)\n"
        "printf 'id\\n7\\n' | icetow load db.t - --create >&2\n"
        "./migrate db.t db.copy >&2; icetow-sql -e 'SELECT id FROM db.copy'",
        user=True,
    )
    assert migrated == "7\n"
    assert bare("dpkg --purge icetow >&2; find /usr -iname '*icetow*'") == ""


def test_the_tarball(bare, packages):
    shutil.copy(packages.tarball, bare.files)
    bare("mkdir 'my tools'; tar -xf /srv/*.tar.gz -C 'my tools' --strip-components=1", user=True)
    assert_the_demo_works(bare, "/home/user/my tools")

    notices = "'my tools'/share/doc/icetow/licenses"
    names = bare(f"find {notices} -type f -size +0 -printf '%f\\n'", user=True).split()
    assert {"libc6", "libcurl4", "libkrb5-3", "libssl3", "LGPL-2.1"} <= set(names)


def test_a_build_from_a_git_url(bare):
    share_repository(bare)
    tools = "git gcc cmake ninja-build pkgconf tzdata ca-certificates"
    bare(f"apt-get update -qq; {INSTALL} {tools} {' '.join(LIBRARIES)}")
    bare(
        "git clone -q file:///srv/icetow.git; icetow/dev build\n"
        "cmake --install icetow/build --prefix ~/.local; rm -rf icetow",
        user=True,
    )
    assert_the_demo_works(bare, "/home/user/.local")


@pytest.mark.skipif(os.uname().machine == "aarch64", reason="it would be no cross-compilation")
def test_a_cross_build_for_arm64_passes_the_unit_tests_and_the_demo(bare):
    share_repository(bare)
    tools = "git cmake ninja-build gcc-aarch64-linux-gnu qemu-user"
    foreign = " ".join(f"{name}:arm64" for name in [*LIBRARIES, "libcmocka-dev", "pkgconf"])
    bare(f"dpkg --add-architecture arm64; apt-get update -qq; {INSTALL} {tools} {foreign}")
    kind = bare(
        """git clone -q file:///srv/icetow.git
        cmake -S icetow -B build -G Ninja --toolchain packaging/arm64.cmake \\
            -DICETOW_WERROR=ON -DICETOW_TESTS=ON >&2
        cmake --build build >&2
        cmake --install build --prefix arm >&2
        ctest --test-dir build -j "$(nproc)" --output-on-failure --no-tests=error >&2
        mv arm/bin/icetow arm/icetow
        printf '#!/bin/sh\\nexec qemu-aarch64 /home/user/arm/icetow "$@"\\n' >arm/bin/icetow
        chmod +x arm/bin/icetow
        aarch64-linux-gnu-readelf -h arm/lib/libicetow.so""",
        user=True,
    )
    assert "AArch64" in kind
    assert_the_demo_works(bare, "/home/user/arm")


@pytest.fixture
def old(packages, tmp_path):
    """The tarball's command, through a link, on glibc 2.17 and without /proc."""
    root = tmp_path / "root"
    make_old_root(root)
    (root / "opt/my tools").mkdir(parents=True)
    run("tar", "-xf", packages.tarball, "-C", root / "opt/my tools", "--strip-components=1")
    (root / "usr/bin/icetow").symlink_to("../../opt/my tools/bin/icetow")
    assert "2.17" in run("chroot", root, "/lib64/libc.so.6").stdout
    command = Confined(root, "/usr/bin/icetow")
    command.env["LD_LIBRARY_PATH"] = "/lib64"  # as Hadoop's scripts leave it
    (command.home / "days.csv").write_text("day,name\n1,東京\n2,大阪\n", encoding="shift_jis")
    command("load", "db.t", "/home/etl/days.csv", "--encoding=SHIFT_JIS", "--create")
    return command


def test_old_linux_loads_migrates_and_restores(old):
    del old.env["HOME"]  # so the catalog is found only if the directory's user is
    old("migrate", "db.t", "db.copy")
    old("sql", "-e", "DELETE FROM db.t WHERE day = 2")
    old("restore", "db.copy", "db.t", "--where", "day = 2", "--yes")
    assert old("sql", "-e", "SELECT name FROM db.t ORDER BY day").out == "東京\n大阪\n"


def test_old_linux_has_time_zones_and_a_line_editor(old):
    query = "SELECT CAST(TIMESTAMP '2026-08-18 00:00:00Z' AS string)"
    shown = old("sql", "--conf", "spark.sql.session.timeZone=Asia/Seoul", "-e", query)
    assert shown.out == "2026-08-18 09:00:00\n"

    program, *words = old.command("sql")
    with Terminal(old, *words, program=program) as terminal:
        terminal.wait_for("> ")
        terminal.type("SELECT 6 * 7;\n")
        terminal.wait_for("42")
    assert "SELECT" in (old.home / ".icetow_sql_history").read_text()


def test_old_linux_keeps_its_trust_and_its_childrens_environment(old, new_gateway, certificate):
    server = new_gateway(None, certificate)
    server.answer = lambda request: Reply(404)
    (old.home / ".aws").mkdir()
    (old.home / ".aws/config").write_text("[default]\ncredential_process = /bin/sh /home/etl/keys")
    (old.home / "keys").write_text(
        """env >/tmp/seen; echo '{"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b"}'"""
    )
    old.env.update(AWS_ENDPOINT_URL=server.url, AWS_REGION="us-east-1")
    look = ["count", "s3://lake/t/metadata/v1.metadata.json"]
    assert "certificate" in old(*look, code=1).err
    assert server.requests == []

    (old.root / "etc/pki/tls/certs").mkdir(parents=True)
    shutil.copy(certificate, old.root / "etc/pki/tls/certs/ca-bundle.crt")
    (old.root / "etc/pki/tls/certs/ca-bundle.crt").chmod(0o644)
    old(*look, code=None)
    assert server.requests
    seen = (old.root / "tmp/seen").read_text()
    assert "LD_LIBRARY_PATH=/lib64\n" in seen and "GCONV" not in seen


def test_old_linux_reaches_kerberised_hdfs_with_a_ticket_from_the_keyring(old, tmp_path):
    (tmp_path / "hdfs").mkdir()
    with Realm(tmp_path / "realm").running() as realm:
        # As RHEL has it, with a plug-in of sssd's that is not there.
        (old.root / "etc/krb5.conf.d").mkdir()
        shutil.copy(realm.folder / "krb5.conf", old.root / "etc/krb5.conf.d/realm")
        (old.root / "etc/krb5.conf").write_text(
            "includedir /etc/krb5.conf.d/\n"
            "[libdefaults]\ndefault_ccache_name = KEYRING:persistent:%{uid}\n"
            "[plugins]\nlocalauth = {\nmodule = sssd:/usr/lib64/sssd/modules/localauth.so\n}\n"
        )
        realm.write_client_files(old.root / "etc/hadoop", "privacy")
        old.env["HADOOP_CONF_DIR"] = "/etc/hadoop"
        # The keyring belongs to the user, who must still be able to read this test's files.
        as_user = ["setpriv", f"--reuid={USER_ID}", "--inh-caps=+dac_read_search"]
        as_user += ["--ambient-caps=+dac_read_search"]
        env = {**realm.variables, "KRB5CCNAME": f"KEYRING:persistent:{USER_ID}"}

        setup = realm.server_settings("privacy"), [*QUICK_START, *realm.java_options]
        with Hdfs().running(tmp_path / "hdfs", *setup) as hdfs:
            run(*as_user, "kinit", "-kt", realm.keytab("etl"), "etl", env=env)
            try:
                for name, uri in {"db.rpc": hdfs.uri, "db.web": hdfs.web_uri}.items():
                    folder = hdfs.new_folder()
                    old("migrate", "db.t", name, "--location", uri + folder)
                    old("verify", "db.t", name)
                    assert hdfs.dfs("-stat", "%u", hdfs.files(folder)[0]).strip() == "etl"
            finally:
                run(*as_user, "kdestroy", env=env)
            assert "kinit" in old("count", "db.rpc", code=1).err
