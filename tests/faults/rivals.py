"""Stops a command before one of its file calls, and lets another writer finish meanwhile."""

import signal

from faults.injector import Fault
from faults.power import is_commit
from faults.scenarios import values
from faults.world import TARGET

RIVALS = {
    "append": [["sql", "-e", f"INSERT INTO {TARGET} {values(9)}"]],
    "delete": [["sql", "-e", f"DELETE FROM {TARGET} WHERE id = 1"]],
    "tidy": [["compact", TARGET, "--yes"], ["expire", TARGET, "--older-than", "0s", "--yes"]],
}


class Rivalry:
    """The rows must be those of the two in the order of their commits, or the rival's alone if the
    command fails. The reader proves besides that every retained snapshot has all its files."""

    def __init__(self, sweep, name, injector):
        self.sweep, self.commands, self.injector = sweep, RIVALS[name], injector
        self.name = name
        sweep.reset()
        self.interfere(step=-5)
        self.alone = self.rows()
        self.rival_first = [self.rows()] if sweep.run(sweep.job.words).code == 0 else []
        sweep.reset()
        sweep.run(sweep.job.words)
        self.interfere()
        self.rival_last = [self.rows()]
        commits = (number for number, call in enumerate(sweep.calls, 1) if is_commit(*call))
        self.commit = next(commits, 0)

    def interfere(self, step=2):
        for number, words in enumerate(self.commands):
            run = self.sweep.run(words, step=step + number, injector=self.injector)
            assert run.code == 0, f"the rival failed: {run.err}"

    def rows(self):
        return self.sweep.view().rows

    def faults(self):
        """SQLite would keep the rival waiting while the command is inside it."""
        for number, (_, path, _) in enumerate(self.sweep.calls, 1):
            if "/dst/warehouse/" in path:
                yield "rival", Fault(signal_call=number, signal=signal.SIGSTOP)

    def last_moment(self):
        """The stop just before the commit, where only the catalog can notice the rival."""
        return [each for each in self.faults() if each[1].signal_call <= self.commit][-1:]

    def try_fault(self, fault):
        sweep = self.sweep
        sweep.reset()
        run = sweep.run(sweep.job.words, fault=fault, while_stopped=self.interfere)
        return sweep.verdict(fault, run, lambda: self.judge(fault, run))

    def judge(self, fault, run):
        assert not run.leaked, "it leaked memory"
        if run.code == 0 or (self.sweep.job.cleans_up or "\0") in run.err:
            expected = self.rival_first if fault.signal_call <= self.commit else self.rival_last
            assert self.rows() in expected, f"not the rows of the two in turn, after {self.name}"
        else:
            assert run.code in (1, 4, 5), f"wrong exit code, after {self.name}"
            assert self.rows() == self.alone, f"it failed, but changed rows, after {self.name}"
