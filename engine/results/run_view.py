"""Builds `RunView`, the summary of a run that the API returns, from the run's stored state and running totals."""

from dataclasses import asdict, dataclass, field, replace
from typing import Literal, TypeAlias

from evaltrail.domain.events.runs import Ending
from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.results.baselines import Baseline, BaselineVerdict
from evaltrail.domain.results.classification import Classifications
from evaltrail.domain.results.decisions import Decision, EarlyStopping
from evaltrail.domain.results.figures import total_cost
from evaltrail.domain.results.summary import TargetSummary, summarize
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.table_files import table_file
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.engine.calls.targets.registry import stored_target_kind
from evaltrail.engine.project.ids import to_seconds
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_locks import is_running, read_notice, unlogged_failure
from evaltrail.engine.results.classification import classifications, stored_figures
from evaltrail.engine.results.early_stopping import decided_failures, decision_of, read_stopping, with_savings
from evaltrail.engine.results.run_warnings import run_warnings
from evaltrail.engine.results.verdict_wording import verdict_in_words
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs, suites
from evaltrail.eventstore.queries.runs import RunRecord

Status: TypeAlias = Literal["running"] | Ending


@dataclass(frozen=True)
class RunOutput:
    """Whether a run's trials have been added to its suite's output, the file or table named in `place`."""

    place: str
    status: Literal["adding", "added", "failed"]
    error: str | None = None

    @property
    def sentence(self) -> str:
        verb = {"adding": "are being added", "added": "are added", "failed": "were not added"}[self.status]
        return f"Its trials {verb} to {self.place}. {self.error or ''}".rstrip()


@dataclass(frozen=True)
class RunOrigin:
    """Where an imported run was made, according to its bundle. `run` is its number in that project."""

    actor: str
    message: str | None
    run: int
    log: str
    """The hash that identifies the log in which the imported run was made."""
    head: str
    every_case: bool
    """False if only some of the suite's cases were chosen for the run."""

    @property
    def words(self) -> str:
        return f"run {self.run} in its own project, by {self.actor}" + (f": {self.message}" if self.message else "")


