"""Reads a trial's conversation as a chat: each turn's message, steps, reply and checks, and how it ended."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from evaltrail.domain.messages.labelling import conversation_in, messages_of, steps
from evaltrail.domain.messages.model import Message, ToolCall, ToolResult
from evaltrail.domain.results.span_wording import span_time
from evaltrail.domain.scoring.evaluation import Outcome, worst
from evaltrail.domain.suite.turns import ListedTurn, read_turns
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import Value, as_text, decode
from evaltrail.engine.results.trial_view import Check, TrialDetail

_ENDINGS = {
    "done": "The simulated user was done after {turns}.",
    "max_turns": "It stopped at max_turns, after {turns}, before the simulated user was done.",
    "script": "The script ended after {turns}.",
}


class _StoredTurn(msgspec.Struct):
    message: str
    output: Json = None
    reply: str | None = None
    latency: float | None = None
    steps: list[Json] | None = None
    tool_calls: list[Json] | None = None
    error: str | None = None
    simulated: bool = False


class ChatLine(NamedTuple):
    kind: Literal["message", "step", "failed", "reply", "error"]
    """`failed` is a tool's error, and `error` is the target's."""
    label: str
    content: Value
    tool: str = ""

    @property
    def text(self) -> str:
        """The content as text, after the name of the tool if there is one."""
        text = "null" if self.content is None and self.label != "calls" else as_text(self.content)
        return f"{self.tool} {text}".rstrip() if self.tool else text or "(empty)"


@dataclass(frozen=True)
class ChatTurn:
    number: int
    simulated: bool
    message: str
    steps: list[Message]
    output: Value
    reply: Value
    """The part of the output that the user reads."""
    error: str | None
    """The target's error. The turn then has no output."""
    latency: float | None
    checks: list[Check]

    @property
    def outcome(self) -> Outcome:
        return "error" if self.error else worst(check.outcome for check in self.checks)

    @property
    def time(self) -> str:
        return "" if self.latency is None else span_time(self.latency)

    def lines(self) -> Iterator[ChatLine]:
        yield ChatLine("message", "simulated user" if self.simulated else "user", self.message)
        yield from step_lines(self.steps)
        if self.error:
            yield ChatLine("error", "error", self.error)
            return
        yield ChatLine("reply", "reply", self.reply)
        if isinstance(self.output, dict) and self.output != self.reply:
            others = ((name, value) for name, value in self.output.items() if name != "tool_calls" or not self.steps)
            for name, value in others:
                if value != self.reply and not conversation_in(value):
                    yield ChatLine("step", name, value)


@dataclass(frozen=True)
class ChatView:
    turns: list[ChatTurn]
    ending: str
    """A sentence that says how the conversation ended."""
    user_error: str | None
    column: str | None
    """The name of the case's value that lists the turns, if one does."""
    script: list[ListedTurn]

    @property
    def unsaid(self) -> list[str]:
        """The listed messages that the conversation didn't reach."""
        return [turn.say for turn in self.script[len(self.turns) :]]

    def checks_of(self, turn: ChatTurn) -> Iterator[tuple[Check, str | None]]:
        """Yield the result of each of a turn's checks, with the check as the case has it if that is known."""
        listed = self.script[turn.number - 1].checks if turn.number <= len(self.script) else None
        written = listed if isinstance(listed, list) else [listed] if listed else []
        for at, check in enumerate(turn.checks):
            yield check, _asks(written[at]) if len(written) == len(turn.checks) else None


def chat_of(detail: TrialDetail) -> ChatView | None:
    """Return a trial's conversation, or None if it has none. A plug-in's own `turns` may be anything else."""
    try:
        stored = msgspec.convert(detail.trace.get("turns") or [], list[_StoredTurn])
    except msgspec.ValidationError:
        return None
    if not (turns := [_turn(number, each, detail.checks) for number, each in enumerate(stored, 1)]):
        return None
    column, script = _find_script(detail, turns)
    user_error = detail.trial.error if detail.trial.user_erred else None
    return ChatView(turns, _ending(detail, turns), user_error, column, script)


def _turn(number: int, stored: _StoredTurn, checks: Sequence[Check]) -> ChatTurn:
    listed = stored.steps or ([{"role": "assistant", "tool_calls": stored.tool_calls}] if stored.tool_calls else [])
    output = decode(stored.output)
    return ChatTurn(
        number=number,
        simulated=stored.simulated,
        message=stored.message,
        steps=messages_of(listed) if listed else [],
        output=output,
        reply=output if stored.reply in (None, as_text(output)) else stored.reply,
        error=stored.error,
        latency=stored.latency,
        checks=[check for check in checks if check.turn == number],
    )


def _find_script(detail: TrialDetail, turns: Sequence[ChatTurn]) -> tuple[str | None, list[ListedTurn]]:
    """Find the case's value that lists the turns. It is told by its content, so only what the chat shows is hidden."""
    if said := [turn.message for turn in turns if not turn.simulated]:
        for name, value in detail.case.values.items():
            with suppress(ValueError):
                script = read_turns(value)
                if [turn.say for turn in script[: len(said)]] == said:
                    return name, script
    return None, []


def _ending(detail: TrialDetail, turns: Sequence[ChatTurn]) -> str:
    count = counted(len(turns), "turn")
    if detail.trial.user_erred:
        return f"The simulated user erred after {count}. That says nothing about the target."
    if turns[-1].error:
        return f"The target erred in turn {len(turns)}."
    return _ENDINGS.get(as_text(detail.trace.get("ended")), "It ended after {turns}.").format(turns=count)


def _asks(written: Json) -> str:
    """Describe a check beside its name. Of one such as `keywords: [refund]`, the name says all but the value."""
    is_short = isinstance(written, dict) and len(written) == 1 and "kind" not in written
    return as_text(*written.values()) if is_short else as_text(written)


def step_lines(messages: Sequence[Message]) -> Iterator[ChatLine]:
    """Yield a line for each text, thought, tool call and tool result."""
    names: dict[str | None, str] = {}
    pending: list[str] = []
    for message in messages:
        for part in message.parts:
            match part:
                case ToolCall(as_text=False):
                    names[part.id] = part.name
                    yield ChatLine("step", "calls", part.arguments, part.name)
                    pending.append(part.name)
                case ToolResult():
                    # A result that follows its call alone needs no name.
                    name = part.name or names.get(part.call_id, "")
                    name, pending = "" if pending == [name] or not name else f"{name}:", []
                    if part.failed:
                        yield ChatLine("failed", "fails", part.content, name)
                    else:
                        yield ChatLine("step", "returns", part.content, name)
                case _:
                    for label, content in steps([Message(message.role, (part,))]):
                        yield ChatLine(
                            "message" if label == "user" else "step", label.removeprefix("assistant "), content
                        )
