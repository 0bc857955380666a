"""Is this case redacted, by its id, or by what it says?"""

from collections.abc import Collection, Mapping

from evaltrail.domain.erasure import marks_of
from evaltrail.domain.jsontext import Json, dumps
from evaltrail.eventstore.log import Log


def among(log: Log, ids: Collection[str]) -> set[str]:
    """Those of the case ids that are redacted."""
    query = "select case_id from redactions where case_id in (select value from json_each(?))"
    return {id for (id,) in log.rows(query, dumps(list(ids)))}


def recognises(
    log: Log, suite: str, name: str | None, key: str | None = None, values: Mapping[str, Json] | None = None
) -> bool:
    """Whether a case that was redacted from the suite with this id had the name, the key, or just these values."""
    query = "select 1 from redaction_marks where mark in (select value from json_each(?)) limit 1"
    return bool(log.value(query, dumps(marks_of(suite, name, key, values))))
