"""A query that tells whether a trial recorded steps, without decoding its trace."""

from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries.trials import TrialKey

_SIGNS = ('"spans":', '"spans_note":', '"turns":[', '"documents":[', '"tool_calls":[{')
_QUERY = f"""select 1 from trials cross join events on position = executed
    where run = ? and place = ? and target = ? and iteration = ?
    and ({" or ".join(f"instr(trace, '{sign}')" for sign in _SIGNS)}
        or (? and trace_digest is not null and trace is null))"""


def may_have_steps(log: Log, run: int, key: TrialKey, *, if_erased: bool = False) -> bool:
    """True if the trial's trace may hold spans, turns, documents or tool calls. `run` is a number.

    An erased trace can't tell, so it gives `if_erased`.
    """
    return bool(log.value(_QUERY, run, *key, if_erased))
