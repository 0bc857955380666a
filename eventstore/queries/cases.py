"""Queries for a suite's cases, now or at an earlier position."""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from evaltrail.domain.errors import unknown
from evaltrail.domain.events.base import Event
from evaltrail.domain.events.cases import CaseBaseRecorded, CaseRevised
from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.suite.conditions import CaseCondition
from evaltrail.domain.suite.model import Case
from evaltrail.domain.text.jsontext import Json, dumps, loads, valid_text
from evaltrail.eventstore.codec import event_columns, to_event
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.base import NOW, OPEN
from evaltrail.eventstore.queries import operations
from evaltrail.eventstore.queries.matching import like_pattern

_PAGE = 250
_IN_SUITE = "suite = ?1 and valid_from <= ?2 and valid_to > ?2"
NO_PATH = "$.none"
"""A JSON path that finds null. Adding it makes `json_extract` return a JSON list, in which true doesn't become 1."""
AS_OF = """json_each(?1) cross join cases indexed by cases_by_id
    on cases.id = json_each.value and valid_from <= ?2 and valid_to > ?2"""
"""SQL for the revisions that were valid at the position `?2`, of the cases whose ids are in the JSON list `?1`."""
_EVENT = event_columns()
VALUES_MATCH = """exists (select 1 from events, json_each(content, '$.values')
    where position = valid_from and value like {} escape '\\')"""
"""SQL that is true if a value of a row of `cases` is like the pattern whose parameter is put in place of `{}`."""
# A search covers a case's name, values and checks, but not the ids and keys that these are stored under.
_MATCHES = f"""(name like ?3 escape '\\' or {VALUES_MATCH.format("?3")}
    or exists (select 1 from events, json_tree(content, '$.checks') as setting
        where position = valid_from and setting.key is not 'id' and atom like ?3 escape '\\'))"""
_MAY_HAVE_CHECKS = """instr(content, '"checks":')"""
"""SQL that rules out most cases without parsing their JSON."""
_last_search: tuple[Hashable, dict[int, str]] = (None, {})
Where: TypeAlias = tuple[CaseCondition, ...]


class Holder(NamedTuple):
    """The case that has a given name, or that had the name when it was removed."""

    id: str
    key: str | None
    exists: bool


def to_case(*stored: Json) -> Case:
    event = to_event(*stored)
    assert isinstance(event, CaseRevised)
    return _case_in(event)


def base_in(event: Event) -> dict[str, Json] | None:
    """Return what the suite file said about a case, from a `CaseBaseRecorded` or a revision that `is_base`."""
    if isinstance(event, CaseRevised):
        return None if event.name is None else _case_in(event).settings()
    assert isinstance(event, CaseBaseRecorded)
    return event.base


def _case_in(event: CaseRevised) -> Case:
    name = ERASED if event.name is None else event.name
    own = event.values or {}, bool(event.must_pass), event.source, event.key, event.checks or []
    return Case(event.stream, event.suite, name, *own)


def _select(log: Log, revisions: str, *parameters: object) -> list[Case]:
    query = f"select {_EVENT} from ({revisions}) cross join events on position = valid_from order by place"
    return [to_case(*row) for row in log.rows(query, *parameters)]


def search(log: Log, suite: str, at: int, text: str = "", where: Where = ()) -> dict[int, str]:
    """Return the ids of the cases that contain the text and meet every condition, in order, by their revisions.

    A search reads every case, and a list asks for its length and pages separately, from several threads. So the last
    search is cached until the next operation. The hash in the cache key tells different logs apart.
    """
    global _last_search
    with log.reading():
        at = min(at, log.value("select coalesce(max(last), 0) from operations where suite = ?", suite))
        key = suite, text, where, log.value("select hash from events where position = ?", at), operations.latest(log)
        if (last := _last_search)[0] != key:
            found = _containing(log, suite, at, text) if text or not where else _meeting(log, suite, at, where)
            if text and where:
                found = {revision: id for revision, id in _meeting(log, suite, at, where).items() if revision in found}
            last = _last_search = key, found
    return last[1]


def _containing(log: Log, suite: str, at: int, text: str) -> dict[int, str]:
    query = f"select valid_from, id from cases where {_IN_SUITE} and {_MATCHES} order by place"
    # Fetched as one value, because sqlite3 releases the GIL at every row.
    query = f"select json_group_array(json_array(valid_from, id)) from ({query})"
    return dict(loads(log.value(query, suite, at, like_pattern(text))))


