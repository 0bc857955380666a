"""Makes a function of inline Python text, which may call a function of the worker's file as `fn`."""

from __future__ import annotations

import ast
import functools
import inspect
import json
import linecache
import math
import re
import textwrap
import threading
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from .function import Function
from .project import Project

_calls = threading.local()


class InlineFunction(Function):
    """Runs inline text with the named arguments. Without text, it calls `fn` with them in their order."""

    def __init__(self, text: str | None, fn: Any, names: Sequence[str], project: Project) -> None:
        """Compile the text. Raises SyntaxError."""
        self.source = ast.parse(f"def code({', '.join(names)}): pass")
        definition: Any = self.source.body[0]
        text = text or f"fn({', '.join(names)})"
        text = textwrap.dedent(text) if text.lstrip("\n")[0].isspace() else text
        definition.body = _statements(text) or definition.body
        filename = f"<code {len(linecache.cache)}>"
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)  # for tracebacks
        namespace: dict[str, Any] = {"__name__": "__code__", "json": json, "math": math, "re": re}
        if fn is not None:
            namespace["fn"] = fn if inspect.isclass(fn) else _awaiting(fn)
        exec(compile(ast.fix_missing_locations(self.source), filename, "exec", dont_inherit=True), namespace)
        super().__init__(namespace["code"], project)

    def call(self, id: int, arguments: dict[str, Any], scoring: bool, wait: Callable[[Any], Any]) -> list[Any]:
        _calls.wait = wait
        return super().call(id, arguments, scoring, wait)


def _statements(text: str) -> list[ast.stmt]:
    """Parse text as the body of a function. If it is one expression, the body returns that."""
    for candidate in (text, re.sub(r";\s*(#.*\s*)?\Z", "", text)):
        with suppress(SyntaxError):
            ast.parse(f"[{candidate}\n]")  # Otherwise text such as `a) or (b` would pass for an expression.
            expression = ast.parse(f"({candidate}\n)", mode="eval").body
            if not (isinstance(expression, ast.Tuple) and not expression.elts):  # The text is only a comment.
                return [ast.copy_location(ast.Return(expression), expression)]
    return ast.parse(text, "code").body


def _awaiting(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function so that its caller gets the result of an async call, since a coroutine would count as true."""

    async def result_of(pending: Awaitable[Any]) -> Any:
        return await pending

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        value = function(*arguments, **named)
        return _calls.wait(result_of(value)) if isinstance(value, Awaitable) else value

    return call
