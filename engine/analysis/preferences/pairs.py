"""Reads two sides' outputs for the same cases, as a judge or a person is shown them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evaltrail.domain.events.runs import TrialExecuted
from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.suite.conversations import visible_conversation
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Scope, parse_path
from evaltrail.domain.text.jsontext import same
from evaltrail.domain.values.typed import Value, as_text, encode
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.engine.analysis.preferences.matching import CaseKey, Sides
from evaltrail.engine.project.chunking import CHUNK, chunks
from evaltrail.engine.results.trial_view import fill_scope
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import preferences
from evaltrail.eventstore.queries.preferences import StoredExecution


@dataclass(frozen=True, slots=True)
class Output:
    executed: TrialExecuted
    value: Value = None
    error: str | None = None
    """Why there is nothing to judge, such as the error of the target's call."""
    erased: bool = False


@dataclass(frozen=True, slots=True)
class Pair:
    iteration: int
    outputs: tuple[Output, Output]

    @property
    def erred(self) -> bool:
        return any(output.error for output in self.outputs)

    @property
    def erased(self) -> bool:
        return any(output.erased for output in self.outputs)

    @property
    def equal(self) -> bool:
        """True if both outputs are there, and a reader could not tell them apart but for the order of a map's keys."""
        old, new = (output.value for output in self.outputs)
        return not (self.erred or self.erased) and (as_text(old) == as_text(new) or same(encode(old), encode(new)))

    @property
    def longer(self) -> int | None:
        """The side whose output has more characters, if one has."""
        old, new = (len(as_text(output.value)) for output in self.outputs)
        return None if old == new else int(new > old)


@dataclass(frozen=True, slots=True)
class PairedCase:
    name: str
    key: CaseKey
    pairs: list[Pair]

    def failed_on(self, side: int) -> bool:
        """True if that side's target gave nothing to judge in any iteration, and no outage is to blame."""
        outputs = (pair.outputs[side] for pair in self.pairs)
        return all(each.error and not (each.executed.outage or each.executed.user_erred) for each in outputs)

    @property
    def pair_to_vote_on(self) -> Pair | None:
        """The pair that a person is shown, which is the first whose outputs differ. A case with an error has none."""
        if any(pair.erred or pair.erased for pair in self.pairs):
            return None
        return next((pair for pair in self.pairs if not pair.equal), None)


def read_cases(log: Log, sides: Sides, keys: Sequence[CaseKey]) -> Iterator[list[PairedCase]]:
    """Yield the cases with their pairs of outputs, a chunk at a time."""
    for chunk in chunks(keys, max(CHUNK // max(side.run.iterations for side in sides), 1)):
        olds, news = (_executions(log, side, [key.places[at] for key in chunk]) for at, side in enumerate(sides))
        cases = []
        for key in chunk:
            stored = {at: (olds[key.places[0], at], news[key.places[1], at]) for at in key.iterations}
            pairs = [Pair(at, (_output(sides[0], old), _output(sides[1], new))) for at, (old, new) in stored.items()]
            cases.append(PairedCase(stored[key.iterations[0]][1].case_name or ERASED, key, pairs))
        yield cases


def _executions(log: Log, side: Side, places: Sequence[int]) -> dict[tuple[int, int], StoredExecution]:
    return preferences.executions(log, side.run, side.target.id, places, trace=_needs_trace(side.target))


def _needs_trace(target: Target) -> bool:
    return bool(target.conversation or (target.answer and parse_path(target.answer).root == "trace"))


def _output(side: Side, stored: StoredExecution) -> Output:
    executed, target = stored.executed, side.target
    if executed.erred:
        return Output(executed, error=executed.error or "The target's call failed.")
    if stored.erased or (_needs_trace(target) and not executed.exchange):
        return Output(executed, erased=True)
    scope = fill_scope(Scope({}, {}), target, executed)
    if scope.is_frames:
        return Output(executed, error="The output is a stream's frames or binary data, and not text.")
    if target.conversation:
        turns = (executed.exchange or {}).get("turns", ())
        # One line of JSON for each message keeps a reply from passing for another message.
        return Output(executed, "\n".join(map(as_text, visible_conversation(turns))))
    try:
        answer = parse_path(target.answer).read(scope) if target.answer else scope.output_text or scope.output
    except Missing as missing:
        return Output(executed, error=f"The output has no answer at {missing}")
    return Output(executed, answer)
