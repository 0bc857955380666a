"""From what is typed to a part's settings: options by their types, and changes that touch only what is given."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from evaltrail.cli.options import option, pairs
from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import listed
from evaltrail.engine import Parts, Workspace
from evaltrail.engine.frontend import NamedSpec, rebase_options
from evaltrail.presentation.parse_input import parameter_of

S = TypeVar("S", bound=NamedSpec)

Options = Annotated[list[str] | None, option("--option KEY=VALUE", "A fixed setting of the kind. Repeatable.")]
OptionFiles = Annotated[
    list[str] | None, option("--option-file KEY=FILE", "An option whose value each run reads from a file.")
]
Inputs = Annotated[
    list[str] | None, option("--input PARAM=PATH", "Read a parameter from a path, such as case.question.")
]
Unset = Annotated[list[str] | None, option("--unset SETTING", "Remove a setting. Name it as in a suite file.")]


def typed_options(
    workspace: Workspace, kind: type[Kind], options: list[str] | None, files: list[str] | None
) -> dict[str, Json]:
    """Files are typed relative to the current folder, and stored relative to the project."""
    typed = {key: parameter_of(kind, key).parse(text) for key, text in pairs(options, "--option").items()}
    for key, file in pairs(files, "--option-file", "KEY=FILE").items():
        if key in typed:
            raise Refused(f"The option {key!r} is given both as a value and as a file.", "Give it once.")
        typed[key] = {"$file": file}
    return rebase_options(kind, typed, workspace.folder, workspace.root)


def typed_inputs(inputs: list[str] | None) -> dict[str, str]:
    return pairs(inputs, "--input", "PARAM=PATH")


def given(**settings: Any) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def without(settings: Mapping[str, Any], unset: Iterable[str] | None) -> dict[str, Any]:
    """Less each `when`, `options` or `options.model`; a bare `model` will do where only one section has it."""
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


def updated(settings: Mapping[str, Any], **changes: Any) -> dict[str, Any]:
    """None changes nothing, and a map is laid over the one that is there."""
    return dict(settings) | {
        key: settings.get(key, {}) | value if isinstance(value, dict) else value
        for key, value in given(**changes).items()
    }


def opened_part(workspace: Workspace, parts: Parts[S], suite: str, name: str) -> tuple[S, int | None]:
    """A part and the operation at which it was read, so that saving it keeps what others changed meanwhile."""
    opened = workspace.history.latest() or None
    return parts.get(suite, name, at=opened), opened


@contextmanager
def changing_kind(old: str | None, new: str | None) -> Iterator[None]:
    """The old kind's settings stay, as all that isn't given does. Where they don't fit, say how to drop them."""
    try:
        yield
    except Refused as error:
        section = (error.field or "").partition(".")[0]
        if old and new and old != new and section in ("options", "inputs", "extract", "objectives", "per_target"):
            error.hint = f"{error.hint or ''} `--unset {section}` drops those that it had as {old}.".strip()
        raise
