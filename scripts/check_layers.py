"""Checks that each folder of src/ includes only from itself and the layers before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAYERS = [
    *("base", "config", "codec", "format", "column", "expr", "net", "storage", "files"),
    *("transfer", "exec", "catalog", "table", "ops", "sql", "api"),
]
PUBLIC = "icetow"


def allowed_folders(file: Path) -> list[str]:
    top, layer = file.parts[:2]
    if top == "include":
        return [PUBLIC]
    if layer == "cli":
        return [PUBLIC, "cli"]
    return [PUBLIC, *LAYERS[: LAYERS.index(layer) + 1]]


def violations() -> Iterator[str]:
    for path in sorted([*ROOT.glob("src/**/*.[ch]"), *ROOT.glob("include/**/*.h")]):
        file = path.relative_to(ROOT)
        forbidden = {*LAYERS, "cli", ".."} - set(allowed_folders(file))
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = re.match(r'\s*#\s*include\s+"([^/"]+)/', line)
            if match and match[1] in forbidden:
                yield f"{file}:{number}: may not include from {match[1]}/"


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or None)
