"""Opens and calls the code of evaluators and transforms."""

from collections.abc import Awaitable, Callable, Generator
from typing import TypeVar

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.scoring.requests import CallCode, CallFailed
from evaltrail.domain.scoring.transforms import Transform
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, decode
from evaltrail.engine.calls.code_digests import CodeDigests
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.workers.code import OpenCode
from evaltrail.engine.calls.workers.pool import FunctionResult

ARGUMENTS = ("output", "context")
R = TypeVar("R")
T = TypeVar("T")


async def open_code(call: CallCode, services: Services) -> OpenCode:
    """Load an evaluator's code or a transform's step. Raises Refused if it can't be called."""
    return await services.code(call.code, ARGUMENTS, interpreter=call.interpreter)


async def open_transform(transform: Transform, services: Services) -> CodeDigests:
    digests = CodeDigests()
    for call in transform.calls:
        with within("Its transform", "transform"):
            digests = digests.joined(await open_code(call, services))
    return digests


async def call_code(services: Services, request: CallCode, calls: list[Json]) -> Value:
    """Return the code's result, and add the call to `calls` if it printed or failed. Raises CallFailed."""
    try:
        code = await open_code(request, services)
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


async def send_answers(conversation: Generator[R, Value, T], answer: Callable[[R], Awaitable[Value]]) -> T:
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
