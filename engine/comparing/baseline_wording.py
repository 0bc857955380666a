"""What a run's summary says of its baseline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evaltrail.domain.baselines import Baseline, BaselineVerdict
from evaltrail.domain.summary import TargetSummary
from evaltrail.domain.wording import counted
from evaltrail.engine.comparing.wording import p_in_words


class Against(NamedTuple):
    target: str
    title: str
    """With its counterpart in the baseline, where that has another name."""
    words: str


def verdict_in_words(verdict: BaselineVerdict) -> str:
    """A clause that holds none of the user's text."""
    if not verdict.paired or verdict.p_value is None:
        return "no case passed or failed both here and in the baseline"
    found = "inconclusive against" if verdict.verdict == "inconclusive" else f"{verdict.verdict} than"
    moved = f"{verdict.regressed:,} regressed and {verdict.improved:,} improved"
    return f"{found} the baseline ({moved} of {counted(verdict.paired, 'paired case')}, {p_in_words(verdict.p_value)})"


def against_baseline(baseline: Baseline, targets: Sequence[TargetSummary]) -> Iterator[Against]:
    """For each target that has a verdict, or never will."""
    for name in (target.name for target in targets):
        if (theirs := baseline.targets.get(name)) is None:
            yield Against(name, name, "not compared, since the baseline has no such target")
        elif verdict := baseline.verdicts.get(name):
            yield Against(name, name if theirs == name else f"{theirs} → {name}", verdict_in_words(verdict))
