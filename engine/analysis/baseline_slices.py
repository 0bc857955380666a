"""Finds the slices that got worse than a run's baseline, for the run's summary."""

from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.results.baselines import BaselineVerdict
from evaltrail.domain.stats.paired import count_verdict
from evaltrail.engine.analysis.comparing.pairing import pair_cases
from evaltrail.engine.analysis.comparing.sides import resolve_sides
from evaltrail.engine.analysis.comparing.slices import SliceComparer, SliceSearch
from evaltrail.engine.analysis.comparing.verdict import VerdictInputs
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.run_view import RunView

MAX_TRIALS = 20_000
"""Slices hold users' values, so a run doesn't store them. Beyond this size, comparing again would slow its summary."""


def search_against_baseline(project: Project, run: RunView) -> dict[str, SliceSearch]:
    """Search the slices of each target that has enough regressions for one to be worse, by the rules of the gate."""
    if not (baseline := run.baseline) or baseline.run is None or run.trials > MAX_TRIALS:
        return {}
    found, accepted = {}, baseline.accept_changes
    # Either run may have been deleted since `run` was read.
    with suppress(Refused), (log := project.log).reading():
        for target in (name for name, verdict in baseline.verdicts.items() if _may_have_worse_slices(verdict)):
            [sides] = resolve_sides(log, (baseline.id, baseline.targets[target]), (run.id, target))
            inputs = VerdictInputs(project, pair_cases(log, *sides))
            grounds = inputs.grounds(accept_changes=accepted)
            found[target] = SliceComparer(inputs, grounds, accept_changes=accepted).search(log)
    return found


def _may_have_worse_slices(verdict: BaselineVerdict) -> bool:
    both = verdict.same_rules
    regressed = max(both.first.regressed, both.second.regressed) if both else (verdict.basis or verdict).regressed
    return count_verdict(regressed, 0) == "worse"
