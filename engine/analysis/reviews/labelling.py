"""Parses a label, finds the trial that it is for, and builds the event that records it."""

from collections.abc import Collection
from functools import cached_property

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.events.reviews import TrialLabelled, Verdict
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.model import named
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.domain.values.typed import quoted
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import reviews, suites
from evaltrail.eventstore.queries.trials import TrialKey, TrialRecord

MAX_REASON = 10_000
_VERDICTS: dict[str, Verdict] = {
    **dict.fromkeys(("pass", "passed", "yes", "y", "true", "1", "1.0"), "pass"),
    **dict.fromkeys(("fail", "failed", "no", "n", "false", "0", "0.0"), "fail"),
}


def read_verdict(text: str) -> Verdict:
    if verdict := _VERDICTS.get(text.strip().lower()):
        return verdict
    raise Refused(f"{quoted(text)} is not a label.", "Write pass or fail, yes or no, true or false, 1 or 0.")


def read_reason(text: str | None) -> str | None:
    if len(reason := valid_text(text or "").strip()) > MAX_REASON:
        raise Refused(f"The reason is longer than {MAX_REASON:,} characters.", "Shorten it.", field="reason")
    return reason or None


def label_events(record: TrialRecord, actor: str, verdict: Verdict | None, reason: str | None) -> list[TrialLabelled]:
    """Return the event that labels a trial, or no event if it has this label already and no new reason is given."""
    now = record.label.event if record.label and not record.label.outdated else None
    if (now and now.verdict) == verdict and (not now or reason in (None, now.reason)):
        return []
    trial = record.executed
    about = trial.stream, trial.run, trial.case, trial.execution
    return [TrialLabelled(*about, actor, verdict, trial.origin, reason, lenders=trial.lenders)]


class TrialFinder:
    """Finds a run's trial by case name, target and iteration. The last two are optional if the run has only one."""

    def __init__(self, log: Log, run: RunStarted) -> None:
        self._log, self._run = log, run
        self._targets = [target for target in suites.of_run(log, run).targets if target.id in run.targets]

    @cached_property
    def cases(self) -> dict[str, str]:
        return reviews.case_names(self._log, self._run)

    def target(self, name: str) -> int:
        return self._run.targets.index(named(self._targets, name, f"target in run {self._run.number}").id)

    def trial(self, case: str, target: str | None, iteration: int | None) -> tuple[str, int, int]:
        """Check that the run has this case, target and iteration, and return (case id, target index, iteration)."""
        run = self._run
        if case not in self.cases:
            raise unknown(f"case in run {run.number}", case, self.cases, field="case")
        if target is None and len(self._targets) > 1:
            names = ", ".join(each.name for each in self._targets)
            raise Refused(f"Run {run.number} has several targets.", f"Give the target: {names}.", field="target")
        if iteration is None and run.iterations > 1:
            hint = f"Give the iteration, from 1 to {run.iterations}."
            raise Refused(f"Run {run.number} has several iterations.", hint, field="iteration")
        if iteration is not None and not 1 <= iteration <= run.iterations:
            hint = f"They go from 1 to {run.iterations}."
            raise Refused(f"Run {run.number} has no iteration {iteration}.", hint, field="iteration")
        return self.cases[case], 0 if target is None else self.target(target), iteration or 1

    def keys(self, ids: Collection[str]) -> dict[tuple[str, int, int], TrialKey]:
        """Return the keys of these cases' trials, by (case id, target index, iteration)."""
        found = reviews.keys_by_case(self._log, self._run, ids)
        return {(id, key.target, key.iteration): key for id, keys in found.items() for key in keys}
