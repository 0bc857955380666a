"""What a target kind provides. A new kind is one subclass of TargetKind, listed in `registry`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Path, Scope
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services

MAX_OUTPUT_MB = 10
"""Of an `http` target's reply, and of a command's stdout."""


@dataclass(slots=True)
class Reply:
    output: Json
    """In its stored form (`values.encode`)."""
    latency: float
    """Seconds that the call itself took, without queueing and back-off."""
    trace: dict[str, Json] = field(default_factory=dict)
    """Any of `messages` (the conversation), `tool_calls`, `calls` (exact exchanges) and `printed`."""
    usage: dict[str, Json] = field(default_factory=dict)
    """Any of `input_tokens`, `output_tokens` and `cost`. What is unknown is left out."""
    fingerprint: str | None = None
    """A digest of the user's code, as the worker saw it."""


class Caller(ABC):
    """A target that is ready to be called, many times at once."""

    reads: dict[str, Path]
    """All that it takes from a case, by parameter or placeholder."""
    fingerprint: str | None = None
    """A digest of the user's code as it was when the target opened; None where there is no code."""
    definitions: str | None = None
    """A digest of a Python function and of the project's definitions that it uses."""
    definition_files: Sequence[str] = ()
    """The files that hold the target's code, as paths from the project's root."""

    @abstractmethod
    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        """`inputs` holds the value of each of `reads`. Raises CallFailed or Missing."""


class TargetKind(Kind):
    inputs: ClassVar[dict[str, str] | None] = {}
    """Help for each input that it takes; None where the user's code decides."""
    input_help: ClassVar[str] = ""
    """The help text for every input, if `inputs` is None."""
    inputs_from_signature: ClassVar[bool] = False
    """True if the inputs are the parameters of the user's function, which default to the columns of the same names."""
    required_inputs: ClassVar[tuple[str, ...]] = ()
    calls_out: ClassVar[bool] = True
    """False where a trial costs nothing to repeat."""
    calls_model: ClassVar[bool] = False
    """True if the target calls a model itself. The kind then has the options `connection` and `model`."""
    needs_project_files: ClassVar[bool] = False
    """True if the target runs code from the project's folder, which a cluster's workers then need a copy of."""
    runs_unseen_code: ClassVar[bool] = True
    """False if none of the project's code can take part in a call without being in the target's fingerprint."""

    def check(self, target: Target) -> None:
        """Refuse a combination of options and inputs that can't work. It has no effects."""

    @abstractmethod
    async def open(self, target: Target, services: "Services") -> Caller:
        """Raises Refused where the target can't work. It makes no call."""
