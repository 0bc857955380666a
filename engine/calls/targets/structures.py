"""Options that hold a list or a map."""

from pydantic import BeforeValidator

from evaltrail.domain.text.jsontext import Json, loads


def parse_structure(value: Json) -> Json:
    """A structure that is kept in a file arrives as its text."""
    try:
        return loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None


def _as_texts(value: Json) -> Json:
    """YAML makes a number of the 5 in `[sleep, 5]`. A fraction is left to be refused: 1.10 would become 1.1."""
    structure = parse_structure(value)
    if isinstance(structure, dict):
        return {key: str(item) if type(item) is int else item for key, item in structure.items()}
    if isinstance(structure, list):
        return [str(item) if type(item) is int else item for item in structure]
    return structure


Structure = BeforeValidator(parse_structure)
Texts = BeforeValidator(_as_texts)
