"""A case as users see it, with its values under the columns' names."""

from __future__ import annotations

from dataclasses import dataclass

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Case, Column, Suite
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, decode, plain, split_convention


@dataclass(frozen=True)
class CaseView:
    id: str
    name: str
    values: dict[str, Value]
    """By column, as its type reads them. Missing values are left out."""
    must_pass: bool
    source: str | None
    """The name of the source that it comes from, which makes it read-only."""

    @classmethod
    def of(cls, suite: Suite, case: Case) -> CaseView:
        read = {
            column.name: _read(column, case.values[column.id]) for column in suite.columns if column.id in case.values
        }
        source = next((source.name for source in suite.sources if source.id == case.source), None)
        return cls(
            case.id,
            case.name,
            {name: value for name, value in read.items() if value is not None},
            case.must_pass,
            source,
        )

    def as_json(self) -> Json:
        return {"name": self.name, "values": plain(self.values), "must_pass": self.must_pass, "source": self.source}


def _read(column: Column, stored: Json) -> Value:
    """A value that doesn't fit its column is an error in a run. In a list it is shown as it was entered."""
    try:
        return column.read(stored)
    except Refused:
        return decode(split_convention(stored)[0])
