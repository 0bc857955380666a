"""Finds where the steps of a case's two trials first differ."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from evaltrail.domain.messages.labelling import conversation_in
from evaltrail.domain.text.jsontext import canonical
from evaltrail.engine.analysis.comparing.case_listing import ComparedCase
from evaltrail.engine.analysis.comparing.comparison import Comparison
from evaltrail.engine.analysis.comparing.comparison_wording import side_names
from evaltrail.engine.analysis.comparing.trial_steps import Action, TrialStep, steps_taken
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.trial_view import TrialDetail
from evaltrail.engine.results.trials import TrialReader
from evaltrail.eventstore.queries.steps import may_have_steps

_GAPS = {
    "erased": "the steps of {} were pruned or redacted",
    "absent": "no steps of {} were recorded",
    "incomplete": "some steps of {} may be missing",
    "no_calls": "no tool calls of {} were recorded",
}
_UNRECORDED = "some tool calls' arguments or results were not recorded in full"


@dataclass(frozen=True)
class Parting:
    """What each side did where they differ. A side that took no further step has None."""

    first: TrialStep | None
    second: TrialStep | None

    @property
    def step(self) -> TrialStep:
        step = self.second or self.first
        assert step
        return step

    @property
    def is_of_tools(self) -> bool:
        return any(step and step.tool is not None for step in (self.first, self.second))


@dataclass(frozen=True)
class StepComparison:
    status: Literal["same", "different", "unknown"]
    reason: str | None = None
    """Why the status is `unknown`, or why the steps may differ earlier than `partings` says."""
    partings: list[Parting] = field(default_factory=list)
    """The first difference. If it is in what was said, the first difference between tool calls follows it.

    With the status `unknown`, these are differences among the steps that were recorded.
    """


def compared_steps(project: Project, comparison: Comparison, case: ComparedCase) -> StepComparison | None:
    """Compare the steps of a case's two trials. Return None if it is on one side only, or neither side has steps."""
    if not (case.first and case.second):
        return None
    log, sides = project.log, list(zip(comparison.runs, (case.first, case.second), strict=True))
    with log.reading():
        in_outputs = comparison.cases.names_messages or any(conversation_in(trial.output) for _, trial in sides)
        if_erased = comparison.cases.records_steps
        if not (in_outputs or any(may_have_steps(log, run, trial.key, if_erased=if_erased) for run, trial in sides)):
            return None
        first, second = (TrialReader(project).get(run, trial.key) for run, trial in sides)
    return compare_steps(first, second, side_names(comparison))


def compare_steps(first: TrialDetail, second: TrialDetail, names: tuple[str, str]) -> StepComparison:
    olds, news = steps_taken(first), steps_taken(second)
    gaps = {name: side.gap for name, side in zip(names, (olds, news), strict=True) if side.gap}
    reasons = [
        words.format(" and ".join(whose))
        for gap, words in _GAPS.items()
        if (whose := [name for name in gaps if gaps[name] == gap])
    ]
    if {olds.gap, news.gap} & {"erased", "absent"}:
        return StepComparison("unknown", ", and ".join(reasons))
    matcher = _Matcher([session for side in (first, second) if isinstance(session := side.trace.get("session"), str)])
    sides = [olds.actions, news.actions]
    if only_turns := "no_calls" in gaps.values():
        sides = [[action for action in side if not action.is_call] for side in sides]
    partings = [found] if (found := matcher.first_parting(sides[0], sides[1])) else []
    if found and not found.is_of_tools:
        # A model seldom words a reply the same way twice, which would hide every later difference.
        old_calls, new_calls = ([action for action in side if action.is_call] for side in sides)
        partings += [later] if (later := matcher.first_parting(old_calls, new_calls)) else []
    # Two conversations whose targets tell of no tools differ in their turns, which are all the steps that they have.
    if reasons and not (only_turns and partings and olds.gap == news.gap):
        return StepComparison("unknown", ", and ".join(reasons), partings)
    is_whole = all(step.recorded for action in (*olds.actions, *news.actions) for step in action.steps)
    if partings:
        return StepComparison("different", None if is_whole else _UNRECORDED, partings)
    return StepComparison("same") if is_whole else StepComparison("unknown", _UNRECORDED)


class _Matcher:
    def __init__(self, sessions: Sequence[str]) -> None:
        self._sessions = [session for session in sessions if session]
        self._texts: dict[int, str] = {}

    def first_parting(self, first: Sequence[Action], second: Sequence[Action]) -> Parting | None:
        olds, news = deque(first), deque(second)
        while olds and news:
            if self._are_same(olds[0], news[0]):
                old, new = olds[0], news[0]
            else:
                # Calls that were parallel on either side may have started in any order.
                pairs = [*((olds[0], each) for each in _ready(news)), *((each, news[0]) for each in _ready(olds))]
                old, new = max(pairs, key=lambda pair: self._likeness(*pair))
                if not self._are_same(old, new):
                    steps = zip(old.steps, new.steps, strict=False)
                    return next(Parting(a, b) for a, b in steps if not self._is_same(a, b))
            olds.remove(old)
            news.remove(new)
        if olds or news:
            return Parting(olds[0].steps[0] if olds else None, news[0].steps[0] if news else None)
        return None

    def _likeness(self, old: Action, new: Action) -> tuple[bool, bool, bool]:
        return (
            self._are_same(old, new),
            self._is_same(old.steps[0], new.steps[0]),
            old.steps[0].tool == new.steps[0].tool,
        )

    def _are_same(self, old: Action, new: Action) -> bool:
        return all(map(self._is_same, old.steps, new.steps))

    def _is_same(self, old: TrialStep, new: TrialStep) -> bool:
        """True unless the steps are known to differ."""
        if (old.kind, old.turn, old.tool) != (new.kind, new.turn, new.tool):
            # A call whose result is missing may also have failed.
            return {old.kind, new.kind} == {"tool_result", "tool_error"} and not (old.recorded and new.recorded)
        return not (old.recorded and new.recorded) or self._text(old) == self._text(new)

    def _text(self, step: TrialStep) -> str:
        if id(step) not in self._texts:
            text = canonical(step.value)
            for session in self._sessions:  # Each trial has its own.
                text = text.replace(session, "")
            self._texts[id(step)] = text
        return self._texts[id(step)]


def _ready(actions: deque[Action]) -> Iterator[Action]:
    """Yield the next action, and each later one that could as well have come first."""
    earlier: list[Action] = []
    for action in takewhile(lambda action: action is actions[0] or action.is_parallel_to(actions[0]), actions):
        if all(map(action.is_parallel_to, earlier)):
            yield action
        earlier.append(action)
