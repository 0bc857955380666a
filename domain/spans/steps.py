"""Groups spans into an agent's steps, so that a call which several spans record counts once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from evaltrail.domain.spans.attributes import (
    OPENINFERENCE_KIND,
    SpanTokens,
    kind_of,
    may_be_model,
    model_names,
    recorded,
    recorded_text,
    tokens_of,
)
from evaltrail.domain.spans.model import Span, SpanKind
from evaltrail.domain.spans.tools import tool_arguments, tool_call_id, tool_name


def end_of(span: Span) -> float:
    return span["start"] + span["duration"]


@dataclass(eq=False)
class Step:
    """One call of a model or a tool."""

    kind: SpanKind
    spans: list[Span]
    """The spans that record the call, in the order in which they began."""

    @property
    def start(self) -> float:
        return self.spans[0]["start"]

    @property
    def error(self) -> str | None:
        return next((span["error"] for span in self.spans if span["error"]), None)

    @property
    def failed(self) -> bool:
        """True if the call ended with an error. A framework may have recovered from one in an inner span."""
        return all(span["error"] and not span.get("unfinished") for span in self.spans)

    @property
    def models(self) -> list[str]:
        # The innermost span knows best which model a router or a fallback chose.
        return list(dict.fromkeys(name for span in reversed(self.spans) for name in model_names(span)))

    @cached_property
    def tokens(self) -> SpanTokens | None:
        stated = filter(None, map(tokens_of, self.spans))
        return max(stated, key=lambda each: (each.input + (each.output or 0), each.cached), default=None)


class Steps:
    """The spans of one call of a target, and the calls of models and tools among them."""

    def __init__(self, spans: Iterable[Span]) -> None:
        # An exporter that retries may send a span twice.
        self._by_id = {span["id"]: span for span in spans}
        self.kinds = {id: kind_of(span) for id, span in self._by_id.items()}
        self.spans = sorted(self._by_id.values(), key=lambda span: (span["start"], -span["duration"]))
        self.kinds |= dict.fromkeys(self._unlabelled_models(), "model")
        self.wrappers: list[Span] = []
        """The model spans that enclose several calls, as a retry or a fallback does. They are no steps."""
        self.models = self._group_models("model") + self._group_models("embedding")
        self.tools = self._group("tool", self.of_kind("tool"))

    def of_kind(self, *kinds: SpanKind) -> list[Span]:
        return [span for span in self.spans if self.kinds[span["id"]] in kinds]

    @property
    def has_chain(self) -> bool:
        """True if a span is one of OpenInference's chains, which only an agent framework makes."""
        return any(recorded(span, OPENINFERENCE_KIND) == "CHAIN" for span in self.spans)

    def ancestors(self, span: Span) -> Iterator[Span]:
        seen = {span["id"]}
        while (parent := self._by_id.get(span["parent"] or "")) and parent["id"] not in seen:
            seen.add(parent["id"])
            yield (span := parent)

    def _unlabelled_models(self) -> set[str]:
        """Return the ids of the spans that only their tokens show to be model calls. One around steps has totals."""
        if not (found := {span["id"] for span in self.spans if may_be_model(span)}):
            return found
        inner = (span for span in self.spans if span["id"] in found or self.kinds[span["id"]] != "other")
        return found - {outer["id"] for span in inner for outer in self.ancestors(span)}

    def _enclosing(self, span: Span) -> Span | None:
        """Return the nearest ancestor that has a kind, if that is the span's own kind."""
        nearest = next((each for each in self.ancestors(span) if self.kinds[each["id"]] != "other"), None)
        return nearest if nearest and self.kinds[nearest["id"]] == self.kinds[span["id"]] else None

    def _group_models(self, kind: SpanKind) -> list[Step]:
        spans = self.of_kind(kind)
        inner: dict[str, list[Span]] = {}
        for span in spans:
            if (outer := self._enclosing(span)) and not _conflict(kind, outer, span):
                inner.setdefault(outer["id"], []).append(span)
        wrapping = {id for id, each in inner.items() if len(each) > 1}
        self.wrappers += [span for span in spans if span["id"] in wrapping]
        return self._group(kind, [span for span in spans if span["id"] not in wrapping])

    def _group(self, kind: SpanKind, spans: Sequence[Span]) -> list[Step]:
        steps: list[Step] = []
        running: list[Step] = []
        step_of: dict[str, Step] = {}
        for span in sorted(spans, key=lambda each: (each["start"], sum(1 for _ in self.ancestors(each)))):
            running = [step for step in running if end_of(step.spans[0]) > span["start"]]
            outer = self._enclosing(span)
            step = step_of.get(outer["id"]) if outer and not _conflict(kind, outer, span) else None
            step = step or next((each for each in running if _is_second_record(span, each)), None)
            if step:
                step.spans.append(span)
            else:
                steps.append(step := Step(kind, [span]))
                running.append(step)
            step_of[span["id"]] = step
        return steps


def _conflict(kind: SpanKind, one: Span, other: Span) -> bool:
    """True if two spans state things that can't both be true of one call."""
    if kind != "tool":
        ids, tokens = [_reply_id(each) for each in (one, other)], [_counts(each) for each in (one, other)]
        is_another = (all(ids) and ids[0] != ids[1]) or not _may_be_one_model(model_names(one), model_names(other))
        return is_another and all(tokens) and tokens[0] != tokens[1]
    if tool_name(one) != tool_name(other):
        return True
    if all(ids := [tool_call_id(one), tool_call_id(other)]):
        return ids[0] != ids[1]
    ours, theirs = tool_arguments(one), tool_arguments(other)
    return type(ours) is type(theirs) and ours != theirs


def _is_second_record(span: Span, step: Step) -> bool:
    """True if another instrumentation made `span` for the call of a running step. One never records a call twice."""
    if any(_instrumentation(span) == _instrumentation(each) for each in step.spans):
        return False
    if step.kind == "tool":
        return not any(_conflict("tool", span, each) for each in step.spans)
    if (id := _reply_id(span)) and (ids := set(filter(None, map(_reply_id, step.spans)))):
        return id in ids
    same_model = _may_be_one_model(model_names(span), step.models)
    return same_model and any(_counts(span) == _counts(each) for each in step.spans)


def _may_be_one_model(names: Sequence[str], others: Sequence[str]) -> bool:
    """True unless both are named and neither name holds the other, as `openai/gpt-4.1` holds `gpt-4.1`."""
    return not (names and others) or any(one in other or other in one for one in names for other in others)


def _instrumentation(span: Span) -> tuple[str | None, bool]:
    return span.get("scope"), OPENINFERENCE_KIND in span["attributes"]


def _reply_id(span: Span) -> str | None:
    return recorded_text(span, "gen_ai.response.id")


def _counts(span: Span) -> tuple[int, int | None] | None:
    return (tokens.input, tokens.output) if (tokens := tokens_of(span)) else None
