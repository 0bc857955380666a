"""Prepares each call of a target: it computes the values, makes the prompt, and has the templates filled in."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Path, Scope
from evaltrail.domain.suite.prompt_options import CODE_OPTIONS
from evaltrail.domain.suite.templates import parse_template, texts_in
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import files_in
from evaltrail.engine.calls.code_digests import CodeDigests
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.prompts.rendering import PromptTemplates
from evaltrail.engine.calls.targets.prompts.templates import TemplateValues
from evaltrail.engine.calls.targets.prompts.user_code import PromptCode
from evaltrail.engine.calls.workers.code import as_data

R = TypeVar("R")


async def open_prompter(options: PromptedKind, target: Target, services: Services) -> "Prompter":
    """Raises Refused if a template has an unknown name, or the user's code can't be loaded."""
    paths = options.template_paths(target, services.suite.columns)
    has_code = any(getattr(options, name) for name in CODE_OPTIONS)
    return Prompter(options, paths, await PromptCode(options, target, services).open() if has_code else None, services)


class Prompter:
    def __init__(
        self, options: PromptedKind, paths: dict[str, Path], code: PromptCode | None, services: Services
    ) -> None:
        self._paths, self._code, self._root = paths, code, services.root
        self._templates = PromptTemplates(options)
        self._traces_prompt = not options.calls_model  # A chat target's trace has its messages.
        self._digests = code.digests if code else CodeDigests()
        self.reads = {str(path): path for path in [*paths.values(), *(code.reads if code else ())]}
        inline = [*paths.values()]
        if not options.rules.is_jinja:
            inline = [path for text in texts_in(self._templates.inline_texts) for path in parse_template(text).paths]
        holders = {column.id for column in services.suite.columns if "file" in column.type}
        of_case = (path for path in inline if path.root == "case")
        self._file_paths = [path for path in of_case if (path.column in holders if path.column else holders)]

    def add_to(self, caller: Caller) -> None:
        """Add what the templates and the prompt's code depend on to what a caller says of itself."""
        caller.reads = self.reads | caller.reads
        caller.fingerprint, caller.definitions, caller.definition_files = CodeDigests.of(caller).joined(self._digests)

    async def call(
        self, scope: Scope, build: Callable[[TemplateValues], R], send: Callable[[R], Awaitable[Reply]]
    ) -> Reply:
        """Make one call of the target. `build` fills in its own templates, and `send` sends what that returns."""
        values, printed = TemplateValues(scope, self._paths), list[str]()
        try:
            reply = await send(await self._prepare(values, build, printed))
        except CallFailed as failure:
            failure.trace = self._trace(failure.trace, values, printed)
            raise
        reply.trace = self._trace(reply.trace, values, printed)
        reply.fingerprint = CodeDigests(reply.fingerprint).joined(self._digests).fingerprint
        return reply

    async def _prepare(self, values: TemplateValues, build: Callable[[TemplateValues], R], printed: list[str]) -> R:
        def fill() -> R:
            try:
                values.prompt = values.prompt or self._templates.render(values)
                return build(values)
            except Refused as error:
                # A filter's own failure has its traceback, and says whether it was an outage.
                cause = error.__cause__
                raise cause if isinstance(cause, CallFailed) else CallFailed(str(error)) from None

        if self._code:
            values.computed = await self._code.compute_values(values.scope, printed)
            await self._code.add_prompt(values, printed)
        if self._file_paths:
            files = files_in([values.read(path) for path in self._file_paths])
            values.files = dict(zip(files, await as_data(self._root, files), strict=True))
        return await self._code.with_filters(fill, values, printed) if self._code else fill()

    def _trace(self, trace: dict[str, Json], values: TemplateValues, printed: list[str]) -> dict[str, Json]:
        more: dict[str, Json] = {"values": dict(values.computed)} if values.computed else {}
        if self._traces_prompt and values.prompt is not None:
            more["prompt"] = values.prompt_text
        if any(printed):
            more["printed"] = "".join([*printed, trace.get("printed", "")])
        return trace | more
