"""Finds the operations behind each difference between two runs of a suite, and the git commits that they applied."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby

from evaltrail.domain.history.blame import values_in
from evaltrail.domain.history.commits import Credit, combine_credits, newest_first
from evaltrail.domain.history.credits import Credits
from evaltrail.domain.results.explaining.explanation import CauseName, CitedOperation
from evaltrail.domain.results.explaining.relevant_settings import (
    RelevantSettings,
    check_defaults,
    lasting_steps,
    scoring_settings,
    target_settings,
)
from evaltrail.domain.suite.diff import Place, named_place
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.engine.analysis.explaining.setting_changes import SettingChanges
from evaltrail.engine.analysis.explaining.setting_places import setting_places, stored_target
from evaltrail.engine.analysis.explaining.step_outcomes import Pair, StepOutcomes
from evaltrail.engine.editing.operation_summary import summary_of
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.ids import to_seconds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import commits, explaining, operations, suites

_Step = tuple[int, Credit]
"""An operation's number, and the git commits behind one change that it made."""


def cite_operations(log: Log, credits: Mapping[int, Credit]) -> tuple[CitedOperation, ...]:
    return tuple(
        CitedOperation(
            each.number,
            to_seconds(each.time),
            each.actor,
            each.message,
            summary_of(log, each),
            newest_first(credits[each.number].commits),
        )
        for each in reversed(operations.by_numbers(log, credits.keys()))
    )


def by_operation(steps: Iterable[_Step]) -> dict[int, Credit]:
    found: dict[int, list[Credit]] = {}
    for number, credit in dict.fromkeys(steps):
        found.setdefault(number, []).append(credit)
    return {number: combine_credits(own) for number, own in found.items()}


def find_operations(
    log: Log, changes: SettingChanges, outcomes: StepOutcomes, cause: CauseName, cases: Sequence[Pair]
) -> dict[int, Credit]:
    """Map the number of each operation behind `cause` to its git commits. `cases` are those the cause changed."""
    if outcomes.revised is None:
        return {}
    search, sides, names = _Search(log, changes), (changes.first, changes.second), changes.names
    if cause in ("cases_removed", "cases_added"):
        ids = [id for id in outcomes.ids(cause == "cases_added", cases) if id in outcomes.revised]
        return by_operation(search.membership(ids))
    target = stored_target(changes.executing_sides[1] if cause == "target" else changes.second)
    places = changes.places(cause)
    if cause == "target":
        if target != stored_target(changes.executing_sides[0]):
            return {}
        steps = search.settings(changes.executing_sides, places, lambda suite: target_settings(suite, target, names))
        return by_operation(steps)
    steps = search.settings(
        sides, places, lambda suite: scoring_settings(suite, target, names) | check_defaults(suite, target)
    )
    found = by_operation(steps)
    if cause == "case_edits":
        edited = [pair for pair in cases if pair in outcomes.edited] or list(outcomes.edited)
        olds, news = outcomes.ids(0, edited), outcomes.ids(1, edited)
        # Editing a row that has no key replaces its case, which then pairs by its inputs.
        replaced = [new for old, new in zip(olds, news, strict=True) if old != new]
        found = by_operation([*found.items(), *search.edits(news), *search.membership(replaced)])
    return found


def _span(sides: Iterable[Side]) -> tuple[int, int]:
    after, until = sorted(side.run.position for side in sides)
    return after, until


class _Search:
    def __init__(self, log: Log, changes: SettingChanges) -> None:
        self._log, self._changes = log, changes
        self._span = _span((changes.first, changes.second))
        self._credits = cache(self._read_credits)

    def _read_credits(self, number: int) -> Credits:
        operation = operations.by_number(self._log, number)
        assert operation
        return commits.credits_of(self._log, operation)

    def settings(
        self, sides: Sequence[Side], places: Sequence[Place], read: Callable[[Suite], RelevantSettings]
    ) -> Iterator[_Step]:
        if not places:
            return
        log, names, suite, (after, until) = self._log, self._changes.names, sides[0].suite.id, _span(sides)
        start = read(suites.existing(log, suite, after))
        steps = [(number, read(revision)) for number, revision in explaining.suite_revisions(log, suite, after, until)]
        for place in places:
            wanted = {each for side in sides for each in setting_places(place, side, names)}
            for number in lasting_steps(start.get(place), ((number, each.get(place)) for number, each in steps)):
                credits = self._credits(number)
                named = ((at, named_place(at, names)) for at in credits.settings())
                own = [at for at, name in named if any(name[: len(each)] == each for each in wanted)]
                yield number, combine_credits(map(credits.of_setting, own or [()]))

    def membership(self, ids: Sequence[str]) -> Iterator[_Step]:
        for chunk in chunks(ids):
            sources = commits.case_sources(self._log, chunk)
            for id, number in explaining.membership_operations(self._log, chunk, *self._span):
                yield number, self._credits(number).of_case(id, sources.get((id, number)), ("name",))

    def edits(self, ids: Sequence[str]) -> Iterator[_Step]:
        columns = [id for _, id in self._changes.columns.values()]
        for chunk in chunks(ids):
            sources = commits.case_sources(self._log, chunk)
            for id, group in groupby(explaining.case_revisions(self._log, chunk, *self._span), lambda row: row[0]):
                (_, _, start), *steps = group
                if start is None:  # The case was redacted, so any of its edits may be the cause.
                    yield from ((number, Credit()) for _, number, _ in steps)
                    continue
                were, revised = _by_place(id, start), [(number, _by_place(id, case)) for _, number, case in steps]
                every = dict.fromkeys(place for case in (were, *(each for _, each in revised)) for place in case)
                for place in (place for place in every if place[0] == "checks" or place[-1] in columns):
                    edits = ((number, each.get(place)) for number, each in revised)
                    for number in lasting_steps(were.get(place), edits):
                        yield number, self._credits(number).of_case(id, sources.get((id, number)), place)


def _by_place(id: str, revision: str | None) -> dict[Place, Json]:
    """Return the values and checks in one revision of a case, by the paths that blame gives them."""
    values, checks = loads(revision or "[{}, []]")
    return values_in(Case(id, "", "", values or {}, checks=checks or []))
