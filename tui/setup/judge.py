"""The form that edits a suite's default judge: the model of each evaluator and check that names none."""

from collections.abc import Iterator
from typing import Any, ClassVar

from textual.binding import BindingType

from evaltrail.engine import Edit, JudgeSpec
from evaltrail.presentation.parse_input import parse_param
from evaltrail.tui.setup.connections import NEW_CONNECTION_KEY, ConnectingForm
from evaltrail.tui.setup.part_form import FormContext
from evaltrail.tui.setup.setting import Setting, SettingValue
from evaltrail.tui.widgets.fields import Field


class JudgeForm(ConnectingForm[JudgeSpec]):
    BINDINGS: ClassVar[list[BindingType]] = [NEW_CONNECTION_KEY]
    field_prefix = "judge."

    def __init__(self, context: FormContext, old: JudgeSpec | None) -> None:
        super().__init__("Edit the default judge", context, old)

    def fields(self) -> Iterator[Field]:
        initial = {key: SettingValue.optional(value or None) for key, value in self.suite.judge}
        names = [connection.name for connection in self.suite.connections]
        about = "The connection to ask. ^o lists them." if names else "The suite has no connection yet."
        yield Setting(
            ("connection",),
            "Connection",
            initial["connection"],
            about,
            choices=names,
            names_connection=True,
            default="OpenAI",
        )
        about = "The model of each evaluator and check that asks a chat model, and names none itself."
        yield Setting(("model",), "Model", initial["model"], about)
        about = 'More fields of each request, as JSON: {"temperature": 0}'
        yield Setting(("params",), "Params", initial["params"], about, parse=parse_param)

    def field_at(self, path: str) -> Field | None:
        return super().field_at(path.replace("judge.options.", "judge.", 1))

    def draft(self, values: dict[str, Any]) -> JudgeSpec:
        return JudgeSpec.parse({key: value for key, entry in values.items() if (value := entry.value()) is not None})

    def store(self, draft: JudgeSpec) -> Edit:
        return self.workspace.suites.set_judge(
            self.suite.name, draft, opened=self.opened, overrule=self.overrule, message=self.message
        )
