"""The form field for one setting, which may be a literal value, a path such as `case.question`, or a file."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from textual import events
from textual.containers import Horizontal
from textual.widgets import Input, Static, TextArea

from evaltrail.domain.errors import within
from evaltrail.domain.scoring.kinds import Sample, is_file
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text
from evaltrail.presentation.literal import editable, one_line
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.setup.picker import PickerItem
from evaltrail.tui.widgets.fields import Field

Mode: TypeAlias = Literal["value", "path", "file"]
Pick: TypeAlias = tuple[Mode, str | None]

NEW_CONNECTION: Pick = ("value", "")
"""The choice in a connection field's picker that opens the form for a new connection."""
_PATH = re.compile(r"(case|output|trace)\.")


class SettingValue(NamedTuple):
    mode: Mode
    value: Json

    @classmethod
    def lookup(cls, name: str, options: Mapping[str, Json], inputs: Mapping[str, str]) -> "SettingValue | None":
        if name in inputs:
            return cls("path", inputs[name])
        return cls("file" if is_file(options[name]) else "value", options[name]) if name in options else None

    @classmethod
    def optional(cls, value: Json, mode: Mode = "value") -> "SettingValue | None":
        return None if value is None else cls(mode, value)


@dataclass(frozen=True)
class SettingInput:
    """A snapshot of a `Setting` field, which can be parsed off the UI thread."""

    key_path: tuple[str, ...]
    mode: Mode
    text: str
    parse: Callable[[str], Json]
    untouched: SettingValue | None
    """The field's initial value, if the user has not edited the field."""

    def read(self) -> SettingValue | None:
        """Return the field's parsed value, or None if it is empty. An unedited field returns its initial value."""
        if self.untouched or not self.text.strip():
            return self.untouched
        if self.mode == "value":
            with within(field=".".join(self.key_path)):
                return SettingValue("value", self.parse(self.text))
        return SettingValue(self.mode, self.text.strip() if self.mode == "path" else {"$file": self.text.strip()})

    def value(self) -> Json:
        return setting.value if (setting := self.read()) else None


class Setting(Guarded, Field):
    """A form field for the setting at `key_path`, such as ("options", "model"). Unedited, it keeps its old value."""

    def __init__(
        self,
        key_path: tuple[str, ...],
        label: str,
        initial: SettingValue | None,
        about: str,
        *,
        modes: Sequence[Mode] = ("value",),
        parse: Callable[[str], Json] = str.strip,
        format: Callable[[Json], str] = as_text,
        default: str = "",
        choices: Sequence[str] = (),
        roots: Sequence[str] = (),
        lines: bool = False,
        samples: Sequence[Sample] = (),
        placeholders: Sequence[str] = (),
        names_connection: bool = False,
    ) -> None:
        self.key_path, self.about, self.roots = key_path, about, roots
        self.choices, self.names_connection = choices, names_connection
        self._initial, self._parse = initial, parse
        self._samples, self._placeholders = samples, placeholders
        self.mode: Mode = initial.mode if initial else modes[0]
        self._modes = list(dict.fromkeys([*modes, self.mode]))
        self._mode_chosen = initial is not None
        self.placeholder_for: Callable[[str], str] = lambda path: f"{{{path}}}"
        """Writes a path as a placeholder of the field's template."""
        text = "" if initial is None else initial.value["$file"] if initial.mode == "file" else format(initial.value)
        self._shown = editable(text)
        self._box: Input | TextArea
        if lines or "\n" in text or "\t" in text:
            self._box = TextArea(self._shown, compact=True, highlight_cursor_line=False, placeholder=one_line(default))
        else:
            self._box = Input(self._shown, one_line(default), compact=True, select_on_focus=False)
        self._tag = Static(classes="tag")
        super().__init__(".".join(key_path), label, Horizontal(self._box, self._tag, classes="box"))
        self._set_mode(self.mode)

    @property
    def text(self) -> str:
        return self._box.value if isinstance(self._box, Input) else self._box.text

    @property
    def has_lines(self) -> bool:
        return isinstance(self._box, TextArea)

    @property
    def touched(self) -> bool:
        return self.text != self._shown or (self._initial is not None and self.mode != self._initial.mode)

    @property
    def value(self) -> SettingInput:
        return SettingInput(self.key_path, self.mode, self.text, self._parse, None if self.touched else self._initial)

    @property
    def has_picker(self) -> bool:
        return bool(self.roots or self.choices or self.names_connection or len(self._modes) > 1)

    def picker_items(self, paths: Mapping[str, str]) -> list[PickerItem[Pick]]:
        """Return the choices in this field's picker, such as fixed values, sample texts and `paths`."""
        items: list[PickerItem[Pick]] = [PickerItem(choice, "", ("value", choice)) for choice in self.choices]
        if self.names_connection:
            items.append(PickerItem("New connection…", "^n", NEW_CONNECTION))
        if not self.text.strip():  # a sample would replace what is written
            items += [PickerItem(f"sample:{each.name}", each.about, ("value", each.text)) for each in self._samples]
        items += [PickerItem(f"{{{name}}}", "", ("path", name)) for name in self._placeholders]
        for path, sample in paths.items():
            mapped = "path" in self._modes
            items.append(PickerItem(path if mapped else self.placeholder_for(path), sample, ("path", path)))
        others: dict[Mode, tuple[str, str]] = {
            "path": ("Type a path…", "read for each case"),
            "value": ("Type a value…", "the same for every case"),
            "file": ("Name a file…", "each run reads its text again"),
        }
        if len(self._modes) > 1:
            items += [PickerItem(*others[mode], (mode, None)) for mode in self._modes]
        return items

    def apply_pick(self, mode: Mode, text: str | None) -> None:
        if mode in self._modes:
            self.fill(mode, self.text if text is None else text)
            return
        # The field is a template, so the picked path is inserted as a placeholder.
        if self.mode != "value":
            self.fill("value", "")
        insert = self._box.insert if isinstance(self._box, TextArea) else self._box.insert_text_at_cursor
        insert(self.placeholder_for(text or ""))

    def fill(self, mode: Mode, text: str) -> None:
        self._mode_chosen = True
        self._set_mode(mode)
        if isinstance(self._box, Input):
            self._box.value = text
            self._box.cursor_position = len(text)
        else:
            self._box.text = text

    def _set_mode(self, mode: Mode) -> None:
        self.mode = mode
        self._tag.update(f"{mode} ▾" if self.has_picker else "")

    def on_input_changed(self) -> None:
        # Until the user picks a mode, text such as `case.question` is taken as a path, and the tag shows that.
        if not self._mode_chosen and self._modes[0] == "value" and "path" in self._modes:
            self._set_mode("path" if _PATH.match(self.text) else "value")

    async def on_click(self, event: events.Click) -> None:
        if event.widget is self._tag:
            self.screen.set_focus(self._box)
            await self.run_action("screen.pick")
