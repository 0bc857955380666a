"""What one run borrows from the world: worker processes and model clients. None of it outlives the run."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import quote

from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.templates import texts_in
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.models.endpoint import DEFAULT_KEY, VARIABLE, find_endpoint
from evaltrail.engine.calls.workers.pool import Pool
from evaltrail.engine.calls.workers.process import Launch
from evaltrail.engine.calls.workers.signature import check_file, find_interpreter

if TYPE_CHECKING:
    from evaltrail.engine.calls.models.client import ModelClient

_SHORTEST_SECRET = 6
"""Anything shorter is a port or a placeholder such as `none`, and replacing it would garble outputs."""


class Services:
    def __init__(
        self,
        root: Path,
        suite: Suite,
        *,
        timeout: float,
        concurrency: int,
        environ: Mapping[str, str],
        can_abort: bool = True,
    ) -> None:
        self.root = root.absolute()
        self.suite = suite
        self.timeout = timeout
        self.concurrency = concurrency
        self.environ = environ
        self.can_abort = can_abort
        """True if a fault that every call would meet raises AbortRun. Outside a run it is False, for CallFailed."""
        self._secrets = _secrets(suite, environ)
        self._secret = re.compile("|".join(map(re.escape, sorted(self._secrets, key=len, reverse=True))))
        self._pools: dict[tuple[str, str | None, bool], Pool] = {}
        self._clients: dict[str | None, ModelClient] = {}
        self._opened = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._opened.aclose()

    def at_end(self, close: Callable[[], Awaitable[object]]) -> None:
        self._opened.push_async_callback(close)

    def scrub(self, value: Json) -> Json:
        """The same JSON, with `[$NAME]` wherever the value of a secret variable stood."""
        if not self._secrets:
            return value
        if isinstance(value, str):
            return self._secret.sub(lambda found: f"[${self._secrets[found[0]]}]", value)
        if isinstance(value, dict):
            return {self.scrub(key): self.scrub(item) for key, item in value.items()}
        return [self.scrub(item) for item in value] if isinstance(value, list) else value

    async def pool(self, function: str, python: str | None, *, isolated: bool = False) -> Pool:
        """The workers of a function, which has been imported. Raises Refused where it can't be."""
        key = function, python, isolated
        if key not in self._pools:
            check_file(self.root, function)
            interpreter = find_interpreter(self.root, python, self.environ)
            launch = Launch(function, interpreter, self.root, self.environ, self.timeout)
            self._pools[key] = Pool(launch, self.scrub, concurrency=self.concurrency, isolated=isolated)
            self._opened.push_async_callback(self._pools[key].close)
        if not self._pools[key].opened:
            await self._pools[key].open()
        return self._pools[key]

    def client(self, connection: str | None) -> "ModelClient":
        """The client of a connection, by name; None stands for OpenAI's usual variables. Raises Refused."""
        if connection not in self._clients:
            endpoint = find_endpoint(self.suite, connection, self.environ)
            from evaltrail.engine.calls.models.client import ModelClient

            self._clients[connection] = ModelClient(
                endpoint, self.timeout, self.scrub, self.root, can_abort=self.can_abort
            )
            self._opened.push_async_callback(self._clients[connection].close)
        return self._clients[connection]


def _secrets(suite: Suite, environ: Mapping[str, str]) -> dict[str, str]:
    """The name of each secret variable, by each way in which its value may be spelled."""
    settings = [[target.options for target in suite.targets], [each.base_url for each in suite.connections]]
    names = [name for text in texts_in(settings) for name in VARIABLE.findall(text)]
    names += [DEFAULT_KEY, *(each.api_key_env for each in suite.connections if each.api_key_env)]
    secrets: dict[str, str] = {}
    for name in names:
        if len(value := environ.get(name, "").strip()) >= _SHORTEST_SECRET:
            escaped = json.dumps(value)[1:-1]
            in_url = quote(value, safe="", errors="replace")
            secrets |= dict.fromkeys([value, escaped, escaped.replace("/", "\\/"), in_url], name)
    return secrets
