"""Renders a case's outcomes over runs as a strip of symbols."""

from rich.text import Text

from evaltrail.domain.results.case_history import CaseHistory, pattern_words
from evaltrail.presentation.trial_wording import STYLES


def strip(history: CaseHistory) -> Text:
    styled = ((each.symbol, "magenta" if each.mixed else STYLES[each.outcome]) for each in history.outcomes)
    return Text.assemble(*styled)


def strip_line(history: CaseHistory) -> Text:
    """Return a strip with its pattern and its runs, as in `✓✓✗ newly failing, runs 2–5`."""
    first, last = history.outcomes[0].run, history.outcomes[-1].run
    runs = f"run {last}" if first == last else f"runs {first}–{last}"
    pattern = f"{pattern_words(history.pattern)}, " if history.pattern else ""
    return Text.assemble(strip(history), "  ", pattern, (runs, "dim"))
