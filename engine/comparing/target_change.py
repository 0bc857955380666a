"""Whether the target may differ between two sides, or only the test was edited."""

from collections.abc import Iterator, Sequence

from evaltrail.domain.explaining.bearing import differing, target_bearing
from evaltrail.domain.jsontext import loads
from evaltrail.domain.paths import spell
from evaltrail.domain.verdicts import TargetChange
from evaltrail.engine.comparing.case_matching import CaseMatching
from evaltrail.engine.comparing.cross_scoring import CrossScoring
from evaltrail.engine.comparing.rule_pairs import AppliedRule
from evaltrail.engine.comparing.sides import Side, made_by
from evaltrail.engine.comparing.suite_files import files_of_test
from evaltrail.engine.project import Project
from evaltrail.engine.worktree import Tree, absolute, changed_files
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import explaining

_BUNDLE_ENDING = ".evaltrail"


def target_change(project: Project, scoring: CrossScoring) -> TargetChange | None:
    """None if the target's settings and code are unchanged, and git shows no change outside the test's files."""
    log, matching = project.log, scoring.matching
    first, second = (made_by(log, side) for side in scoring.sides)
    if _settings_differ(first, second, matching):
        return "settings"
    if matching.values.recorded:
        # Editing the output in a row that has no key removes one case and adds another.
        return "outputs" if matching.outputs_edited or (matching.removed and matching.added) else None
    if found := _code_change(log, first, second):
        return found
    if not (first.run.commit and second.run.commit):
        return None
    trees = (Tree(side.run.commit or "", side.run.uncommitted or {}) for side in (first, second))
    if (changed := changed_files(project.root, *trees)) is None:
        return "unknown"
    outside = {file for file in changed if file.suffix != _BUNDLE_ENDING}
    for side, rules in zip(scoring.sides, scoring.rules, strict=True):
        outside -= {absolute(project.root, file) for file in (side.run.file, *(side.run.suite_files or ())) if file}
        for file in (*files_of_test(log, side), *_code_files(side, rules)) if outside else ():
            # A file of the application does not become the test's because the new test names it.
            if (path := absolute(project.root, file)) in outside and (side is scoring.sides[0] or changed[path]):
                outside.remove(path)
    return "files" if outside else None


def _settings_differ(first: Side, second: Side, matching: CaseMatching) -> bool:
    names = first.suite.names() | second.suite.names() | {old.id: new.name for old, new in matching.values.columns}
    were, are = (
        {spell(name, names): spell(path, names) for name, path in side.reads.items()} for side in (first, second)
    )
    return were != are or bool(
        differing(*(target_bearing(side.suite, side.target.id, names) for side in (first, second)))
    )


def _code_change(log: Log, first: Side, second: Side) -> TargetChange | None:
    (old_recipe, old_code), (new_recipe, new_code) = (
        loads(explaining.maker(log, side.run, side.target.id)) for side in (first, second)
    )
    if old_code != new_code:
        return None if same_definitions(first, second) else "code"
    # A recipe has the address behind a variable, but also the ids of columns, which differ between two logs.
    return "settings" if old_recipe != new_recipe and first.target.options == second.target.options else None


def same_definitions(first: Side, second: Side) -> bool:
    """Whether two Python targets run the same code, although an evaluator in their file may have been edited."""
    old, new = ((side.run.definitions or {}).get(side.target.id) for side in (first, second))
    return old is not None and old == new


def _code_files(side: Side, rules: Sequence[AppliedRule]) -> Iterator[str]:
    """An evaluator may import the application, so a module is the test's only if the evaluator changed with it."""
    recoded = {rule.own.id for rule in rules if not any(map(rule.own.has_only_code_of, rule.equals))}
    for evaluator in side.suite.evaluators:
        if files := (side.run.evaluator_files or {}).get(evaluator.id):
            yield from files if evaluator.id in recoded else files[:1]
        elif isinstance(function := evaluator.options.get("function"), str):
            yield function.rpartition(":")[0]
