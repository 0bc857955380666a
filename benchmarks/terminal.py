"""Runs a program on a pseudo-terminal, sends it keys, and times how long its screen takes to show their effect."""

import os
import pty
import select
import subprocess
import termios
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import pyte
from processes import Cost, finish

_COLUMNS, _LINES = 120, 36
_PAUSE_SECONDS = 0.05
_TIMEOUT_SECONDS = 20


class Terminal:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._screen = pyte.Screen(_COLUMNS, _LINES)
        self._stream = pyte.ByteStream(self._screen)
        self._master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (_LINES, _COLUMNS))
        env = os.environ | {"TERM": "xterm-256color", "COLUMNS": str(_COLUMNS), "LINES": str(_LINES)}
        self._began = self._sent = time.perf_counter()
        self.process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=slave, stdout=slave, stderr=slave, start_new_session=True
        )
        os.close(slave)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def text(self) -> str:
        rows = (self._screen.buffer[y] for y in range(_LINES))
        return "\n".join("".join(row[x].data for x in range(_COLUMNS)) for row in rows)

    def press(self, keys: str, shows: str | Callable[[str], object]) -> float:
        self.drain(0.1)
        if _matches(shows, self.text):
            raise RuntimeError(f"The screen shows the effect of {keys!r} before it is pressed:\n{self.text}")
        self.send(keys)
        return self.until(shows)

    def send(self, keys: str = "") -> None:
        """Press keys, if any, and start the clock of `until`."""
        self._sent = time.perf_counter()
        os.write(self._master, keys.encode())

    def until(self, shows: str | Callable[[str], object]) -> float:
        """Wait until the screen matches `shows`. Return the seconds since the last key, or else since the start."""
        shown = time.perf_counter() if _matches(shows, self.text) else None
        while shown is None:
            if time.perf_counter() - self._sent > _TIMEOUT_SECONDS:
                raise TimeoutError(f"Timed out waiting for {shows!r}, at this screen:\n{self.text}")
            for arrived, chunk in self._read_burst():
                self._stream.feed(chunk)
                if shown is None and _matches(shows, self.text):
                    shown = arrived
        return shown - self._sent

    def drain(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            self._stream.feed(b"".join(chunk for _, chunk in self._read_burst()))

    def quit(self, keys: str) -> Cost:
        os.write(self._master, keys.encode())
        try:
            while os.read(self._master, 1 << 16):
                pass
        except OSError:  # how Linux says that the other end has closed
            pass
        return finish(self.process, self._began)

    def _read_burst(self) -> list[tuple[float, bytes]]:
        """Read chunks with their arrival times until the output pauses. Emulation is slow, so it is done afterwards."""
        chunks, end = [], time.perf_counter() + 1
        while time.perf_counter() < end and select.select([self._master], [], [], _PAUSE_SECONDS)[0]:
            chunks.append((time.perf_counter(), os.read(self._master, 1 << 16)))
        return chunks


def _matches(shows: str | Callable[[str], object], text: str) -> bool:
    return shows in text if isinstance(shows, str) else bool(shows(text))
