"""Finds what changed in the test, rather than in the target, between two runs of one target."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from evaltrail.domain.results.explaining import describing
from evaltrail.domain.results.explaining.relevant_settings import CHECKS, RelevantSettings, differing
from evaltrail.domain.scoring.checks import check_evaluators
from evaltrail.domain.suite.checks import turn_of
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.suite.paths import Path, parse_path
from evaltrail.domain.text.jsontext import Json, canonical, same_in_order
from evaltrail.domain.text.wording import counted, listed
from evaltrail.engine.analysis.comparing.case_values import CaseScope, CaseValues
from evaltrail.engine.analysis.comparing.rules import Rule, rule_of, values_at
from evaltrail.engine.analysis.comparing.sides import Side, sides_of
from evaltrail.engine.analysis.explaining.setting_changes import SettingChanges, SideCache
from evaltrail.engine.calls.targets.registry import stored_target_kind
from evaltrail.engine.project.chunking import chunks
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, trends
from evaltrail.eventstore.queries.runs import RunRecord


@dataclass
class SuiteChanges:
    """Phrases for the changes between two runs: those to the rules, and those to which cases there are."""

    rules: list[str] = field(default_factory=list)
    cases: list[str] = field(default_factory=list)


def suite_changes(log: Log, first: Side, second: Side, shared: SideCache) -> SuiteChanges:
    """Compare the two runs' states, so that an edit which was undone in between is no change."""
    found = SuiteChanges()
    # Pairing the evaluators takes a third of a long trend's time, and most runs need none of it.
    if _scoring(log, first, shared) == _scoring(log, second, shared):
        before, after = _objectives(first), _objectives(second)
        found.rules += (
            [describing.objectives_in_words(places, before, after)] if (places := differing(before, after)) else []
        )
    else:
        settings = SettingChanges(log, first, second, shared)
        found.rules += _changed_rules(settings)
        inputs = settings.retyped & settings.inputs
        for retyped, phrases in ((settings.retyped - inputs, found.rules), (inputs, found.cases)):
            phrases += [describing.edits_in_words(retyped, retyped)] if retyped else []
    _CaseEdits(log, first, second, shared.rules_of(log, second)).describe(found)
    if (old := first.run.iterations) != (new := second.run.iterations):
        found.cases.append(f"{counted(new, 'iteration')} in place of {old:,}")
    return found


def _scoring(log: Log, side: Side, shared: SideCache) -> list[object]:
    """Return all that a side's scores depend on, apart from its objectives, its cases and its target's outputs."""
    suite, target = side.suite, side.target
    rules = [
        (each.id, each.name, each.signature, each.paths, each.when, each.fingerprints, each.prompt_version)
        for each in shared.rules_of(log, side)
    ]
    checks = [group.uses for group in suite.check_groups], shared.check_code.of(side)
    return [rules, checks, suite.columns, suite.connections, suite.judge, target.answer, target.messages]


def _objectives(side: Side) -> RelevantSettings:
    return {
        ("objectives", each.name, metric): stored
        for each in side.evaluators
        for metric, stored in each.objectives.items()
    }


def same_setup(log: Log, first: RunRecord, second: RunRecord, target: str) -> bool:
    """True if the log records no change to a target or to the suite's rules between two runs. Cases aren't compared."""
    old, new = (next(side for side in sides_of(log, each) if side.target.id == target) for each in (first, second))
    settings = SettingChanges(log, old, new)
    if settings.retargeted(*settings.sample_versions) or settings.retyped or any(_changed_rules(settings)):
        return False
    # The code behind an endpoint or a command has no fingerprint, so any change in git may be a change to it.
    kind = stored_target_kind(new.target.kind)
    trees = [(side.run.commit, side.run.uncommitted) for side in settings.executing_sides]
    same_code = not (kind.calls_out and kind.runs_unseen_code) or trees[0] == trees[1]
    return same_code and old.run.iterations == new.run.iterations


def _changed_rules(settings: SettingChanges) -> Iterator[str]:
    """Describe the changes to the suite's objectives and evaluators, in the words of `run explain`."""
    if places := settings.places("objectives"):
        yield describing.objectives_in_words(places, settings.before, settings.after)
    if places := [place for place in settings.places("evaluators") if not _is_unseen(settings, place)]:
        yield describing.evaluators_in_words(places, settings.before, settings.after)


def _is_unseen(settings: SettingChanges, place: Place) -> bool:
    """True for the code of a callable whose state can't be seen. It differs in every run, which shows no change."""
    difference = describing.evaluator_difference(place[1], settings.before, settings.after)
    return place[2:] == ("code",) and difference == "unseen"


