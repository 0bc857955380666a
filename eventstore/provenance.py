"""Text that a trial took from another case's trial goes when that case is redacted."""

import sqlite3
from collections.abc import Collection

from evaltrail.domain.text.jsontext import dumps

LENT_BY = """(instr(permanent, '"lenders"') and exists (
    select 1 from json_each(permanent, '$.lenders') as lender, json_each(?1) as id
    where lender.value = substr(id.value, instr(id.value, '/') + 1)))"""
"""Of an event, for a list of case ids. Lenders keep their own log's ids, also in an imported run."""


def lender_redacted(db: sqlite3.Connection, lenders: Collection[str], after: int = 0) -> bool:
    """It asks the events, so that it can vouch for an erasure."""
    query = """select 1 from events where type = 'CaseRedacted' and position > ?
        and substr(stream, instr(stream, '/') + 1) in (select value from json_each(?))"""
    return bool(db.execute(query, (after, dumps(list(lenders)))).fetchone())
