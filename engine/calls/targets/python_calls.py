"""Makes the calls of a `python` target."""

from collections.abc import Awaitable, Callable

from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.paths import Path, Scope
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.spans.traces import Traced, read_spans
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.workers.functions import FunctionPool, SessionCall


class FunctionCaller(Caller):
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
            lambda call: talk(FunctionCaller(self._pool, self.reads, self._services, call))
        )

    def _read_spans(self, trace: dict[str, Json]) -> Traced:
        if "spans" not in trace:
            return Traced(trace, {})
        incomplete, lacks_others = trace.pop("spans_note", None), trace.pop("other_spans_note", None)
        traced = read_spans(trace.pop("spans"), self._services, incomplete=incomplete, lacks_others=lacks_others)
        return Traced(trace | traced.trace, traced.usage)
