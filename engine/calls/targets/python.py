"""The `python` target, which calls a user's function in a worker process."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from pydantic import Field

from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import TURN, TURN_FIELDS, Path, Scope, parse_path
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.spans.traces import Traced, read_spans
from evaltrail.engine.calls.targets.base import Caller, Reply, TargetKind
from evaltrail.engine.calls.workers.functions import FunctionPool, SessionCall
from evaltrail.engine.calls.workers.signature import function_location


class Python(TargetKind):
    """Calls your function, sync or async, in a process of its own. The output is what it returns."""

    kind = "python"
    needs_project_files = True
    times_itself = True
    path_options: ClassVar = {"function": "function", "python": "program"}
    inputs: ClassVar[dict[str, str] | None] = None
    input_help = "A parameter of the function. Left empty, it takes the column of its name."
    inputs_from_signature = True
    runs_unseen_code = False

    function: str = Field(description="The function, as file.py:name or module:name.")
    python: str | None = Field(None, description="The interpreter. Default: the project's .venv, else evaltrail's.")
    isolated: bool = Field(
        default=False, description="Give each call or conversation a new process, and never repeat one after a crash."
    )
    spans: bool = Field(default=False, description="Record each call's OpenTelemetry spans.")

    def check(self, target: Target) -> None:
        function_location(self.function)

    async def open(self, target: Target, services: Services) -> Caller:
        pool = await services.pool(self.function, self.python, isolated=self.isolated, spans=self.spans)
        mapped = {name: parse_path(path) for name, path in target.inputs.items()}
        if target.conversation:
            mapped = {
                name: Path(TURN, None, (name,)) for name in TURN_FIELDS if name in pool.signature.required
            } | mapped
        return _FunctionCaller(pool, mapped | pool.signature.implied_inputs(mapped, services.suite.columns), services)


class _FunctionCaller(Caller):
    def __init__(
        self, pool: FunctionPool, reads: dict[str, Path], services: Services, call: SessionCall | None = None
    ) -> None:
        self._pool = pool
        self._services = services
        self._call = call or pool.call
        self.reads = reads
        self.fingerprint = pool.fingerprint
        self.definitions = pool.definitions
        self.definition_files = pool.definition_files
        self.hides_parameters = pool.signature.hides_parameters

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        try:
            value, seconds, trace, fingerprint = await self._call(inputs)
        except CallFailed as failure:
            failure.trace, failure.usage = self._read_spans(failure.trace)
            raise
        return Reply(value, seconds, *self._read_spans(trace), fingerprint=fingerprint)

    async def in_session(self, talk: Callable[[Caller], Awaitable[Reply]]) -> Reply:
        return await self._pool.in_session(
            lambda call: talk(_FunctionCaller(self._pool, self.reads, self._services, call))
        )

    def _read_spans(self, trace: dict[str, Json]) -> Traced:
        if "spans" not in trace:
            return Traced(trace, {})
        incomplete, lacks_others = trace.pop("spans_note", None), trace.pop("other_spans_note", None)
        traced = read_spans(trace.pop("spans"), self._services, incomplete=incomplete, lacks_others=lacks_others)
        return Traced(trace | traced.trace, traced.usage)
