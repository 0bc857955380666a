"""The form field for a file's path. It completes what is typed, and accepts a file dropped on the terminal."""

import asyncio
import os
import shlex
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from textual.suggester import Suggester

from evaltrail.tui.widgets.fields import TextField


def parse_path(typed: str, folder: Path) -> str:
    """Return the path that typed text means. Expand `~`, and undo a terminal's quoting or URL for a dropped file."""
    path = typed.strip()
    if os.path.lexists(folder / path):
        return path
    if path.startswith(("'", '"')) or "\\" in path:
        with suppress(ValueError):
            [path] = shlex.split(path)
    return unquote(path.removeprefix("file://")) if path.startswith("file:///") else os.path.expanduser(path)


def complete_path(typed: str, folder: Path, endings: tuple[str, ...] = ()) -> str | None:
    """Return the first completion of a path, preferring files. If `endings` is given, a file must have one of them."""
    start = typed.rpartition("/")[2]
    parent = typed.removesuffix(start)
    try:
        with os.scandir(folder / os.path.expanduser(parent)) as entries:
            found = [
                (entry.is_dir(), entry.name)
                for entry in entries
                if entry.name.startswith(start) and entry.name.isprintable() and (start or entry.name[0] != ".")
                if entry.is_dir() or entry.name.lower().endswith(endings or "")
            ]
    except (OSError, ValueError):
        return None
    if not found:
        return None
    is_folder, name = min(found)
    return f"{parent}{name}/" if is_folder else parent + name


class _Completer(Suggester):
    def __init__(self, folder: Path, endings: tuple[str, ...]) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._folder, self._endings = folder, endings

    async def get_suggestion(self, value: str) -> str | None:
        return await asyncio.to_thread(complete_path, value, self._folder, self._endings)


class PathField(TextField):
    """A text field for a path, which is relative to `folder`."""

    def __init__(
        self,
        key: str,
        label: str,
        folder: Path,
        value: str = "",
        *,
        endings: tuple[str, ...] = (),
        hint: str = "",
        placeholder: str = "",
    ) -> None:
        super().__init__(key, label, value, hint=hint, placeholder=placeholder)
        self._folder = folder
        self.suggest(_Completer(folder, endings))

    @property
    def value(self) -> str:
        return super().value if self.is_unchanged else parse_path(super().value, self._folder)
