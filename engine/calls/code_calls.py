"""Opens and calls the code of evaluators and transforms, and joins the digests of several pieces of code."""

from collections.abc import Awaitable, Callable, Generator, Sequence
from typing import NamedTuple, TypeVar

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.results.fingerprints import combined_fingerprint
from evaltrail.domain.scoring.requests import CallCode, CallFailed
from evaltrail.domain.scoring.transforms import Transform
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, decode
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.workers.pool import FunctionResult

ARGUMENTS = ("output", "context")
R = TypeVar("R")
T = TypeVar("T")


class CodeDigests(NamedTuple):
    """What identifies the code of a target or an evaluator. The fields mean what those of a `Caller` do."""

    fingerprint: str | None = None
    definitions: str | None = None
    files: Sequence[str] = ()

    def joined(self, other: "CodeDigests") -> "CodeDigests":
        if not (self.fingerprint and other.fingerprint):
            return self if self.fingerprint else other
        definitions = (self.definitions or self.fingerprint, other.definitions or other.fingerprint)
        return CodeDigests(
            combined_fingerprint(self.fingerprint, other.fingerprint),
            combined_fingerprint(*definitions) if self.definitions or other.definitions else None,
            list(dict.fromkeys([*self.files, *other.files])),
        )


async def open_code(call: CallCode, services: Services) -> CodeDigests:
    """Load an evaluator's code or a transform's step. Raises Refused if it can't be called."""
    opened = await services.code(call.code, ARGUMENTS, interpreter=call.interpreter)
    return CodeDigests(opened.fingerprint, opened.definitions, opened.files)


async def open_transform(transform: Transform, services: Services) -> CodeDigests:
    digests = CodeDigests()
    for call in transform.calls:
        with within("Its transform", "transform"):
            digests = digests.joined(await open_code(call, services))
    return digests


async def call_code(services: Services, request: CallCode, calls: list[Json]) -> Value:
    """Return the code's result, and add the call to `calls` if it printed or failed. Raises CallFailed."""
    try:
        code = await services.code(request.code, ARGUMENTS, interpreter=request.interpreter)
    except Refused as error:
        raise CallFailed(str(error)) from None
    name = request.code.function or request.code.language
    return await recorded_call(name, code.call(*request.arguments, scoring=request.scoring), calls)


async def recorded_call(function: str, call: Awaitable[FunctionResult], calls: list[Json]) -> Value:
    try:
        returned = await call
    except CallFailed as failure:
        calls.append({"function": function, "error": str(failure), **failure.trace})
        raise
    if returned.trace:
        calls.append({"function": function, **returned.trace})
    return decode(returned.value)


async def answering(conversation: Generator[R, Value, T], answer: Callable[[R], Awaitable[Value]]) -> T:
    """Send a generator the answer to each request that it yields, or the CallFailed, and return its result."""
    try:
        request = next(conversation)
        while True:
            try:
                value = await answer(request)
            except CallFailed as failure:
                request = conversation.throw(failure)
            else:
                request = conversation.send(value)
    except StopIteration as end:
        result: T = end.value
        return result
