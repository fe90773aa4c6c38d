"""Programs that Debian lacks, from conda-forge."""

import shutil
import subprocess
import sys
from pathlib import Path

from support.tools import CACHE, cache_lock


def conda_program(package: str, program: str) -> Path:
    """`package` may be name=version. Without an installer, a copy on the PATH will do."""
    name = package.partition("=")[0]
    path = CACHE / name / "bin" / program
    with cache_lock(name):
        if path.exists():
            return path
        for installer in filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])):
            print("Installing", package, file=sys.stderr)
            options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
            subprocess.run([installer, "create", *options, "-p", CACHE / name, package], check=True)
            return path
    if found := shutil.which(program):
        return Path(found)
    raise RuntimeError(f"{program} is needed: put it on the PATH, or install micromamba")
