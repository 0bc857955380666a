"""The form that adds or edits a case."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Checkbox, Static

from evaltrail.domain.errors import within
from evaltrail.domain.values.locale_parsing import DECIMAL_COMMA
from evaltrail.engine import CaseView, Conflict, Edit, NameSuggestion, Refused, SuiteView
from evaltrail.engine.frontend import CaseText, checks_text, parse_checks, value_text
from evaltrail.tui.base.app import error_text
from evaltrail.tui.cases.value_field import CheckListField, ValueField
from evaltrail.tui.widgets.background import run_in_background
from evaltrail.tui.widgets.editor import edit_text
from evaltrail.tui.widgets.fields import ChecksField, Field, TextField
from evaltrail.tui.widgets.form import Form

_FIRST_COLUMNS = {"input": "string", "expected": "string"}
_MUST_PASS = "the gate fails unless this case passes"
_UNCHANGED = "The editor changed nothing. One that opens a window must be told to wait, as in `code --wait`."


class CaseForm(Form[Edit]):
    """The form that edits or adds a case. Edits made after operation number `opened` are checked for conflicts."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+o", "edit_value", "value in $EDITOR", priority=True, tooltip="Edit this value in $EDITOR"),
        Binding("ctrl+g", "edit_case", "case in $EDITOR", priority=True, tooltip="Edit the whole case in $EDITOR"),
        Binding("ctrl+n", "suggest_name", "suggest name", priority=True, tooltip="Suggest a name from the values"),
    ]
    asks_for_message = True

    def __init__(
        self,
        suite: SuiteView,
        case: CaseView | None,
        opened: int,
        *,
        in_editor: bool = False,
        suggest_name: bool = False,
    ) -> None:
        super().__init__(f"Edit {case.name}" if case else f"Add a case to {suite.name}", "Save" if case else "Add")
        self._suite, self._case, self._opened, self._in_editor = suite, case, opened, in_editor
        types = {column.name: column.type for column in suite.columns} or _FIRST_COLUMNS
        texts = {name: value_text(case.values.get(name), type) if case else None for name, type in types.items()}
        for column in suite.columns:
            if column.type == "float" and column.format == DECIMAL_COMMA and (text := texts[column.name]):
                texts[column.name] = text.replace(".", ",")
        checks = checks_text(case.checks if case else [])
        self._initial = CaseText(types, case.name if case else "", texts, bool(case and case.must_pass), checks)
        self._overrule: int | None = None
        self._case_removed = False
        self._suggest_on_mount, self._suggesting = suggest_name, False
        self._invalid_yaml: tuple[CaseText, str] | None = None
        self._warned_draft: CaseText | None = None

    def fields(self) -> Iterator[Field]:
        initial = self._initial
        hint = "" if self._suite.columns else "The values that you fill become the suite's first columns."
        yield TextField("name", "Name", initial.name, hint=hint, placeholder="" if self._case else "made up if empty")
        for name, type in initial.types.items():
            yield ValueField(name, type, initial.values[name])
        yield ChecksField("must_pass", "Must pass", [_MUST_PASS], [_MUST_PASS] if initial.must_pass else [])
        yield CheckListField(initial.checks)

    def on_mount(self) -> None:
        keys = Static("^n suggest name  $EDITOR: ^o value  ^g case", classes="editor-keys")
        self.query_one(".buttons").mount(keys, before=0)
        if self._in_editor:
            self.call_after_refresh(self.action_edit_case, then_save=True)
        if self._suggest_on_mount:
            self.call_after_refresh(self.action_suggest_name)

    def _draft_from(self, values: dict[str, Any]) -> CaseText:
        texts = {name: values[f"values.{name}"] for name in self._initial.types}
        return CaseText(self._initial.types, values["name"], texts, bool(values["must_pass"]), values["checks"])

    @property
    def _draft(self) -> CaseText:
        return self._draft_from(self.field_values())

    def save(self, values: dict[str, Any]) -> Edit:
        draft, initial, cases = self._draft_from(values), self._initial, self.workspace.cases
        name = draft.name if draft.name == initial.name else draft.name.strip()
        suite = self.current_name(self._suite)
        with within(field="checks"):
            checks = parse_checks(draft.checks)
        if self._case is None or self._case_removed:
            filled = {column: text for column, text in draft.values.items() if text is not None}
            if not name and not filled:
                raise Refused("The case has neither a name nor a value.", field="name")
            return cases.add(
                suite,
                name or None,
                filled,
                must_pass=draft.must_pass,
                checks=checks,
                opened=self._opened,
                message=self.message,
            )
        latest = self.workspace.history.latest()
        try:
            return cases.edit(
                suite,
                initial.name,
                {column: text for column, text in draft.values.items() if text != initial.values[column]},
                new_name=None if name == initial.name else name,
                must_pass=None if draft.must_pass == initial.must_pass else draft.must_pass,
                checks=None if draft.checks == initial.checks else checks,
                opened=self._opened,
                overrule=self._overrule,
                message=self.message,
            )
        except Conflict as conflict:
            # A conflict about a removed column doesn't tell the user of other changes, so it can't overrule them.
            self._overrule = self._overrule if conflict.field else latest
            if cases.index_of(suite, self._case.id) is None:
                self._case_removed, conflict.hint = True, "Save again to add it as a new one."
            raise

    def action_cancel(self) -> None:
        if (
            not self.saving
            and ((draft := self._draft) != self._initial or self._invalid_yaml)
            and draft != self._warned_draft
        ):
            self._warned_draft = draft
            self.show_status("! This is not saved. Esc again discards it.")
        else:
            super().action_cancel()

    def action_suggest_name(self) -> None:
        if self.saving or self._suggesting:
            return
        draft = self._draft_from(self.collect_values())
        own_name = self._case.name if self._case else None

        def suggest() -> NameSuggestion:
            return self.workspace.cases.suggest_name(self.current_name(self._suite), own_name, draft=draft.values)

        self._suggesting = True
        self.show_status("… finding a name")
        run_in_background(self, suggest, partial(self._apply_suggestion, draft.name))

    def _apply_suggestion(self, name_before: str, result: NameSuggestion | Exception) -> None:
        self._suggesting = False
        field = self.query_one(TextField)
        if self.saving:
            return
        if isinstance(result, Exception):
            self.show_error(result)
        elif field.value != name_before:
            self.show_status(f"The name that you typed stays. The suggestion was: {result.name}")
        else:
            field.fill(result.name)
            self.show_status(result.how)

    def action_edit_value(self) -> None:
        field = next((field for field in self.query(ValueField) if field.has_focus_within), None)
        if field is None:
            self.show_status("^o edits the value that the cursor is in: move to one. ^g edits the whole case.")
            return
        original = field.value or ""
        text = self._run_editor(original, field.file_name)
        if text is not None and text != original:
            field.fill(text)

    def action_edit_case(self, *, then_save: bool = False) -> None:
        draft = self._draft
        original = self._invalid_yaml[1] if self._invalid_yaml and self._invalid_yaml[0] == draft else draft.as_yaml()
        if (text := self._run_editor(original, "case.yaml")) is None:
            return
        try:
            new = draft.with_yaml(text)
        except Refused as error:
            self._invalid_yaml = draft, text
            self.show_status(f"✗ {error} ^g reopens what you wrote.", error=True)
            return
        self._invalid_yaml = None
        self.query_one(TextField).fill(new.name)
        self.query_one(Checkbox).value = new.must_pass
        for field in self.query(ValueField):
            field.fill(new.checks if isinstance(field, CheckListField) else new.values[field.column])
        if then_save and new != draft:
            self.action_submit()

    def _run_editor(self, original: str, file_name: str) -> str | None:
        if self.saving:
            return None
        try:
            text = edit_text(self.app, original, file_name)
        except Refused as error:
            self.show_status(f"✗ {error_text(error)}", error=True)
            return None
        self.show_status(_UNCHANGED if text == original else "")
        return text
