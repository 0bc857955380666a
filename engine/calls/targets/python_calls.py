"""Makes the calls of a `python` target."""

from collections.abc import Awaitable, Callable
from copy import copy

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import TURN, TURN_FIELDS, Path, Scope, parse_path
from evaltrail.domain.suite.prompt_options import PROMPT
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.spans.traces import read_reported_spans
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.prompts.prompter import Prompter, open_prompter
from evaltrail.engine.calls.targets.prompts.templates import TemplateValues
from evaltrail.engine.calls.targets.prompts.user_code import named_arguments, parameter_paths
from evaltrail.engine.calls.workers.functions import FunctionPool, SessionCall


async def open_function(options: PromptedKind, pool: FunctionPool, target: Target, services: Services) -> Caller:
    """Decide what feeds each of a function's parameters. Raises Refused if one is left without a value."""
    signature, paths = pool.signature, {name: parse_path(path) for name, path in target.inputs.items()}
    if target.conversation:
        paths = {name: Path(TURN, None, (name,)) for name in TURN_FIELDS if name in signature.required} | paths
    if options.has_prompt and PROMPT not in signature.required and not signature.takes_any:
        message = f"The target has a prompt, but {signature.function} has no parameter to take it."
        raise Refused(message, "Name a parameter `prompt`.", field="options.function")
    paths |= parameter_paths(signature, [*paths, *([PROMPT] if options.has_prompt else [])], options, services)
    prompter = await open_prompter(options, target, services) if options.has_prompt or options.values else None
    return FunctionCaller(pool, paths, prompter, services)


class FunctionCaller(Caller):
    def __init__(
        self, pool: FunctionPool, parameters: dict[str, Path], prompter: Prompter | None, services: Services
    ) -> None:
        self._pool, self._prompter, self._services = pool, prompter, services
        self._call: SessionCall = pool.call
        self._parameters = self.reads = parameters
        self.fingerprint = pool.fingerprint
        self.definitions = pool.definitions
        self.definition_files = pool.definition_files
        self.hides_parameters = pool.signature.hides_parameters and not prompter
        if prompter:
            prompter.add_to(self)

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        return await (self._prompter.call(scope, self._arguments, self._send) if self._prompter else self._send(inputs))

    def _arguments(self, values: TemplateValues) -> dict[str, Value]:
        prompt = {} if values.prompt is None else {PROMPT: values.prompt_text}
        return named_arguments(self._pool.signature, self._parameters, values) | prompt

    async def _send(self, arguments: dict[str, Value]) -> Reply:
        try:
            value, seconds, trace, fingerprint = await self._call(arguments)
        except CallFailed as failure:
            failure.trace, failure.usage = read_reported_spans(failure.trace, self._services)
            raise
        return Reply(value, seconds, *read_reported_spans(trace, self._services), fingerprint=fingerprint)

    async def in_session(self, converse: Callable[[Caller], Awaitable[Reply]]) -> Reply:
        def start(call: SessionCall) -> Awaitable[Reply]:
            caller = copy(self)
            caller._call = call
            return converse(caller)

        return await self._pool.in_session(start)
