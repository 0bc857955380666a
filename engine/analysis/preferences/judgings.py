"""Finds the judgings of two sides, reads their answers, and builds the events that record new ones.

A judging is stored with the side that was second when it began. It serves both orders of the sides.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, TypeVar

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.preferences import Output, PairEvent, PairJudged, PreferenceAsked
from evaltrail.domain.results.preferences import PairOutcome, both_orders, case_vote
from evaltrail.domain.suite.imported_ids import origin_id
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.engine.analysis.preferences.matching import Sides
from evaltrail.engine.analysis.preferences.pairs import Pair, PairedCase
from evaltrail.engine.project.ids import new_id
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import preferences

E = TypeVar("E", bound=PairEvent)
Choice: TypeAlias = int | Literal["tie"] | None
"""The side whose output is better, a tie, or None for no answer."""

MAX_CRITERION = 10_000


def read_criterion(text: str) -> str:
    if not (criterion := valid_text(text).strip()):
        hint = "Say what makes one output better, such as: It follows the instruction more closely."
        raise Refused("The criterion is empty.", hint, field="criterion")
    if len(criterion) > MAX_CRITERION:
        raise Refused(f"The criterion is longer than {MAX_CRITERION:,} characters.", "Shorten it.", field="criterion")
    return criterion


@dataclass(frozen=True)
class Judging:
    asked: PreferenceAsked
    own: int
    """The side whose run and trials store the events."""

    @classmethod
    def new(cls, sides: Sides, **settings: object) -> Self:
        old, new = sides
        asked = PreferenceAsked(new.run.stream, new_id(), new.target.id, old.run.stream, old.target.id)
        return cls(asked.replace(**settings), own=1)

    @property
    def by_people(self) -> bool:
        return self.asked.prompt_version is None

    def side(self, output: Output) -> int:
        return self.own if output == "own" else 1 - self.own

    def _output(self, side: int) -> Output:
        return "own" if side == self.own else "against"

    def choice(self, answer: PairEvent) -> Choice:
        return answer.winner if answer.winner is None or answer.winner == "tie" else self.side(answer.winner)

    def event(self, kind: type[E], pair: Pair, first: int, choice: Choice) -> E:
        """Return the event for an answer about a pair, in which the output of the side `first` was shown first."""
        own, other = pair.outputs[self.own].executed, pair.outputs[1 - self.own].executed
        lenders = {origin_id(other.case), *(own.lenders or ()), *(other.lenders or ())} - {origin_id(own.case)}
        return kind(
            own.stream,
            own.run,
            own.case,
            own.execution,
            judging=self.asked.judging,
            against_run=other.run,
            against=other.execution,
            first=self._output(first),
            winner=self._output(choice) if isinstance(choice, int) else choice,
            longer=None if pair.longer is None else self._output(pair.longer),
            lenders=sorted(lenders) or None,
        )


def stored_judgings(log: Log, sides: Sides) -> list[Judging]:
    """Return the judgings of two sides, starting with the one that was begun or continued last."""
    ids = [(side.run.stream, side.target.id) for side in sides]
    found: dict[str, Judging] = {}
    for asked in preferences.asked_in_runs(log, [run for run, _ in ids]):
        own, other = (asked.stream, asked.target), (asked.against_run, asked.against_target)
        if {own, other} == set(ids):
            found.setdefault(asked.judging, Judging(asked, ids.index(own)))
    return list(found.values())


class Answers:
    """One judging's stored answers about some cases. Answers about outputs that have since been retried don't count."""

    def __init__(self, log: Log, judging: Judging, cases: Sequence[PairedCase]) -> None:
        self.judging = judging
        streams = [pair.outputs[judging.own].executed.stream for case in cases for pair in case.pairs]
        self.events = preferences.answers(log, judging.asked.judging, streams)
        self._latest: dict[tuple[str, str], dict[int, PairEvent]] = {}
        for event in self.events:
            self._latest.setdefault((event.execution, event.against), {})[judging.side(event.first)] = event

    def about(self, pair: Pair) -> dict[int, PairEvent]:
        """Return the latest answer for each order of a pair, by the side that was shown first."""
        own = self.judging.own
        return self._latest.get((pair.outputs[own].executed.execution, pair.outputs[1 - own].executed.execution), {})

    def found_equal(self, pair: Pair) -> bool:
        return pair.equal or any(isinstance(each, PairJudged) and each.equal for each in self.about(pair).values())

    def in_order(self, pair: Pair, first: int) -> PairOutcome:
        """Return the answer that was given when the side `first` was shown first."""
        answer = self.about(pair).get(first)
        if answer and answer.winner:
            choice = self.judging.choice(answer)
            return "tie" if choice == "tie" else "win" if choice else "loss"
        if isinstance(answer, PairJudged):
            return "error"
        return "erased" if pair.erased else "pending"

    def of_pair(self, pair: Pair) -> PairOutcome:
        if pair.erred:
            return "error"
        if self.found_equal(pair):
            return "tie"
        if self.judging.by_people:
            return self.in_order(pair, next(iter(self.about(pair)), 0))
        return both_orders(self.in_order(pair, 0), self.in_order(pair, 1))

    def voted_pair(self, case: PairedCase) -> Pair | None:
        return next((pair for pair in case.pairs if any(each.winner for each in self.about(pair).values())), None)

    def of_case(self, case: PairedCase) -> PairOutcome:
        outcomes = [self.of_pair(pair) for pair in case.pairs]
        if self.judging.by_people and "error" not in outcomes and (pair := self.voted_pair(case)):
            return self.of_pair(pair)
        return case_vote(outcomes)