@dataclass(frozen=True)
class RunView:
    """A run's status and results. `trials` is the planned number of trials; `executed` and `scored` count progress."""

    run: int
    suite: str
    status: Status
    id: str
    parent: int | None
    started: str
    finished: str | None
    passed: bool | None
    """Whether the gate passed. None if the run is neither complete nor decided, or if the gate had nothing to check."""
    targets: list[TargetSummary]
    trials: int
    executed: int
    scored: int
    iterations: int
    concurrency: int
    reason: str | None
    """Why the run ended early, if it did."""
    operation: int
    """The number of the operation that started the run. Pass it as `at=` to read the suite as the run saw it."""
    commit: str | None
    tags: dict[str, str]
    data_files: list[str]
    """The files of the suite's sources, or else the suite file that the run was started from."""
    output: RunOutput | None = None
    """Whether the trials were appended to the suite's output. None if the suite has none or the run is incomplete."""
    imported: RunOrigin | None = None
    reuse: bool = False
    left_out: dict[str, int] = field(default_factory=dict)
    """How many of the original run's cases a rescoring omits, by reason, such as `changed` or `removed`."""
    resumed: str | None = None
    kept: int = 0
    """The number of trials that were already scored when the run was last resumed, at the time in `resumed`."""
    resumable: bool = False
    """True if the run ended early, and is neither imported nor deleted."""
    max_cost: float | None = None
    baseline: Baseline | None = None
    waiting: str | None = None
    """A sentence that says which server a running run is waiting for, and for how long."""
    warnings: list[str] = field(default_factory=list)
    """Signs that the results don't measure what was meant, such as a misspelled column. Empty while the run goes on."""
    chosen: tuple[int, int | None] | None = None
    """If the run has only some cases: their number, and the suite's number of cases, which a bundle doesn't tell."""
    decision: Decision | None = None
    """What `until_decided` found. It is `undecided` if every case was run, and None while the run is unfinished."""
    until_decided: EarlyStopping | None = None

    @property
    def has_verdict(self) -> bool:
        """True if the gate has been applied, because the run is complete or was decided early."""
        return self.status in ("completed", "decided")

    @property
    def regressions(self) -> dict[str, int]:
        """Count each compared target's regressions against the baseline. It is empty until the run has a verdict."""
        if not self.baseline:
            return {}
        if self.until_decided and self.status == "decided":
            return {name: self.until_decided.evidence[name].regressed for name in self.baseline.targets}
        return {name: verdict.regressed for name, verdict in self.baseline.verdicts.items()}

    @property
    def chosen_in_words(self) -> str:
        """Return a phrase such as `8 of 20 cases` for a run of only some cases, and an empty text for any other."""
        if not self.chosen:
            return ""
        count, total = self.chosen
        return f"{count:,} of {total:,} cases" if total else counted(count, "chosen case")

    @property
    def accepts_changes(self) -> bool:
        """True if the run was started with `--accept-changes`."""
        return bool(self.baseline and self.baseline.accept_changes)

    @property
    def spent(self) -> str:
        """Describe the run's total cost and its cost limit. The text is empty if it has neither usage nor a limit."""
        return total_cost(self.targets, self.max_cost)

    @property
    def why_unscored(self) -> str:
        """Return a clause that says why nothing in the run passed or failed."""
        scored = any(metric.scored for target in self.targets for metric in target.metrics.values())
        return "the scores have no thresholds" if scored else "nothing was judged"

    @property
    def unscored_sentence(self) -> str:
        return f"{self.why_unscored.capitalize()}, so nothing passed or failed."

    @property
    def has_errors(self) -> bool:
        """True if a target or an evaluator had an error, even in a case that failed anyway."""
        return any(each.errors or any(metric.errors for metric in each.metrics.values()) for each in self.targets)

    @property
    def may_retry(self) -> bool:
        """True if a retry may help: the run has errors, or scores are missing from its comparison with the baseline."""
        verdicts = self.baseline.verdicts.values() if self.baseline else ()
        return self.has_errors or any(each.unchecked > each.unchecked_removed for each in verdicts)

    def as_json(self, *, classes: bool = True) -> Json:
        """Without `classes`, each `classification` has only its overall figures, for which no trial is read."""
        fields = asdict(
            replace(self, targets=[replace(each, classification=Classifications()) for each in self.targets])
        )
        for target, own in zip(self.targets, fields["targets"], strict=True):
            own["classification"] = target.classification.as_json(classes=classes)
        return fields


class Interrupted(KeyboardInterrupt):
    """Raised when Ctrl+C or SIGTERM ends a run. The finished trials are kept, and `run` holds the results so far."""

    def __init__(self, run: RunView) -> None:
        super().__init__()
        self.run = run


def view_run(project: Project, record: RunRecord) -> RunView:
    log, started = project.log, record.started
    running = not record.output and not record.copied and is_running(project, started.stream)
    with log.reading():
        # The run may have ended and released its lock since the record was read, so read the record again.
        record = record if record.output else runs.by_id(log, started.stream) or record
        ended = record.ended
        suite = suites.of_run(log, started)
        name = suites.existing(log, started.suite).name
        tallies = runs.tallies(log, started)
        parent = runs.by_id(log, started.parent) if started.parent else None
        baseline = _baseline(log, record, suite)
        stopping = read_stopping(log, started, suite) if started.margin else None
    if record.resumed and not (running or ended or record.copied):  # It may have been resumed meanwhile, too.
        running = is_running(project, started.stream)
    by_id = {target.id: target for target in suite.targets}
    unmet = (ended and ended.unmet) or {}
    targets = []
    for id, tally in tallies.items():
        target, figures = by_id[id], stored_figures(ended, id)
        summary = summarize(
            suite, target, tally, calls_model=stored_target_kind(target.kind).calls_model, figures=figures
        )
        summary = replace(summary, classification=classifications(project, suite, started, target, figures))
        if stopping and record.is_decided:
            own, missed = decided_failures(suite, target, tally, stopping), stopping.evidence[target.name].unmet
            targets.append(_with_failures(summary, own, missed, unmet.get(id)))
        else:
            targets.append(_with_baseline_gate(summary, baseline, unmet.get(id)))
    failure = None if ended or running else unlogged_failure(project, started.stream)
    status: Status = ended.status if ended else "running" if running else "failed" if failure else "interrupted"
    complete = status == "completed"
    warnings = [] if status == "running" else run_warnings(log, suite, started, tallies, complete=complete)
    warnings += (ended and ended.warnings) or []
    gates = [target.gate for target in targets if target.gate is not None]
    files = [file for source in suite.sources if (file := table_file(source.options))]
    trials = started.case_count * len(started.targets) * started.iterations
    scored = sum(tally.finished for tally in tallies.values())
    if stopping and status == "decided":
        stopping = with_savings(stopping, targets, scored, trials)
    return RunView(
        run=started.number,
        suite=name,
        status=status,
        id=started.stream,
        parent=parent.started.number if parent else None,
        started=to_seconds(started.time),
        finished=to_seconds(ended.time) if ended else None,
        passed=all(gates) if gates and (complete or status == "decided") else None,
        targets=targets,
        trials=trials,
        executed=sum(tally.executed for tally in tallies.values()),
        scored=scored,
        iterations=started.iterations,
        concurrency=(record.resumed or started).concurrency,
        reason=ended.reason or (ERASED if status == "failed" else None) if ended else failure,
        operation=record.operation,
        commit=started.commit,
        tags=started.tags or {},
        data_files=files or ([started.file] if started.file else []),
        output=_output(record, suite, running) if complete else None,
        imported=_origin(record),
        reuse=bool(started.reuse),
        left_out=started.left_out or {},
        resumed=to_seconds(record.resumed.time) if record.resumed else None,
        resumable=status not in ("running", "completed") and not (record.copied or record.deleted),
        max_cost=(record.resumed or started).max_cost,
        kept=record.resumed.scored if record.resumed else 0,
        baseline=baseline,
        waiting=read_notice(project, started.stream) if status == "running" else None,
        warnings=warnings,
        chosen=runs.chosen(log, record),
        decision=decision_of(stopping, status) if stopping else None,
        until_decided=stopping,
    )


