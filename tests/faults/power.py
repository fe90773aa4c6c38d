"""Would a power cut lose anything? A file's bytes last once it is synced, and a name once its
folder is. The calls of a run are replayed against that rule."""

import re
from os.path import dirname

# SQLite commits by removing its journal, and a Hadoop catalog by naming the next version.
JOURNAL = "/dst/catalog/catalog.db-journal"
VERSION = re.compile(r".*/dst/.*/v\d+\.metadata\.json")


def is_commit(what, path, other):
    return (what == "remove" and path.endswith(JOURNAL)) or bool(VERSION.fullmatch(other))


def check_order(trace, before, after, finished):
    """`before` and `after` are the files that the table needed, and needs. With `finished`, the
    command said that it was done."""
    unsynced_bytes, unsynced_names = set(), set()
    at_commit = commit = None
    early = []

    def at_risk(paths):
        risky = paths & unsynced_bytes
        for name in unsynced_names:
            risky |= {path for path in paths if path == name or path.startswith(name + "/")}
        return risky

    for what, path, other in trace:
        if what == "write":
            unsynced_bytes.add(path)
        elif what == "create":
            unsynced_names.add(path)
        elif what == "sync":
            unsynced_bytes.discard(path)
            unsynced_names -= {name for name in unsynced_names if dirname(name) == path}
        elif what == "sync all":
            unsynced_bytes, unsynced_names = set(), set()
        elif what == "rename":
            if path in unsynced_bytes:
                unsynced_bytes.add(other)
            if VERSION.fullmatch(other) and other in after:
                at_commit, commit = (
                    at_risk(set(after) - {other}) | (unsynced_bytes & {other}),
                    other,
                )
            unsynced_names.add(other)
        elif what == "remove" and path.endswith(JOURNAL):
            at_commit, commit = at_risk(set(after)), path
            unsynced_names.add(path)
        elif what == "remove" and path in before and commit in unsynced_names:
            early.append(path)
    assert not at_commit, f"committed before these were durable: {sorted(at_commit)}"
    assert not early, f"deleted before the commit was durable: {early}"
    if finished and commit:
        assert not at_risk({commit}), f"finished before {commit} was durable"
