"""From a pipeline and its cases to the tokens and money that its calls are likely to take."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from evaltrail.domain.results.tally import Tally
from evaltrail.domain.scoring.kinds import option_values
from evaltrail.domain.scoring.requests import Chat, Embed
from evaltrail.domain.scoring.scorer import Scorer
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.suite.paths import Missing, Scope
from evaltrail.domain.suite.templates import parse_template
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import as_text
from evaltrail.engine.calls.model_uses import ModelUse, use_of
from evaltrail.engine.runner.cost.estimate import Forecast
from evaltrail.engine.runner.pipeline.trial import TargetPipeline

_BYTES_A_TOKEN = 4
_REPLY_TOKENS = 300
_VERDICT_TOKENS = 100
_ENOUGH = 20
"""Calls of an earlier run past which a newer run is a better guide than a larger one."""


class Earlier(NamedTuple):
    run: int
    suite: Suite
    tallies: dict[str, Tally]


class Count(NamedTuple):
    calls: int
    reused: int


class _Mean(NamedTuple):
    """Of one call."""

    read: float | None
    written: float | None
    cost: float | None = None
    run: int | None = None
    note: str = ""
    of: int = 0


class Forecaster:
    def __init__(
        self, suite: Suite, pipeline: TargetPipeline, sample: Sequence[Case], earlier: Sequence[Earlier]
    ) -> None:
        self._suite, self._pipeline, self._target = suite, pipeline, pipeline.target
        self._scopes = [Scope(suite.columns_by_id(), case.values) for case in sample]
        # A changed prompt or model takes other tokens, so only runs with today's settings are a guide.
        self._earlier = [
            each for each in earlier if pipeline.target.id in each.tallies and self._same(each, pipeline.target.id)
        ]

    def _same(self, earlier: Earlier, id: str) -> bool:
        parts = earlier.suite.part(id), self._suite.part(id)
        then, now = (
            [getattr(part, name, None) for name in ("kind", "options", "inputs", "per_target")] for part in parts
        )
        return then == now

    def of_target(self, count: Count) -> Forecast:
        use = use_of(self._target.kind, self._target.options, by_target=True)
        mean = _best(self._target_means())
        if not mean and use:
            mean = _by_length(self._prompts(), self._reply_tokens())
        return self._forecast(None, count, use, mean or _Mean(None, None, note="no earlier run says what it spends"))

    def of_judge(self, scorer: Scorer, count: Count, cases: Sequence[Scope] | None = None) -> Forecast:
        """A baseline's judge comes with a sample of its own `cases`."""
        use = use_of(scorer.evaluator.kind, scorer.options, by_target=False)
        written = 0 if use and use.embedding else _VERDICT_TOKENS
        mean = _best(self._judge_means(scorer.evaluator.id)) or _by_length(self._judge_prompts(scorer, cases), written)
        return self._forecast(scorer.evaluator.name, count, use, mean)

    def _forecast(self, judge: str | None, count: Count, use: ModelUse | None, mean: _Mean) -> Forecast:
        if not count.calls:
            return Forecast(self._target.name, judge, *count, 0, 0, 0.0, None, "")
        cost, note = mean.cost, mean.note
        if use and not (price := use.price(self._suite)):
            cost, note = None, f"{use.unpriced}; {note}"
        elif use and price and mean.read is not None and mean.written is not None:
            cost = (mean.read * price["input"] + mean.written * price.get("output", 0)) / 1e6
        read, written = (None if each is None else round(each * count.calls) for each in (mean.read, mean.written))
        total = None if cost is None else cost * count.calls
        if mean.run:
            return Forecast(self._target.name, judge, *count, read, written, total, "earlier run", note)
        return Forecast(self._target.name, judge, *count, read, written, total, "prompt length" if read else None, note)

    def _target_means(self) -> Iterator[_Mean]:
        for earlier in self._earlier:
            usage = earlier.tallies[self._target.id].usage
            sums = [usage.get(name) for name in ("input_tokens", "output_tokens", "cost")]
            read, written, cost = (each.mean if each else None for each in sums)
            if cost is not None or (read is not None and written is not None):
                yield _Mean(read, written, cost, earlier.run, of=max(each.count for each in sums if each))

    def _judge_means(self, id: str) -> Iterator[_Mean]:
        for earlier in self._earlier:
            if self._same(earlier, id) and (sums := earlier.tallies[self._target.id].judgings.get(id)):
                trials, read, written = sums
                yield _Mean(read / trials, written / trials, None, earlier.run, of=trials)

    def _reply_tokens(self) -> int:
        params = option_values(self._target.options).get("params")
        limits = map(params.get, ("max_tokens", "max_completion_tokens")) if isinstance(params, dict) else ()
        return min([_REPLY_TOKENS, *(limit for limit in limits if type(limit) is int)])

    def _prompts(self) -> Iterator[list[Json]]:
        options, history = option_values(self._target.options), self._pipeline.caller.reads.get("history")
        templates = [parse_template(options[name]) for name in ("system", "prompt") if options.get(name)]
        fixed = [as_text(options[name]) for name in ("tools", "json_schema") if options.get(name)]
        for scope in self._scopes:
            with suppress(Missing):  # that trial errs before its call
                turns = [as_text(history.read(scope))] if history else []
                yield [*fixed, *turns, *(template.content(scope) for template in templates)]

    def _judge_prompts(self, scorer: Scorer, cases: Sequence[Scope] | None) -> Iterator[list[Json]]:
        """What it would send first. An output that doesn't exist yet is stood in for by text of the assumed length."""
        mean = _best(self._target_means())
        filler = "x" * _BYTES_A_TOKEN * round(mean.written if mean and mean.written else self._reply_tokens())
        recorded = None if self._pipeline.calls_out or cases else self._pipeline.caller.reads.get("output")
        for scope in cases or self._scopes:
            with suppress(Missing):
                output = recorded.read(scope) if recorded else filler
                match next(scorer.converse(Scope(scope.columns, scope.values, output)), None):
                    case Chat(messages=messages, schema=schema):
                        yield [dumps(schema), *(message["content"] for message in messages)]
                    case Embed(texts=texts):
                        yield list(texts)


def _best(means: Iterator[_Mean]) -> _Mean | None:
    """They come newest first."""
    best = max(means, key=lambda mean: min(mean.of, _ENOUGH), default=None)
    return best and best._replace(note=f"from the usage of {counted(best.of, 'call')} in run {best.run}")


def _by_length(prompts: Iterator[list[Json]], written: int) -> _Mean:
    sizes = []
    for parts in prompts:
        if not all(isinstance(part, str) for part in parts):
            return _Mean(None, None, note="it sends files, whose tokens only a run can tell")
        sizes.append(sum(len(part.encode(errors="replace")) for part in parts))
    if not sizes:
        return _Mean(None, None, note="what it would send is known only after a run")
    replies = f" and {written:,} tokens a reply" if written else ""
    note = f"from the prompts' length, assuming {_BYTES_A_TOKEN} bytes a token{replies}"
    return _Mean(fmean(sizes) / _BYTES_A_TOKEN, written, note=note)
