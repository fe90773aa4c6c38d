"""Builds and drives icetow-faults, the command with inject.c around it."""

import os
import signal
import subprocess
from dataclasses import astuple, dataclass
from functools import cached_property

from support.command import BINARY, Icetow


def build(target, folder=BINARY.parent):
    subprocess.run(["cmake", "--build", folder, "--target", target], check=True)
    return folder / target


@dataclass(frozen=True)
class Fault:
    """The first numbers of inject.c's request."""

    refuse_call: int = 0
    lose_reply: int = 0
    signal_call: int = 0
    signal: int = 0
    refuse_block: int = 0
    lasting: int = 0
    catalog_only: int = 0
    survey: int = 0
    threads: int = 0

    def __str__(self):
        return " ".join(f"{key}={value}" for key, value in vars(self).items() if value)


NO_FAULT = Fault()


@dataclass
class Run:
    code: int  # negative for a signal
    out: str
    err: str
    trace: list  # of (what, path, second path)
    leaked: bool

    @cached_property
    def fault_stack(self):
        """None if the run ended before it met its fault."""
        return next((stack for what, stack, _ in self.trace if what == "fault"), None)


class Injector:
    def __init__(self, folder):
        self.folder = folder
        command = Icetow(folder)
        command.binary = self.binary = BINARY.parent / "icetow-faults"
        self._server = command.start(stdin=subprocess.PIPE, stderr=None)

    def close(self):
        self._server.communicate()

    def run(self, home, words, seed, now, fault=NO_FAULT, while_stopped=None):
        request = [*map(int, astuple(fault)), seed, now, len(words) + 1, home, "icetow", *words]
        self._server.stdin.write("".join(f"{each}\0" for each in request))
        self._server.stdin.flush()
        while True:
            child, status = map(int, self._server.stdout.readline().split())
            if not os.WIFSTOPPED(status):
                break
            try:
                while_stopped()
            finally:
                os.kill(child, signal.SIGCONT)
        out, err, trace = ((self.folder / name).read_text() for name in ("out", "err", "trace"))
        calls = [line.split("\t") for line in trace.splitlines()]
        return Run(
            os.waitstatus_to_exitcode(status), out, err, calls, "detected memory leaks" in err
        )

    def functions(self, stack):
        own = [frame[1:] for frame in stack.split() if frame[0] == "+"] or ["0"]
        names = subprocess.check_output(["addr2line", "-f", "-e", self.binary, *own])
        return " < ".join(names.decode().splitlines()[::2])
