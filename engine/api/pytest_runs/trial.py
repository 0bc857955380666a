"""The value of the `trial` fixture, and what the plug-in notes about a test as it runs."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from types import FrameType
from typing import Any, Literal

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluation import Evaluation, Outcome
from evaltrail.domain.scoring.evaluators.keywords import Keywords
from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.scoring.scorer import MAX_NOTE
from evaltrail.domain.suite.checks import MAX_CHECKS, group_name
from evaltrail.domain.suite.objectives import Metric
from evaltrail.domain.suite.trace_fields import COMPUTED
from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.domain.values.typed import decode, quoted
from evaltrail.engine.api.pytest_runs.arguments import MAIN, Stated, stated_arguments
from evaltrail.engine.api.pytest_runs.collecting import Placement
from evaltrail.engine.api.pytest_runs.model import FinishedTest, ScoredCheck
from evaltrail.engine.api.pytest_runs.scoring import SuiteScoring
from evaltrail.engine.api.pytest_runs.spans import BodySpans
from evaltrail.engine.calls.targets.base import Reply
from evaltrail.engine.calls.workers.runtime.function import describe_error
from evaltrail.engine.calls.workers.runtime.outages import is_outage
from evaltrail.engine.calls.workers.runtime.project import Project
from evaltrail.engine.calls.workers.runtime.results import Converter, Unstorable
from evaltrail.engine.project.ids import new_id

_PROCESS = new_id()
_UNSET: Any = object()
_SETTINGS = ("name", "when", "inputs", "extract", "objectives")
"""The arguments of `check` that belong to the check itself. All others are its kind's parameters."""


@dataclass(frozen=True)
class CheckResult:
    """The result of `trial.check`. It is true if the check passed, so `assert trial.check(...)` ends a test early."""

    name: str
    outcome: Outcome
    metrics: dict[str, Metric]
    reason: str

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    @classmethod
    def of(cls, check: ScoredCheck) -> "CheckResult":
        made = check.evaluation
        return cls(group_name(check.written), made.outcome, made.metrics, made.error or " ".join(made.notes.values()))


class PytestTrial:
    """The `trial` fixture of a test that is marked with `evaltrail`."""

    def __init__(self, test: "RunningTest") -> None:
        self._test = test

    def __repr__(self) -> str:
        return "<evaltrail trial>"

    @property
    def output(self) -> Any:
        """What the application answered. The time until it is set is the trial's latency."""
        __tracebackhide__ = True
        if self._test.output is _UNSET:
            raise AttributeError("`trial.output` has not been set yet.")
        return self._test.output

    @output.setter
    def output(self, value: Any) -> None:
        __tracebackhide__ = True
        try:
            self._test.set_output(value)
        except Refused as error:
            raise error.with_traceback(None) from None

    def __setattr__(self, name: str, value: Any) -> None:
        __tracebackhide__ = True
        if name not in ("output", "_test"):
            raise AttributeError(f"A trial has no {name!r} to set. Did you mean `trial.output`?")
        super().__setattr__(name, value)

    def check(self, kind: str, value: Any = _UNSET, /, **arguments: Any) -> CheckResult:
        """Score the output with an evaluator kind. If the check fails, the test goes on, and fails at its end.

        `value` is the kind's main parameter. `arguments` are its other parameters, and any of `name`, `objectives`,
        `inputs`, `extract` and `when`, as a check in a suite file has them.
        """
        __tracebackhide__ = True
        try:
            return self._test.check(kind, arguments if value is _UNSET else {MAIN: value} | arguments, sys._getframe(1))
        except Refused as error:
            raise error.with_traceback(None) from None  # The mistake is in the test, and not in evaltrail's frames.


