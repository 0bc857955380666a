"""Runs the user's code that helps to make a prompt: the `values` steps, the prompt function and the Jinja filters."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Self, TypeVar

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.scoring.code import Code, context_vars
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Path, Scope
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.typed import Value, decode, plain, quoted
from evaltrail.engine.calls.code_digests import CodeDigests
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.prompts.message_lists import is_message_list
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.prompts.templates import TemplateValues
from evaltrail.engine.calls.workers.code import OpenCode, as_data
from evaltrail.engine.calls.workers.functions import FunctionPool
from evaltrail.engine.calls.workers.pool import FunctionResult
from evaltrail.engine.calls.workers.signature import Signature

T = TypeVar("T")
_CONTEXT = "context"
_FILTER_CALLS = {"python": "fn(value, *args)", "javascript": "fn(value, ...args)"}


def parameter_paths(
    signature: Signature, given: list[str], options: PromptedKind, services: Services
) -> dict[str, Path]:
    """Map a function's parameters to the columns of their names, apart from those that are `given`.

    With `values`, one that no column feeds is not refused, because a step may give it.
    """
    lenient = replace(signature, required=dict.fromkeys(signature.required, False)) if options.values else signature
    return lenient.implied_inputs(given, services.suite.columns)


def named_arguments(signature: Signature, paths: dict[str, Path], values: TemplateValues) -> dict[str, Value]:
    """Return the value at each parameter's path, and the computed values that the other parameters name."""
    computed = {name: value for name, value in values.computed.items() if name in signature.required}
    return computed | {name: values.read(path) for name, path in paths.items()}


class PromptCode:
    def __init__(self, options: PromptedKind, target: Target, services: Services) -> None:
        self._options, self._services = options, services
        self._provider = {"id": getattr(options, "model", target.name), "label": target.name}
        self._steps: list[OpenCode] = []
        self._filters: dict[str, OpenCode] = {}
        self._function: OpenCode | FunctionPool | None = None
        self._parameters: dict[str, Path] = {}
        self._takes_context = False

    async def open(self) -> Self:
        """Load all the code. Raises Refused if some of it can't be called."""
        options = self._options
        with _of_option("values"):
            self._steps = [await self._open(step, _CONTEXT) for step in options.values or ()]
        with _of_option("filters"):
            for name, code in (options.filters or {}).items():
                call = Code.of(code.language, code.text or _FILTER_CALLS[code.language], code.function)
                self._filters[name] = await self._open(call, "value", "args")
        with _of_option("prompt_function"):
            if options.prompt_function:
                await self._open_function(options.prompt_function)
        if self._filters:
            # The default executor's threads could all be waiting for filters, whose calls may need one of them.
            self._threads = ThreadPoolExecutor(self._services.concurrency)
            self._services.at_end(self._close)
        return self

    async def _open(self, code: Code, *names: str) -> OpenCode:
        return await self._services.code(code, names, interpreter=self._options.interpreter(code))

    async def _open_function(self, code: Code) -> None:
        if code.text or code.language == "javascript":
            self._function, self._takes_context = await self._open(code, _CONTEXT), code.reads_context
            return
        self._function = pool = await self._services.pool(code.function or "", self._options.python, role="evaluator")
        is_column = any(_CONTEXT in (column.name, column.field) for column in self._services.suite.columns)
        self._takes_context = _CONTEXT in pool.signature.required and not is_column
        given = [_CONTEXT] if self._takes_context else []
        try:
            self._parameters = parameter_paths(pool.signature, given, self._options, self._services)
        except Refused as error:
            raise Refused(error.message, "Name each parameter after a column, or take `context`.") from None

    async def _close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    @property
    def digests(self) -> CodeDigests:
        joined = CodeDigests()
        for each in [*self._steps, *self._filters.values(), *filter(None, [self._function])]:
            joined = joined.joined(each)
        return joined

    @property
    def reads(self) -> list[Path]:
        reads_case = self._takes_context or any(step.code.reads_context for step in self._steps)
        return [Path("case")] if reads_case else [*self._parameters.values()]

    async def compute_values(self, scope: Scope, printed: list[str]) -> dict[str, Json]:
        computed: dict[str, Json] = {}
        for step in self._steps:
            with _failing_as("A step of `values`"):
                known = context_vars(scope) | computed if step.code.reads_context else {}
                given = _returned(await step.call({"vars": known}), printed)
                if not isinstance(given, dict):
                    raise CallFailed(f"It returned {quoted(given)}, which is not a map of values by name.")
            computed |= given
        return computed

    async def add_prompt(self, values: TemplateValues, printed: list[str]) -> None:
        """Put the prompt function's result in `values`, if there is such a function."""
        if not (function := self._function):
            return
        with _failing_as("The prompt function"):
            context = {"vars": values.context_vars() if self._takes_context else {}, "provider": self._provider}
            if isinstance(function, OpenCode):
                result = await function.call(context)
            else:
                arguments = named_arguments(function.signature, self._parameters, values)
                arguments |= {_CONTEXT: await as_data(self._services.root, context)} if self._takes_context else {}
                result = await function.call(arguments)
                if result.fingerprint != function.fingerprint:
                    raise CallFailed("Its code has changed since the run began. Start a new run.")
            values.prompt, values.params = _as_prompt(_returned(result, printed))

    async def with_filters(self, work: Callable[[], T], values: TemplateValues, printed: list[str]) -> T:
        """Do `work`, which fills in templates. Jinja waits for a filter's result, so it needs a thread for that."""
        if not self._filters:
            return work()
        loop, over = asyncio.get_running_loop(), Future[FunctionResult]()

        def call(name: str, value: Json, *args: Json) -> Json:
            if over.done():
                raise CallFailed("The trial was stopped.")
            result = asyncio.run_coroutine_threadsafe(self._filters[name].call(value, list(args)), loop)
            wait([result, over], return_when=FIRST_COMPLETED)
            result.cancel()
            with _failing_as(f"The filter {name!r}"):
                return _returned(result.result(), printed)

        values.filters = {name: partial(call, name) for name in self._filters}
        try:
            return await loop.run_in_executor(self._threads, work)
        finally:
            over.set_exception(asyncio.CancelledError())


def _returned(result: FunctionResult, printed: list[str]) -> Json:
    printed.append(result.trace.get("printed", ""))
    return plain(decode(result.value))


def _as_prompt(returned: Json) -> tuple[Json, dict[str, Json]]:
    """Split a prompt function's result into its text or messages, and its fields for the request."""
    prompt, params = returned, dict[str, Json]()
    if isinstance(returned, dict) and "prompt" in returned and returned.keys() <= {"prompt", "config"}:
        prompt, params = returned["prompt"], returned.get("config") or {}
    if isinstance(prompt, str):
        with suppress(ValueError):
            prompt = spelled if is_message_list(spelled := loads(prompt)) else prompt
    if not (isinstance(params, dict) and (is_message_list(prompt) or (isinstance(prompt, str) and prompt))):
        wanted = "Return text, a list of messages that each have a `role`, or a map with `prompt` and `config`."
        raise CallFailed(f"It returned {quoted(returned, 200)}, which is no prompt. {wanted}")
    return prompt, params


@contextmanager
def _of_option(name: str) -> Iterator[None]:
    try:
        with within(f"Option {name!r}"):
            yield
    except Refused as error:
        error.field = error.field if error.field in ("options.python", "options.node") else f"options.{name}"
        raise


@contextmanager
def _failing_as(subject: str) -> Iterator[None]:
    try:
        yield
    except CallFailed as failure:
        raise CallFailed(f"{subject} failed: {failure}", failure.trace, outage=failure.outage) from None
