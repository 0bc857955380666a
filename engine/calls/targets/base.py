"""The base classes of targets. A new kind is one subclass of TargetKind, listed in `registry`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path as FilePath
from typing import TYPE_CHECKING, ClassVar

from evaltrail.domain.events.runs import ReplyForm
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Path, Scope
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services


@dataclass(slots=True)
class Reply:
    output: Json
    """The target's output, in the form that the log stores (`values.encode`). The pipeline masks its secrets."""
    latency: float
    """Seconds that the call itself took, without queueing and back-off."""
    trace: dict[str, Json] = field(default_factory=dict)
    """The call's details: any of `messages`, `tool_calls`, `calls` (each request and response) and `printed`."""
    usage: dict[str, Json] = field(default_factory=dict)
    """The call's `input_tokens`, `output_tokens` and `cost`. Unknown figures are omitted."""
    fingerprint: str | None = None
    """A digest of the user's code that made this output."""
    form: ReplyForm | None = None
    """What the service replied with. Only a kind with `has_reply_forms` sets it."""
    output_text: str | None = None
    """The reply as it was sent, if it was plain text that parsing changed, as with `42.50` or `true`."""
    secrets: dict[str, str] | None = None
    """The secrets in the output and the trace, by name, if another machine made the call and only it knows them."""


class Caller(ABC):
    """A target that is ready to be called. Its calls may run concurrently."""

    reads: dict[str, Path]
    """Maps each of the target's inputs and template placeholders to the path that it reads from a case."""
    fingerprint: str | None = None
    """A digest of the target's code files, taken when the target was opened. None if it has no such files."""
    definitions: str | None = None
    """A digest of a `python` target's function and of the project code that it uses. None for other kinds."""
    definition_files: Sequence[str] = ()
    """The files that hold the target's code, relative to the project's root."""
    hides_parameters: bool = False
    """True for a `python` target whose function has *args or **kwargs."""
    reusable: bool = True
    """False if the target depends on something that its fingerprint doesn't cover, so that no output is reused."""
    max_steps: int = 1
    """The most requests to a model that one call makes, apart from retries."""

    @abstractmethod
    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        """Call the target for one trial. `inputs` has a value for each of `reads`.

        Raise CallFailed or Missing to make the trial an error, or AbortRun to end the run. Any unexpected exception
        also becomes the trial's error.
        """

    async def in_session(self, converse: Callable[[Caller], Awaitable[Reply]]) -> Reply:
        """Run `converse`, which holds one whole conversation with the caller that it is given.

        A target that has several processes gives it a caller whose calls all reach one of them. If that process is
        lost through no fault of this conversation, `converse` is run again from the start.
        """
        return await converse(self)


@dataclass(frozen=True)
class TargetContext:
    """What the `setup` method of a plug-in's target kind is told about a run."""

    root: FilePath
    """The project's folder, which need not be the working directory."""
    environ: Mapping[str, str] = field(repr=False)
    """The environment variables, with those of the project's `.env` file."""


class TargetKind(Kind):
    """The base of target kinds, whose fields are their options.

    A plug-in's kind defines `call`, which takes the inputs by name and returns the output. It may also define
    `setup(context)` and `teardown()`. Each can be sync or async. A built-in kind defines `open` instead.
    """

    inputs: ClassVar[dict[str, str] | None] = {}
    """The help text of each input that the kind takes, or None if the user's code decides the inputs."""
    input_help: ClassVar[str] = ""
    """The help text shared by all inputs of a kind whose input names are decided by the user's code."""
    inputs_from_signature: ClassVar[bool] = False
    """True if the inputs are the parameters of the user's function, which default to the columns of the same names."""
    required_inputs: ClassVar[tuple[str, ...]] = ()
    calls_out: ClassVar[bool] = True
    """True if the target calls a model, service, program or function. If False, repeating a trial costs nothing."""
    times_itself: ClassVar[bool] = False
    """True if the latency is measured in another process, so that work on the run's event loop can't enter it."""
    calls_model: ClassVar[bool] = False
    """True if the target calls a model itself. The kind then has the options `connection` and `model`."""
    needs_project_files: ClassVar[bool] = False
    """True if the target runs code from the project's folder, which a cluster's workers then need a copy of."""
    runs_unseen_code: ClassVar[bool] = True
    """True if a call may run project code that the target's fingerprint doesn't cover."""
    has_reply_forms: ClassVar[bool] = False
    """True if a reply may be a web page or a stream's frames in place of an answer, and so records its `form`."""

    @classmethod
    def runs_project_code(cls, options: Mapping[str, Json]) -> bool:
        """True if a target with these options runs code from the project's folder."""
        return cls.needs_project_files

    @classmethod
    def rare_options(cls) -> set[str]:
        """Return the options that few targets use, which a form shows only if they are set or asked for."""
        return set()

    def check(self, target: Target) -> None:
        """Raise Refused if the options and inputs can't work together. This must have no side effects."""

    async def open(self, target: Target, services: Services) -> Caller:
        """Prepare the target for a run, without calling it. Raises Refused if it can't work."""
        raise NotImplementedError
