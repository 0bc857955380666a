"""The base class of target and evaluator kinds: a pydantic model that drives validation, help, forms and docs."""

import inspect
import json
import re
import types
import typing
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from evaltrail.domain.errors import EvaltrailError, Refused, unknown
from evaltrail.domain.scoring.plugins import Plugin
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import Value, encode, quoted

K = TypeVar("K", bound="Kind")
Shape = Literal["text", "boolean", "number", "choice", "structure", "any"]
PathStyle = Literal["arguments", "function", "file", "program", "code", "named code"]
"""A command's arguments, a function, a Python file, a program, one `Code` or several, or a map of them by name."""


class WrongValue(ValueError):
    """Raised when a parameter's value is missing or invalid. The message says what was wanted instead."""

    def __init__(self, value: Value, wanted: str, *, needs_text: bool = False) -> None:
        super().__init__("it has no value" if value is None else f"{quoted(value)} is not {wanted}")
        self.is_missing = value is None
        self.needs_text = needs_text


@dataclass(frozen=True)
class Sample:
    name: str
    about: str
    text: str


@dataclass(frozen=True)
class Templated:
    """Marks a field whose strings are templates: `Annotated[str, Templated()]`."""

    roots: tuple[str, ...] = ("case",)
    extra: tuple[str, ...] = ()
    samples: tuple[Sample, ...] = ()

    def sample(self, name: str) -> Sample:
        samples = {sample.name: sample for sample in self.samples}
        if name not in samples:
            raise unknown("sample", name, samples)
        return samples[name]

    def expand_sample(self, text: str) -> str:
        """Return the text of the sample template NAME if `text` is `sample:NAME`, and otherwise `text` itself."""
        named = self.samples and re.fullmatch(r"sample:\s*(\S*)", text.strip())
        return self.sample(named[1]).text if named else text


@dataclass(frozen=True)
class InputHint:
    """Tells forms and the CLI how to read a field whose type doesn't say: `Annotated[Any, InputHint("number")]`."""

    shape: Shape
    lines: bool = False


@dataclass(frozen=True)
class Parameter:
    """Describes one parameter of a target or evaluator kind, for help pages, forms and the command line."""

    name: str
    help: str
    required: bool
    default: Json
    shape: Shape
    choices: tuple[str, ...]
    template: Templated | None
    takes_list: bool
    lines: bool = False
    """True if the parameter's text often has several lines."""

    def parse(self, text: str) -> Json:
        """Parse text that a user typed. Text that can't be parsed is returned as it is, for validation to refuse."""
        stripped = text.strip()
        if self.shape == "boolean":
            return {"true": True, "yes": True, "false": False, "no": False}.get(stripped.lower(), text)
        structured = stripped.startswith('{"$file"') or (self.takes_list and stripped.startswith("["))
        if self.shape in ("text", "choice") and not structured:
            return text
        try:
            return encode(loads(stripped))
        except ValueError:
            return text

    def format(self, value: Json) -> str:
        """Format a parameter's value as a user would type it. A string such as `7` gets quotes if it needs them."""
        if isinstance(value, str) and (self.shape == "text" or self.parse(value) == value):
            return value
        return json.dumps(value, ensure_ascii=False)


