"""Reads a row of a promptfoo spreadsheet as a test. Its `__expected` cells are assertions, such as `contains: x`."""

import re

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.parameters import read_number
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text, decode, quoted
from evaltrail.engine.sources.promptfoo.code import JAVASCRIPT_ENDINGS
from evaltrail.engine.sources.promptfoo.nodes import FILE

# A cell that begins with any other word is an expected text, so this must have the types that aren't converted too.
_TYPES = (
    r"(?:agent|llm|search)-rubric|answer-relevance|[bg]leu|classifier|i?contains(?:-all|-any)?|"
    r"(?:contains|is)-(?:html|json|sql|xml)|context-(?:faithfulness|recall|relevance)|conversation-relevance|cost|"
    r"equals|(?:model-graded-)?factuality|finish-reason|g-eval|guardrails|is-refusal|is-valid-function-call|"
    r"is-valid-openai-(?:function|tools)-call|javascript|latency|levenshtein|pi|meteor|model-graded-closedqa|"
    r"moderation|perplexity(?:-score)?|python|regex|rouge-[lns]|ruby|similar:(?:cosine|dot|euclidean)|similar|"
    r"starts-with|tool-call-f1|skill-used|trace-(?:error-spans|span-count|span-duration)|webhook|word-count|"
    r"trajectory:(?:goal-success|tool-args-match|step-count|tool-sequence|tool-used)"
)
_ASSERTION = re.compile(rf"(not-)?({_TYPES})(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_OTHER_NAMES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_HAS_DEFAULT_THRESHOLD = re.compile(r"answer-relevance|context-.*|cost|latency|levenshtein|similar")
_LISTED = re.compile(r'[\s,]*+(?:"((?>\\["\\]|""|[^"])*+)"\s*+(?:,|$)|([^",][^,]*+)|$)')


def comma_separated(text: str) -> list[str]:
    """Split a list such as `a, "b, c"`."""
    items, at = [], 0
    while at < len(text):
        if not (found := _LISTED.match(text, at)):
            raise Refused(f"A quote in the list {quoted(text)} doesn't enclose an item.")
        if found[1] is not None:
            items.append(re.sub(r'\\(["\\])|"(")', lambda escape: escape[1] or escape[2], found[1]))
        elif found[2]:
            items.append(found[2].strip())
        at = found.end()
    return items


def _assertion(cell: str) -> dict[str, Json]:
    word, colon, rest = cell.partition(":")
    if colon and word in _OTHER_NAMES:
        return {"type": _OTHER_NAMES[word], "value": rest.strip()}
    if cell.startswith(FILE) and (cell.endswith(JAVASCRIPT_ENDINGS) or re.search(r"\.py($|:)", cell)):
        return {"type": "javascript" if cell.endswith(JAVASCRIPT_ENDINGS) else "python", "value": cell}
    if not (found := _ASSERTION.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    negation, type, threshold, value = found.groups()
    default = (0.8 if type == "similar" else 0.75) if _HAS_DEFAULT_THRESHOLD.fullmatch(type) else None
    threshold = read_number(threshold) if threshold else default
    return {"type": f"{negation or ''}{type}", "value": value and value.strip(), "threshold": threshold}


def _number(column: str, cell: str) -> float:
    try:
        return read_number(cell)
    except ValueError:
        raise Refused(f"{quoted(cell)} in the column {column} is not a number.") from None


def row_as_test(row: dict[str, Json]) -> dict[str, Json]:
    test: dict[str, Json] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
    cells = {column.strip(): "" if cell is None else as_text(decode(cell)) for column, cell in row.items()}
    thresholds = {}
    for column, cell in cells.items():
        special, _, name = column.partition(":")
        if column.lower().startswith("__expected") and not column.startswith("__expected"):
            raise Refused(f"promptfoo doesn't take the column {column} for assertions.", "Write it in lower case.")
        if not re.match(
            r"__(expected|metadata|config:|(prefix|suffix|description|providerOutput|metric|threshold)$)", column
        ):
            test["vars"][column] = cell
        elif not cell.strip():
            continue
        elif column.startswith("__expected"):
            test["assert"].append(_assertion(cell.strip()))
        elif column in ("__prefix", "__suffix"):
            test["options"][column[2:]] = cell
        elif special == "__metadata" and name.endswith("[]"):
            test["metadata"][name[:-2]] = [each.strip().replace("\\,", ",") for each in re.split(r"(?<!\\),", cell)]
        elif special == "__metadata":
            test["metadata"][name or "metadata"] = cell
        elif setting := re.fullmatch(r"__config:__expected(\d{0,4}):threshold", column):
            thresholds[int(setting[1] or 1)] = _number(column, cell)
        elif column != "__metric":
            test[column[2:]] = _number(column, cell) if column == "__threshold" else cell
    for number, assertion in enumerate(test["assert"], 1):
        assertion["metric"] = cells.get("__metric") or None
        assertion["threshold"] = thresholds.get(number, assertion.get("threshold"))
    return test