def _baseline(log: Log, record: RunRecord, suite: Suite) -> Baseline | None:
    if not (id := record.started.baseline):
        return None
    found, names = runs.by_id(log, id), suite.names()
    verdicts = (record.ended and record.ended.verdicts) or {}
    return Baseline(
        id,
        found.started.number if found and not found.deleted else None,
        {names[target]: theirs for target, theirs in (record.started.baseline_targets or {}).items()},
        {names[target]: BaselineVerdict.from_json(stored) for target, stored in verdicts.items()},
        bool(record.started.accept_changes),
        () if record.copied else tuple(record.started.passed_over or ()),
        record.started.targets_removed or 0,
        bool(suite.connections) or any(stored_evaluator_kind(each.kind).paid for each in suite.evaluators_and_checks()),
    )


def _with_baseline_gate(target: TargetSummary, baseline: Baseline | None, unmet: list[str] | None) -> TargetSummary:
    if not baseline or not (verdict := baseline.verdicts.get(target.name)):
        return target
    words = [verdict_in_words(verdict, accepted=baseline.accept_changes)] if verdict.fails else []
    return _with_failures(target, [*target.gate_failures, *words], verdict.unmet, unmet)


def _with_failures(target: TargetSummary, own: list[str], missed: int, unmet: list[str] | None) -> TargetSummary:
    """Give a target its gate. It misses `missed` conditions of the baseline's gate, which `unmet` describes."""
    if missed and not unmet:  # The clauses were erased, but their count is permanent.
        unmet = [f"it misses {counted(missed, 'condition')} of the baseline's gate"]
    failures = (*own, *(unmet or ()))
    return replace(target, gate=not failures, gate_failures=failures)


def _origin(record: RunRecord) -> RunOrigin | None:
    if not (copied := record.copied):
        return None
    return RunOrigin(copied.actor, copied.message, copied.number, copied.log, copied.head, not record.started.cases)


def _output(record: RunRecord, suite: Suite, running: bool) -> RunOutput | None:
    if tried := record.output:
        if tried.place is None:
            return RunOutput(ERASED, "failed", ERASED)
        return RunOutput(tried.place, "failed" if tried.error else "added", tried.error)
    if not suite.output:
        return None
    from evaltrail.engine.editing.output_setting import output_in_words  # Few suites have an output.
    from evaltrail.engine.project.specs import OutputSpec

    place = output_in_words(OutputSpec.model_validate(suite.output))
    return RunOutput(place, "adding") if running else RunOutput(place, "failed", "The run's process ended first.")
