"""What a run's results say, on a screen and on the command line alike. It must not import Textual."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evaltrail.domain.results.figures import spent
from evaltrail.domain.results.spending import Spending
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value

if TYPE_CHECKING:
    from evaltrail.engine import Check

STYLES = {"passed": "green", "failed": "red", "error": "yellow", "unscored": "dim", "pending": "dim"}


def other_inputs(check: Check, output: Value) -> dict[str, Value]:
    """All but the output, which is shown already."""
    return {name: value for name, value in check.inputs.items() if name != "actual" or value != output}


def model_calls(check: Check) -> list[Json]:
    """Its calls to a model, as against those to a function."""
    return [call for call in check.trace.get("calls", ()) if "request" in call]


def exchange_summary(check: Check) -> str:
    version = f"prompt version {check.prompt_version}" if check.prompt_version else None
    spending = Spending.of(check.usage)
    return " · ".join(filter(None, [version, spent(spending) if spending else None, "reused" * check.reused]))
