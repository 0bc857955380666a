"""Opens and calls one target as the runner does, with settings written as users write them."""

import asyncio
import os
import textwrap
from contextlib import asynccontextmanager
from functools import partial

from evaltrail.domain.suite.model import Column, Suite, Target
from evaltrail.domain.suite.paths import Scope, bind_path
from evaltrail.domain.suite.templates import bind_template, map_texts
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.registry import open_target, target_kind

COLUMNS = (Column("a" * 26, "question"), Column("b" * 26, "data", "json"))


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))


def scope(output=None, **values):
    return Scope({column.id: column for column in COLUMNS}, {c.id: values.get(c.name) for c in COLUMNS}, output)


def services(root, *, connections=(), timeout=30, concurrency=10, environ=None):
    suite = Suite("suite", "suite", columns=COLUMNS, connections=tuple(connections))
    return Services(root, suite, timeout=timeout, concurrency=concurrency, environ={**os.environ, **(environ or {})})


class OpenTarget:
    def __init__(self, caller):
        self.caller = caller

    async def __call__(self, question=None, data=None):
        trial = scope(question=question, data=data)
        return await self.caller.call({name: path.read(trial) for name, path in self.caller.reads.items()}, trial)

    async def together(self, *questions):
        """Call the target on all the questions at once, and return each call's output or exception."""
        replies = await asyncio.gather(*map(self, questions), return_exceptions=True)
        return [reply if isinstance(reply, Exception) else reply.output for reply in replies]


@asynccontextmanager
async def opened(root, kind, options, inputs=None, **settings):
    for name, parameter in target_kind(kind).parameters().items():
        if name in options and (marked := parameter.template):
            bind = partial(bind_template, columns=COLUMNS, extra=marked.extra)
            options = options | {name: map_texts(options[name], bind)}
    inputs = {name: bind_path(path, COLUMNS) for name, path in (inputs or {}).items()}
    async with services(root, **settings) as run_services:
        yield OpenTarget(await open_target(Target("target", "bot", kind, options, inputs), run_services))


def function(root, source, inputs=None, *, options=None, **settings):
    """Write `source` to bot.py, and open its function `answer` as a target."""
    write(root, {"bot.py": source})
    return opened(root, "python", {"function": "bot.py:answer", **(options or {})}, inputs, **settings)
