"""From what is typed, on a command line or in a form, to a part's settings."""

from collections.abc import Iterable
from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kinds import Kind, Parameter
from evaltrail.domain.suite.objectives import parse_objective
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted


def parameter_of(kind: type[Kind], name: str) -> Parameter:
    """What a user's own function takes besides its kind's fields is JSON where it is JSON, and otherwise text."""
    return kind.parameters().get(name) or Parameter(name, "", False, None, "any", (), None, False)


def parse_objectives(texts: Iterable[str] | None) -> dict[str, Json]:
    """A lower and an upper bound for one metric make a range."""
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
    """US dollars, with or without their sign. Nothing, or `none`, is no limit."""
    if text.strip().lower() in ("", "none"):
        return None
    with suppress(ValueError):
        if 0 < (amount := float(text.strip().strip("$"))) <= 1e12:
            return amount
    raise Refused(
        f"{quoted(text)} is not an amount of US dollars above 0.", "Write it like 5 or 0.50.", field="max_cost"
    )


def parse_price(model: str, text: str) -> dict[str, float]:
    try:
        return dict(zip(("input", "output"), map(float, text.split(",")), strict=True))
    except ValueError:
        hint = f"Write it like {model}=0.15,0.60, in USD a million input and output tokens."
        raise Refused(f"The price {text!r} is not two numbers.", hint) from None
