"""Implements `run prefer`: chooses the judge, has it asked about each pair, and commits its answers as they come."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace

from pydantic import Field, ValidationError

from evaltrail.domain.errors import Refused
from evaltrail.domain.history.erased_text import refuse_erased_text
from evaltrail.domain.scoring.kinds import first_problem, option_values
from evaltrail.domain.scoring.pairwise import PairwiseJudge
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import digest
from evaltrail.engine.analysis.comparing.sides import SideRef
from evaltrail.engine.analysis.preferences.inputs import CaseInputs, check_columns
from evaltrail.engine.analysis.preferences.judgings import Judging, read_criterion, stored_judgings
from evaltrail.engine.analysis.preferences.matching import MatchedCases, Sides, match_cases, two_sides
from evaltrail.engine.analysis.preferences.progress import JudgingInterrupted, JudgingProgress
from evaltrail.engine.analysis.preferences.results import Preference, read_preferences
from evaltrail.engine.calls.model_uses import ModelUse
from evaltrail.engine.calls.models.endpoint import find_endpoint
from evaltrail.engine.calls.run_loop import RunLoop, open_run_loop
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.settings_digests import hashed_settings
from evaltrail.engine.editing.editor import editing
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_locks import holding_judging_lock
from evaltrail.engine.project.specs import Spec
from evaltrail.engine.runner.cost.budget import require_price
from evaltrail.engine.runner.launch.pair_judging import PairJudging, open_cases
from evaltrail.engine.runner.launch.work_monitor import WorkMonitor
from evaltrail.engine.runner.options import Concurrency, Dollars, Timeout
from evaltrail.engine.runner.pipeline.committer import Committer
from evaltrail.engine.runner.pipeline.outbox import Outbox
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs, suites

_POLL_SECONDS = 0.1


class PreferOptions(Spec):
    criterion: str
    connection: str | None = None
    model: str | None = None
    inputs: list[str] = Field(default_factory=list)
    concurrency: Concurrency = 10
    timeout: Timeout = 120.0
    max_cost: Dollars | None = None


def _suite_with_judge(log: Log, sides: Sides, connection: str | None) -> Suite:
    """Return the suite whose connections and default judge apply, as it is today.

    The settings of an imported run are never used, since a bundle could then send a key to a server of its choice.
    """
    found = [
        suites.by_name(log, side.suite.name) if side.record.copied else suites.existing(log, side.run.suite)
        for side in reversed(sides)
    ]
    own = [suite for suite in found if suite] or [Suite("", sides[1].suite.name)]
    fitting = (each for each in own if (connection in [c.name for c in each.connections] if connection else each.judge))
    return next(fitting, own[0])


def _judge(suite: Suite, options: PreferOptions) -> PairwiseJudge:
    given = {"connection": options.connection, "model": options.model, "criterion": read_criterion(options.criterion)}
    settings = option_values(suite.judge or {}) | {name: value for name, value in given.items() if value}
    if not settings.get("model"):
        hint = f"Give --model, or set the default judge of the suite {suite.name!r}."
        raise Refused("No model is named to judge.", hint, field="model", tui_hint="Enter one.")
    refuse_erased_text(settings)
    try:
        return PairwiseJudge.model_validate(settings)
    except ValidationError as error:
        name, cause = first_problem(error, [])
        raise Refused(f"The judge's {name} can't be used: {cause}.", field=name) from None


def _new_judging(log: Log, sides: Sides, judge: PairwiseJudge, inputs: list[str], services: Services) -> Judging:
    settings = hashed_settings(PairwiseJudge, judge.model_dump(), services)
    shown = CaseInputs(log, sides, inputs).names
    return Judging.new(
        sides,
        prompt_version=judge.prompt_version,
        criterion=judge.criterion,
        connection=judge.connection,
        model=judge.model,
        inputs=inputs or None,
        settings_digest=digest([settings, judge.prompt_version, shown]),
    )


def prefer(
    project: Project,
    first: SideRef,
    second: SideRef,
    options: PreferOptions,
    *,
    message: str | None,
    on_progress: Callable[[JudgingProgress], None] | None,
    cancel: threading.Event | None,
) -> Preference:
    with (log := project.log).reading():
        matched = match_cases(project, sides := two_sides(log, first, second))
        suite = _suite_with_judge(log, sides, options.connection)
    if not matched.keys:
        raise Refused("The two sides have finished no case with the same inputs, so there is no pair to judge.")
    check_columns(sides, options.inputs)
    judge = _judge(suite, options)
    try:
        find_endpoint(suite, judge.connection, project.environ())
    except Refused as refusal:
        refusal.field = "connection"
        raise
    if options.max_cost is not None:
        require_price(suite, ModelUse(judge.connection or "", judge.model, embedding=False, by_target=False))
    with open_run_loop(project, suite, timeout=options.timeout, concurrency=options.concurrency) as run_loop:
        new = _new_judging(log, sides, judge, options.inputs, run_loop.services)
        wanted = new.asked.settings_digest
        lock = digest([wanted, sorted((side.run.stream, side.target.id) for side in sides)])
        with holding_judging_lock(project, lock), project.keeping_log():
            judging = next((each for each in stored_judgings(log, sides) if each.asked.settings_digest == wanted), new)
            supervisor = _JudgingSupervisor(project, matched, run_loop, on_progress, cancel)
            return supervisor.run(judging, judge, options.max_cost, message, is_new=judging is new)


class _JudgingSupervisor:
    """Runs on the caller's thread. It commits the judge's answers, reports progress and notices a request to stop."""

    def __init__(
        self,
        project: Project,
        matched: MatchedCases,
        run_loop: RunLoop,
        on_progress: Callable[[JudgingProgress], None] | None,
        cancel: threading.Event | None,
    ) -> None:
        self._project, self._matched, self._run_loop = project, matched, run_loop
        self._on_progress, self._cancel = on_progress, cancel
        self._monitor = WorkMonitor(run_loop, poll_seconds=_POLL_SECONDS)
        self._stop = self._monitor.stop
        self._outbox = Outbox(run_loop.loop, run_loop.services.concurrency)

    def run(
        self, judging: Judging, judge: PairwiseJudge, max_cost: float | None, message: str | None, *, is_new: bool
    ) -> Preference:
        project, services = self._project, self._run_loop.services
        total = earlier_errors = 0
        for case in open_cases(project.log, self._matched, judging):
            total, earlier_errors = total + 1, earlier_errors + case.earlier_errors
        if not (total or is_new):
            return self._result(judging)
        # Earlier errors are repeated one after another, which must not keep the judging from getting further.
        services.retries.failures_to_abort += earlier_errors
        work = PairJudging(project, self._matched, judging, judge, services, self._outbox, self._stop, max_cost)
        self._run_loop.submit(work.connect()).result()
        with self._monitor.signals.catching():
            with editing(project, operation_kinds.RUN_PREFER, message) as editor:
                editor.append([judging.asked])
            assert editor.operation
            committer = Committer(
                project.log,
                self._outbox,
                run=judging.asked.stream,
                operation=editor.operation,
                user_gave_up=self._monitor.user_gave_up,
            )
            self._supervise(self._run_loop.submit(work.run()), committer, lambda: work.progress(total))
        stopped = services.secrets.mask_message(self._stop.reason) if work.done < total else None
        result = replace(self._result(judging), calls=work.calls, reused=work.reused, stopped=stopped)
        if self._monitor.signals.count:
            raise JudgingInterrupted(result)
        return result

    def _result(self, judging: Judging) -> Preference:
        with (log := self._project.log).reading():
            return read_preferences(log, self._matched, [judging])[0]

    def _supervise(self, work: Future[None], committer: Committer, progress: Callable[[], JudgingProgress]) -> None:
        def commit() -> None:
            self._outbox.due.wait(_POLL_SECONDS)
            committer.flush()

        work.add_done_callback(lambda _: self._outbox.due.set())
        try:
            self._monitor.wait_for(work, commit=commit, poll=lambda: self._poll(progress()))
        except BaseExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            self._stop.request()
            work.cancel()
            committer.flush()

    def _poll(self, progress: JudgingProgress) -> None:
        for side in self._matched.sides:
            if runs.existing(self._project.log, side.run.stream).deleted:
                self._monitor.end_for_user("stopped", f"Run {side.run.number} was deleted.")
        if self._cancel and self._cancel.is_set():
            self._monitor.end_for_user("stopped", "It was told to stop.")
        if self._on_progress:
            self._on_progress(progress)
