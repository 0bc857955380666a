"""`--baseline`: chooses the baseline run and pairs its targets with the new run's, before any call is made."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.results.summary import summarize
from evaltrail.domain.results.tally import Tally
from evaltrail.domain.suite.measures import beyond_attempts, k_of
from evaltrail.domain.suite.model import Gate, Suite, Target
from evaltrail.domain.suite.variants import Variants
from evaltrail.domain.text.wording import counted, listed
from evaltrail.engine.analysis.comparing.case_values import CaseValues
from evaltrail.engine.analysis.comparing.narrower_runs import chosen_cases, is_narrower
from evaltrail.engine.analysis.comparing.pairing import Outcomes, Pairing, SideResults, pair_results, read_results
from evaltrail.engine.analysis.comparing.sides import Side, SideRef, pair_parts, resolve_side, sides_of
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs
from evaltrail.eventstore.queries.runs import RunRecord

_BUNDLE = re.compile(r"(.+?\.evaltrail)(?::(.+))?", re.IGNORECASE | re.DOTALL)


def resolve_baseline(project: Project, baseline: str | None, dry_run_editor: Editor | None = None) -> SideRef | None:
    """Return the run reference for `--baseline`, first importing it if it is a bundle. A dry run passes its editor."""
    if baseline is None or not (bundle := _BUNDLE.fullmatch(baseline.strip())):
        return baseline
    from evaltrail.engine.export.bundles.importing import import_in_transaction, import_run

    with within("The baseline", "baseline"):
        if dry_run_editor:
            return import_in_transaction(project, dry_run_editor, bundle[1]), bundle[2]
        return import_run(project, bundle[1], None).run, bundle[2]


def with_baseline(log: Log, run: RunStarted, baseline: SideRef | None, *, accept_changes: bool) -> RunStarted:
    """Add the baseline to a run's start event. If `baseline` names a target, every target is compared with it."""
    if baseline is None:
        if accept_changes:
            raise Refused("There is no baseline to accept changes against.", "Name a baseline.", field="accept_changes")
        return run
    ours = sides_of(log, _unstarted(run))
    with within("The baseline", "baseline"):
        ref, passed_over = _resolve_latest(log, ours[0], baseline)
        sides, names_target = _resolve_named(log, ref)
        first, number = sides[0], sides[0].run.number
        if first.record.is_decided:
            raise Refused(
                f"Run {number} stopped once it was decided, so it lacks cases.",
                f"Choose a complete run, or finish this one with `evaltrail run resume {number}`.",
                tui_hint="Choose a complete run, or resume this one.",
            )
        if not first.record.is_completed:
            raise Refused(
                f"Run {number} is not complete.",
                "Choose one that is, from `evaltrail run list`.",
                tui_hint="Choose one that is, from Runs.",
            )
        if names_target:
            found = {side.target.id: first.target for side in ours}
        else:
            theirs, targets = ([side.target for side in each] for each in (sides, ours))
            found = _paired(str(number), theirs, targets, run.variants or {})
            found = found if accept_changes else _renamed(sides, ours, found) | found
        tallies = runs.tallies(log, first.run)
        for target in found.values():
            if not any(count for outcome, count in tallies[target.id].outcomes.items() if outcome != "unscored"):
                message = f"No case passed or failed for {target.name!r} in run {number}."
                raise Refused(message, "The gate compares pass rates. Give a metric a threshold, and rescore that run.")
            if not accept_changes:
                _check_iterations(first.suite, target, tallies[target.id], run.iterations)
    run = run.replace(
        baseline=first.run.stream,
        baseline_targets={id: found[id].name for id in run.targets if id in found},
        accept_changes=accept_changes or None,
        passed_over=passed_over or None,
        targets_removed=len(_removed_targets(sides, ours, found)) or None,
    )
    if not planned_pairing(log, *next(baseline_sides(log, run))).pairs:
        message = f"The baseline, run {number} of {first.suite.name!r}, has none of this run's cases."
        raise Refused(message, "Choose a run of the same cases.", field="baseline")
    return run


def _check_iterations(suite: Suite, target: Target, tally: Tally, iterations: int) -> None:
    """Refuse a run with too few iterations for a threshold on pass^k or pass@k that its baseline met."""
    tally = replace(tally, must_pass_missed=0)
    met = (
        name
        for name, objective in suite.gate.metrics.items()
        if k_of(name) and summarize(replace(suite, gate=Gate(metrics={name: objective})), target, tally).gate
    )
    if name := beyond_attempts(met, iterations):
        raise Refused(
            f"It met its gate's {name}, which a run of {counted(iterations, 'iteration')} can't be checked against.",
            f"Start a run with --iterations {k_of(name)} or more, or drop the old gate with --accept-changes.",
            tui_hint=f"Start a run with {k_of(name):,} iterations or more, or accept the changes.",
        )


