"""Turns the spans of one call into the trace and the usage that the log stores."""

from collections.abc import Sequence
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.spans.model import Span
from evaltrail.domain.spans.reading import read_trace
from evaltrail.domain.spans.steps import Steps
from evaltrail.domain.spans.usage import model_calls, shows_no_spending
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.spans.pricing import Unpriced, total_cost, total_tokens

_MOST_WARNINGS = 20


class Traced(NamedTuple):
    trace: dict[str, Json]
    """The fields to add to the call's trace."""
    usage: dict[str, Json]
    """The tokens and cost. It is empty if the spans say nothing of a model's call."""


def read_reported_spans(trace: dict[str, Json], services: Services) -> Traced:
    """Return the whole trace of a Python call, with what its spans say in place of the spans as they were reported."""
    if "spans" not in trace:
        return Traced(trace, {})
    rest = dict(trace)
    incomplete, lacks_others = rest.pop("spans_note", None), rest.pop("other_spans_note", None)
    traced = read_spans(rest.pop("spans"), services, incomplete=incomplete, lacks_others=lacks_others)
    return Traced(rest | traced.trace, traced.usage)


def read_spans(
    spans: Sequence[Span], services: Services, *, incomplete: str | None = None, lacks_others: str | None = None
) -> Traced:
    """Return what a call's spans say. `incomplete` is a sentence that says why some spans may be missing.

    `lacks_others` is such a sentence for spans of the kind `other` alone, which hold no tool call, document or token.
    """
    steps = Steps(spans)
    trace, calls = read_trace(steps, services.scrub, incomplete, lacks_others), model_calls(steps)
    if not (calls or incomplete) and shows_no_spending(steps):
        return Traced(trace, {"input_tokens": 0, "output_tokens": 0, "cost": 0.0})
    usage = {} if incomplete else total_tokens(calls)
    try:
        if incomplete:
            raise Refused(incomplete)
        usage["cost"] = total_cost(calls, services.suite)
    except Refused as unknown:
        trace["gaps"] = trace.get("gaps", {}) | {"cost": str(unknown)}
        if isinstance(unknown, Unpriced) and len(services.warnings) < _MOST_WARNINGS:
            warning = f"The cost of some trials is unknown. {unknown}"
            services.warnings["", unknown.message] = services.secrets.mask_message(warning)
    # Calls were paid for even if nothing is known of them.
    return Traced(trace, usage or ({"replies": 1} if calls else {}))
