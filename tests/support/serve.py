"""`./dev servers`: pytest runs this file alone, to hold the servers' fixtures open."""

import importlib
import os
import signal
import sys

import pytest

from support.plugins import server_modules


def test_servers_run_until_interrupted(request: pytest.FixtureRequest) -> None:
    modules = map(importlib.import_module, server_modules())
    known = [name for module in modules for name in getattr(module, "SERVERS", [])]
    wanted = os.environ.get("ICETOW_SERVERS", "").split() or known
    if unknown := set(wanted) - set(known):
        pytest.exit(f"no server {', '.join(unknown)}; there are {', '.join(known)}", returncode=2)
    for name in wanted:
        print(f"\n{name}")
        for key, value in vars(request.getfixturevalue(name)).items():
            if not key.startswith("_") and isinstance(value, str | int | dict | os.PathLike):
                print(f"  {key}: {value}")
    print("\nPress Ctrl-C to stop them.")
    sys.stdout.flush()
    try:
        signal.pause()
    except KeyboardInterrupt:
        pytest.exit("stopped", returncode=0)
