"""A query that tells whether a trial recorded steps, without decoding its trace."""

from evaltrail.eventstore.log import Log
from evaltrail.eventstore.packed_traces import TraceReader
from evaltrail.eventstore.queries.trials import TrialKey

_SIGNS = ('"spans":', '"spans_note":', '"turns":[', '"documents":[', '"tool_calls":[{')
_QUERY = """select trace from trials cross join events on position = executed
    where run = ? and place = ? and target = ? and iteration = ? and trace_digest is not null"""


def may_have_steps(log: Log, run: int, key: TrialKey, *, if_erased: bool = False) -> bool:
    """True if the trial's trace may hold spans, turns, documents or tool calls. `run` is a number.

    An erased trace can't tell, so it gives `if_erased`.
    """
    with log.reading():
        for (stored,) in log.rows(_QUERY, run, *key):
            if stored is None:
                return if_erased
            text = TraceReader(log.db).whole(stored)
            return any(sign in text for sign in _SIGNS)
    return False
