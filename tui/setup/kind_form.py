"""The base class of the target and evaluator forms, whose fields are generated from the chosen kind's model."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, TypeVar

from textual.binding import Binding, BindingType
from textual.widgets import Select

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kind_registry import KindRegistry
from evaltrail.domain.scoring.kinds import Parameter
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import EvaluatorSpec, TargetSpec
from evaltrail.presentation.transform_text import STEP_FORMS, parse_transform, transform_lines
from evaltrail.tui.base.app import error_text
from evaltrail.tui.setup.connections import NEW_CONNECTION_KEY, ConnectingForm
from evaltrail.tui.setup.part_form import FormContext, PartForm
from evaltrail.tui.setup.prompt_editing import edit_prompt_file
from evaltrail.tui.setup.setting import Mode, Setting, SettingInput, SettingValue
from evaltrail.tui.widgets.background import run_in_background
from evaltrail.tui.widgets.editor import edit_text
from evaltrail.tui.widgets.fields import ChoiceField, Field

K = TypeVar("K", bound=TargetSpec | EvaluatorSpec)


class KindForm(PartForm[K], ConnectingForm[K]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+g", "edit_prompt", "$EDITOR", priority=True),
        NEW_CONNECTION_KEY,
    ]
    kinds: ClassVar[KindRegistry[Any]]
    first_kind: ClassVar[str]

    def __init__(self, context: FormContext, old: K | None) -> None:
        super().__init__(context, old)
        self.kind = old.kind if old else self.first_kind
        if not self.kinds.is_declared(self.kind):
            raise Refused(f"The kind {self.kind!r} is not installed here, so this can't be edited.")
        self.kinds.require(self.kind)  # This names the cause if the kind's plug-in is broken.
        self.signature: dict[str, bool] = {}
        """For a target or evaluator that is a Python function, maps each parameter to whether it is required."""
        self.names_no_parameter = False
        """True if the function was loaded and names no parameter, as with `**kwargs`. Its inputs must all be mapped."""
        self._signature_request: tuple[str, str | None] | None = None
        self._typed: dict[str, SettingInput] = {}

    def kind_fields(self) -> Iterator[Field]:
        raise NotImplementedError

    def fields(self) -> Iterator[Field]:
        yield self.name_field("What results and reports call it. Default: its kind.")
        yield ChoiceField("kind", "Kind", list(dict.fromkeys([*self.kinds, self.kind])), self.kind)
        yield from self.kind_fields()

    @property
    def old_of_kind(self) -> K | None:
        """The saved target or evaluator, or None if there is none or the form now has another kind selected."""
        return self.old if self.old and self.old.kind == self.kind else None

    def about(self, field: Field | None) -> str:
        if isinstance(field, Setting) and field.mode == "file":
            return f"^g opens the file in your editor. {field.about}"
        return self.kinds[self.kind].summary() if field and field.key == "kind" else super().about(field)

    def parameter_field(
        self,
        key_path: tuple[str, ...],
        parameter: Parameter,
        initial: SettingValue | None,
        *,
        modes: Sequence[Mode],
        roots: Sequence[str] = (),
        label: str = "",
        default: str = "",
    ) -> Setting:
        choices = ("true", "false") if parameter.shape == "boolean" else parameter.choices
        names_connection = parameter.name == "connection" and not self.kinds[self.kind].path_options.get("function")
        if names_connection:
            choices = tuple(connection.name for connection in self.suite.connections)
        extra = parameter.template.extra if parameter.template else ()
        return Setting(
            key_path,
            label or parameter.name,
            initial,
            f"{parameter.help} Type it as JSON." if parameter.shape == "structure" else parameter.help,
            modes=modes,
            parse=parameter.parse,
            format=parameter.format,
            default=default or ("required" if parameter.required else as_text(parameter.default)),
            choices=choices,
            names_connection=names_connection,
            roots=roots or (parameter.template.roots if parameter.template else ()),
            lines=parameter.lines or (parameter.template is not None and parameter.shape == "text"),
            samples=parameter.template.samples if parameter.template else (),
            placeholders=[name for name in extra if name not in ("env", "data")],
        )

    def transform_field(self, what: str) -> Setting:
        return Setting(
            ("transform",),
            "Transform",
            SettingValue.optional(self.old and self.old.transform),
            f"Steps that change {what}, one on each line: {STEP_FORMS}.",
            parse=lambda text: parse_transform(text.split("\n")),
            format=lambda transform: "\n".join(transform_lines(transform)),
            default="none",
            lines=True,
        )

    def settings(self, values: dict[str, Any]) -> dict[str, Json]:
        """Build a target's or evaluator's settings from the form. A parameter given as a path goes under `inputs`."""
        settings: dict[str, Json] = {"name": self.kind, "kind": self.kind}
        for entry in values.values():
            if isinstance(entry, SettingInput) and (setting := entry.read()):
                *sections, name = entry.key_path
                if setting.mode == "path" and sections[-1:] == ["options"]:
                    sections[-1] = "inputs"
                holder = settings
                for section in sections:
                    holder = holder.setdefault(section, {})
                holder[name] = setting.value
        return settings

    def field_at(self, path: str) -> Field | None:
        return super().field_at(path) or super().field_at(path.replace("inputs.", "options.", 1))

    def show_error(self, error: Exception) -> None:
        super().show_error(error)
        path = getattr(error, "field", None) or ""
        if path.startswith("inputs.") and not self.field_at(path):  # the function has changed on disk
            self._signature_request = None
            self._load_signature()

    def on_mount(self) -> None:
        self.call_after_refresh(self._load_signature)

    def action_edit_prompt(self) -> None:
        """Open the focused field's file or text in the editor. From any other field, open the form's first file."""
        focused = self.focused_field()
        files = [field for field in self.query(Setting) if field.mode == "file" and field.text.strip()]
        if isinstance(focused, Setting) and focused.mode == "value" and focused.has_lines:
            focused.fill("value", edit_text(self.app, focused.text, "text.txt"))
        elif files:
            edit_prompt_file(
                self.app, self.suite, next((each for each in files if each is focused), files[0]).text.strip()
            )
        else:
            self.app.warn("Move to a prompt, or to a field that names a file, to open it in your editor.")

    def on_descendant_blur(self) -> None:
        self._load_signature()

    async def on_select_changed(self, event: Select.Changed) -> None:
        if event.value != self.kind:
            self.kind, self.signature, self._signature_request = str(event.value), {}, None
            self.names_no_parameter = False
            await self.refresh_fields(new_kind=True)
            self.show_about()
            self._load_signature()

    async def refresh_fields(self, *, new_kind: bool = False) -> None:
        """Add and remove fields to match the selected kind of target or evaluator, keeping what the user typed."""
        holder = self.query_one(".fields")
        _, before, *shown = holder.query_children(Field)
        wanted = list(self.kind_fields())
        keys = {field.key for field in wanted}
        kept = {}
        for field in shown:
            if not isinstance(field, Setting) or (not new_kind and (field.key in keys or field.touched)):
                kept[field.key] = field
                continue
            self._typed.pop(field.key, None)
            if field.touched:
                self._typed[field.key] = field.value
        await holder.remove_children([field for field in shown if field.key not in kept])
        for field in wanted:
            if field.key not in kept:
                await holder.mount(field, after=before)
                if isinstance(field, Setting) and (typed := self._typed.get(field.key)):
                    field.fill(typed.mode, typed.text)
            before = kept.get(field.key, field)
        self.align_labels()

    def passes_parameters(self, texts: Mapping[str, str]) -> bool:
        """True if the form's function gets its parameters by name. `texts` has what the fields hold, by their keys."""
        return self.kind == "python" and not texts.get("options.code")

    def _load_signature(self) -> None:
        texts = {field.key: field.text.strip() for field in self.query(Setting) if field.mode == "value"}
        request = texts.get("options.function", ""), texts.get("options.python") or None
        if request[0] and self.passes_parameters(texts) and request != self._signature_request:
            self._signature_request = request
            work = partial(self.workspace.trials.parameters_of, self.suite.name, *request)
            run_in_background(self, work, partial(self._apply_signature, request))

    async def _apply_signature(self, request: tuple[str, str | None], found: dict[str, bool] | Exception) -> None:
        if request != self._signature_request or not (field := self.field_at("options.function")):
            return
        field.set_error(error_text(found) if isinstance(found, Exception) else None)
        if not isinstance(found, Exception):
            self.signature, self.names_no_parameter = found, not found
            await self.refresh_fields()

    def default_source(self, name: str) -> str:
        """Return the placeholder text for a function's parameter: `case.NAME` if a column matches, or "required"."""
        if self.names_no_parameter:
            return "not passed"
        if any(name in (column.name, column.field) for column in self.suite.columns):
            return f"case.{name}"
        return "required" if self.signature.get(name) else ""
