"""Why an operation can't be reverted, and which later operations are the cause."""

from dataclasses import dataclass, field

from evaltrail.domain.errors import Conflict
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.domain.text.wording import listed
from evaltrail.engine.editing.operation_summary import summary_of
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, reversals, suites
from evaltrail.eventstore.queries.operations import Operation

ENOUGH = 20
"""Looking for obstacles stops at this many."""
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
        if len(self._reasons) >= ENOUGH:
            self.refuse()

    def changers(self, place: Place, suite: str | None = None) -> list[Operation]:
        """The later operations that changed a place in a suite's settings, or under `("cases", id)`."""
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
            value = {
                "cases": {id: case.settings() for id, case in cases.by_ids(self.log, suite, place[1:2], at).items()}
            }
        else:
            value = (found := suites.by_id(self.log, suite, at)) and found.settings()
        for step in place:
            value = value.get(step) if isinstance(value, dict) else None
        return value

    def refuse(self) -> None:
        """Raises Conflict, if there is any obstacle."""
        if not self._reasons:
            return
        causes = sorted(filter(self._stands, self._causes)) or sorted(self._causes)
        named = [f"{each.number} by {each.actor} ({summary_of(self.log, each)})" for each in causes[:5]]
        named += [""] * (len(causes) - len(named))  # these are only counted
        blame = f" It conflicts with operation{'s' * (len(causes) > 1)} {listed(named)}." if causes else ""
        verb = "redone" if self.reverted.kind == operation_kinds.UNDO else "undone"
        reasons = " ".join(self._reasons[:_SHOWN]) + " There is more." * (len(self._reasons) > _SHOWN)
        raise Conflict(
            f"Operation {reversals.original(self.log, self.reverted).number} can't be {verb}.{blame} {reasons}",
            f"Undo {'those, newest first' if len(causes) > 1 else 'that first'}, or make the change as a new edit.",
        )

    def _stands(self, operation: Operation) -> bool:
        """A later edit and its own undo cancel out, and neither is worth naming."""
        if reversals.reverter(self.log, operation.number):
            return False
        return (
            operation.kind != operation_kinds.UNDO
            or reversals.original(self.log, operation).number < self.reverted.number
        )
