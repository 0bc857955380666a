"""Suites' settings, now or earlier."""

from evaltrail.domain.errors import unknown
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.imported_ids import SEPARATOR
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.variants import with_variants
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.base import NOW
from evaltrail.eventstore.projections.suites import to_suite

IS_COPY = f"instr(id, '{SEPARATOR}')"


def _select(log: Log, at: int, where: str, *parameters: object) -> list[Suite]:
    """Never the copy that an imported run owns. Only its id finds that."""
    query = (
        f"select id, settings, base from suites where valid_to > ? and +valid_from <= ? and not {IS_COPY} and {where}"
    )
    return [to_suite(*row) for row in log.rows(query, at, at, *parameters)]


def every(log: Log, at: int = NOW) -> list[Suite]:
    return sorted(_select(log, at, "true"), key=lambda suite: suite.name.casefold())


def by_id(log: Log, id: str, at: int = NOW) -> Suite | None:
    found = log.rows(
        "select valid_from, settings, base from suites where id = ? and valid_to > ? order by valid_to limit 1", id, at
    )
    return to_suite(id, *found[0][1:]) if found and found[0][0] <= at else None


def existing(log: Log, id: str, at: int = NOW) -> Suite:
    """For an id that the log itself gave."""
    if (suite := by_id(log, id, at)) is None:
        raise LookupError(f"suite {id} is not in the projections at {at}")
    return suite


def of_run(log: Log, run: RunStarted) -> Suite:
    """As the run pinned it, with the run's variants in place of the targets that it varied."""
    return with_variants(existing(log, run.suite, run.position), run.variants)


def name_of(log: Log, id: str) -> str | None:
    """Today's."""
    name: str | None = log.value("select name from suites where id = ? and valid_to > ?", id, NOW)
    return name


def ever_named(log: Log, name: str) -> Suite:
    """The suite that has the name, or else had it last, as it is now. Raises Refused."""
    if suite := by_name(log, name):
        return suite
    id = log.value("select id from suites where name = ? order by valid_to desc limit 1", valid_text(name))
    return existing(log, id) if id else named(log, name)


def by_name(log: Log, name: str, at: int = NOW) -> Suite | None:
    return next(iter(_select(log, at, "name = ?", valid_text(name))), None)


def named(log: Log, name: str, at: int = NOW) -> Suite:
    """Today's name finds a suite in the past too. Raises Refused."""
    today = by_name(log, name)
    suite = today if at == NOW else (today and by_id(log, today.id, at)) or by_name(log, name, at)
    if suite is None:
        raise unknown("suite" if at == NOW else "suite at that point", name, (each.name for each in every(log, at)))
    return suite


def id_for_runs(log: Log, name: str) -> str:
    """The suite of that name, or failing that an imported run's copy of one. Raises Refused."""
    query = f"select id from suites where valid_to > ? and name = ? order by {IS_COPY} limit 1"
    return log.value(query, NOW, valid_text(name)) or named(log, name).id
