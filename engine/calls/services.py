"""The worker pools and model clients of one run, which are closed when the run ends."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.code import Code, Language, split_function
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.templates import texts_in
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.secrets import Secrets, secret_parts
from evaltrail.engine.calls.models.endpoint import DEFAULT_KEY, VARIABLE, find_endpoint
from evaltrail.engine.calls.shared_retries import SharedRetries
from evaltrail.engine.calls.workers.code import OpenCode, find_node
from evaltrail.engine.calls.workers.functions import FunctionPool, WorkerFunction
from evaltrail.engine.calls.workers.pool import WorkerPool
from evaltrail.engine.calls.workers.process import WorkerSettings
from evaltrail.engine.calls.workers.signature import (
    NeedsCaller,
    check_file,
    find_interpreter,
    function_location,
    is_callers,
)
from evaltrail.engine.project.variables import secret_values

if TYPE_CHECKING:
    from evaltrail.engine.calls.callables.host import Host
    from evaltrail.engine.calls.models.client import ModelClient


Role = Literal["target", "user", "evaluator"]


class _PoolKey(NamedTuple):
    code: str
    """A function, or the file whose evaluators share the pool. It is empty for inline Python and for JavaScript."""
    interpreter: str | None
    isolated: bool
    spans: bool
    role: Role
    language: Language = "python"


@dataclass(eq=False, repr=False)
class Services:
    root: Path
    suite: Suite
    _: KW_ONLY
    timeout: float
    concurrency: int
    environ: Mapping[str, str]
    can_abort: bool = True
    """True if a fault that would fail every call, such as a bad key, raises AbortRun rather than CallFailed."""
    earlier_errors: int = 0
    """How many calls failed before the run was resumed, if it is retrying errors."""
    host: "Host | None" = None
    """The callables of the `evaluate` that began the run, if one did."""

    def __post_init__(self) -> None:
        self.retries = SharedRetries(self.environ, can_abort=self.can_abort, earlier_errors=self.earlier_errors)
        self.used_variables = _used_variables(self.suite)
        self.secrets = Secrets(secret_values(self.environ, self.used_variables))
        # Only the parts of this URL are secret, as no suite names the variable.
        self.secrets.add(dict(secret_parts("OPENAI_BASE_URL", self.environ.get("OPENAI_BASE_URL", ""))))
        self.warnings: dict[tuple[str, str], str] = {}
        """Sentences that the run's results should carry, by target name and topic."""
        self._functions: dict[_PoolKey, FunctionPool] = {}
        self._codes: dict[tuple[_PoolKey, Code, tuple[str, ...]], OpenCode] = {}
        self._opened_code: set[tuple[Code, str | None]] = set()
        self._pools: dict[_PoolKey, WorkerPool] = {}
        self._opening: defaultdict[_PoolKey, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._callables: dict[tuple[str, bool], FunctionPool] = {}
        self._clients: dict[str | None, ModelClient] = {}
        self._cleanups = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanups.aclose()

    def at_end(self, close: Callable[[], Awaitable[object]]) -> None:
        self._cleanups.push_async_callback(close)

    def scrub(self, value: Json) -> Json:
        """Return the JSON with the value of each secret variable replaced by `[$NAME]`."""
        return self.secrets.mask(value)

    async def pool(
        self, function: str, python: str | None, *, isolated: bool = False, spans: bool = False, role: Role = "target"
    ) -> FunctionPool:
        """Return a function that is ready to be called, importing it on first use. Raises Refused if that fails.

        The evaluators of one file share their workers. A target's are its own, so that no other code adds to its
        latency. So are a simulated user's, since a conversation holds the target's worker while it calls the user.
        """
        if is_callers(function):
            return self._callable(function, in_worker=bool(python) or isolated, spans=spans)
        if (key := _PoolKey(function, python, isolated, spans, role)) not in self._functions:
            check_file(self.root, function_location(function))
            shared = key._replace(code=function_location(function)) if role == "evaluator" else key
            async with self._opening[shared]:
                if key not in self._functions:
                    self._functions[key] = await self._open_function(function, shared)
        return self._functions[key]

    async def code(
        self, code: Code, names: Sequence[str], *, interpreter: str | None = None, role: Role = "evaluator"
    ) -> OpenCode:
        """Return code that is ready to be called with the named arguments. Raises Refused if it can't be loaded.

        For each role, all JavaScript shares its workers, and so does all inline Python. A Python function has those
        of its file. `interpreter` is the user's choice of Python or of Node.js.
        """
        place = split_function(code.function)[1] if code.function else ""
        shared = _PoolKey(place if code.language == "python" else "", interpreter, False, False, role, code.language)
        if (key := (shared, code, tuple(names))) not in self._codes:
            if place:
                check_file(self.root, place, code.language_name)
            async with self._opening[shared]:
                if key not in self._codes:
                    workers = self._pools.get(shared) or self._new_workers(shared, shared.code, code.label)
                    self._codes[key] = await OpenCode(code, tuple(names), workers).described()
                    self._opened_code.add((code, interpreter))
        return self._codes[key]

    def has_opened(self, code: Code, interpreter: str | None) -> bool:
        return (code, interpreter) in self._opened_code

    async def _open_function(self, function: str, key: _PoolKey) -> FunctionPool:
        workers = self._workers(key, function)
        try:
            return await WorkerFunction(function, workers).open()
        except Refused:
            # Imports that build a file, such as an index, may clash. If another process could import it, try again.
            others = [each for each in self._pools.values() if each.place == workers.place and each is not workers]
            if not (workers.import_failure and any([await each.imports() for each in others])):
                raise
        del self._pools[key]
        return await WorkerFunction(function, self._workers(key, function)).open()

    def _workers(self, key: _PoolKey, function: str) -> WorkerPool:
        """Return a pool that has made no call, since calls could change the digest of a function's definitions."""
        if key not in self._pools or self._pools[key].has_been_called:
            return self._new_workers(key, function_location(function), function)
        return self._pools[key]

    def _new_workers(self, key: _PoolKey, place: str, function: str) -> WorkerPool:
        find = find_interpreter if key.language == "python" else find_node
        program = find(self.root, key.interpreter, self.environ)
        warn = partial(self._warn_of_stray_spans, function)
        self._pools[key] = WorkerPool(
            WorkerSettings(place, program, self.root, self.environ, self.timeout, key.spans, warn, key.language),
            self.scrub,
            partial(self._warn_of_restart, key),
            concurrency=self.concurrency,
            isolated=key.isolated,
        )
        self.at_end(self._pools[key].close)
        return self._pools[key]

    def _callable(self, function: str, *, in_worker: bool, spans: bool) -> FunctionPool:
        if not self.host or function not in self.host.callables:
            raise NeedsCaller
        if in_worker:
            message = "A callable runs in the process that calls evaluate(), so it takes no `python` or `isolated`."
            raise Refused(message, "Name a function in a file instead, such as bot.py:answer.", field="options")
        if (function, spans) not in self._callables:
            from evaltrail.engine.calls.callables.pool import CallablePool

            pool = CallablePool(
                self.host,
                function,
                self.root,
                timeout=self.timeout,
                concurrency=self.concurrency,
                spans=spans,
                on_stray_span=partial(self._warn_of_stray_spans, "A callable"),
            )
            self._callables[function, spans] = pool
            self.at_end(pool.close)
        return self._callables[function, spans]

    def _warn_of_restart(self, key: _PoolKey) -> None:
        # One evaluator's crash also resets the others in its file, whose own results show nothing of it.
        if key.role == "evaluator" and not key.code:
            code = "inline Python" if key.language == "python" else "JavaScript"
            self.warnings[code, "restart"] = (
                f"The process that runs {code} crashed or hung, and was replaced. "
                "If some of that code keeps state between calls, its later results may be wrong."
            )
        elif key.role == "evaluator":
            self.warnings[key.code, "restart"] = (
                f"The process of the evaluators in {key.code} crashed or hung, and was replaced. "
                "If one of them keeps state between calls, its later scores may be wrong."
            )

    def _warn_of_stray_spans(self, function: str) -> None:
        self.warnings[function, "stray spans"] = (
            f"{function} started spans that no trial has, after its call had ended or outside the call's context. "
            "A tool that ran there was not seen. Have the function wait for the work that it starts."
        )

    def client(self, connection: str | None) -> "ModelClient":
        """Return a connection's model client. None means the endpoint in the OPENAI_* variables. Raises Refused."""
        if connection not in self._clients:
            endpoint = find_endpoint(self.suite, connection, self.environ)
            from evaltrail.engine.calls.models.client import ModelClient  # openai is slow to import
            from evaltrail.engine.calls.models.network import find_route

            route = find_route(endpoint.base_url, self.environ, self.root)
            client = ModelClient(endpoint, route, self.timeout, self.scrub, self.root, retries=self.retries)
            self._clients[connection] = client
            self.at_end(client.close)
        return self._clients[connection]


def _used_variables(suite: Suite) -> list[str]:
    """Return the names of the environment variables that a suite's targets and connections read."""
    settings = [[each.base_url, each.headers, each.params] for each in suite.connections]
    settings += [[target.options] for target in suite.targets]
    names = [name for text in texts_in(settings) for name in VARIABLE.findall(text)]
    return [*(each.api_key_env for each in suite.connections if each.api_key_env), DEFAULT_KEY, *names]
