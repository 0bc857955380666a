"""Whether the target may differ between two sides, or only the test was edited."""

from collections.abc import Collection, Mapping
from pathlib import Path

from evaltrail.domain.results.explaining.relevant_settings import differing, target_settings
from evaltrail.domain.results.verdicts import TargetChange
from evaltrail.domain.suite.paths import unbind
from evaltrail.domain.text.jsontext import loads
from evaltrail.engine.analysis.comparing.case_matching import CaseMatching
from evaltrail.engine.analysis.comparing.cross_scoring import CrossScoring
from evaltrail.engine.analysis.comparing.sides import Side, executing_side
from evaltrail.engine.analysis.comparing.suite_files import code_files, files_of_test
from evaltrail.engine.calls.targets.registry import target_kind
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.worktree import Tree, absolute, changed_files, importers, mentioned_in
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import explaining

_BUNDLE_ENDING = ".evaltrail"


def target_change(project: Project, scoring: CrossScoring) -> TargetChange | None:
    """None if the target's settings and code are unchanged, and git shows no change outside the test's files."""
    log, matching = project.log, scoring.matching
    first, second = (executing_side(log, side) for side in scoring.sides)
    if _settings_differ(first, second, matching):
        return "settings"
    if matching.values.recorded:
        return "outputs" if matching.outputs_edited else None
    if found := _code_change(log, first, second):
        return found
    if not (first.run.commit and second.run.commit):
        return None
    trees = (Tree(side.run.commit or "", side.run.uncommitted or {}) for side in (first, second))
    if (changed := changed_files(project.root, *trees)) is None:
        return "unknown"
    return "files" if changed.keys() - _own_files(project, scoring, changed) else None


def _own_files(project: Project, scoring: CrossScoring, changed: Mapping[Path, bool]) -> set[Path]:
    """The changed files that are the test's alone. `changed` says of each whether it is new."""
    root, own = project.root, {file for file in changed if file.suffix == _BUNDLE_ENDING}
    for side in scoring.sides:
        own |= {absolute(root, file) for file in (side.run.file, *(side.run.suite_files or ())) if file}
    for at, side in enumerate(scoring.sides):
        data = changed.keys() & {absolute(root, file) for file in files_of_test(project.log, side)}
        data -= mentioned_in(root, data, (side.run.target_files or {}).get(side.target.id, ()))
        code = changed.keys() & _code_files(root, scoring, at, changed.keys())
        # A file of the application does not become the test's because the new test names it.
        own |= {file for file in data | code if at == 0 or changed[file]}
    return own


def _settings_differ(first: Side, second: Side, matching: CaseMatching) -> bool:
    names = first.suite.names() | second.suite.names() | {old.id: new.name for old, new in matching.values.columns}
    were, are = (
        {unbind(name, names): unbind(path, names) for name, path in side.reads.items()} for side in (first, second)
    )
    return were != are or bool(
        differing(*(target_settings(side.suite, side.target.id, names) for side in (first, second)))
    )


def _code_change(log: Log, first: Side, second: Side) -> TargetChange | None:
    (old_recipe, old_code), (new_recipe, new_code) = (
        loads(explaining.target_version(log, side.run, side.target.id)) for side in (first, second)
    )
    if old_code != new_code:
        return None if same_definitions(first, second) else "code"
    # A recipe has the address behind a variable, but also the ids of columns, which differ between two logs.
    return "settings" if old_recipe != new_recipe and first.target.options == second.target.options else None


def same_definitions(first: Side, second: Side) -> bool:
    """Whether two Python targets run the same code, although an evaluator in their file may have been edited."""
    old, new = ((side.run.definitions or {}).get(side.target.id) for side in (first, second))
    return old is not None and old == new


def _code_files(root: Path, scoring: CrossScoring, at: int, changed: Collection[Path]) -> set[Path]:
    """The files of one side's evaluators whose changes can't have reached the target.

    An evaluator may import the application, so a module is the test's only if the evaluator changed with it.
    """
    side, theirs = scoring.sides[at], [rule.own for rule in scoring.rules[1 - at] if rule.own.fingerprints]
    files = {each.id: [absolute(root, file) for file in code_files(side.run, each)] for each in side.suite.evaluators}
    recoded = (rule.own.id for rule in scoring.rules[at] if not any(map(rule.own.has_only_code_of, theirs)))
    found = {file for id in recoded for file in files[id]}
    if not target_kind(side.target.kind).runs_unseen_code:
        return found | {own[0] for own in files.values() if own}
    tests = {file for own in files.values() for file in own}
    return {file for file in found if file in changed and importers(root, file) <= tests}
