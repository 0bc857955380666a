"""Finds trials that reused text from another case's trial, because redacting that case must erase the text too.

An event's stored field `lenders` lists the ids of the cases whose text it reused.
"""

import sqlite3
from collections.abc import Collection

from evaltrail.domain.text.jsontext import dumps

REUSED_FROM = """(instr(permanent, '"lenders"') and exists (
    select 1 from json_each(permanent, '$.lenders') as lender, json_each(?1) as id
    where lender.value = substr(id.value, instr(id.value, '/') + 1)))"""
"""SQL: true if an event reused text from a case in the id list `?1`. Imported cases match by their original ids."""


def lender_redacted(db: sqlite3.Connection, lenders: Collection[str], after: int = 0) -> bool:
    """True if the log has a `CaseRedacted` event, after the position `after`, for any case id in `lenders`."""
    query = """select 1 from events where type = 'CaseRedacted' and position > ?
        and substr(stream, instr(stream, '/') + 1) in (select value from json_each(?))"""
    return bool(db.execute(query, (after, dumps(list(lenders)))).fetchone())
