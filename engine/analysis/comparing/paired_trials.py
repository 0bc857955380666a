"""Reads both sides' trials of the same cases, a chunk at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evaltrail.engine.analysis.comparing.case_matching import CaseMatching, Pair
from evaltrail.engine.analysis.comparing.case_values import CaseScope
from evaltrail.engine.analysis.comparing.pairing import shared_outcomes
from evaltrail.engine.analysis.comparing.rule_pairs import AppliedRule
from evaltrail.engine.analysis.comparing.scores import CrossScores, cross_scores
from evaltrail.engine.project.chunking import chunks
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing
from evaltrail.eventstore.queries.comparing import StoredTrial

_TRIALS_AT_ONCE = 1000


@dataclass(slots=True)
class PairedTrial:
    """One iteration of one case on both sides. A side is 0 for the first and 1 for the second."""

    pair: Pair
    iteration: int
    stored: tuple[StoredTrial, StoredTrial]
    edited: bool
    cases: tuple[CaseScope | None, CaseScope | None] = (None, None)
    """The case's values on each side, or None if the case was redacted or its values were not read."""
    crossed: CrossScores = field(default_factory=dict)
    checks: tuple[list[AppliedRule], list[AppliedRule]] | None = None
    """Each side's checks of the case, once `CrossScoring` has needed them."""


def paired_trials(
    log: Log, matching: CaseMatching, pairs: Sequence[Pair], *, all_in_full: bool
) -> Iterator[tuple[Pair, list[PairedTrial]]]:
    """Yield each paired case with both sides' trials, for the iterations that both sides scored.

    Outputs, case values and a baseline gate's scores are read for edited cases, or with `all_in_full` for every case.
    """
    iterations = max(side.run.iterations for side in matching.values.sides)
    for chunk in chunks(pairs, max(_TRIALS_AT_ONCE // iterations, 1)):
        found = _read(log, matching, [pair for pair in chunk if all_in_full or pair in matching.edited], outputs=True)
        if found:
            _add_details(log, matching, found)
        found |= _read(log, matching, [pair for pair in chunk if pair not in found], outputs=False)
        yield from ((pair, found[pair]) for pair in chunk)


def _read(log: Log, matching: CaseMatching, pairs: Sequence[Pair], *, outputs: bool) -> dict[Pair, list[PairedTrial]]:
    old, new = matching.pairing.results
    olds, news = (
        comparing.stored_trials(log, side.run, side.target.id, matching.pairing.places(at, pairs), outputs=outputs)
        for at, side in enumerate(matching.values.sides)
    )
    return {
        (a, b): [
            PairedTrial((a, b), at, (olds[old.places[a], at], news[new.places[b], at]), (a, b) in matching.edited)
            for at in shared_outcomes(old.outcomes[a], new.outcomes[b]).iterations
        ]
        for a, b in pairs
    }


def _add_details(log: Log, matching: CaseMatching, found: dict[Pair, list[PairedTrial]]) -> None:
    streams = [stored.stream for trials in found.values() for trial in trials for stored in trial.stored]
    crossed = cross_scores(log, matching.values.sides, streams)
    for trials, cases in zip(found.values(), matching.scopes(list(found)), strict=True):
        for trial in trials:
            trial.cases = cases
            trial.crossed = crossed.get((trial.stored[0].execution, trial.stored[1].execution), {})
