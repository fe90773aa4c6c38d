import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pytest

FIGURES = pytest.StashKey()


@pytest.fixture(scope="session")
def figures(request):
    """Counters by title, which are printed when the tests end."""
    return request.config.stash.setdefault(FIGURES, defaultdict(Counter))


def pytest_terminal_summary(terminalreporter, config):
    for title, counts in config.stash.get(FIGURES, {}).items():
        parts = ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))
        terminalreporter.write_line(f"{counts.total():,} {title}: {parts}")


@pytest.fixture
def memory_folder():
    """A folder where fsync costs nothing."""
    with tempfile.TemporaryDirectory(prefix="icetow-", dir="/dev/shm") as folder:
        yield Path(folder)
