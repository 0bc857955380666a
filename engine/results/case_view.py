"""A case as users see it, with its values under the columns' names."""

from __future__ import annotations

from dataclasses import dataclass, field

from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, plain


@dataclass(frozen=True)
class CaseView:
    """One case, with its values by column name, parsed to the columns' types. Missing values are left out."""

    id: str
    name: str
    values: dict[str, Value]
    must_pass: bool
    source: str | None
    """The name of the source that the case comes from, if any. Such a case is read-only."""
    checks: list[Json] = field(default_factory=list)
    """The case's own evaluators, as they are written in a suite file."""

    @classmethod
    def of(cls, suite: Suite, case: Case) -> CaseView:
        read = {
            each.name: each.read_leniently(case.values[each.id]) for each in suite.columns if each.id in case.values
        }
        values = {name: value for name, value in read.items() if value is not None}
        source = next((source.name for source in suite.sources if source.id == case.source), None)
        return cls(case.id, case.name, values, case.must_pass, source, _checks(suite, case))

    def as_json(self) -> Json:
        own = {"name": self.name, "values": plain(self.values), "must_pass": self.must_pass, "source": self.source}
        return own | {"checks": self.checks}


def _checks(suite: Suite, case: Case) -> list[Json]:
    if not case.checks:
        return []
    from evaltrail.engine.editing.checks import written_checks  # The kinds are slow to import.

    return written_checks(suite, case.checks)
