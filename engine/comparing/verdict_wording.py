"""What is said of a verdict's grounds, in a comparison and in a run's summary. It holds none of the user's text."""

from collections.abc import Iterator
from typing import NamedTuple

from evaltrail.domain.verdicts import Doubt, Grounds, RateComparison, TargetChange
from evaltrail.domain.wording import counted, listed

_TARGET_CHANGES: dict[TargetChange, str] = {
    "settings": "the target's settings changed",
    "code": "the target's code changed",
    "outputs": "the recorded outputs changed",
    "files": "git shows changes outside the test's own files",
    "unknown": "git lacks a commit of these runs, as in a shallow clone, so the target may have changed",
}


class Labelled(NamedTuple):
    label: str
    """Such as `under the rules of run 1`. It is empty where the rules are equal."""
    rates: RateComparison


def rule_sets(grounds: Grounds, names: tuple[str, str]) -> list[Labelled]:
    """The comparisons behind the verdict. The one that gave it comes first."""
    basis, both = grounds.basis, grounds.same_rules
    if basis is None or both is None:
        return [Labelled("", basis)] if basis else []
    if both.first == both.second:
        return [Labelled("under the rules of both runs", basis)]
    first, second = (f"under the rules of {name}" for name in names)
    if (basis.regressed, basis.improved, basis.paired) == (
        both.first.regressed,
        both.first.improved,
        both.first.paired,
    ):
        return [Labelled(first, basis), Labelled(second, both.second)]
    return [Labelled(second, basis), Labelled(first, both.first)]


def doubt_in_words(grounds: Grounds) -> str | None:
    """A clause that says why there is no verdict, where that is not simply chance."""
    said: dict[Doubt, str] = {
        "biased": "the cases were chosen by their earlier outcome, and a rerun changes such cases by chance alone",
        "outage": "infrastructure errors could account for the drop",
        "unchecked": f"{counted(grounds.unchecked, 'case')} could not be checked, which could make the verdict worse",
        "incomparable": "no case could be compared with the same inputs and the same rules",
    }
    return ", and ".join(said[doubt] for doubt in grounds.doubts) or None


def membership(grounds: Grounds) -> str | None:
    """`7 cases were removed and 2 were added`."""
    changes = [(count, verb) for count, verb in ((grounds.removed, "removed"), (grounds.added, "added")) if count]
    clauses = [
        f"{counted(count, 'case') if not place else f'{count:,}'} {'was' if count == 1 else 'were'} {verb}"
        for place, (count, verb) in enumerate(changes)
    ]
    return " and ".join(clauses) or None


def unchecked_clauses(grounds: Grounds) -> Iterator[str]:
    if grounds.unchecked and grounds.target_change:
        unscored = grounds.unchecked - grounds.unchecked_removed
        parts = [
            *[f"{counted(grounds.unchecked_removed, 'case')} that passed before being removed or given other inputs"]
            * bool(grounds.unchecked_removed),
            *[f"{counted(unscored, 'case')} with an output that has no score under one run's rules"] * bool(unscored),
        ]
        yield f"unchecked, and taken at their worst because {_TARGET_CHANGES[grounds.target_change]}: {listed(parts)}"


def outage_clauses(grounds: Grounds, names: tuple[str, str], runs: tuple[int | None, int | None]) -> Iterator[str]:
    """`runs` has the number of each side's run, or None where it can't be resumed here."""
    for side, (count, name, run) in enumerate(zip(grounds.outages, names, runs, strict=True)):
        if count:
            effect = "regressions" if side else "improvements"
            retry = f"; `evaltrail run resume {run} --errors` retries them" if run else ""
            cases = counted(count, "case")
            yield f"{name} had infrastructure errors in {cases}, which are not counted as {effect}{retry}"


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
