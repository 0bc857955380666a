"""Converts a target, column, etc. as users write it to its stored form, which has ids and the text of its files."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.scoring.kinds import Kind, is_file, stand_in
from evaltrail.domain.suite.file_parts import file_path, referenced_text
from evaltrail.domain.suite.measures import MEASURES, OVER_ATTEMPTS
from evaltrail.domain.suite.model import Column, Connection, Evaluator, Gate, Part, Suite, Target
from evaltrail.domain.suite.paths import ROOTS, TURN, bind_path
from evaltrail.domain.suite.prompt_options import PROMPT, sees_prompt
from evaltrail.domain.suite.templates import bind_template, doubled_names, map_texts, single_braced_names, texts_in
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.column_types import check_format, parse_type
from evaltrail.domain.values.typed import encode
from evaltrail.engine.calls.models.endpoint import check_header_name
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.registry import target_kind
from evaltrail.engine.editing import warnings
from evaltrail.engine.editing.conversations import bind_conversation
from evaltrail.engine.editing.source_settings import bind_source
from evaltrail.engine.project import specs
from evaltrail.engine.project.file_access import read_text

_Owner = Target | Evaluator | specs.TargetSpec | specs.EvaluatorSpec


def kind_of(part: _Owner) -> type[Kind]:
    if isinstance(part, Target | specs.TargetSpec):
        return target_kind(part.kind)
    from evaltrail.domain.scoring.evaluators.registry import evaluator_kind

    return evaluator_kind(part.kind)


def stored_kind_of(part: _Owner) -> type[Kind]:
    """Return a target's or evaluator's kind, or a placeholder without parameters if that kind isn't installed."""
    try:
        return kind_of(part)
    except Refused:
        return stand_in(Kind, part.kind)


def with_old_names(columns: Sequence[Column]) -> list[Column]:
    """Return the columns, plus an alias for each renamed column under the old name that data files still use."""
    names = {column.name for column in columns}
    return [*columns, *(replace(each, name=each.field) for each in columns if each.field and each.field not in names)]


def map_options(part: Part, change: Callable[[type[Kind], dict[str, Json]], dict[str, Json]]) -> Part:
    """Apply `change` to a target's or evaluator's options, per-target ones too. Anything else is returned as it is."""
    if not isinstance(part, Target | Evaluator):
        return part
    kind = stored_kind_of(part)
    if isinstance(part, Evaluator):
        overlays = {
            id: overlay | ({"options": change(kind, overlay["options"])} if "options" in overlay else {})
            for id, overlay in part.per_target.items()
        }
        part = replace(part, per_target=overlays)
    return replace(part, options=change(kind, part.options))


