"""Installing what a test needs, and running servers."""

import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "icetow"

COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
EXCLUSION = "<exclusion><groupId>{}</groupId><artifactId>*</artifactId></exclusion>"


@contextmanager
def cache_lock(name: str) -> Iterator[None]:
    """Keeps two runs from filling the same part of the cache at once."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install_packages(*names: str) -> None:
    subprocess.run([ROOT / "scripts/install-packages", *names], check=True)


def need_java() -> None:
    if not shutil.which("javac"):
        install_packages("default-jdk-headless")


def _dependency(coordinates: str, transitive: bool) -> str:
    coordinates, *excluded = coordinates.split("!")
    exclusions = "".join(map(EXCLUSION.format, excluded if transitive else ["*"]))
    tags = zip(
        ("groupId", "artifactId", "version", "classifier"), coordinates.split(":"), strict=False
    )
    body = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
    return f"<dependency>{body}<exclusions>{exclusions}</exclusions></dependency>"


def _download(coordinates: Sequence[str], folder: Path, transitive: bool) -> None:
    need_java()
    if not shutil.which("mvn"):
        install_packages("maven")
    print("Downloading", *coordinates, file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        dependencies = "".join(_dependency(each, transitive) for each in coordinates)
        Path(work, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>icetow</groupId>"
            "<artifactId>tests</artifactId><version>0</version>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        command = ["mvn", "-B", "-q", COPY_DEPENDENCIES, "-DoutputDirectory=jars"]
        subprocess.run(command, cwd=work, check=True)
        if transitive:
            Path(work, "jars").rename(folder)
            return
        folder.mkdir(exist_ok=True)
        for jar in Path(work, "jars").iterdir():
            jar.rename(folder / jar.name)


def maven_jars(*coordinates: str) -> list[Path]:
    """The jars for group:artifact:version[:classifier], without their dependencies."""
    folder = CACHE / "jars"
    jars = {each: folder / ("-".join(each.split(":")[1:]) + ".jar") for each in coordinates}
    if missing := [each for each, jar in jars.items() if not jar.exists()]:
        with cache_lock("jars"):
            _download(missing, folder, transitive=False)
    return list(jars.values())


def maven_classpath(*coordinates: str) -> list[Path]:
    """The jars, with all that they depend on. Coordinates may end in !group, to leave that out."""
    name = "jars-" + hashlib.sha256(" ".join(coordinates).encode()).hexdigest()[:12]
    with cache_lock(name):
        if not (CACHE / name).exists():
            _download(coordinates, CACHE / name, transitive=True)
    return sorted((CACHE / name).iterdir())


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def server_process(
    command: Sequence[object],
    log: Path,
    ports: Sequence[int],
    env: Mapping[str, str] | None = None,
    timeout: float = 180,
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a server in the log's folder, once it listens on all `ports`, until the block ends."""
    with open(log, "wb") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=log.parent,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + timeout
        while not all(map(_answers, ports)):
            if process.poll() is not None or time.monotonic() > deadline:
                tail = log.read_text(errors="replace")[-4000:]
                raise RuntimeError(f"{command[0]} did not start:\n{tail}")
            time.sleep(0.05)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
