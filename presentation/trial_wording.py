"""The styles and wording that the CLI and the TUI both use to show a trial."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from evaltrail.domain.events.exchanges import unpack_calls
from evaltrail.domain.results.figures import spent
from evaltrail.domain.results.spending import Spending
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value

if TYPE_CHECKING:  # These bring in every kind, which `case list` and `case show` don't need.
    from evaltrail.engine import Check, TrialDetail

STYLES = {"passed": "green", "failed": "red", "error": "yellow", "unscored": "dim", "pending": "dim"}


def case_in_list(name: str) -> str:
    """Return a case's name for a narrow list. A pytest test's loses its file, which would crowd out the rest."""
    return re.sub(r"^[^:]+\.py::(?=.)", "", name)


def kind_to_show(check: Check) -> str:
    """Return an evaluator's kind, or "" if its name already says it, as `judge` and `judge#2` do."""
    return "" if check.evaluator.partition("#")[0].removesuffix(" (check)") == check.kind else check.kind


def other_inputs(check: Check, output: Value, trace: Mapping[str, Json]) -> dict[str, Value]:
    """Return an evaluator's inputs, omitting those that only repeat the output or a list that the trace shows."""
    if check.kind == "unconverted":
        return {}  # Its only input is its error.
    lists = [part for key in ("messages", "turns", "spans", "documents") if isinstance(part := trace.get(key), list)]

    def repeats(name: str, value: Value) -> bool:
        if name == "actual" and value == output:
            return True
        # A check on a turn reads only a stretch of such a list.
        return name != "expected" and any(_is_stretch(value, of=part) for part in lists)

    return {name: value for name, value in check.inputs.items() if not repeats(name, value)}


def _is_stretch(value: Value, *, of: list[Json]) -> bool:
    if not (isinstance(value, list) and value and value[0] in of):
        return False
    return of[of.index(value[0]) :][: len(value)] == value


def written_checks(detail: TrialDetail) -> dict[str, str]:
    """Return each of the case's own checks as it is written, by the name of its result. Those results come last."""
    from evaltrail.engine.frontend import named_checks

    lines = named_checks(detail.case.checks).values()
    results = [check for check in detail.checks if check.turn is None]
    return {check.evaluator: line for check, line in zip(reversed(results), reversed(lines), strict=False)}


def user_calls(detail: TrialDetail) -> list[Json]:
    """Return a simulated user's last call to its model if the user erred. Its other calls only repeat the chat."""
    calls = unpack_calls(detail.trace.get("user_calls") or []) if detail.trial.user_erred else []
    return [call for call in calls[-1:] if "request" in call]


def model_calls(check: Check) -> list[Json]:
    """Return the calls that an evaluator made to a model, leaving out calls to a user's function."""
    return [call for call in check.trace.get("calls", ()) if "request" in call]


def exchange_summary(check: Check) -> str:
    version = f"prompt version {check.prompt_version}" if check.prompt_version else None
    spending = Spending.of(check.usage)
    return " · ".join(
        filter(None, [version, spent(spending) if spending else None, "reused" if check.reused else None])
    )
