"""Tells whether the target may differ between two sides, or only the cases and their scoring were edited."""

from collections.abc import Collection, Mapping
from pathlib import Path

from evaltrail.domain.results.explaining.relevant_settings import differing, target_settings
from evaltrail.domain.results.fingerprints import code_difference
from evaltrail.domain.results.verdicts import TargetChange
from evaltrail.domain.text.jsontext import loads
from evaltrail.engine.analysis.comparing.case_matching import CaseMatching
from evaltrail.engine.analysis.comparing.cross_scoring import CrossScoring
from evaltrail.engine.analysis.comparing.sides import Side, executing_side
from evaltrail.engine.analysis.comparing.suite_files import code_files, files_of_test
from evaltrail.engine.calls.targets.registry import stored_target_kind
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.worktree import Tree, absolute, changed_files, importers, mentioned_in
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import explaining

_BUNDLE_ENDING = ".evaltrail"


def target_change(project: Project, scoring: CrossScoring) -> TargetChange | None:
    """Return why the two sides' targets may differ, or None if settings, code and git all show no change to them."""
    log, matching = project.log, scoring.matching
    first, second = (executing_side(log, side) for side in scoring.sides)
    if _settings_differ(first, second, matching):
        return "settings"
    if matching.values.recorded:
        if first.target.transform and (found := _code_change(log, first, second)):
            return found
        # A transform may make the output from any column.
        return "outputs" if matching.outputs_edited or (first.target.transform and matching.edited) else None
    if found := _code_change(log, first, second):
        return found
    if not (first.run.commit and second.run.commit):
        return None
    trees = (Tree(side.run.commit or "", side.run.uncommitted or {}) for side in (first, second))
    if (changed := changed_files(project.root, *trees)) is None:
        return "unknown"
    return "files" if changed.keys() - _test_only_files(project, scoring, changed) else None


def _test_only_files(project: Project, scoring: CrossScoring, changed: Mapping[Path, bool]) -> set[Path]:
    """Return the changed files that affect only cases or scoring. `changed` maps each file to whether it is new."""
    root, own = project.root, {file for file in changed if file.suffix == _BUNDLE_ENDING}
    for side in scoring.sides:
        own |= {absolute(root, file) for file in (side.run.file, *(side.run.suite_files or ())) if file}
    for at, side in enumerate(scoring.sides):
        data = changed.keys() & {absolute(root, file) for file in files_of_test(project.log, side)}
        data -= mentioned_in(root, data, (side.run.target_files or {}).get(side.target.id, ()))
        code = changed.keys() & _evaluator_files(root, scoring, at, changed.keys())
        # A file of the application does not become the test's because the new test names it.
        own |= {file for file in data | code if at == 0 or changed[file]}
    return own


def _settings_differ(first: Side, second: Side, matching: CaseMatching) -> bool:
    names = first.suite.names() | second.suite.names() | {old.id: new.name for old, new in matching.values.columns}
    old, new = (target_settings(side.suite, side.target.id, names) for side in (first, second))
    return first.named_reads(names) != second.named_reads(names) or bool(differing(old, new))


def _code_change(log: Log, first: Side, second: Side) -> TargetChange | None:
    (old_digest, old_code), (new_digest, new_code) = (
        loads(explaining.target_version(log, side.run, side.target.id)) for side in (first, second)
    )
    if old_code != new_code:
        return None if same_definitions(first, second) else code_difference(old_code or "", new_code or "") or "code"
    # The digest covers the URL that a variable held, but also column ids, which differ between two logs.
    return "settings" if old_digest != new_digest and first.target.options == second.target.options else None


def same_definitions(first: Side, second: Side) -> bool:
    """True if two Python targets run the same code, even if an evaluator in their file was edited."""
    old, new = ((side.run.definitions or {}).get(side.target.id) for side in (first, second))
    return old is not None and old == new


def _evaluator_files(root: Path, scoring: CrossScoring, at: int, changed: Collection[Path]) -> set[Path]:
    """Return the files of one side's evaluators whose changes can't have reached the target.

    An evaluator may import the application, so a module counts only if the evaluator's fingerprint changed too.
    """
    side, theirs = scoring.sides[at], [rule.own for rule in scoring.rules[1 - at] if rule.own.fingerprints]
    files = {each.id: [absolute(root, file) for file in code_files(side.run, each)] for each in side.suite.evaluators}
    recoded = (rule.own.id for rule in scoring.rules[at] if not any(map(rule.own.has_only_code_of, theirs)))
    found = {file for id in recoded for file in files[id]}
    if not stored_target_kind(side.target.kind).runs_unseen_code:
        return found | {own[0] for own in files.values() if own}
    tests = {file for own in files.values() for file in own}
    return {file for file in found if file in changed and importers(root, file) <= tests}
