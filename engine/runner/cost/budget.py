"""`--max-cost`: stops a run when its targets, judges and simulated users together have spent the limit."""

from collections.abc import Iterable, Mapping
from shlex import quote

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.base import Event
from evaltrail.domain.events.runs import TrialCrossScored, TrialExecuted, TrialJudged
from evaltrail.domain.results.figures import dollars
from evaltrail.domain.results.summary import TargetSummary
from evaltrail.domain.scoring.defaults import records_spans
from evaltrail.domain.suite.model import Suite, Target
from evaltrail.domain.suite.objectives import Objective
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.model_uses import ModelUse, target_uses
from evaltrail.engine.calls.targets.registry import stored_target_kind
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.runner.pipeline.stop_signal import StopSignal


def check_priced(suite: Suite, targets: Iterable[Target], *, pinned: bool = False, rescoring: bool = False) -> None:
    """Refuse `--max-cost` if a model that the run calls has no price. `pinned` is true if the run has already begun."""
    for target in targets:
        for use in target_uses(suite, target):
            if not (rescoring and use.by_target):
                require_price(suite, use, pinned=pinned)


def require_price(suite: Suite, use: ModelUse, *, pinned: bool = False) -> None:
    if use.price(suite) is None:
        hint = "A run keeps the prices that it began with." if pinned else _how_to_price(suite, use)
        tui_hint = f"Set it in Setup, among the prices of the connection {use.connection!r}."
        raise Refused(
            f"The cost can't be limited: {use.no_price_reason}.",
            hint,
            field="max_cost",
            tui_hint=tui_hint if use.connection and not pinned else None,
        )


def _how_to_price(suite: Suite, use: ModelUse) -> str:
    if not use.connection:
        return "Give it a connection that has its price, or run without a limit."
    command = f"evaltrail connection edit {quote(suite.name)} {quote(use.connection)} --price {quote(use.model)}=IN,OUT"
    return f"`{command}` sets it, in US dollars a million tokens."


def _recorded(suite: Suite) -> list[Target]:
    """Return the targets that call nothing. The cost in their spans was paid when those were made, not by a run."""
    return [target for target in suite.targets if not stored_target_kind(target.kind).calls_out]


def _known_cost(targets: Iterable[TargetSummary], suite: Suite) -> float:
    free = {target.name for target in _recorded(suite)}
    paid = (each for it in targets for each in it.spendings if not (it.name in free and each is it.usage))
    return sum(each.known_cost for each in paid)


def check_left(run: int, targets: Iterable[TargetSummary], suite: Suite, limit: float) -> None:
    if limit_reached(spent := _known_cost(targets, suite), limit):
        raise Refused(
            f"Run {run} has spent {dollars(spent)}, and its limit is {dollars(limit)}.",
            "Give a higher one with --max-cost: what was spent counts.",
            field="max_cost",
            tui_hint="Give a higher one: what was spent counts.",
        )


def limit_reached(spent: float, limit: float) -> bool:
    return Objective(at_least=limit).met(spent)


def _about_spans(event: TrialExecuted) -> str:
    """Say why a call's spans give no cost. The trace's own reason may quote a case, so it stays with the trial."""
    if "cost" not in (gaps := (event.exchange or {}).get("gaps", {})):
        return ""
    if "spans" in gaps and not (event.usage or {}).get("input_tokens"):
        return "Its spans are missing or unfinished. "
    return "A model in its spans has no price or no tokens. " if event.usage else "No span records a model's call. "


class Budget:
    """Adds up a run's costs and stops the run at its limit. Calls already in flight can still overshoot the limit."""

    def __init__(self, limit: float, run: RunView, suite: Suite, stop: StopSignal) -> None:
        self._limit, self._spent, self._run, self._stop = limit, _known_cost(run.targets, suite), run.run, stop
        self._names = suite.names()
        summaries = {target.name: target for target in run.targets}
        ours = [target for target in suite.targets if target.name in summaries]
        self._billed = {
            target.id
            for target in ours
            if stored_target_kind(target.kind).calls_model or records_spans(target) or summaries[target.name].usage
        }
        self._recorded = {target.id for target in _recorded(suite)}
        # A target that never reports a cost is left out of the limit, unless the limit would then cover nothing.
        if not any(target_uses(suite, target) for target in ours):
            self._billed = {target.id for target in ours}

    def count(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, TrialExecuted) and not (event.origin or event.target in self._recorded):
                if event.usage:
                    self._billed.add(event.target)
                if event.usage or (event.latency is not None and event.target in self._billed):
                    self._add(event.usage or {}, repr(self._names[event.target]), _about_spans(event))
                if event.user_usage:
                    self._add(event.user_usage, f"the simulated user of {self._names[event.target]!r}")
            elif isinstance(event, TrialJudged | TrialCrossScored) and event.usage:
                name = self._names.get(event.evaluator)
                self._add(event.usage, repr(name) if name else "a judge of the baseline")

    def _add(self, usage: Mapping[str, Json], who: str, why: str = "") -> None:
        if (cost := usage.get("cost")) is None:
            self._stop.request(
                f"A reply to {who} states no usage that can be priced, so the limit of "
                f"{dollars(self._limit)} can't be kept. {why}"
                f"`evaltrail run resume {self._run} --max-cost none` goes on without one."
            )
            return
        self._spent += cost
        if limit_reached(self._spent, self._limit):
            self._stop.request(f"It reached its limit of {dollars(self._limit)}, which a resume can raise.")
