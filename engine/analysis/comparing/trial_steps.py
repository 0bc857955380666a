"""Lists the steps that a trial took, from its turns, messages and spans, in a form that can be compared."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from evaltrail.domain.messages.calls import parsed
from evaltrail.domain.messages.labelling import conversation_in, messages_of
from evaltrail.domain.messages.model import Message, ToolCall, ToolResult, Unknown, known_calls
from evaltrail.domain.spans.content import content_of
from evaltrail.domain.spans.documents import retrieved
from evaltrail.domain.spans.tools import tool_result
from evaltrail.domain.spans.tree import Node, tree_of
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import plain
from evaltrail.engine.results.chat import chat_of
from evaltrail.engine.results.trial_view import TrialDetail

StepKind: TypeAlias = Literal["message", "tool_call", "tool_result", "tool_error", "reply", "error"]


@dataclass(frozen=True)
class TrialStep:
    """One thing that happened in a trial. A retrieval counts as a tool, and `error` is the end of a failed trial."""

    kind: StepKind
    turn: int | None
    tool: str | None
    value: Json
    """The message, arguments, result, reply or error."""
    recorded: bool = True
    """False if the trace doesn't hold the value, as when an application keeps contents out of its spans."""


@dataclass(frozen=True, eq=False)
class Action:
    """A tool's call with its result, or any other single step."""

    steps: tuple[TrialStep, ...]
    batches: frozenset[object] = frozenset()
    """Calls that a model asked for at once have an item of this set in common."""
    node: Node | None = None

    @property
    def is_call(self) -> bool:
        return self.steps[0].kind == "tool_call"

    def is_parallel_to(self, other: "Action") -> bool:
        if self.batches & other.batches:
            return True
        if not (self.node and other.node):
            return False
        return max(self.node.span["start"], other.node.span["start"]) < min(self.node.end, other.node.end)


class StepsTaken(NamedTuple):
    actions: list[Action]
    gap: Literal["erased", "absent", "incomplete", "no_calls"] | None
    """Why the actions may not be all that the trial did. With `no_calls`, only a conversation's turns are known."""


def steps_taken(detail: TrialDetail) -> StepsTaken:
    trial, trace = detail.trial, detail.trace
    if detail.erasure:
        return StepsTaken([], "erased")
    tree, chat = tree_of(trace), chat_of(detail)
    nodes = sorted(tree.nodes if tree else [], key=lambda node: node.span["start"])
    messages = messages_of(trace["messages"]) if trace.get("messages") else conversation_in(trial.output) or []
    if not known_calls(messages) and isinstance(listed := trace.get("tool_calls"), list) and listed:
        messages = messages_of([{"role": "assistant", "tool_calls": [call]} for call in listed])
    if not (chat or messages or nodes or "tool_calls" in trace):
        return StepsTaken([], "absent")
    actions: list[Action] = []
    for turn in chat.turns if chat else []:
        actions.append(Action((TrialStep("message", turn.number, None, turn.message),)))
        actions += _calls([node for node in nodes if node.span.get("turn") == turn.number], turn.steps, turn.number)
        kind: StepKind = "error" if turn.error else "reply"
        actions.append(Action((TrialStep(kind, turn.number, None, turn.error or plain(turn.reply)),)))
    if not chat:
        actions += _calls(nodes, messages, None)
    if trial.error and not (chat and chat.turns[-1].error):
        actions.append(Action((TrialStep("error", len(chat.turns) + 1 if chat else None, None, trial.error),)))
    has_gap = any(name in trace.get("gaps", ()) for name in ("spans", "tool_calls"))
    if has_gap or any(isinstance(part, Unknown) for message in messages for part in message.parts):
        return StepsTaken(actions, "incomplete")
    knows_calls = not chat or "tool_calls" in trace or any(action.is_call for action in actions)
    return StepsTaken(actions, None if knows_calls else "no_calls")


def _calls(nodes: Sequence[Node], messages: Sequence[Message], turn: int | None) -> list[Action]:
    """Return the tool calls of the messages, with the retrievals among them in the order of time.

    A trace's messages are read from its spans before those are shortened, so the spans add only times and retrievals.
    """
    actions = list(_tool_calls(messages, [node for node in nodes if "repeats" not in node.span], turn))
    for node in (node for node in nodes if node.span.get("kind") == "retrieval"):
        later = (at for at, each in enumerate(actions) if each.node and each.node.span["start"] > node.span["start"])
        actions.insert(next(later, len(actions)), _retrieval(node, turn))
    return actions


def _retrieval(node: Node, turn: int | None) -> Action:
    span, name = node.span, node.span["name"]
    query, documents, is_whole = content_of(span).values.get("input"), retrieved([span]), not span.get("cut")
    call = TrialStep("tool_call", turn, name, query, is_whole and query is not None)
    if span["error"]:
        return Action((call, TrialStep("tool_error", turn, name, span["error"])), node=node)
    found = [document.text or document.id for document in documents or ()]
    return Action((call, TrialStep("tool_result", turn, name, found, is_whole and documents is not None)), node=node)


def _tool_calls(messages: Sequence[Message], nodes: Sequence[Node], turn: int | None) -> Iterator[Action]:
    calls: list[tuple[ToolCall, int, int]] = []
    results: dict[int, ToolResult] = {}
    waiting: list[int] = []
    for number, message in enumerate(messages):
        for part in message.parts:
            if isinstance(part, ToolCall):
                waiting.append(len(calls))
                calls.append((part, number, len(results)))
            elif isinstance(part, ToolResult) and waiting:
                at = _answered(part, {at: calls[at][0] for at in waiting})
                waiting.remove(at)
                results[at] = part
    spans: dict[str | None, deque[Node]] = defaultdict(deque)
    for node in nodes:
        spans[node.span.get("tool")].append(node)
    for at, (call, number, results_before) in enumerate(calls):
        result, span = results.get(at), spans[call.name].popleft() if spans[call.name] else None
        if span and result and not (result.failed or result.content) and tool_result(span.span) is None:
            result = None  # With content capture off, a prompt still lists each result, but empty.
        kind: StepKind = "tool_error" if result and result.failed else "tool_result"
        asked = TrialStep("tool_call", turn, call.name, call.arguments, not (call.as_text or call.arguments_unknown))
        answer = TrialStep(kind, turn, call.name, result and parsed(result.content), result is not None)
        # Some formats give each of several parallel calls a message of its own, with all the results after them.
        batches = {(turn, "message", number), *([(turn, "results", results_before)] if result else [])}
        yield Action((asked, answer), frozenset(batches), span)


def _answered(result: ToolResult, calls: Mapping[int, ToolCall]) -> int:
    """Return the key of the call that a result belongs to: by its id, else by its tool's name, else the first."""
    id, name = result.call_id or object(), result.name
    return max(calls, key=lambda at: (calls[at].id == id, calls[at].name == name))
