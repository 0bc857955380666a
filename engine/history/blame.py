"""Finds who last changed each setting of a suite, or each value of a case."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, pairwise

from evaltrail.domain.history.blame import last_changes, settings_by_owner, settings_in, values_in
from evaltrail.domain.history.commits import Commit, Credit
from evaltrail.domain.suite.diff import Place, as_compared, check_settings, named_place, named_value
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import decode, plain
from evaltrail.engine.project.ids import to_seconds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import commits, operations, revisions, settings
from evaltrail.eventstore.queries.operations import Operation


@dataclass(frozen=True)
class Blame:
    """A setting or case value, with its previous value and the operation that last changed it. None means unset."""

    noun: str
    """What the value belongs to: suite, column, source, connection, target, evaluator, gate, output, judge or case."""
    name: str | None
    place: Place
    """The value's path within its evaluator, case, etc., such as `("objectives", "distance", "max")`."""
    value: Json
    before: Json
    operation: int
    time: str
    actor: str
    message: str | None
    commits: tuple[Commit, ...] = ()
    """The git commits behind this change, latest first, if the change was applied from a file."""
    git_notes: tuple[str, ...] = ()
    """Sentences that say why a change from a file couldn't be traced to exactly one git commit."""

    @property
    def owner(self) -> str:
        return f"{self.noun} {self.name or ''}".rstrip()

    @property
    def label(self) -> str:
        return ".".join(self.place[1:] if self.noun == "case" and self.place[0] == "values" else self.place)


def _blame_by(operation: Operation, credit: Credit, value: Json) -> partial[Blame]:
    # Several commits may each have written a part of a text, but only the last commit set a number.
    made_by = credit.commits if isinstance(value, str | list | dict) else credit.latest
    blame = partial(Blame, operation=operation.number, time=to_seconds(operation.time), actor=operation.actor)
    return partial(blame, message=operation.message, commits=made_by, git_notes=credit.notes)


def blame_settings(log: Log, suite: Suite, at: int) -> Iterator[Blame]:
    """Yield who last changed each of a suite's settings, including removed ones, such as a deleted threshold."""

    @cache
    def earlier(revision: int) -> tuple[Operation, dict[Place, Json], dict[str, str]]:
        before = settings.replaced_by(log, suite.id, revision)
        were = settings_by_owner(before) if before else {}
        return operations.of_event(log, revision), were, {id: part["name"] for (_, id), part in were.items() if id}

    changed: dict[Place, dict[Place, int]] = {}
    for place, revision in settings.last_changed(log, suite.id, at).items():
        changed.setdefault(place[:2], {})[place[2:]] = revision
    today, credits = suite.names(), cache(partial(commits.credits_of, log))
    for owner, part in settings_by_owner(suite.settings()).items():
        section, id = owner
        noun, name = (section[:-1], today[id]) if id else (section, suite.name if section == "suite" else None)
        values, revised = settings_in(part), changed.get(owner, {})
        for place in values | revised:
            operation, were, old_names = earlier(revised[place])
            names, before = old_names | today, settings_in(were.get(owner)).get(place)
            now, then = (named_value(side, names) for side in (values.get(place), before))
            blame = _blame_by(operation, credits(operation).of_setting((*owner, *place)), values.get(place))
            yield blame(noun, name, named_place(place, names), value=now, before=then)


def blame_case(log: Log, suite: Suite, case: Case, at: int) -> Iterator[Blame]:
    def steps() -> Iterator[tuple[int, Case | None, Case]]:
        for later, earlier in pairwise(chain(revisions.backwards(log, case.id, at), [None])):
            assert later
            # A gap between two revisions means that the case was removed in between.
            yield later[0], earlier[2] if earlier and earlier[1] == later[0] else None, later[2]

    values, names = values_in(case), suite.names()
    places: list[Place] = [("name",), *(("values", column.id) for column in suite.columns), ("must_pass",)]
    # A check that was removed is listed too, as a removed threshold is among the suite's settings.
    revised = (revision for _, _, revision in revisions.backwards(log, case.id, at))
    places += dict.fromkeys(place for revision in revised for place in check_settings(revision))
    changes, credits = last_changes(places, steps()), cache(partial(commits.credits_of, log))
    sources = commits.case_sources(log, [case.id])
    for place in places:
        if place in changes:
            (position, before), value = changes[place], values.get(place)
            value, before = (plain(decode(as_compared(*pair))) for pair in ((value, before), (before, value)))
            if place[0] == "checks":
                value, before = named_value(value, names), named_value(before, names)
            operation = operations.of_event(log, position)
            source = sources.get((case.id, operation.number))
            blame = _blame_by(operation, credits(operation).of_case(case.id, source, place), value)
            yield blame("case", case.name, named_place(place, names), value=value, before=before)
