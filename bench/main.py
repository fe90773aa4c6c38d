"""Runs the named benchmarks, or all, and leaves the speed table and its chart in build/bench.
Exits with 1 if one fails or misses a target."""

import importlib
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

from harness import Bench
from results import Result, chart, table
from support.tools import ROOT


def passes(name: str, results: list[Result]) -> bool:
    print(name, flush=True)
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="icetow-bench-") as folder:
        bench = Bench(Path(folder))
        try:
            importlib.import_module(f"bench_{name}").run(bench)
        except Exception:
            traceback.print_exc()
            bench.missed += 1
    results += bench.results
    print(f"  took {time.monotonic() - start:.0f} s", flush=True)
    return bench.missed == 0


def publish(results: list[Result]) -> None:
    folder = ROOT / "build" / "bench"
    folder.mkdir(exist_ok=True)
    (folder / "table.md").write_text(table(results))
    (folder / "chart.svg").write_text(chart(results))
    print(f"\n{table(results)}\nThe table and its chart are in {folder}.")


def main(wanted: list[str]) -> int:
    files = Path(__file__).parent.glob("bench_*.py")
    known = sorted(file.stem.removeprefix("bench_") for file in files)
    if unknown := set(wanted) - set(known):
        print(f"No benchmark {', '.join(unknown)}; there are {', '.join(known)}", file=sys.stderr)
        return 2
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    results: list[Result] = []
    failed = [name for name in wanted or known if not passes(name, results)]
    if results:
        publish(results)
    print(f"Failed or missed a target: {', '.join(failed)}" if failed else "All targets met.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
