"""Runs one command once for each fault, and judges what is left."""

import json
import re
import shlex
import signal
from dataclasses import replace
from itertools import takewhile

from faults.injector import Fault
from faults.power import check_order, is_commit
from faults.reader import ABSENT, Reader

CALLERS = 6
CHANGES = {"create", "write", "sync", "sync all", "rename", "remove"}
REWRITTEN_IN_PLACE = re.compile(r".*/(catalog\.db|version-hint\.text)")
UNKNOWN_OUTCOME, INTERRUPTED, KILLED, ABORTED = 6, 130, -signal.SIGKILL, -signal.SIGABRT


class Sweep:
    def __init__(self, world, scenario):
        self.world, self.job, self.reader = world, scenario(world), Reader()
        self._reruns = {}
        self.start = self.files = world.files()
        self.old = self.view()
        survey = self.run(self.job.words, fault=Fault(survey=True))
        assert survey.code == 0, survey.err
        self.new = self.view()
        self.doomed = {path for path in self.start if path not in self.files}
        assert self.job.ids == (None if self.new is ABSENT else self.new.ids)
        assert self.new != self.old or self.doomed, "the command changed nothing"
        own = takewhile(lambda each: each[0] != "later", survey.trace)
        self.calls = [each for each in own if each[0] != "allocate"]
        self.stacks = [stack for what, stack, _ in survey.trace if what == "allocate"]
        self.check_files(survey, self.new)
        check_order(survey.trace, self.old.needs, self.new.needs, finished=True)
        traced = {path for _, *paths in survey.trace for path in paths}
        changed = {path for path, _ in self.start.items() ^ self.files.items()}
        assert changed <= traced, "icetow changes files by a call that inject.c lacks"

    def view(self):
        return self.reader.view(self.files, self.world.pointer(self.files))

    def run(self, words, **options):
        run = self.world.run(words, **options)
        for later in self.job.then if run.code == 0 else ():
            step = self.world.run(later, step=3)
            assert step.code == 0, f"after {options} and:\n{run.out}{run.err}\n{step.err}"
            run.trace += [("later", "", ""), *step.trace]
        self.files = self.world.files()
        return run

    def reset(self):
        self.world.restore(self.start, self.files)
        self.files = self.start

    # Choosing faults

    def call_faults(self):
        """Between two calls that change something, every kill leaves the same disk, and so does
        nearly every interrupt or outage."""
        for number, (what, path, _) in enumerate(self.calls, 1):
            yield "error", Fault(refuse_call=number)
            if what in CHANGES or number % 8 == 0:
                stop = signal.SIGINT if number % 2 else signal.SIGTERM
                yield "interrupt", Fault(signal_call=number, signal=stop)
                yield "outage", Fault(refuse_call=number, lasting=True)
            if what in CHANGES:
                yield "kill", Fault(signal_call=number, signal=signal.SIGKILL)
                yield "lost reply", Fault(lose_reply=number)
                yield "lost reply, then outage", Fault(lose_reply=number, lasting=True)
            if what in CHANGES and "/catalog" in path:
                # Files can still be deleted, as when a catalog's server goes away.
                fault = Fault(lose_reply=number, lasting=True, catalog_only=True)
                yield "lost reply, then outage", fault

    def commit_faults(self):
        """Those at the call that commits, which no sample should miss."""
        for kind, fault in self.call_faults():
            if fault.lose_reply and is_commit(*self.calls[fault.lose_reply - 1]):
                yield kind, fault

    def memory_faults(self, seen):
        """The first allocation from each chain of callers that is not in `seen`."""
        for number, stack in enumerate(self.stacks, 1):
            # The first two frames are inject.c's.
            chain = tuple(stack.split()[2 : 2 + CALLERS])
            if chain not in seen:
                seen.add(chain)
                yield "allocation", Fault(refuse_block=number)

    # Judging

    def words_for(self, fault):
        """A killed run prints no command to finish with, so it is given its id beforehand."""
        named = fault.signal == signal.SIGKILL and self.job.operation_id
        return [*self.job.words, "--operation-id", named] if named else self.job.words

    def try_fault(self, fault):
        self.reset()
        words = self.words_for(fault)
        run = self.run(words, fault=fault)
        cause = "memory" if fault.refuse_block else "Input/output error|I/O error|database"
        return self.verdict(fault, run, lambda: self.judge(words, fault, run, cause))

    def verdict(self, fault, run, judge):
        """Whether the run met the fault, and what was wrong, if anything."""
        try:
            judge()
        except Exception as problem:
            place = self.world.injector.functions(run.fault_stack or "")
            return True, f"{problem!r}\n  {fault}, in {place}\n  exit {run.code}: {run.err[:1500]}"
        assert run.fault_stack or fault.threads, f"{fault} was not met, so runs don't repeat"
        return bool(run.fault_stack), None

    def judge(self, words, fault, run, cause):
        view = self.view()
        assert view in (self.old, self.new), f"neither the old table nor the new: {view}"
        if fault.refuse_block and re.search("libjson-c|libroaring", run.fault_stack or ""):
            excuse_libraries(run)
        self.check_exit(fault, run, view)
        assert run.code != 1 or re.search(cause, run.err + run.out), (
            "the error does not name its cause"
        )
        self.check_files(run, view)
        check_order(run.trace, self.old.needs, view.needs, finished=run.code == 0)
        if run.code != 0:
            self.check_rerun(words, run, landed=view != self.old)

    def check_exit(self, fault, run, view):
        assert not run.leaked, "it leaked memory"
        if run.code == KILLED:
            assert fault.signal == signal.SIGKILL or fault.refuse_block
        elif fault.signal:
            # Until the session opens there is no handler, and nothing to stop cleanly.
            assert run.code in (0, INTERRUPTED, -fault.signal), "wrong exit code"
        else:
            assert run.code in (0, 1, UNKNOWN_OUTCOME), "wrong exit code"
        if run.code == 0:
            assert view == self.new, "exit code 0, but the table is the old one"
            left = self.doomed & self.files.keys()
            assert not left or "warning" in run.err, f"exit code 0, but these stay: {left}"
        elif run.code not in (KILLED, UNKNOWN_OUTCOME) and view != self.old:
            assert self.job.cleans_up, "it failed, but the table changed"
            assert self.job.cleans_up in run.err, "it failed, and does not say that it committed"
        if run.code == UNKNOWN_OUTCOME:
            assert re.search("may (have landed|still land)|twice|after the commit", run.err), (
                "it hides its doubt"
            )

    def check_files(self, run, view):
        source = self.world.root + "/src"
        for what, *paths in run.trace:
            if what in CHANGES:
                assert not any(path.startswith(source) for path in paths), "wrote to the source"
        for path, _ in self.start.items() - self.files.items():
            if path in self.files:
                assert REWRITTEN_IN_PLACE.fullmatch(path), f"overwrote {path}"
            else:
                assert path in self.doomed, f"deleted {path}"
                # A Hadoop catalog's entry is its metadata files, so a drop takes them in turn.
                is_entry = self.new is ABSENT and path.endswith((".json", ".text"))
                assert view == self.new or is_entry, f"deleted {path} without a commit"

    def check_rerun(self, words, run, landed):
        if run.code == UNKNOWN_OUTCOME:
            words = printed_command(words, run)
        key = tuple(words), frozenset(self.files.items())
        if key not in self._reruns:
            again = self.run(words, step=2)
            self._reruns[key] = again, self.view(), self.doomed & self.files.keys()
        again, view, left = self._reruns[key]
        refused = landed and again.code == 1 and self.has_excuse(run, again)
        assert again.code == 0 or refused, f"the re-run exited with {again.code}: {again.err}"
        if landed and self.job.repeats:
            view = replace(view, snapshots=view.snapshots[:-1], refs=self.new.refs)
        assert view == self.new, f"the re-run left another table: {view}"
        assert not left or (landed and self.job.cleans_up), f"the re-run left {left}"
        check_order(run.trace + again.trace, self.old.needs, view.needs, finished=not landed)

    def has_excuse(self, run, again):
        if self.job.done_already:
            return self.job.done_already in again.err
        return self.new is ABSENT and run.code != UNKNOWN_OUTCOME and "no such table" in again.err


def excuse_libraries(run):
    """json-c 0.16 and CRoaring 0.2 may leak when an allocation of their own fails. The one's
    tokener, and the other anywhere, may also crash, which must do no more harm than a kill."""
    run.leaked = False
    crash = r"SEGV.*(in json_tokener_parse_ex|libroaring)"
    if re.search(crash, run.err, re.S) or ("libroaring" in run.fault_stack and run.code == ABORTED):
        run.code = KILLED


def printed_command(words, run):
    if words[0] == "sql":
        return [*words, "--operation-id", re.search(r"--operation-id ([\w.-]+\d)", run.err)[1]]
    printed = json.loads(run.out).get("rerun")
    return shlex.split(printed)[1:] if printed else words
