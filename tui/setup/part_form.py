"""The base classes of the Setup tab's forms. They add field help, a list of suggested values, and a Try button."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from textual.binding import Binding, BindingType
from textual.widgets import Button, Static

from evaltrail.domain.text.jsontext import same
from evaltrail.engine import Conflict, Edit, EvaltrailError, Parts, SuiteView, TrialDetail
from evaltrail.engine.frontend import NamedSpec, Spec
from evaltrail.presentation.literal import literal
from evaltrail.tui.setup.observed_paths import ObservedPaths
from evaltrail.tui.setup.picker import Picker
from evaltrail.tui.setup.setting import Pick, Setting, SettingValue
from evaltrail.tui.setup.try_screen import Triable, TryScreen
from evaltrail.tui.widgets.fields import Field
from evaltrail.tui.widgets.form import Form

S = TypeVar("S", bound=Spec)
N = TypeVar("N", bound=NamedSpec)

_RESERVED_ROWS = 12
"""The number of terminal rows that a setup form leaves for everything but its fields, such as its buttons."""


@dataclass(frozen=True)
class FormContext:
    suite: SuiteView
    operation: int | None
    """The latest operation's number when `suite` was read. Saving checks any later edits for conflicts."""
    observed: ObservedPaths


class SpecForm(Form[Edit | None], Generic[S]):
    """The base class of setup forms. `old` is the item being edited, such as a target, or None when adding one."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+o", "pick", "pick", priority=True)]
    asks_for_message = True

    def __init__(self, title: str, context: FormContext, old: S | None) -> None:
        super().__init__(title)
        self.suite, self.opened, self.observed, self.old = context.suite, context.operation, context.observed, old
        self.overrule: int | None = None
        """Set after a conflict: the next save overwrites other people's edits up to this operation number."""
        self.saved: S | None = None
        self._about = Static(classes="about")

    def draft(self, values: dict[str, Any]) -> S:
        raise NotImplementedError

    def store(self, draft: S) -> Edit:
        raise NotImplementedError

    def save(self, values: dict[str, Any]) -> Edit | None:
        if same((draft := self.draft(values)).model_dump(), self.old and self.old.model_dump()):
            return None
        try:
            edit = self.store(draft)
        except Conflict:
            self.overrule = self.workspace.history.latest()
            raise
        self.saved = draft
        return edit

    def on_mount(self) -> None:
        self.query_one(".closing").mount(self._about, after=self.message_row)

    def on_resize(self) -> None:
        self.query_one(".fields").styles.max_height = max(4, self.size.height - _RESERVED_ROWS)

    def on_descendant_focus(self) -> None:
        self.show_about()

    def show_about(self) -> None:
        self._about.update(literal(self.about(self.focused_field())))

    def about(self, field: Field | None) -> str:
        return field.about if isinstance(field, Setting) else ""

    def focused_field(self) -> Field | None:
        return next((field for field in self.query(Field) if self.focused and field in self.focused.ancestors), None)

    def action_pick(self) -> None:
        field = self.focused_field()
        if not isinstance(field, Setting) or not field.has_picker:
            self.app.warn("This field has no list. Those marked ▾ have one.")
            return
        if not (items := field.picker_items(self.observed.paths(self.workspace, self.suite, field.roots))):
            self.app.warn("The suite has no column to pick yet. Add one in Cases.")
            return

        picker = Picker(field.label, items, (field.mode, field.text) if field.text else None)
        self.app.push_screen(picker, lambda chosen: self.apply_pick(field, chosen) if chosen else None)

    def apply_pick(self, field: Setting, chosen: Pick) -> None:
        field.apply_pick(*chosen)


class PartForm(SpecForm[N]):
    """A form for a named part of a suite's setup: a target, an evaluator, a connection or a source."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+r", "try", "try", priority=True)]
    section: ClassVar[str]
    try_label: ClassVar[str] = "Try"

    def __init__(self, context: FormContext, old: N | None) -> None:
        noun = self.section[:-1]
        super().__init__(f"Edit {noun} {old.name}" if old else f"New {noun}", context, old)

    def name_field(self, about: str) -> Setting:
        return Setting(("name",), "Name", SettingValue.optional(self.old.name if self.old else None), about)

    def store(self, draft: N) -> Edit:
        parts: Parts[N] = getattr(self.workspace, self.section)
        if self.old is None:
            return parts.add(self.suite.name, draft, message=self.message)
        return parts.edit(
            self.suite.name, self.old.name, draft, opened=self.opened, overrule=self.overrule, message=self.message
        )

    def more_buttons(self) -> Iterator[Button]:
        yield Button("Pick ▾ ^o", compact=True, action="screen.pick", classes="pick")
        yield Button(f"{self.try_label} ^r", compact=True, action="screen.try")

    def on_mount(self) -> None:
        self.query_one(".pick").can_focus = False  # the button acts on the field that has the focus

    def checked_draft(self) -> N | None:
        """Build the unsaved target, evaluator, connection or source. Return None if it is invalid or being saved."""
        if self.saving:
            return None
        try:
            return self.draft(self.collect_values())
        except EvaltrailError as error:
            self.show_error(error)
            return None

    def action_try(self) -> None:
        if (draft := self.checked_draft()) is None:
            return

        async def back(result: TrialDetail | Exception | None) -> None:
            if isinstance(result, EvaltrailError):
                result.field = result.field and result.field.removeprefix(f"{self.section}.{draft.name}.")
            if isinstance(result, Exception):
                self.show_error(result)
            elif result:
                await self.after_try(result)

        if isinstance(draft, Triable):
            self.app.push_screen(TryScreen(self.suite, draft, self.old.name if self.old else None, self.observed), back)

    async def after_try(self, detail: TrialDetail) -> None:
        """A hook called with the resulting trial after the user tries the form's unsaved settings on a case."""
