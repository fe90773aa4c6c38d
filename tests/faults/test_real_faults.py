"""The shipped command, with its threads, under faults that the kernel makes."""

import os
import random
import resource
import shlex
import shutil
import signal
import subprocess
import time

import pytest

from faults.injector import NO_FAULT, Fault, Injector, Run, build
from faults.scenarios import SCENARIOS
from faults.sweep import INTERRUPTED, Sweep
from faults.world import World

PAGE = 4096
WRITERS = ["load_replace_where", "sync_by_relabel_and_rewrite", "migrate", "expire", "compact"]


@pytest.fixture
def new_sweep(memory_folder, icetow):
    build("icetow-faults")
    injector = Injector(memory_folder / "injector")
    root = memory_folder / "world"
    icetow.env.update(HOME=str(root), TMPDIR=f"{root}/tmp")
    icetow.home = root
    yield lambda name, catalog="sql": Sweep(World(root, catalog, injector), SCENARIOS[name])
    injector.close()


def attempt(sweep, start, fault=NO_FAULT, cause=""):
    """Judges a process as the sweeps do. `start` takes the command's words."""
    sweep.reset()
    words = sweep.words_for(fault)
    process = start(words)
    out, err = process.communicate(timeout=120)
    sweep.files = sweep.world.files()
    sweep.world.now = int(time.time())
    run = Run(process.returncode, out, err, [], leaked=False)
    print(f"exit code {run.code}: {err}")
    sweep.judge(words, fault, run, cause)
    return run


def with_file_size_limit(icetow, limit):
    def start(words):
        limits = resource.RLIMIT_FSIZE, (limit, limit)
        return icetow.start(*words, preexec_fn=lambda: resource.setrlimit(*limits))

    return start


def on_small_disk(icetow, folder, spare_pages):
    """Runs the command with `folder` on a tmpfs that only it sees, and then copies that back."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    size = (sum(-(-path.stat().st_size // PAGE) for path in files) + spare_pages) * PAGE
    small, here = folder.parents[-4] / "small", shlex.quote(str(folder))
    script = f"""set -e; mkdir -p {small}; mount -t tmpfs -o size={size} tmpfs {small}
        cp -a {here}/. {small}; mount --bind {small} {here}
        code=0; "$@" || code=$?
        umount {here}; rm -r {here}; cp -a {small} {here}; exit $code"""
    unshare = [shutil.which("unshare"), "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return lambda words: subprocess.Popen(
        unshare + icetow.command(*words), env=icetow.env, cwd=icetow.home, **pipes
    )


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_size_limit_stops_each_file_in_turn(new_sweep, icetow, figures, name):
    sweep, errors = new_sweep(name), []
    for limit in (0, 1000, 2500, 5000, 10_000, 1 << 20):
        run = attempt(sweep, with_file_size_limit(icetow, limit), cause="too large|catalog.db")
        errors.append(run.err)
    assert "File too large" in errors[0] and "catalog.db" in errors[-2] and run.code == 0
    figures["real faults"]["file size limit"] += sum(map(bool, errors))


@pytest.mark.full
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    "catalog, part", [("sql", "dst"), ("hadoop", "dst"), ("sql", "dst/catalog")]
)
def test_a_disk_fills_at_each_page(new_sweep, icetow, figures, name, catalog, part):
    sweep = new_sweep("migrate_again" if name == "migrate" else name, catalog)
    for spare in range(100):
        sweep.reset()
        start = on_small_disk(icetow, icetow.home / part, spare)
        if attempt(sweep, start, cause="No space left|disk is full").code == 0:
            break
    assert 0 < spare < 99
    figures["real faults"]["full disk"] += spare


def test_a_spill_past_the_file_size_limit_changes_nothing(new_sweep, icetow):
    sweep = new_sweep("compact_with_spill")
    run = attempt(sweep, with_file_size_limit(icetow, 1000), cause="too large")
    assert run.code == 1 and icetow.env["TMPDIR"] in run.err
    assert not os.listdir(icetow.env["TMPDIR"])


@pytest.mark.full
def test_a_full_temporary_folder_changes_nothing(new_sweep, icetow):
    sweep = new_sweep("compact_with_spill")
    run = attempt(sweep, on_small_disk(icetow, icetow.home / "tmp", 1), cause="No space left")
    assert run.code == 1 and icetow.env["TMPDIR"] in run.err


@pytest.mark.parametrize("name", ["load", "expire", "sql_insert"])
def test_a_full_standard_output_does_not_hide_a_commit(new_sweep, icetow, name):
    with open("/dev/full", "w") as full:
        run = attempt(new_sweep(name), lambda words: icetow.start(*words, stdout=full))
    assert run.code == 0


@pytest.mark.parametrize("name", ["load_many_files", "migrate_many_files", "compact_with_spill"])
def test_a_signal_at_any_moment(new_sweep, icetow, figures, request, name):
    sweep, chance, codes = new_sweep(name), random.Random(name), []
    sweep.reset()
    began = time.monotonic()
    icetow(*sweep.job.words)
    span, sweep.files = time.monotonic() - began, sweep.world.files()
    rounds = 45 if request.config.getoption("--full") else 6

    for number in [signal.SIGINT, signal.SIGTERM, signal.SIGKILL] * (rounds // 3):

        def start(words, number=number):
            # A shell that runs the tests in the background has made them ignore SIGINT.
            process = icetow.start(*words, preexec_fn=heed_interrupts)
            time.sleep(chance.uniform(0, span))
            process.send_signal(number)
            return process

        codes.append(attempt(sweep, start, Fault(signal=number)).code)
    figures["real faults"]["signal"] += sum(map(bool, codes))
    assert rounds < 45 or INTERRUPTED in codes


def heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
