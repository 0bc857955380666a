"""Decides which of a pytest session's suites each `--evaltrail-baseline` is for."""

from collections.abc import Sequence
from pathlib import Path

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.text.wording import listed
from evaltrail.engine.analysis.comparing.sides import resolve_side
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.baseline.choosing import resolve_baseline


def assign_baselines(project: Project, given: Sequence[str], names: Sequence[str], invoked_in: Path) -> dict[str, str]:
    """Return the baselines by their suites' names. `latest` is for every suite that is given no other."""
    given = [str(invoked_in / Path(each).expanduser()) if ".evaltrail" in each.lower() else each for each in given]
    if len(names) == 1 and len(given) == 1:
        return {names[0]: given[0]}
    found: dict[str, str] = {}
    for baseline in (each for each in given if each != "latest"):
        if (name := _suite_of(project, baseline)) not in names:
            hint = f"The chosen tests are of {listed([*map(repr, names)])}."
            raise Refused(f"The baseline {baseline} is a run of {name!r}, which none of the tests is of.", hint)
        if found.setdefault(name, baseline) != baseline:
            raise Refused(f"There are two baselines for {name!r}: {found[name]} and {baseline}.", "Keep one.")
    return (dict.fromkeys(names, "latest") if "latest" in given else {}) | found


def _suite_of(project: Project, baseline: str) -> str:
    with project.writing(dry_run=True) as log:
        side = resolve_baseline(project, baseline, Editor(log, "run import", project.actor, None))
        with within("The baseline"):
            return resolve_side(log, side or baseline).sides[0].suite.name
