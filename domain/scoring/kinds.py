"""What target and evaluator kinds share: a pydantic model that drives validation, help, forms and the reference."""

import inspect
import json
import re
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.typed import decode, encode

Shape = Literal["text", "boolean", "number", "choice", "structure", "any"]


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

    def written_out(self, text: str) -> str:
        """`sample:NAME` stands for that sample's text."""
        named = self.samples and re.fullmatch(r"sample:\s*(\S*)", text.strip())
        return self.sample(named[1]).text if named else text


@dataclass(frozen=True)
class InputHint:
    """Says how a field is typed in, where its annotation doesn't: `Annotated[Any, Entered("number")]`."""

    shape: Shape
    lines: bool = False


@dataclass(frozen=True)
class Parameter:
    name: str
    help: str
    required: bool
    default: Json
    shape: Shape
    choices: tuple[str, ...]
    template: Templated | None
    takes_list: bool
    """Text may also be a list of texts."""
    lines: bool = False
    """Text that often runs to several lines."""

    def parse(self, text: str) -> Json:
        """The value that typed text stands for. What doesn't fit is left for validation to name."""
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

    def spell(self, value: Json) -> str:
        """Text for a value. It is quoted where it would otherwise be parsed as another, such as the text `7`."""
        if isinstance(value, str) and (self.shape == "text" or self.parse(value) == value):
            return value
        return json.dumps(value, ensure_ascii=False)


class Kind(BaseModel):
    """Fields are the kind's parameters, and the docstring is its help."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, arbitrary_types_allowed=True)

    kind: ClassVar[str]
    path_options: ClassVar[Mapping[str, Literal["arguments", "function", "program"]]] = {}
    """The options that can hold file paths, and in what form. Such paths are stored relative to the project."""

    @classmethod
    def summary(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        return _parameters(cls)

    @classmethod
    def reader(cls, name: str) -> Callable[[Any], Any]:
        """Validates one parameter's value, and raises ValueError where it doesn't fit."""
        return _adapter(cls, name).validator.validate_python

    @classmethod
    def check_options(cls, options: Mapping[str, Json]) -> None:
        """Refuse an unknown option, or one that doesn't fit its field. Missing ones are not this check's matter."""
        for name, value in options.items():
            if name not in cls.parameters():
                raise unknown(f"{cls.kind} option", name, cls.parameters(), field=f"options.{name}")
            try:
                cls.reader(name)(decode(value))
            except ValidationError as error:
                raise Refused(f"Option {name!r}: {validation_message(error)}.", field=f"options.{name}") from None


def validation_message(error: ValueError) -> str:
    """The complaint as a clause; of pydantic's, the first."""
    if not isinstance(error, ValidationError):
        return str(error)
    message = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return (message[:1].lower() + message[1:]).rstrip(".")


def option_values(options: Mapping[str, Json]) -> dict[str, Json]:
    """Stored options, with each `{"$file": path, "text": ...}` as its text."""
    for name, value in options.items():
        if is_file(value) and "text" not in value:
            raise Refused(f"Option {name!r} names a file that has not been read.", field=f"options.{name}")
    return {name: value["text"] if is_file(value) else value for name, value in options.items()}


def is_file(option: Json) -> bool:
    return isinstance(option, dict) and "$file" in option


@cache
def _adapter(kind: type[Kind], name: str) -> TypeAdapter[Any]:
    field = next(field for key, field in kind.model_fields.items() if (field.alias or key) == name)
    annotation: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    return TypeAdapter(annotation)


def _alternatives(annotation: Any) -> list[Any]:
    """A union's members, and the metadata of any that are annotated."""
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
