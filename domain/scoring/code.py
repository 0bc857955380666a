"""The user's code as settings give it: Python or JavaScript, as inline text, a function in a file, or both."""

import re
from collections.abc import Mapping
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.paths import Path, Scope
from evaltrail.domain.suite.trace_fields import prompt_of
from evaltrail.domain.values.typed import Value, quoted

Language: TypeAlias = Literal["python", "javascript"]

_NAMES: dict[Language, str] = {"python": "Python", "javascript": "JavaScript"}
_JAVASCRIPT_FUNCTION = re.compile(r"([^\0]+\.[cm]?[jt]s)(?::([\w$]+(?:\.[\w$]+)*))?")
_REACHES_CONTEXT = re.compile(r"\b(context|arguments|eval|exec|locals|vars)\b")
CONTEXT_PATHS = {"context.vars": Path("case"), "context.trace": Path("trace")}
"""The paths that code reads if it sees `context`."""


def split_function(function: str) -> tuple[Language, str, str]:
    """Return a function's language, its file or module, and its name there. Raises ValueError for any other text.

    The name is empty for a JavaScript file's default export.
    """
    if found := _JAVASCRIPT_FUNCTION.fullmatch(function):
        return "javascript", found[1], found[2] or ""
    place, _, name = function.rpartition(":")
    dotted = name if place.endswith(".py") else f"{place}.{name}"
    if "\0" in place or not all(step.isidentifier() for step in dotted.split(".")):
        raise ValueError(f"{quoted(function)} is not written as file.py:name, file.js or file.js:name")
    return "python", place, name


def function_file(function: str) -> str | None:
    """Return the file that a function is in, or None if the text names a Python module or no function at all."""
    try:
        language, place, _ = split_function(function)
    except ValueError:
        return None
    return place if language == "javascript" or place.endswith(".py") else None


class Code(BaseModel):
    """Your own code: inline text, a function in a file, or inline text that sees such a function as `fn`."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    javascript: str | None = Field(default=None, description="A JavaScript expression, or the body of a function.")
    python: str | None = Field(default=None, description="A Python expression, or the body of a function.")
    function: str | None = Field(default=None, description="A function, as file.py:name, file.js or file.js:name.")

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: object) -> object:
        if not isinstance(given, str | dict | Code):
            raise ValueError(f"{quoted(given)} is not a function, or a map with `javascript`, `python` or `function`")
        if isinstance(given, dict) and (unknown := [key for key in given if key not in cls.model_fields]):
            raise ValueError(f"{quoted(unknown[0])} is not one of the keys `javascript`, `python` and `function`")
        return {"function": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.javascript is not None and self.python is not None:
            raise ValueError("it can't have both `javascript` and `python`")
        if self.text is None and self.function is None:
            raise ValueError("it needs `javascript`, `python` or `function`")
        if self.text is not None and not self.text.strip():
            raise ValueError("the code is empty")
        # A kind's code names its language even if it has no text.
        named = [each for each in _NAMES if each in self.model_fields_set]
        language = named[0] if len(named) == 1 else self.language
        if self.function is not None and split_function(self.function)[0] != language:
            raise ValueError(f"{quoted(self.function)} is not a {_NAMES[language]} function")
        return self

    @classmethod
    def of(cls, language: Language, text: str | None, function: str | None) -> "Code":
        """Return the code of a kind whose options are `code` and `function`. Raises ValueError if it is invalid."""
        return cls.model_validate({language: text, "function": function})

    @property
    def text(self) -> str | None:
        return self.python if self.javascript is None else self.javascript

    @property
    def language(self) -> Language:
        if self.text is None:
            return split_function(self.function or "")[0]
        return "python" if self.javascript is None else "javascript"

    @property
    def language_name(self) -> str:
        return _NAMES[self.language]

    @property
    def reads_context(self) -> bool:
        """False if the code can't see `context`, so that its result depends on neither the case nor the trace."""
        return self.text is None or bool(_REACHES_CONTEXT.search(self.text))

    @property
    def label(self) -> str:
        """The code's name at the start of a message."""
        return self.function or f"The {self.language_name} code"


def interpreters(kind: type[Kind], options: Mapping[str, Value]) -> dict[str, str | None]:
    """Return the programs that a target's or evaluator's options choose for its code, by language."""
    named = {"python": "python", "javascript": "node"}
    return {language: options.get(name) for language, name in named.items() if name in kind.path_options}


def context_vars(scope: Scope) -> dict[str, Value]:
    """Return the case's values by column name, and those that the target computed. Raises Missing for a bad cell.

    A column that was renamed is also there under its old name, which code may still use.
    """
    columns = scope.columns.values()
    ids = {column.field: column.id for column in columns if column.field} | {each.name: each.id for each in columns}
    values = {name: scope.value(id) for name, id in ids.items()}
    computed: dict[str, Value] = scope.trace.get("values", {})
    return {name: value for name, value in values.items() if value is not None} | computed


def context_of(code: Code, scope: Scope) -> dict[str, Value]:
    """Return the `context` of an evaluator's code or of a transform. Raises Refused if the case has a bad cell."""
    if not code.reads_context:
        return {"config": {}}
    try:
        return {
            "vars": context_vars(scope),
            "prompt": prompt_of(scope.trace),
            "config": {},
            "trace": scope.trace,
        }
    except Missing as missing:
        raise Refused(f"Can't read `context.vars` from {missing}") from None
