"""Finds the checks among a case's turns. They are stored as written, inside a value, and are bound when they are used.

Only a target's `conversation` says that a value holds turns, so these checks belong to a case and a target together.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.checks import with_ids
from evaltrail.domain.suite.conversations import turns_path
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Case, Suite, Target
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.suite.turns import read_turns
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.checks import bind_checks, refuse_code, short_kind


def bind_turn_checks(suite: Suite, target: Target, case: Case, warnings: list[str]) -> list[dict[str, Json]]:
    """Return the checks of a case's turns in stored form, and add any new warning about them to `warnings`.

    Raises Refused if one is not a check that a turn can have.
    """
    checks = []
    for number, written in _written(suite, target, case.values):
        with within(f"Case {quoted(case.name)}, turn {number}"):
            checks += (own := bind_checks(binder := _binder(suite), written, number))
            warnings += [each for each in dict.fromkeys(binder.warnings) if each not in warnings]
            for check in own if case.key is not None else ():  # Only a row of a file or a query has a key.
                refuse_code(check["kind"], check.get("transform"))
    return checks


def trial_checks(suite: Suite, target: Target, case: Case) -> list[dict[str, Json]]:
    """Return the checks that a run gave a case's trials on one target: those of its turns, and then its own."""
    return [*turn_checks(suite, target, case.values), *case.checks] if target.conversation else case.checks


def turn_checks(suite: Suite, target: Target, values: Mapping[str, Json]) -> list[dict[str, Json]]:
    """Return the checks of a case's turns that a run has accepted, even if a kind is no longer installed."""
    checks = []
    for number, written in _written(suite, target, values):
        try:
            checks += bind_checks(_binder(suite), written, number)
        except Refused:
            checks += with_ids((_bound_or_as_written(suite, each) for each in written), number)
    return checks


def _written(suite: Suite, target: Target, values: Mapping[str, Json]) -> Iterator[tuple[int, Json]]:
    if not (path := turns_path(target)):
        return
    with suppress(Missing, ValueError):  # Turns that can't be read make the trial an error.
        turns = read_turns(path.read(Scope(suite.columns_by_id(), values)))
        yield from ((number, turn.checks) for number, turn in enumerate(turns, 1) if turn.checks not in (None, []))


def _binder(suite: Suite) -> Binder:
    return Binder.of(Path(), suite)  # A check reads no file, so it needs no root.


def _bound_or_as_written(suite: Suite, written: Json) -> dict[str, Json]:
    with suppress(Refused):
        return {key: value for key, value in bind_checks(_binder(suite), [written], 1)[0].items() if key != "id"}
    check = written if isinstance(written, dict) else {"kind": written}
    own = {key: check[key] for key in ("name", "objectives") if key in check}
    return own | {"kind": short_kind(check) or check["kind"], "options": {"written": written}}
