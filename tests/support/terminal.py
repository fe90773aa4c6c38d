"""The command on a pseudo-terminal, as a person runs it."""

import os
import pty
import select
import subprocess
import termios
from typing import Self

from support.command import Icetow

PATIENCE_SECONDS = 60


class Terminal:
    def __init__(self, icetow: Icetow, *args: object, columns: int = 80, program: str = "") -> None:
        self._keyboard, device = pty.openpty()
        termios.tcsetwinsize(device, (24, columns))
        self.screen = ""
        self.process = subprocess.Popen(
            [program or icetow.binary, *map(str, args)],
            env=icetow.env,
            cwd=icetow.home,
            stdin=device,
            stdout=device,
            stderr=device,
            start_new_session=True,  # libedit passes a signal on to its whole process group
        )
        os.close(device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._keyboard)

    def _read(self) -> bool:
        assert select.select([self._keyboard], [], [], PATIENCE_SECONDS)[0], self.screen
        try:
            self.screen += os.read(self._keyboard, 65536).decode(errors="replace")
        except OSError:  # how a terminal says that the command has ended
            return False
        return True

    def wait_for(self, text: str) -> None:
        while text not in self.screen:
            assert self._read(), f"the command ended without {text!r}:\n{self.screen}"

    def type(self, keys: str) -> None:
        os.write(self._keyboard, keys.encode())

    def finish(self, answer: str = "") -> int:
        """Reads the rest of the screen, gives any `answer` to each question, and returns the exit
        code."""
        while self._read():
            if answer and self.screen.endswith("[y/N] "):
                self.type(f"{answer}\n")
        return self.process.wait()
