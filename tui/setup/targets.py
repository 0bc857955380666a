"""The form for a target."""

from collections.abc import Iterator
from typing import Any

from evaltrail.engine import TargetSpec
from evaltrail.engine.frontend import TARGET_KINDS
from evaltrail.tui.setup.kind_form import KindForm
from evaltrail.tui.setup.setting import Given, Mode, Setting
from evaltrail.tui.widgets.fields import Field


class TargetForm(KindForm[TargetSpec]):
    section = "targets"
    kinds = TARGET_KINDS
    first_kind = "python"

    def kind_fields(self) -> Iterator[Field]:
        kind, old = TARGET_KINDS[self.kind], self.old
        options, inputs = (old.options, old.inputs) if old else ({}, {})
        for name, parameter in kind.parameters().items():
            long = parameter.template or parameter.shape in ("structure", "any")
            modes: tuple[Mode, ...] = ("value", "file") if long else ("value",)
            yield self.parameter_field(("options", name), parameter, Given.among(name, options, {}), modes)
        input_help = kind.inputs
        if input_help is None:
            saved = list(self.same.inputs) if self.same else []
            columns = [column.name for column in self.suite.columns]
            names = [*self.signature, *saved] if kind.inputs_from_signature else saved + columns
            input_help = dict.fromkeys(names, kind.input_help)
        for name, about in input_help.items():
            if kind.inputs_from_signature:
                default = self.unmapped(name)
            else:
                default = "required" if name in kind.required_inputs else ""
            given = Given.maybe(inputs.get(name), "path")
            yield Setting(("inputs", name), name, given, about, modes=["path"], roots=["case"], default=default)
        about = TargetSpec.model_fields["messages"].description or ""
        given = Given.maybe(old and old.messages, "path")
        yield Setting(("messages",), "Messages", given, about, modes=["path"], roots=["output"])

    def draft(self, values: dict[str, Any]) -> TargetSpec:
        return TargetSpec.parse(self.settings(values))
