"""`Workspace.trends`, which follows a suite's figures and its cases' outcomes over its runs.

The code that compares runs is imported inside methods, because `case show` needs none of it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from evaltrail.domain.results.case_history import CaseHistory, parse_pattern
from evaltrail.domain.results.trend import Trend
from evaltrail.engine.analysis.trends.case_histories import TargetHistory, target_histories
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.revisions import At, operation_number_at, position_at
from evaltrail.engine.results.case_view import CaseView
from evaltrail.engine.results.conditions import bind_conditions
from evaltrail.eventstore.queries import cases, suites, trends

if TYPE_CHECKING:
    from evaltrail.engine.analysis.trends.case_breaks import CaseBreak


class Trends:
    """Reads how a suite's results moved over its runs. Nothing is written, and no model or user code is called."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def get(
        self,
        suite: str,
        metric: str | None = None,
        *,
        target: str | None = None,
        limit: int | None = None,
        changes: bool = True,
    ) -> Trend:
        """Return the pass rate or a metric in each whole run, or in the last `limit` of them, oldest first.

        Without `changes`, the points have no messages and no marks of what changed, and are quicker to read.
        """
        from evaltrail.engine.analysis.trends.trend import read_trend

        id = suites.id_for_runs(self._project.log, suite)
        return read_trend(self._project, id, metric=metric, target=target, limit=limit, changes=changes)

    def case(self, suite: str, name: str, *, target: str | None = None, at: At = None) -> list[CaseHistory]:
        """Return a case's latest outcomes on each target that ran it."""
        with (log := self._project.log).reading():
            position = position_at(log, at)
            id = cases.named(log, suites.named(log, suite, position).id, name, position).id
            return self.histories(suite, [id], target=target, at=at)[id]

    def histories(
        self, suite: str, ids: Collection[str], *, target: str | None = None, at: At = None
    ) -> dict[str, list[CaseHistory]]:
        """Return what `case` does for many cases at once, by `CaseView.id`."""
        with self._project.log.reading():
            found = [each.histories(ids) for each in self._targets(suite, target, at)]
        return {id: [each[id] for each in found if id in each and each[id].outcomes] for id in ids}

    def find_cases(
        self,
        suite: str,
        pattern: str,
        *,
        target: str | None = None,
        at: At = None,
    ) -> list[str]:
        """Return the ids of the cases that are `always-failing`, `newly-failing` or `flaky` on any target, in order."""
        wanted = parse_pattern(pattern)
        with (log := self._project.log).reading():
            ids = set[str]().union(*(each.matching(wanted) for each in self._targets(suite, target, at)))
            return trends.in_suite_order(log, ids, position_at(log, at))

    def narrow(
        self, suite: str, ids: Sequence[str], *, text: str = "", where: Sequence[str] = (), at: At = None
    ) -> list[str]:
        """Return those of the cases' ids that match `text` and `where`, which work as in `Cases.list`."""
        if not (text or where):
            return list(ids)
        with (log := self._project.log).reading():
            found = suites.named(log, suite, position_at(log, at))
            position = min(position_at(log, at), log.head()[0])
            matching = set(
                cases.search(log, found.id, position, text, bind_conditions(log, found, position, where)).values()
            )
        return [id for id in ids if id in matching]

    def cases(self, suite: str, ids: Collection[str], *, at: At = None) -> list[CaseView]:
        """Return the cases with these ids, such as a page of those that `find_cases` gave, in the suite's order."""
        with (log := self._project.log).reading():
            found = suites.named(log, suite, position := position_at(log, at))
            return [CaseView.of(found, case) for case in cases.by_ids(log, found.id, ids, position).values()]

    def breaks(self, suite: str, name: str, *, target: str | None = None) -> list[CaseBreak]:
        """Find the run at which a case last broke on each target that ran it, and the changes that broke it."""
        from evaltrail.engine.analysis.trends.case_breaks import find_break

        with (log := self._project.log).reading():
            case = cases.named(log, suites.named(log, suite).id, name)
            found = (find_break(self._project, each, case) for each in self._targets(suite, target, None))
            return [each for each in found if each.history.outcomes]

    def _targets(self, suite: str, target: str | None, at: At) -> list[TargetHistory]:
        log = self._project.log
        found = suites.named(log, suite, position_at(log, at))
        return target_histories(log, found, target, operation_number_at(log, at))
