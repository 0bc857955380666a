"""Parses text from a command line or a form into settings."""

import re
from collections.abc import Iterable
from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kinds import Kind, Parameter
from evaltrail.domain.suite.objectives import parse_objective
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted


def parameter_of(kind: type[Kind], name: str) -> Parameter:
    """Return the parameter `name` of a target or evaluator kind. An undeclared one accepts JSON or plain text."""
    return kind.parameters().get(name) or _any_parameter(name)


def _any_parameter(name: str) -> Parameter:
    return Parameter(name, "", required=False, default=None, shape="any", choices=(), template=None, takes_list=False)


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


def split_filter(text: str, columns: Iterable[str]) -> tuple[str, tuple[str, ...]]:
    """Split what was typed to filter cases into the text to search for and conditions such as `topic="late fee"`."""
    if not (names := "|".join(map(re.escape, columns))):
        return text, ()
    # A column's name in another letter case is taken for a condition too, so that the error can name the column.
    condition = re.compile(rf"""(?<!\S)(?i:{names})(?:[.\[][^\s=<>!]*)? ?(?:[=!<>]=|[=<>]) ?(?:"[^"]*"|'[^']*'|\S*)""")
    where = tuple(condition.findall(text))
    return " ".join(filter(None, map(str.strip, condition.split(text)))), where


def may_lack_quotes(text: str) -> bool:
    """True if a filter has a word after a condition's unquoted value, as in `topic=late fee`."""
    return bool(re.search(r"""=\s*[^\s"'=]\S*\s+[^\s=<>]+(?!\S)""", text))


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


def parse_margin(text: str | None) -> float | None:
    """Parse percentage points, with or without `%`. Return None, meaning the default, for empty text."""
    if not text or not text.strip():
        return None
    with suppress(ValueError):
        if 0 < (points := float(text.strip().removesuffix("%"))) < 100:
            return points
    hint = "Write it like 5 or 2.5."
    raise Refused(f"{quoted(text)} is not a number of percentage points between 0 and 100.", hint, field="margin")


def parse_price(model: str, text: str) -> dict[str, float]:
    """Parse `IN,OUT` or `IN,OUT,CACHED`."""
    with suppress(ValueError):
        if len(amounts := list(map(float, text.split(",")))) in (2, 3):
            return dict(zip(("input", "output", "cached_input"), amounts, strict=False))
    hint = f"Write it like {model}=0.15,0.60, in USD a million input and output tokens. A third is for cached input."
    raise Refused(f"The price {text!r} is not two numbers.", hint)


def parse_param(text: str) -> Json:
    """Parse the value of a request's field as JSON, or else take it as text."""
    return _any_parameter("params").parse(text)


def parse_headers(lines: Iterable[str]) -> dict[str, str]:
    """Parse HTTP headers, each written as `NAME=VALUE` or `NAME: VALUE`."""
    headers: dict[str, str] = {}
    for line in lines:
        name, *value = (piece.strip() for piece in re.split("[=:]", line, maxsplit=1))
        if not value:  # The line is not quoted, because it may be a key.
            raise Refused("A header is not NAME=VALUE.", "Write it like X-Team=support.")
        if headers.setdefault(name, value[0]) != value[0]:
            raise Refused(f"The header {name!r} is given twice.", "Give it once.")
    return headers
