import pytest

from evaltrail.domain.suite.model import Connection
from support.targets import opened

PRICES = {"small": {"input": 2.0, "output": 10.0, "cached_input": 0.5}}


@pytest.fixture
def ask(tmp_path, server):
    """Return a function that calls a chat target once, and returns its reply. The server follows `script`."""

    async def ask(*script, question="q", history=None, options=None, environ=None, **connection):
        server.script = list(script)
        options = {"connection": "c", "model": "small", "prompt": "{question}"} | (options or {})
        connections = [Connection("id", "c", **{"base_url": server.url, "prices": PRICES} | connection)]
        inputs = {"history": "case.data"}
        async with opened(tmp_path, "chat", options, inputs, connections=connections, environ=environ) as call:
            return await call(question, history)

    return ask
