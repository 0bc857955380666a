"""The results that a suite or a case gives for tools, as `tool_results`."""

from collections.abc import Sequence
from dataclasses import dataclass

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.tool_calls import is_subset
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text, quoted

_FORMS = "Give a map from each tool's name to its result, or a list of {name, arguments, result}."


@dataclass(frozen=True)
class GivenResult:
    arguments: dict[str, Json]
    """What a call's arguments must include for this result to answer it."""
    text: str
    failed: bool = False


def read_results(written: Json) -> dict[str, list[GivenResult]]:
    """Return the results of each tool, in the order in which they are written. Raises Refused."""
    if isinstance(written, dict):
        written = [{"name": name, "result": result} for name, result in written.items()]
    if not isinstance(written, list):
        raise Refused(f"{quoted(written)} is neither a map nor a list of tools' results.", _FORMS)
    results: dict[str, list[GivenResult]] = {}
    for item in written:
        complete: Json = {"arguments": {}} | item if isinstance(item, dict) else item
        match complete:
            case {"name": str(name), "arguments": dict(arguments), "result": result, **rest} if not rest:
                given = GivenResult(arguments, result_text(result))
            case {"name": str(name), "arguments": dict(arguments), "error": str(error), **rest} if not rest:
                given = GivenResult(arguments, error, failed=True)
            case _:
                hint = "An item has a `name`, a `result` or the text of an `error`, and optionally `arguments`."
                raise Refused(f"{quoted(item, 200)} is not a tool's result.", hint)
        results.setdefault(name, []).append(given)
    return results


def result_text(result: Json) -> str:
    return "null" if result is None else as_text(result)


def choose_result(results: Sequence[GivenResult], arguments: Json, earlier: Sequence[Json]) -> GivenResult | None:
    """Return the first result that fits a call's arguments. `earlier` has the arguments of the tool's earlier calls.

    Results that are given for the same arguments take turns, and the last of them repeats.
    """

    def first_fit(called: Json) -> GivenResult | None:
        return next((result for result in results if is_subset(result.arguments, called)), None)

    if not (first := first_fit(arguments)):
        return None
    alike = [result for result in results if result.arguments == first.arguments]
    return alike[min(sum(first_fit(called) is first for called in earlier), len(alike) - 1)]
