"""Validators for target options that hold a list or a map."""

import re

from pydantic import BeforeValidator

from evaltrail.domain.text.jsontext import Json, loads


def parse_structure(value: Json) -> Json:
    """Parse text as JSON, since an option that is kept in a file arrives as text. Other values pass unchanged."""
    try:
        return loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None


def starts_as_json(value: Json) -> bool:
    """True if the value is text that starts like a JSON map or list."""
    return isinstance(value, str) and bool(re.match(r'\s*(\{\s*["}]|\[)', value))


def _integers_to_text(value: Json) -> Json:
    """Turn the integers in a list or map into text. Floats are not converted, because 1.10 would become "1.1"."""
    structure = parse_structure(value)
    if isinstance(structure, dict):
        return {key: str(item) if type(item) is int else item for key, item in structure.items()}
    if isinstance(structure, list):
        return [str(item) if type(item) is int else item for item in structure]
    return structure


ParsedStructure = BeforeValidator(parse_structure)
TextItems = BeforeValidator(_integers_to_text)
