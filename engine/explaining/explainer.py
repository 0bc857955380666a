"""From the cases' journeys to causes, each with its operations and its words."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import chain, islice

from evaltrail.domain.erasure import ERASED
from evaltrail.domain.explaining import describing
from evaltrail.domain.explaining.explanation import CAUSES, Cause, CauseName, Explanation, MovedCase
from evaltrail.domain.explaining.walk import Move, moves, walk
from evaltrail.domain.jsontext import loads
from evaltrail.domain.wording import counted
from evaltrail.engine.comparing.sides import Side, SideRef, resolve_sides
from evaltrail.engine.explaining.changes import Changes
from evaltrail.engine.explaining.citing import cited, operations_of
from evaltrail.engine.explaining.settling import Settling
from evaltrail.engine.explaining.tracing import ABSENT, Pair, Tracing
from evaltrail.engine.project import Project
from evaltrail.eventstore.queries import explaining, runs

_Moved = list[tuple[Move, list[Pair]]]
_Words = tuple[str, list[str]]
"""What changed, and notes on it."""


def explain(project: Project, first: SideRef, second: SideRef) -> list[Explanation]:
    with project.log.reading():
        return [explain_sides(project, *pair) for pair in resolve_sides(project.log, first, second)]


def explain_sides(project: Project, first: Side, second: Side) -> Explanation:
    with project.log.reading():
        return _Explainer(project, first, second).explanation()


class _Explainer:
    def __init__(self, project: Project, first: Side, second: Side) -> None:
        self._project, self._log, self._sides = project, project.log, (first, second)
        self._changes = Changes(self._log, first, second)
        self._tracing = Tracing(self._log, self._changes)
        journeys = self._tracing.journeys
        self._walk = walk({journey: len(pairs) for journey, pairs in journeys.items()})
        self._moved: dict[CauseName, _Moved] = {cause: [] for cause in CAUSES}
        for journey, pairs in journeys.items():
            for move in moves(journey):
                self._moved[move.cause].append((move, pairs))
        makers = self._tracing.makers | {self._changes.sampled}
        self._makers = [(loads(old), loads(new)) for old, new in makers if self._changes.retargeted(old, new)]
        """The recipes and fingerprints of executions whose target differs."""

    def explanation(self) -> Explanation:
        first, second = self._sides
        causes = () if None in self._walk.rates else tuple(self._causes())
        numbers, targets = (first.run.number, second.run.number), (first.target.name, second.target.name)
        return Explanation(numbers, targets, self._walk.rates, causes, tuple(dict.fromkeys(self._notes())))

    def _causes(self) -> Iterator[Cause]:
        changed = {
            "objectives": self._changes.places("objectives"),
            "evaluators": self._changes.places("evaluators"),
            "case_edits": self._tracing.edited,
            "target": self._makers,
        }
        present: list[CauseName] = [
            cause for cause in CAUSES if cause != "unattributed" and (self._moved[cause] or changed.get(cause))
        ]
        made_by = {
            cause: operations_of(self._log, self._changes, self._tracing, cause, self._cases(cause))
            for cause in present
        }
        found = {
            cause: self._cause(cause, self._moved[cause], made_by[cause], self._words(cause, made_by[cause]))
            for cause in present
            if cause not in self._walk.merged
        }
        if self._walk.merged or self._moved["unattributed"]:
            # Shown by itself, such a change would seem to have done nothing.
            idle = [cause for cause in self._tangled() if cause in found and not self._moved[cause]]
            folded = [note for cause in idle for note in found.pop(cause).notes]
            found["unattributed"] = self._unattributed(made_by, folded)
        return (found[cause] for cause in CAUSES if cause in found)

    def _cases(self, cause: CauseName) -> list[Pair]:
        return [pair for _, pairs in self._moved[cause] for pair in pairs]

    def _cause(
        self, cause: CauseName, moved: _Moved, numbers: set[int], words: _Words, commands: Sequence[str] = ()
    ) -> Cause:
        share, count = self._walk.shares.get(cause, Fraction()), len(set(chain(*(pairs for _, pairs in moved))))
        lister = partial(self._list, moved)
        return Cause(cause, share, words[0], count, cited(self._log, numbers), tuple(words[1]), tuple(commands), lister)

    def _tangled(self) -> list[CauseName]:
        """The steps at which some case's outcome may have got lost."""
        pairs = self._cases("unattributed")
        steps: list[CauseName] = ["evaluators", "case_edits", "target"] if pairs else []
        return [step for step in steps if step != "case_edits" or any(pair in self._tracing.edited for pair in pairs)]

    def _unattributed(self, made_by: dict[CauseName, set[int]], folded: Sequence[str]) -> Cause:
        merged, steps = self._walk.merged, self._tangled()
        if edited := [pair for pair in self._cases("unattributed") if pair in self._tracing.edited]:
            made_by["case_edits"] = operations_of(self._log, self._changes, self._tracing, "case_edits", edited)
        settling = Settling(self._log, self._changes, made_by)
        remedy = settling.undefined(merged) if merged else settling.remedy(self._tracing.gaps)
        among = [self._words(cause, own)[0] for cause, own in made_by.items() if cause in (*steps, *merged)]
        notes = [*[f"The changes: {'; '.join(among)}."] * bool(among), *dict.fromkeys(folded)]
        numbers = {number for cause in (*steps, *merged) for number in made_by.get(cause, ())}
        moved = [each for cause in CAUSES if cause in merged or cause == "unattributed" for each in self._moved[cause]]
        words = "changes that stored results can't tell apart", [*notes, *remedy.notes]
        return self._cause("unattributed", moved, numbers, words, remedy.commands)

    def _words(self, cause: CauseName, numbers: set[int]) -> _Words:
        changes, (first, second) = self._changes, self._sides
        settings = changes.places(cause), changes.before, changes.after
        if cause == "objectives":
            return describing.objectives_in_words(*settings), describing.objective_notes(*settings)
        if cause == "evaluators":
            code = any(isinstance(changes.after.get(place), str) for place in settings[0] if place[2:] == ("code",))
            return describing.evaluators_in_words(*settings), [_code_note(first, second)] if code else []
        if cause == "target":
            return self._target_words(numbers)
        if cause == "case_edits":
            edited = self._tracing.edited
            what = describing.edits_in_words(set().union(*set(edited.values())), changes.retyped)
            unmoved = len(edited) > len(self._cases(cause)) and not changes.retyped
            return what, [f"In all, {counted(len(edited), 'case')} had such an edit."] if unmoved else []
        if cause == "variation":
            note = "Nothing that is recorded differs for these cases. `run compare` says whether that is beyond chance."
            return "variation between runs", [note]
        if cause == "iterations":
            counts = f"{first.run.iterations:,} and {second.run.iterations:,}"
            what = (
                "unfinished iterations"
                if first.run.iterations == second.run.iterations
                else f"unequal iterations, {counts}"
            )
            return what, ["A case fails if any of its iterations does, so more of them lower the pass rate."]
        return self._membership_words(cause)

    def _membership_words(self, cause: CauseName) -> _Words:
        side, revised = int(cause == "cases_added"), self._tracing.revised
        ids, lacking = self._tracing.ids(side, self._cases(cause)), self._sides[1 - side].run
        kept = 0 if revised is None else sum(id not in revised for id in ids)
        if not kept and revised is not None and self._sides[0].run.position < self._sides[1].run.position:
            return counted(len(ids), "added case" if side else "removed case"), []
        why = "left out by `run rescore`" if lacking.parent else "not chosen" if lacking.cases else "not scored"
        note = f"In the suite for both runs, but {why} in run {lacking.number}: {counted(kept, 'case')}."
        return f"{counted(len(ids), 'case')} that run {lacking.number} lacks", [note] if kept else []

    def _target_words(self, numbers: set[int]) -> _Words:
        (first, second), places = self._changes.makers, self._changes.places("target")
        names = self._sides[0].target.name, self._sides[1].target.name
        if first.target.id != second.target.id and names[0] != names[1]:
            return describing.target_in_words(places, names), []
        recoded = any(old[1] != new[1] and None not in (old[1], new[1]) for old, new in self._makers)
        # Another function or command has another fingerprint too.
        if recoded and all(place[2:] not in (("function",), ("command",)) for place in places):
            return describing.target_in_words([*places, ("target", "code")], None), [_code_note(first, second)]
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
                yield f"Run {number} is unfinished, with {counted(missing, 'trial')} not yet scored."
        if first.suite.id != second.suite.id:
            if not (first.record.copied or second.record.copied):
                yield "The runs are of two suites, so no operation leads from one to the other."
        elif first.run.position > second.run.position:
            yield f"Run {second.run.number} is the older, so each effect is that of taking its operations back."

    def _list(self, moved: _Moved, offset: int, limit: int | None) -> list[MovedCase]:
        def order(each: tuple[Move, list[Pair]]) -> tuple[bool, bool, Pair]:
            (_, before, after), pairs = each
            return before == after, after == "passed" or (after is None and before != "passed"), pairs[0]

        listing = ((move, pair) for move, pairs in sorted(moved, key=order) for pair in pairs)
        page = list(islice(listing, offset, None if limit is None else offset + limit))
        names: dict[Pair, str | None] = {}
        for side in (0, 1):
            pairs = [pair for _, pair in page if (pair[1] != ABSENT) == side]
            ids = self._tracing.ids(side, pairs)
            # Asked for anew, since the caller may be another thread.
            found = explaining.case_names(self._project.log, self._sides[side].run, ids)
            names |= zip(pairs, map(found.get, ids), strict=True)
        return [MovedCase(names[pair] or ERASED, move.before, move.after) for move, pair in page]


def _code_note(first: Side, second: Side) -> str:
    old, new = first.run.commit, second.run.commit
    if not (old and new):
        return "No operation records a change to code."
    if old == new:
        return f"The code changed, with both runs at git commit {old[:10]}: the edit was not committed."
    return f"The code changed, and the runs were made at git commits {old[:10]} and {new[:10]}."
