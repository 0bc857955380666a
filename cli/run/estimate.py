"""Prints the estimate of `run start --dry-run`."""

from evaltrail.cli.printing import print_json, say, warn
from evaltrail.cli.tables import Cell, print_table
from evaltrail.domain.results.figures import dollars
from evaltrail.domain.text.wording import counted
from evaltrail.engine import Estimate, Forecast


def print_estimate(estimate: Estimate, as_json: bool) -> None:
    warn(estimate.warnings)
    if as_json:
        print_json(estimate.as_json())
        return
    say(f"A run of {estimate.suite} would have {counted(estimate.trials, 'trial')}.", "bold")
    if estimate.forecasts:
        headings = ["Target or judge", "Calls", "Tokens in", "Tokens out", "Cost"]
        print_table(headings, map(_row, estimate.forecasts), right=[1, 2, 3, 4], wrap=True, indent=2)
    for note in estimate.notes():
        say(note, "dim", indent=2)
    say(estimate.sentence, "bold")
    say("Nothing was written or called.", "dim")


def _row(forecast: Forecast) -> list[Cell]:
    counts = forecast.calls, forecast.input_tokens, forecast.output_tokens
    cost = "unknown" if forecast.cost is None else dollars(forecast.cost)
    return [forecast.who, *("unknown" if count is None else f"{count:,}" for count in counts), cost]
