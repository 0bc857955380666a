"""Builds the `Explanation` of a change in pass rate: each cause with its effect, cases, operations and description."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import islice

from evaltrail.domain.history.commits import NO_GIT, Credit, combine_credits, newest_first
from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.results.explaining import describing
from evaltrail.domain.results.explaining.decomposition import OUTPUT_CAUSES, decompose
from evaltrail.domain.results.explaining.explanation import CAUSES, Cause, CauseName, Explanation, MovedCase
from evaltrail.domain.results.fingerprints import CodeDifference, greatest_difference
from evaltrail.domain.text.jsontext import loads
from evaltrail.domain.text.wording import counted
from evaltrail.engine.analysis.comparing.comparison_wording import retry_command
from evaltrail.engine.analysis.comparing.sides import Side, SideRef, resolve_sides
from evaltrail.engine.analysis.comparing.suite_files import code_files
from evaltrail.engine.analysis.explaining.attribution import Attribution
from evaltrail.engine.analysis.explaining.commits_between import CommitsBetween
from evaltrail.engine.analysis.explaining.operation_search import by_operation, cite_operations, find_operations
from evaltrail.engine.analysis.explaining.setting_changes import SettingChanges
from evaltrail.engine.analysis.explaining.step_outcomes import ABSENT, Pair, StepOutcomes
from evaltrail.engine.analysis.explaining.suggested_runs import RunSuggester
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.queries import explaining, runs

_Moved = list[tuple[MovedCase, list[Pair]]]
"""The cases that one cause changed, grouped by their outcomes before and after, which the `MovedCase` holds."""
_Description = tuple[str, list[str]]
"""A phrase that describes one cause of a change in pass rate, and further sentences to show with it."""
_Operations = dict[int, Credit]
"""Maps the number of each operation behind one cause of a pass rate change to the git commits that it applied."""


def explain(project: Project, first: SideRef, second: SideRef) -> list[Explanation]:
    with project.log.reading():
        return [_Explainer(project, *pair).explanation() for pair in resolve_sides(project.log, first, second)]


class _Explainer:
    def __init__(self, project: Project, first: Side, second: Side) -> None:
        self._project, self._log, self._sides = project, project.log, (first, second)
        self._changes = SettingChanges(self._log, first, second)
        self._outcomes = StepOutcomes(self._log, self._changes)
        self._attribution = attribution = Attribution(self._log, self._changes, self._outcomes)
        self._decomposition = decompose({moves: len(pairs) for moves, pairs in attribution.cases_by_moves.items()})
        self._moved: dict[CauseName, _Moved] = {cause: [] for cause in CAUSES}
        for case, pairs in attribution.cases_by_moves.items():
            for move in case.moves:
                self._moved[move.cause].append((MovedCase("", move.before, move.after, case.is_what_if(move)), pairs))
        versions = attribution.target_versions | {self._changes.sample_versions}
        self._changed_versions = [
            (loads(old), loads(new)) for old, new in versions if self._changes.retargeted(old, new)
        ]
        """The (first run, second run) pairs of target versions that differ. A version is [settings hash, code hash]."""
        self._scoring_commits = CommitsBetween(project, self._changes, self._sides)
        # A rescoring has a commit of its own, but its outputs are from the commit of the run that called the target.
        self._target_commits = self._scoring_commits
        if any(side.run.parent for side in self._sides):
            self._target_commits = CommitsBetween(project, self._changes, self._changes.executing_sides)
        self._applied_outside_git = False

    def explanation(self) -> Explanation:
        first, second = self._sides
        causes = () if None in self._decomposition.rates else tuple(self._causes())
        numbers, targets = (first.run.number, second.run.number), (first.target.name, second.target.name)
        return Explanation(numbers, targets, self._decomposition.rates, causes, tuple(dict.fromkeys(self._notes())))

    def _causes(self) -> Iterator[Cause]:
        changed = {
            "objectives": self._changes.places("objectives"),
            "evaluators": self._changes.places("evaluators"),
            "case_edits": self._outcomes.edited,
            "target": self._changed_versions,
        }
        operations_of: dict[CauseName, _Operations] = {
            cause: find_operations(self._log, self._changes, self._outcomes, cause, self._cases(cause))
            for cause in CAUSES
            if cause != "unattributed" and (self._moved[cause] or changed.get(cause))
        }
        found: dict[CauseName, Cause] = {}
        for cause, made in operations_of.items():
            if cause not in self._decomposition.merged:
                commits = self._commits(cause, self._cases(cause))
                found[cause] = self._cause(cause, self._moved[cause], made, commits, self._describe(cause, made))
        if self._decomposition.merged or self._moved["unattributed"]:
            # A cause whose cases are all unattributed would seem to have done nothing, so it is not listed alone.
            idle = [cause for cause in self._unresolved_causes() if cause in found and not self._moved[cause]]
            folded = [note for cause in idle for note in found.pop(cause).notes]
            found["unattributed"] = self._unattributed(operations_of, folded)
        return (self._attribution.with_rules_named(found[cause]) for cause in CAUSES if cause in found)

    def _cases(self, cause: CauseName) -> list[Pair]:
        return [pair for _, pairs in self._moved[cause] for pair in pairs]

    def _cause(
        self,
        cause: CauseName,
        moved: _Moved,
        made: _Operations,
        between: Credit,
        words: _Description,
        commands: Sequence[str] = (),
    ) -> Cause:
        share = self._decomposition.shares.get(cause, Fraction())
        count = len({pair for _, pairs in moved for pair in pairs})
        git_notes = combine_credits([*made.values(), between]).notes
        self._applied_outside_git |= NO_GIT in git_notes
        notes = tuple(dict.fromkeys([*words[1], *(note for note in git_notes if note != NO_GIT)]))
        if cause in OUTPUT_CAUSES and (erred := sum(len(pairs) for move, pairs in moved if move.after == "error")):
            retry = retry_command(self._sides[1].run.number, from_evaluate=self._sides[1].from_evaluate)
            notes += (f"Errors moved {counted(erred, 'case')}. If an outage caused them, `{retry}` retries them.",)
        operations, lister = cite_operations(self._log, made), partial(self._list_cases, moved)
        return Cause(
            cause, share, words[0], count, operations, notes, tuple(commands), lister, newest_first(between.commits)
        )

    def _commits(self, cause: CauseName, pairs: Sequence[Pair]) -> Credit:
        """Return the git commits behind a cause, for changes the log doesn't record: code, or an imported suite."""
        changes, outcomes, found = self._changes, self._outcomes, []
        sides = changes.executing_sides if cause == "target" else self._sides
        commits = self._target_commits if cause == "target" else self._scoring_commits
        if cause == "target" and self._other_target():
            return Credit()
        if cause == "target" and self._target_difference() in ("code", "values"):
            found.append(commits.of_code([file for side in sides for file in code_files(side.run, side.target)]))
        if cause == "evaluators" and (names := self._recoded_evaluators()):
            own = [(side.run, each) for side in sides for each in side.evaluators if changes.names[each.id] in names]
            found.append(commits.of_code([file for each in own for file in code_files(*each)]))
        if any(side.record.copied for side in sides):
            found.append(commits.of_settings([place for place in changes.places(cause) if place[2:] != ("code",)]))
            if cause in ("cases_removed", "cases_added"):
                side = int(cause == "cases_added")
                found.append(commits.of_cases(sides[side], outcomes.ids(side, pairs)))
            elif cause == "case_edits":
                edited: dict[frozenset[str], list[Pair]] = {}
                for pair in [pair for pair in pairs if pair in outcomes.edited] or outcomes.edited:
                    edited.setdefault(outcomes.edited[pair], []).append(pair)
                found += [commits.of_cases(sides[1], outcomes.ids(1, own), columns) for columns, own in edited.items()]
        return combine_credits(found)

    def _other_target(self) -> bool:
        """True if the sides are two different targets, rather than two versions of one target."""
        first, second = self._changes.executing_sides
        return first.target.id != second.target.id and self._sides[0].target.name != self._sides[1].target.name

    def _target_difference(self) -> CodeDifference | None:
        """Say how the target's code differs, or return None if it doesn't or is another function or command."""
        found = greatest_difference((old[1], new[1]) for old, new in self._changed_versions if old[1] and new[1])
        options = {at[2:] for at in self._changes.places("target")}
        # A command's code is the files that its arguments name, so naming other files changes its hash without an edit.
        before, after = ((side.run.target_files or {}).get(side.target.id) for side in self._changes.executing_sides)
        other_files = ("argv",) in options and before and after and before != after
        return None if ("function",) in options or other_files else found

    def _recoded_evaluators(self) -> set[str]:
        """Return the names of the Python evaluators whose code differs between the two runs."""
        return {name for name, difference in self._evaluator_differences().items() if difference != "unseen"}

    def _evaluator_differences(self) -> dict[str, CodeDifference]:
        changes = self._changes
        names = (place[1] for place in changes.places("evaluators") if place[2:] == ("code",))
        found = ((name, describing.evaluator_difference(name, changes.before, changes.after)) for name in names)
        return {name: difference for name, difference in found if difference}

    def _unresolved_causes(self) -> list[CauseName]:
        """Return the possible causes for the cases whose change of outcome could not be assigned to one cause."""
        pairs = self._cases("unattributed")
        steps: list[CauseName] = ["evaluators", "case_edits", "target"] if pairs else []
        return [step for step in steps if step != "case_edits" or any(pair in self._outcomes.edited for pair in pairs)]

    def _unattributed(self, operations_of: dict[CauseName, _Operations], folded: Sequence[str]) -> Cause:
        merged, steps = self._decomposition.merged, self._unresolved_causes()
        if edited := [pair for pair in self._cases("unattributed") if pair in self._outcomes.edited]:
            operations_of["case_edits"] = find_operations(
                self._log, self._changes, self._outcomes, "case_edits", edited
            )
        suggester = RunSuggester(self._log, self._changes, operations_of)
        suggestion = suggester.for_undefined_rate(merged) if merged else suggester.for_gaps(self._outcomes.gaps)
        unresolved = [cause for cause in operations_of if cause in (*steps, *merged)]
        among = [self._describe(cause, operations_of[cause])[0] for cause in unresolved]
        notes = [f"The changes: {'; '.join(among)}."] if among else []
        made = by_operation(each for cause in unresolved for each in operations_of[cause].items())
        between = combine_credits(
            self._commits(cause, edited if cause == "case_edits" else self._cases(cause)) for cause in unresolved
        )
        moved = [each for cause in CAUSES if cause in merged or cause == "unattributed" for each in self._moved[cause]]
        words = "changes that stored results can't tell apart", [*notes, *dict.fromkeys(folded), *suggestion.notes]
        return self._cause("unattributed", moved, made, between, words, suggestion.commands)

    def _describe(self, cause: CauseName, numbers: Collection[int]) -> _Description:
        changes, (first, second) = self._changes, self._sides
        settings = changes.places(cause), changes.before, changes.after
        if cause == "objectives":
            return describing.objectives_in_words(*settings), describing.objective_notes(*settings)
        if cause == "evaluators":
            differences = dict.fromkeys(self._evaluator_differences().values())
            return describing.evaluators_in_words(*settings), [_code_note(each, first, second) for each in differences]
        if cause == "target":
            return self._describe_target(numbers)
        if cause == "case_edits":
            edited = self._outcomes.edited
            what = describing.edits_in_words(set().union(*set(edited.values())), changes.retyped)
            unmoved = len(edited) > len(self._cases(cause)) and not changes.retyped
            return what, [f"In all, {counted(len(edited), 'case')} had such an edit."] if unmoved else []
        if cause == "variation" and changes.has_new_prices():
            note = "A connection's prices changed, and a trial's cost is scored at those of the run that made its call."
            return "changed prices, or variation between runs", [note]
        if cause == "variation":
            note = "Nothing that is recorded differs for these cases. `run compare` says whether that is beyond chance."
            return "variation between runs", [note]
        if cause == "iterations":
            old, new = first.run.iterations, second.run.iterations
            what = "unfinished iterations" if old == new else f"unequal iterations, {old:,} and {new:,}"
            return what, ["A case fails if any of its iterations does, so more of them lower the pass rate."]
        return self._describe_membership(cause)

    def _describe_membership(self, cause: CauseName) -> _Description:
        side, revised = int(cause == "cases_added"), self._outcomes.revised
        ids, lacking = self._outcomes.ids(side, self._cases(cause)), self._sides[1 - side].run
        kept = 0 if revised is None else sum(id not in revised for id in ids)
        if not kept and revised is not None and self._sides[0].run.position < self._sides[1].run.position:
            return counted(len(ids), "added case" if side else "removed case"), []
        why = "left out by `run rescore`" if lacking.parent else "not chosen" if lacking.cases else "not scored"
        note = f"In the suite for both runs, but {why} in run {lacking.number}: {counted(kept, 'case')}."
        return f"{counted(len(ids), 'case')} that run {lacking.number} lacks", [note] if kept else []

    def _describe_target(self, numbers: Collection[int]) -> _Description:
        (first, second), places = self._changes.executing_sides, self._changes.places("target")
        if self._other_target():
            return describing.target_in_words(places, (self._sides[0].target.name, self._sides[1].target.name)), []
        if difference := self._target_difference():
            notes = [_code_note(difference, first, second)]
            if difference != "code":
                return describing.target_state_in_words(places, difference), notes
            return describing.target_in_words([*places, ("target", "code")], None), notes
        note = "Its settings are the same. The address that it called or the columns that it read are not."
        return describing.target_in_words(places, None), [] if places or numbers else [note]

    def _notes(self) -> Iterator[str]:
        first, second = self._sides
        for side in self._sides:
            number = side.run.number
            if side.record.copied:
                yield f"Run {number} was imported, so the operations behind its settings and cases are not in this log."
            tally = runs.tallies(self._log, side.run)[side.target.id]
            if missing := side.run.case_count * side.run.iterations - tally.finished:
                trials = counted(missing, "trial")
                if side.record.is_decided:
                    yield f"Run {number} stopped once it was decided, and left out {trials}."
                else:
                    yield f"Run {number} is unfinished, with {trials} not yet scored."
        if first.suite.id != second.suite.id:
            if not (first.record.copied or second.record.copied):
                yield "The runs are of two suites, so no operation leads from one to the other."
        elif first.run.position > second.run.position:
            yield f"Run {second.run.number} is the older, so each effect is that of taking its operations back."
        yield from (git_notes := [*self._scoring_commits.notes, *self._target_commits.notes])
        if self._applied_outside_git and not git_notes:
            yield NO_GIT

    def _list_cases(self, moved: _Moved, offset: int, limit: int | None) -> list[MovedCase]:
        def order(each: tuple[MovedCase, list[Pair]]) -> tuple[bool, bool, Pair]:
            move, pairs = each
            before, after = move.before, move.after
            return before == after, after == "passed" or (after is None and before != "passed"), pairs[0]

        listing = ((move, pair) for move, pairs in sorted(moved, key=order) for pair in pairs)
        page = list(islice(listing, offset, None if limit is None else offset + limit))
        names: dict[Pair, str | None] = {}
        for side in (0, 1):
            pairs = [pair for _, pair in page if (pair[1] != ABSENT) == side]
            ids = self._outcomes.ids(side, pairs)
            # The log is fetched from the project again, since the caller may be another thread.
            found = explaining.case_names(self._project.log, self._sides[side].run, ids)
            names |= zip(pairs, map(found.get, ids), strict=True)
        return [replace(move, case=names[pair] or ERASED) for move, pair in page]


def _code_note(difference: CodeDifference, first: Side, second: Side) -> str:
    if difference != "code":
        return describing.STATE_NOTES[difference]
    old, new = first.run.commit, second.run.commit
    if not (old and new):
        return "No operation records a change to code."
    if old == new:
        return f"The code changed, with both runs at git commit {old[:10]}: the edit was not committed."
    return f"The code changed, and the runs were made at git commits {old[:10]} and {new[:10]}."
