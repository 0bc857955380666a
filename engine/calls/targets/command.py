"""The `command` target, which runs a program for each trial."""

from __future__ import annotations

import asyncio
import hashlib
import os
import shutil
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import BeforeValidator, Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.results.spending import reported_usage
from evaltrail.domain.scoring.kinds import Templated
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Scope, parse_path
from evaltrail.domain.suite.prompt_options import PROMPT
from evaltrail.domain.text.jsontext import Json, digest, dumps, loads
from evaltrail.domain.values.typed import Value, files_in, map_files, plain, quoted
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.targets.command_process import CommandProcess
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.prompts.templates import TargetTemplate, TemplateValues
from evaltrail.engine.calls.targets.span_options import Port, check_span_options
from evaltrail.engine.calls.targets.structures import TextItems
from evaltrail.engine.calls.workers.runtime.results import MAX_OUTPUT_MB
from evaltrail.engine.project.file_values import checked_path

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services
    from evaltrail.engine.calls.targets.prompts.prompter import Prompter
    from evaltrail.engine.calls.targets.span_recorder import Recording, SpanRecorder

_KEPT_IN_TRACE = 20_000
_KEPT_IN_ERROR = 400
_Invocation = tuple[list[str], dict[str, Value]]
"""A command's arguments, and what it is given on stdin."""


def _require_list(argv: Json) -> Json:
    if isinstance(argv, str) and not argv.lstrip().startswith("["):
        raise ValueError('it should be a list, such as ["node", "bot.js"], since no shell splits it')
    return argv


class Command(PromptedKind):
    """Runs a program, with no shell, and gives it the inputs as JSON on stdin. The output is its stdout."""

    kind = "command"
    needs_project_files = True
    path_options: ClassVar = {**PromptedKind.path_options, "argv": "arguments"}
    inputs: ClassVar[dict[str, str] | None] = None
    input_help = "A key of the JSON on stdin. Left empty, it is not sent."

    argv: Annotated[list[str], TextItems, BeforeValidator(_require_list), Templated()] = Field(
        description='The program and its arguments, each a template: ["node", "bot.js", "{question}"].'
    )
    spans: bool = Field(False, description="Sets the OTEL_* variables, and records the spans that the program exports.")
    spans_port: Port | None = Field(
        None, description="The port on 127.0.0.1 for spans, if the program calls a service. Default: any free one."
    )

    def check(self, target: Target) -> None:
        super().check(target)
        check_span_options(self.spans, self.spans_port)
        if not self.argv or not self.argv[0]:
            raise Refused("`argv` names no program.", 'Write it like ["node", "bot.js"].', field="options.argv")
        if not self.rules.parse(self.argv[0]).is_fixed:
            hint = "Write it out, and put the case's values after it."
            raise Refused("The program can't come from a case.", hint, field="options.argv")

    async def open(self, target: Target, services: Services) -> Caller:
        from evaltrail.engine.calls.targets.prompts.prompter import open_prompter

        argv = [self.rules.parse(argument) for argument in self.argv]
        _check_program(argv[0].fixed_text, services)
        prompter = await open_prompter(self, target, services)
        recorder = None
        if self.spans:
            from evaltrail.engine.calls.targets.span_recorder import open_recorder  # protobuf is slow to import.

            recorder = await open_recorder(target.name, self.spans_port or 0, services, is_service=False)
        caller = _CommandCaller(argv, prompter, target, recorder, services)
        services.at_end(caller.close)
        return caller


def _check_program(program: str, services: Services) -> None:
    root = services.root
    folders = os.pathsep.join(str(root / folder) for folder in os.get_exec_path(services.environ))
    if "\0" not in program and shutil.which(root / program if "/" in program else program, path=folders):
        return
    if os.path.isfile(root / program):
        hint = f"Write it as {os.path.join('.', program)} and make it executable, or put its interpreter first."
    elif " " in program:
        hint = "No shell splits it: give each argument as an item of its own."
    else:
        hint = "Check its name, or give its path."
    raise Refused(f"There is no program {quoted(program, 200)} that can be run.", hint, field="options.argv")


