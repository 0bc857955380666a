"""Transforms, whose steps change an output before it is stored, or a value before an evaluator scores it."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pydantic import ValidationError

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.code import Code, context_of
from evaltrail.domain.scoring.kinds import validation_message
from evaltrail.domain.scoring.requests import CallCode, CallFailed
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, plain

MAX_STEPS = 20
TEXT: Literal["text"] = "text"
"""The step that leaves text as it is, and writes any other value as compact JSON."""
Step: TypeAlias = Code | Literal["text"]

_HOW = "A step is {javascript: CODE}, {python: CODE}, {function: file.py:name} or the word `text`."


def read_steps(written: Json) -> list[Step]:
    """Return the steps of a `transform` setting, which is one step, a list of them, or None. Raises Refused."""
    listed = _listed(written)
    if len(listed) > MAX_STEPS:
        raise Refused(f"The transform has {len(listed):,} steps, and can have {MAX_STEPS}.", field="transform")
    try:
        return [TEXT if step == TEXT else Code.model_validate(step) for step in listed]
    except ValidationError as error:
        raise Refused(f"The transform is invalid: {validation_message(error)}.", _HOW, field="transform") from None


def has_code(written: Json) -> bool:
    """True if a `transform` setting has any step but `text`, whether or not that step is valid."""
    return bool(written) and any(step != TEXT for step in _listed(written))


def _listed(written: Json) -> list[Json]:
    return written if isinstance(written, list) else [] if written is None else [written]


def as_json_text(value: Value) -> str:
    if isinstance(value, str):
        return value
    from evaltrail.domain.jinja.printing import dump  # Jinja is slow to import.

    return dump(plain(value))


@dataclass(frozen=True)
class Transform:
    steps: Sequence[Step]
    interpreters: Mapping[str, str | None]
    """The `python` and `node` that the target or evaluator chose, by language."""

    @property
    def calls(self) -> list[CallCode]:
        """A request without arguments for each step that is code, which says what has to be opened."""
        return [self._request(step) for step in self.steps if isinstance(step, Code)]

    def _request(self, code: Code, *arguments: Value) -> CallCode:
        return CallCode(code, self.interpreters.get(code.language), arguments)

    def apply(self, value: Value, scope: Scope, text: str | None) -> Generator[CallCode, Value, Value]:
        """Return the transformed value, yielding a request for each step that is code. Raises CallFailed.

        `text` is the plain text that the value was parsed from, if any, which a first step `text` gives back.
        """
        for number, step in enumerate(self.steps, 1):
            if not isinstance(step, Code):
                value = text if number == 1 and text is not None else as_json_text(value)
                continue
            subject = "The transform" if len(self.steps) == 1 else f"Step {number} of the transform"
            try:
                value = yield self._request(step, value, context_of(step, scope))
            except CallFailed as failure:
                raise CallFailed(f"{subject} failed: {failure}", failure.trace) from None
            if value is None:
                raise CallFailed(f"{subject} returned no value.")
        return value
