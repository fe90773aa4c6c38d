"""Runs `icetow copy` on a Spark cluster's executors. icetow starts it through spark-submit.

Its argument is a nameless file with the job, as JSON, which icetow keeps locked while it lives.
The folder of this script holds each task's plan, plan-N, and gets results/N as tasks end. The exit
code is EX_TEMPFAIL if a task's copy failed, and 1 if Spark did.

The job's settings are secret. They travel only inside the tasks, never in Spark's configuration,
in an argument or in a file that has a name.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import traceback
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from pyspark import AccumulatorParam, SparkContext, SparkFiles

PR_SET_PDEATHSIG = 1
PATIENCE_SECONDS = 60

# An executor's own settings and credentials must not mix with the job's.
FOREIGN_VARIABLES = ("AWS_", "HADOOP_", "HIVE_", "KRB5", "LD_", "PYICEBERG_", "SPARK_", "YARN_")
FOREIGN_FILES = ("core-site.xml", "hdfs-site.xml", "hive-site.xml")


class Appending(AccumulatorParam):
    def zero(self, value: list[Any]) -> list[Any]:
        return []

    def addInPlace(self, value1: list[Any], value2: list[Any]) -> list[Any]:  # noqa: N802
        value1.extend(value2)
        return value1


# On an executor


def run_shard(job: dict[str, Any], route: dict[str, Any], plan: bytes) -> bytes:
    """Returns the last four columns of the shard's status."""
    if route["marker"] and not os.path.exists(route["marker"]):
        folder = os.path.dirname(route["marker"])
        raise RuntimeError(f"{os.uname().nodename} does not share the folder {folder}")

    with ExitStack() as stack:
        # Spark removes this root with the executor, should the task be killed.
        root = os.path.abspath(SparkFiles.getRootDirectory())
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="icetow-", dir=root)))
        subprocess.run(["tar", "-xf", SparkFiles.get(job["archive"]), "-C", home], check=True)
        (home / "plan").write_bytes(plan)
        for name in FOREIGN_FILES:
            (home / name).write_text("<configuration/>")

        descriptors = []

        def nameless(content: bytes) -> str:
            file = stack.enter_context(tempfile.TemporaryFile(dir="/dev/shm"))
            file.write(content)
            file.flush()
            descriptors.append(file.fileno())
            return f"/proc/self/fd/{file.fileno()}"

        env = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN_VARIABLES)}
        env.update(route["variables"], AWS_EC2_METADATA_DISABLED="true")
        env.update(dict.fromkeys(("HOME", "TMPDIR", "SPARK_CONF_DIR"), str(home)))
        if route["tokens"]:
            env["HADOOP_TOKEN_FILE_LOCATION"] = nameless(bytes.fromhex(route["tokens"]))
        if job["certificates"]:
            env["SSL_CERT_FILE"] = nameless(job["certificates"])
        settings = route["settings"]
        for key, certificates in route["certificates"].items():
            settings += f"{key}={nameless(certificates)}\n"

        prctl = ctypes.CDLL(None).prctl
        outcome = subprocess.run(
            [
                *(str(home / "bin/icetow"), "copy", "plan", "--status=status", *job["options"]),
                *("--source-catalog=source", "--target-catalog=target"),
                f"--properties-file={nameless(settings.encode())}",
            ],
            cwd=home,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            pass_fds=descriptors,
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM)),
            check=False,
        )
        if not (home / "status").exists():
            # Spark tries the task again, on another executor if need be.
            cause = outcome.stderr.decode(errors="replace").strip()
            raise RuntimeError(f"on {os.uname().nodename}, exit code {outcome.returncode}: {cause}")
        rows = (home / "status").read_bytes().splitlines(keepends=True)
        return b"".join(row.split(b"\t", 2)[2] for row in rows)


# On the driver


def publish(work: Path, name: object, content: bytes) -> None:
    (work / "draft").write_bytes(content)
    (work / "draft").rename(work / "results" / str(name))


