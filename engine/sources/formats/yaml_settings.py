"""Reads options and checks from YAML, so that `1.50` or `007` stays that text for a parameter that takes text."""

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.project.yaml_parsing.yaml_nodes import Map, Seq, as_written


def read_options(kind: type[Kind], given: Map) -> dict[str, Json]:
    from evaltrail.domain.scoring.evaluators.base import EvaluatorKind  # The kinds are slow to import.

    kind = kind.with_options(given) if issubclass(kind, EvaluatorKind) else kind
    return {name: _read_option(kind, name, given, name) for name in given}


def _read_option(kind: type[Kind], name: str, holder: Map, key: str) -> Json:
    if name not in kind.parameters() or kind.parameters()[name].shape != "text":
        return holder[key]
    if isinstance(holder[key], Map) and list(holder[key].values()) == [None]:
        hint = "Put text that begins with { in quotes."
        raise Refused(f"Option {name!r} reads as a map.", hint, field=f"options.{name}")
    return as_written(holder, key)


def read_checks(items: Seq) -> list[Json]:
    """Return a YAML list of checks, each as it is written. `bind_checks` validates them."""
    checks = []
    for index, item in enumerate(items):
        with within(f"Check {index + 1}", f"checks.#{index}"):
            checks.append(_read_check(item) if isinstance(item, Map) else item)
    return checks


def read_listed_turns(items: Seq) -> list[Json]:
    """Return a YAML list of a conversation's turns, with what each one says and checks as it is written."""
    turns = []
    for index, item in enumerate(items):
        if not isinstance(item, Map):
            turns.append(as_written(items, index))
            continue
        turns.append(turn := {key: as_written(item, key) if key == "say" else value for key, value in item.items()})
        if isinstance(item.get("checks"), Seq):
            with within(f"Turn {index + 1}", f"#{index}"):
                turn["checks"] = read_checks(item["checks"])
    return turns


def _read_check(item: Map) -> Json:
    # The kinds are slow to import.
    from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
    from evaltrail.engine.editing.checks import short_kind

    short = short_kind(item)
    kind = evaluator_kind(short or str(item["kind"]))
    check = {key: as_written(item, key) if key == "name" else value for key, value in item.items()}
    if isinstance(item.get("options"), Map):
        check["options"] = read_options(kind, item["options"])
    if short and kind.are_options(item[short]):
        check[short] = read_options(kind, item[short])
    elif short and (main := kind.main_parameter()):
        check[short] = _read_option(kind, main, item, short)
    return {key: value for key, value in check.items() if value is not None or key == short}
