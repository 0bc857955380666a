"""Decides which of a pytest session's suites each `--evaltrail-baseline` is for."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.text.wording import listed
from evaltrail.engine.analysis.comparing.sides import resolve_side
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.baseline.choosing import resolve_baseline


def assign_baselines(
    project: Project, given: Sequence[str], names: Sequence[str], skipped: Sequence[str], invoked_in: Path
) -> dict[str, str]:
    """Return the baselines by their suites' names.

    `latest` is for every suite that is given no other, including the `skipped` ones, whose files pytest skipped.
    """
    given = [str(invoked_in / Path(each).expanduser()) if ".evaltrail" in each.lower() else each for each in given]
    if len(names) == 1 and len(given) == 1 and given != ["latest"]:
        return {names[0]: given[0]}
    found: dict[str, str] = {}
    for baseline in (each for each in given if each != "latest"):
        if found.setdefault(name := _suite_of(project, baseline), baseline) != baseline:
            raise Refused(f"There are two baselines for {name!r}: {found[name]} and {baseline}.", "Keep one.")
    return (dict.fromkeys([*names, *skipped], "latest") if "latest" in given else {}) | found


def refuse_unmatched(assigned: Mapping[str, str], names: Sequence[str]) -> None:
    """Raise Refused if a baseline has no tests, or if only some suites have one, since a regression could then pass."""
    for name in (name for name in assigned if name not in names):
        raise Refused(
            f"The baseline {assigned[name]} is a run of {name!r}, whose tests are all skipped, left out or gone.",
            f"The chosen tests are of {listed([*map(repr, names)])}. If that is meant, add --evaltrail-accept-changes.",
        )
    if assigned and (lacking := [repr(name) for name in names if name not in assigned]):
        raise Refused(
            f"There is no baseline for {listed(lacking)}.",
            "Give --evaltrail-baseline=RUN once for each suite. For a new suite, add --evaltrail-accept-changes.",
        )


def _suite_of(project: Project, baseline: str) -> str:
    with project.writing(dry_run=True) as log:
        side = resolve_baseline(project, baseline, Editor(log, "run import", project.actor, None))
        with within("The baseline"):
            return resolve_side(log, side or baseline).sides[0].suite.name