def _meeting(log: Log, suite: str, at: int, where: Where) -> dict[int, str]:
    columns = [each.field.column.id for each in where]

    @lru_cache(maxsize=1024)  # Conditions are mostly on columns with few values.
    def meets(stored: str) -> bool:
        values = dict(zip(columns, loads(stored), strict=False))
        return all(each.holds(values) for each in where)

    return {revision: id for id, revision, stored in column_values(log, suite, columns, at) if meets(stored)}


def count(log: Log, suite: str, at: int = NOW, text: str = "", where: Where = ()) -> int:
    if text or where:
        return len(search(log, suite, at, text, where))
    # Every refresh of a suite asks for this. Summing the operations' counts is faster than counting the cases.
    query = "select total(added - removed), max(last) from operations where suite = ?1 and first <= ?2"
    [(current, last)] = log.rows(query, suite, at)
    if last is None or last <= at:
        return int(current)
    return int(log.value(f"select count(*) from cases where {_IN_SUITE}", suite, at))


def page(log: Log, suite: str, offset: int, limit: int, at: int = NOW, text: str = "", where: Where = ()) -> list[Case]:
    if text or where:
        found = list(search(log, suite, at, text, where))[offset : offset + limit]
        return _select(log, "select key as place, value as valid_from from json_each(?)", dumps(found))
    revisions = f"select place, valid_from from cases where {_IN_SUITE} order by place {{}} limit ?3 offset ?4"
    with log.reading():
        # Read from the nearer end. With 100,000 cases that saves 16 ms, a fifth of the TUI's jump to the last row.
        if (rest := count(log, suite, at) - offset) < offset:
            limit = max(0, min(limit, rest))
            return _select(log, revisions.format("desc"), suite, at, limit, rest - limit)
        return _select(log, revisions.format("asc"), suite, at, limit, offset)


def index_of(log: Log, suite: str, id: str, at: int = NOW, text: str = "", where: Where = ()) -> int | None:
    """Return a case's index among those that `search` finds, or None if it isn't one of them."""
    query = f"select place, valid_from from cases indexed by cases_by_id where id = ?3 and {_IN_SUITE}"
    if not (found := log.rows(query, suite, at, id)):
        return None
    [(place, revision)] = found
    if text or where:
        matches = list(search(log, suite, at, text, where))
        return matches.index(revision) if revision in matches else None
    return int(log.value(f"select count(*) from cases where place < ?3 and {_IN_SUITE}", suite, at, place))


def every(log: Log, suite: str, at: int = NOW, text: str = "", where: Where = ()) -> Iterator[Case]:
    """Yield a suite's cases, read in pages so that neither memory nor a read transaction grows with the suite."""
    found = _paged(log, suite, at, _MATCHES if text else "true", text)
    if not where:
        return found
    ids = set(search(log, suite, at, where=where).values())
    return (case for case in found if case.id in ids)


def chosen(log: Log, suite: str, ids: Collection[str] | None, at: int) -> Iterable[Case]:
    """Return the cases with these ids, or all if `ids` is None, in the suite's order. Many are read lazily."""
    if not ids:
        return every(log, suite, at)
    if len(wanted := set(ids)) <= _PAGE:
        return _by(log, "id", suite, wanted, at)
    return (case for case in every(log, suite, at) if case.id in wanted)


def with_checks(log: Log, suite: str, at: int = NOW) -> Iterator[Case]:
    """Yield those of a suite's cases that have checks."""
    return _paged(log, suite, at, f"{_MAY_HAVE_CHECKS} and json_type(content, '$.checks') is not null", "")


def has_checks(log: Log, suite: str, at: int = NOW, texts: Collection[str] = ("",)) -> bool:
    """True if one of a suite's cases has checks whose stored JSON contains any of the texts."""
    query = f"""select exists (select 1 from cases cross join events on position = valid_from
        where {_IN_SUITE} and {_MAY_HAVE_CHECKS} and exists (
            select 1 from json_each(?3) where instr(json_extract(content, '$.checks'), value)))"""
    return bool(log.value(query, suite, at, dumps(list(texts))))


def _paged(log: Log, suite: str, at: int, condition: str, text: str) -> Iterator[Case]:
    at, after = min(at, log.head()[0]), 0
    query = f"""select place, {_EVENT} from cases cross join events on position = valid_from
        where {_IN_SUITE} and {condition} and place > ?4 order by place limit {_PAGE}"""
    while rows := log.rows(query, suite, at, like_pattern(text), after):
        yield from [to_case(*row[1:]) for row in rows]
        after = rows[-1][0]


