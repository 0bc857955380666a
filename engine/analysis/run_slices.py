"""Gives each target's pass rate on the slices of one run."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from evaltrail.domain.errors import within
from evaltrail.domain.results.slices import Slice, SliceName, summarize_slice, weakest_first
from evaltrail.domain.suite.case_groups import CaseGroups
from evaltrail.domain.suite.conditions import CaseField
from evaltrail.engine.analysis.comparing.pairing import read_results
from evaltrail.engine.analysis.comparing.sides import sides_of
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.results.case_groups import group_by, group_by_few_values, holds_outputs
from evaltrail.eventstore.log import Log


def slice_run(log: Log, run: RunRef, by: Sequence[str] | None = None) -> dict[str, list[Slice]]:
    """Return each target's slices, column by column and weakest first. `by` defaults to the columns with few values."""
    with log.reading(), within(field="by"):
        sides = sides_of(log, record := find_run(log, run))
        suite, started = sides[0].suite, record.started
        fields = {name: CaseField.named(name, suite.columns) for name in by or ()}
        outcomes = {}
        for side in sides:
            results = read_results(log, side)
            outcomes[side.target.name] = dict(zip(results.ids, results.worst_outcomes(), strict=True))
        ids = list(dict.fromkeys(chain(*outcomes.values())))
        stored_ids = sides[0].stored_ids(ids)
        grouped: dict[str, CaseGroups] = {}
        for name, field in fields.items():
            grouped[name] = group_by(log, started, stored_ids, field, name)
            if field.steps and ids and not grouped[name].value_count:
                raise field.not_found(name)
        if by is None:
            columns = (field for field in map(CaseField, suite.columns) if not holds_outputs(field, suite))
            grouped = {each.field.column.name: each for each in group_by_few_values(log, started, stored_ids, columns)}
    groups = {name: each.groups().values() for name, each in grouped.items()}
    found: dict[str, list[Slice]] = {target: [] for target in outcomes}
    for target, by_id in outcomes.items():
        # While a run goes on, a target may have no outcome yet for a case that another has finished.
        own = list(map(by_id.get, ids))
        for name, column in groups.items():
            slices = (
                summarize_slice(SliceName(name, value, where), Counter(filter(None, map(own.__getitem__, indexes))))
                for value, where, indexes in column
            )
            found[target] += sorted((each for each in slices if each.cases), key=weakest_first)
    return found
