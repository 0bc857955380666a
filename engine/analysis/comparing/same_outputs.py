"""Groups the cases whose output didn't change between two sides, so that one case can be examined for many."""

from collections.abc import Hashable, Sequence

from evaltrail.engine.analysis.comparing.case_matching import Pair
from evaltrail.engine.analysis.comparing.pairing import Pairing
from evaltrail.engine.project.chunking import chunks
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing

_GROUPED_AT_ONCE = 10_000


def same_output_groups(log: Log, pairing: Pairing, pairs: Sequence[Pair]) -> dict[Pair, Pair]:
    """Map each case that has the same outputs on both sides to the first case that has the same stored results.

    An evaluator's score of such an output holds for both sides, so it is not applied again. That is not so for a case
    that was edited, or for an evaluator that reads the trace, which the caller must rule out.
    """
    old, new = pairing.results
    first, second = ((side.run, side.target.id) for side in pairing.values.sides)
    found = {}
    for chunk in chunks(pairs, _GROUPED_AT_ONCE):
        places = dict(zip(pairing.places(0, chunk), pairing.places(1, chunk), strict=True))
        firsts: dict[Hashable, Pair] = {}
        stored = comparing.results_of_same_outputs(log, first, second, places)
        for pair, results in zip(chunk, stored, strict=True):
            if results:
                found[pair] = firsts.setdefault((old.outcomes[pair[0]], new.outcomes[pair[1]], results), pair)
    return found
