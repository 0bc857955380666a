"""Puts the evidence of a run with `--until-decided` into words. It quotes none of the user's data."""

from collections.abc import Iterator

from evaltrail.domain.results.decisions import EarlyStopping, Evidence
from evaltrail.domain.results.figures import dollars
from evaltrail.domain.stats.betting import CONFIDENCE
from evaltrail.domain.text.wording import counted
from evaltrail.engine.results.verdict_wording import counts_in_words, interval_in_words, points

_RULES = {"baseline": ", under the rules of the baseline", "run": ", under the rules of this run", None: ""}


def margin_in_words(margin: float) -> str:
    return f"{margin:g} point{'' if margin == 1 else 's'}"


def missed_pass_rate(least: float) -> str:
    return f"the pass rate of all the cases is shown to be below {least * 100:.12g}%"


def decision_in_words(evidence: Evidence, margin: float) -> str:
    """Return a clause such as `worse than the baseline, decided after 66 cases`."""
    found = {
        "worse": "worse than the baseline",
        "within_margin": f"not worse than the baseline by {margin_in_words(margin)} or more",
    }.get(evidence.decision or "")
    cases = counted(evidence.cases, "case")
    if not found:
        return f"undecided after {cases}"
    if not evidence.settled:
        return f"{found} after {cases}, but the minimum pass rate is still undecided"
    return f"{found}{_RULES[evidence.rules] if evidence.decision == 'worse' else ''}, decided after {cases}"


def evidence_notes(evidence: Evidence, cases_run: int) -> Iterator[str]:
    if evidence.paired:
        bounds = f"{CONFIDENCE:.1%} interval {interval_in_words(evidence.low, evidence.high)}, valid after stopping"
        yield f"the change is {points(evidence.delta)} points ({bounds})"
        yield counts_in_words(evidence) + _RULES[evidence.rules]
    if evidence.settled and (others := cases_run - evidence.cases):
        yield f"the decision leaves out {counted(others, 'case')} that ran after it, or that must pass"
    if evidence.must_pass_changed:
        yield f"the interval allows for the change in {counted(evidence.must_pass_changed, 'must-pass case')}"
    if evidence.unknown:
        cases = counted(evidence.unknown, "case")
        yield f"the interval allows for {cases} with a missing score or an infrastructure error"
    if evidence.removed:
        yield f"its lower end takes as regressed {counted(evidence.removed, 'removed case')} that had passed"


def savings_in_words(stopping: EarlyStopping, trials: int) -> str:
    saved = f"{stopping.calls_saved:,} of {counted(trials, 'call')} ({stopping.calls_saved * 100 // trials}%)"
    if stopping.cost_saved:
        saved += f", or about {dollars(stopping.cost_saved)}"
    elif stopping.cost_saved_at_least:
        saved += f", or about {dollars(stopping.cost_saved_at_least)} of the costs that are known"
    return f"Stopping early saved {saved}."
