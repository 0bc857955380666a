"""Formats the explanation of a change in a pass rate as plain text, for the CLI, the TUI and the exports."""

import math
from fractions import Fraction

from evaltrail.domain.history.commits import authors
from evaltrail.domain.results.explaining.explanation import Cause, CitedOperation, Explanation, MovedCase
from evaltrail.domain.text.wording import counted, operations_in_words

_MAX_DIGITS = 3
_MAX_MESSAGE = 60


def heading(explanation: Explanation) -> str:
    """Return a heading such as `bot: 60% in run 1, 70% in run 2`."""
    (first, second), runs, digits = explanation.targets, explanation.runs, _digits(explanation)
    was, now = ("no pass rate" if rate is None else f"{float(rate * 100):.{digits}f}%" for rate in explanation.rates)
    if first == second:
        return f"{first}: {was} in run {runs[0]}, {now} in run {runs[1]}"
    return f"{first}: {was} in run {runs[0]}; {second}: {now} in run {runs[1]}"


def sentence(explanation: Explanation) -> str:
    """Return a summary such as `+10 points: all from a looser threshold on close.distance (operation 12).`"""
    if explanation.share is None:
        return "There is no change to explain: a run in which nothing was judged has no pass rate."
    total, *effects = points(explanation)
    notable = [each for each in zip(effects, explanation.causes, strict=True) if each[1].share or each[1].case_count]
    notable.sort(key=lambda each: each[1].cause != "target")
    if not notable:
        return "No change: every case has the same outcome."
    alone = len(notable) == 1 and explanation.share
    clauses = [f"{'all' if alone else effect} from {cause.what}{_cited(cause)}" for effect, cause in notable]
    return f"{total} {'point' if total[1:] == '1' else 'points'}: {', '.join(clauses)}."


def points(explanation: Explanation) -> list[str]:
    """Return the pass rate's change and then each cause's effect, in percentage points rounded so that they add up."""
    digits = _digits(explanation)
    exact = [cause.share * 100 * 10**digits for cause in explanation.causes]
    total, shown = round(sum(exact)), [math.floor(each) for each in exact]
    by_remainder = sorted(range(len(exact)), key=lambda index: shown[index] - exact[index])
    for index in by_remainder[: total - sum(shown)]:
        shown[index] += 1
    return [f"{each / 10**digits:{'+' if each else ''}.{digits}f}".replace("-", "−") for each in (total, *shown)]


def cause_line(cause: Cause) -> str:
    """Return a line such as `a looser threshold on close.distance: 3 cases moved`."""
    if cause.cause in ("cases_removed", "cases_added"):
        return cause.what
    cases = counted(cause.case_count, "case") if cause.case_count else "no case"
    return f"{cause.what}: {cases}{' in doubt' if cause.cause == 'unattributed' else ' moved'}"


def operation_line(operation: CitedOperation, when: str) -> str:
    message = f", '{operation.message}'" if operation.message else ""
    by = "applied by" if operation.commits else "by"
    return f"operation {operation.operation}, {by} {operation.actor} at {when}: {operation.summary}{message}"


def case_line(moved: MovedCase) -> str:
    """Return a line such as `refund (failed → passed)`, or `refund (failed)` for an added or removed case."""
    change = " → ".join(filter(None, (moved.before, moved.after)))
    return f"{moved.case} (what-if: {change})" if moved.what_if else f"{moved.case} ({change})"


def _digits(explanation: Explanation) -> int:
    """Return the decimals to show: 0 if all percentages are whole, else 1 to 3, so that the largest effect shows."""
    shares = [abs(cause.share) * 100 for cause in explanation.causes if cause.share]
    rates = [rate * 100 for rate in explanation.rates if rate]
    if all(each.denominator == 1 for each in (*shares, *rates)):
        return 0
    most = max(shares, default=Fraction(1))
    return next((digits for digits in range(1, _MAX_DIGITS) if most * 10**digits >= 1), _MAX_DIGITS)


def _cited(cause: Cause) -> str:
    """Cite where a cause came from, as in ` (operation 4, commit 1a2b3c4 by author-a, 'too strict')`."""
    operations, commits, parts = cause.operations, cause.commits, []
    if operations:
        parts.append(operations_in_words([each.operation for each in operations], 3))
    if commits:
        named = f"commit {commits[0].hash}" if len(commits) == 1 else counted(len(commits), "commit")
        parts.append(f"{named} by {authors(commits)}")
    reasons = [each.subject for each in commits] + [each.message or "" for each in operations if not each.commits]
    if len(reasons) == 1 and (reason := " ".join(reasons[0].split())):
        parts.append(f"'{reason if len(reason) <= _MAX_MESSAGE else reason[: _MAX_MESSAGE - 1] + '…'}'")
    return f" ({', '.join(parts)})" if parts else ""
