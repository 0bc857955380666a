"""The styles and wording that the CLI and the TUI both use to show a trial."""

from evaltrail.domain.results.figures import spent
from evaltrail.domain.results.spending import Spending
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value
from evaltrail.engine import Check

STYLES = {"passed": "green", "failed": "red", "error": "yellow", "unscored": "dim", "pending": "dim"}


def other_inputs(check: Check, output: Value) -> dict[str, Value]:
    """Return an evaluator's inputs, omitting `actual` if it only repeats the trial's output."""
    return {name: value for name, value in check.inputs.items() if name != "actual" or value != output}


def model_calls(check: Check) -> list[Json]:
    """Return the calls that an evaluator made to a model, leaving out calls to a user's function."""
    return [call for call in check.trace.get("calls", ()) if "request" in call]


def exchange_summary(check: Check) -> str:
    version = f"prompt version {check.prompt_version}" if check.prompt_version else None
    spending = Spending.of(check.usage)
    return " · ".join(
        filter(None, [version, spent(spending) if spending else None, "reused" if check.reused else None])
    )
