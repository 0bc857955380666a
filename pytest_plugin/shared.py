"""The names that the plug-in's parts have in common, and the files that xdist's workers and controller share."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest

MARKER = "evaltrail"
RESULT = "evaltrail_result"
"""The attribute of a teardown's report that holds the test's results. xdist copies it to the controller."""
SUITE_FILE = "evaltrail_file"
"""The attribute of a report that holds the path of the suite file whose case it is about."""


def only_looks(config: pytest.Config) -> bool:
    """True if an option such as `--collect-only` keeps the tests from running."""
    options = "collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test"
    return any(config.getoption(name, False) for name in options)


@dataclass
class Collected:
    """What pytest has come across in this process, including the tests that were deselected afterwards."""

    items: list[pytest.Item] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)
    """The files that were collected without being skipped, by node id."""
    skipped: list[Path] = field(default_factory=list)
    """The files and folders in which collecting was skipped, as by `pytest.importorskip`."""
    failed: bool = False


class CollectionFile:
    """Holds what one process settles before the tests run. It doesn't exist in a session without evaltrail's tests."""

    KEY = "evaltrail_collection"

    def __init__(self, config: pytest.Config) -> None:
        given = getattr(config, "workerinput", {}).get(self.KEY)
        self._path = Path(given) if given else None

    @property
    def path(self) -> Path:
        self._path = self._path or Path(tempfile.gettempdir(), f"evaltrail-{os.urandom(16).hex()}.json")
        return self._path

    def write(self, data: bytes) -> None:
        _create(self.path, data)

    def read(self) -> bytes | None:
        return self._path.read_bytes() if self._path and self._path.exists() else None

    def write_refusal(self, message: str) -> None:
        """Say why the tests can't be run, unless another worker has done so."""
        with suppress(FileExistsError):
            _create(self.path.with_suffix(".refusal"), message.encode(errors="replace"))

    def read_refusal(self) -> str | None:
        file = self.path.with_suffix(".refusal")
        return file.read_text("utf-8") if file.exists() else None

    def remove(self) -> None:
        for file in (self._path, self._path.with_suffix(".refusal")) if self._path else ():
            file.unlink(missing_ok=True)


def _create(path: Path, data: bytes) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
