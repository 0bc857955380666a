"""The types that describe a pass rate or a metric over a suite's runs, with the words that interfaces share."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal, TypeAlias

from evaltrail.domain.results.figures import interval, number, percent
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed

LeftOut: TypeAlias = Literal["chosen_cases", "incomplete", "older_outputs", "deleted"]
"""Why a run is no point of a trend."""
RULES_MARK, CASES_MARK = "≠", "±"
_BARS = "▁▂▃▄▅▆▇█"
_LEFT_OUT: dict[LeftOut, tuple[str, str]] = {
    "chosen_cases": ("run", " of only some cases"),
    "incomplete": ("incomplete run", ""),
    "older_outputs": ("rescoring", " of older outputs"),
    "deleted": ("deleted run", ""),
}


@dataclass(frozen=True)
class TrendPoint:
    """One target's figure in one whole run, and what changed in the test since that target's previous point."""

    run: int
    target: str
    """The target's latest name."""
    value: float | None
    """The pass rate or the metric, or None if the run lacks it. `low` and `high` bound its 95% interval."""
    low: float | None
    high: float | None
    cases: int
    """The number of cases that the value is over."""
    started: str
    name_in_run: str
    """The name that the target had in this run, which is how `Runs.compare` knows it."""
    previous: int | None = None
    """The run of this target's previous point, even if a limit leaves that point out."""
    rules_changed: bool = False
    """True if an evaluator, its code, a check, an objective or an expected value changed."""
    cases_changed: bool = False
    """True if cases were added or removed, or if their inputs or their number of iterations changed."""
    changes: tuple[str, ...] = ()
    """A phrase for each of those changes, such as `a looser threshold on close.distance`."""
    commit: str | None = None
    uncommitted: bool = False
    """True if tracked files differed from the commit."""
    message: str | None = None
    """The run's own message, or else those of the edits since the previous point, or else a new commit's subject."""
    rescores: int | None = None
    """The run whose outputs this run scored again."""
    imported: bool = False

    @property
    def side(self) -> tuple[int, str]:
        return self.run, self.name_in_run

    @property
    def mark(self) -> str:
        return RULES_MARK if self.rules_changed else CASES_MARK if self.cases_changed else ""

    @property
    def short_commit(self) -> str:
        """The start of the commit's hash, followed by `+` if files differed from that commit."""
        return self.commit[:7] + "+" * self.uncommitted if self.commit else ""

    @property
    def remark(self) -> str:
        """The message, after a note on where the run's outputs came from if it didn't make them here."""
        origin = "imported" if self.imported else f"rescores run {self.rescores}" if self.rescores else ""
        return ": ".join(filter(None, [origin, self.message]))

    @property
    def change_words(self) -> str:
        return "; ".join(self.changes)

    def as_json(self) -> Json:
        return asdict(self) | {"changes": list(self.changes)}


@dataclass(frozen=True)
class Trend:
    suite: str
    metric: str | None
    """The metric's full name, or None for the pass rate."""
    points: tuple[TrendPoint, ...]
    """The points of all targets, oldest first."""
    is_rate: bool = True
    """True if the values are shares from 0 to 1, which show as percentages."""
    metrics: tuple[str, ...] = ()
    """The names of all metrics that these runs have."""
    left_out: dict[LeftOut, list[int]] = field(default_factory=dict)
    """The numbers of the runs that are no point, by reason."""
    earlier: int = 0
    """The number of older whole runs that the limit left out."""

    @property
    def targets(self) -> list[str]:
        """The targets' names. The latest run's come first."""
        runs = {point.run: place for place, point in enumerate(self.points)}
        return list(dict.fromkeys(point.target for point in sorted(self.points, key=lambda point: -runs[point.run])))

    def of(self, target: str) -> list[TrendPoint]:
        return [point for point in self.points if point.target == target]

    def title(self, target: str) -> str:
        return f"{target}: {self.metric or 'pass rate'} in {counted(len(self.of(target)), 'whole run')}"

    def tick(self, value: float) -> str:
        """Format a value on a chart's axis, without the rounding error of computing it."""
        return f"{value:.0%}" if self.is_rate else f"{float(f'{value:.10g}'):,.10g}"

    def figure(self, value: float | None) -> str:
        return percent(value) if self.is_rate else number(value)

    def interval(self, point: TrendPoint) -> str:
        return interval(point.low, point.high, as_percent=self.is_rate)

    @property
    def left_out_sentence(self) -> str:
        """Say which runs are no point. The text is empty if all are."""
        counts = [
            counted(len(self.left_out[why]), noun) + end
            for why, (noun, end) in _LEFT_OUT.items()
            if why in self.left_out
        ]
        counts += [counted(self.earlier, "earlier run")] if self.earlier else []
        return f"Left out: {listed(counts)}." if counts else ""

    def legend(self, points: Sequence[TrendPoint] | None = None) -> str:
        """Explain the marks that these points have, or that any point has."""
        marks = {point.mark for point in points or self.points}
        words = {RULES_MARK: "the rules changed", CASES_MARK: "the cases changed"}
        return " · ".join(f"{mark} {text}" for mark, text in words.items() if mark in marks)

    def axis(self, points: Sequence[TrendPoint]) -> tuple[float, float]:
        """Return round bounds for a chart's values, which hold these points and their intervals."""
        values = [each for point in points for each in (point.value, point.low, point.high) if each is not None]
        low, high = min(values, default=0), max(values, default=1)
        if self.is_rate:
            # Both bounds are multiples of 10%, so that the middle is round too.
            bottom = min(math.floor(low * 10 + 1e-9), 9)
            return bottom / 10, max(math.ceil(high * 10 - 1e-9), bottom + 1) / 10
        spread = high - low if not math.isclose(low, high) else abs(high) or 1
        step = 10.0 ** math.floor(math.log10(spread / 2))
        bottom, top = math.floor(low / step), math.ceil(high / step)
        if math.isclose(low, high):
            bottom, top = bottom - (low != 0), top + 1
        return bottom * step, (top + (top - bottom) % 2) * step

    def as_json(self) -> Json:
        return [point.as_json() for point in self.points]


def sparkline(points: Sequence[TrendPoint]) -> str:
    """Draw pass rates as bars on a fixed scale of 0 to 100%, so that any two sparklines are comparable."""
    return "".join(_BARS[round(point.value * (len(_BARS) - 1))] for point in points if point.value is not None)
