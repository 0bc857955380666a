"""Asks a judge about each pair of outputs in both orders, on the calls' event loop. Stored answers are reused."""

import asyncio
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from evaltrail.domain.events.exchanges import pack_calls
from evaltrail.domain.events.preferences import PairJudged
from evaltrail.domain.results.figures import dollars
from evaltrail.domain.scoring.pairwise import TIE, PairwiseJudge
from evaltrail.domain.suite.imported_ids import origin_id
from evaltrail.domain.text.jsontext import Json, digest
from evaltrail.domain.values.typed import Value, encode
from evaltrail.engine.analysis.preferences.inputs import CaseInputs
from evaltrail.engine.analysis.preferences.judgings import Answers, Choice, Judging
from evaltrail.engine.analysis.preferences.matching import MatchedCases
from evaltrail.engine.analysis.preferences.pairs import Pair, PairedCase, read_cases
from evaltrail.engine.analysis.preferences.progress import JudgingProgress
from evaltrail.engine.calls.scorers import answer_requests
from evaltrail.engine.calls.services import Services
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.cost.budget import limit_reached
from evaltrail.engine.runner.pipeline.outbox import Outbox, Work
from evaltrail.engine.runner.pipeline.stop_signal import StopSignal
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import preferences, redactions
from evaltrail.eventstore.queries.reusable import DigestIndex


class OpenCase(NamedTuple):
    inputs: dict[str, Value]
    questions: list[tuple[Pair, int]]
    """Each pair and order that lacks an answer. The order is the side that is shown first."""
    earlier_errors: int


def open_cases(log: Log, matched: MatchedCases, judging: Judging) -> Iterator[OpenCase]:
    """Yield the cases that lack an answer. An error is no answer, so it is asked again."""
    reader = CaseInputs(log, matched.sides, judging.asked.inputs)
    for cases in read_cases(log, matched.sides, matched.keys):
        answers = Answers(log, judging, cases)
        for case, inputs in zip(cases, reader.read(cases), strict=True):
            if questions := list(_questions(case, answers)):
                errors = sum(answers.in_order(pair, first) == "error" for pair, first in questions)
                yield OpenCase(inputs, questions, errors)


def _questions(case: PairedCase, answers: Answers) -> Iterator[tuple[Pair, int]]:
    # Such a case can have no vote, so its other iterations are not worth paying for.
    if any(pair.erred or pair.erased for pair in case.pairs):
        return
    for pair in case.pairs:
        if not pair.equal:
            yield from ((pair, first) for first in (0, 1) if answers.in_order(pair, first) in ("pending", "error"))
        elif not answers.about(pair):
            yield pair, 0


class PairJudging:
    def __init__(
        self,
        project: Project,
        matched: MatchedCases,
        judging: Judging,
        judge: PairwiseJudge,
        services: Services,
        outbox: Outbox,
        stop: StopSignal,
        max_cost: float | None,
    ) -> None:
        self._project, self._matched, self._judging, self._judge = project, matched, judging, judge
        self._services, self._outbox, self._stop, self._max_cost = services, outbox, stop, max_cost
        self.done = self.calls = self.reused = self._errors = 0
        self._cost: float | None = 0.0

    def progress(self, total: int) -> JudgingProgress:
        """Any thread may call this."""
        return JudgingProgress(self.done, total, self._errors, self._cost, self._services.retries.notice())

    async def connect(self) -> None:
        """Raise Refused if the judge's connection can't be used. This makes no call."""
        self._services.client(self._judge.connection)

    async def run(self) -> None:
        cases = open_cases(self._project.log, self._matched, self._judging)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(self._services.concurrency):
                tasks.create_task(self._judge_cases(cases))

    async def _judge_cases(self, cases: Iterator[OpenCase]) -> None:
        with self._stop.catching_abort():
            for case in cases:
                # Iterations often repeat their outputs, and those are asked about once.
                known: dict[str, PairJudged] = {}
                for pair, first in case.questions:
                    async with self._outbox.permit(Work.FREE if pair.equal else Work.COSTLY) as events:
                        if self._stop.requested:
                            return
                        if not self._was_redacted(pair):
                            events.append(await self._answer(case.inputs, pair, first, known))
                self.done += 1

    def _was_redacted(self, pair: Pair) -> bool:
        """True if the case was redacted after its chunk was read, so that its text must not be sent any more."""
        return bool(redactions.among(self._project.log, [output.executed.case for output in pair.outputs]))

    @cached_property
    def _stored(self) -> DigestIndex:
        return preferences.index_answers(self._project.log)

    async def _answer(
        self, inputs: dict[str, Value], pair: Pair, first: int, known: dict[str, PairJudged]
    ) -> PairJudged:
        if pair.equal:
            return self._judging.event(PairJudged, pair, first, "tie").replace(equal=True)
        one, two = pair.outputs[first].value, pair.outputs[1 - first].value
        key = digest([self._judging.asked.settings_digest, encode(inputs), encode(one), encode(two)])
        if key not in known and (position := self._stored.position(key, "")):
            known[key] = preferences.answer_at(self._project.log, position)
        # An answer that was erased after it was indexed has lost its digest.
        if (earlier := known.get(key)) and earlier.inputs_digest:
            return self._reuse(earlier, pair, first)
        asked = await answer_requests(self._judge.compare(inputs, one, two), self._services)
        said = asked.evaluation
        choices: dict[float | None, Choice] = {1: first, 2: 1 - first, TIE: "tie", None: None}
        event = self._judging.event(PairJudged, pair, first, choices[said.metrics.get("winner")]).replace(
            usage=asked.usage or None,
            reason=said.notes.get("reason") or None,
            error=said.error,
            inputs_digest=key,
            calls=pack_calls(asked.calls) or None,
        )
        if event.winner:
            known[key] = event
        self.calls, self._errors = self.calls + 1, self._errors + bool(said.error)
        self._spend(asked.usage)
        return event

    def _reuse(self, earlier: PairJudged, pair: Pair, first: int) -> PairJudged:
        self.reused += 1
        choice: Choice = "tie" if earlier.winner == "tie" else first if earlier.winner == earlier.first else 1 - first
        event = self._judging.event(PairJudged, pair, first, choice)
        lenders = {origin_id(earlier.case), *(earlier.lenders or ()), *(event.lenders or ())} - {origin_id(event.case)}
        return event.replace(
            origin=earlier.origin or earlier.judging,
            reason=earlier.reason,
            inputs_digest=earlier.inputs_digest,
            lenders=sorted(lenders) or None,
        )

    def _spend(self, usage: dict[str, Json]) -> None:
        if usage and self._cost is not None:
            self._cost = self._cost + usage["cost"] if "cost" in usage else None
        if (limit := self._max_cost) is None:
            return
        if self._cost is None:
            self._stop.request(f"A reply states no usage, so the limit of {dollars(limit)} can't be kept.")
        elif limit_reached(self._cost, limit):
            self._stop.request(f"It reached its limit of {dollars(limit)}.")
