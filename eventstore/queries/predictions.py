"""Reads the labels that `classification` evaluators stored with a run's trials."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.scoring.evaluation import OUTCOMES
from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.log import Log

_IS_ERASED = "last.content is null and (select content is null from events where position = executed)"
_COLUMNS = f"""place, iteration, scored, json_extract(last.content, '$.predictions'),
    case when {_IS_ERASED} then json_extract(last.permanent, '$.metrics', '$.lapses') end, erred,
    rank <= {OUTCOMES.index("error")}"""
_SCORES = "cross join events as last on last.position = scored"


class StoredPredictions(NamedTuple):
    place: int
    iteration: int
    position: int
    """The position of the trial's `TrialScored` event."""
    predictions: str | None
    """The JSON of that event's `predictions`, if it has any."""
    erased_scores: str | None
    """If the trial's text was erased, a JSON array of its `metrics` and `lapses`, which say who scored it."""
    erred: bool
    """True if the target's call failed."""
    failed: bool
    """True if the trial failed or erred, for any reason."""


def of_target(log: Log, run: RunStarted, target: str) -> Iterator[StoredPredictions]:
    """Yield a row for each of a target's scored trials, in the order of the cases."""
    # With the unary plus, SQLite reads the rows in primary key order, and needn't sort them.
    query = f"select {_COLUMNS} from trials {_SCORES} where run = ? and +target = ? order by place, target, iteration"
    return map(StoredPredictions._make, log.db.execute(query, (run.number, run.targets.index(target))))


def of_cases(log: Log, run: RunStarted, target: str, places: Sequence[int]) -> dict[tuple[int, int], StoredPredictions]:
    """Return a target's scored trials for the case indexes `places`, keyed by (case index, iteration)."""
    query = f"""select {_COLUMNS} from json_each(?3)
        cross join trials on run = ?1 and place = json_each.value and target = ?2 {_SCORES}"""
    found = log.rows(query, run.number, run.targets.index(target), dumps(places))
    return {row[:2]: StoredPredictions._make(row) for row in found}