class _CommandCaller(Caller):
    def __init__(
        self,
        argv: list[TargetTemplate],
        prompter: Prompter,
        target: Target,
        recorder: SpanRecorder | None,
        services: Services,
    ) -> None:
        self._argv, self._prompter = argv, prompter
        self._recorder = recorder
        self._services = services
        self._mapped = self.reads = {name: parse_path(path) for name, path in target.inputs.items()}
        self._running: set[CommandProcess] = set()
        self._code = _CodeFiles(services.root, [each.fixed_text for each in argv if each.is_fixed])
        self.fingerprint = self._code.fingerprint()
        self.definition_files = self._code.names
        prompter.add_to(self)

    async def close(self) -> None:
        await asyncio.gather(*(process.end() for process in self._running))

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        return await self._prompter.call(scope, self._build, partial(self._send, inputs))

    def _build(self, values: TemplateValues) -> _Invocation:
        argv = [template.text(values) for template in self._argv]
        if any("\0" in argument for argument in argv):
            raise Missing("an argument would hold a NUL character, which only an input on stdin can")
        prompt = {} if values.prompt is None else {PROMPT: values.prompt_text}
        return argv, prompt | {name: values.read(path) for name, path in self._mapped.items()}

    async def _send(self, read: dict[str, Value], invocation: _Invocation) -> Reply:
        (argv, inputs), root = invocation, self._services.root
        if files_in(read):  # The files that only the arguments name are checked too.
            unread = {name: value for name, value in read.items() if name not in inputs}
            try:
                _, inputs = await asyncio.to_thread(map_files, [unread, inputs], partial(checked_path, root))
            except Refused as error:
                raise CallFailed(str(error)) from None
        stdin = dumps(plain(inputs)).encode() + b"\n"
        run = partial(self._run, argv, stdin)
        return await (self._recorder.record(run) if self._recorder else run(None))

    async def _run(self, argv: list[str], stdin: bytes, recording: Recording | None) -> Reply:
        services = self._services
        inbox = recording.begin() if recording else None
        environ = recording.variables(services.environ) if recording else services.environ
        fingerprint, process = self._code.fingerprint(), CommandProcess(MAX_OUTPUT_MB * 10**6)
        self._running.add(process)
        try:
            await process.run(argv, stdin, services.root, environ, services.timeout)
        except OSError as error:
            raise CallFailed(f"The command could not be started: {error.strerror}.") from None
        finally:
            self._running.discard(process)
        if inbox and (process.exit_code is None or process.exit_code < 0):
            inbox.lose("The command was killed, so the spans that it had not yet exported are missing.")
        stderr = services.scrub(process.stderr)[-_KEPT_IN_TRACE:]
        trace = {"printed": stderr} if stderr else {}
        stdout = "" if process.oversized else process.stdout.decode(errors="replace")
        if not (problem := _problem(process, services.timeout)):
            # As in a shell's $(...), the line break that ends the last line is no part of the output.
            return Reply(stdout.removesuffix("\n"), process.seconds, trace, _reported_usage(stdout), fingerprint)
        tail = " ".join(stderr.split())
        tail = tail if len(tail) <= _KEPT_IN_ERROR else "…" + tail[-_KEPT_IN_ERROR:]
        trace = trace or ({"printed": services.scrub(stdout)[-_KEPT_IN_TRACE:]} if stdout else {})
        message = f"The command {problem}: {tail}" if tail else f"The command {problem}."
        raise CallFailed(message, trace, outage=process.exit_code is None and not process.oversized)


def _reported_usage(stdout: str) -> dict[str, Json]:
    try:
        return reported_usage(loads(stdout))
    except ValueError:
        return {}


def _problem(process: CommandProcess, timeout: float) -> str | None:
    if process.oversized:
        return f"wrote more than {MAX_OUTPUT_MB} MB to stdout"
    if (code := process.exit_code) is None:
        return f"timed out after {timeout:g} s"
    if code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"ended with exit code {code}" if code else None


class _CodeFiles:
    """The project's files that a command's arguments name, either alone or as in --config=FILE."""

    def __init__(self, root: Path, arguments: list[str]) -> None:
        names = {name for argument in arguments for name in (argument, argument.partition("=")[2])}
        files = {(root / name).resolve() for name in names if os.path.isfile(root / name)}
        root = root.resolve()
        self._files = {str(file.relative_to(root)): file for file in files if file.is_relative_to(root)}
        self.names = sorted(self._files)
        self._hashes: dict[tuple[str, int, int], str] = {}

    def fingerprint(self) -> str | None:
        """Return a digest of the current contents of the command's files, or None if it names no files."""
        hashes = {}
        for name, file in self._files.items():
            with suppress(OSError):
                stat = file.stat()
                if (version := (name, stat.st_ctime_ns, stat.st_size)) not in self._hashes:
                    with file.open("rb") as stream:
                        self._hashes[version] = hashlib.file_digest(stream, "sha256").hexdigest()
                hashes[name] = self._hashes[version]
        return digest(hashes) if self._files else None
