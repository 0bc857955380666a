"""Summarizes targets, evaluators and the Setup tab's other items: one line for its list, and more for its preview."""

from collections.abc import Iterator, Mapping

from rich.text import Text

from evaltrail.domain.scoring.defaults import default_options, trace_inputs
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.code import CodeEvaluator
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.kinds import is_file
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import (
    ConnectionSpec,
    EvaluatorSpec,
    GateSpec,
    JudgeSpec,
    OutputSpec,
    SourceSpec,
    SuiteView,
    TableSpec,
    TargetSpec,
)
from evaltrail.engine.frontend import output_in_words, stored_target_kind
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.transform_text import transform_lines
from evaltrail.tui.setup.column_mappings import format_mapping
from evaltrail.tui.setup.connections import format_prices
from evaltrail.tui.setup.objectives import format_objective
from evaltrail.tui.setup.source_tables import format_join

_MAX_LINE_LENGTH = 4000

Blocks = Iterator[tuple[str, list[str]]]


def format_blocks(blocks: Blocks) -> Text:
    """Render each block as a bold heading above its lines. A block with no lines is left out."""
    body = Text()
    for heading, lines in blocks:
        if lines:
            body.append(one_line(heading, 60) + "\n", "bold")
            for line in lines:
                shown = line if len(line) <= _MAX_LINE_LENGTH else f"{line[:_MAX_LINE_LENGTH]}…"
                body.append(literal(shown)).append("\n")
            body.append("\n")
    body.rstrip()
    return body


def _option(value: Json) -> str:
    return f"the text of {value['$file']}" if is_file(value) else as_text(value)


def _parameters(options: Mapping[str, Json], inputs: Mapping[str, str]) -> list[str]:
    mapped = [f"{name} ← {path}" for name, path in inputs.items()]
    return [*mapped, *(f"{name} = {_option(value)}" for name, value in options.items())]


def _objectives(objectives: Mapping[str, Json]) -> list[str]:
    return [f"{name} {format_objective(stored)}" for name, stored in objectives.items()]


def target_line(target: TargetSpec) -> str:
    kind = [target.kind, "conversation"] if target.conversation else [target.kind]
    # A bare `true` would say nothing, so a switch shows as its name.
    options = (
        name if value is True else _option(value) for name, value in target.options.items() if value is not False
    )
    return " · ".join([*kind, *options, *target.inputs.values()])


def target_blocks(suite: SuiteView, target: TargetSpec) -> Blocks:
    yield target.kind, [stored_target_kind(target.kind).summary()]
    paths = {name: path for name, path in (("answer", target.answer), ("messages", target.messages)) if path}
    yield "Settings", [*_parameters(target.options, target.inputs), *_parameters({}, paths)]
    yield "Transform", transform_lines(target.transform)
    if conversation := target.conversation and target.conversation.written():
        user = {f"user {name}": value for name, value in conversation.pop("user", {}).items()}
        yield "Conversation", _parameters(conversation | user, {})
    scorers = [each for each in suite.evaluators if not each.targets or target.name in each.targets]
    lines = [f"{evaluator.name}: {evaluator_line(evaluator)}" for evaluator in scorers]
    yield "Scored by", lines or ["Only each case's own checks. a adds an evaluator for all."]


def evaluator_line(evaluator: EvaluatorSpec) -> str:
    only = [f"for {', '.join(evaluator.targets)}"] if evaluator.targets else []
    return " · ".join([evaluator.kind, *_objectives(evaluator.objectives), *only])


def default_inputs(suite: SuiteView, kind: type[EvaluatorKind]) -> dict[str, str]:
    """Describe where each of a kind's inputs is read from, unless the evaluator says otherwise."""
    defaults = dict(kind.default_inputs)
    if defaults.get("actual") == "output":
        defaults["actual"] = default_answer(suite)
    for name, path in kind.trace_inputs.items():
        if traced := [target.name for target in suite.targets if name in trace_inputs(target, kind)]:
            others = f", else {defaults[name]}" if name in defaults else ""
            defaults[name] = path if len(traced) == len(suite.targets) else f"{path} for {', '.join(traced)}{others}"
    return defaults


def default_answer(suite: SuiteView) -> str:
    answers = {target.answer or "output" for target in suite.targets} or {"output"}
    return answers.pop() if len(answers) == 1 else "each target's answer"


def judge_defaults(suite: SuiteView, kind: type[EvaluatorKind]) -> dict[str, Json]:
    """Return the options that the suite's default judge gives to an evaluator of this kind."""
    return default_options(suite.judge.written(), kind)


