"""Loads a comparison and its explanation for the Compare tab. These functions run off the UI thread."""

from dataclasses import dataclass, field

from evaltrail.engine import Comparison, EvaltrailError, Explanation, Workspace
from evaltrail.tui.compare.sides import Sides


@dataclass(frozen=True)
class ExplanationResult:
    explanation: Explanation | None = None
    refusal: str = ""
    moves: dict[str, list[int]] = field(default_factory=dict)
    """Maps a case's name to the causes that changed its result, as indexes into `explanation.causes`."""


def load_comparison(workspace: Workspace, sides: Sides) -> Comparison | str:
    """Return the comparison of two sides, or an error message if they can't be compared."""
    try:
        return workspace.runs.compare(*sides)[0]
    except EvaltrailError as error:
        return error.message


def load_explanation(workspace: Workspace, sides: Sides) -> ExplanationResult:
    try:
        why = ExplanationResult(explanation := workspace.runs.explain(*sides)[0])
        for index, cause in enumerate(explanation.causes):
            for moved in cause.cases():
                why.moves.setdefault(moved.case, []).append(index)
    except EvaltrailError as error:
        return ExplanationResult(refusal=str(error))
    return why
