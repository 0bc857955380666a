"""The query for grouping a run's cases by their values."""

from collections.abc import Sequence

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries.cases import AS_OF


def stored_values(log: Log, run: RunStarted, ids: Sequence[str], columns: Sequence[str]) -> list[list[str]]:
    """Return, for each column, what each of these cases stored in it when the run started.

    A value is the first item of a JSON list, and is null for a redacted case. Equal values are equal texts.
    """
    # With a single path, SQLite would return true as 1. The second path makes it return JSON.
    value = "coalesce(json_extract(content, ?{}, '$.none'), '[null]')"
    lists = ", ".join(f"group_concat({value.format(number)}, char(10))" for number in range(3, 3 + len(columns)))
    query = f"select {lists} from {AS_OF} cross join events on position = valid_from"
    [found] = log.rows(query, dumps(ids), run.position, *(f'$.values."{id}"' for id in columns))
    return [text.split("\n") for text in found]
