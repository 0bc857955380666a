"""The query for grouping a run's cases by their values."""

import re
from collections.abc import Sequence

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.conditions import CaseField
from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries.cases import AS_OF, NO_PATH, value_path

_NOTHING = "'[null,null]'"
_PLAIN_KEY = re.compile(r"(?!(?:keys?|properties|params|format)\Z)[A-Za-z_]\w*", re.ASCII)
"""A step that means the same to SQLite as to a path. The names that it rules out are those of tagged values."""


def stored_values(log: Log, run: RunStarted, ids: Sequence[str], fields: Sequence[CaseField]) -> list[list[str]]:
    """Return, for each field, what each of these cases stored there when the run started.

    An item is the JSON text `[column's value, null]`, or `[null, field's value]` if SQLite could follow the path.
    """
    paths: list[str] = []
    lists = []
    for field in fields:
        paths.append(value_path(field.column.id))
        value = f"json_extract(content, ?{len(paths) + 2}, '{NO_PATH}')"
        if field.steps and field.column.type == "json" and all(map(_PLAIN_KEY.fullmatch, field.steps)):
            # Not decoding every case's whole map is worth 40% of `run show --by meta.language` on 100,000 cases.
            paths.append(".".join([paths[-1], *field.steps]))
            value = f"nullif(json_extract(content, '{NO_PATH}', ?{len(paths) + 2}), {_NOTHING}), {value}"
        lists.append(f"group_concat(coalesce({value}, {_NOTHING}), char(10))")
    query = f"select {', '.join(lists)} from {AS_OF} cross join events on position = valid_from"
    [found] = log.rows(query, dumps(ids), run.position, *paths)
    return [text.split("\n") for text in found]
