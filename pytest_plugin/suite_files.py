"""The nodes of a suite file, which has one item for each case. The suite is run once, before the first item."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from evaltrail.engine import EvaltrailError
from evaltrail.engine.frontend import PytestRunner, SuiteFile
from evaltrail.pytest_plugin.shared import MARKER, CollectionFile


class SuiteFileNode(pytest.File):
    suite: SuiteFile

    def __init__(self, *, runner: PytestRunner, collection: CollectionFile, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.runner, self.collection = runner, collection
        self.run: str | None = None

    def collect(self) -> Iterator[pytest.Item]:
        try:
            self.suite = self.runner.read_suite_file(self.path)
        except EvaltrailError as error:
            raise self.CollectError(str(error)) from None
        self.add_marker(getattr(pytest.mark, MARKER)(self.suite.suite))
        return (CaseItem.from_parent(self, name=name) for name in self.suite.cases)

    def setup(self) -> None:
        data = self.collection.read()
        self.run = self.runner.run_of(self.path, data) if data else None


class CaseItem(pytest.Item):
    parent: SuiteFileNode

    def runtest(self) -> None:
        if not self.parent.run:
            pytest.fail("The suite was not run. Under xdist, all workers must be on this machine.", pytrace=False)
        outcome, reasons = self.parent.runner.case_outcome(self.parent.run, self.name)
        if outcome == "unscored":
            pytest.skip("no evaluator passed or failed it")
        if outcome != "passed":
            pytest.fail(reasons, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def chosen_cases(items: Sequence[pytest.Item]) -> list[tuple[SuiteFile, list[str]]]:
    """Return each suite file that has any of these items, with the names of their cases."""
    found: dict[Path, tuple[SuiteFile, dict[str, None]]] = {}
    for item in items:
        if isinstance(item, CaseItem):
            found.setdefault(item.path, (item.parent.suite, {}))[1][item.name] = None
    return [(file, list(names)) for file, names in found.values()]