class Kind(BaseModel):
    """The base of target and evaluator kinds. A subclass's fields are its parameters, and its docstring is its help."""

    # Unknown names are refused before validation, with a suggestion. The extras that remain are meant for the kind.
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True, arbitrary_types_allowed=True)

    kind: ClassVar[str]
    installed: ClassVar[bool] = True
    """False if this class only stands in for a kind that isn't installed, so that stored runs can still be read."""
    listed: ClassVar[bool] = True
    """False if only evaltrail itself puts the kind in a suite, so that no menu, help page or schema offers it."""
    plugin: ClassVar[Plugin | None] = None
    """The package that the kind was loaded from, or None for a built-in kind."""
    path_options: ClassVar[Mapping[str, PathStyle]] = {}
    """Maps each option that can hold file paths to what it holds."""

    @classmethod
    def summary(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        return _parameters(cls)

    @classmethod
    def validate_partly(cls, values: Mapping[str, Value], pending: Collection[str]) -> Self:
        """Validate `values` while the parameters in `pending` have no value yet. Raises ValidationError.

        A model validator that reads a pending parameter is stopped there. It runs in full once all values are known.
        """
        model = _partial_model(cls, frozenset(pending)) if pending else cls
        try:
            return typing.cast(Self, model.model_validate(values))
        except _PendingRead as stop:
            return typing.cast(Self, stop.instance)

    @classmethod
    def from_options(cls, options: Mapping[str, Value], mapped: Collection[str] = ()) -> Self:
        """Build a target or evaluator kind from its options. Refuses an invalid option, but not a missing one."""
        pending = [name for name, each in cls.parameters().items() if each.required or name in mapped]
        try:
            return cls.validate_partly(options, [name for name in pending if name not in options])
        except EvaltrailError:
            raise
        except ValidationError as error:
            name, cause = first_problem(error, list(options))
            # A validator of the whole model blames no single option.
            raise option_refusal({name: options.get(name)} if name else options, cause) from None
        except Exception as error:
            cause = ValueError(f"validation raised {type(error).__name__}: {error}")
            raise option_refusal(options, cause) from error


@cache
def stand_in(base: type[K], name: str) -> type[K]:
    """Return the subclass of `base` that stands in for the unknown kind `name`. A name always gives the same class."""
    summary = f"The kind {name!r} is not installed here. Its stored results can be read, but it can't be run."
    return type(base.__name__, (base,), {"__module__": __name__, "__doc__": summary, "kind": name, "installed": False})


def option_refusal(options: Mapping[str, Value], cause: ValueError) -> Refused:
    names, has_number = list(options), any(isinstance(value, int | float) for value in options.values())
    subject = f"Option{'' if len(names) == 1 else 's'} {listed([repr(name) for name in names])}".strip()
    hint = "Put it in quotes." if isinstance(cause, WrongValue) and cause.needs_text and has_number else None
    return Refused(f"{subject}: {str(cause).rstrip('.')}.", hint, field=f"options.{names[0]}" if names else None)


class _PendingRead(Exception):
    def __init__(self, instance: Kind) -> None:
        self.instance = instance


@cache
def _partial_model(kind: type[Kind], pending: frozenset[str]) -> type[Kind]:
    """Return a subclass in which the `pending` parameters are optional, and reading one raises _PendingRead."""
    aliases = {key: field.alias for key, field in kind.model_fields.items() if (field.alias or key) in pending}

    def guard(self: Kind, key: str) -> Any:
        if key in aliases:
            raise _PendingRead(self)
        return object.__getattribute__(self, key)

    fields = {key: Field(default=None, alias=alias) for key, alias in aliases.items()}
    namespace = {"__module__": __name__, "__annotations__": dict.fromkeys(aliases, Any), "__getattribute__": guard}
    return type(kind.__name__, (kind,), namespace | fields)


def first_problem(error: ValidationError, order: list[str]) -> tuple[str | None, ValueError]:
    """Return the name and error of the invalid parameter earliest in `order`. A whole-model error has the name None."""
    problems = [(str(each["loc"][0]) if each["loc"] else None, each) for each in error.errors()]
    name, first = min(problems, key=lambda pair: order.index(pair[0]) if pair[0] in order else len(order))
    cause = first.get("ctx", {}).get("error")
    return name, cause if isinstance(cause, WrongValue) else ValueError(_as_clause(first["msg"]))


def validation_message(error: ValidationError) -> str:
    return _as_clause(error.errors()[0]["msg"])


def _as_clause(message: str) -> str:
    message = message.removeprefix("Value error, ").replace("Input should", "it should")
    return (message[:1].lower() + message[1:]).rstrip(".")


def option_values(options: Mapping[str, Json]) -> dict[str, Json]:
    """Return stored options with each `{"$file": path, "text": ...}` replaced by its text."""
    for name, value in options.items():
        if is_file(value) and "text" not in value:
            raise Refused(f"Option {name!r} names a file that has not been read.", field=f"options.{name}")
    return {name: value["text"] if is_file(value) else value for name, value in options.items()}


def is_file(option: Json) -> bool:
    return isinstance(option, dict) and "$file" in option


def _alternatives(annotation: Any) -> list[Any]:
    """Flatten a union into its members and their `Annotated` metadata."""
    origin = typing.get_origin(annotation)
    if origin in (typing.Union, types.UnionType, Annotated):
        return [member for argument in typing.get_args(annotation) for member in _alternatives(argument)]
    return [annotation]


@cache
def _parameters(kind: type[Kind]) -> dict[str, Parameter]:
    parameters = {}
    for key, field in kind.model_fields.items():
        found = [*_alternatives(field.annotation), *field.metadata]
        origins = [typing.get_origin(member) or member for member in found]
        choices = tuple(c for member in found if typing.get_origin(member) is Literal for c in typing.get_args(member))
        shapes: list[tuple[bool, Shape]] = [
            *((True, member.shape) for member in found if isinstance(member, InputHint)),
            (Any in origins, "any"),
            (str in origins, "text"),
            (bool(choices), "choice"),
            (bool in origins, "boolean"),
            (int in origins or float in origins, "number"),
            (True, "structure"),
        ]
        parameters[field.alias or key] = Parameter(
            name=field.alias or key,
            help=field.description or "",
            required=field.is_required(),
            default=None if field.is_required() else field.get_default(call_default_factory=True),
            shape=next(shape for fits, shape in shapes if fits),
            choices=choices,
            template=next((member for member in found if isinstance(member, Templated)), None),
            takes_list=list in origins,
            lines=any(isinstance(member, InputHint) and member.lines for member in found),
        )
    return parameters
