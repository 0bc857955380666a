"""The form that adds or edits a target."""

from collections.abc import Iterator
from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Button

from evaltrail.domain.suite.paths import TURN_FIELDS
from evaltrail.domain.suite.templates import jinja_placeholder
from evaltrail.engine import TargetSpec
from evaltrail.engine.frontend import TARGET_KINDS
from evaltrail.tui.setup.conversation_fields import USER_KEYS, conversation_fields
from evaltrail.tui.setup.kind_form import KindForm
from evaltrail.tui.setup.part_form import FormContext
from evaltrail.tui.setup.setting import Mode, Setting, SettingValue
from evaltrail.tui.widgets.fields import Field


class TargetForm(KindForm[TargetSpec]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+f", "show_rare", "more options", priority=True)]
    section = "targets"
    kinds = TARGET_KINDS
    first_kind = "python"

    def __init__(self, context: FormContext, old: TargetSpec | None) -> None:
        super().__init__(context, old)
        self._has_user = bool(old and old.conversation and old.conversation.user)
        self.shows_rare = False

    def more_buttons(self) -> Iterator[Button]:
        yield Button("More ^f", compact=True, action="screen.show_rare")
        yield from super().more_buttons()

    async def action_show_rare(self) -> None:
        """Add the fields of the options that few targets use, and move to the first of them."""
        shown = {field.key for field in self.query(Setting)}
        self.shows_rare = True
        await self.refresh_fields()
        if added := [field for field in self.query(Setting) if field.key not in shown]:
            added[0].take_focus()
        else:
            self.app.warn("The form shows all the options of this kind.")

    def _placeholder_for(self, path: str) -> str:
        is_jinja = any(field.key == "options.syntax" and field.text.strip() == "jinja" for field in self.query(Setting))
        return jinja_placeholder(path) if is_jinja else f"{{{path}}}"

    async def on_input_changed(self) -> None:
        if not self._has_user and any(field.text for field in self.query(Setting) if field.key in USER_KEYS):
            self._has_user = True
            await self.refresh_fields()

    def kind_fields(self) -> Iterator[Field]:
        kind, old = TARGET_KINDS[self.kind], self.old
        options, inputs = (old.options, old.inputs) if old else ({}, {})
        hidden = () if self.shows_rare else kind.rare_options() - options.keys()
        for name, parameter in kind.parameters().items():
            if name in hidden:
                continue
            long = parameter.template or (parameter.shape in ("structure", "any") and name not in kind.path_options)
            modes: tuple[Mode, ...] = ("value", "file") if long else ("value",)
            initial = SettingValue.lookup(name, options, {})
            field = self.parameter_field(("options", name), parameter, initial, modes=modes)
            field.placeholder_for = self._placeholder_for
            yield field
        input_help = kind.inputs
        if input_help is None:
            saved = list(self.old_of_kind.inputs) if self.old_of_kind else []
            columns = [column.name for column in self.suite.columns]
            if self.names_no_parameter:
                input_help = dict.fromkeys(saved + columns, "A keyword argument. Left empty, it is not passed.")
            else:
                names = [*self.signature, *saved] if kind.inputs_from_signature else saved + columns
                input_help = dict.fromkeys(names, kind.input_help)
        for name, about in input_help.items():
            if kind.inputs_from_signature:
                default = self.default_source(name)
            else:
                default = "required" if name in kind.required_inputs else ""
            initial = SettingValue.optional(inputs.get(name), "path")
            yield Setting(("inputs", name), name, initial, about, modes=["path"], roots=["case"], default=default)
        for key, default in (("answer", "output"), ("messages", "")):
            about = TargetSpec.model_fields[key].description or ""
            initial = SettingValue.optional(old and getattr(old, key), "path")
            yield Setting((key,), key.capitalize(), initial, about, modes=["path"], roots=["output"], default=default)
        yield self.transform_field("each output before it is stored")
        if kind.calls_out:
            yield from conversation_fields(self.suite, old.conversation if old else None, has_user=self._has_user)

    def default_source(self, name: str) -> str:
        has_turns = any(field.text for field in self.query(Setting) if field.key in ("conversation.turns", *USER_KEYS))
        return f"turn.{name}" if has_turns and name in TURN_FIELDS else super().default_source(name)

    def draft(self, values: dict[str, Any]) -> TargetSpec:
        return TargetSpec.parse(self.settings(values))
