"""Lists the tokens that each of an agent's model calls used."""

from collections.abc import Sequence
from typing import NamedTuple

from evaltrail.domain.spans.attributes import SpanTokens, model_names, states_no_tokens, tokens_of
from evaltrail.domain.spans.model import Span
from evaltrail.domain.spans.steps import Step, Steps, end_of


class ModelCall(NamedTuple):
    span: str
    """The name of the span that records the call."""
    models: list[str]
    """The names of the model, the most exact first."""
    tokens: SpanTokens | None
    is_embedding: bool = False


def model_calls(steps: Steps) -> list[ModelCall]:
    """Return the calls that were paid for. As for a chat target, one that failed without using tokens is free."""
    paid = [step for step in steps.models if step.tokens or not step.failed]
    enclosing = [*steps.wrappers, *steps.of_kind("agent", "tool", "other")]
    stating = {span["id"]: span for span in enclosing if tokens_of(span)}
    totals = [span for span in stating.values() if not any(each["id"] in stating for each in steps.ancestors(span))]
    covered = [step for step in paid if any(_covers(total, step, steps) for total in totals)]
    calls = {
        step: ModelCall(step.spans[0]["name"], step.models, step.tokens, step.kind == "embedding") for step in paid
    }
    if not (rest := _remainder(totals, covered)):
        return list(calls.values())
    # The totals say what the calls without counts of their own used, or that some calls have no span.
    uncounted = [calls.pop(step) for step in covered if not step.tokens and step.kind == "model"]
    names = [call.models for call in uncounted] or [model_names(span) for span in totals]
    models = names[0] if all(each == names[0] for each in names) else []
    return [*calls.values(), ModelCall(totals[0]["name"], models, rest)]


def shows_no_spending(steps: Steps) -> bool:
    """For spans without a paid call, True if they show that there was none. Otherwise it may only lack a span."""
    return bool(steps.models) or any(map(states_no_tokens, steps.of_kind("agent")))


def _covers(total: Span, step: Step, steps: Steps) -> bool:
    """True if a call is counted in a span's totals. Some instrumentations lose the parent, so time counts too."""
    is_inside = any(each is total for span in step.spans for each in steps.ancestors(span))
    return is_inside or total["start"] <= step.start < end_of(total)


def _remainder(totals: Sequence[Span], covered: Sequence[Step]) -> SpanTokens | None:
    """Return the tokens that enclosing spans state beyond those of the calls in them, if there are any."""
    stated = list(filter(None, map(tokens_of, totals)))
    counted = [step.tokens for step in covered if step.tokens and step.kind == "model"]
    read, written, cached = (
        max(0, sum(each[side] or 0 for each in stated) - sum(each[side] or 0 for each in counted)) for side in range(3)
    )
    if not (read or written):
        return None
    return SpanTokens(read, None if any(each.output is None for each in stated) else written, min(cached, read))
