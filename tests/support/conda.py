"""Programs that Debian lacks, from conda-forge."""

import shutil
import subprocess
import sys
from pathlib import Path

from support.go import GoProgram, go_program
from support.tools import CACHE, cache_lock

# SeaweedFS's tags are not Go's kind of version, so this names a commit.
FROM_SOURCE = {
    "weed": GoProgram(
        "github.com/seaweedfs/seaweedfs@v0.0.0-20261130024957-604d39101239", "weed", "1.27.4"
    ),
}


def conda_path(package: str, content: str) -> Path | None:
    """The path `content` in an installed package, which may be name=version. None if there is no
    installer."""
    name = package.partition("=")[0]
    path = CACHE / name / content
    with cache_lock(name):
        if path.exists():
            return path
        for installer in filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])):
            print("Installing", package, file=sys.stderr)
            options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
            subprocess.run([installer, "create", *options, "-p", CACHE / name, package], check=True)
            return path
    return None


def conda_program(package: str, program: str) -> Path:
    """Without an installer, a copy on the PATH will do, or else one built from source."""
    if found := conda_path(package, f"bin/{program}") or shutil.which(program):
        return Path(found)
    if program in FROM_SOURCE:
        return go_program(FROM_SOURCE[program])
    raise RuntimeError(f"{program} is needed: put it on the PATH, or install micromamba")
