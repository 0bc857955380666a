"""Parses text from a command line or a form into settings."""

from collections.abc import Iterable
from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kinds import Kind, Parameter
from evaltrail.domain.suite.objectives import parse_objective
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted


def parameter_of(kind: type[Kind], name: str) -> Parameter:
    """Return the parameter `name` of a target or evaluator kind. An undeclared one accepts JSON or plain text."""
    extra = Parameter(name, "", required=False, default=None, shape="any", choices=(), template=None, takes_list=False)
    return kind.parameters().get(name) or extra


def parse_objectives(texts: Iterable[str] | None) -> dict[str, Json]:
    """Parse texts such as `score>=3` into objectives by metric. A metric's lower and upper bound make one range."""
    objectives: dict[str, Json] = {}
    for metric, objective in map(parse_objective, texts or ()):
        earlier = objectives.get(metric, objective)
        if isinstance(earlier, dict) and isinstance(objective, dict) and earlier.keys() != objective.keys():
            objective = earlier | objective
        elif earlier != objective:
            raise Refused(f"The metric {metric!r} is given two objectives.", "Give it one, or a >= and a <=.")
        objectives[metric] = objective
    return objectives


def parse_integer(text: str, hint: str | None = None, *, field: str | None = None) -> int:
    try:
        return int(text)
    except ValueError:
        raise Refused(f"{quoted(text)} is not a whole number.", hint, field=field) from None


def parse_cost_limit(text: str) -> float | None:
    """Parse US dollars, with or without `$`. Return None, meaning no limit, for empty text or `none`."""
    if text.strip().lower() in ("", "none"):
        return None
    with suppress(ValueError):
        if 0 < (amount := float(text.strip().strip("$"))) <= 1e12:
            return amount
    hint = "Write it like 5 or 0.50."
    raise Refused(f"{quoted(text)} is not an amount of US dollars above 0.", hint, field="max_cost")


def parse_price(model: str, text: str) -> dict[str, float]:
    try:
        return dict(zip(("input", "output"), map(float, text.split(",")), strict=True))
    except ValueError:
        hint = f"Write it like {model}=0.15,0.60, in USD a million input and output tokens."
        raise Refused(f"The price {text!r} is not two numbers.", hint) from None
