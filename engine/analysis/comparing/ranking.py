"""Ranks the targets of a complete run. This reads a row for each trial, so it is not part of a `RunView`."""

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.results.ranking import Entrant, Ranking, rank
from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome
from evaltrail.engine.results.run_view import RunView
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, runs


def rank_run(log: Log, run: RunView) -> Ranking | None:
    """Rank a run's targets. Return None if the run is not complete or has only one target."""
    if run.status != "completed" or len(run.targets) < 2:
        return None
    with log.reading():
        record = runs.by_id(log, run.id)
        assert record
        entrants = []
        for summary, (target, tally) in zip(run.targets, runs.tallies(log, record.started).items(), strict=True):
            usage = tally.including_reused().spent()
            entrants.append(Entrant(summary, *_case_sets(log, record.started, target), usage.cost if usage else None))
    return rank(entrants)


def _case_sets(log: Log, run: RunStarted, target: str) -> tuple[int, int]:
    """Return two bit sets, indexed in run order: the cases that passed, and those that ever failed or erred."""
    places, _, ranks = comparing.ranks(log, run, target)

    def having(*outcomes: Outcome) -> int:
        bits, wanted = bytearray(run.case_count // 8 + 1), [OUTCOMES.index(outcome) for outcome in outcomes]
        for place, outcome in zip(places, ranks, strict=True):
            if outcome in wanted:
                bits[place // 8] |= 1 << place % 8
        return int.from_bytes(bits)

    missed = having("failed", "error")
    return having("passed") & ~missed, missed
