"""Measuring whole processes, and comparing them with targets.

A benchmark is a file bench_<name>.py with a function run(bench: Bench):

    ours = bench.measure("icetow", bench.icetow.command("count", "db.t"), check=right_count)
    peer = bench.measure("DuckDB", bench.python(DUCKDB_SCRIPT, path), check=right_count)
    bench.judge(Job.SMALL_COUNT, ours, [peer])
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from jobs import Job
from results import MEGABYTE, Measurement, Result, Timed
from support.command import Icetow
from support.lake import Lake

MEMORY_LIMIT_MB = 512


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder  # scratch space, removed afterwards
        self.icetow = Icetow(folder / "home")
        self.missed = 0
        self.title = ""
        self.results: list[Result] = []

    def lake(self, kind: str = "sql", default: bool = False) -> Lake:
        """A catalog. Contenders find it by name in .pyiceberg.yaml."""
        return Lake(self.folder, self.icetow, kind, default)

    def python(self, script: str, *args: object) -> list[object]:
        """A command that runs `script` in a fresh interpreter, with `args` in sys.argv[1:]."""
        return [sys.executable, "-c", script, *args]

    def case(self, title: str) -> None:
        self.title = title
        print(f"  {title}", flush=True)

    def measure(
        self,
        name: str,
        command: Sequence[object],
        check: Callable[[str], bool],
        prepare: Callable[[], object] | None = None,
        runs: int = 3,
        env: Mapping[str, str] | None = None,
    ) -> Measurement:
        """Calls `prepare` before each run, and `check` after it with the standard output. Neither
        is timed. A wrong result ends the benchmark."""
        result = Measurement(name, float("inf"), 0)
        for _ in range(runs):
            if prepare:
                prepare()
            os.sync()
            seconds, peak_bytes, output = self._run(command, env or {})
            if not check(output):
                raise RuntimeError(f"{name} gave a wrong result:\n{output[-2000:]}")
            result.seconds = min(result.seconds, seconds)
            result.peak_bytes = max(result.peak_bytes, peak_bytes)
        megabytes = result.peak_bytes / MEGABYTE
        print(f"    {name:<32}{result.seconds:9.3f} s{megabytes:8.0f} MB", flush=True)
        return result

    def _run(self, command: Sequence[object], env: Mapping[str, str]) -> tuple[float, int, str]:
        # A child of this process would inherit its peak memory, so a small one stands between.
        usage = self.folder / "usage"
        words = ["time", "-f", "%M", "-o", str(usage), *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(
            words,
            env={**self.icetow.env, "PATH": os.environ["PATH"], **env},
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            errors = done.stderr.decode(errors="replace")[-4000:]
            raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{errors}")
        return seconds, int(usage.read_text()) * 1024, done.stdout.decode(errors="replace")

    def expect(self, figure: str, target: str, met: bool) -> None:
        self.missed += not met
        print(f"    {'met' if met else 'MISSED'}: {figure} (target: {target})", flush=True)

    def judge(
        self,
        job: Job,
        ours: Measurement,
        peers: Sequence[Measurement],
        warm: Measurement | None = None,
        interface: str = "command",
    ) -> None:
        """Adds a row to the speed table, for the current case. `warm` is only shown."""
        peer = min(peers, key=lambda each: each.seconds)
        self.results.append(Result(job, self.title, interface, ours, peer, warm))
        self.expect_faster(ours, [peer], job.target)
        self.expect_memory(ours, MEMORY_LIMIT_MB)

    def judge_timed(
        self, job: Job, ours: Measurement, peers: Sequence[Timed], interface: str = "command"
    ) -> None:
        """Against whole processes, with the fastest of their warm times shown."""
        warm = min((peer.warm for peer in peers), key=lambda each: each.seconds)
        self.judge(job, ours, [peer.whole for peer in peers], warm, interface)

    def expect_scaling(self, small: Measurement, large: Measurement) -> None:
        """`large` had ten times the input."""
        ratio = large.seconds / small.seconds
        self.expect(f"{ratio:.1f}x the time for 10x the input", "at most 12x", ratio <= 12)

    def expect_faster(self, ours: Measurement, peers: Sequence[Measurement], times: float) -> None:
        """Against the fastest of the peers."""
        peer = min(peers, key=lambda each: each.seconds)
        ratio = peer.seconds / ours.seconds
        self.expect(f"{ratio:.2f}x as fast as {peer.name}", f"at least {times:g}x", ratio >= times)

    def expect_within(self, ours: Measurement, floor: Measurement, times: float) -> None:
        """Against something that does less, such as a plain copy."""
        ratio = ours.seconds / floor.seconds
        self.expect(f"{ratio:.2f}x the time of {floor.name}", f"at most {times:g}x", ratio <= times)

    def expect_memory(self, ours: Measurement, megabytes: float) -> None:
        used = ours.peak_bytes / MEGABYTE
        self.expect(f"{used:.0f} MB of memory", f"under {megabytes:g} MB", used < megabytes)
