"""Converts the file paths in settings, which users type relative to their folder, to and from project-relative ones."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from evaltrail.domain.scoring.code import function_file
from evaltrail.domain.scoring.kinds import Kind, is_file
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.targets.registry import target_kind
from evaltrail.engine.editing.binding import stored_kind_of
from evaltrail.engine.project import specs

S = TypeVar("S", bound=specs.Spec)


def rebase_path(path: str, start: Path, end: Path) -> str:
    """Rewrite a path relative to `start` as relative to `end`. An absolute path outside `end` is unchanged."""
    if "://" in path or path.startswith("~") or "\0" in path or not path:
        return path
    whole = Path(os.path.normpath(start / path))
    return path if os.path.isabs(path) and not whole.is_relative_to(end) else os.path.relpath(whole, end)


def rebase_options(kind: type[Kind], options: Mapping[str, Json], start: Path, end: Path) -> dict[str, Json]:
    def moved(name: str, value: Json) -> Json:
        if is_file(value) and isinstance(value["$file"], str):
            return value | {"$file": rebase_path(value["$file"], start, end)}
        style = kind.path_options.get(name)
        if style == "arguments" and isinstance(value, list) and start != end:
            return [_rebase_argument(item, start, end, program=not place) for place, item in enumerate(value)]
        if style == "named code" and isinstance(value, dict):
            return {key: rebase_code(code, start, end) for key, code in value.items()}
        if style in ("function", "code"):
            return rebase_code(value, start, end)
        if not isinstance(value, str):
            return value
        is_path = (style == "program" and "/" in value) or (style == "file" and value.endswith(".py"))
        return rebase_path(value, start, end) if is_path else value

    return {name: moved(name, value) for name, value in options.items()}


def rebase_code(code: Json, start: Path, end: Path) -> Json:
    """Rewrite the file of a function, of a `Code`, or of each in a list. What is invalid is left to be refused."""
    if isinstance(code, list):
        return [rebase_code(each, start, end) for each in code]
    if isinstance(code, dict) and "function" in code:
        return code | {"function": rebase_code(code["function"], start, end)}
    if isinstance(code, str) and (file := function_file(code)):
        return rebase_path(file, start, end) + code.removeprefix(file)
    return code


def _rebase_argument(argument: Json, start: Path, end: Path, *, program: bool) -> Json:
    """If a command-line argument names a file, make its path relative to `end` instead of `start`."""
    if not isinstance(argument, str) or (program and "/" not in argument):
        return argument
    flag, equals, path = argument.partition("=") if argument.startswith("-") else ("", "", argument)
    if not os.path.isfile(start / path):
        return argument
    path = rebase_path(path, start, end)
    return flag + equals + (f"./{path}" if program and "/" not in path else path)


def rebase_checks(written: Sequence[Json], start: Path, end: Path) -> list[Json]:
    """Rewrite the paths in a case's checks, such as a Python function's file, as relative to `end`."""
    if start == end or not written:
        return [*written]
    from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind  # The kinds are slow to import.

    def moved(check: Json) -> Json:
        if not isinstance(check, dict):
            return check
        # Whatever isn't a valid check stays as it is, and is refused when it is bound.
        short = None if "kind" in check else next((key for key in check if key not in specs.CheckSpec.model_fields), "")
        kind, changed = stored_evaluator_kind(str(check.get("kind", short))), dict(check)
        if isinstance(check.get("options"), dict):
            changed["options"] = rebase_options(kind, check["options"], start, end)
        if "transform" in check:
            changed["transform"] = rebase_code(check["transform"], start, end)
        if short and kind.path_options and kind.are_options(check[short]):
            changed[short] = rebase_options(kind, check[short], start, end)
        elif short and (main := kind.main_parameter()) and main in kind.path_options:
            changed[short] = rebase_options(kind, {main: check[short]}, start, end)[main]
        return changed

    return [*map(moved, written)]


def rebase_user(user: Mapping[str, Json], start: Path, end: Path) -> dict[str, Json]:
    """Rewrite the paths of a simulated user, which names its function and interpreter as a `python` target does."""
    return rebase_options(target_kind("python"), user, start, end)


def rebase_spec(spec: S, start: Path, end: Path) -> S:
    changes: dict[str, Json] = {}
    if isinstance(spec, specs.TableSpec | specs.OutputSpec):
        files = {"path": spec.path, "database": spec.database}
        changes |= {key: rebase_path(file, start, end) for key, file in files.items() if file}
    if isinstance(spec, specs.SourceSpec):
        changes["links"] = {name: rebase_spec(link, start, end).written() for name, link in spec.links.items()}
    if isinstance(spec, specs.TargetSpec | specs.EvaluatorSpec):
        kind = stored_kind_of(spec)
        changes["options"] = rebase_options(kind, spec.options, start, end)
        changes["transform"] = rebase_code(spec.transform, start, end)
    if isinstance(spec, specs.TargetSpec) and spec.conversation and (user := spec.conversation.user):
        changes["conversation"] = spec.conversation.written() | {"user": rebase_user(user.written(), start, end)}
    if isinstance(spec, specs.EvaluatorSpec):
        changes["per_target"] = {
            name: {"inputs": overlay.inputs, "options": rebase_options(kind, overlay.options, start, end)}
            for name, overlay in spec.per_target.items()
        }
    return spec.changed(**changes) if changes else spec
