"""File paths inside settings. They are stored relative to the project, and written relative to wherever the user is."""

import os
from collections.abc import Mapping
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.jsontext import Json
from evaltrail.domain.kinds import is_file


def rebased(path: str, start: Path, end: Path) -> str:
    """A path from `start` as one from `end`. An absolute path that lies outside `end` stays as it is."""
    if "://" in path or path.startswith("~") or "\0" in path or not path:
        return path
    whole = Path(os.path.normpath(start / path))
    return path if os.path.isabs(path) and not whole.is_relative_to(end) else os.path.relpath(whole, end)


def rebased_options(kind: str, options: Mapping[str, Json], start: Path, end: Path) -> dict[str, Json]:
    def moved(name: str, value: Json) -> Json:
        if is_file(value) and isinstance(value["$file"], str):
            return value | {"$file": rebased(value["$file"], start, end)}
        if kind != "python" or not isinstance(value, str):
            return value
        place, _, function = value.rpartition(":")
        if name == "function" and place.endswith(".py"):
            return f"{rebased(place, start, end)}:{function}"
        return rebased(value, start, end) if name == "python" and "/" in value else value

    return {name: moved(name, value) for name, value in options.items()}


def read_text(file: Path, shown: str) -> str:
    try:
        return file.expanduser().read_text("utf-8-sig")
    except UnicodeError:
        raise Refused(f"{shown} is not UTF-8 text.", "Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise unreadable(shown, error) from None


def unreadable(shown: str, error: Exception) -> Refused:
    if isinstance(error, FileNotFoundError):
        return Refused(f"There is no file {shown}.", "Check its path.")
    return Refused(f"{shown} can't be read: {getattr(error, 'strerror', None) or error}.")
