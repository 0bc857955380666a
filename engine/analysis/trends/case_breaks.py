"""Finds the run at which a case last went from passing to failing, and the changes that `run explain` blames for it."""

from dataclasses import dataclass
from itertools import pairwise

from evaltrail.domain.results.case_history import FAILING, CaseHistory
from evaltrail.domain.results.explaining.explanation import Cause
from evaltrail.domain.suite.model import Case
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.analysis.explaining.explainer import explain
from evaltrail.engine.analysis.trends.case_histories import TargetHistory
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.queries import explaining, suites, trends
from evaltrail.eventstore.queries.runs import RunRecord
from evaltrail.eventstore.queries.trials import TrialKey


@dataclass(frozen=True)
class CaseBreak:
    """The latest time that a case went from passing to failing on one target, and the changes that did it."""

    case: str
    history: CaseHistory
    passed_in: int | None
    """The last run in which the case passed before it broke. This and `broke_in` are None if it never broke."""
    broke_in: int | None
    fixed_in: int | None
    """The first run after `broke_in` in which the case passed again."""
    ever_passed: bool
    causes: tuple[Cause, ...] = ()
    """Those of `run explain`'s causes between the two runs that changed this case's outcome."""
    trials: tuple[tuple[int, TrialKey], ...] = ()
    """The run and the key of the case's worst trial in `passed_in`, and then of that in `broke_in`."""

    @property
    def sentence(self) -> str:
        if self.broke_in is None:
            failing = any(each.outcome in FAILING for each in self.history.outcomes)
            if self.ever_passed:
                outages = any(each.outage for each in self.history.outcomes)
                return f"It has not failed since it first passed{', apart from outages' * outages}."
            return "It has never passed." if failing else "No run has passed or failed it."
        fixed = f" It passed again in run {self.fixed_in}." if self.fixed_in else ""
        return f"It passed in run {self.passed_in} and broke in run {self.broke_in}.{fixed}"

    def as_json(self) -> Json:
        runs = {"passed_in": self.passed_in, "broke_in": self.broke_in, "fixed_in": self.fixed_in}
        keys = "cause", "what", "operations", "history", "commits", "notes", "commands"
        causes = [{key: whole[key] for key in keys} for whole in (cause.as_json(0) for cause in self.causes)]
        return {"case": self.case, **self.history.as_json(), **runs, "ever_passed": self.ever_passed, "causes": causes}


def find_break(project: Project, target: TargetHistory, case: Case) -> CaseBreak:
    """Search all of a target's runs, and not only those in the case's strip."""
    records = {record.started.number: record for record in target.every_run()}
    revisions = trends.revision_positions(project.log, [case.id])
    outcomes = target.outcomes(revisions, list(records.values()), None)[case.id]
    judged = [each for each in outcomes if each.outcome != "unscored"]
    history, passes = target.histories([case.id])[case.id], [each.run for each in judged if each.outcome == "passed"]
    # An outage says nothing about the case, so it is the break only until a later run has a real outcome.
    telling = [each for each in judged[:-1] if not each.outage] + judged[-1:]
    breaks = [(a.run, b.run) for a, b in pairwise(telling) if a.outcome == "passed" and b.outcome in FAILING]
    if not breaks:
        return CaseBreak(case.name, history, None, None, None, bool(passes))
    passed, broke = breaks[-1]
    fixed = next((run for run in passes if run > broke), None)
    causes = _causes(project, records[passed], records[broke], target.target, case.id)
    trials = tuple((run, _worst_trial(project, records[run], target.target, case.id)) for run in (passed, broke))
    return CaseBreak(case.name, history, passed, broke, fixed, True, causes, trials)


def _worst_trial(project: Project, record: RunRecord, target: str, case: str) -> TrialKey:
    found = trends.trials_of_cases(project.log, record.started, target, {case: None})
    trial = min(found, key=lambda each: each.rank)
    return TrialKey(trial.place, record.started.targets.index(target), trial.iteration)


def _causes(project: Project, first: RunRecord, second: RunRecord, target: str, case: str) -> tuple[Cause, ...]:
    log = project.log
    old, new = ((each.started.number, suites.of_run(log, each.started).names()[target]) for each in (first, second))
    [explanation] = explain(project, old, new)
    name = explaining.case_names(log, second.started, [case])[case]
    # Both runs have this case, so the causes that stand for other runs' missing cases can't have moved it.
    paired = (cause for cause in explanation.causes if cause.cause not in ("cases_removed", "cases_added"))
    return tuple(cause for cause in paired if any(moved.case == name for moved in cause.cases()))
