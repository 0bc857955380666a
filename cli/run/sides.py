"""The two sides of `run compare` and `run explain`, of which one or both may be left out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from evaltrail.cli.options import argument
from evaltrail.cli.printing import note

if TYPE_CHECKING:
    from evaltrail.engine import SideRef, Workspace

_SIDE = "RUN[:TARGET]"
_FIRST = (
    "The side to compare against. Alone, it is set against its baseline, or else its suite's run before it. "
    "Default: latest, alone."
)
First = Annotated[str, argument("RUN[:TARGET]", _FIRST, completes="run", show_default=False)]
Second = Annotated[
    str | None, argument("RUN[:TARGET]", "The run or target that the verdict is about.", completes="run")
]


def chosen_sides(workspace: Workspace, first: str, second: str | None) -> list[tuple[SideRef, SideRef]]:
    """Where they aren't both given, it says which were taken."""
    if second is not None:
        return [(first, second)]
    pairs = workspace.runs.default_sides(first)
    (old, _), (new, _) = pairs[0]
    baseline = workspace.runs.get(new).baseline
    what = "its baseline" if baseline and baseline.run == old else "the last comparable run before it"
    note(f"Run {new} is set against run {old}, {what}.", "dim")
    if not (baseline and baseline.run == old) and (passed_over := workspace.runs.passed_over(new, since=old)):
        from evaltrail.engine.frontend import passed_over_in_words

        note(passed_over_in_words(passed_over), "dim")
    return [*pairs]
