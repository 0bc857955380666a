"""The form that adds or edits an evaluator."""

from collections.abc import Iterator, Mapping
from typing import Any

from evaltrail.domain.scoring.evaluators.base import MetricSpec
from evaltrail.domain.scoring.evaluators.code import PythonCode
from evaltrail.domain.scoring.evaluators.python import Python
from evaltrail.domain.scoring.evaluators.registry import KINDS
from evaltrail.domain.scoring.settings import USUALLY_MAPPED, default_column
from evaltrail.domain.suite.paths import ROOTS
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import EvaluatorSpec, Overlay, TrialDetail
from evaltrail.engine.frontend import OUTPUT_PARAMETERS
from evaltrail.presentation.parse_input import parameter_of
from evaltrail.tui.setup.kind_form import KindForm
from evaltrail.tui.setup.objectives import objective_field, others_field
from evaltrail.tui.setup.part_form import FormContext
from evaltrail.tui.setup.setting import Mode, Setting, SettingValue
from evaltrail.tui.setup.summaries import default_answer, default_inputs, judge_defaults
from evaltrail.tui.widgets.fields import ChecksField, Field

_PATH_FIRST: tuple[Mode, ...] = ("path", "value", "file")
_VALUE_FIRST: tuple[Mode, ...] = ("value", "path", "file")
_INLINE_OPTIONS = ("code", "config", "threshold")
"""The options that the `python` kind has for inline code. They are not among its parameters, as a function's may be."""


