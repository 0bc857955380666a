"""Sorts a trial into the parts that the CLI, the TUI and the HTML page show, with nothing in two of them."""

from dataclasses import dataclass

from evaltrail.domain.messages.labelling import conversation_in, messages_of
from evaltrail.domain.messages.model import Message, Text, ToolResult, known_calls
from evaltrail.domain.spans.tree import SpanTree, tree_of
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, as_text
from evaltrail.engine.results.chat import Chat, chat_of
from evaltrail.engine.results.trial_view import Check, TrialDetail

_CONVERSATION_FIELDS = ("turns", "ended", "user_calls")


@dataclass(frozen=True)
class TrialParts:
    values: dict[str, Value]
    """The case's values, without the turns that the chat shows."""
    chat: Chat | None
    result_in_chat: bool
    """True if the chat holds the trial's output or error."""
    checks: list[Check]
    """The results that belong to no turn of the chat."""
    messages: list[Message]
    """The target's messages, unless the chat or the output holds them."""
    documents: list[Json]
    spans: SpanTree | None
    spans_note: str
    rest: dict[str, Json]
    """The fields of the trace that none of the above holds."""


def parts_of(detail: TrialDetail) -> TrialParts:
    trial, rest, chat = detail.trial, dict(detail.trace), chat_of(detail)
    turns, listed = chat.turns if chat else [], rest.pop("messages", None)
    messages = messages_of(listed) if listed and not chat else []
    if chat or rest.get("turns") == []:
        rest = {key: part for key, part in rest.items() if key not in _CONVERSATION_FIELDS}
    if known_calls([*messages, *(step for turn in turns for step in turn.steps)]):
        rest.pop("tool_calls", None)
    if (chat or _ran_tools(messages)) and isinstance(calls := rest.get("calls"), list):
        # There is a call for each turn or step, and those that went well only repeat the messages.
        last = calls[-1] if calls and trial.error and not trial.user_erred else None
        rest["calls"] = [call for call in calls if call is last or went_wrong(call)]
    if (spans := tree_of(rest)) or rest.get("spans") == []:
        del rest["spans"]
        rest.pop("gaps", None)  # The note, and the errors of evaluators, say what matters of them.
    return TrialParts(
        values={name: value for name, value in detail.case.values.items() if not chat or name != chat.column},
        chat=chat,
        result_in_chat=bool(turns and (turns[-1].error or not trial.error)),
        checks=[check for check in detail.checks if not (check.turn and check.turn <= len(turns))],
        messages=_without_output(messages, trial.output),
        documents=rest.pop("documents") if isinstance(rest.get("documents"), list) else [],
        spans=spans,
        spans_note=as_text(rest.pop("spans_note", None)),
        rest=rest,
    )


def went_wrong(call: Json) -> bool:
    """True if a request in a trace's `calls` got an error or no answer."""
    return bool(call.get("error") or (call.get("status") or 0) >= 400)


def _ran_tools(messages: list[Message]) -> bool:
    return any(isinstance(part, ToolResult) for message in messages for part in message.parts)


def _without_output(messages: list[Message], output: Value) -> list[Message]:
    """Leave out messages that are the output. After tool calls, a last message that is the output only says so."""
    if messages == conversation_in(output):
        return []
    if _ran_tools(messages) and messages[-1].parts == (Text(as_text(output)),):
        return [*messages[:-1], Message(messages[-1].role, (Text("(the output)"),))]
    return messages
