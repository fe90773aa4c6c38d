"""Chooses a scenario's faults and tries them, in a process of its own."""

import random
import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

from faults.injector import Injector
from faults.reader import ABSENT
from faults.rivals import RIVALS, Rivalry
from faults.scenarios import SCENARIOS
from faults.sweep import Sweep
from faults.world import World

PROBLEMS_SHOWN = 5
# How many of each to take; None is all.
SHORT = {"calls": 18, "threads": 2, "memory": 10, "rivals": 1}
FULL = {"calls": None, "threads": 8, "memory": None, "rivals": 12}
HEAVY = {"calls": 60, "threads": 8, "memory": 60, "rivals": 2}


@cache
def worker_state(folder, catalog):
    """Two injectors, and the call stacks whose allocation has failed already."""
    return Injector(folder / f"{catalog}-1"), Injector(folder / f"{catalog}-2"), set()


def choose(sweep, amounts, rival_injector, seen, seed):
    """Yields (kind, fault, who tries it)."""

    def sample(faults, amount):
        faults = list(faults)
        return random.Random(seed).sample(faults, min(amount or len(faults), len(faults)))

    for kind, fault in sample(sweep.call_faults(), amounts["calls"]):
        yield kind, fault, sweep
    if amounts["calls"]:
        for kind, fault in sweep.commit_faults():
            yield kind, fault, sweep
    for kind, fault in sample(sweep.memory_faults(seen), amounts["memory"]):
        yield kind, fault, sweep
    for kind, fault in sample(sweep.call_faults(), amounts["threads"]):
        yield kind, replace(fault, threads=True), sweep
    if sweep.job.meets_rivals and ABSENT not in (sweep.old, sweep.new):
        for name in RIVALS:
            rivalry = Rivalry(sweep, name, rival_injector)
            for kind, fault in rivalry.last_moment() + sample(rivalry.faults(), amounts["rivals"]):
                yield kind, fault, rivalry


def run_sweep(folder, catalog, name, full, spark_tables):
    injector, rival_injector, seen = worker_state(folder, catalog)
    counts, problems = Counter(), []
    with tempfile.TemporaryDirectory(dir=folder) as place:
        sweep = Sweep(World(Path(place, "world"), catalog, injector, spark_tables), SCENARIOS[name])
        amounts = SHORT if not full else HEAVY if sweep.job.heavy else FULL
        for kind, fault, judge in choose(sweep, amounts, rival_injector, seen, name + catalog):
            met, problem = judge.try_fault(fault)
            counts[kind] += met
            problems += [f"{catalog} catalog, {kind}: {problem}"] if problem else []
            if len(problems) == PROBLEMS_SHOWN:
                break
    return counts, problems
