"""Queries for comparing runs. They return a few fields of many trials, without decoding events."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from evaltrail.domain.events.runs import RunStarted, TrialCrossScored
from evaltrail.domain.suite.imported_ids import SEPARATOR, copy_id
from evaltrail.domain.text.jsontext import Json, dumps, loads
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries.cases import AS_OF

# With the unary plus, SQLite reads the rows in primary key order, which is `_ORDER`, and needn't sort them.
_SCORED = "run = ?1 and +target = ?2 and scored is not null"
_ORDER = "order by place, target, iteration"
_SCORES = "json_extract(last.permanent, '$.metrics', '$.lapses', '$.fingerprints', '$.judges', '$.by_checks')"


def ranks(log: Log, run: RunStarted, target: str) -> list[list[int]]:
    """Return three parallel lists for a target's scored trials: case index, iteration, and index in `OUTCOMES`."""
    # Fetched as three values, because sqlite3 releases the GIL at every row.
    query = f"""select group_concat(place), group_concat(iteration), group_concat(rank)
        from (select place, iteration, rank from trials where {_SCORED} {_ORDER})"""
    return [loads(f"[{column or ''}]") for column in log.rows(query, run.number, run.targets.index(target))[0]]


def case_ids(log: Log, run: RunStarted, target: str) -> list[str]:
    """Return the case id of each of a target's scored trials. An imported run gives the ids from its original log."""
    query = f"select json_group_array(case_id) from (select case_id from trials where {_SCORED} {_ORDER})"
    ids: list[str] = loads(log.value(query, run.number, run.targets.index(target)).replace(copy_id(run.stream, ""), ""))
    return ids


def case_names(log: Log, run: RunStarted) -> dict[str, str]:
    """Map each case's original id to its name when the run started. Redacted cases are omitted."""
    query = f"""select json_group_object(substr(id, instr(id, '{SEPARATOR}') + 1), name) from cases
        where suite = ?1 and valid_from <= ?2 and valid_to > ?2 and name is not null"""
    names: dict[str, str] = loads(log.value(query, run.suite, run.position))
    return names


def metrics(log: Log, run: RunStarted, target: str, first: int, last: int) -> tuple[list[Json], list[int]]:
    """Return one target's distinct metric dicts for cases `first` to `last`, and which one each scored trial has."""
    query = f"""select group_concat(metrics, char(10)) from (select json_extract(permanent, '$.metrics') as metrics
        from trials cross join events on position = scored where {_SCORED} and place between ?3 and ?4 {_ORDER})"""
    texts = log.value(query, run.number, run.targets.index(target), first, last).split("\n")
    distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    return loads(f"[{','.join(distinct)}]"), list(map(distinct.__getitem__, texts))


class StoredTrial(NamedTuple):
    position: int
    """The position of the trial's `TrialExecuted` event."""
    stream: str
    execution: str
    origin: str
    """The id of the execution that called the target. It differs from `execution` if the output was reused."""
    must_pass: bool
    scores: str | None
    """A JSON array of the trial's `metrics`, `lapses`, `fingerprints`, `judges` and `by_checks`.

    It is None if the target's call failed.
    """
    output: str | None
    """A JSON array of the trial's output and error, or None if they were erased or not asked for."""


def stored_trials(
    log: Log, run: RunStarted, target: str, places: Sequence[int], *, outputs: bool
) -> dict[tuple[int, int], StoredTrial]:
    """Return a target's scored trials for the case indexes `places`, keyed by (case index, iteration)."""
    output = "json_extract(first.content, '$.output', '$.error')" if outputs else "null"
    query = f"""select place, iteration, executed, first.stream, json_extract(first.permanent, '$.execution'),
            coalesce(json_extract(first.permanent, '$.origin'), json_extract(first.permanent, '$.execution')),
            json_extract(first.permanent, '$.must_pass') is 1,
            case when not erred then {_SCORES} end, {output}
        from json_each(?3) cross join trials on run = ?1 and place = json_each.value and target = ?2
        cross join events as first on first.position = executed cross join events as last on last.position = scored"""
    found = log.rows(query, run.number, run.targets.index(target), dumps(places))
    return {row[:2]: StoredTrial._make(row[2:]) for row in found}


def case_scores(log: Log, run: RunStarted, target: str, places: Sequence[int]) -> list[str]:
    """Return one string for each case index in `places`, which holds its `metrics`, `lapses` and `by_checks`."""
    query = """select group_concat((
            select group_concat(json_extract(permanent, '$.metrics', '$.lapses', '$.by_checks'))
            from trials cross join events on position = scored
            where run = ?1 and place = json_each.value and target = ?2
        ), char(10)) from json_each(?3)"""
    return str(log.value(query, run.number, run.targets.index(target), dumps(places))).split("\n")


