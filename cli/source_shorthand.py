"""Parses and formats the one-line values of `source --column` and `source --link`."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from evaltrail.cli.options import parse_pairs
from evaltrail.domain.errors import Refused, within
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.column_types import convert
from evaltrail.domain.values.typed import as_text, quoted
from evaltrail.engine import FeedSpec


def _parse_column_mapping(text: str, links: Collection[str]) -> FeedSpec:
    way, _, rest = text.partition(":")
    match way.strip(), rest.strip():
        case "object", "":
            return FeedSpec(object=True)
        case "field", field if field:
            return FeedSpec(field=field)
        case "link", name if name:
            # A link's name may hold dots, and so may a field's.
            fitting = [link for link in links if f"{name}.".startswith(f"{link}.")]
            link = max(fitting, key=len, default=name.partition(".")[0])
            return FeedSpec(link=link, field=name[len(link) + 1 :] or None)
        case "value", value if value:
            return FeedSpec.parse({"value": _constant(value)})
        case path, "" if ":" not in text and re.search(r"[.\[]", path):
            return FeedSpec(field=path)
    hint = "Write object, field:NAME, field:PATH, link:NAME, link:NAME.FIELD or value:VALUE."
    raise Refused(f"{quoted(text)} doesn't say what fills the column.", hint)


def parse_column_mappings(given: Iterable[str] | None, links: Collection[str] = ()) -> dict[str, FeedSpec]:
    """Parse the values of `--column` into each column's mapping."""
    feeds = {}
    for column, text in parse_pairs(given, "--column", "COLUMN=FEED").items():
        with within(f"--column {column}"):
            feeds[column] = _parse_column_mapping(text, links)
    return feeds


def format_column_mapping(feed: FeedSpec) -> str:
    if feed.link:
        return f"link:{feed.link}" + (f".{feed.field}" if feed.field else "")
    return "object" if feed.object else f"field:{feed.field}" if feed.field else f"value:{as_text(feed.value)}"


def parse_link_setting(setting: str, text: str) -> Json:
    """Parse the VALUE of `--link NAME.SETTING=VALUE` into the type that `setting` takes."""
    if setting == "on":
        pairs = (pair.partition("=") for pair in text.split(",") if pair.strip())
        return {ours.strip(): (theirs or ours).strip() for ours, _, theirs in pairs}
    if setting == "many":
        return bool(convert(text, "boolean"))
    return convert(text, "integer") if setting == "header" else text or None


def _constant(text: str) -> Json:
    """Parse a column's constant value as JSON, but keep it as text if parsing would alter it, as with 1.10."""
    with suppress(ValueError):
        if isinstance(value := loads(text), str | list | dict) or as_text(value) == text:
            return value
    return text
