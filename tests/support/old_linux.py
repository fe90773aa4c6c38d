"""A root like a RHEL 7 edge node: CentOS's glibc 2.17, a shell, and users from a directory."""

import os
import platform
import shutil
import stat
from pathlib import Path
from tempfile import TemporaryDirectory

from support.command import Icetow
from support.conda import conda_path, conda_program
from support.programs import run
from support.tools import ROOT

USER_ID = 4242  # as in nss_directory.c


def _add_shells(root: Path) -> None:
    """No newer C library comes with these: conda-forge builds for 2.17, and busybox is static."""
    with TemporaryDirectory() as downloads:
        run("apt-get", "download", "busybox-static", cwd=downloads)
        run("dpkg-deb", "--extract", *Path(downloads).iterdir(), root)
    for name in ("env", "readlink"):
        (root / "bin" / name).symlink_to("busybox")
    bash = conda_program("bash=5.2", "bash")
    shutil.copy(bash, root / "bin")
    (root / "bin/sh").symlink_to("bash")
    for name in ("libreadline.so.8", "libtinfo.so.6"):
        shutil.copy(bash.parents[1] / "lib" / name, root / "lib64")


def make_old_root(root: Path) -> None:
    machine = platform.machine()
    package = f"sysroot_linux-{'64' if machine == 'x86_64' else machine}=2.17"
    sysroot = conda_path(package, f"{machine}-conda-linux-gnu/sysroot")
    assert sysroot, "glibc 2.17 comes from conda-forge: install micromamba"

    for folder in ("dev", "etc", "tmp", "usr/bin", "sbin"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    shutil.copytree(sysroot / "lib64", root / "lib64", symlinks=True)
    (root / "lib").symlink_to("lib64")
    shutil.copy(sysroot / "sbin/ldconfig", root / "sbin")
    shutil.copy(sysroot / "usr/bin/getent", root / "usr/bin")
    shutil.copy("/etc/hosts", root / "etc")
    for name, minor in (("null", 3), ("urandom", 9)):
        os.mknod(root / "dev" / name, stat.S_IFCHR, os.makedev(1, minor))
        (root / "dev" / name).chmod(0o666)
    _add_shells(root)

    module = ["-shared", "-fPIC", "-nostdlib", "-o", root / "lib64/libnss_directory.so.2"]
    needs = [root / "lib64" / name for name in ("libpthread.so.0", "libdl.so.2", "libc.so.6")]
    run("cc", *module, ROOT / "tests/api/nss_directory.c", "-Wl,--no-as-needed", *needs)
    (root / "etc/nsswitch.conf").write_text("passwd: files directory\nhosts: files\n")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/ld.so.conf").touch()
    run("chroot", root, "/sbin/ldconfig")


class Confined(Icetow):
    """The command at `program` in an old root, run by its user, whose home is /home/etl."""

    def __init__(self, root: Path, program: str) -> None:
        super().__init__(root / "home/etl")
        os.chown(self.home, USER_ID, USER_ID)
        self.root = root
        self.program = program
        self.env.update(HOME="/home/etl", PATH="/bin", TMPDIR="/tmp")

    def command(self, *args: object) -> list[str]:
        chroot = [shutil.which("chroot"), f"--userspec={USER_ID}:{USER_ID}", self.root]
        return [str(word) for word in (*chroot, self.program, *args)]
