"""A case's checks as people read and type them: one check on a line, such as `keywords: [30 days]`."""

import json
import re
from collections.abc import Sequence

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kinds import Parameter
from evaltrail.domain.suite.checks import check_name, with_ids
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text

_PLAIN = re.compile(r"(\d+ )?[^\W\d_]([\w .'!()/-]*[\w.!)])?")
_PLAIN_OUTSIDE_BRACKETS = re.compile(r"(\d+ )?[^\W\d_]([\w .,'?!()/-]*[\w.?!)])?")
_KEYWORDS = ("true", "false", "null")
_KIND_EQUALS = re.compile(r"\s*([\w.-]+)=(.*)", re.DOTALL)


def check_line(written: Json) -> str:
    """Return a check, as `CaseView.checks` has it, as one line of YAML that reads back as the same check."""
    if not isinstance(written, dict) or len(written) != 1:
        return _flow(written)
    [(key, value)] = written.items()
    if key == "kind":
        return _flow(value)
    return f"{_flow(key)}: {value if _is_plain(value, _PLAIN_OUTSIDE_BRACKETS) else _flow(value)}"


def named_checks(checks: Sequence[Json]) -> dict[str, str]:
    """Return what each of a case's checks asks for, by the name that its results have, such as `judge#2`."""
    if not checks:
        return {}
    from evaltrail.engine.editing.checks import short_kind  # The kinds are slow to import.

    named = with_ids({"kind": short_kind(check) or check["kind"], "name": check.get("name")} for check in checks)
    return dict(zip(map(check_name, named), map(_without_name, checks), strict=True))


def _without_name(written: Json) -> str:
    """Describe a check beside its name. If that is its kind, and it has only its main parameter, that is enough."""
    return as_text(*written.values()) if len(written) == 1 and "kind" not in written else check_line(written)


def checks_text(checks: Sequence[Json]) -> str:
    """Return a case's checks as a YAML list with one check on each line."""
    return "\n".join(f"- {check_line(check)}" for check in checks)


def checks_in_brief(checks: Sequence[Json]) -> str:
    """Return all of a case's checks on one line, for a table's cell."""
    return "; ".join(map(check_line, checks))


def _flow(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if _is_plain(value, _PLAIN):
        return str(value)
    return json_as_yaml(value)


def json_as_yaml(value: Json, indent: int | None = None) -> str:
    """Serialize as JSON that is also valid YAML, by escaping characters that YAML forbids or takes for newlines."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _is_plain(value: Json, pattern: re.Pattern[str]) -> bool:
    """True if the value is text that needs no quotes."""
    return isinstance(value, str) and value.lower() not in _KEYWORDS and bool(pattern.fullmatch(value))


def parse_checks(text: str) -> list[Json]:
    """Parse a YAML or JSON list of checks, or a single check. Blank text holds none."""
    from evaltrail.engine.sources.formats.check_cells import read_cell  # YAML is slow to import.

    return read_cell(text)


def parse_check_option(text: str) -> list[Json]:
    """Parse the value of `--check`. It is YAML, or `KIND=VALUE`, whose value is read like that of `--option`."""
    from evaltrail.domain.scoring.evaluators.registry import evaluator_kind  # The kinds are slow to import.

    if found := _KIND_EQUALS.fullmatch(text):
        kind = evaluator_kind(found[1])
        parameter = kind.parameters().get(kind.main_parameter() or "")
        if parameter and not _is_collection(parameter, found[2]):
            return [{found[1]: parameter.parse(found[2])}]
        text = f"{found[1]}: {found[2]}"
    if not (checks := parse_checks(text)):
        raise Refused("The check is empty.", "Write it like `keywords: [30 days]`.")
    return checks


def _is_collection(parameter: Parameter, text: str) -> bool:
    """True if the text spells a list or a map for the parameter. `keywords=[a, b]` must not become one keyword."""
    if parameter.shape == "structure":
        return text.lstrip().startswith(("[", "{"))
    return parameter.takes_list and text.lstrip().startswith("[")
