"""Groups a comparison's cases by how their outcome changed, and reads them a page at a time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias, get_args

from evaltrail.domain.errors import unknown
from evaltrail.domain.scoring.evaluation import Outcome, worst
from evaltrail.domain.suite.model import Target
from evaltrail.engine.analysis.comparing.pairing import Outcomes, Pairing, SideResults, shared_outcomes
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.engine.results.trial_view import TrialView, trial_viewer
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, trials
from evaltrail.eventstore.queries.trials import TrialKey

CaseChange: TypeAlias = Literal[
    "regressed", "would_regress", "improved", "flaky", "erred", "unchanged", "unscored", "only_first", "only_second"
]
CASE_CHANGES: tuple[CaseChange, ...] = get_args(CaseChange)
"""The ways in which a case can change between two sides, in listing order. A case gets the first that fits.

A case that `would_regress` did not regress as scored, but does when both outputs are scored by the same rules.
"""
_Indexes: TypeAlias = tuple[int | None, int | None]
_OWNERS: tuple[Literal["first"], Literal["second"]] = "first", "second"


@dataclass(frozen=True)
class ComparedCase:
    """One case in a comparison. `first` and `second` are the trials that decided each side's outcome, if any."""

    case: str
    change: CaseChange
    flaky: bool
    """True if, on either side, the case passed in one iteration and failed or erred in another."""
    first: TrialView | None
    second: TrialView | None
    first_outcomes: Outcomes
    second_outcomes: Outcomes
    """The case's outcome in each of the second side's iterations, even those that the first side lacks."""
    regresses_under: Literal["first", "second"] | None = None
    """The side whose rules, applied to both sides' outputs, make the case regress. `first` if both sides' do."""


def is_flaky(outcomes: Outcomes) -> bool:
    return "passed" in outcomes and ("failed" in outcomes or "error" in outcomes)


# Most cases share their outcomes with many others. The cache is worth 15% of `run compare` on 100,000 cases.
@lru_cache(maxsize=4096)
def change_of(first: Outcomes, second: Outcomes) -> CaseChange:
    old, new, _ = shared_outcomes(first, second)
    if "unscored" not in (old, new) and (old == "passed") != (new == "passed"):
        return "regressed" if old == "passed" else "improved"
    if is_flaky(first) or is_flaky(second):
        return "flaky"
    return "erred" if "error" in (old, new) else "unscored" if "unscored" in (old, new) else "unchanged"


def _records_steps(target: Target) -> bool:
    settings = target.options | target.inputs if target.kind in ("chat", "recorded") else target.options
    return bool(target.conversation or any(map(settings.get, ("spans", "tools", "tool_results", "tool_functions"))))


class CaseListing:
    """A comparison's cases, grouped by change of outcome. It holds no text, so text erased later is never shown."""

    def __init__(self, first: Side, second: Side, pairing: Pairing, regressions: Mapping[tuple[int, int], int]) -> None:
        """Group the cases. `regressions` maps a regressed case to the side (0 or 1) whose rules show it."""
        self._sides, self._pairing, self._regressions = (first, second), pairing, regressions
        olds, news = pairing.first.outcomes, pairing.second.outcomes
        groups: dict[CaseChange, list[_Indexes]] = {change: [] for change in CASE_CHANGES}
        for pair in pairing.pairs:
            groups[self._change(*pair)].append(pair)
        groups["only_first"] = [(index, None) for index in pairing.only_first]
        groups["only_second"] = [(None, index) for index in pairing.only_second]
        self.counts = {change: len(group) for change, group in groups.items()}
        """The number of cases for each kind of change, such as `regressed`. Every case is counted once."""
        self._all = [pair for group in groups.values() for pair in group]
        if max(first.run.iterations, second.run.iterations) > 1:
            groups["flaky"] = [(a, b) for a, b in pairing.pairs if is_flaky(olds[a]) or is_flaky(news[b])]
        self._groups = groups
        self.names_messages = bool(first.target.messages or second.target.messages)
        """True if a side's target takes its messages from its output, so that its traces have no sign of them."""
        self.records_steps = _records_steps(first.target) or _records_steps(second.target)
        """True if a side's target is set up to record steps, so that an erased trace may have held some."""

    def _change(self, a: int, b: int) -> CaseChange:
        change = change_of(self._pairing.first.outcomes[a], self._pairing.second.outcomes[b])
        return "would_regress" if change not in ("regressed", "improved") and (a, b) in self._regressions else change

    def _chosen(self, only: CaseChange | None) -> list[_Indexes]:
        if only is not None and only not in CASE_CHANGES:
            raise unknown("change", only, CASE_CHANGES)
        return self._all if only is None else self._groups[only]

    def count(self, only: CaseChange | None = None) -> int:
        """Count all cases, or those with one kind of change. A flaky case counts as `flaky` even if it regressed."""
        return len(self._chosen(only))


