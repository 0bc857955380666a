"""File paths inside settings. They are stored relative to the project, and written relative to wherever the user is."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from evaltrail.domain.scoring.kinds import is_file
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.project import specs

S = TypeVar("S", bound=specs.Spec)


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
        if kind == "command" and name == "argv" and isinstance(value, list) and start != end:
            return [_rebased_argument(item, start, end, program=not place) for place, item in enumerate(value)]
        if kind != "python" or not isinstance(value, str):
            return value
        place, _, function = value.rpartition(":")
        if name == "function" and place.endswith(".py"):
            return f"{rebased(place, start, end)}:{function}"
        return rebased(value, start, end) if name == "python" and "/" in value else value

    return {name: moved(name, value) for name, value in options.items()}


def _rebased_argument(argument: Json, start: Path, end: Path, *, program: bool) -> Json:
    """Only the disk can tell whether an argument is a path. A program without a slash is looked for on PATH."""
    if not isinstance(argument, str) or (program and "/" not in argument):
        return argument
    flag, equals, path = argument.partition("=") if argument.startswith("-") else ("", "", argument)
    if not os.path.isfile(start / path):
        return argument
    path = rebased(path, start, end)
    return flag + equals + (f"./{path}" if program and "/" not in path else path)


def rebased_spec(spec: S, start: Path, end: Path) -> S:
    if isinstance(spec, specs.TableSpec):
        files: dict[str, Json] = {"path": spec.path, "database": spec.database}
        moved: dict[str, Json] = {name: file and rebased(file, start, end) for name, file in files.items()}
        if isinstance(spec, specs.SourceSpec):
            moved["links"] = {name: rebased_spec(link, start, end).written() for name, link in spec.links.items()}
        return spec.changed(**moved)
    if isinstance(spec, specs.OutputSpec):
        files = {"path": spec.path, "database": spec.database}
        return spec.changed(**{key: rebased(file, start, end) for key, file in files.items() if file})
    if isinstance(spec, specs.EvaluatorSpec):
        overlays = {
            name: {"inputs": overlay.inputs, "options": rebased_options(spec.kind, overlay.options, start, end)}
            for name, overlay in spec.per_target.items()
        }
        return spec.changed(options=rebased_options(spec.kind, spec.options, start, end), per_target=overlays)
    if isinstance(spec, specs.TargetSpec):
        return spec.changed(options=rebased_options(spec.kind, spec.options, start, end))
    return spec
