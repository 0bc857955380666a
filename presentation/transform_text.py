"""A transform's steps as users type them, one on each line, such as `text` or `javascript=output.trim()`."""

import json
import re
from collections.abc import Iterable

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.typed import quoted

STEP_FORMS = "text, javascript=CODE, python=CODE, function=FILE:NAME, or a step as JSON"
_PAIR = re.compile(r"(javascript|python|function)\s*[=:]\s*(.*)", re.DOTALL)


def parse_transform(steps: Iterable[str]) -> Json:
    """Return the `transform` setting that has these steps, or None if there are none."""
    parsed = [_parse_step(step.strip()) for step in steps if step.strip()]
    return parsed[0] if len(parsed) == 1 else parsed or None


def _parse_step(text: str) -> Json:
    if found := _PAIR.fullmatch(text):
        return {found[1]: found[2]}
    try:
        return text if text == "text" else loads(text)
    except ValueError:
        message = f"{quoted(text)} is not a step of a transform."
        raise Refused(message, f"Write {STEP_FORMS}.", field="transform") from None


def transform_lines(transform: Json) -> list[str]:
    """Return each step as one line that `parse_transform` reads back."""
    return [_step_line(step) for step in (transform if isinstance(transform, list) else filter(None, [transform]))]


def _step_line(step: Json) -> str:
    if isinstance(step, dict) and len(step) == 1:
        [(key, value)] = step.items()
        if isinstance(value, str) and value.isprintable() and value == value.strip():
            return f"{key}={value}"
    return "text" if step == "text" else json.dumps(step, ensure_ascii=False)
