"""Chooses what a run is compared with when the user names only one side."""

import shlex

from evaltrail.domain.errors import Refused
from evaltrail.engine.analysis.comparing.narrower_runs import is_narrower
from evaltrail.engine.analysis.comparing.sides import Side, SideRef, common_sides, resolve_side, sides_of
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import find_run
from evaltrail.engine.results.run_view import view_run
from evaltrail.eventstore.queries import runs

RunAndTarget = tuple[int, str | None]


def default_sides(project: Project, ref: SideRef) -> list[tuple[RunAndTarget, RunAndTarget]]:
    """Pair `ref` with its baseline, or else with the latest earlier complete run that skipped none of its cases."""
    sides, named = resolve_side(project.log, ref)
    number, names = sides[0].run.number, [side.target.name for side in sides]
    baseline = view_run(project, sides[0].record).baseline
    if baseline and baseline.run:
        theirs = {name: baseline.targets.get(name) for name in names}
        if not named and all(name == other for name, other in theirs.items()):
            return [((baseline.run, None), (number, None))]
        # The gate paired these otherwise than by name, and so must the comparison.
        if pairs := [(name, other) for name, other in theirs.items() if other]:
            return [((baseline.run, other), (number, name)) for name, other in pairs]
    return [((_run_before(project, sides), None), (number, names[0] if named else None))]


def _run_before(project: Project, sides: list[Side]) -> int:
    log, run = project.log, sides[0].run
    narrower = []
    for number in runs.endings(log, run.suite):
        if number < run.number:
            record = find_run(log, number)
            if common_sides(sides_of(log, record), sides) and view_run(project, record).status == "completed":
                if not is_narrower(log, record, run):
                    return number
                narrower.append(number)
    if narrower:
        raise Refused(
            f"Every earlier run left out cases that run {run.number} has.",
            f"To compare with one all the same, name both sides, as in {narrower[0]} {run.number}.",
        )
    own = [f"{run.number}:{side.target.name}" for side in sides_of(log, sides[0].record)]
    raise Refused(
        f"Run {run.number} has no baseline here, and its suite has no earlier complete run with a target in common.",
        f"Name both sides, as in {shlex.join(own[:2])}." if own[1:] else "Name both sides, or run the suite again.",
    )
