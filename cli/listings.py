"""Prints a suite's columns, targets, evaluators and other named items, for `suite show` and the `list` commands."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from evaltrail.cli.printing import note, print_json_list, say
from evaltrail.cli.source_shorthand import format_column_mapping
from evaltrail.cli.tables import print_fields, print_table
from evaltrail.domain.results.figures import percent
from evaltrail.domain.scoring.kinds import is_file
from evaltrail.domain.suite.measures import threshold_subject
from evaltrail.domain.suite.objectives import Objective
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import (
    ColumnSpec,
    ConnectionSpec,
    EvaluatorSpec,
    GateSpec,
    JudgeSpec,
    Overlay,
    Price,
    SourceSpec,
    TableSpec,
    TargetSpec,
)
from evaltrail.engine.frontend import NamedSpec
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.transform_text import transform_lines

_LONGEST_OPTION = 200

Fields = Iterator[tuple[str, str]]


def print_columns(columns: Sequence[ColumnSpec], indent: int = 0) -> None:
    extras = {"Format": [each.format for each in columns], "In files": [each.field for each in columns]}
    used = {header: values for header, values in extras.items() if any(values)}
    rows = ([each.name, each.type, *(values[i] or "" for values in used.values())] for i, each in enumerate(columns))
    print_table(["Name", "Type", *used] if used or not indent else ["", ""], rows, indent=indent)


def print_parts(parts: Sequence[NamedSpec], indent: int = 0) -> None:
    for part in parts:
        title = literal(one_line(part.name), "bold")
        if isinstance(part, TargetSpec | EvaluatorSpec):
            title.append(f" ({part.kind})", "not bold")
        say(title, indent=indent)
        print_fields(_FIELDS[type(part)](part), indent=indent + 2)


def print_list(parts: Sequence[NamedSpec], as_json: bool, add_command: str) -> None:
    """Print a suite's columns, targets or other named items. If there are none, suggest `add_command`."""
    if as_json:
        print_json_list(part.model_dump() for part in parts)
    elif not parts:
        note(f"There are none yet. Add one with `evaltrail {add_command}`.")
    elif columns := [part for part in parts if isinstance(part, ColumnSpec)]:
        print_columns(columns)
    else:
        print_parts(parts)


def gate_rules(gate: GateSpec) -> list[str]:
    rate = [] if gate.min_pass_rate is None else [f"pass rate >= {percent(gate.min_pass_rate)}"]
    means = [_objective(threshold_subject(metric), objective) for metric, objective in gate.metrics.items()]
    return rate + means or ["no case fails or errs"]


def judge_lines(judge: JudgeSpec) -> list[str]:
    settings = judge.written()
    return _options({key: settings[key] for key in ("connection", "model", "params") if key in settings})


def _objective(metric: str, stored: Json) -> str:
    return f"{metric} {'' if isinstance(stored, dict) else '= '}{Objective.from_json(stored)}"


def _labelled(label: str, lines: Sequence[str | None]) -> Fields:
    return ((label if place == 0 else "", line) for place, line in enumerate(filter(None, lines)))


def _options(options: Mapping[str, Json]) -> list[str]:
    return [f"{key} = {_option_value(value)}" for key, value in options.items()]


def _option_value(value: Json) -> str:
    if not is_file(value):
        return one_line(as_text(value), _LONGEST_OPTION)
    earlier = f", then: {one_line(as_text(value['text']), _LONGEST_OPTION)}" if "text" in value else ""
    return f"the text of {value['$file']}{earlier}"


def _parameters(part: TargetSpec | EvaluatorSpec | Overlay) -> Fields:
    yield from _labelled("options", _options(part.options))
    yield from _labelled("inputs", [f"{parameter} ← {path}" for parameter, path in part.inputs.items()])


def _target(target: TargetSpec) -> Fields:
    yield from _parameters(target)
    yield from _labelled("transform", transform_lines(target.transform))
    yield from _labelled("answer", [target.answer])
    yield from _labelled("messages", [target.messages])
    conversation = target.conversation.written() if target.conversation else {}
    user = conversation.pop("user", {})
    yield from _labelled("conversation", _options(conversation))
    yield from _labelled("user", _options(user))


def _evaluator(evaluator: EvaluatorSpec) -> Fields:
    yield from _labelled("targets", [", ".join(evaluator.targets or ())])
    yield from _labelled("when", [evaluator.when])
    yield from _parameters(evaluator)
    for target, own in evaluator.per_target.items():
        yield from _labelled(f"for {target}", [line for _, line in _parameters(own)])
    yield from _labelled("transform", transform_lines(evaluator.transform))
    yield from _labelled("extract", _options(evaluator.extract))
    yield from _labelled("objectives", [_objective(*each) for each in evaluator.objectives.items()])


def _connection(connection: ConnectionSpec) -> Fields:
    yield "base URL", connection.base_url or "OpenAI's"
    yield from _labelled("key in", [connection.api_key_env])
    yield from _labelled("API", [connection.api])
    yield from _labelled("headers", _options(connection.headers))
    yield from _labelled("params", _options(connection.params))
    yield from _labelled("prices", [_price(*each) for each in connection.prices.items()])
    limits = {"requests": connection.requests_per_minute, "tokens": connection.tokens_per_minute}
    yield from _labelled("limits", [f"{limit:,} {unit} a minute" for unit, limit in limits.items() if limit])


def _price(model: str, price: Price) -> str:
    cached = "" if price.cached_input is None else f" (${price.cached_input:g} if cached)"
    return f"{model}: ${price.input:g} in{cached}, ${price.output:g} out, a million tokens"


def _source(source: SourceSpec) -> Fields:
    yield from ((key, as_text(value)) for key, value in source.written().items() if key in TableSpec.model_fields)
    yield from _labelled("checks", [source.checks, "promptfoo's assertions" if source.promptfoo else None])
    yield from _labelled("run_code", ["true" if source.run_code else None])
    yield from _labelled("where", source.where)
    yield from _labelled("sample", [f"{source.sample:,}, with seed {source.seed}" if source.sample else None])
    for name, link in source.links.items():
        on = ",".join(f"{ours}={theirs}" for ours, theirs in link.on.items())
        yield from _labelled(f"link {name}", _options(link.written() | {"on": on}))
    feeds = [f"{column} ← {format_column_mapping(feed)}" for column, feed in (source.columns or {}).items()]
    yield from _labelled("columns", feeds or ["each field fills the column of its name"])


_FIELDS: dict[type[NamedSpec], Callable[[Any], Fields]] = {
    TargetSpec: _target,
    EvaluatorSpec: _evaluator,
    ConnectionSpec: _connection,
    SourceSpec: _source,
}
