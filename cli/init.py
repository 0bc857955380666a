"""The `evaltrail init` command."""

import shlex
import sys
from typing import Annotated

import typer

from evaltrail.cli.declarations import option
from evaltrail.cli.options import AsJson, open_workspace
from evaltrail.cli.printing import note, print_error, print_json, say
from evaltrail.domain.errors import Refused
from evaltrail.domain.text.wording import listed
from evaltrail.engine.frontend import INIT_CHOICES, FirstSuite, Question, Starter

_IMPLIED = {
    "function": ("testing", "function"),
    "base_url": ("provider", "other"),
    **dict.fromkeys(("prompt", "provider", "model"), ("testing", "prompt")),
    "url": ("testing", "service"),
    "outputs": ("testing", "answers"),
}
"""The flags that answer another question too, with that question and its answer."""
_HAS_PROMPTFOO = "This folder has a promptfoo configuration."
_LISTED = 9


def _one_of(key: str) -> str:
    return f"One of: {', '.join(INIT_CHOICES[key])}."


def init(
    ctx: typer.Context,
    testing: Annotated[str | None, option("--testing WHAT", _one_of("testing"))] = None,
    function: Annotated[str | None, option("--function FILE:NAME", "The function, or none for a sample.")] = None,
    prompt: Annotated[str | None, option("--prompt FILE", "The prompt's file, or none for a sample.")] = None,
    provider: Annotated[str | None, option("--provider NAME", _one_of("provider"))] = None,
    base_url: Annotated[str | None, option("--base-url URL", "The endpoint of the provider `other`.")] = None,
    api_key_env: Annotated[str | None, option("--api-key-env NAME", "The variable with that endpoint's key.")] = None,
    model: Annotated[str | None, option("--model NAME", "The model that gets the prompt.")] = None,
    url: Annotated[str | None, option("--url URL", "Where the service takes a POST of JSON.")] = None,
    field: Annotated[str | None, option("--field NAME", "The request's field for the question.")] = None,
    answer: Annotated[str | None, option("--answer PATH", "The reply's field with the answer, or none.")] = None,
    data: Annotated[str | None, option("--data FILE", "The file of cases, or none for sample cases.")] = None,
    inputs: Annotated[
        list[str] | None, option("--input COLUMN", "The input's column. For several, repeat it as NAME=COLUMN.")
    ] = None,
    outputs: Annotated[str | None, option("--outputs COLUMN", "The column of saved answers.")] = None,
    expected: Annotated[str | None, option("--expected COLUMN", "The column of expected answers, or none.")] = None,
    match: Annotated[str | None, option("--match HOW", _one_of("match"))] = None,
    name: Annotated[
        str | None, option("--name NAME", "The suite's name. Default: the file's, or for suite.yaml the folder's.")
    ] = None,
    output: Annotated[str | None, option("-o --output FILE", "The file to write. Default: suite.yaml.")] = None,
    yes: Annotated[bool, option("-y --yes", "Ask nothing, and take the guess for each question.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a first suite file, from what is in this folder and the answers to a few questions.

    It runs none of your code, and overwrites nothing. Each flag answers a question. Without a terminal, or with
    --json, nothing is asked, and the other questions get their guesses.
    """
    flags = ctx.params | {"input": ", ".join(inputs or ())}
    given = {key: value for key, value in flags.items() if value and isinstance(value, str)}
    for flag, (key, implied) in _IMPLIED.items():
        if flag in given:
            given.setdefault(key, implied)
    starter = Starter(open_workspace(ctx))
    program = f"evaltrail -C {shlex.quote(str(ctx.obj))}" if ctx.obj else "evaltrail"
    interactive = bool(not (yes or as_json) and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
    if "testing" not in given and (convert := starter.convert_command(program)):
        if not interactive:
            raise Refused(_HAS_PROMPTFOO, f"Keep its tests with `{convert}`, or pass --testing to start afresh.")
        note(f"{_HAS_PROMPTFOO} To keep its tests, press Ctrl+C and run:\n  {convert}\n")
    written = starter.write(_Questions(given, interactive=interactive).plan(starter))
    convert = starter.convert_command(program)
    if as_json:
        result = {"suite": written.suite, "file": written.file, "written": list(written.files), "notes": written.notes}
        print_json(result | {"next": written.command(program), "convert": convert, "found": starter.survey.as_json()})
        return
    say(f"Wrote {listed(list(written.files))}. {written.summary}")
    for each in written.notes:
        say(each, "yellow")
    if convert:
        say(f"{_HAS_PROMPTFOO} To keep its tests too: {convert}")
    say(f"Next: {written.command(program)}", "bold")


class _Questions:
    """Answers the questions from the flags, and asks the others if there is a terminal."""

    def __init__(self, flags: dict[str, str], *, interactive: bool) -> None:
        self._flags, self._interactive = flags, interactive
        self._typed: dict[str, str] = {}
        self._asked: dict[str, Question] = {}

    def plan(self, starter: Starter) -> FirstSuite:
        while True:
            self._asked.clear()
            try:
                planned = starter.plan(self._answer)
                break
            except Refused as error:
                if (key := (error.field or "").partition(".")[0]) not in self._typed:
                    raise self._about_flag(error, key) from None
                print_error(error.message, error.hint)
                del self._typed[key]
        for key in (key for key in self._flags if key not in self._asked):
            raise Refused(f"{_flag(key)} doesn't apply to this suite.", "Leave it out, or check --testing and --data.")
        return planned

    def _about_flag(self, error: Refused, key: str) -> Refused:
        if not (question := self._asked.get(key)):
            return error
        if question.key in self._flags:
            return Refused(f"{_flag(question.key)}: {error.message}", error.hint)
        choices = f" (choices: {listed(question.suggestions)})" if question.suggestions else ""
        return Refused(error.message, f"{error.hint or ''} Pass {_flag(question.key)}{choices}.".strip())

    def _answer(self, question: Question) -> str | None:
        key = question.key
        self._asked[key] = question
        if key in self._flags or not self._interactive or question.routine:
            return self._flags.get(key)
        if key not in self._typed:
            self._typed[key] = _ask(question)
        return self._typed[key]


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _ask(question: Question) -> str:
    shown, meanings = question.suggestions[:_LISTED], question.meanings
    note(question.text, "bold")
    for number, each in enumerate(shown, 1):
        note(f"  {number}  {each:<9} {meanings.get(each, '')}".rstrip())
    if more := len(question.suggestions[_LISTED:]):
        note(f"  and {more:,} more. Type any name.")
    typed = typer.prompt("", question.default, prompt_suffix="> ", err=True).strip()
    note("")
    numbered = {str(number): each for number, each in enumerate(shown, 1)}
    return typed if typed in question.suggestions else numbered.get(typed, typed)