def read_page(
    log: Log, listing: CaseListing, offset: int, limit: int, only: CaseChange | None = None
) -> tuple[ComparedCase, ...]:
    with log.reading():
        return tuple(_read_case(log, listing, *pair) for pair in listing._chosen(only)[offset : offset + limit])


def read_at(log: Log, listing: CaseListing, places: Sequence[int]) -> tuple[ComparedCase, ...]:
    """Read from the log the compared cases whose indexes in the unfiltered listing are `places`."""
    with log.reading():
        return tuple(_read_case(log, listing, *listing._all[place]) for place in places)


def find_places(log: Log, listing: CaseListing, text: str, among: Collection[str] | None) -> list[int]:
    """Return the indexes of cases whose name contains `text` or whose change is `text`. `among` limits the names."""
    olds, news = (comparing.case_names(log, side.run) for side in listing._sides)
    first, second, text = listing._pairing.first.ids, listing._pairing.second.ids, text.casefold()
    changed = {pair for change, group in listing._groups.items() if change == text for pair in group}
    places = []
    for place, (a, b) in enumerate(listing._all):
        old, new = "" if a is None else olds.get(first[a], ""), "" if b is None else news.get(second[b], "")
        if (among is None or old in among or new in among) and (text in (new or old).casefold() or (a, b) in changed):
            places.append(place)
    return places


def places_of(listing: CaseListing, side: int, indexes: Collection[int]) -> list[int]:
    """Return the indexes in the listing of the cases that have these indexes in one side's `SideResults`."""
    return [place for place, pair in enumerate(listing._all) if pair[side] in indexes]


def _read_case(log: Log, listing: CaseListing, a: int | None, b: int | None) -> ComparedCase:
    olds = () if a is None else listing._pairing.first.outcomes[a]
    news = () if b is None else listing._pairing.second.outcomes[b]
    counted = shared_outcomes(olds or news, news or olds).iterations
    # Where it can, each side shows the iteration in which the other went wrong.
    counted = tuple(sorted(counted, key=lambda at: all(side[at - 1] == "passed" for side in (olds, news) if side)))
    old = None if a is None else _deciding_trial(log, listing._sides[0], listing._pairing.first, a, counted)
    new = None if b is None else _deciding_trial(log, listing._sides[1], listing._pairing.second, b, counted)
    change: CaseChange = "only_second" if a is None else "only_first" if b is None else listing._change(a, b)
    owner = None if a is None or b is None else listing._regressions.get((a, b))
    shown = new or old
    assert shown
    flaky, under = is_flaky(olds) or is_flaky(news), None if owner is None else _OWNERS[owner]
    return ComparedCase(shown.case, change, flaky, old, new, olds, news, regresses_under=under)


def _deciding_trial(log: Log, side: Side, results: SideResults, index: int, iterations: tuple[int, ...]) -> TrialView:
    outcomes: dict[Outcome, int] = {}
    for at in iterations:
        outcomes.setdefault(results.outcomes[index][at - 1] or "unscored", at)
    key = TrialKey(results.places[index], side.run.targets.index(side.target.id), outcomes[worst(outcomes)])
    return trial_viewer(side.suite)(trials.by_keys(log, side.run, [key])[0])
