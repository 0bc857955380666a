"""The styles and wording that the CLI and the TUI both use to show a trial."""

from evaltrail.domain.results.figures import spent
from evaltrail.domain.results.spending import Spending
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value
from evaltrail.engine import Check, TrialDetail
from evaltrail.engine.frontend import named_checks

STYLES = {"passed": "green", "failed": "red", "error": "yellow", "unscored": "dim", "pending": "dim"}


def kind_to_show(check: Check) -> str:
    """Return an evaluator's kind, or "" if its name already says it, as `judge` and `judge#2` do."""
    return "" if check.evaluator.partition("#")[0].removesuffix(" (check)") == check.kind else check.kind


def other_inputs(check: Check, output: Value) -> dict[str, Value]:
    """Return an evaluator's inputs, omitting `actual` if it only repeats the trial's output."""
    return {name: value for name, value in check.inputs.items() if name != "actual" or value != output}


def written_checks(detail: TrialDetail) -> dict[str, str]:
    """Return each of the case's own checks as it is written, by the name of its result. Those results come last."""
    lines = named_checks(detail.case.checks).values()
    return {check.evaluator: line for check, line in zip(reversed(detail.checks), reversed(lines), strict=False)}


def model_calls(check: Check) -> list[Json]:
    """Return the calls that an evaluator made to a model, leaving out calls to a user's function."""
    return [call for call in check.trace.get("calls", ()) if "request" in call]


def exchange_summary(check: Check) -> str:
    version = f"prompt version {check.prompt_version}" if check.prompt_version else None
    spending = Spending.of(check.usage)
    return " · ".join(
        filter(None, [version, spent(spending) if spending else None, "reused" if check.reused else None])
    )
