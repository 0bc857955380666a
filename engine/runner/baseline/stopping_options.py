"""`--until-decided`: refuses a run whose gate can't be decided early, before any call is made."""

import secrets

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.wording import listed
from evaltrail.engine.analysis.comparing.case_matching import CaseMatching
from evaltrail.engine.editing.to_spec import gate_to_spec
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.baseline.choosing import baseline_sides, planned_pairing
from evaltrail.engine.runner.baseline.gate import least_pass_rate, least_pass_rate_met
from evaltrail.engine.runner.options import DEFAULT_MARGIN, RunOptions

_SEEDS = 1_000_000
"""A seed that is drawn has at most six digits, so that it is easy to type again."""
_SMALL_MARGIN = 0.5
_FIELD = "until_decided"
_NO_FAILURE = "allows no failure, so the run can stop early only if a case fails."


def with_stopping(project: Project, run: RunStarted, options: RunOptions) -> tuple[RunStarted, tuple[str, ...]]:
    """Add the margin and the seed to the start event of a run that has its baseline. Also return any warnings."""
    if not options.until_decided:
        if options.margin is not None:
            hint = "Add --until-decided, or leave the margin out."
            tui_hint = "Set Until decided to yes, or leave the margin empty."
            raise Refused(
                "A margin is only for a run that stops once decided.", hint, field="margin", tui_hint=tui_hint
            )
        return run, ()
    if not run.baseline:
        message = "A run can only be decided against a baseline."
        raise Refused(message, "Name one with --baseline.", field=_FIELD, tui_hint="Name one in Baseline.")
    log, warnings = project.log, set[str]()
    for baseline, side in baseline_sides(log, run):
        _refuse_metrics(side.suite, "The gate", "Run all the cases, or take that out of the gate.")
        if not run.accept_changes:
            _refuse_metrics(baseline.suite, "The baseline's gate", "Run all the cases, or use --accept-changes.")
        selection = CaseMatching(log, project.root, planned_pairing(log, baseline, side)).selection()
        if selection.biases("inconclusive", 0, 0):
            message = "The chosen cases did worse in the baseline than its other cases, so they can't decide anything."
            raise Refused(message, "Run all the cases, or a random sample.", field=_FIELD)
        if least_pass_rate(side.suite.gate) == 1:
            warnings.add(f"The gate {_NO_FAILURE} Set a lower min_pass_rate.")
        elif not run.accept_changes and least_pass_rate_met(log, baseline) == 1:
            warnings.add(f"The baseline's gate {_NO_FAILURE}")
    if options.margin and options.margin < _SMALL_MARGIN:
        warnings.add(f"The margin is in percentage points, and {options.margin:g} is seldom decided early.")
    # With one fixed order, mending the first failures that a run shows would pass the next run.
    is_fixed = options.seed is not None or options.sample
    seed = (options.seed or 0) if is_fixed else secrets.randbelow(_SEEDS)
    return run.replace(margin=options.margin or DEFAULT_MARGIN, seed=seed), tuple(sorted(warnings))


def _refuse_metrics(suite: Suite, whose: str, hint: str) -> None:
    if conditions := list(gate_to_spec(suite).metrics):
        message = f"{whose} has a threshold on {listed(conditions)}, which needs every case."
        raise Refused(message, hint, field=_FIELD)
