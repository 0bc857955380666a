"""Parses and formats column mappings, which say what a source puts in a column, such as `row.title` or `= 50`."""

import json
from collections.abc import Collection, Mapping

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, loads, same
from evaltrail.domain.values.typed import quoted
from evaltrail.tui.setup.picker import PickerItem

MAPPING_HELP = "row is the object, row.FIELD a field or path; LINK and LINK.FIELD likewise; = 50 is a constant."


def parse_mapping(text: str, links: Collection[str]) -> dict[str, Json]:
    """Parse text that says what a source puts in a column: `row.FIELD`, `LINK.FIELD`, `= VALUE` or a JSON object."""
    text = text.strip()
    if text.startswith("="):
        return {"value": _json_or_text(text[1:].strip())}
    if isinstance(written := _json_or_text(text), dict):
        return written
    if owners := [name for name in links if f"{text}.".startswith(f"{name}.")]:
        link = max(owners, key=len)
        return {"link": link} | ({"field": field} if (field := text[len(link) + 1 :]) else {})
    if text == "row" or text.startswith("row."):
        return {"field": field} if (field := text[4:]) else {"object": True}
    raise Refused(f"{quoted(text)} begins with neither row, a link's name nor =.", "Ctrl+O lists the choices.")


def format_mapping(mapping: Mapping[str, Json], links: Collection[str]) -> str:
    text = ".".join(filter(None, [mapping.get("link", "row"), mapping.get("field")]))
    if "value" in mapping:
        text = f"= {json.dumps(mapping['value'], ensure_ascii=False)}"
    try:
        round_trips = same(parse_mapping(text, links), dict(mapping))
    except Refused:
        round_trips = False
    return text if round_trips else json.dumps(mapping, ensure_ascii=False)


def mapping_items(fields: Mapping[str | None, Collection[str]]) -> list[PickerItem[str]]:
    """List what a source can put in a column. `fields` maps a linked table (None for the source) to its field names."""
    links = [name for name in fields if name]
    items = []
    for link, names in fields.items():
        whole: dict[str, Json] = {"link": link} if link else {"object": True}
        mappings = [("what the row links to" if link else "the object itself", whole)]
        mappings += [("a field", ({"link": link} if link else {}) | {"field": name}) for name in names]
        items += [PickerItem(text := format_mapping(mapping, links), note, text) for note, mapping in mappings]
    return [*items, PickerItem("= …", "the same for every row", "= ")]


def _json_or_text(text: str) -> Json:
    try:
        return loads(text)
    except ValueError:
        return text
