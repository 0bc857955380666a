"""The `span` evaluator kind, which checks the presence, count, order, errors and duration of a call's spans."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score, actual
from evaltrail.domain.scoring.evaluators.matches import equal
from evaltrail.domain.scoring.evaluators.parameters import Count, at_least, parse_if_json, read_number, read_text
from evaltrail.domain.scoring.kinds import InputHint, WrongValue
from evaltrail.domain.spans.attributes import recorded
from evaltrail.domain.spans.model import Span, SpanKind
from evaltrail.domain.spans.steps import end_of
from evaltrail.domain.spans.tools import CONTENT_ATTRIBUTES
from evaltrail.domain.suite.trace_fields import TURN_ON_SPANS
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import Value, as_text, quoted

_NAMES_SHOWN = 12
_ROUNDING = 1e-5
"""The seconds by which a span may seem to end after the next began, because times are rounded."""
_SELECTORS = ("name", "kind", "tool", "attributes")
_LIMITS = ("min", "max", "max_errors", "max_seconds")


def _read_pattern(value: Value) -> str:
    if not (text := read_text(value).strip()):
        raise ValueError("it is empty")
    return text


def _read_attributes(value: Value) -> dict[str, Value]:
    if not isinstance(found := parse_if_json(value), dict) or not found or None in found.values():
        raise WrongValue(value, 'a map of attributes to values, such as {"http.response.status_code": 200}')
    return found


def _matches(text: str | None, pattern: str) -> bool:
    # Only * and ? are wildcards, because names such as `GET /items/[id]` have brackets.
    return text is not None and fnmatchcase(text, pattern.replace("[", "[[]"))


def _is_named(span: Span, pattern: str) -> bool:
    return _matches(span["name"], pattern) or _matches(span.get("tool"), pattern)


def _check_counts(low: int | None, high: int | None) -> None:
    if low is not None and high is not None and low > high:
        raise Refused(f"No count can pass: min {low} is above max {high}.", field="options.min")


Pattern = Annotated[str, PlainValidator(_read_pattern)]


class SpanCheck(EvaluatorKind):
    """The call has a span that fits `name`, `kind`, `tool` and `attributes`. The other parameters limit how many
    such spans there are, their order, their errors and their duration. `max: 0` means that there is none."""

    kind = "span"
    shorthand = "name"
    shorthand_options = True
    default_inputs: ClassVar = {"actual": "trace"}
    actual: Any = actual("The trace of a target that records spans.")
    name: Pattern | None = Field(default=None, description="The span's name or its tool's. * and ? are wildcards.")
    span_kind: SpanKind | None = Field(default=None, alias="kind", description="What the span is of.")
    tool: Pattern | None = Field(default=None, description="The name of the span's tool, with wildcards.")
    attributes: Annotated[dict[str, Any], PlainValidator(_read_attributes), InputHint("structure")] | None = Field(
        default=None, description="Attributes that the span has, with their values. A text may have wildcards."
    )
    min: Count | None = Field(default=None, description="The fewest such spans. Default: 1, or 0 if `max` is given.")
    max: Count | None = Field(default=None, description="The most such spans.")
    after: Pattern | None = Field(default=None, description="Each begins after a span of this name has ended.")
    before: Pattern | None = Field(default=None, description="Each ends before the first span of this name begins.")
    max_errors: Count | None = Field(default=None, description="The most of them that may have failed.")
    max_seconds: Annotated[float, at_least(0, read_number)] | None = Field(
        default=None, description="The longest that each may take."
    )

    @classmethod
    def check_together(cls, fixed: Mapping[str, Value], mapped: Collection[str]) -> None:
        if not any(name in mapped or fixed[name] is not None for name in (*_SELECTORS, *_LIMITS)):
            hint = "Give `name`, `kind`, `tool` or `attributes`, or a limit for all spans such as `max_errors`."
            raise Refused("There is nothing to check.", hint, field="options.name")
        _check_counts(fixed.get("min"), fixed.get("max"))

    def score(self) -> Score:
        if not (isinstance(self.actual, dict) and isinstance(self.actual.get("spans"), list)):
            raise Refused("The trial has no spans.", TURN_ON_SPANS)
        # An empty cell must not widen the choice of spans, or lift a limit.
        for key in self.model_fields_set:
            if getattr(self, key) is None:
                raise Refused(f"`{key.removeprefix('span_')}` has no value.", "Fill it in, or skip it with `when`.")
        _check_counts(self.min, self.max)
        if not (fault := next(self._excesses(), None)):
            fault = next(self._lacks(), None)
            has_limit = any(each is not None for each in (self.max, self.max_errors, self.max_seconds))
            doubts = [*self._hidden(), *(() if fault else self._unrecorded())]
            if doubts and (fault or has_limit or self.after or self.before):
                raise Refused(f"The spans can't settle this check. {doubts[0]}")
        return {"match": not fault}, fault and f"{fault}; spans: {_names(self._spans)}"

    @property
    def _spans(self) -> list[Span]:
        spans: list[Span] = self.actual["spans"]
        return spans

    @cached_property
    def _candidates(self) -> list[Span]:
        """The spans that fit, apart from their attributes."""
        return [span for span in self._spans if self._is_candidate(span)]

    @cached_property
    def _chosen(self) -> list[Span]:
        return [span for span in self._candidates if all(self._attribute_matches(span))]

    @cached_property
    def _calls(self) -> list[list[Span]]:
        """The chosen spans, with those together that record the same call."""
        calls: dict[str, list[Span]] = {}
        for span in self._chosen:
            calls.setdefault(span.get("repeats", span["id"]), []).append(span)
        return list(calls.values())

    def _is_candidate(self, span: Span) -> bool:
        return (
            (self.name is None or _is_named(span, self.name))
            and self.span_kind in (None, span.get("kind", "other"))
            and (self.tool is None or _matches(span.get("tool"), self.tool))
        )

    def _attribute_matches(self, span: Span) -> Iterator[bool | None]:
        """Yield whether each wanted attribute has its value, or None if its value was cut or not recorded."""
        for name, wanted in (self.attributes or {}).items():
            value = recorded(span, name)
            if value is None:
                yield None if span.get("cut") or name in CONTENT_ATTRIBUTES else False
            elif span.get("cut") and isinstance(value, str) and value.endswith("…"):
                yield (isinstance(wanted, str) and wanted.endswith("*") and _matches(value[:-1], wanted)) or None
            else:
                yield (
                    _matches(as_text(value), wanted) if isinstance(wanted, str) else equal(wanted, parse_if_json(value))
                )

    def _excesses(self) -> Iterator[str]:
        """Yield the faults that no missing span could undo."""
        if self.max is not None and len(self._calls) > self.max:
            yield f"{self._count()}, above the maximum of {self.max}"
        failed = [span for call in self._calls if (span := next((each for each in call if each["error"]), None))]
        if self.max_errors is not None and len(failed) > self.max_errors:
            first = f"{quoted(failed[0]['name'])} failed with {quoted(failed[0]['error'], 200)}"
            yield first if len(failed) == 1 else f"{len(failed)} spans failed; {first}"
        starts = [span["start"] for span in self._named(self.before)]
        for span in self._chosen:
            if self.max_seconds is not None and span["duration"] > self.max_seconds:
                yield f"{quoted(span['name'])} took {span['duration']:g} s, above the maximum of {self.max_seconds:g}"
            if any(start + _ROUNDING < end_of(span) for start in starts):
                yield f"{quoted(span['name'])} had not ended when {quoted(self.before)} began"

    def _lacks(self) -> Iterator[str]:
        """Yield the faults that a missing span could undo."""
        fewest = self.min if self.min is not None else int(self.max is None)
        if len(self._calls) < fewest:
            yield self._count() + (f", below the minimum of {fewest}" if self._calls else "")
        if self.before and self._chosen and not self._named(self.before):
            yield f"no span is named {quoted(self.before)}"
        earlier = [span for span in self._named(self.after) if not span.get("unfinished")]
        for span in self._chosen if self.after else ():
            if not any(each is not span and end_of(each) <= span["start"] + _ROUNDING for each in earlier):
                yield f"{quoted(span['name'])} began before any {quoted(self.after)} had ended"

    def _hidden(self) -> Iterator[str]:
        """Yield the reasons why a span that fits may have been made, and not be among the chosen ones."""
        if gap := self.actual.get("gaps", {}).get("spans"):
            yield gap
        # The spans that `before` and `after` name can be of any kind.
        reads_others = (self.span_kind in (None, "other") and not self.tool) or self.before or self.after
        if reads_others and (gap := self.actual.get("gaps", {}).get("other_spans")):
            yield gap
        for span in self._candidates:
            if None in (matches := list(self._attribute_matches(span))) and False not in matches:
                yield f"An attribute of {quoted(span['name'])} was cut short or not recorded."

    def _unrecorded(self) -> Iterator[str]:
        """Yield the reasons why the spans may not show something that the agent did."""
        if (
            not self._candidates
            and self.span_kind != "other"
            and (gap := self.actual.get("gaps", {}).get("tool_calls"))
        ):
            yield f"{gap} To check spans of no convention, give `kind: other`."
        if self.span_kind == "tool" or (self.span_kind is None and (self.name or self.tool)):
            asked = Counter(call["name"] for call in self.actual.get("tool_calls", ()))
            ran = Counter(span.get("tool") for span in self._spans if "repeats" not in span)
            for tool in (name for name, count in asked.items() if count > ran[name]):
                if all(pattern is None or _matches(tool, pattern) for pattern in (self.name, self.tool)):
                    yield f"The model called {tool}, but no span shows whether it ran. `tool_calls` checks such calls."
        if self.max_errors is not None or self.max_seconds is not None or self.before:
            yield from (f"{quoted(span['name'])} had not ended." for span in self._chosen if span.get("unfinished"))

    def _named(self, pattern: str | None) -> list[Span]:
        return [span for span in self._spans if _is_named(span, pattern)] if pattern else []

    def _count(self) -> str:
        wanted = zip(_SELECTORS, (self.name, self.span_kind, self.tool, self.attributes), strict=True)
        described = listed([f"{name} {quoted(value, 120)}" for name, value in wanted if value is not None])
        number = counted(len(self._calls), "span") if self._calls else "no span"
        return f"{number} with {described}" if described else number


def _names(spans: Sequence[Span]) -> str:
    counts = Counter(span["name"] for span in spans)
    return listed([quoted(name) + (f" ({n} times)" if n > 1 else "") for name, n in counts.items()], _NAMES_SHOWN)
