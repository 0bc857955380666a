"""Finds runs that skipped some of a given run's cases. As that run's baseline, they could hide regressions."""

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.imported_ids import origin_id
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, runs
from evaltrail.eventstore.queries.runs import RunRecord


def chosen_cases(log: Log, run: RunStarted) -> dict[str, str]:
    """Return the names of a run's cases, by their ids in the log where the run was made."""
    names = comparing.case_names(log, run)
    return {id: names[id] for id in map(origin_id, run.cases) if id in names} if run.cases else names


def is_narrower(log: Log, other: RunRecord, run: RunStarted) -> bool:
    """True if the run `other` skipped a case that `run` has. Cases added to the suite after `other` don't count."""
    if not other.started.cases:
        return False
    ours, theirs = chosen_cases(log, run), chosen_cases(log, other.started)
    if other.started.suite == run.suite:
        return not (ours.keys() - theirs.keys()).isdisjoint(comparing.case_names(log, other.started))
    names = set(theirs.values())
    return any(id not in theirs and name not in names for id, name in ours.items())


def narrower_runs(log: Log, run: RunStarted, since: int) -> list[int]:
    """List the suite's runs, between number `since` and `run`, that skipped a case that `run` has. Newest first."""
    between = (runs.by_number(log, number) for number in runs.endings(log, run.suite) if since < number < run.number)
    return [other.started.number for other in between if other and is_narrower(log, other, run)]
