"""Collects the paths that forms suggest, such as `case.question` or those found in an output when trying a target."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice

from evaltrail.domain.suite.paths import Path, json_in, unbind
from evaltrail.domain.suite.trace_fields import TRACE_FIELDS
from evaltrail.domain.values.typed import Value, as_text, plain
from evaltrail.engine import SuiteView, TrialDetail, Workspace

_MAX_PATHS = 40
_MAX_DEPTH = 4


@dataclass
class ObservedPaths:
    outputs: dict[str, str] = field(default_factory=dict)
    """Maps each path that was seen in an output to a sample of its value."""

    def add_output(self, detail: TrialDetail) -> None:
        if not detail.trial.error:
            self.outputs |= _samples("output", detail.trial.output)

    def paths(self, workspace: Workspace, suite: SuiteView, roots: Collection[str]) -> dict[str, str]:
        """Return the paths to suggest that start with one of `roots`, such as "case", each with any sample value."""
        found: dict[str, str] = {}
        if "case" in roots:
            values = next((case.values for case in workspace.cases.page(suite.name, 0, 1)), {})
            for column in suite.columns:
                found |= _samples(unbind("case.@id", {"id": column.name}), values.get(column.name))
        if "output" in roots:
            found |= {"output": "try a target to list what is inside"} | self.outputs
        if "trace" in roots:
            found |= {f"trace.{name}": "" for name in TRACE_FIELDS}
        return found


def _samples(start: str, value: Value) -> dict[str, str]:
    found = islice(_walk(plain(value), ()), _MAX_PATHS)
    return {str(Path(start, None, steps)): as_text(sample)[:200] for steps, sample in found}


def _walk(value: Value, steps: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Value]]:
    yield steps, value
    if len(steps) >= _MAX_DEPTH:
        return
    if isinstance(value, str):
        try:
            value = json_in(value)
        except ValueError:
            return
    if isinstance(value, dict):
        for key, item in value.items():
            if not key.startswith("$"):  # these keys are internal to references, and no path can read them
                yield from _walk(item, (*steps, key))
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield from islice(_walk(value[0], (*steps, "*")), 1, None)
