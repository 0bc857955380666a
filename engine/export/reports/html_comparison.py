"""The regressions that an HTML page lists, and no more than a browser opens with ease."""

from collections.abc import Sequence
from typing import NamedTuple

from evaltrail.domain.text.wording import counted
from evaltrail.engine.export.reports.compared import Compared, Regression, share_of

_REGRESSIONS = 300
_VALUE = 3_000


class Section(NamedTuple):
    found: Compared
    regressions: list[Regression]

    @property
    def unlisted(self) -> int:
        return self.found.comparison.regressions - len(self.regressions)


def sections_of(found: Sequence[Compared]) -> list[Section]:
    return [Section(each, list(each.regressions(share_of(_REGRESSIONS, found), _VALUE))) for each in found]


def left_out(sections: Sequence[Section]) -> str | None:
    if not (count := sum(section.unlisted for section in sections)):
        return None
    return f"To stay quick, the page leaves out {counted(count, 'regression')}. `run compare --limit 0` lists them all."
