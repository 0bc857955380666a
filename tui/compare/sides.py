"""Chooses the two sides, each a run and a target, that the Compare tab shows until the user picks others."""

from collections.abc import Iterable, Iterator
from itertools import islice, tee
from typing import NamedTuple

from evaltrail.engine import RunView, Workspace

_MAX_CANDIDATES = 30


class ChosenSide(NamedTuple):
    run: int
    target: str


Sides = tuple[ChosenSide, ChosenSide]


def runs_among(workspace: Workspace, numbers: Iterable[int], at: int | None) -> Iterator[RunView]:
    """Yield the runs with these numbers, leaving out any that started after the operation `at`."""
    return (run for run in map(workspace.runs.get, numbers) if at is None or run.operation <= at)


def latest_sides(workspace: Workspace, suite: str, at: int | None) -> Sides | None:
    """Choose the two sides for comparing a suite's latest complete or decided run, preferring a local one."""
    runs, others = tee(runs_among(workspace, workspace.runs.endings(suite), at))
    judged = islice((run for run in runs if run.has_verdict), _MAX_CANDIDATES)
    run = min(judged, key=lambda run: bool(run.imported), default=None)
    return _pair_run(workspace, run, _complete(others)) if run else None


def sides_of_run(workspace: Workspace, suite: str, run: RunView) -> Sides | None:
    """Choose the two sides for comparing `run`, preferring its baseline and then the nearest earlier run."""
    nearest = sorted(workspace.runs.endings(suite), key=lambda number: (number > run.run, abs(number - run.run)))
    return _pair_run(workspace, run, _complete(runs_among(workspace, nearest, None)))


def _complete(runs: Iterable[RunView]) -> list[RunView]:
    return list(islice((run for run in runs if run.status == "completed"), _MAX_CANDIDATES))


def _pair_run(workspace: Workspace, run: RunView, others: list[RunView]) -> Sides | None:
    """Choose what to compare `run` with: its baseline, or else the first of `others` that shares a target.

    Failing that, use two of its own targets, or any of `others`. Skip earlier runs that left out some of its cases.
    """
    oldest = min((other.run for other in others), default=run.run)
    skipped = {run.run, *workspace.runs.passed_over(run.run, since=oldest - 1)}
    others = [other for other in others if other.run not in skipped]
    baseline = [workspace.runs.get(run.baseline.run)] if run.baseline and run.baseline.run else []
    for other in [*baseline, *others]:
        later = other.run > run.run and not other.imported and other not in baseline
        first, second = (run, other) if later else (other, run)
        if pairs := pairs_of(first, second):
            return max(pairs, key=lambda pair: abs(_rate(second, pair[1]) - _rate(first, pair[0])))
    if pairs := pairs_of(run, run):
        return pairs[0]
    if not others:
        return None
    older, newer = sorted((run, others[0]), key=lambda each: (not each.imported, each.run))
    return ChosenSide(older.run, older.targets[0].name), ChosenSide(newer.run, newer.targets[0].name)


def pairs_of(first: RunView, second: RunView, against: str | None = None) -> list[Sides]:
    """Pair up two runs' matching targets. Within one run, or if none match, pair the target `against` with the rest."""
    names = [target.name for target in first.targets]
    if first.run == second.run:
        against = against or names[0]
        return [(ChosenSide(first.run, against), ChosenSide(first.run, name)) for name in names if name != against]
    theirs = second.baseline.targets if second.baseline and second.baseline.run == first.run else {}
    common = [
        (ChosenSide(first.run, name), ChosenSide(second.run, target.name))
        for target in second.targets
        if (name := theirs.get(target.name, target.name)) in names
    ]
    if common or against is None:
        return common
    return [(ChosenSide(first.run, against), ChosenSide(second.run, target.name)) for target in second.targets]


def _rate(run: RunView, side: ChosenSide) -> float:
    return next(target.pass_rate or 0 for target in run.targets if target.name == side.target)
