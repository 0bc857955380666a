"""Queries for suites' settings, now or at an earlier position."""

from dataclasses import replace

from evaltrail.domain.errors import unknown
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.events.suites import SuiteEvent
from evaltrail.domain.suite.imported_ids import SEPARATOR
from evaltrail.domain.suite.model import CheckGroup, Suite
from evaltrail.domain.text.jsontext import dumps, valid_text
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.base import NOW
from evaltrail.eventstore.projections.suites import to_suite

IS_COPY = f"instr(id, '{SEPARATOR}')"


def _select(log: Log, at: int, where: str, *parameters: object) -> list[Suite]:
    """Select this project's own suites, without the suite snapshots that came with imported runs."""
    query = f"""select id, settings, base from suites
        where valid_to > ? and +valid_from <= ? and not {IS_COPY} and {where}"""
    return [to_suite(*row) for row in log.rows(query, at, at, *parameters)]


def every(log: Log, at: int = NOW) -> list[Suite]:
    return sorted(_select(log, at, "true"), key=lambda suite: suite.name.casefold())


def settings_ever_stored(log: Log) -> list[str]:
    """Return the JSON text of every version of every suite's settings."""
    return [settings for (settings,) in log.rows("select settings from suites")]


def settings_in_events(log: Log) -> list[str]:
    """Return the JSON text of every event that changed a suite's settings. This reads no projection."""
    types = [name for name, event in EVENT_TYPES.items() if issubclass(event, SuiteEvent)]
    query = "select permanent || coalesce(content, '') from events where type in (select value from json_each(?))"
    return [text for (text,) in log.rows(query, dumps(types))]


def by_id(log: Log, id: str, at: int = NOW) -> Suite | None:
    found = log.rows(
        "select valid_from, settings, base from suites where id = ? and valid_to > ? order by valid_to limit 1", id, at
    )
    return to_suite(id, *found[0][1:]) if found and found[0][0] <= at else None


def existing(log: Log, id: str, at: int = NOW) -> Suite:
    """Return a suite that is known to exist, because its id came from the log."""
    if (suite := by_id(log, id, at)) is None:
        raise LookupError(f"suite {id} is not in the projections at {at}")
    return suite


def of_run(log: Log, run: RunStarted) -> Suite:
    """Return the suite as it was when a run started, with its variants, its defaults and its groups of checks."""
    from evaltrail.domain.scoring.defaults import as_run  # The kinds are slow to import.

    groups = tuple(CheckGroup(**group) for group in run.check_groups or ())
    return replace(as_run(existing(log, run.suite, run.position), run.variants), check_groups=groups)


def name_of(log: Log, id: str) -> str | None:
    name: str | None = log.value("select name from suites where id = ? and valid_to > ?", id, NOW)
    return name


def ever_named(log: Log, name: str) -> Suite:
    """Return the current state of the suite that has a name, or last had it. Raise Refused if none ever did."""
    if suite := by_name(log, name):
        return suite
    id = log.value("select id from suites where name = ? order by valid_to desc limit 1", valid_text(name))
    return existing(log, id) if id else named(log, name)


def by_name(log: Log, name: str, at: int = NOW) -> Suite | None:
    return next(iter(_select(log, at, "name = ?", valid_text(name))), None)


def named(log: Log, name: str, at: int = NOW) -> Suite:
    """Return a suite as it was at the position `at`, by its current name or its name at `at`, or raise Refused."""
    today = by_name(log, name)
    suite = today if at == NOW else (today and by_id(log, today.id, at)) or by_name(log, name, at)
    if suite is None:
        raise unknown("suite" if at == NOW else "suite at that point", name, (each.name for each in every(log, at)))
    return suite


def id_for_runs(log: Log, name: str) -> str:
    """Return the id of the suite with this name, falling back to imported runs' suites, or raise Refused."""
    query = f"select id from suites where valid_to > ? and name = ? order by {IS_COPY} limit 1"
    return log.value(query, NOW, valid_text(name)) or named(log, name).id
