"""Keeps the spans that a trace stores within limits of number and size."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from evaltrail.domain.spans.model import Span
from evaltrail.domain.spans.model_messages import ROLES_BY_EVENT
from evaltrail.domain.text.jsontext import Json, dumps, text_or_json
from evaltrail.domain.text.wording import counted

MAX_SPANS = 1000
MAX_SPAN_TEXT = 10_000
MAX_SPAN_ITEMS = 128
MAX_SPANS_SIZE = 200_000
"""The characters of JSON beyond which the spans of one call are cut further."""

_LIMITS = ((MAX_SPAN_TEXT, MAX_SPAN_ITEMS), (2000, 64), (500, 32), (100, 16))
"""The characters of a text, and the attributes or events of a span, from the mildest cut to the last."""
_SHORTEST_ERROR = 500
_PROMPTS = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages")


class Capped(NamedTuple):
    spans: list[Span]
    left_out: str | None
    """A sentence that says how many spans were left out, if any were."""
    cut: str | None
    """A sentence that says how many spans lost a part of their attributes, if any did."""


def cap_spans(spans: Sequence[Span], mask: Callable[[Json], Json]) -> Capped:
    """Return the spans to store. `mask` hides secrets, so that no text is cut in the middle of one."""
    kept, left_out = _most_telling(spans), None
    if len(kept) < len(spans):
        left_out = f"Only {len(kept):,} of {len(spans):,} spans are kept."
    if len(dumps(kept)) > MAX_SPANS_SIZE:
        kept = list(map(_without_prompt, kept))
    for length, count in _LIMITS:
        stored = [_Cutter(length, count, mask).span(span) for span in kept]
        if len(dumps(stored)) <= MAX_SPANS_SIZE:
            break
    cut = sum(bool(span.get("cut")) for span in stored)
    return Capped(
        stored, left_out, f"Attributes were shortened or left out in {counted(cut, 'span')}." if cut else None
    )


def _most_telling(spans: Sequence[Span]) -> list[Span]:
    """Choose the failed spans, then those of a known kind, and then the others, each from the earliest on."""
    ranked = sorted(spans, key=lambda span: (not span["error"], span.get("kind", "other") == "other"))
    chosen = {span["id"] for span in ranked[:MAX_SPANS]}
    return [span for span in spans if span["id"] in chosen]


def _without_prompt(span: Span) -> Span:
    """Drop a span's copy of the conversation so far, which grows with each step and is in the trace's messages."""
    attributes = {name: value for name, value in span["attributes"].items() if not name.startswith(_PROMPTS)}
    events = [event for event in span["events"] if event["name"] not in ROLES_BY_EVENT]
    if (len(attributes), len(events)) == (len(span["attributes"]), len(span["events"])):
        return span
    return {**span, "attributes": attributes, "events": events, "cut": True}


class _Cutter(NamedTuple):
    length: int
    most: int
    mask: Callable[[Json], Json]

    def span(self, span: Span) -> Span:
        short = span.copy()
        short["attributes"] = self._attributes(span["attributes"])
        events = span["events"]
        if len(events) > self.most:  # An exception is usually the last event.
            events = events[: self.most - 1] + events[-1:]
        short["events"] = [{**event, "attributes": self._attributes(event["attributes"])} for event in events]
        short["error"] = self._value(span["error"], max(self.length, _SHORTEST_ERROR))
        short["name"] = self._value(span["name"], MAX_SPAN_TEXT)
        return span if short == span else {**short, "cut": True}

    def _attributes(self, attributes: dict[str, Json]) -> dict[str, Json]:
        # The items of a long list, such as `llm.tools.7.tool.json_schema`, go first.
        kept = set(sorted(attributes, key=lambda name: any(map(str.isdecimal, name.split("."))))[: self.most])
        return {name: self._value(value, self.length) for name, value in attributes.items() if name in kept}

    def _value(self, value: Json, length: int) -> Json:
        if not isinstance(value, str | list | dict) or len(text := text_or_json(value)) <= length:
            return value
        # The cut comes before any secret. A `[$NAME]` here would keep those in the messages from being restored.
        if (masked := text_or_json(self.mask(value))[:length]) != text[:length]:
            length = next(at for at in range(length) if text[at] != masked[at : at + 1])
        return text[:length] + "…"
