"""Groups a run's cases by the values that the run saw."""

from collections.abc import Callable, Iterable, Sequence

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.case_groups import CaseGroups
from evaltrail.domain.suite.conditions import CaseField
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.paths import Path, parse_path
from evaltrail.engine.calls.targets.registry import stored_target_kind
from evaltrail.engine.project.chunking import chunks
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import slices

MAX_SLICES = 1000
_COLUMNS_AT_ONCE = 100


def group_cases(
    log: Log,
    run: RunStarted,
    ids: Sequence[str],
    fields: Iterable[CaseField],
    keep: Callable[[CaseGroups], bool] = lambda _: True,
) -> list[CaseGroups]:
    """Group cases by each field, as indexes into `ids`. A field is read no further, and left out, once `keep` fails."""
    kept, start = list(map(CaseGroups, fields)), 0
    for chunk in chunks(ids):
        for some in chunks(kept, _COLUMNS_AT_ONCE):
            stored = slices.stored_values(log, run, chunk, [each.field for each in some])
            for groups, values in zip(some, stored, strict=True):
                groups.add(range(start, start + len(chunk)), values)
        if not (kept := list(filter(keep, kept))):
            break
        start += len(chunk)
    return kept


def group_by(log: Log, run: RunStarted, ids: Sequence[str], field: CaseField, name: str) -> CaseGroups:
    """Group cases by a field that the user asked for as `name`. Refuses one with too many values."""
    if not (found := group_cases(log, run, ids, [field], lambda groups: groups.value_count <= MAX_SLICES)):
        hint = "Group by a column that many cases share, such as a category."
        raise Refused(f"{name} has more than {MAX_SLICES:,} values in run {run.number}.", hint)
    return found[0]


def group_by_few_values(log: Log, run: RunStarted, ids: Sequence[str], fields: Iterable[CaseField]) -> list[CaseGroups]:
    """Group cases by those of the fields that have few values."""
    found = group_cases(log, run, ids, fields, lambda groups: groups.may_have_few_values)
    return [groups for groups in found if groups.has_few_values]


def recorded_paths(suite: Suite) -> list[Path]:
    """Return the paths from which the suite's `recorded` targets take their outputs."""
    recorded = (target for target in suite.targets if not stored_target_kind(target.kind).calls_out)
    return [parse_path(path) for target in recorded for path in target.inputs.values()]


def holds_outputs(field: CaseField, suite: Suite) -> bool:
    """True if a `recorded` target takes its outputs from the field, from a part of it, or from something around it."""
    return any(
        path.column == field.column.id and all(a == b for a, b in zip(path.steps, field.steps, strict=False))
        for path in recorded_paths(suite)
    )
