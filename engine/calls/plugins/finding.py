"""Finds the kinds that installed packages declare as entry points, and imports each when it is first needed."""

import hashlib
import logging
import sys
import threading
from collections.abc import Collection, Sequence
from contextlib import redirect_stdout, suppress
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.scoring.plugins import Plugin
from evaltrail.domain.text.jsontext import digest, valid_text
from evaltrail.engine.calls.plugins.checking import InvalidKind, prepare_kind

_logger = logging.getLogger("evaltrail.plugins")
_found: dict[str, dict[str, "_EntryPointKind"]] = {}
# The TUI and a run look kinds up from several threads.
_lock = threading.RLock()


def find_kinds(noun: str, taken: Collection[str]) -> dict[str, "_EntryPointKind"]:
    """Return the evaluator or target kinds that packages offer, by name. They are searched once in a process."""
    with _lock:
        if noun not in _found:
            points = entry_points(group=f"evaltrail.{noun}s")
            _found[noun] = {
                name: _EntryPointKind(noun, list(points.select(name=name)), is_taken=name in taken)
                for name in sorted(points.names)
            }
        return _found[noun]


class _EntryPointKind:
    def __init__(self, noun: str, points: Sequence[EntryPoint], *, is_taken: bool) -> None:
        self._noun, self._points, self._is_taken = noun, points, is_taken
        self._loaded: type[Kind] | str | None = None
        """The kind, or the message that says why it can't be used. None until it is first asked for."""
        self._warned = False

    def load(self) -> type[Kind]:
        if isinstance(loaded := self._load_once(), str):
            raise Refused(loaded, "Fix or uninstall the plug-in.", field="kind")
        return loaded

    def load_or_warn(self) -> type[Kind] | None:
        if not isinstance(loaded := self._load_once(), str):
            return loaded
        with _lock:
            warned, self._warned = self._warned, True
        if not warned:
            _logger.warning(loaded)
        return None

    def _load_once(self) -> type[Kind] | str:
        with _lock:
            if self._loaded is None:
                try:
                    self._loaded = self._import()
                except KeyboardInterrupt:
                    raise
                except BaseException as error:  # A module that calls `sys.exit` must not end the command.
                    self._loaded = self._describe(error)
            return self._loaded

    def _import(self) -> type[Kind]:
        if self._is_taken:
            raise InvalidKind("a built-in kind has that name")
        if len(self._points) > 1:  # Otherwise the order of `sys.path` would decide what a suite measures.
            raise InvalidKind("it is declared more than once")
        [point] = self._points
        with redirect_stdout(sys.stderr):  # What a module prints must not get into JSON output.
            kind = prepare_kind(point.load(), self._noun, point.name)
        package, version = _package_of(point)
        kind.plugin = Plugin(package, version, digest([package, version, _source_digest(point.module)]))
        return kind

    def _describe(self, error: BaseException) -> str:
        cause = str(error) if isinstance(error, InvalidKind) else f"{type(error).__name__}: {error}".removesuffix(": ")
        packages = " and ".join(sorted(" ".join(_package_of(point)) for point in self._points))
        subject = f"The {self._noun} kind {self._points[0].name!r} of {packages}"
        return valid_text(f"{subject} can't be used: {' '.join(cause.split())[:500].removesuffix('.')}.")


def _package_of(point: EntryPoint) -> tuple[str, str]:
    assert point.dist
    return str(point.dist.name), str(point.dist.version)


def _source_digest(module: str) -> str:
    """Hash the source of a module's top-level package, since an editable install changes without a new version."""
    steps = module.split(".")
    parents = (sys.modules.get(".".join(steps[:count])) for count in range(1, len(steps) + 1))
    # A namespace package has no file, and other distributions share it.
    top = next((Path(file) for each in parents if (file := getattr(each, "__file__", None))), None)
    hashed = hashlib.sha256()
    for file in [] if not top else sorted(top.parent.rglob("*.py")) if top.stem == "__init__" else [top]:
        with suppress(OSError):  # An editor's lock file is a link to nowhere, and a zipped package has no files.
            hashed.update(hashlib.sha256(file.read_bytes()).digest())
    return hashed.hexdigest()
