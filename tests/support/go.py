"""Programs that Debian lacks, built from Go modules. It takes minutes, but needs only apt."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.tools import CACHE, cache_lock, install_packages


@dataclass
class GoProgram:
    module: str  # path@version
    package: str  # its folder in the module
    go_version: str  # as its go.mod asks


def _run(go: object, *args: object, cwd: Path = CACHE) -> str:
    settings = {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local", "GOFLAGS": "-modcacherw"}
    env = {name: value for name, value in os.environ.items() if name != "GOROOT"} | settings
    command = [str(word) for word in (go, *args)]
    return subprocess.check_output(command, cwd=cwd, env=env, text=True)


def _download(go: object, module: str) -> Path:
    return Path(json.loads(_run(go, "mod", "download", "-json", module))["Dir"])


def _toolchain(version: str) -> Path:
    """Debian 12's Go is too old to fetch a newer one by itself, but each is a module too."""
    if not shutil.which("go"):
        install_packages("golang-go", "ca-certificates")
    system = "-".join(_run("go", "env", "GOHOSTOS", "GOHOSTARCH").split())
    folder = _download("go", f"golang.org/toolchain@v0.0.1-go{version}.{system}")
    for tool in [*folder.glob("bin/*"), *folder.glob("pkg/tool/*/*")]:
        tool.chmod(0o755)
    return folder / "bin/go"


def go_program(program: GoProgram) -> Path:
    path = CACHE / "go" / program.module.replace("/", "-") / Path(program.package).name
    with cache_lock("go"):
        if not path.exists():
            print("Building", program.module, file=sys.stderr)
            go = _toolchain(program.go_version)
            # `go install` refuses modules that replace one of their dependencies.
            options = ["-trimpath", "-gcflags=all=-dwarf=false", "-ldflags=-s -w", "-o", path]
            _run(go, "build", *options, f"./{program.package}", cwd=_download(go, program.module))
    return path
