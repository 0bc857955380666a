"""What the tab reads off the UI thread: first the comparison, then its explanation."""

from dataclasses import dataclass, field

from evaltrail.engine import Comparison, EvaltrailError, Explanation, Workspace
from evaltrail.tui.compare.sides import Sides


@dataclass(frozen=True)
class ExplanationResult:
    explanation: Explanation | None = None
    refusal: str = ""
    moves: dict[str, list[int]] = field(default_factory=dict)
    """By case name, each cause that moved it, as its index."""


def load_comparison(workspace: Workspace, sides: Sides) -> Comparison | str:
    """Or why there is none."""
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
