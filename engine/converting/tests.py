"""Gathers a configuration's tests, from its own lists, its files and its scenarios."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.sources.promptfoo.cases import CHECK_OPTIONS, ConvertedCase, options_of
from evaltrail.engine.sources.promptfoo.code import script_of
from evaltrail.engine.sources.promptfoo.files import read_tests
from evaltrail.engine.sources.promptfoo.nodes import Node
from evaltrail.engine.sources.promptfoo.variables import written_variables

Layers = list[Node]
"""One test: `defaultTest`, any settings of a scenario, and the test itself."""
_NOT_FOR_TARGETS = CHECK_OPTIONS | {"storeOutputAs", "runSerially", "repeat"}


@dataclass
class Group:
    """Some tests, and the cases that they become."""

    tests: list[Layers]
    file: Path | None = None
    """The file that has just these tests, and that a source could read."""
    cases: list[ConvertedCase] = field(default_factory=list)


def read_groups(config: Node, default: Node) -> list[Group]:
    groups = [group for entry in config["tests"].items() for group in _groups(entry, [default])]
    for entry in config["scenarios"].items():
        try:
            for scenario in entry.loaded_items():
                tests = scenario["tests"].items() or [scenario.holding({})]
                for settings in scenario["config"].loaded_items() or [scenario.holding({})]:
                    groups += [group for test in tests for group in _groups(test, [default, settings])]
        except Refused as error:
            groups.append(_missing(entry, error))
    return groups or [Group([[default, config.holding({})]])]


def _groups(entry: Node, layers: Layers) -> Iterator[Group]:
    reference = entry.raw if isinstance(entry.raw, str) else entry["path"].raw
    if not isinstance(reference, str):
        yield Group([[*layers, entry]])
        return
    try:
        if script_of(reference):
            hint = "Save the tests that it returns as a JSON file, name that in `tests`, and convert again."
            raise Refused(f"The tests come from {reference}, and `convert` runs no code.", hint)
        paths = entry.files.matching(reference)
    except Refused as error:
        yield _missing(entry, error)
        return
    for path in paths:
        try:
            tests = [[*layers, test] for test in read_tests(entry.files, path)]
            yield Group(tests, path if len(layers) == 1 else None)
        except Refused as error:
            yield _missing(entry, error)


def _missing(entry: Node, error: Refused) -> Group:
    """Return one case that is an error in place of tests that can't be read, so that no run passes without them."""
    case = ConvertedCase("unconverted tests", {})
    case.lose(entry.unconverted(error))
    return Group([], cases=[case])


def shared_options(groups: list[Group]) -> dict[str, Node]:
    """Return the options that are the same in every test, and that the targets can therefore carry out."""
    try:
        first, *others = [options_of(test) for group in groups for test in group.tests] or [{}]
        return {
            name: node
            for name, node in first.items()
            if name not in _NOT_FOR_TARGETS and all(name in each and each[name].value == node.value for each in others)
        }
    except Refused:  # Converting that test reports it.
        return {}


def written_values(groups: list[Group]) -> dict[str, list[Json]]:
    """Return the values that the tests give each variable, as they are written."""
    values = defaultdict(list)
    for layer in (layer for group in groups for test in group.tests for layer in test):
        with suppress(Refused):
            for name, value in written_variables(layer["vars"]).items():
                values[name].append(value)
    return dict(values)
