"""Objectives say what a metric should be: true, false, at least or at most a threshold, or only a direction."""

import math
import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.measures import CLASS_FIGURES
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted

Metric: TypeAlias = bool | int | float
Direction: TypeAlias = Literal["maximize", "minimize"]

MAX_METRIC = 1e150
"""The limit on a metric's absolute value. Confidence intervals sum metrics' squares, and the sum must stay finite."""

# Only a class's name may hold these signs, as in `income.recall.>50K>=0.8`.
_OBJECTIVE_TEXT = re.compile(rf"([^<>=]+|[^<>=]+\.(?:{'|'.join(CLASS_FIGURES)})\..+?)(<=|>=|==?)([^<>=]+)")


@dataclass(frozen=True)
class Objective:
    equals: bool | None = None
    at_least: float | None = None
    at_most: float | None = None
    direction: Direction | None = None

    @classmethod
    def from_json(cls, stored: Json) -> "Objective":
        if isinstance(stored, bool):
            return cls(equals=stored, direction="maximize" if stored else "minimize")
        if stored in ("maximize", "minimize"):
            return cls(direction=stored)
        if isinstance(stored, dict) and stored and stored.keys() <= {"at_least", "at_most"}:
            if not all(type(bound) in (int, float) and abs(bound) < MAX_METRIC for bound in stored.values()):
                raise Refused(f"The threshold in {quoted(stored)} is not a number below 1e150.")
            low, high = stored.get("at_least"), stored.get("at_most")
            if low is None or high is None:
                return cls(at_least=low, at_most=high, direction="maximize" if high is None else "minimize")
            if low > high:
                raise Refused(f"No value is at least {low} and at most {high}.")
            return cls(at_least=low, at_most=high)
        hint = "Use true, false, maximize, minimize, {at_least: x} or {at_most: x}."
        raise Refused(f"{quoted(stored)} is not an objective.", hint)

    @property
    def decides(self) -> bool:
        """True if the objective can pass or fail a metric. A direction alone can't."""
        return self.equals is not None or self.at_least is not None or self.at_most is not None

    def met(self, value: Metric) -> bool:
        if self.equals is not None:
            return value == self.equals
        return _in_order(self.at_least, value) and _in_order(value, self.at_most)

    def format_miss(self, value: float, digits: int = 6) -> str:
        """Format a number that misses the objective, with more than `digits` digits if it would round to a pass."""
        figures = (f"{value:.{count}g}" for count in range(digits, 17))
        return next((figure for figure in figures if not self.met(float(figure))), str(value))

    def __str__(self) -> str:
        if self.equals is not None:
            return str(self.equals).lower()
        bounds = {">=": self.at_least, "<=": self.at_most}
        return ", ".join(f"{sign} {at}" for sign, at in bounds.items() if at is not None) or self.direction or ""


def _in_order(low: float | None, high: float | None) -> bool:
    # Thresholds are inclusive, so rounding must not decide: 1 - 0.9 is at least 0.1.
    if low is None or high is None or low <= high:
        return True
    return (isinstance(low, float) or isinstance(high, float)) and math.isclose(low, high, rel_tol=1e-12)


def parse_objective(text: str) -> tuple[str, Json]:
    """Parse text such as `match=false`, `distance<=2` or `score=maximize` into a metric and a stored objective."""
    if found := _OBJECTIVE_TEXT.fullmatch(text.strip()):
        metric, sign, value = found[1].strip(), found[2], found[3].strip().lower()
        if sign[0] == "=" and value in ("true", "false", "maximize", "minimize"):
            return metric, {"true": True, "false": False}.get(value, value)
        if sign[0] != "=" and re.fullmatch(r"[+-]?(\d{1,30}\.?\d*|\.\d+)(e[+-]?\d\d?)?", value, re.ASCII):
            number = int(value) if value.lstrip("+-").isdigit() else float(value)
            return metric, {"at_least" if sign == ">=" else "at_most": number}
    hint = "Write it like match=false, 'distance<=2', 'score>=4' or score=maximize."
    raise Refused(f"{quoted(text)} is not an objective.", hint, field="objectives")
