"""A query that tells whether a trial recorded steps, without decoding its trace."""

from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries.trials import TrialKey

_SIGNS = ('"spans":', '"spans_note":', '"turns":[', '"documents":[', '"tool_calls":[{')
_QUERY = f"""select 1 from trials cross join events on position = executed
    where run = ? and place = ? and target = ? and iteration = ?
    and ({" or ".join(f"instr(trace, '{sign}')" for sign in _SIGNS)} or (trace_digest is not null and trace is null))"""


def may_have_steps(log: Log, run: int, key: TrialKey) -> bool:
    """True if the trial's trace may hold spans, turns, documents or tool calls, or was erased. `run` is a number."""
    return bool(log.value(_QUERY, run, *key))
