"""A program on a pseudo-terminal: keys go in, and the time is taken until its screen shows their effect."""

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
_QUIET = 0.05
_PATIENCE = 20


class Terminal:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._screen = pyte.Screen(_COLUMNS, _LINES)
        self._stream = pyte.ByteStream(self._screen)
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (_LINES, _COLUMNS))
        env = os.environ | {"TERM": "xterm-256color", "COLUMNS": str(_COLUMNS), "LINES": str(_LINES)}
        self._began = self._sent = time.perf_counter()
        self.process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
        )
        os.close(theirs)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    @property
    def text(self) -> str:
        rows = (self._screen.buffer[y] for y in range(_LINES))
        return "\n".join("".join(row[x].data for x in range(_COLUMNS)) for row in rows)

    def press(self, keys: str, shows: str | Callable[[str], object]) -> float:
        self.rest(0.1)
        if _holds(shows, self.text):
            raise RuntimeError(f"The screen shows the effect of {keys!r} before it is pressed:\n{self.text}")
        self._sent = time.perf_counter()
        os.write(self._ours, keys.encode())
        return self.until(shows)

    def until(self, shows: str | Callable[[str], object]) -> float:
        """Seconds from the last key, or from the start, to the bytes that made the screen show this."""
        shown = time.perf_counter() if _holds(shows, self.text) else None
        while shown is None:
            if time.perf_counter() - self._sent > _PATIENCE:
                raise TimeoutError(f"Waited in vain for {shows!r}, at this screen:\n{self.text}")
            for arrived, chunk in self._burst():
                self._stream.feed(chunk)
                if shown is None and _holds(shows, self.text):
                    shown = arrived
        return shown - self._sent

    def rest(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            self._stream.feed(b"".join(chunk for _, chunk in self._burst()))

    def quit(self, keys: str) -> Cost:
        os.write(self._ours, keys.encode())
        try:
            while os.read(self._ours, 1 << 16):
                pass
        except OSError:  # how Linux says that the other end has closed
            pass
        return finish(self.process, self._began)

    def _burst(self) -> list[tuple[float, bytes]]:
        """Emulating a terminal is slow, so bytes are timed as they come and interpreted afterwards."""
        chunks, end = [], time.perf_counter() + 1
        while time.perf_counter() < end and select.select([self._ours], [], [], _QUIET)[0]:
            chunks.append((time.perf_counter(), os.read(self._ours, 1 << 16)))
        return chunks


def _holds(shows: str | Callable[[str], object], text: str) -> bool:
    return shows in text if isinstance(shows, str) else bool(shows(text))
