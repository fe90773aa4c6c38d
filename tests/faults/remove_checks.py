"""Removes one safety check at a time from a copy of the project, and expects the tests to notice.

Usage: python tests/faults/remove_checks.py [NAME...]"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
QUIET = {"stdout": subprocess.DEVNULL}

# Each is a file below src/, the check, what takes its place, and the tests to run, as for -k.
REMOVALS = {
    "file-sync": ("storage/local.c", "fsync(file->fd) != 0 ||", "", "new and load_replace"),
    "folder-sync": ("storage/local.c", ": fsync(fd) == 0 ||", ": true ||", "new and load_replace"),
    "adopt-kept-files": (
        "storage/local.c",
        "= local_adopt,",
        "= 0 ? local_adopt : NULL,",
        "new and migrate_again",
    ),
    "exclusive-rename": ("storage/local.c", "RENAME_NOREPLACE)", "0)", "new and load_replace"),
    "compare-and-swap": (
        "catalog/sql/sql.c",
        '" AND metadata_location = $5"',
        '""',
        "new and load_replace",
    ),
    "keep-metadata-in-doubt": (
        "catalog/swap.c",
        "rc == ICE_OK || rc == ICE_UNKNOWN_OUTCOME)\n        return rc;",
        "rc == ICE_OK)\n        return rc;",
        "new and load_replace",
    ),
    "keep-manifests-in-doubt": (
        "table/snapshot.c",
        "rc == ICE_OK || rc == ICE_UNKNOWN_OUTCOME",
        "rc == ICE_OK",
        "new and load_replace",
    ),
    "operation-id": (
        "table/snapshot.c",
        "operation_id && i <",
        "false && i <",
        "new and load_replace",
    ),
    "revalidate-overwrite": (
        "table/overwrite.c",
        "= revalidate,",
        "= 0 ? revalidate : NULL,",
        "new and restore",
    ),
    "revalidate-compaction": (
        "ops/compact/compact.c",
        ".revalidate = ice_compaction_revalidate,",
        "",
        "position_delete_meanwhile",
    ),
    "expire-after-commit": (
        "ops/expire.c",
        'their files");\n    ICE_CHECK(rc);',
        'their files");',
        "new and expire",
    ),
    "complete-walk": (
        "ops/expire.c",
        '    if (rc != ICE_OK) {\n        ice_error_append(err, ". Nothing was changed;',
        '    if (false) {\n        ice_error_append(err, ". Nothing was changed;',
        "new and expire",
    ),
    "pool-lock": (
        "base/pool.c",
        "pthread_mutex_lock(&pool->lock);\n        pool->busy--;\n        if (--job->helping == 0)",
        "job->helping--;\n        pthread_mutex_lock(&pool->lock);\n        pool->busy--;\n"
        "        if (job->helping == 0)",
        "pool",
    ),
}


def catches(copy, selection):
    """The first test that fails, in the short form or else the full one, and how; or None."""
    subprocess.run(["cmake", "--build", "build", "-t", "icetow"], cwd=copy, **QUIET, check=True)
    tests = "tests/faults", "tests/interop/test_compact.py"
    for form in ([], ["--full"]):
        pytest = [sys.executable, "-m", "pytest", "-qx", "--tb=line", "-k", selection, *form]
        output = subprocess.run([*pytest, *tests], cwd=copy, capture_output=True, text=True).stdout
        if failed := re.search(r"^FAILED \S+::(\S+)", output, re.M):
            return " ".join([failed[1], *form, re.search(r"\.py:\d+(: .{,160})", output)[1]])
    return None


def main(names):
    survivors = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "icetow")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns("build*", ".git"))
        configure = "cmake", "-B", "build", "-G", "Ninja", "-DICETOW_WERROR=ON"
        subprocess.run(configure, cwd=copy, **QUIET, check=True)
        for name in names:
            file, check, replacement, selection = REMOVALS[name]
            path = copy / "src" / file
            text = path.read_text()
            assert text.count(check) == 1, f"{file} no longer has the check {name}, just once"
            path.write_text(text.replace(check, replacement))
            verdict = catches(copy, selection)
            path.write_text(text)
            print(f"{name}: {verdict or 'NOT NOTICED'}", flush=True)
            survivors += not verdict
    return survivors


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or REMOVALS))
