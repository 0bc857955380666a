"""The event that completes a run, with its verdicts against its baseline."""

from dataclasses import asdict, fields

from evaltrail.domain.baselines import BaselineVerdict
from evaltrail.domain.events.runs import RunEnded, RunStarted
from evaltrail.engine.comparing.comparison import comparison_of
from evaltrail.engine.comparing.judging import Judging
from evaltrail.engine.comparing.pairing import pair_cases
from evaltrail.engine.ids import now
from evaltrail.engine.project import Project
from evaltrail.engine.running.baseline_gate import unmet_conditions
from evaltrail.engine.running.baselines import baseline_sides

_COPIED = [field.name for field in fields(BaselineVerdict) if field.name != "unmet"]


def completion(project: Project, run: RunStarted) -> RunEnded:
    verdicts, unmet = {}, {}
    with (log := project.log).reading():
        for baseline, side in baseline_sides(log, run):
            judging = Judging(project, pair_cases(log, baseline, side))
            found = comparison_of(judging, judging.grounds(accept_changes=bool(run.accept_changes)), {}, [])
            if clauses := [] if run.accept_changes else unmet_conditions(log, judging, found.unchecked):
                unmet[side.target.id] = clauses
            verdict = BaselineVerdict(**{name: getattr(found, name) for name in _COPIED}, unmet=len(clauses))
            verdicts[side.target.id] = asdict(verdict)
    return RunEnded(run.stream, "completed", now(), verdicts=verdicts or None, unmet=unmet or None)
