"""Collects the reasons why an operation can't be reverted, and the later operations that cause them."""

from dataclasses import dataclass, field

from evaltrail.domain.errors import Conflict
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.domain.text.wording import operations_in_words
from evaltrail.engine.editing.operation_summary import summary_of
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.operation_kinds import UNDO
from evaltrail.eventstore.queries import cases, reversals, suites
from evaltrail.eventstore.queries.operations import Operation

MAX_OBSTACLES = 20
_SHOWN = 3


@dataclass
class Obstacles:
    log: Log
    reverted: Operation
    suite: str
    _reasons: list[str] = field(default_factory=list)
    _causes: set[Operation] = field(default_factory=set)

    def add(self, reason: str, causes: list[Operation]) -> None:
        if reason not in self._reasons:
            self._reasons.append(reason)
        self._causes.update(causes)
        if len(self._reasons) >= MAX_OBSTACLES:
            self.raise_if_any()

    def changers(self, place: Place, suite: str | None = None) -> list[Operation]:
        """Return the operations after the one being undone that changed the setting or case value at a path."""
        suite = suite or self.suite
        stream = place[1] if place[:1] == ("cases",) else suite
        return [
            each
            for each in reversals.changes_after(self.log, stream, self.reverted.number)
            if not same(self._value(suite, place, each.first), self._value(suite, place, each.last))
        ]

    def _value(self, suite: str, place: Place, at: int) -> Json:
        value: Json
        if place[:1] == ("cases",):
            by_id = cases.by_ids(self.log, suite, place[1:2], at)
            value = {"cases": {id: case.settings() for id, case in by_id.items()}}
        else:
            value = (found := suites.by_id(self.log, suite, at)) and found.settings()
        for step in place:
            value = value.get(step) if isinstance(value, dict) else None
        return value

    def raise_if_any(self) -> None:
        if not self._reasons:
            return
        causes = sorted(filter(self._in_effect, self._causes)) or sorted(self._causes)
        named = [f"{each.number} by {each.actor} ({summary_of(self.log, each)})" for each in causes[:5]]
        named += [""] * (len(causes) - len(named))  # operations past the fifth are counted, but not shown
        blame = f" It conflicts with {operations_in_words(named)}." if causes else ""
        verb = "redone" if self.reverted.kind == UNDO else "undone"
        reasons = " ".join(self._reasons[:_SHOWN]) + (" There is more." if len(self._reasons) > _SHOWN else "")
        raise Conflict(
            f"Operation {reversals.original(self.log, self.reverted).number} can't be {verb}.{blame} {reasons}",
            f"Undo {'those, newest first' if len(causes) > 1 else 'that first'}, or make the change as a new edit.",
        )

    def _in_effect(self, operation: Operation) -> bool:
        """True if an operation still stands. An undo counts only if it undid an edit older than `self.reverted`."""
        if reversals.reverter(self.log, operation.number):
            return False
        return operation.kind != UNDO or reversals.original(self.log, operation).number < self.reverted.number
