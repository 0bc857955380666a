"""Parses retrieved documents from a table's cell."""

from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.typed import Value, as_text, quoted


def read_documents(value: Value) -> list[str]:
    """Parse a cell as a list of documents. It may hold nothing, one text, or a list of texts."""
    items = parse_list(value) if isinstance(value, str) else value
    if isinstance(items, dict) or (isinstance(items, list) and not all(isinstance(item, str) for item in items)):
        raise ValueError(f"{quoted(value)} is not a text or a list of texts")
    return [text for text in (items if isinstance(items, list) else [as_text(value)]) if text.strip()]