class _RevisedValues(CaseValues):
    """Reads the cases that changed between two runs of one suite by their revisions' positions.

    Looking each one up by its id, once for its values and once for its checks, takes a fifth of a long trend's time.
    """

    def __init__(self, log: Log, first: Side, second: Side) -> None:
        super().__init__(log, first, second)
        between = first.run.suite, first.run.position, second.run.position
        self.revisions = trends.revised_cases(log, *between) if first.run.suite == second.run.suite else None

    def scopes(self, side: int, ids: Sequence[str]) -> Iterator[CaseScope | None]:
        if self.revisions is None or self.sides[side].target.conversation:  # Turns have checks among the values.
            yield from super().scopes(side, ids)
            return
        for chunk in chunks(ids):
            for values, checks in trends.revision_contents(self._log, [self.revisions[id][side] for id in chunk]):
                yield None if values is None else CaseScope(self._by_id[side], values, checks=checks or ())


class _CaseEdits:
    """Counts the cases that were added or removed between two runs, and those with an edit that matters."""

    def __init__(self, log: Log, first: Side, second: Side, rules: Sequence[Rule]) -> None:
        self._log, self._sides = log, (first, second)
        self._values = _RevisedValues(log, *self._sides)
        self._expected = self._expected_paths(rules)
        self._columns: dict[str, None] = {}
        """The names of the columns in which an expected value changed."""

    def describe(self, found: SuiteChanges) -> None:
        kept, removed, added = self._match()
        # Editing a row that has no key removes its case and adds another.
        for old, new in self._values.pair_by_inputs(removed, added):
            kept.append((removed.pop(old), added.pop(new)))
        scopes = (self._values.scopes(side, [pair[side] for pair in kept]) for side in (0, 1))
        counts = Counter(chain.from_iterable(map(self._edits, *scopes)))
        if count := counts["expected"]:
            names = listed([repr(name) for name in self._columns], 3)
            found.rules.append(f"edits to {names} in {counted(count, 'case')}")
        if count := counts[CHECKS]:
            found.rules.append(f"edits to the checks of {counted(count, 'case')}")
        kinds = {"added": len(added), "removed": len(removed), "edited": counts["inputs"]}
        found.cases += [counted(count, f"{kind} case") for kind, count in kinds.items() if count]

    def _match(self) -> tuple[list[tuple[str, str]], dict[int, str], dict[int, str]]:
        """Return the ids of the cases that may have been edited, on both sides, and those of removed and added ones."""
        if (revised := self._values.revisions) is not None:
            kept = [(id, id) for id, exists in revised.items() if all(exists)]
            removed = [id for id, (was, now) in revised.items() if was and not now]
            added = [id for id, (was, now) in revised.items() if now and not was]
        else:
            olds, news = (comparing.case_names(self._log, side.run) for side in self._sides)
            by_name = {name: id for id, name in olds.items() if id not in news}
            partners = {id: id if id in olds else by_name.get(name) for id, name in news.items()}
            kept = [(old, new) for new, old in partners.items() if old]
            removed, added = sorted(olds.keys() - partners.values()), [id for id, old in partners.items() if not old]
        return kept, dict(enumerate(removed)), dict(enumerate(added))

    def _edits(self, old: CaseScope | None, new: CaseScope | None) -> Iterator[str]:
        if old is None or new is None:  # The case was redacted since, so what the edit changed is unknown.
            yield "inputs"
            return
        if old.checks != new.checks and not self._values.same_checks(_unnamed(old.checks), _unnamed(new.checks)):
            yield CHECKS
        if not (
            edited := [(a, b) for a, b in self._values.columns if _differ(old.values.get(a.id), new.values.get(b.id))]
        ):
            return
        if not self._values.same_inputs(old, new):
            yield "inputs"
        side, paths = self._sides[1], self._expected
        if new.checks:
            paths = paths | self._expected_paths(
                rule_of(side, each) for each in check_evaluators(side.suite, new.checks)
            )
        changed = [
            now.name
            for was, now in edited
            for path in paths
            if path.column == now.id
            and (not path.steps or _value(replace(path, column=was.id), old) != _value(path, new))
        ]
        if changed:
            self._columns |= dict.fromkeys(changed)
            yield "expected"

    def _expected_paths(self, rules: Iterable[Rule]) -> set[Path]:
        """Return the paths at which rules read a case, without the target's inputs, such as the question."""
        side, found = self._sides[1], set[Path]()
        inputs = set(map(parse_path, side.reads.values()))
        for rule in rules:
            for name, path in (rule.paths | ({"when": rule.when} if rule.when else {})).items():
                if path.root == "case":
                    own = {path} if path.column else {Path("case", column.id) for column in side.suite.columns}
                    found |= own if name == "expected" else own - inputs
        return found


def _differ(old: Json, new: Json) -> bool:
    return bool(old != new) if isinstance(old, str) else not same_in_order(old, new)


def _value(path: Path, case: CaseScope) -> str:
    return values_at(iter([path]), case)


def _unnamed(checks: Sequence[dict[str, Json]]) -> list[Json]:
    """Return checks without their names and their order, neither of which changes an outcome."""
    return sorted(({**check, "id": turn_of(check["id"]), "name": None} for check in checks), key=canonical)
