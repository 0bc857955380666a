"""Estimates the tokens and cost of a target and its judges, from earlier runs or else from the prompts' length."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.results.tally import Tally
from evaltrail.domain.scoring.kinds import option_values
from evaltrail.domain.scoring.requests import Chat, Embed
from evaltrail.domain.scoring.scorer import Scorer
from evaltrail.domain.suite.checks import group_of
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Case, Evaluator, Part, Suite
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.suite.prompt_options import CODE_OPTIONS
from evaltrail.domain.suite.request_params import TOKEN_LIMITS, params_in, request_params
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import as_text
from evaltrail.engine.calls.model_uses import ModelUse, model_use, user_model_use
from evaltrail.engine.runner.cost.conversation_calls import ConversationCalls
from evaltrail.engine.runner.cost.estimate import Forecast
from evaltrail.engine.runner.cost.sample_prompts import SamplePrompts
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline

_BYTES_A_TOKEN = 4
_REPLY_TOKENS = 300
_VERDICT_TOKENS = 100
_SETTINGS = "kind", "options", "inputs", "per_target", "conversation"
_ENOUGH_CALLS = 20
"""Cost is estimated from the newest run with at least this many calls, or else from the run with the most calls."""


class EarlierRun(NamedTuple):
    run: int
    suite: Suite
    tallies: dict[str, Tally]


class Count(NamedTuple):
    calls: int
    reused: int


class _Mean(NamedTuple):
    """The mean input tokens, output tokens and cost of one call, with the run and the number of calls behind them."""

    read: float | None
    written: float | None
    cost: float | None = None
    run: int | None = None
    note: str = ""
    calls: int = 0


class Forecaster:
    def __init__(
        self, suite: Suite, pipeline: TargetPipeline, sample: Sequence[Case], earlier: Sequence[EarlierRun]
    ) -> None:
        self._suite, self._pipeline, self._target = suite, pipeline, pipeline.target
        self._scopes = [Scope(suite.columns_by_id(), case.values) for case in sample]
        # A changed prompt or model takes other tokens, so only runs with today's settings are a guide.
        id = self._target.id
        self._earlier = [each for each in earlier if id in each.tallies and self._same_settings(each, id)]

    def _same_settings(self, earlier: EarlierRun, id: str) -> bool:
        then, now = earlier.suite.part(id), self._suite.part(id)
        unchanged = all(getattr(then, name, None) == getattr(now, name, None) for name in _SETTINGS)
        return unchanged and _params(earlier.suite, then) == _params(self._suite, now)

    def of_target(self, count: Count) -> Forecast:
        use = model_use(self._target.kind, self._target.options, by_target=True)
        mean = _best(self._target_means())
        if (steps := self._pipeline.caller.max_steps) > 1 and count.calls:
            # An earlier run's usage is that of whole trials. A prompt's length says nothing of the later steps.
            mean = mean or _Mean(None, None, note="only a run can tell how many steps it takes")
            return replace(self._forecast(None, count, use, mean), max_calls=count.calls * steps)
        if not mean and use and any(map(self._target.options.get, CODE_OPTIONS)):
            mean = _Mean(None, None, note="your code makes its prompt, whose tokens only a run can tell")
        if not mean and use:
            mean = _by_length(self._prompts(), self._reply_tokens())
        return self._forecast(None, count, use, mean or _Mean(None, None, note="no earlier run says what it spends"))

    def of_conversations(self, count: Count, calls: ConversationCalls) -> Iterator[Forecast]:
        """Estimate the target's turns, and then its simulated user's calls. `count` is of whole conversations."""
        # Each turn sends the replies before it, so a prompt's length says little.
        unknown = _Mean(None, None, note="only a run can tell what a conversation spends")

        def forecast(use: ModelUse | None, means: Iterator[_Mean], least: int, most: int) -> Forecast:
            whole = self._forecast(None, count, use, _best(means, "conversation") or unknown)
            return replace(whole, calls=least, max_calls=most if most > least else None)

        use = model_use(self._target.kind, self._target.options, by_target=True)
        most = calls.most_turns * self._pipeline.caller.max_steps
        yield forecast(use, self._target_means(), calls.least_turns, most)
        if use := user_model_use(self._target):
            user = forecast(use, self._user_means(), calls.least_user_calls, calls.most_user_calls)
            yield replace(user, simulated_user=True, reused=0)

    def of_judge(self, scorer: Scorer, count: Count, cases: Sequence[Scope] | None = None) -> Forecast:
        """Estimate one judge's tokens and cost. For a baseline's judge, `cases` is a sample of the baseline's cases."""
        use = model_use(scorer.evaluator.kind, scorer.options, by_target=False)
        written = 0 if use and use.embedding else _VERDICT_TOKENS
        id = group_of(scorer.evaluator.id)
        mean = _best(self._judge_means(id)) or _by_length(self._judge_prompts(scorer, cases), written)
        name = scorer.evaluator.name.removesuffix(scorer.evaluator.id.removeprefix(id))
        return self._forecast(name, count, use, mean)

    def _forecast(self, judge: str | None, count: Count, use: ModelUse | None, mean: _Mean) -> Forecast:
        forecast = partial(Forecast, self._target.name, judge, count.calls, count.reused)
        if not count.calls:
            return forecast(input_tokens=0, output_tokens=0, cost=0.0, basis=None, note="")
        cost, note = mean.cost, mean.note
        if use and not (price := use.price(self._suite)):
            cost, note = None, f"{use.no_price_reason}; {note}"
        elif use and price and mean.read is not None and mean.written is not None:
            cost = (mean.read * price["input"] + mean.written * price.get("output", 0)) / 1e6
        read, written = (None if each is None else round(each * count.calls) for each in (mean.read, mean.written))
        return forecast(
            input_tokens=read,
            output_tokens=written,
            cost=None if cost is None else cost * count.calls,
            basis="earlier run" if mean.run else "prompt length" if read else None,
            note=note,
        )

    def _target_means(self) -> Iterator[_Mean]:
        for earlier in self._earlier:
            usage = earlier.tallies[self._target.id].usage
            sums = [usage.get(name) for name in ("input_tokens", "output_tokens", "cost")]
            read, written, cost = (each.mean if each else None for each in sums)
            if cost is not None or (read is not None and written is not None):
                yield _Mean(read, written, cost, earlier.run, calls=max(each.count for each in sums if each))

    def _user_means(self) -> Iterator[_Mean]:
        for earlier in self._earlier:
            tally = earlier.tallies[self._target.id]
            usage, trials = tally.spent("user_usage"), tally.executed - tally.reused
            if usage and trials > 0 and usage.input_tokens is not None and usage.output_tokens is not None:
                yield _Mean(usage.input_tokens / trials, usage.output_tokens / trials, None, earlier.run, calls=trials)

    def _judge_means(self, id: str) -> Iterator[_Mean]:
        for earlier in self._earlier:
            if self._same_settings(earlier, id) and (sums := earlier.tallies[self._target.id].judgings.get(id)):
                trials, read, written = sums
                yield _Mean(read / trials, written / trials, None, earlier.run, calls=trials)

    def _reply_tokens(self) -> int:
        limits = map(_params(self._suite, self._target).get, TOKEN_LIMITS)
        return min([_REPLY_TOKENS, *(limit for limit in limits if type(limit) is int)])

    def _prompts(self) -> Iterator[list[Json]]:
        options, history = option_values(self._target.options), self._pipeline.caller.reads.get("history")
        templates = SamplePrompts(self._target, self._suite.columns)
        fixed = [as_text(options[name]) for name in ("tools", "json_schema") if options.get(name)]
        for scope in self._scopes:
            with suppress(Missing, Refused):  # Such a trial fails before its call.
                turns = [as_text(history.read(scope))] if history else []
                yield [*fixed, *turns, *templates.contents(scope)]

    def _judge_prompts(self, scorer: Scorer, cases: Sequence[Scope] | None) -> Iterator[list[Json]]:
        """Yield the judge's first request for each case. Filler text stands in for an output that doesn't exist yet."""
        mean = _best(self._target_means())
        filler = "x" * _BYTES_A_TOKEN * round(mean.written if mean and mean.written else self._reply_tokens())
        recorded = None if self._pipeline.calls_out or cases else self._pipeline.caller.reads.get("output")
        if scorer.transforms_by_code:  # A forecast calls no code, so it takes the output as it is.
            scorer = Scorer(replace(scorer.evaluator, transform=None), self._pipeline.target.id)
        for scope in cases or self._scopes:
            with suppress(Missing):
                output = recorded.read(scope) if recorded else filler
                match next(scorer.converse(Scope(scope.columns, scope.values, output)), None):
                    case Chat(messages=messages, schema=schema):
                        yield [dumps(schema), *(message["content"] for message in messages)]
                    case Embed(texts=texts):
                        yield list(texts)


def judge_key(judge: Evaluator) -> str:
    """Return the key under which a judge's calls are counted. The checks of one group may ask different models."""
    return dumps([group_of(judge.id), judge.options.get("connection"), judge.options.get("model")])


def _params(suite: Suite, part: Part | None) -> dict[str, Json]:
    """Return the fields that a target or judge adds to its requests, with its connection's defaults."""
    options = option_values(getattr(part, "options", {}))
    defaults = next((each.params for each in suite.connections if each.name == options.get("connection")), {})
    return request_params(defaults, params_in(options))


def _best(means: Iterator[_Mean], noun: str = "call") -> _Mean | None:
    """Pick the usage of the newest run with enough calls, or else of the run with the most. `means` is newest first."""
    best = max(means, key=lambda mean: min(mean.calls, _ENOUGH_CALLS), default=None)
    return best and best._replace(note=f"from the usage of {counted(best.calls, noun)} in run {best.run}")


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
