import pkgutil

from support.tools import ROOT


def server_modules() -> list[str]:
    return [f"servers.{each.name}" for each in pkgutil.iter_modules([str(ROOT / "tests/servers")])]
