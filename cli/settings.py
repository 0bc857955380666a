"""Applies command-line changes to a target, evaluator, connection or source, keeping its other settings."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from evaltrail.cli.declarations import option
from evaltrail.cli.options import parse_pairs
from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import listed
from evaltrail.engine import Parts, Workspace
from evaltrail.engine.frontend import NamedSpec, rebase_code, rebase_options
from evaltrail.presentation.parse_input import parameter_of
from evaltrail.presentation.transform_text import STEP_FORMS, parse_transform

S = TypeVar("S", bound=NamedSpec)

Unset = Annotated[list[str] | None, option("--unset SETTING", "Remove a setting. Name it as in a suite file.")]
Transform = Annotated[
    list[str] | None, option("--transform STEP", f"Change the output first: {STEP_FORMS}. Repeat it for more steps.")
]


def parse_options(
    workspace: Workspace, kind: type[Kind], options: list[str] | None, files: list[str] | None
) -> dict[str, Json]:
    """Parse `--option` and `--option-file` values. File paths are made relative to the project's root."""
    typed = {key: parameter_of(kind, key).parse(text) for key, text in parse_pairs(options, "--option").items()}
    for key, file in parse_pairs(files, "--option-file", "KEY=FILE").items():
        if key in typed:
            raise Refused(f"The option {key!r} is given both as a value and as a file.", "Give it once.")
        typed[key] = {"$file": file}
    return rebase_options(kind, typed, workspace.folder, workspace.root)


def with_transform(workspace: Workspace, settings: dict[str, Any], steps: list[str] | None) -> dict[str, Any]:
    """Return the settings with the steps of `--transform`, if there are any, in place of the old ones."""
    transform = rebase_code(parse_transform(steps or ()), workspace.folder, workspace.root)
    return settings | drop_none(transform=transform)


def parse_inputs(inputs: list[str] | None) -> dict[str, str]:
    return parse_pairs(inputs, "--input", "PARAM=PATH")


def drop_none(**settings: Any) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def drop_settings(settings: Mapping[str, Any], unset: Iterable[str] | None) -> dict[str, Any]:
    """Return the settings without those that `--unset` names, such as `when`, `options` or `options.model`.

    A bare `model` is enough if only one section has that key.
    """
    places: dict[str, tuple[str, str | None]] = {}
    for section, value in settings.items():
        if section not in ("name", "kind"):
            places[section] = (section, None)
            places |= {f"{section}.{key}": (section, key) for key in (value if isinstance(value, dict) else ())}
    left = dict(settings)
    for name in unset or ():
        meant = [name] if name in places else [place for place, (_, key) in places.items() if key == name]
        if not meant:
            raise unknown("setting to unset", name, places)
        if len(meant) > 1:
            raise Refused(f"--unset {name} fits {listed(meant)}.", "Give one of those.")
        section, entry = places[meant[0]]
        if entry is None:
            left.pop(section, None)
        else:
            left[section] = {key: value for key, value in left.get(section, {}).items() if key != entry}
    return left


def merge_settings(settings: Mapping[str, Any], **changes: Any) -> dict[str, Any]:
    """Return the settings with `changes` applied. A change of None is ignored, and a dict is merged key by key."""
    return dict(settings) | {
        key: settings.get(key, {}) | value if isinstance(value, dict) else value
        for key, value in drop_none(**changes).items()
    }


def read_part(workspace: Workspace, parts: Parts[S], suite: str, name: str) -> tuple[S, int | None]:
    """Return the spec of a target, column, etc., and the latest operation's number for detecting concurrent edits."""
    opened = workspace.history.latest() or None
    return parts.get(suite, name, at=opened), opened


@contextmanager
def hinting_at_unset(old: str | None, new: str | None) -> Iterator[None]:
    """Add an `--unset` hint if changing a target's or evaluator's kind is refused because old settings don't fit."""
    try:
        yield
    except Refused as error:
        section = (error.field or "").partition(".")[0]
        if old and new and old != new and section in ("options", "inputs", "extract", "objectives", "per_target"):
            error.hint = f"{error.hint or ''} `--unset {section}` drops those that it had as {old}.".strip()
        raise
