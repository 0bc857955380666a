"""What the forms of targets and evaluators share: their fields come from the chosen kind's model."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, TypeVar

from textual.widgets import Select

from evaltrail.domain.scoring.kinds import Kind, Parameter
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import EvaluatorSpec, TargetSpec
from evaltrail.tui.base.errors import worded
from evaltrail.tui.setup.part_form import Opening, PartForm
from evaltrail.tui.setup.setting import Entry, Given, Mode, Setting
from evaltrail.tui.widgets.background import run_in_background
from evaltrail.tui.widgets.fields import ChoiceField, Field

K = TypeVar("K", bound=TargetSpec | EvaluatorSpec)


class KindForm(PartForm[K]):
    kinds: ClassVar[Mapping[str, type[Kind]]]
    first_kind: ClassVar[str]

    def __init__(self, opening: Opening, old: K | None) -> None:
        super().__init__(opening, old)
        self.kind = old.kind if old else self.first_kind
        self.signature: dict[str, bool] = {}
        """The parameters of the user's function, and whether each lacks a default."""
        self._asked: tuple[str, str | None] | None = None
        self._typed: dict[str, Entry] = {}

    def kind_fields(self) -> Iterator[Field]:
        raise NotImplementedError

    def fields(self) -> Iterator[Field]:
        yield self.name_field("What results and reports call it. Default: its kind.")
        yield ChoiceField("kind", "Kind", list(self.kinds), self.kind)
        yield from self.kind_fields()

    @property
    def same(self) -> K | None:
        """The saved part, while the draft is of its kind."""
        return self.old if self.old and self.old.kind == self.kind else None

    def about(self, field: Field | None) -> str:
        return self.kinds[self.kind].summary() if field and field.key == "kind" else super().about(field)

    def parameter_field(
        self,
        place: tuple[str, ...],
        parameter: Parameter,
        given: Given | None,
        modes: Sequence[Mode],
        roots: Sequence[str] = (),
        *,
        label: str = "",
        default: str = "",
    ) -> Setting:
        choices = ("true", "false") if parameter.shape == "boolean" else parameter.choices
        if parameter.name == "connection":
            choices = tuple(connection.name for connection in self.suite.connections)
        extra = parameter.template.extra if parameter.template else ()
        return Setting(
            place,
            label or parameter.name,
            given,
            parameter.help + " Type it as JSON." * (parameter.shape == "structure"),
            modes=modes,
            parse=parameter.parse,
            spell=parameter.format,
            default=default or ("required" if parameter.required else as_text(parameter.default)),
            choices=choices,
            roots=roots or (parameter.template.roots if parameter.template else ()),
            lines=parameter.lines or (parameter.template is not None and parameter.shape == "text"),
            samples=parameter.template.samples if parameter.template else (),
            placeholders=[name for name in extra if name not in ("env", "data")],
        )

    def settings(self, values: dict[str, Any]) -> dict[str, Json]:
        """Each field's value in its place. A parameter that is mapped goes among the inputs instead of the options."""
        settings: dict[str, Json] = {"name": self.kind, "kind": self.kind}
        for entry in values.values():
            if isinstance(entry, Entry) and (given := entry.read()):
                *sections, name = entry.place
                if given.mode == "path" and sections[-1:] == ["options"]:
                    sections[-1] = "inputs"
                holder = settings
                for section in sections:
                    holder = holder.setdefault(section, {})
                holder[name] = given.value
        return settings

    def _field_at(self, place: str) -> Field | None:
        return super()._field_at(place) or super()._field_at(place.replace("inputs.", "options.", 1))

    def _refused(self, error: Exception) -> None:
        super()._refused(error)
        place = getattr(error, "field", None) or ""
        if place.startswith("inputs.") and not self._field_at(place):  # the function has changed on disk
            self._asked = None
            self._ask_signature()

    def on_mount(self) -> None:
        self.call_after_refresh(self._ask_signature)

    def on_descendant_blur(self) -> None:
        self._ask_signature()

    async def on_select_changed(self, event: Select.Changed) -> None:
        if event.value != self.kind:
            self.kind, self.signature, self._asked = str(event.value), {}, None
            await self.refit(anew=True)
            self._show_about()
            self._ask_signature()

    async def refit(self, *, anew: bool = False) -> None:
        """Shows the fields that the draft now calls for. What was typed outlives a change of kind."""
        holder = self.query_one(".fields")
        _, before, *shown = holder.query_children(Field)
        wanted = list(self.kind_fields())
        keys = {field.key for field in wanted}
        kept = {}
        for field in shown:
            if not isinstance(field, Setting) or (not anew and (field.key in keys or field.touched)):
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
        self._align_labels()

    def _ask_signature(self) -> None:
        texts = {field.key: field.text.strip() for field in self.query(Setting) if field.mode == "value"}
        asked = texts.get("options.function", ""), texts.get("options.python") or None
        if asked[0] and asked != self._asked:
            self._asked = asked
            work = partial(self.workspace.trials.parameters_of, self.suite.name, *asked)
            run_in_background(self, work, partial(self._take_signature, asked))

    async def _take_signature(self, asked: tuple[str, str | None], found: dict[str, bool] | Exception) -> None:
        if asked != self._asked or not (field := self._field_at("options.function")):
            return
        field.set_error(worded(found) if isinstance(found, Exception) else None)
        if not isinstance(found, Exception):
            self.signature = found
            await self.refit()

    def unmapped(self, name: str) -> str:
        """What a parameter of the user's function gets if its field is left empty."""
        if any(name in (column.name, column.field) for column in self.suite.columns):
            return f"case.{name}"
        return "required" if self.signature.get(name) else ""
