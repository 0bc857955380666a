"""Builds the event that completes a run, which holds its verdicts against its baseline and its figures."""

from dataclasses import asdict, fields

import msgspec

from evaltrail.domain.events.runs import RunEnded, RunStarted
from evaltrail.domain.results.baselines import BaselineVerdict
from evaltrail.engine.analysis.comparing.comparison import build_comparison
from evaltrail.engine.analysis.comparing.pairing import pair_cases
from evaltrail.engine.analysis.comparing.verdict import VerdictInputs
from evaltrail.engine.project.ids import now
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.classification import figures_of_completed_run
from evaltrail.engine.runner.baseline.choosing import baseline_sides
from evaltrail.engine.runner.baseline.gate import unmet_conditions
from evaltrail.eventstore.queries import suites

_COPIED = [field.name for field in fields(BaselineVerdict) if field.name != "unmet"]


def completed_event(project: Project, run: RunStarted) -> RunEnded:
    verdicts, unmet = {}, {}
    with (log := project.log).reading():
        figures = figures_of_completed_run(log, suites.of_run(log, run), run)
        for baseline, side in baseline_sides(log, run):
            inputs = VerdictInputs(project, pair_cases(log, baseline, side))
            found = build_comparison(inputs, inputs.grounds(accept_changes=bool(run.accept_changes)))
            own = figures.get(side.target.id, {})
            if clauses := [] if run.accept_changes else unmet_conditions(log, inputs, found.unchecked, own):
                unmet[side.target.id] = clauses
            verdict = BaselineVerdict(**{name: getattr(found, name) for name in _COPIED}, unmet=len(clauses))
            verdicts[side.target.id] = asdict(verdict)
    stored = msgspec.json.decode(msgspec.json.encode(figures))
    return RunEnded(
        run.stream, "completed", now(), verdicts=verdicts or None, unmet=unmet or None, figures=stored or None
    )
