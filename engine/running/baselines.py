"""`--baseline`: what a run is held against is settled before any call, and the verdicts as it completes."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

from evaltrail.domain.baselines import BaselineVerdict
from evaltrail.domain.errors import Refused, within
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.jsontext import Json
from evaltrail.domain.suite import Suite, Target, named
from evaltrail.domain.variants import Variants
from evaltrail.domain.wording import listed
from evaltrail.engine.comparing.comparison import compare_sides
from evaltrail.engine.comparing.sides import Side, SideRef, pair_parts, resolve_sides, sides_of
from evaltrail.engine.project import Project
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, comparing, runs, suites

_BUNDLE = re.compile(r"(.+?\.evaltrail)(?::(.+))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Counterparts:
    """By target id, the side that it is held against. Without a baseline there are none."""

    sides: Mapping[str, Side]

    @property
    def recorded(self) -> dict[str, Json]:
        """For `RunStarted`."""
        names = {id: side.target.name for id, side in self.sides.items()}
        return {"baseline": side.run.stream, "baseline_targets": names} if (side := self._any) else {}

    @property
    def _any(self) -> Side | None:
        return next(iter(self.sides.values()), None)

    def check_cases(self, log: Log, suite: Suite, chosen: Sequence[str]) -> None:
        """Refuse where no case could pair: by id or, with another suite's run, by name."""
        if not (side := self._any):
            return
        ids = set(comparing.case_ids(log, side.run, side.target.id))
        known = comparing.case_names(log, side.run) if side.suite.id != suite.id else {}
        names = {name for id, name in known.items() if id in ids}
        ours = cases.by_ids(log, suite.id, chosen).values() if chosen else cases.every(log, suite.id)
        if not any(case.id in ids or case.name in names for case in ours):
            message = f"The baseline, run {side.run.number} of {side.suite.name!r}, has none of this run's cases."
            raise Refused(message, "Choose a run of the same cases.", field="baseline")


def fetched(project: Project, baseline: str | None) -> SideRef | None:
    """A bundle is imported, and its run stands for it."""
    if baseline is None or not (bundle := _BUNDLE.fullmatch(baseline.strip())):
        return baseline
    from evaltrail.engine.bundles.importing import import_run

    with within("The baseline", "baseline"):
        return import_run(project, bundle[1], None).run, bundle[2]


def rehearsed(project: Project, baseline: str | None, targets: Sequence[Target], variants: Variants) -> SideRef | None:
    """As `fetched`, for a dry run. A bundle and its targets are checked here, and nothing is left to look up."""
    if baseline is None or not (bundle := _BUNDLE.fullmatch(baseline.strip())):
        return baseline
    from evaltrail.engine.bundles.importing import verified

    with within("The baseline", "baseline"), verified(project, bundle[1]) as (_, contents):
        theirs = [target for target in contents.suite.targets if target.id in contents.run.targets]
        if bundle[2]:
            named(theirs, bundle[2], "target")
        else:
            _paired(bundle[1], theirs, targets, variants)
    return None


def counterparts(
    log: Log, baseline: SideRef | None, suite: Suite, targets: Sequence[Target], variants: Variants
) -> Counterparts:
    """A target that is named is everyone's counterpart."""
    if baseline is None:
        return Counterparts({})
    with within("The baseline", "baseline"):
        ref = _within_suite(log, suite, baseline)
        sides = [side for side, _ in resolve_sides(log, ref, ref)]
        first, number = sides[0], sides[0].run.number
        if not (ended := first.record.ended) or ended.status != "completed":
            raise Refused(
                f"Run {number} is not complete.",
                "Choose one that is, from `evaltrail run list`.",
                tui_hint="Choose one that is, from Runs.",
            )
        if ref[1] if isinstance(ref, tuple) else len(sides) == 1 and str(ref).endswith(f":{first.target.name}"):
            found = {target.id: first for target in targets}
        else:
            by_id = {side.target.id: side for side in sides}
            pairs = _paired(str(number), [side.target for side in sides], targets, variants)
            found = {id: by_id[theirs.id] for id, theirs in pairs.items()}
        tallies = runs.tallies(log, first.run)
        for side in found.values():
            if not any(count for outcome, count in tallies[side.target.id].outcomes.items() if outcome != "unscored"):
                message = f"No case passed or failed for {side.target.name!r} in run {number}."
                raise Refused(message, "The gate compares pass rates. Give a metric a threshold, and rescore that run.")
    return Counterparts(found)


def _within_suite(log: Log, suite: Suite, baseline: SideRef) -> SideRef:
    """`latest` is this suite's, since another suite's run would share nothing with it."""
    run, _, target = baseline.strip().partition(":") if isinstance(baseline, str) else ("", "", "")
    if run != "latest":
        return baseline
    try:
        id = suite.id if suites.by_id(log, suite.id) else suites.id_for_runs(log, suite.name)
        return runs.newest_first(log, id, limit=1)[0].started.stream, target or None
    except (Refused, IndexError):
        raise Refused(f"The suite {suite.name!r} has no runs yet.", "Run it once without a baseline.") from None


def _paired(run: str, theirs: Sequence[Target], ours: Sequence[Target], variants: Variants) -> dict[str, Target]:
    """A variant that the baseline lacks is held against the target that it varies."""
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


def verdicts_of(log: Log, run: RunStarted) -> dict[str, dict[str, Json]] | None:
    """By target id. A baseline that was deleted meanwhile still has its trials."""
    if not run.baseline:
        return None
    with log.reading():
        old, new = runs.by_id(log, run.baseline), runs.by_id(log, run.stream)
        assert old and new and run.baseline_targets
        theirs, verdicts = {side.target.name: side for side in sides_of(log, old)}, {}
        for side in sides_of(log, new):
            if name := run.baseline_targets.get(side.target.id):
                found = compare_sides(log, theirs[name], side, metrics=False)
                verdicts[side.target.id] = {each.name: getattr(found, each.name) for each in fields(BaselineVerdict)}
    return verdicts
