"""What the forms that start and resume a run say of money, and ask about it."""

from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
from evaltrail.engine import RunView, SuiteView
from evaltrail.tui.widgets.fields import TextField


def may_cost(suite: SuiteView, last: RunView | None) -> bool:
    """Whether it calls a model, or an application that has stated its usage."""
    return (
        any(target.kind == "chat" for target in suite.targets)
        or any(evaluator_kind(evaluator.kind).paid for evaluator in suite.evaluators)
        or bool(last and any(target.usage for target in last.targets))
    )


def limit_field(limit: float | None = None) -> TextField:
    hint = "USD, targets and judges together. Empty: no limit."
    return TextField("max_cost", "Max cost", "" if limit is None else f"{limit:g}", hint=hint)