class RunningTest:
    """Gathers one attempt at a test, from its set-up to its teardown."""

    def __init__(self, scoring: SuiteScoring, placement: Placement, attempt: int) -> None:
        self._scoring, (self._suite, self._case), self._attempt = scoring, placement, attempt
        scoring.follow_environment()
        self.trial = PytestTrial(self)
        self.output = _UNSET
        self._stored_output: Json = None
        self._checks: list[ScoredCheck] = []
        self._computed: dict[str, dict[str, Json]] = {}
        """The checks' arguments that the test computed, by the check's number and then by parameter."""
        self._spans: BodySpans | None = None
        self._reported: dict[str, Json] = {}
        """The trace's fields for the spans, as of the latest check or the test's end."""
        self._began: float | None = None
        self._latency = 0.0
        self._is_over = False
        self._ending: tuple[Literal["failed", "error"], str] | None = None
        self._error: CallFailed | None = None
        self._skipped: str | None = None
        self.reached_end = False
        self.expected_to_fail = False

    def begin_call(self) -> None:
        self._spans = BodySpans(self._scoring.root) if self._scoring.records_spans else None
        self._began = perf_counter()

    def end_call(self) -> Refused | None:
        """Take the output as it is now, since the test may have filled it in. Return any error in storing it."""
        self._is_over = True
        self._reported = self._spans.close() if self._spans else {}
        try:
            self._take_output()
        except Refused as error:
            return error.with_traceback(None)
        return None

    def _take_output(self) -> None:
        if self.output is not _UNSET:
            self._stored_output = _stored(self.output, "The output")

    def note_environment(self) -> None:
        """Learn the secrets that the test's fixtures have set, before their teardown removes them."""
        self._scoring.follow_environment()

    def set_output(self, value: Any) -> None:
        self._refuse_if_over()
        self._latency = 0.0 if self._began is None else perf_counter() - self._began
        self._stored_output, self.output = _stored(value, "The output"), value

    def check(self, kind: str, arguments: Mapping[str, Any], caller: FrameType) -> CheckResult:
        self._refuse_if_over()
        began = perf_counter()
        if len(self._checks) == MAX_CHECKS - 1:
            raise Refused(f"A test can make at most {MAX_CHECKS - 1} checks.", "Split it with `parametrize`.")
        self._scoring.follow_environment()
        number = str(len(self._checks) + 1)
        written, computed = self._written(kind, arguments, stated_arguments(caller, self._case.values), number)
        self._take_output()
        self._reported = self._spans.so_far() if self._spans else {}
        reply = self._reply({number: computed})
        self._checks.append(self._scoring.score(self._case, written, reply, has_output=self.output is not _UNSET))
        self._computed |= {number: computed} if computed else {}
        if self._began is not None:
            self._began += perf_counter() - began  # A judge's time is no part of a later output's latency.
        return CheckResult.of(self._checks[-1])

    def _written(
        self, name: str, arguments: Mapping[str, Any], stated: Stated, number: str
    ) -> tuple[dict[str, Json], dict[str, Json]]:
        """Return a check as a suite file would have it, and the computed arguments that it reads from the trace."""
        if not isinstance(name, str) or ((kind := evaluator_kind(name)).needs_io and not kind.paid):
            hint = 'Name a kind, such as "keywords". To use a function of your own, call it and assert on its result.'
            raise Refused(f"{name!r} can't be a check in a test.", hint)
        given = {key: _stored(value, f"The argument {key or 'after the kind'}") for key, value in arguments.items()}
        written = {"kind": name} | {key: given.pop(key) for key in _SETTINGS if key in given}
        if MAIN in given:
            if (main := kind.main_parameter()) is None or main in given:
                problem = f"The check gives {main!r} twice." if main else f"The kind {name} has no main parameter."
                raise Refused(problem, "Give each parameter once, by its name.")
            given[main] = given.pop(MAIN)
            stated = Stated(*({main if key == MAIN else key for key in keys} for keys in stated))
        steady = stated.names - stated.from_sets
        # The order of keywords means nothing, and even a constant's may come from a set, as after `list(set(words))`.
        if kind is Keywords and "keywords" in stated.names and isinstance(given.get("keywords"), list):
            given["keywords"], steady = sorted(given["keywords"], key=str), steady | {"keywords"}
        options: dict[str, Json] = {}
        computed: dict[str, Json] = {}
        for key, value in given.items():
            parameter = kind.parameters().get(key)
            is_fixed = (
                key in kind.unmappable or not parameter or parameter.template or (value is None and key != "actual")
            )
            is_rule = key in steady and key != "actual" and self._scoring.secrets.mask(value) == value
            (options if is_fixed or is_rule else computed)[key] = value
        if computed and isinstance(inputs := written.get("inputs") or {}, dict):
            for key in computed.keys() & inputs.keys():
                raise Refused(f"The check gives {key!r} twice.", "Keep either the argument or the input.")
            written["inputs"] = inputs | {key: f"trace.{COMPUTED}.{number}.{key}" for key in computed}
        return {key: value for key, value in written.items() if value is not None} | {"options": options}, computed

    def _refuse_if_over(self) -> None:
        if self._is_over:
            raise Refused("The test is over, so its trial can't be changed.", "Do this in the test, not in a teardown.")

    def _reply(self, computed: dict[str, dict[str, Json]]) -> Reply:
        trace, usage = self._scoring.read_spans(self._reported)
        return Reply(self._stored_output, self._latency, trace | ({COMPUTED: computed} if computed else {}), usage)

    def unmet_checks(self) -> str:
        """Describe the checks that failed or erred, one to a line. The text is empty if there are none."""
        results = (result for result in map(CheckResult.of, self._checks) if result.outcome in ("failed", "error"))
        verbs = {"failed": "failed", "error": "could not be scored"}
        return "\n".join(visible(f"The check {each.name} {verbs[each.outcome]}: {each.reason}") for each in results)

    def output_line(self) -> str:
        """Return a further line that quotes the output, if there is one, for the message of a failed check."""
        output = decode(self._scoring.secrets.mask(self._stored_output))
        return "" if self.output is _UNSET else visible(f"\nThe output was {quoted(output, 400)}")

    def note_failure(self, message: str) -> None:
        self._ending = self._ending or ("failed", message)

    def note_error(self, error: BaseException) -> None:
        if not self._ending:
            text, stack = _describe(error, Project((), self._scoring.root))
            self._ending = "error", text
            self._error = CallFailed(text, {"traceback": stack}, outage=is_outage(error))

    def note_skip(self, reason: str) -> None:
        self._skipped = self._skipped or reason

    def finish(self) -> FinishedTest:
        # An error before there is anything to score is the target's. A later one must not lose the output.
        error = self._error if self.output is _UNSET and not self._checks else None
        reply = self._reply(self._computed)
        reply.trace |= self._error.trace if self._error else {}
        if error:
            error.trace, error.usage = reply.trace, reply.usage
        if self._skipped is not None and not self._ending:
            for check in (each for each in self._checks if each.evaluation.outcome == "passed"):
                check.evaluation = Evaluation(skipped=True)  # Otherwise the skipped test would be a pass.
        return FinishedTest(
            suite=self._suite.name,
            case=self._case.name,
            process=_PROCESS,
            attempt=self._attempt,
            executed=self._scoring.execution(self._case, error or reply),
            checks=self._checks,
            assertions=self._assertions(),
            reached_end=self.reached_end,
            expected_to_fail=self.expected_to_fail,
        )

    def _assertions(self) -> Evaluation:
        def masked(text: str) -> str:
            return str(self._scoring.secrets.mask_message(valid_text(text)))[:MAX_NOTE]

        notes = {"attempt": f"pytest ran the test {self._attempt} times."} if self._attempt > 1 else {}
        match self._ending:
            case "failed", message:
                return Evaluation("failed", {"match": False}, {"reason": masked(message)} | notes, ["match"])
            case "error", message:
                return Evaluation("error", notes=notes, error=masked(message))
        if self._skipped is not None:
            return Evaluation(notes={"reason": masked(self._skipped)}, skipped=True)
        return Evaluation("passed", {"match": True}, notes)


def _stored(value: Any, what: str) -> Json:
    try:
        return Converter().convert(value)
    except Unstorable as error:
        hint = "Use text, numbers, dates, lists, dicts, dataclasses or pydantic models."
        raise Refused(f"{what} holds {error.what}, which can't be stored.", hint) from None


def _describe(error: BaseException, project: Project) -> tuple[str, str]:
    """Return an exception's summary, and its traceback without the frames of pytest that lead to the test."""
    whole = frames = error.__traceback__
    while frames and not project.owns(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    try:
        return describe_error(error.with_traceback(frames), project)
    finally:
        error.with_traceback(whole)
