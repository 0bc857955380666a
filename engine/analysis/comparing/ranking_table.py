"""Formats a ranking of targets as a table with a caption, for the CLI, the TUI and exports."""

from evaltrail.domain.results.figures import DASH, dollars, interval, number, percent
from evaltrail.domain.results.ranking import Ranking, Standing
from evaltrail.domain.text.wording import counted
from evaltrail.engine.results.verdict_wording import p_figure

NUMERIC_COLUMNS = ("#", "Pass rate", "Mean", "Cost", "Adjusted p")


def ranking_title(ranking: Ranking) -> str:
    return f"Ranking by {ranking.metric}" if ranking.metric else "Ranking"


def ranking_columns(ranking: Ranking) -> dict[str, list[str]]:
    """Return the ranking table's cells by heading, without empty columns. Only `Target` cells need escaping."""
    rows = [_cells(standing, is_rate=not ranking.metric) for standing in ranking.standings]
    columns = {heading: [row[heading] for row in rows] for heading in rows[0]}
    return {heading: cells for heading, cells in columns.items() if heading == "Target" or set(cells) != {DASH}}


def _cells(standing: Standing, *, is_rate: bool) -> dict[str, str]:
    p_value = standing.adjusted_p_value
    return {
        "#": str(standing.place or DASH),
        "Target": standing.target,
        "Pass rate" if is_rate else "Mean": percent(standing.value) if is_rate else number(standing.value),
        "95% interval": interval(standing.low, standing.high, is_rate),
        "Cost": DASH if standing.cost is None else dollars(standing.cost),
        "Verdict": standing.verdict or DASH,
        "Adjusted p": DASH if p_value is None else p_figure(p_value),
    }


def ranking_note(ranking: Ranking) -> str:
    """Return the caption that says what a ranking shows. It contains no target names, so it needs no escaping."""
    if ranking.metric:
        return "No case passed or failed, so this order of means is not tested. `run compare` tests two targets."
    if ranking.standings[0].place is None:
        return "There is no order: no case passed or failed, and no metric has a direction. Give one an objective."
    if not (verdicts := [each.verdict for each in ranking.standings[1:] if each.verdict]):
        return "No other target has outcomes for the leader's cases, so nothing is tested."
    level = verdicts.count("inconclusive")
    found = f"{counted(level, 'target')} can't be told from the leader"
    if not level:
        found = "The leader beats every other target" if set(verdicts) == {"worse"} else "Each differs from the leader"
    adjusted = f", with Holm's correction over all {ranking.pairs:,} pairs" if ranking.pairs > 1 else ""
    return f"{found} (exact McNemar test{adjusted})."