def baseline_sides(log: Log, run: RunStarted) -> Iterator[tuple[Side, Side]]:
    """Yield (baseline's side, run's side) for each compared target, even if the baseline run has been deleted."""
    if baseline := run.baseline and runs.by_id(log, run.baseline):
        theirs = {side.target.name: side for side in sides_of(log, baseline)}
        for side in sides_of(log, runs.by_id(log, run.stream) or _unstarted(run)):
            if name := (run.baseline_targets or {}).get(side.target.id):
                yield theirs[name], side


def planned_pairing(log: Log, baseline: Side, side: Side, ids: list[str] | None = None) -> Pairing:
    """Return how all the cases of `side` would pair with the baseline's. `ids` gives them in the run's order."""
    ids = ids or list(chosen_cases(log, side.run))
    outcomes: Outcomes = tuple("unscored" for _ in range(side.run.iterations))
    planned = SideResults(list(range(len(ids))), ids, [outcomes] * len(ids))
    return pair_results(log, CaseValues(log, baseline, side), read_results(log, baseline), planned)


def _unstarted(run: RunStarted) -> RunRecord:
    return RunRecord(
        operation=0,
        started=run,
        stop_requested=False,
        deleted=False,
        retrying=None,
        ended=None,
        output=None,
        copied=None,
        resumed=None,
    )


def _resolve_named(log: Log, ref: SideRef) -> tuple[list[Side], bool]:
    try:
        return resolve_side(log, ref)
    except Refused as error:
        if isinstance(ref, str) and not re.search(r"^\d+$|[:@]", ref):  # A branch's name is a common guess.
            error.hint = "Give a run's number, latest, or a bundle from `evaltrail run export RUN -o main.evaltrail`."
            error.tui_hint = "Give a number from Runs, latest, or a .evaltrail file."
        raise


def _resolve_latest(log: Log, ours: Side, baseline: SideRef) -> tuple[SideRef, list[int]]:
    """Resolve `latest` to the suite's newest run that skipped none of this run's cases. Also list runs passed over."""
    run, _, target = baseline.strip().partition(":") if isinstance(baseline, str) else ("", "", "")
    if run not in ("latest", f"{ours.suite.name}@latest"):
        return baseline, []
    passed_over: list[int] = []
    for number in runs.endings(log, ours.suite.id):
        record = runs.by_number(log, number)
        if record and not (record.is_decided or is_narrower(log, record, ours.run)):
            return (record.started.stream, target or None), passed_over
        passed_over.append(number)
    if passed_over:
        hint = f"Run all the cases without a baseline, or name a run by its number, such as {passed_over[0]}."
        raise Refused(f"Every run of {ours.suite.name!r} left out cases that this run has.", hint)
    raise Refused(f"The suite {ours.suite.name!r} has no runs yet.", "Run it once without a baseline.")


def _removed_targets(theirs: Sequence[Side], ours: Sequence[Side], found: dict[str, Target]) -> list[Target]:
    """Return the baseline's targets that the suite no longer has, and that no target is compared with."""
    kept = {old.id for old, _ in pair_parts(theirs[0].suite.targets, ours[0].suite.targets)}
    kept |= {target.id for target in found.values()} | set(theirs[0].run.variants or ())
    varied = {variant["of_name"] for variant in (ours[0].run.variants or {}).values()}
    return [side.target for side in theirs if side.target.id not in kept and side.target.name not in varied]


def _renamed(theirs: Sequence[Side], ours: Sequence[Side], found: dict[str, Target]) -> dict[str, Target]:
    """Map each new target's id to a removed baseline target that it may be a rename of, preferring equal options."""
    known = {new.id for _, new in pair_parts(theirs[0].suite.targets, ours[0].suite.targets)}
    lost = _removed_targets(theirs, ours, found)
    new = [side.target for side in ours if side.target.id not in known] if lost else []
    return {target.id: max(lost, key=lambda old: old.options == target.options) for target in new}


def _paired(run: str, theirs: Sequence[Target], ours: Sequence[Target], variants: Variants) -> dict[str, Target]:
    """Map each target's id to the matching target of the baseline. A new variant maps to its original's match."""
    found = {new.id: old for old, new in pair_parts(theirs, ours)}
    for target in ours:
        if target.id not in found and (variant := variants.get(target.id)):
            origins = (old for old in theirs if old.id == variant["of"] or old.name == variant["of_name"])
            if origin := next(origins, None):
                found[target.id] = origin
    if not found:
        has = [listed([target.name for target in targets]) for targets in (theirs, ours)]
        hint = f"Name the one to compare with, as in {shlex.quote(f'{run}:{theirs[0].name}')}."
        raise Refused(f"There is no target in common: it has {has[0]}, and this run has {has[1]}.", hint)
    return found
