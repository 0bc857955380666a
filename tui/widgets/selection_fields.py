"""The form fields that choose which of a table's rows become cases: conditions, a sample and its seed."""

from collections.abc import Mapping
from typing import Any

from textual import events, on
from textual.containers import Vertical
from textual.widgets import Input

from evaltrail.domain.text.jsontext import Json
from evaltrail.presentation.parse_input import parse_integer
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.widgets.fields import LinesField, TextField


class ListField(LinesField):
    """A field with one item on each line. It is a single line high until it holds more."""

    def __init__(self, key: str, label: str, value: str = "", *, placeholder: str) -> None:
        super().__init__(key, label, value)
        self._area.placeholder = placeholder


def items_in(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


class SelectionFields(Guarded, Vertical):
    DEFAULT_CSS = "SelectionFields { height: auto; }"

    def __init__(self, initial: Mapping[str, Json]) -> None:
        conditions = "\n".join(initial.get("where", ()))
        where = ListField(
            "where", "Where", conditions, placeholder="all rows; or lines like status=ok, which must all hold"
        )
        size, seed = (str(initial.get(key, "")) for key in ("sample", "seed"))
        self._sample = TextField("sample", "Sample", size, placeholder="all that match; or how many to take at random")
        self._seed = TextField("seed", "Seed", seed, placeholder="0; another number draws another sample")
        super().__init__(where, self._sample, self._seed)

    @on(events.Mount)
    @on(Input.Changed)
    def _update_visibility(self) -> None:
        self._seed.display = bool(self._sample.value.strip())


def selection_settings(values: Mapping[str, Any]) -> dict[str, Json]:
    """Return the `where`, `sample` and `seed` of a source or an import, from a form's values."""
    settings: dict[str, Json] = {"where": items_in(values["where"])}
    for key in ("sample", "seed") if values["sample"].strip() else ():
        if text := values[key].strip():
            settings[key] = parse_integer(text, "Give a whole number.", field=key)
    return settings
