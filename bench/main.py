"""Runs the named benchmarks, or all. Exits with 1 if one fails or misses a target."""

import importlib
import os
import sys
import tempfile
import traceback
from pathlib import Path

from harness import Bench


def passes(name: str) -> bool:
    print(name, flush=True)
    with tempfile.TemporaryDirectory(prefix="icetow-bench-") as folder:
        bench = Bench(Path(folder))
        try:
            importlib.import_module(f"bench_{name}").run(bench)
        except Exception:
            traceback.print_exc()
            return False
    return bench.missed == 0


def main(wanted: list[str]) -> int:
    files = Path(__file__).parent.glob("bench_*.py")
    known = sorted(file.stem.removeprefix("bench_") for file in files)
    if unknown := set(wanted) - set(known):
        print(f"No benchmark {', '.join(unknown)}; there are {', '.join(known)}", file=sys.stderr)
        return 2
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    failed = [name for name in wanted or known if not passes(name)]
    print(f"Failed or missed a target: {', '.join(failed)}" if failed else "All targets met.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