class EvaluatorForm(KindForm[EvaluatorSpec]):
    section = "evaluators"
    kinds = KINDS
    first_kind = "string_match"

    def __init__(self, context: FormContext, old: EvaluatorSpec | None) -> None:
        super().__init__(context, old)
        self._initial = old or EvaluatorSpec.parse({"name": "", "kind": self.kind})
        self._observed_metrics: dict[str, MetricSpec] = {}

    def kind_fields(self) -> Iterator[Field]:
        kind, start = KINDS[self.kind], self._initial
        saved = [*start.inputs, *start.options] if self.old_of_kind else []
        keywords = ["actual", *(column.name for column in self.suite.columns)] if self.names_no_parameter else []
        extra = [*self.signature, *saved, *keywords] if kind.takes_extra else []
        extra += _INLINE_OPTIONS if kind is Python else ()
        names = list(dict.fromkeys([*kind.parameters(), *extra]))
        yield from map(self._parameter, names)
        yield from self._objectives()
        if len(self.suite.targets) > 1 or start.targets:
            targets = [target.name for target in self.suite.targets]
            yield ChecksField("targets", "Only for", targets, start.targets or ())
        about = EvaluatorSpec.model_fields["when"].description or ""
        initial = SettingValue.optional(start.when, "path")
        yield Setting(("when",), "Only when", initial, about, modes=["path"], roots=ROOTS, default="always")

        def applies(name: str) -> bool:
            return name in names or self.old_of_kind is not None

        # Every mapped parameter, not only the output, can have an extract pattern and its own path for each target.
        mapped = [name for name in names if name in kind.default_inputs or name in start.inputs]
        for name in filter(applies, dict.fromkeys([*kind.default_inputs, *mapped, *start.extract])):
            about = f"A pattern whose group narrows {name}, such as Answer: (.*)"
            initial = SettingValue.optional(start.extract.get(name))
            yield Setting(("extract", name), f"Extract {name}", initial, about, parse=str, default="all of it")
        yield self.transform_field("`actual` before it is scored")
        for target in self.suite.targets:
            overlay = start.per_target.get(target.name, Overlay())
            offered = [*kind.default_inputs, *mapped] if len(self.suite.targets) > 1 else ()
            for name in filter(applies, dict.fromkeys([*offered, *overlay.inputs, *overlay.options])):
                yield self.parameter_field(
                    ("per_target", target.name, "options", name),
                    parameter_of(kind, name),
                    SettingValue.lookup(name, overlay.options, overlay.inputs),
                    modes=_PATH_FIRST,
                    roots=ROOTS,
                    label=f"{name} for {target.name}",
                    default="as above",
                )

    def _parameter(self, name: str) -> Setting:
        kind = KINDS[self.kind]
        key_path, parameter = ("options", name), parameter_of(kind, name)
        initial = SettingValue.lookup(name, self._initial.options, self._initial.inputs)
        if kind is Python and name in _INLINE_OPTIONS and name not in self.signature and not self._passes(name):
            return self.parameter_field(key_path, PythonCode.parameters()[name], initial, modes=["value"])
        if name not in kind.parameters():
            implied = name in OUTPUT_PARAMETERS and not self.names_no_parameter
            whole = default_answer(self.suite) if name == "actual" else "output"
            default = whole if implied else self.default_source(name)
            order = _PATH_FIRST if self.names_no_parameter else _VALUE_FIRST
            return self.parameter_field(key_path, parameter, initial, modes=order, roots=ROOTS, default=default)
        if kind.takes_extra:  # its own parameters name the function to run, so they can't vary by case
            default = "required without code" if name == "function" else ""
            return self.parameter_field(key_path, parameter, initial, modes=["value"], default=default)
        if name in (inherited := judge_defaults(self.suite, kind)):
            default = f"{as_text(inherited[name])} (the default judge's)"
            return self.parameter_field(key_path, parameter, initial, modes=["value"], default=default)
        if name in kind.unmappable:
            fixed: list[Mode] = ["value", "file"] if parameter.template else ["value"]
            return self.parameter_field(key_path, parameter, initial, modes=fixed)
        if name in kind.default_columns:
            column = default_column(kind.default_columns[name], self.suite.columns)
            default = f"case.{column.name}" if column else ""
            return self.parameter_field(key_path, parameter, initial, modes=_PATH_FIRST, roots=ROOTS, default=default)
        if not self.old and parameter.required and any(column.name == name for column in self.suite.columns):
            initial = SettingValue("path", f"case.{name}")
        modes = _PATH_FIRST if name in USUALLY_MAPPED or name in kind.default_inputs else _VALUE_FIRST
        default = default_inputs(self.suite, kind).get(name, "")
        return self.parameter_field(key_path, parameter, initial, modes=modes, roots=ROOTS, default=default)

    def _passes(self, name: str) -> bool:
        """True if the saved evaluator passes a parameter of this name to its function."""
        start = self._initial
        return name in (*start.options, *start.inputs) and Python.with_options(start.options) is Python

    def passes_parameters(self, texts: Mapping[str, str]) -> bool:
        options = {name: texts.get(f"options.{name}") or None for name in ("code", "function")}
        return KINDS[self.kind].with_options(options) is Python

    def _objectives(self) -> Iterator[Field]:
        declared, saved = KINDS[self.kind].metrics, self._initial.objectives
        metrics = {metric.name: metric for metric in declared or ()}
        if declared is None:
            metrics = {name: MetricSpec(name) for name in (saved if self.old_of_kind else ())} | self._observed_metrics
        for name, metric in metrics.items():
            wanted = "true or false" if metric.boolean else "such as >= 0.8 or <= 2; or only maximize or minimize"
            about = f"What {name} must be for a trial to pass: {wanted}."
            yield objective_field(("objectives", name), f"Pass if {name}", saved, about, boolean=metric.boolean)
        if declared is None:
            yield others_field("Pass if", "score>=4, polite=true. Trying it lists them.")

    def about(self, field: Field | None) -> str:
        if field and field.key == "targets":
            return "Space ticks a target. With none ticked, it scores them all, and those added later."
        return super().about(field)

    async def after_try(self, detail: TrialDetail) -> None:
        if KINDS[self.kind].metrics is None:
            for check in detail.checks:
                for name, value in check.metrics.items():
                    self._observed_metrics[name] = MetricSpec(name, boolean=isinstance(value, bool))
            await self.refresh_fields()

    def draft(self, values: dict[str, Any]) -> EvaluatorSpec:
        settings, before = self.settings(values), self._initial.targets or []
        settings["objectives"] = settings.get("objectives", {}) | settings.pop("others", {})
        ticked = values.get("targets", [])
        return EvaluatorSpec.parse(settings | {"targets": (before if {*ticked} == {*before} else ticked) or None})
