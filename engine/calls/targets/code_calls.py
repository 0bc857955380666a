"""Makes the calls of a `javascript` target, and of a `python` target that has inline `code`."""

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.code import Code
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import TURN, TURN_FIELDS, Path, Scope, parse_path
from evaltrail.domain.suite.prompt_options import PROMPT
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.code_digests import CodeDigests
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.prompts.prompter import Prompter, open_prompter
from evaltrail.engine.calls.targets.prompts.templates import TemplateValues
from evaltrail.engine.calls.workers.code import OpenCode


async def open_code_target(options: PromptedKind, code: Code, target: Target, services: Services) -> Caller:
    names = (PROMPT, "context") if code.text or options.has_prompt else ("vars",)
    try:
        opened = await services.code(code, names, interpreter=options.interpreter(code), role="target")
    except Refused as error:
        error.field = error.field or ("options.code" if code.text else "options.function")
        raise
    of_turn = {name: Path(TURN, None, (name,)) for name in TURN_FIELDS if target.conversation}
    mapped = of_turn | {name: parse_path(path) for name, path in target.inputs.items()}
    return _CodeCaller(opened, mapped, await open_prompter(options, target, services))


class _CodeCaller(Caller):
    def __init__(self, code: OpenCode, mapped: dict[str, Path], prompter: Prompter) -> None:
        self._code, self._mapped, self._prompter = code, mapped, prompter
        self.reads = ({"context.vars": Path("case")} if code.code.reads_context else {}) | mapped
        self.fingerprint, self.definitions, self.definition_files = CodeDigests.of(code)
        prompter.add_to(self)

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        return await self._prompter.call(scope, self._arguments, self._send)

    def _arguments(self, values: TemplateValues) -> list[Value]:
        mapped = {name: values.read(path) for name, path in self._mapped.items()}
        known = values.context_vars() | mapped if self._code.code.reads_context else {}
        return [values.prompt_text, {"vars": known}] if PROMPT in self._code.names else [known]

    async def _send(self, arguments: list[Value]) -> Reply:
        value, seconds, trace, fingerprint = await self._code.call(*arguments)
        return Reply(value, seconds, trace, fingerprint=fingerprint)
