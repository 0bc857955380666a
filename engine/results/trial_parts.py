"""Sorts a trial into the parts that the CLI, the TUI and the HTML page show, with nothing in two of them."""

from dataclasses import dataclass, replace

from evaltrail.domain.messages.labelling import conversation_in, messages_of
from evaltrail.domain.messages.model import Message, Text, ToolResult, known_calls
from evaltrail.domain.spans.tree import SpanTree, tree_of
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, as_text
from evaltrail.engine.results.chat import ChatLine, ChatView, chat_of, step_lines
from evaltrail.engine.results.trial_view import Check, TrialDetail

_CONVERSATION_FIELDS = ("turns", "ended", "user_calls")


@dataclass(frozen=True)
class TrialParts:
    values: dict[str, Value]
    """The case's values, without the turns that the chat shows and the spans that the tree does."""
    chat: ChatView | None
    result_in_chat: bool
    """True if the chat holds the trial's output or error."""
    checks: list[Check]
    """The results that belong to no turn of the chat."""
    steps: list[ChatLine]
    """Outside a conversation, the messages that led a target which ran tools to its output."""
    messages: list[Message]
    """The target's messages, unless the chat, the steps or the output holds them."""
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
    if messages == conversation_in(trial.output):
        messages = []
    ran_tools = any(isinstance(part, ToolResult) for message in messages for part in message.parts)
    if (chat or ran_tools) and isinstance(calls := rest.get("calls"), list):
        # There is a call for each turn or step, and those that went well only repeat the messages.
        last = calls[-1] if calls and trial.error and not trial.user_erred else None
        rest["calls"] = [call for call in calls if call is last or went_wrong(call)]
    if (spans := tree_of(rest)) or rest.get("spans") == []:
        del rest["spans"]
        rest.pop("gaps", None)  # The note, and the errors of evaluators, say what matters of them.
    shown = [name for name, value in detail.case.values.items() if spans and _lists_spans(value, spans)]
    shown += [chat.column] if chat and chat.column else []
    return TrialParts(
        values={name: value for name, value in detail.case.values.items() if name not in shown},
        chat=chat,
        result_in_chat=bool(turns and (turns[-1].error or trial.user_erred or not trial.error)),
        checks=[check for check in detail.checks if not (check.turn and check.turn <= len(turns))],
        steps=list(step_lines(_before_output(messages, trial.output))) if ran_tools else [],
        messages=[] if ran_tools else messages,
        documents=rest.pop("documents") if isinstance(rest.get("documents"), list) else [],
        spans=spans,
        spans_note=as_text(rest.pop("spans_note", None)),
        rest=rest,
    )


def went_wrong(call: Json) -> bool:
    """True if a request in a trace's `calls` got an error or no answer."""
    return bool(call.get("error") or (call.get("status") or 0) >= 400)


def _lists_spans(value: Value, tree: SpanTree) -> bool:
    """True if a case's value is where a recorded target got the spans from."""
    first = tree.nodes[0].span["id"]
    return isinstance(value, list) and any(isinstance(item, dict) and item.get("id") == first for item in value)


def _before_output(messages: list[Message], output: Value) -> list[Message]:
    """Leave out the text of the last message if it is the output."""
    *earlier, last = messages
    return [*earlier, replace(last, parts=tuple(part for part in last.parts if part != Text(as_text(output))))]
