"""Applies a target's `transform` to each of its outputs, before the output is stored."""

from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import replace
from functools import partial

from evaltrail.domain.errors import Refused
from evaltrail.domain.results.spending import reported_usage
from evaltrail.domain.scoring.code import interpreters
from evaltrail.domain.scoring.kinds import option_values
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.scoring.transforms import Transform, read_steps
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Path, Scope
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, decode, encode
from evaltrail.engine.calls.code_digests import CodeDigests
from evaltrail.engine.calls.code_requests import call_code, open_transform, send_answers
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply, TargetKind

_CASE = Path("case")


async def with_transform(target: Target, kind: type[TargetKind], caller: Caller, services: Services) -> Caller:
    """Wrap an opened target so that its outputs are transformed. Raises Refused if a step can't be loaded."""
    transform = Transform(read_steps(target.transform), interpreters(kind, option_values(target.options)))
    return _TransformedCaller(kind, caller, transform, await open_transform(transform, services), services)


class _TransformedCaller(Caller):
    def __init__(
        self, kind: type[TargetKind], caller: Caller, transform: Transform, code: CodeDigests, services: Services
    ) -> None:
        self._kind, self._caller, self._transform, self._code, self._services = kind, caller, transform, code, services
        reads_case = any(call.code.reads_context for call in transform.calls)
        self.reads = caller.reads | ({str(_CASE): _CASE} if reads_case and _CASE not in caller.reads.values() else {})
        self.fingerprint, self.definitions, self.definition_files = CodeDigests.of(caller).joined(code)
        self.hides_parameters = caller.hides_parameters
        self.reusable = caller.reusable
        self.max_steps = caller.max_steps

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        reply = await self._caller.call({name: inputs[name] for name in self._caller.reads}, scope)
        usage = reply.usage
        if not usage and self._kind.calls_out and not self._kind.calls_model:
            usage = reported_usage(reply.output)  # The transform may drop the part that reports it.
        seen = replace(scope, trace={**reply.trace, **usage, "latency": reply.latency})
        trace = reply.trace | {"original_output": reply.output}
        try:
            output = encode(await self._apply(reply, seen, trace))
        except (CallFailed, Refused) as error:
            raise CallFailed(str(error), trace, usage) from None
        return replace(
            reply,
            output=output,
            output_text=None,
            trace=trace,
            usage=usage,
            fingerprint=CodeDigests(reply.fingerprint).joined(self._code).fingerprint,
            form="text" if reply.form == "frames" and self._transform.calls else reply.form,
        )

    async def _apply(self, reply: Reply, scope: Scope, trace: dict[str, Json]) -> Value:
        """Return the transformed output, and add to `trace` what the steps print and the traceback of an error."""
        steps, calls = self._transform.apply(decode(reply.output), scope, reply.output_text), list[Json]()
        try:
            return await send_answers(steps, partial(call_code, self._services, calls=calls))
        finally:
            for name in ("printed", "traceback"):
                if text := "".join(call.get(name, "") for call in calls):
                    trace[name] = trace.get(name, "") + text

    async def in_session(self, converse: Callable[[Caller], Awaitable[Reply]]) -> Reply:
        def transformed(caller: Caller) -> Caller:
            wrapper = copy(self)
            wrapper._caller = caller
            return wrapper

        return await self._caller.in_session(lambda caller: converse(transformed(caller)))
