"""Running programs other than icetow."""

import subprocess
from typing import Any


def run(*command: object, **options: Any) -> subprocess.CompletedProcess[str]:
    """Asserts that the program succeeds, and shows the end of its output if not."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done