@dataclass
class Binder:
    root: Path
    columns: Sequence[Column]
    target_ids: Mapping[str, str]
    evaluator_ids: Mapping[str, str]
    warnings: list[str] = field(default_factory=list)
    has_answers: bool = False
    """True if a target says where its output has the answer."""

    @classmethod
    def of(cls, root: Path, suite: Suite) -> "Binder":
        targets, evaluators = ({part.name: part.id for part in parts} for parts in (suite.targets, suite.evaluators))
        has_answers = any(target.answer for target in suite.targets)
        return cls(root, with_old_names(suite.columns), targets, evaluators, has_answers=has_answers)

    def part(self, id: str, spec: specs.NamedSpec) -> Part:
        """Convert the spec of a target, column, etc. to stored form. `with_files` reads its `$file` options later."""
        part = self._part(id, spec.parse(spec.model_dump()))
        self.warnings += warnings.key_warnings(part)
        return part

    def _part(self, id: str, spec: specs.NamedSpec) -> Part:
        match spec:
            case specs.ColumnSpec():
                return Column(id, spec.name, parse_type(spec.type), check_format(spec.format), spec.field)
            case specs.SourceSpec():
                return bind_source(id, spec, self.columns)
            case specs.ConnectionSpec():
                _check_connection(spec)
                prices = {model: price.model_dump(exclude_none=True) for model, price in spec.prices.items()}
                return Connection(id, prices=prices, **spec.model_dump(exclude={"prices"}))
            case specs.TargetSpec():
                messages = self._path(spec.messages, "messages", ("output",))
                inputs = self._inputs(spec.inputs, ("case", *_turn_root(spec)))
                answer = self._path(spec.answer, "answer", ("output",))
                self.has_answers |= bool(answer)
                transform = spec.transform
                options, conversation = self._options(spec, spec.options), bind_conversation(spec, self.columns)
                return Target(id, spec.name, spec.kind, options, inputs, messages, answer, conversation, transform)
            case specs.EvaluatorSpec():
                return self._evaluator(id, spec)
        raise TypeError(spec)

    def with_files(self, part: Part) -> Part:
        """Return a target or evaluator with the current text of each file that its `$file` options name."""

        def read(_: type[Kind], options: dict[str, Json]) -> dict[str, Json]:
            assert isinstance(part, Target | Evaluator)
            filled = dict(options)
            for name, value in options.items():
                if is_file(value):
                    with within(field=f"options.{name}"):
                        path = file_path(value["$file"])
                        text = referenced_text(value["$file"], read_text(self.root / os.path.expanduser(path), path))
                    with within(value["$file"], f"options.{name}"):
                        filled[name] = value | {"text": self._template(part, name, encode(text))}
            return filled

        complete = map_options(part, read)
        self.warnings += [warning for warning in warnings.key_warnings(complete) if warning not in self.warnings]
        return complete

    def gate(self, spec: specs.GateSpec) -> Gate:
        metrics = {}
        for key, objective in encode(spec.metrics).items():
            if key in MEASURES:
                metrics[key] = objective
                continue
            # An evaluator's name may hold dots, and so may a metric's.
            owners = [name for name in self.evaluator_ids if key.startswith(f"{name}.")]
            if not owners and key.partition(".")[0] in OVER_ATTEMPTS:  # An evaluator of that name comes first.
                metrics[key] = objective
                continue
            if not owners and key.partition(".")[0] in ("latency", "cost"):
                raise unknown("metric", key, MEASURES, field=f"metrics.{key}")
            if not owners:
                error = unknown("evaluator", key.rpartition(".")[0] or key, self.evaluator_ids, field=f"metrics.{key}")
                hint = (
                    "Write EVALUATOR.METRIC, pass_hat_k.K or pass_at_k.K. "
                    "A gate can't name a check's metric: checks count in the pass rate."
                )
                raise Refused(error.message, f"{error.hint} {hint}", field=error.field)
            owner = max(owners, key=len)
            metrics[self.evaluator_ids[owner] + key.removeprefix(owner)] = objective
        return Gate(spec.min_pass_rate, metrics)

    def _evaluator(self, id: str, spec: specs.EvaluatorSpec) -> Evaluator:
        overlays = {}
        for name, overlay in spec.per_target.items():
            with within(field=f"per_target.{name}"):
                own = {"inputs": self._inputs(overlay.inputs, ROOTS), "options": self._options(spec, overlay.options)}
            overlays[self._target(name, "per_target")] = {key: values for key, values in own.items() if values}
        if spec.targets == []:
            raise Refused("It scores no target.", "Name a target, or leave `targets` out for all.", field="targets")
        self.warnings += warnings.evaluator_warnings(spec, self.columns, has_answers=self.has_answers)
        return Evaluator(
            id,
            spec.name,
            spec.kind,
            options=self._options(spec, spec.options),
            inputs=self._inputs(spec.inputs, ROOTS) | self._default_columns(spec),
            targets=spec.targets and [self._target(name, "targets") for name in dict.fromkeys(spec.targets)],
            when=self._path(spec.when, "when", ROOTS),
            per_target=overlays,
            extract=spec.extract,
            objectives=spec.objectives,
            transform=spec.transform,
        )

    def _default_columns(self, spec: specs.EvaluatorSpec) -> dict[str, str]:
        """Map an evaluator's unset inputs to their default columns, by column id so that a rename breaks nothing."""
        from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
        from evaltrail.domain.scoring.settings import default_column

        found = {}
        for name, names in evaluator_kind(spec.kind).default_columns.items():
            given = name in spec.inputs or spec.options.get(name) is not None
            if not given and (column := default_column(names, self.columns)):
                found[name] = f"case.@{column.id}"
        return found

    def _target(self, name: str, field: str) -> str:
        if name not in self.target_ids:
            raise unknown("target", name, self.target_ids, field=field)
        return self.target_ids[name]

    def _path(self, path: str | None, field: str, roots: Collection[str]) -> str | None:
        with within(field=field):
            return bind_path(path, self.columns, roots) if path else None

    def _inputs(self, inputs: Mapping[str, str], roots: Collection[str]) -> dict[str, Json]:
        return {name: self._path(path or " ", f"inputs.{name}", roots) for name, path in inputs.items()}

    def _options(self, owner: _Owner, options: Mapping[str, Json]) -> dict[str, Json]:
        kind, bound = kind_of(owner), {}
        for name, value in options.items():
            with within(field=f"options.{name}"):
                if is_file(value):
                    if not isinstance(value["$file"], str) or value.keys() - {"$file", "text"}:
                        raise Refused("A file is named like {$file: prompt.txt}, with nothing beside it.")
                    bound[name] = {"$file": value["$file"]}
                elif value is not None or name not in kind.parameters() or kind.parameters()[name].required:
                    for warning in warnings.option_warnings(kind, name, value, self.columns):
                        self._warn(owner, name, warning)
                    bound[name] = self._template(owner, name, value)
        return bound

    def _warn(self, owner: _Owner, option: str, warning: str) -> None:
        noun = "target" if isinstance(owner, Target | specs.TargetSpec) else "evaluator"
        self.warnings.append(f"In {option!r} of the {noun} {owner.name!r}, {warning}")

    def _template(self, owner: _Owner, name: str, value: Json) -> Json:
        kind = kind_of(owner)
        if not (template := name in kind.parameters() and kind.parameters()[name].template):
            return value
        prompted = owner.options if issubclass(kind, PromptedKind) else {}
        if prompted.get("syntax") == "jinja":
            for single in (found for text in texts_in(value) for found in single_braced_names(text, self.columns)):
                self._warn(owner, name, f"{{{single}}} is sent as it is. For its value, Jinja needs double braces.")
            return value
        for doubled in (found for text in texts_in(value) for found in doubled_names(text, self.columns)):
            warning = f"{{{{{doubled}}}}} is sent as the text {{{doubled}}}. For its value, write single braces."
            self._warn(owner, name, warning)
        bind = partial(
            bind_template,
            columns=self.columns,
            roots=(*template.roots, *_turn_root(owner)),
            extra=(*template.extra, *([PROMPT] if sees_prompt(name, prompted) else [])),
            any_name=bool(prompted.get("values")),
        )
        return map_texts(map_texts(value, template.expand_sample), bind)


