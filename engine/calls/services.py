"""The worker pools and model clients of one run, which are closed when the run ends."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.templates import texts_in
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.secrets import escaped_forms, secret_replacer
from evaltrail.engine.calls.models.endpoint import DEFAULT_KEY, VARIABLE, find_endpoint
from evaltrail.engine.calls.shared_retries import SharedRetries
from evaltrail.engine.calls.workers.pool import WorkerPool
from evaltrail.engine.calls.workers.process import WorkerSettings
from evaltrail.engine.calls.workers.signature import check_file, find_interpreter

if TYPE_CHECKING:
    from evaltrail.engine.calls.models.client import ModelClient

_SHORTEST_SECRET = 6
"""Secrets shorter than this are not masked, as masking a port or a placeholder like `none` would garble outputs."""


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

    def __post_init__(self) -> None:
        self.retries = SharedRetries(self.environ, can_abort=self.can_abort, earlier_errors=self.earlier_errors)
        self._secrets = _secrets(self.suite, self.environ)
        self._replace_secrets = secret_replacer(self._secrets)
        self._pools: dict[tuple[str, str | None, bool], WorkerPool] = {}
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
        if not self._secrets:
            return value
        if isinstance(value, str):
            return self._replace_secrets(value)
        if isinstance(value, dict):
            return {self.scrub(key): self.scrub(item) for key, item in value.items()}
        return [self.scrub(item) for item in value] if isinstance(value, list) else value

    async def pool(self, function: str, python: str | None, *, isolated: bool = False) -> WorkerPool:
        """Return a function's worker pool, starting it on first use. Raises Refused if the import fails."""
        key = function, python, isolated
        if key not in self._pools:
            check_file(self.root, function)
            interpreter = find_interpreter(self.root, python, self.environ)
            settings = WorkerSettings(function, interpreter, self.root, self.environ, self.timeout)
            self._pools[key] = WorkerPool(settings, self.scrub, concurrency=self.concurrency, isolated=isolated)
            self.at_end(self._pools[key].close)
        await self._pools[key].open()
        return self._pools[key]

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


def _secrets(suite: Suite, environ: Mapping[str, str]) -> dict[str, str]:
    """Map each secret's value, and its JSON-escaped and URL-escaped forms, to its environment variable's name."""
    settings = [[target.options for target in suite.targets], [each.base_url for each in suite.connections]]
    names = [name for text in texts_in(settings) for name in VARIABLE.findall(text)]
    names += [DEFAULT_KEY, *(each.api_key_env for each in suite.connections if each.api_key_env)]
    secrets: dict[str, str] = {}
    for name in names:
        if len(value := environ.get(name, "").strip()) >= _SHORTEST_SECRET:
            secrets |= dict.fromkeys(escaped_forms(value), name)
    return secrets
