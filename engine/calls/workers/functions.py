"""A user's function as targets and evaluators call it, and the form of it that runs in worker processes."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.values.typed import Value, encode, files_in, map_files
from evaltrail.engine.calls.workers.pool import FunctionResult, Send, T, WorkerPool
from evaltrail.engine.calls.workers.process import Request, WorkerLost
from evaltrail.engine.calls.workers.runtime.arguments import decode_arguments
from evaltrail.engine.calls.workers.signature import Signature
from evaltrail.engine.project.file_values import checked_path

_FIELD = "options.function"
SessionCall: TypeAlias = Callable[[dict[str, Value]], Awaitable[FunctionResult]]
"""Calls a user's function with these arguments. Raises CallFailed."""


async def _encode(root: Path, arguments: dict[str, Value]) -> Json:
    """Encode a function's arguments, with each file replaced by its path. Raises CallFailed if a file has changed."""
    if files_in(arguments):
        try:
            arguments = dict(await asyncio.to_thread(map_files, arguments, partial(checked_path, root)))
        except Refused as error:
            raise CallFailed(str(error)) from None
    return {name: encode(value) for name, value in arguments.items()}


async def copied_arguments(root: Path, arguments: dict[str, Value]) -> dict[str, Any]:
    """Return what a function would get in a worker, as copies that it may change. Raises CallFailed."""
    return dict(decode_arguments(dumps(await _encode(root, arguments))))


class FunctionPool(ABC):
    """A user's function that is ready to be called, in worker processes or in the process of `evaluate`."""

    signature: Signature
    fingerprint: str
    definitions: str | None
    """A digest of the user's function and of the project code that it uses."""
    definition_files: list[str]
    """The files of the project code that the function uses, relative to the root. The function's own comes first."""

    @abstractmethod
    async def call(self, arguments: dict[str, Value], *, scoring: bool = False) -> FunctionResult:
        """Call the function, as an evaluator if `scoring` is True. Raises CallFailed."""

    @abstractmethod
    async def in_session(self, converse: Callable[[SessionCall], Awaitable[T]]) -> T:
        """Run `converse`, whose calls all reach one process and one thread. It restarts if others lose that process."""


class WorkerFunction(FunctionPool):
    def __init__(self, function: str, workers: WorkerPool) -> None:
        self._function, self._workers = function, workers
        self._place, _, self._name = function.rpartition(":")

    async def open(self) -> Self:
        """Have a worker import the file and describe the function. Raises Refused if it can't be called."""
        try:
            found, _, _, self.fingerprint = await self._workers.describe(self._name)
        except WorkerLost as lost:
            raise Refused(f"{self._function} {lost}.", lost.hint, field=_FIELD) from None
        if "lacks" in found:
            raise unknown(f"function in {self._place}", found["lacks"], found["has"], field=_FIELD)
        self.signature = Signature(self._function, found["required"], found["takes_any"], found["hides_parameters"])
        self.definitions, self.definition_files = found["definitions"], found["definition_files"]
        return self

    async def call(self, arguments: dict[str, Value], *, scoring: bool = False) -> FunctionResult:
        return await self._call(self._workers.call, arguments, scoring=scoring)

    async def in_session(self, converse: Callable[[SessionCall], Awaitable[T]]) -> T:
        return await self._workers.in_session(lambda send: converse(partial(self._call, send)))

    async def _call(self, send: Send, arguments: dict[str, Value], *, scoring: bool = False) -> FunctionResult:
        try:
            return await send(Request(self._name, await _encode(self._workers.root, arguments), scoring))
        except Refused as error:
            raise CallFailed(str(error)) from None
        except WorkerLost as lost:
            raise lost.as_failure(self._function) from None