def _turn_root(owner: _Owner) -> tuple[str, ...]:
    return (TURN,) if isinstance(owner, Target | specs.TargetSpec) and owner.conversation else ()


def _check_connection(spec: specs.ConnectionSpec) -> None:
    # No message repeats the value, because the value may be a secret.
    if spec.api_key_env and not specs.is_variable_name(spec.api_key_env):
        hint = "Give a name such as MY_KEY, and put the key in that variable or in .env."
        raise Refused("`api_key_env` is not the name of a variable.", hint, field="api_key_env")
    if spec.base_url and not re.match(r"\s*(https?://|\{\s*env\.)", spec.base_url, re.IGNORECASE):
        raise Refused("The base URL is not a URL.", "Write it like http://127.0.0.1:8080/v1.", field="base_url")
    if spec.base_url and re.match(r"[^/]*//[^/@:]*:[^/@{]+@", spec.base_url):
        hint = "Write {env.NAME} in its place, so that it stays out of the log."
        raise Refused("The base URL holds a password.", hint, field="base_url")
    for name, value in spec.headers.items():
        check_header_name(name, "headers")
        if not (value.strip().isascii() and value.strip().isprintable()):
            raise Refused(f"The header {name!r} has a character that no header can.", "Use ASCII.", field="headers")
        if sum(other.lower() == name.lower() for other in spec.headers) > 1:
            raise Refused(f"The header {name!r} is given twice.", "Keep one spelling.", field="headers")
    for name in spec.params.keys() & {"model", "messages", "input", "stream"}:
        hint = "Replies are read whole." if name == "stream" else "Each target or judge sets it."
        raise Refused(f"`params` can't hold {name!r}.", hint, field="params")
