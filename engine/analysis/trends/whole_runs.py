"""Chooses the runs that are a trend's points, and gives each target one name through all of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from heapq import merge

from evaltrail.domain.results.trend import LeftOut
from evaltrail.domain.suite.model import Evaluator, Target
from evaltrail.engine.analysis.comparing.sides import Side, sides_of
from evaltrail.engine.analysis.trends.run_kinds import calling_run, why_not_whole
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs, suites, trends
from evaltrail.eventstore.queries.runs import RunRecord


@dataclass
class WholeRuns:
    sides: list[tuple[str, Side]] = field(default_factory=list)
    """Each point's target, by its latest name, and its side. The oldest comes first."""
    left_out: dict[LeftOut, list[int]] = field(default_factory=dict)
    targets: list[str] = field(default_factory=list)
    """The names of the suite's targets, and of all those that its runs had."""


def whole_runs(log: Log, suite: str, until: int | None = None) -> WholeRuns:
    """Find a suite's whole runs, with imported ones of the same name. `until` is the number of the last run to take."""
    records = _oldest_first(runs.newest_first(log, suite))
    numbers = [record.started.number for record in records]
    records = records[: numbers.index(until) + 1] if until in numbers else records
    found, kept = WholeRuns(), []
    for record in records:
        if why := why_not_whole(log, record):
            found.left_out.setdefault(why, []).append(record.started.number)
        else:
            kept.append(sides_of(log, record))
    now = suites.existing(log, suite).targets
    names = latest_names([now, *([side.target for side in sides] for sides in reversed(kept))])
    found.targets = list(dict.fromkeys(names.values()))
    places = {record.started.stream: place for place, record in enumerate(records)}
    newest: dict[str, int] = {}
    for sides in kept:
        # A rescoring of older outputs would look as if the target had gone back to what it was.
        made = places.get(calling_run(log, sides[0].record).started.stream, places[sides[0].run.stream])
        current = [(names[side.target.id], side) for side in sides if made >= newest.get(names[side.target.id], 0)]
        newest |= {name: made for name, _ in current}
        found.sides += current
        if not current:
            found.left_out.setdefault("older_outputs", []).append(sides[0].run.number)
    if deleted := [number for number in trends.deleted_runs(log, suite) if until is None or number < until]:
        found.left_out["deleted"] = deleted
    return found


def latest_names(newest_first: Sequence[Iterable[Target | Evaluator]]) -> dict[str, str]:
    """Map the id of each target or evaluator in a series of runs to the name that it had last.

    Two ids with one name are one part, as when a run was imported, unless some run has them both.
    """
    groups = [list(parts) for parts in newest_first]
    together = {frozenset(part.id for part in parts) for parts in groups}
    names: dict[str, str] = {}
    for part in (part for parts in groups for part in parts if part.id not in names):
        taken, name = {names.get(id) for ids in together if part.id in ids for id in ids}, part.name
        while name in taken:
            name += " (removed)"
        names[part.id] = name
    return names


def _oldest_first(newest_first: Sequence[RunRecord]) -> list[RunRecord]:
    """Order runs by number. An imported run goes by the time when it started, since its number is from its import."""
    own = [record for record in reversed(newest_first) if not record.copied]
    imported = sorted((record for record in reversed(newest_first) if record.copied), key=_start_time)
    return list(merge(own, imported, key=_start_time))


def _start_time(record: RunRecord) -> str:
    return record.started.time
