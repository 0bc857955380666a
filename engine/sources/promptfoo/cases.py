"""Converts one of promptfoo's tests to cases with checks."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.sources.promptfoo.assertion import Assertion, Check, Surroundings
from evaltrail.engine.sources.promptfoo.checks import WEIGHTED, convert_assertion, placeholder
from evaltrail.engine.sources.promptfoo.code import names_script
from evaltrail.engine.sources.promptfoo.nodes import Node, Unconverted
from evaltrail.engine.sources.promptfoo.variables import Variables, combinations, written_variables

CHECK_OPTIONS = {"provider", "rubricPrompt", "factuality", "disableVarExpansion", "disableDefaultAsserts"}
"""The options of a test that bear only on its own cases and checks."""
_OWN_OPTIONS = CHECK_OPTIONS | {"transform", "postprocess", "runSerially"}
_KEYS = {"description", "vars", "assert", "options", "metadata", "threshold"}
_SUGGESTIONS = {
    "provider": "Move the test to a suite with that target. A simulated user is part of a target's `conversation`.",
    "providerOutput": "Put the output in a column, and score it with a `recorded` target.",
    "assertScoringFunction": "Write one `python` or `javascript` check that decides.",
    "storeOutputAs": "Make the tests the `turns` of one conversation.",
    "repeat": "Start the run with --iterations.",
}
_EVERY_CASE = "Every case of a suite runs on the same targets, so move the test to a suite of its own."


@dataclass
class ConvertedCase:
    description: str | None
    values: dict[str, Json]
    default_checks: list[list[Check]] = field(default_factory=list)
    """The checks from each of `defaultTest`'s assertions, in their order."""
    checks: list[Check] = field(default_factory=list)
    turn_checks: list[Check] = field(default_factory=list)
    """The checks of a conversation's turns, which are also among its values."""
    files: dict[str, Path] = field(default_factory=dict)
    """The file of each value that is all that the file holds."""
    lost: list[Unconverted] = field(default_factory=list)

    def lose(self, lost: Unconverted) -> None:
        """Record that the case lacks something, which makes it an error."""
        if (check := placeholder(lost)) not in self.checks:
            self.lost.append(lost)
            self.checks.append(check)

    @property
    def all_checks(self) -> list[Check]:
        return [*(check for checks in self.default_checks for check in checks), *self.checks]


def options_of(layers: Sequence[Node]) -> dict[str, Node]:
    entries = {name: value for layer in layers for name, value in layer["options"].entries().items()}
    return {name: value for name, value in entries.items() if value.raw not in (None, "")}


def convert_test(layers: Sequence[Node], surroundings: Surroundings) -> list[ConvertedCase]:
    """Convert a test. `layers` are `defaultTest`, any settings of a scenario, and the test, which overrides them."""
    test = layers[-1]
    try:
        if not isinstance(test.raw, dict):
            raise Refused("A test should be a map with `vars` or `assert`.")
        if test.raw and test.raw.keys().isdisjoint({*_KEYS, *_SUGGESTIONS}):
            layers = [*layers[:-1], test.holding({"vars": test.raw})]  # Older versions read such a row as variables.
        written = {name: value for layer in layers for name, value in written_variables(layer["vars"]).items()}
        expand = not getattr(options_of(layers).get("disableVarExpansion"), "raw", False)
        return [_case(layers, each, surroundings) for each in combinations(written, test.files, expand=expand)]
    except Refused as error:
        case = ConvertedCase(None, {})
        case.lose(test.unconverted(error))
        return [case]


def _case(layers: Sequence[Node], variables: Variables, surroundings: Surroundings) -> ConvertedCase:
    test, values = layers[-1], variables.values
    settings = {key: value for layer in layers for key, value in layer.entries().items() if value.raw is not None}
    options = {name: value for name, value in options_of(layers).items() if name not in surroundings.target_options}
    metadata = {name: value.value for layer in layers for name, value in layer["metadata"].entries().items()}
    taken = {*values, *surroundings.variables}
    columns = values | {f"metadata_{name}" if name in taken else name: value for name, value in metadata.items()}
    description = str(settings["description"].raw).strip() if "description" in settings else None
    case = ConvertedCase(description, {name: value for name, value in columns.items() if value is not None})
    case.files = variables.files

    scripts = [name for name, value in values.items() if names_script(value)]
    decides = "threshold" not in settings and "assertScoringFunction" not in settings

    def checks(node: Node) -> list[Check]:
        return convert_assertion(Assertion(node, values, scripts, options, surroundings), case.lost, decides=decides)

    skips_defaults = getattr(options.get("disableDefaultAsserts"), "raw", None) is True
    case.default_checks = [[] if skips_defaults else checks(node) for node in layers[0]["assert"].loaded_items()]
    case.checks = [check for layer in layers[1:] for node in layer["assert"].loaded_items() for check in checks(node)]
    for problem in variables.problems:
        case.lose(test.unconverted(problem))
    for name in scripts if not surroundings.runs_scripts else ():
        hint = "Compute it with the target's option `values`."
        case.lose(test.unconverted(Refused(f"The variable `{name}` names a script.", hint)))
    for lost in _unknown_settings(settings, options):
        case.lose(lost)
    return case


def is_remark(key: str, test: Collection[str]) -> bool:
    """True if one of a test's keys is one that promptfoo ignores, such as `name`, and is no misspelt `assert`."""
    return key not in {*_KEYS, *_SUGGESTIONS, "providers", "prompts"} and {"vars", "assert"} <= {*test}


def _unknown_settings(settings: dict[str, Node], options: dict[str, Node]) -> Iterator[Unconverted]:
    if "threshold" in settings:
        yield settings["threshold"].unconverted(WEIGHTED)
    unknown = [(key, node) for key, node in settings.items() if key not in _KEYS and not is_remark(key, settings)]
    for key, node in [*unknown, *((name, node) for name, node in options.items() if name not in _OWN_OPTIONS)]:
        yield node.unconverted(Refused(f"A case can't have its own `{key}`.", _SUGGESTIONS.get(key, _EVERY_CASE)))
