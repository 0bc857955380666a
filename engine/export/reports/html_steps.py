"""Prepares a trial's chat, messages, documents and spans for the HTML page, within a number of characters."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from markupsafe import escape

from evaltrail.domain.messages.labelling import LabelledPart, steps
from evaltrail.domain.results import span_wording
from evaltrail.domain.results.figures import measured
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.spans.tree import DEEPEST_INDENT, Node, SpanTree
from evaltrail.domain.text.wording import counted
from evaltrail.engine.export.reports.plain_text import excerpt, one_line
from evaltrail.engine.results.chat import ChatTurn, ChatView
from evaltrail.engine.results.trial_parts import TrialParts

_MARKUP = 40
_SPAN_MARKUP = 400
"""Roughly the characters of HTML around a value and around a span. They count, since a trace has many short values."""
_MIN_VALUE_LENGTH = 500
_Pairs = list[tuple[str, str]]


class TurnRow(NamedTuple):
    turn: ChatTurn
    lines: list[tuple[str, str, str]]
    """The kind, label and text of each line."""
    checks: list[tuple[Outcome, str, str]]
    """The outcome and name of each check, and what it asks for with its numbers and notes."""


@dataclass(frozen=True)
class SpanRow:
    node: Node
    name: str
    left: float
    width: float
    """The span's length, as a percentage of the timeline, like `left`."""
    facts: str
    sections: list[tuple[str, _Pairs]]
    children: list["SpanRow"] = field(default_factory=list)


class ShownSteps:
    """What the page shows of a trial's steps. `size` is about how many characters that takes."""

    def __init__(self, parts: TrialParts, room: int) -> None:
        self.parts, self.size, self._room = parts, 0, room
        self._limit = max(room // 40, _MIN_VALUE_LENGTH)
        self._left_out: list[str] = []
        self.turns = [self._turn(parts.chat, turn) for turn in parts.chat.turns] if parts.chat else []
        self.unsaid = [self._text(message) for message in parts.chat.unsaid] if parts.chat else []
        self.roots = self._spans(parts.spans) if parts.spans else []
        labelled = [*((line.label, line.text) for line in parts.steps), *steps(parts.messages)]
        self.messages = self._within_room(labelled, "step")
        self.user_error = self._text(parts.chat.user_error) if parts.chat and parts.chat.user_error else ""
        self.documents = self._within_room([(str(at), text) for at, text in enumerate(parts.documents, 1)], "document")

    @property
    def left_out(self) -> str:
        return f"To stay quick, the page leaves out {' and '.join(self._left_out)}." if self._left_out else ""

    def _text(self, value: object) -> str:
        text = "null" if value is None else excerpt(value, self._limit if self.size < self._room else _MIN_VALUE_LENGTH)
        self.size += len(escape(text)) + _MARKUP
        return text

    def _pairs(self, pairs: Iterable[LabelledPart]) -> _Pairs:
        return [(self._text(label[:200]), self._text(value)) for label, value in pairs]

    def _within_room(self, pairs: list[LabelledPart], noun: str) -> _Pairs:
        kept: _Pairs = []
        for pair in pairs:
            if self.size > 2 * self._room:
                self._left_out.append(counted(len(pairs) - len(kept), noun))
                break
            kept += self._pairs([pair])
        return kept

    def _turn(self, chat: ChatView, turn: ChatTurn) -> TurnRow:
        checks = []
        for check, written in chat.checks_of(turn):
            numbers = [
                f"{name} = {measured(value)}" for name, value in check.metrics.items() if type(value) is not bool
            ]
            said = filter(None, [written, *numbers, check.error, *check.notes.values()])
            checks.append((check.outcome, check.evaluator, self._text("\n".join(said))))
        return TurnRow(turn, [(line.kind, line.label, self._text(line.text)) for line in turn.lines()], checks)

    def _spans(self, tree: SpanTree) -> list[SpanRow]:
        nodes = tree.outline(max(self._room // (2 * _SPAN_MARKUP), 1))
        self.size += len(nodes) * _SPAN_MARKUP
        sections = {}
        for node in sorted(nodes, key=lambda node: (not node.is_cause, node.span.get("kind") != "tool")):
            if self.size < self._room:
                found = span_wording.span_sections(tree, node)
                sections[node] = [(one_line(title, 200), self._pairs(pairs)) for title, pairs in found]
        if rest := len(tree.nodes) - len(nodes):
            self._left_out.append(counted(rest, "span"))
        if rest := len(nodes) - len(sections):
            self._left_out.append(f"the details of {counted(rest, 'span')}")
        roots: list[SpanRow] = []
        # Browsers limit how deep elements nest, so very deep spans are listed side by side.
        above: list[SpanRow] = []
        for node in nodes:
            start, end = tree.extent(node)
            name, facts = one_line(node.span["name"], 200), span_wording.span_facts(tree, node)
            row = SpanRow(node, name, 100 * start, 100 * (end - start), facts, sections.get(node, []))
            while above and not _is_inside(node, above[-1].node):
                above.pop()
            (above[-1].children if above else roots).append(row)
            if node.depth < DEEPEST_INDENT:
                above.append(row)
        return roots


def _is_inside(node: Node, other: Node) -> bool:
    while node.parent and node.depth > other.depth:
        node = node.parent
    return node is other
