"""Says which keys of tests and assertions were left out because promptfoo ignores them too."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.wording import listed
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.converting.tests import Group, Layers
from evaltrail.engine.sources.promptfoo.cases import is_remark
from evaltrail.engine.sources.promptfoo.checks import ASSERTION_KEYS
from evaltrail.engine.sources.promptfoo.nodes import Node


def note_ignored(groups: Sequence[Group], report: Conversion) -> None:
    found: dict[str, None] = {}
    for test in (test for group in groups for test in group.tests):
        with suppress(Refused):  # Converting that test reports it.
            found |= dict.fromkeys(_ignored(test))
    if found:
        report.note(f"Left out, since promptfoo ignores it too: {listed([*found], 20)}.")


def _ignored(test: Layers) -> Iterator[str]:
    keys = [key for layer in test for key in layer.entries()]
    yield from (f"a test's `{key}`" for key in keys if is_remark(key, keys))
    for assertion in (each for layer in test for each in _assertions(layer)):
        yield from (f"an assertion's `{key}`" for key in assertion.entries() if key not in ASSERTION_KEYS)


def _assertions(layer: Node) -> Iterator[Node]:
    for assertion in layer["assert"].loaded_items():
        yield from (assertion, *assertion["assert"].loaded_items())