def stop_with_icetow(job_file: Any, job: dict[str, Any], work: Path) -> None:
    """The lock comes free when icetow ends, however it does. Ending the driver ends the tasks."""
    fcntl.flock(job_file, fcntl.LOCK_SH)
    for route in job["routes"]:
        with suppress(OSError):
            os.unlink(route["marker"])
    shutil.rmtree(work, ignore_errors=True)
    os.killpg(0, signal.SIGTERM)


def pack(job: dict[str, Any], work: Path) -> Path:
    """Adds what the tasks need of this machine's files to the job, and archives the program."""
    trusted = os.environ.get("SSL_CERT_FILE")
    job["certificates"] = Path(trusted).read_bytes() if trusted else None
    for route in job["routes"]:
        paths = route["certificates"].items()
        route["certificates"] = {key: Path(path).read_bytes() for key, path in paths}

    made = subprocess.run([job["bundler"], work / "bundle"], capture_output=True, check=False)
    if made.returncode:
        raise RuntimeError(made.stderr.decode(errors="replace").strip())
    job["archive"] = f"{work.name}.tar"
    with tarfile.open(work / job["archive"], "w") as archive:
        archive.add(work / "bundle", ".", filter=leave_out_text_tables)
    shutil.rmtree(work / "bundle")
    return work / job["archive"]


def leave_out_text_tables(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if os.path.basename(member.name) in ("gconv", "zoneinfo") else member


def relay(context: SparkContext, results: list[Any], work: Path, ended: threading.Event) -> None:
    """Hands results to icetow as they come, and tells it of a cluster that runs nothing."""
    deadline: float | None = time.monotonic() + PATIENCE_SECONDS
    last = False
    while not last:
        last = ended.wait(0.1)
        while results:
            number, packed = results.pop()
            publish(work, number, zlib.decompress(packed))
            deadline = None
        if deadline and time.monotonic() > deadline:
            deadline = None
            tracker = context.statusTracker()
            stages = map(tracker.getStageInfo, tracker.getActiveStageIds())
            if not any(stage and stage.numActiveTasks for stage in stages):
                waiting = f"{context.applicationId} is still waiting for executors"
                publish(work, "warning", waiting.encode())


def run_job(job: dict[str, Any], work: Path) -> None:
    archive = pack(job, work)
    shards = [
        (number, route, zlib.compress((work / f"plan-{number}").read_bytes(), 1))
        for number, route in enumerate(job.pop("tasks"))
    ]
    with SparkContext() as context:
        if context.master == "local[*]":
            publish(work, "warning", b"Spark runs on this machine alone; --master names a cluster")
        context.addFile(archive.as_uri())
        results = context.accumulator([], Appending())

        def task(shard: tuple[int, int, bytes]) -> None:
            number, route, plan = shard
            status = run_shard(job, job["routes"][route], zlib.decompress(plan))
            results.add([(number, zlib.compress(status))])

        ended = threading.Event()
        relaying = threading.Thread(target=relay, args=(context, results.value, work, ended))
        relaying.start()
        try:
            context.parallelize(shards, len(shards)).foreach(task)
        finally:
            ended.set()
            relaying.join()


def fail(error: Exception, work: Path) -> None:
    """Tells icetow the cause: a task's own words if there are any, without the stacks."""
    traceback.print_exc()
    lines = str(error).splitlines()
    own = [line.partition(": ")[2] for line in lines if line.startswith("RuntimeError: ")]
    java = [line[2:] for line in lines if line.startswith(": ")]
    cause = (own or java or lines or [type(error).__name__])[0]
    (work / "failure").write_text(cause, encoding="utf-8", errors="replace")
    sys.exit(os.EX_TEMPFAIL if own else 1)


def main() -> None:
    work = Path(__file__).resolve().parent
    try:
        job_file = open(sys.argv[1], "rb")  # noqa: SIM115
    except FileNotFoundError:
        shutil.rmtree(work, ignore_errors=True)
        raise
    job = json.load(job_file)
    threading.Thread(target=stop_with_icetow, args=(job_file, job, work), daemon=True).start()
    try:
        run_job(job, work)
    except Exception as error:
        fail(error, work)


if __name__ == "__main__":
    main()
