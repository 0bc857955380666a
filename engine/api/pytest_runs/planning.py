"""Plans the changes that collected tests make to their suite."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace

from evaltrail.domain.commands.validation import check_checks
from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.assertions import Assertions
from evaltrail.domain.suite.model import Case, Suite, Target
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import decode
from evaltrail.engine.api.pytest_runs.model import CollectedCase, CollectedSuite
from evaltrail.engine.calls.targets.pytest_tests import Pytest
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.checks import bind_checks, written_checks
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.editing.to_spec import to_spec
from evaltrail.engine.project.project import Project
from evaltrail.engine.suitefile.planning import Plan, plan_data
from evaltrail.eventstore.queries import cases, suites

Checks = list[dict[str, Json]]


def pytest_target(suite: Suite) -> Target:
    for target in suite.targets:
        if target.kind == Pytest.kind:
            return target
    hint = "Give the marker another name. If the target was removed, `evaltrail undo` can bring it back."
    raise Refused(f"The suite {suite.name!r} exists, and has no pytest target, so tests can't record in it.", hint)


class SuitePlanner:
    def __init__(self, project: Project, collected: CollectedSuite) -> None:
        self._project, self._collected = project, collected
        self._stored = stored = suites.by_name(project.log, collected.name)
        self._base = Suite.from_settings(stored.id, stored.base) if stored and stored.base else None
        if self._base:
            pytest_target(self._base)  # Applying the tests would remove all that a suite file has put in the suite.
        bases = cases.bases(project.log, stored.id) if stored else {}
        self._bases = {base["name"]: Case(id, "", **base) for id, base in bases.items()}
        """Each case as the tests last gave it, by name."""
        self._settings = (
            self._earlier_settings() if collected.partial or collected.skipped else {}
        ) | collected.settings
        with self._plan({}) as plan:
            self.suite = plan.suite
            """The suite's settings as they will be. A new column or target has another id in each plan."""
        pytest_target(self.suite)

    def plan(self, reached: Mapping[str, Checks], ended_early: set[str]) -> AbstractContextManager[Plan]:
        """Plan the suite, given the checks that each finished test made, and which of those tests ended early."""
        checks = {}
        for case in self._collected.cases:
            own = checks[case.name] = list(reached.get(case.name, ()))
            if case.name in ended_early or case.name not in reached:
                own += self._unreached(case, len(own))
        return self._plan(checks)

    def _plan(self, checks: Mapping[str, Checks]) -> AbstractContextManager[Plan]:
        collected, settings = self._collected, self._settings
        listed = [
            {
                "name": case.name,
                "values": {name: decode(value) for name, value in case.values.items()},
                "must_pass": case.must_pass,
                "checks": [*checks.get(case.name, ()), {"kind": Assertions.kind, "options": {"code": case.code}}],
            }
            # A test that is left out is added, so that a comparison doesn't take it for removed, but isn't edited.
            for case in collected.cases
            if case.selected or case.name not in self._bases
        ]
        target = {"name": Pytest.kind, "kind": Pytest.kind} | {key: settings.get(key) for key in ("answer", "messages")}
        target |= {"options": {"spans": True}} if settings.get("spans") else {}
        data: dict[str, Json] = {"name": collected.name, "cases": listed, "targets": [target]}
        data |= {key: settings[key] for key in ("judge", "connections") if key in settings}
        if "min_pass_rate" in settings:
            data["gate"] = {"min_pass_rate": settings["min_pass_rate"]}
        skipped = set(collected.skipped)
        keep = (lambda name: collected.partial or name in skipped) if collected.partial or skipped else None
        return plan_data(self._project, data, shown="the tests", keep=keep, force=True)

    def _earlier_settings(self) -> dict[str, Json]:
        """Return what the markers said last time. The marker that says it may be in a file that was left out."""
        if not (base := self._base):
            return {}
        target = to_spec(base, pytest_target(base))
        connections = [to_spec(base, connection).written() for connection in base.connections]
        settings = {"min_pass_rate": base.gate.min_pass_rate, "judge": base.judge, "connections": connections}
        settings |= {"answer": target.answer, "messages": target.messages, "spans": target.options.get("spans")}
        return {name: value for name, value in settings.items() if value is not None}

    def _unreached(self, case: CollectedCase, reached: int) -> Iterator[dict[str, Json]]:
        """Yield the checks that an unedited test had beyond those that it reached, so that its case stays as it is."""
        old = self._bases.get(case.name)
        if not (old and self._base and old.checks and old.checks[-1].get("options") == {"code": case.code}):
            return
        binder = Binder.of(self._project.root, self.suite)
        for written in written_checks(self._base, old.checks[reached:-1]):
            with suppress(Refused):  # The judge or a column that the check needs may have gone since.
                check_checks(self.suite, replace(old, checks=bind_checks(binder, [written])))
                yield written

    def take_back_edits(self, editor: Editor) -> None:
        """Undo what was edited elsewhere in the cases that were run, since a run must hold what the tests did."""
        if not (suite := self._stored):
            return
        bases = [self._bases[name] for name in self._collected.chosen if name in self._bases]
        stored, undone = cases.by_ids(editor.log, suite.id, [base.id for base in bases]), 0
        for base in bases:
            ours = stored.get(base.id)
            wanted = replace(base, suite=suite.id, must_pass=(ours or base).must_pass)
            if not (ours and same(ours.settings(), wanted.settings())):
                editor.save_case(suite, wanted)
                undone += 1
        if undone:
            editor.warnings.append(f"The tests overruled what was changed outside them in {counted(undone, 'case')}.")
