"""Resolves an evaluator's parameters for one target into fixed options and paths that are read in each trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.patterns import extract, read_pattern
from evaltrail.domain.scoring.evaluators.registry import evaluator_kind, stored_evaluator_kind, unknown_evaluator_kind
from evaltrail.domain.scoring.kinds import option_refusal, option_values
from evaltrail.domain.suite.model import Evaluator
from evaltrail.domain.suite.paths import Path, parse_path
from evaltrail.domain.suite.templates import parse_template
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, decode

USUALLY_MAPPED = ("expected", "question", "contexts", "reference")


class _HasName(Protocol):
    """Anything with a name, so that `default_column` accepts both stored columns and a form's unsaved ones."""

    @property
    def name(self) -> str: ...


C = TypeVar("C", bound=_HasName)


def default_column(names: Sequence[str], columns: Sequence[C]) -> C | None:
    """Return the column that has one of `names`, ignoring letter case, or None. An earlier name is preferred."""
    return next((column for name in names for column in columns if column.name.strip().casefold() == name), None)


@dataclass(frozen=True)
class Settings:
    kind: type[EvaluatorKind]
    options: dict[str, Value]
    """An evaluator's options as the user gave them, with files replaced by their text and tags like `$date` decoded."""
    extracted: dict[str, Value]
    """An evaluator's options, each narrowed to the match of its `extract` pattern if it has one."""
    fixed: dict[str, Value]
    """The validated options, plus the default of each parameter that is neither an option nor an input."""
    reads: dict[str, Path]
    """The path to read in each trial, by input name. A path in a template is included, keyed by its own text."""

    @classmethod
    def of(
        cls, evaluator: Evaluator, target: str | None, implied: Mapping[str, Path], *, allow_unknown_kind: bool = False
    ) -> "Settings":
        """Resolve an evaluator's parameters for one target. Refuses an invalid parameter, but not a missing one."""
        kind = (stored_evaluator_kind if allow_unknown_kind else evaluator_kind)(evaluator.kind)
        if allow_unknown_kind and kind.plugin:
            try:
                return cls._resolve(kind, evaluator, target, implied)
            except Refused:  # The settings were saved under another version of the plug-in, and must still be read.
                kind = unknown_evaluator_kind(evaluator.kind)
        return cls._resolve(kind, evaluator, target, implied)

    @classmethod
    def _resolve(
        cls, kind: type[EvaluatorKind], evaluator: Evaluator, target: str | None, implied: Mapping[str, Path]
    ) -> "Settings":
        inputs, stored = settings_for_target(evaluator, target)
        kind = kind.with_options(stored)
        _check_names(kind, {"options": stored, "inputs": inputs, "extract": evaluator.extract})
        for name in kind.unmappable:
            if name in inputs:
                message = f"{name!r} can't be mapped: data must not choose "
                message += "who judges, or how." if kind.paid else "the code that runs."
                raise Refused(message, "Give it as an option.", field=f"inputs.{name}")
        for name, pattern in evaluator.extract.items():
            try:
                read_pattern(pattern)
            except ValueError as error:
                raise Refused(f"Extract for {name!r}: {error}.", field=f"extract.{name}") from None
        options = {name: decode(value) for name, value in option_values(stored).items()}
        defaults = {name: parse_path(path) for name, path in kind.default_inputs.items()}
        reads = {name: path for name, path in {**defaults, **implied}.items() if name not in options}
        reads |= {name: parse_path(path) for name, path in inputs.items()}
        extracted = dict(options)
        for name in (name for name in options if name in evaluator.extract):
            try:
                extracted[name] = extract(evaluator.extract[name], options[name])
            except ValueError as error:
                raise option_refusal({name: options[name]}, error) from None
        validated = vars(kind.from_options(extracted, mapped=reads))
        fixed = {
            name: validated[key]
            for key, field in kind.model_fields.items()
            if (name := field.alias or key) in options or not (field.is_required() or name in reads)
        }
        for name in kind.unused_parameters(fixed):
            reads.pop(name, None)
            fixed.setdefault(name, None)
        for name, parameter in kind.parameters().items():
            if parameter.template and name in fixed:
                reads |= {str(path): path for path in parse_template(fixed[name]).paths}
        return cls(kind, options, extracted, fixed, reads)

    def check_complete(self) -> None:
        for name, parameter in self.kind.parameters().items():
            if name not in self.fixed and name not in self.reads:
                section = "inputs" if name in USUALLY_MAPPED else "options"
                message = f"The {self.kind.kind} evaluator needs {name!r}."
                fixed_only = self.kind.takes_extra or name in self.kind.unmappable
                hint = f"{parameter.help} Give it as an option" + ("." if fixed_only else " or an input.")
                if section == "inputs" and not fixed_only:
                    hint = f"{parameter.help} Map it in `inputs`, as `{name}: case.COLUMN`, or fix it in `options`."
                if name == "model" and self.kind.paid and not self.kind.embeds:
                    hint = f"{parameter.help} Give it as an option, or in the suite's default `judge`."
                raise Refused(message, hint, field=f"{section}.{name}")
        self.kind.check_together(self.fixed, self.reads)


def settings_for_target(evaluator: Evaluator, target: str | None) -> tuple[dict[str, str], dict[str, Json]]:
    """Return the evaluator's inputs and options with one target's overrides applied.

    A target's input also overrides the evaluator's option of the same name, and the other way round.
    """
    overlay = evaluator.per_target.get(target, {}) if target else {}
    for key in overlay:
        if key not in ("inputs", "options"):
            raise unknown("per-target setting", key, ("inputs", "options"), field=key)
    own_inputs, own_options = overlay.get("inputs", {}), overlay.get("options", {})
    inputs = {name: path for name, path in evaluator.inputs.items() if name not in own_options} | own_inputs
    options = {name: value for name, value in evaluator.options.items() if name not in own_inputs} | own_options
    for name in inputs:
        if name in options:
            hint = "Keep either the input or the option."
            raise Refused(f"Parameter {name!r} is both mapped and fixed.", hint, field=f"inputs.{name}")
    return inputs, options


def _check_names(kind: type[EvaluatorKind], sections: Mapping[str, Mapping[str, Json]]) -> None:
    for section, names in sections.items():
        for name in names:
            if name not in kind.parameters() and not kind.takes_extra:
                raise unknown(f"{kind.kind} parameter", name, kind.parameters(), field=f"{section}.{name}")
