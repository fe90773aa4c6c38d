"""Running the built command, cut off from the settings of whoever runs the tests."""

import json
import os
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from support.tools import ROOT

BINARY = Path(os.environ.get("ICETOW_BINARY") or ROOT / "build/icetow").resolve()


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)


class Icetow:
    """icetow("count", "db.t") runs the command, and asserts its exit code."""

    def __init__(self, home: Path) -> None:
        home.mkdir(parents=True, exist_ok=True)
        self.home = home
        self.binary = BINARY
        self.env = {
            "PATH": f"{BINARY.parent}:{os.defpath}",
            "HOME": str(home),
            "TMPDIR": str(home),
            "TZ": "UTC",
            "AWS_EC2_METADATA_DISABLED": "true",
            # A stray s3:// path must not leave the machine.
            "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
            # A sanitizer's own exit code, 1, would pass for an expected failure.
            "ASAN_OPTIONS": "exitcode=99",
            "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
        }
        self._settings: dict[str, Any] = {"catalog": {}}

    def add_catalog(self, name: str, properties: Mapping[str, str], default: bool = False) -> None:
        """Adds a catalog, with PyIceberg's keys, to .pyiceberg.yaml."""
        self._settings["catalog"][name] = {key: str(value) for key, value in properties.items()}
        if default:
            self._settings["default-catalog"] = name
        text = yaml.safe_dump(self._settings, sort_keys=False)
        (self.home / ".pyiceberg.yaml").write_text(text)

    def command(self, *args: object) -> list[str]:
        return [str(self.binary), *map(str, args)]

    def start(
        self, *args: object, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.Popen[str]:
        """Starts the command without waiting. `options` are Popen's."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            self.command(*args),
            env={**self.env, **(env or {})},
            errors="surrogateescape",
            **{"cwd": self.home, **pipes, **options},
        )

    def __call__(
        self,
        *args: object,
        code: int | None = 0,
        input: str | None = None,
        timeout: float = 120,
        **options: Any,
    ) -> Result:
        """`code` is the expected exit code; None takes any but a crash. `env` adds variables."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.start(*args, **options) as process:
            try:
                out, err = process.communicate(input, timeout)
            finally:
                process.kill()
        result = Result(process.returncode, out, err)
        expected = range(7) if code is None else [code]
        assert result.code in expected, (
            f"icetow {shlex.join(map(str, args))}\nexited with {result.code}\n{out}{err}"
        )
        return result

    def json(self, *args: object, **options: Any) -> Any:
        return self(*args, "--json", **options).json

    def undo(self, report: Mapping[str, Any], **options: Any) -> Result:
        """Runs the undo command of a JSON report."""
        return self(*shlex.split(report["undo"])[1:], "--yes", **options)
