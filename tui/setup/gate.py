"""The form that edits a suite's gate, which decides whether a run passes."""

from collections.abc import Iterator
from decimal import Decimal, DecimalException
from typing import Any

from evaltrail.domain.scoring.evaluators.classification import Classifier
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.suite.measures import MEASURES, OVER_ATTEMPTS, OVERALL_FIGURES, k_of, may_name_a_class
from evaltrail.domain.values.typed import quoted
from evaltrail.engine import Edit, GateSpec, Refused
from evaltrail.tui.setup.objectives import objective_field, others_field
from evaltrail.tui.setup.part_form import FormContext, SpecForm
from evaltrail.tui.setup.setting import Setting, SettingValue
from evaltrail.tui.widgets.fields import Field


class GateForm(SpecForm[GateSpec]):
    field_prefix = "gate."

    def __init__(self, context: FormContext, old: GateSpec | None) -> None:
        super().__init__("Edit the gate", context, old)

    def fields(self) -> Iterator[Field]:
        gate = self.suite.gate
        about = "Such as 0.95 or 95%. With nothing set here or below, no case may fail or err."
        rate = SettingValue.optional(gate.min_pass_rate)
        yield Setting(("min_pass_rate",), "Least pass rate", rate, about, parse=_rate)
        declared = {each.name: stored_evaluator_kind(each.kind).metrics for each in self.suite.evaluators}
        names = [f"{name}.{metric.name}" for name, metrics in declared.items() for metric in metrics or ()]
        classifiers = [each.name for each in self.suite.evaluators if each.kind == Classifier.kind]
        overall = {f"{name}.{figure}": what for name in classifiers for figure, what in OVERALL_FIGURES.items()}
        for name in dict.fromkeys([*names, *overall, *gate.metrics, *MEASURES]):
            about = f"What the mean of {name} must be, such as >= 0.85. A boolean's mean is the share that is true."
            if name in MEASURES:
                about = f"A limit on {MEASURES[name]}, such as <= 2."
            elif name in overall:
                about = f"The least that {overall[name]} may be, such as >= 0.9. Errors count as wrong."
            elif may_name_a_class(name) and name.startswith(tuple(f"{each}." for each in classifiers)):
                about = "The least that this figure of the class may be, such as >= 0.9."
            elif k_of(name) and (figure := name.partition(".")[0]) not in declared:
                about = f"The least that {OVER_ATTEMPTS[figure]} may be, for k = {k_of(name)}. Such as >= 0.5."
            yield objective_field(("metrics", name), name, gate.metrics, about)
        examples = "pass_hat_k.3>=0.5 (all of 3 attempts pass), pass_at_k.2>=0.9 (any of 2 passes)"
        if classifiers:
            examples = f"{classifiers[0]}.recall.CLASS>=0.9 (or precision or f1), {examples}"
        yield others_field(
            "Other metrics", f"EVALUATOR.METRIC>=4, {examples}" if None in declared.values() else examples
        )

    def draft(self, values: dict[str, Any]) -> GateSpec:
        listed = [entry for entry in values.values() if entry.key_path[0] == "metrics"]
        metrics = {entry.key_path[1]: setting.value for entry in listed if (setting := entry.read())}
        others = values["others"].value()
        return GateSpec.parse({"min_pass_rate": values["min_pass_rate"].value(), "metrics": metrics | (others or {})})

    def store(self, draft: GateSpec) -> Edit:
        return self.workspace.suites.set_gate(
            self.suite.name, draft, opened=self.opened, overrule=self.overrule, message=self.message
        )


def _rate(text: str) -> float:
    number = text.strip()
    try:
        return float(Decimal(number.removesuffix("%")) / (100 if number.endswith("%") else 1))
    except DecimalException:
        raise Refused(f"{quoted(text)} is not a rate.", "Write it like 0.95 or 95%.") from None
