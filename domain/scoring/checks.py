"""Turns a case's stored checks into evaluators, and summarizes the checks of a run's cases by group."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.defaults import completed
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.suite.checks import as_evaluator, evaluator_name, group_of
from evaltrail.domain.suite.model import CheckGroup, Evaluator, Suite
from evaltrail.domain.suite.paths import columns_in
from evaltrail.domain.text.jsontext import Json, canonical, same

MAX_GROUPS = 200
CALL_OPTIONS = ("connection", "model", "function", "python")
"""The options that say which model or function an evaluator calls."""


def check_evaluators(suite: Suite, checks: Sequence[dict[str, Json]]) -> list[Evaluator]:
    """Return an evaluator for each of a case's checks, with the suite's defaults filled in."""
    names = {group.id: group.name for group in suite.check_groups}
    evaluators = []
    for check in map(as_evaluator, checks):
        name = evaluator_name({group_of(check.id): check.name} | names, check.id)
        evaluators.append(completed(suite, replace(check, name=name)))
    return evaluators


class CheckGroups:
    """Collects the groups of the checks that a run's cases have."""

    def __init__(self, suite: Suite) -> None:
        self._taken = {evaluator.name for evaluator in suite.evaluators}
        self._columns = suite.columns_by_id().keys()
        self._groups: dict[str, CheckGroup] = {}

    def add(self, checks: Iterable[Evaluator]) -> None:
        """Add one case's checks."""
        for check in checks:
            group = self._groups.get(id := group_of(check.id)) or self._new_group(check)
            if (use := _use(check)) not in group.uses:
                group.uses.append(use)
            named = columns_in(canonical([check.options, check.inputs, check.when])) & self._columns
            group.columns.extend(sorted(named.difference(group.columns)))
            self._groups[id] = group if same(group.objectives, check.objectives) else replace(group, objectives=None)

    def _new_group(self, first: Evaluator) -> CheckGroup:
        if len(self._groups) == MAX_GROUPS:
            hint = "A summary has a row for each name, so give checks of the same purpose one name, or none."
            raise Refused(f"The cases' checks have more than {MAX_GROUPS} different names.", hint)
        name = first.name.partition("#")[0]
        while name in self._taken:
            name += " (check)"
        self._taken.add(name)
        return CheckGroup(group_of(first.id), name, [], first.objectives, [])

    def all(self) -> tuple[CheckGroup, ...]:
        return tuple(self._groups.values())


def _use(check: Evaluator) -> dict[str, Json]:
    kind = stored_evaluator_kind(check.kind)
    options = {name: check.options[name] for name in CALL_OPTIONS if name in check.options and kind.needs_io}
    return {"kind": check.kind, "options": options, "prompt_version": kind.prompt_version}
