"""Chooses a run's cases by name, by conditions, by their failure in an earlier run, and by a random sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.stats.sampling import sample
from evaltrail.domain.suite.imported_ids import origin_id
from evaltrail.domain.suite.model import Suite, Target
from evaltrail.domain.text.wording import counted, listed
from evaltrail.engine.analysis.comparing.case_values import CaseValues
from evaltrail.engine.analysis.comparing.sides import Side, pair_parts, resolve_side
from evaltrail.engine.results.conditions import bind_conditions, why_none_match
from evaltrail.engine.runner.options import RunOptions
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.base import NOW
from evaltrail.eventstore.queries import cases, comparing, runs, trends


class ChosenCases(NamedTuple):
    ids: list[str] | None
    """The ids of the cases to run, or None for all the suite's cases."""
    warnings: tuple[str, ...] = ()


def choose_cases(log: Log, suite: Suite, targets: Sequence[Target], options: RunOptions) -> ChosenCases:
    """Return the cases that meet all of the options, or a sample of those. Refuses a choice that leaves no case."""
    if not cases.count(log, suite.id):
        raise Refused(f"The suite {suite.name!r} has no cases.", "Add one, or import a file.")
    if options.seed is not None and options.sample is None and not options.until_decided:
        raise Refused("A seed chooses a sample, and no sample is asked for.", "Give its size too.", field="seed")
    by_name = list(dict.fromkeys(cases.named(log, suite.id, name).id for name in options.cases))
    if not (options.where or options.failed_in or options.sample):
        return ChosenCases(by_name or None)
    names = cases.names_by_id(log, suite.id)
    ids, warnings = by_name or list(names), list[str]()
    if options.failed_in:
        with within(field="failed_in"):
            failed = _failed(log, suite, targets, options.failed_in, names, warnings)
        ids = [id for id in ids if id in failed]
    if where := bind_conditions(log, suite, NOW, options.where):
        if not (meeting := set(cases.search(log, suite.id, NOW, where=where).values())):
            message = f"No case has {listed([str(each.condition) for each in where])}."
            raise Refused(message, why_none_match(log, suite, NOW, where), field="where")
        ids = [id for id in ids if id in meeting]
    if not ids:
        raise Refused("No case meets all of the choices at once.", "Leave one of them out.")
    if options.sample:
        # Names decide, since they are the same in every clone of a project, and ids are not.
        drawn = set(sample(ids, options.sample, options.seed or 0, names.__getitem__))
        ids = [id for id in ids if id in drawn]
    return ChosenCases(ids if len(ids) < len(names) else None, tuple(warnings))


def _failed(
    log: Log, suite: Suite, targets: Sequence[Target], ref: str, names: dict[str, str], warnings: list[str]
) -> set[str]:
    """Return the ids of today's cases that failed or erred in a run, in any iteration. `names` has their names."""
    sides = _earlier_sides(log, suite, targets, ref)
    run = sides[0].run
    failed = {origin_id(id) for side in sides for id in trends.failing_cases(log, run, side.target.id)}
    whose = f"run {run.number}"
    if len(sides) < len(run.targets):
        whose += f" on {listed([side.target.name for side in sides])}"
    if not failed:
        raise Refused(f"No case failed in {whose}, so there is nothing to run again.")
    then, by_name = comparing.case_names(log, run), {name: id for id, name in names.items()}
    found = {id: id if id in names else by_name.get(then.get(id, "")) for id in failed}
    if not all(found.values()) and run.suite == suite.id:
        successors = _successors(log, sides[0], suite, then, names)
        found = {id: now or successors.get(id) for id, now in found.items()}
    if not any(found.values()):
        raise Refused(f"The suite {suite.name!r} has none of the cases that failed in {whose}.")
    if lost := [id for id, now in found.items() if not now]:
        known = sorted(then[id] for id in lost if id in then)
        known += [counted(redacted, "redacted case")] if (redacted := len(lost) - len(known)) else []
        count = counted(len(lost), "case")
        warnings.append(f"The suite no longer has {count} that failed in {whose}: {listed(known)}.")
    if not sides[0].record.is_completed:
        warnings.append(f"Run {run.number} is not complete, and the cases that it has not scored are left out.")
    return set(filter(None, found.values()))


def _successors(log: Log, side: Side, suite: Suite, then: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """Map the id of each case that was removed since a run to that of a new case with the same inputs.

    Editing a row that has no key removes its case and adds another, even if only its expected value changed.
    """
    today = replace(side, record=side.record._replace(started=side.run.replace(position=NOW)), suite=suite)
    removed, added = [id for id in then if id not in now], [id for id in now if id not in then]
    pairs = CaseValues(log, side, today).pair_by_inputs(dict(enumerate(removed)), dict(enumerate(added)))
    return {removed[old]: added[new] for old, new in pairs}


def _earlier_sides(log: Log, suite: Suite, targets: Sequence[Target], ref: str) -> Sequence[Side]:
    """Return the earlier run's side that `ref` names, or else those of the targets about to run, or else all."""
    run, colon, target = ref.strip().partition(":")
    if run == "latest":  # Another suite's newer run has none of these cases.
        if not (latest := runs.newest_first(log, suite.id, limit=1)):
            raise Refused(f"The suite {suite.name!r} has no runs yet.", "Run it once with all its cases.")
        ref = latest[0].started.stream + colon + target
    sides, _ = resolve_side(log, ref)
    shared = {old.id for old, _ in pair_parts([side.target for side in sides], targets)}
    # A target that the earlier run lacks may be meant to mend any of its failures.
    return [side for side in sides if side.target.id in shared] if len(shared) == len(targets) else sides
