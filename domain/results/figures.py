"""Formats numbers, times, costs and outcomes for the TUI, the CLI and the exports."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import as_text

if TYPE_CHECKING:
    from evaltrail.domain.results.spending import Spending
    from evaltrail.domain.results.summary import MetricSummary, TargetSummary
    from evaltrail.domain.stats.latencies import Latency

DASH = "–"
SYMBOLS: dict[str, str] = {"passed": "✓", "failed": "✗", "error": "!", "unscored": "·", "pending": "…"}
ATTEMPT_HEADINGS = ("k", "All pass (pass^k)", "95% interval", "Any passes (pass@k)", "95% interval")
"""The headings of the columns of `attempt_figures`."""
_EVERY_K = 8


def percent(rate: float | None) -> str:
    """Format a rate as a percentage. Only exactly 0 shows as 0%, and only exactly 1 as 100%."""
    if rate is None:
        return DASH
    if rate in (0, 1):
        return f"{rate:.0%}"
    if 0 < rate < 1:
        rate = min(max(rate, 0.001), 0.999)
    return f"{rate:.1%}"


def number(x: float | None) -> str:
    """Format a number for display, with fewer decimals the larger it is, and none if it is whole."""
    if x is None:
        return DASH
    size = abs(x)
    if not math.isfinite(x) or size >= 1e15 or 0 < size < 0.001:
        return f"{x:.3g}"
    if x == int(x):
        return f"{int(x):,}"
    return f"{x:,.{3 if size < 10 else 2 if size < 100 else 1}f}"


def rounded(x: float) -> float:
    """Return the value that `number` shows for `x`."""
    return float(number(x).replace(",", ""))


def interval(low: float | None, high: float | None, as_percent: bool = False) -> str:
    if low is None or high is None:
        return DASH
    write = percent if as_percent else number
    return f"{write(low)} to {write(high)}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return DASH
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def metric_figures(metric: MetricSummary) -> dict[str, str]:
    return {
        "mean": percent(metric.mean) if metric.boolean else number(metric.mean),
        "95% interval": interval(metric.low, metric.high, as_percent=metric.boolean),
        "objective": metric.objective or DASH,
        "scored": f"{metric.scored:,}",
        "erred": f"{metric.errors:,}",
        "skipped": f"{metric.skipped:,}",
    }


def attempt_figures(target: TargetSummary) -> list[dict[str, str]]:
    """Return table rows of pass^k and pass@k, or none if a case has only one attempt. Many k are thinned to a few."""
    if (most := len(target.pass_hat_k)) < 2:
        return []
    steps = range(1, most) if most <= _EVERY_K else (1, 2, 3, 5, 10, 100, 1000)
    return [
        {
            "k": f"{k:,}",
            "pass^k": percent(target.pass_hat_k[k - 1]),
            "pass^k interval": interval(*target.pass_hat_k_intervals[k - 1], as_percent=True),
            "pass@k": percent(target.pass_at_k[k - 1]),
            "pass@k interval": interval(*target.pass_at_k_intervals[k - 1], as_percent=True),
        }
        for k in sorted({*steps, *target.gated_k, most})
        if k <= most
    ]


def attempts_note(target: TargetSummary, iterations: int) -> str:
    """Say why pass^k and pass@k stop short of a complete run's iterations. The text is empty if they don't."""
    if not 0 < (most := len(target.pass_hat_k)) < iterations:
        return ""
    return f"pass^k and pass@k stop at k = {most:,}, because a case's other iterations were unscored."


def case_counts(target: TargetSummary) -> dict[str, str]:
    """Return a text such as `3 passed` for each outcome that at least one case has."""
    counts = {"passed": target.passed, "failed": target.failed, "error": target.errors, "unscored": target.unscored}
    return {name: f"{count:,} {'erred' if name == 'error' else name}" for name, count in counts.items() if count}


def cases_in_words(target: TargetSummary) -> str:
    """Return a text such as `4 cases: 3 passed, 1 failed`."""
    return ": ".join(filter(None, [counted(target.cases, "case"), ", ".join(case_counts(target).values())]))


def dollars(cost: float) -> str:
    """Format a cost to the cent, or to three significant digits if it is under a dollar."""
    decimals = 2 - math.floor(math.log10(cost)) if 0 < cost < 1 else 2
    whole, _, fraction = f"{cost:,.{decimals}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def spent(spending: Spending) -> str:
    sides = {"in": spending.input_tokens, "out": spending.output_tokens}
    tokens = [f"{counted(count, 'token')} {side}" for side, count in sides.items() if count is not None]
    if tokens and spending.uncounted:
        tokens = [f"at least {side}" for side in tokens]
    cost = "cost unknown" if spending.cost is None else dollars(spending.cost)
    if spending.cost_at_least is not None:
        rest = dollars(spending.cost_at_least)
        cost += f" for {spending.unpriced:,} of {spending.replies:,} replies, {rest} for the rest"
    return ", ".join([*(tokens or ["tokens unknown"]), cost])


def percentiles(latency: Latency) -> str:
    times = {"p50": latency.p50, "p95": latency.p95, "p99": latency.p99}
    return ", ".join(f"{name} {duration(time) if time >= 0.001 else '<1 ms'}" for name, time in times.items())


def spending_of(target: TargetSummary) -> dict[str, str]:
    """Return lines of text on a target's latency, tokens, costs and reused results, keyed by their headings."""
    both = {"target": target.usage, "judges": target.judge_usage}
    time = {"latency": percentiles(target.latency)} if target.latency else {}
    score = "judge's score" if target.reused_scores == 1 else "judges' score"
    counts = {"output": target.reused, score: target.reused_scores}
    taken = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    reused = {"reused": f"{taken}, at no cost"} if taken else {}
    user = [spent(target.user_usage)] if target.user_usage else []
    if target.user_errors:
        user.append(
            f"the simulated user failed in {counted(target.user_errors, 'case')}, which isn't the target's error"
        )
    usages = {who: spent(spending) for who, spending in both.items() if spending}
    return time | usages | ({"user": "; ".join(user)} if user else {}) | reused


def total_cost(targets: Sequence[TargetSummary], limit: float | None = None) -> str:
    """Format the total cost of targets, judges and simulated users. It is empty without usage or a limit."""
    usages = [each for target in targets for each in target.spendings]
    if not usages and limit is None:
        return ""
    known = sum(each.known_cost for each in usages)
    cost = dollars(known) if is_cost_known(targets) else f"at least {dollars(known)}" if known else "unknown"
    return cost if limit is None else f"{cost} (limit {dollars(limit)})"


def is_cost_known(targets: Sequence[TargetSummary]) -> bool:
    """True if every call reported its usage, and every reply has a price."""
    unreported = any(each.latency and each.latency.calls > each.reused and not each.usage for each in targets)
    return not unreported and all(each.cost is not None for target in targets for each in target.spendings)


def left_out_in_words(left_out: Mapping[str, int]) -> str:
    """Describe the cases that a rescoring omitted, as in `2 cases with changed inputs`, from their counts by reason."""
    causes = {"changed": "with changed inputs", "removed": "no longer in the suite", "erased": "with erased results"}
    return ", ".join(f"{counted(count, 'case')} {causes.get(cause, 'not run')}" for cause, count in left_out.items())


def measured(value: float) -> str:
    return as_text(value) if isinstance(value, bool) else number(value)