def results_of_same_outputs(
    log: Log, first: tuple[RunStarted, str], second: tuple[RunStarted, str], places: Mapping[int, int]
) -> list[str | None]:
    """For each case, return a text of what two targets' trials have stored besides their outputs, if those are equal.

    `places` maps a case's index in the first run to that in the second. A case gets None if, in an iteration that both
    targets scored, the outputs differ, or one is missing, erased or masked.
    """
    output = "json_extract({0}.content, '$.output', '$.masked')".format
    origin = "coalesce(json_extract({0}.permanent, '$.origin'), json_extract({0}.permanent, '$.execution'))".format
    version = "json_extract({0}.permanent, '$.recipe', '$.fingerprint')".format
    scores = f"(select {_SCORES} from events as last where position = {{0}}.scored)".format
    # A tab marks a difference, since JSON text holds none.
    query = f"""select group_concat(coalesce((
            select group_concat(case
                when not (old.erred or new.erred) and {output("was")} = {output("now")}
                    and json_extract(was.content, '$.masked') is null
                then old.iteration || ' ' || ({origin("was")} = {origin("now")})
                    || {version("was")} || {version("now")} || {scores("old")} || {scores("new")}
                else char(9) end)
            from trials as old cross join trials as new cross join events as was cross join events as now
            where old.run = ?1 and old.place = cast(json_each.key as integer) and old.target = ?2
            and new.run = ?3 and new.place = json_each.value and new.target = ?4 and new.iteration = old.iteration
            and old.scored is not null and new.scored is not null
            and was.position = old.executed and now.position = new.executed
        ), char(9)), char(10)) from json_each(?5)"""
    sides = [value for run, target in (first, second) for value in (run.number, run.targets.index(target))]
    texts = str(log.value(query, *sides, dumps(places))).split("\n")
    return [None if "\t" in text else text for text in texts]


def fingerprints(log: Log, run: RunStarted, target: str, limit: int = -1) -> list[dict[str, str]]:
    """Return the distinct fingerprints of the Python evaluators' code, which can change when a run is resumed."""
    query = f"""select distinct json_extract(permanent, '$.fingerprints') as found
        from trials cross join events on position = scored where {_SCORED} and found is not null limit ?3"""
    return [loads(text) for (text,) in log.rows(query, run.number, run.targets.index(target), limit)]


def fingerprinted_cases(
    log: Log, run: RunStarted, target: str, places: Collection[int] | None
) -> list[tuple[str, dict[str, str]]]:
    """Return each distinct map of `fingerprints` with the id of a case that has it, among all cases or at `places`."""
    chosen = "?3 is null" if places is None else "place in (select value from json_each(?3))"
    query = f"""select min(case_id), json_extract(permanent, '$.fingerprints') as found
        from trials cross join events on position = scored where {_SCORED} and {chosen} group by found"""
    rows = log.rows(query, run.number, run.targets.index(target), None if places is None else dumps(list(places)))
    return [(case, loads(text)) for case, text in rows if text]


def must_pass_places(log: Log, run: RunStarted, target: str) -> list[int]:
    query = f"""select distinct place from trials cross join events on position = executed
        where {_SCORED} and json_extract(permanent, '$.must_pass')"""
    return [place for (place,) in log.rows(query, run.number, run.targets.index(target))]


def sample_executions(log: Log, run: RunStarted, target: str, limit: int) -> list[int]:
    """Return the log positions of the executions of a target's first `limit` scored trials that have an output."""
    query = f"""select executed from trials cross join events on position = executed
        where {_SCORED} and not erred and content is not null {_ORDER} limit ?3"""
    return [position for (position,) in log.rows(query, run.number, run.targets.index(target), limit)]


def cross_scores(log: Log, streams: Sequence[str]) -> list[Json]:
    """Return the scores that the trials `streams` got under another run's rules, as dicts, oldest first."""
    query = f"""select permanent from json_each(?) cross join events on stream = json_each.value
        where +events.type = '{TrialCrossScored.event_type}' order by position"""
    return [loads(fields) for (fields,) in log.rows(query, dumps(streams))]


def case_sources(log: Log, run: RunStarted, ids: Sequence[str]) -> dict[str, str | None]:
    """Map case ids to their source ids when the run started. Cases that were not in the suite then are omitted."""
    query = f"""select cases.id, json_extract(permanent, '$.source') from {AS_OF}
        cross join events on position = valid_from"""
    return dict(log.rows(query, dumps(ids), run.position))