def evaluator_blocks(suite: SuiteView, evaluator: EvaluatorSpec) -> Blocks:
    declared = stored_evaluator_kind(evaluator.kind)
    kind = declared.with_options(evaluator.options)
    defaults = {name: path for name, path in default_inputs(suite, kind).items() if name not in evaluator.options}
    yield evaluator.kind, [declared.summary()]
    yield "Settings", _parameters(evaluator.options, defaults | evaluator.inputs)
    inherited = {name: value for name, value in judge_defaults(suite, kind).items() if name not in evaluator.options}
    yield "From the default judge", _parameters(inherited, {})
    objectives = {metric.name: True for metric in kind.metrics or () if metric.boolean}
    objectives |= ({"match": True} if issubclass(kind, CodeEvaluator) else {}) | evaluator.objectives
    unset = "No threshold is set, so its numbers decide nothing. e sets one."
    yield "Objectives", _objectives(objectives) or [unset]
    yield "Scores", [", ".join(evaluator.targets or ["Every target"])]
    yield "Only when", [evaluator.when] if evaluator.when else []
    yield "Transform", transform_lines(evaluator.transform)
    yield "Extract", _parameters(evaluator.extract, {})
    for target, overlay in evaluator.per_target.items():
        yield f"For {target}", _parameters(overlay.options, overlay.inputs)


def connection_line(connection: ConnectionSpec) -> str:
    return connection.base_url or "the default endpoint"


def connection_blocks(suite: SuiteView, connection: ConnectionSpec) -> Blocks:
    settings = connection.written()
    prices = settings.pop("prices", {})
    yield "Settings", _parameters(settings, {})
    sides = "in, out and cached" if any("cached_input" in price for price in prices.values()) else "in and out"
    yield f"USD a million tokens, {sides}", format_prices(prices).splitlines()
    parts: list[TargetSpec | EvaluatorSpec] = [*suite.targets, *suite.evaluators]
    users = [part.name for part in parts if part.options.get("connection") == connection.name]
    targets = ((each.name, each.conversation.user) for each in suite.targets if each.conversation)
    users += [f"the simulated user of {name}" for name, user in targets if user and user.connection == connection.name]
    users += ["The default judge"] if suite.judge.connection == connection.name else []
    yield "Used by", users or ["No target or evaluator."]


def judge_line(judge: JudgeSpec) -> str:
    params = [f"{name} = {as_text(value)}" for name, value in judge.params.items()]
    return " · ".join(filter(None, [judge.connection, judge.model, *params])) or "no default"


def judge_blocks(suite: SuiteView, judge: JudgeSpec) -> Blocks:
    yield (
        "The default judge",
        ["Evaluators and checks that ask a chat model use these settings, unless they have their own."],
    )
    yield "Settings", _parameters(judge.written(), {}) or ["None yet. e sets them."]


def _requirements(gate: GateSpec) -> list[str]:
    rate = [] if gate.min_pass_rate is None else [f"pass rate >= {gate.min_pass_rate * 100:g}%"]
    return [*rate, *_objectives(gate.metrics)] or ["no case fails or errs"]


def gate_line(gate: GateSpec) -> str:
    return " · ".join(_requirements(gate))


def gate_blocks(suite: SuiteView, gate: GateSpec) -> Blocks:
    yield "A run passes if, for each target", [*_requirements(gate), "every must-pass case passes"]


def rows_line(table: TableSpec) -> str:
    return table.path or f"{table.database or table.database_env} · {' '.join((table.query or '').split())}"


def source_blocks(suite: SuiteView, source: SourceSpec) -> Blocks:
    yield "Rows", _settings(source)
    if source.where or source.sample:
        sampled = [f"a sample of {source.sample:,}, with seed {source.seed}"] if source.sample else []
        yield "Taken", [*(f"where {condition}" for condition in source.where), *sampled]
    for name, link in source.links.items():
        yield f"Link {name}, to {'a set' if link.many else 'one row'}", [*_settings(link), f"on {format_join(link.on)}"]
    columns = source.columns or {}
    mappings = [f"{name} ← {format_mapping(mapping.written(), source.links)}" for name, mapping in columns.items()]
    yield "Columns", mappings or ["Each field feeds the column of its name."]
    if source.checks:
        yield "Checks", [f"Each row's own, from the field {source.checks}."]
    if source.promptfoo:
        yield "Checks", ["The rows are promptfoo's tests, and their assertions are the checks."]
    if source.run_code:
        yield "Code", ["The rows' checks may run Python or JavaScript."]
    yield "Cases", ["They follow the rows, so they are read-only. s reads the rows again, as every run does."]


def _settings(table: TableSpec) -> list[str]:
    return [f"{key} = {value}" for key, value in table.written().items() if key in TableSpec.model_fields]


def output_line(output: OutputSpec) -> str:
    return output_in_words(output) or "none"


def output_blocks(suite: SuiteView, output: OutputSpec) -> Blocks:
    yield "Each complete run's trials are added to", [output_in_words(output) or "No file or table. e chooses one."]