def _by(log: Log, column: str, suite: str, values: Collection[str], at: int) -> list[Case]:
    revisions = f"""select place, valid_from from cases indexed by cases_by_{column}
        where {column} in (select value from json_each(?3)) and {_IN_SUITE}"""
    return _select(log, revisions, suite, at, dumps(list(map(valid_text, values)))) if values else []


def by_ids(log: Log, suite: str, ids: Collection[str], at: int = NOW) -> dict[str, Case]:
    return {case.id: case for case in _by(log, "id", suite, ids, at)}


def by_names(log: Log, suite: str, names: Collection[str]) -> dict[str, Case]:
    return {case.name: case for case in _by(log, "name", suite, names, NOW)}


def named(log: Log, suite: str, name: str, at: int = NOW) -> Case:
    """Return the case with this name, or raise Refused. A generated name's `#` suffix is optional if unambiguous."""
    if found := _by(log, "name", suite, [name], at):
        return found[0]
    known = names(log, suite, at)
    generated = re.compile(re.escape(name) + r" #[0-9a-f]{6}(-\d+)?")
    if len(matches := list(filter(generated.fullmatch, known))) == 1:
        return _by(log, "name", suite, matches, at)[0]
    raise unknown("case", name, matches or known)


def names(log: Log, suite: str, at: int = NOW) -> list[str]:
    return [name for (name,) in log.rows(f"select name from cases where {_IN_SUITE} and name is not null", suite, at)]


def names_by_id(log: Log, suite: str) -> dict[str, str]:
    """Return the name of each of a suite's cases by its id, in the suite's order."""
    return dict(log.rows(f"select id, name from cases where {_IN_SUITE} order by place", suite, NOW))


def last_known(log: Log, id: str) -> str:
    """Return the latest name of a current or removed case, as `SUITE: 'NAME'`."""
    query = f"""select suites.name, cases.name from cases join suites on suites.id = suite and suites.valid_to = {OPEN}
        where cases.id = ? order by cases.valid_from desc limit 1"""
    return next((f"{suite}: {name!r}" for suite, name in log.rows(query, id)), "one in a suite file")


def holders(log: Log, suite: str, names: Collection[str]) -> dict[str, Holder]:
    """Map each of `names` to the case that has it now, or else to a case that had it when the case was removed."""
    found = log.rows(
        f"""select name, id, key, valid_to = {OPEN} from cases as revision indexed by cases_by_name
        where name in (select value from json_each(?)) and suite = ? and not exists (
            select 1 from cases where suite = revision.suite and place = revision.place
            and valid_from > revision.valid_from
        ) order by valid_to""",
        dumps(list(names)),
        suite,
    )
    return {name: Holder(id, key, bool(current)) for name, id, key, current in found}


def ids_by_key(log: Log, suite: str, source: str | None) -> dict[str, str]:
    """Map row keys to case ids for a source's cases or, if `source` is None, for the cases from `case import`."""
    query = "select key, id from cases where suite = ? and valid_to = ? and source is ? and key is not null"
    return dict(log.rows(query, suite, OPEN, source))


def own_ids(log: Log, suite: str) -> dict[str, str]:
    """Return the ids of the cases that come from no source, by name."""
    return dict(log.rows("select name, id from cases where suite = ? and valid_to = ? and source is null", suite, OPEN))


def bases(log: Log, suite: str) -> dict[str, dict[str, Json]]:
    """Return each case as the suite file last defined it, by id."""
    found = log.rows(f"select {_EVENT} from case_bases join events using (position) where suite = ?", suite)
    events = (to_event(*row) for row in found)
    return {event.stream: base for event in events if (base := base_in(event))}


def value_path(column: str) -> str:
    """Return SQLite's JSON path to the value of the column with this id, in a case's event."""
    return f'$.values."{column}"'


def column_values(log: Log, suite: str, columns: Sequence[str], at: int = NOW) -> Iterator[tuple[str, int, str]]:
    """Yield each case's id, its revision's position, and a JSON list of its stored values in these columns.

    Only those values are read, so a case's long texts cost little. A redacted case has null in each.
    """
    paths = [*map(value_path, columns), NO_PATH]
    marks = ", ".join(f"?{number}" for number in range(4, 4 + len(paths)))
    query = f"""select place, id, valid_from, json_extract(coalesce(content, '{{}}'), {marks})
        from cases cross join events on position = valid_from
        where {_IN_SUITE} and place > ?3 order by place limit {_PAGE * 8}"""
    at, after = min(at, log.head()[0]), 0
    while rows := log.rows(query, suite, at, after, *paths):
        yield from (row[1:] for row in rows)
        after = rows[-1][0]
