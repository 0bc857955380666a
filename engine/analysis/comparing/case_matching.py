"""Classifies two sides' cases for the verdict: in both runs, removed from or added to the suite, or just not run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from evaltrail.domain.scoring.evaluation import worst
from evaltrail.domain.stats.selection import CaseSelection, Counts
from evaltrail.domain.suite.model import Source
from evaltrail.domain.suite.table_files import source_files
from evaltrail.engine.analysis.comparing.case_values import CaseScope
from evaltrail.engine.analysis.comparing.pairing import Pairing, SideResults, shared_outcomes
from evaltrail.engine.analysis.comparing.sides import pair_parts
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.worktree import is_tracked
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing

Pair: TypeAlias = tuple[int, int]
"""A case's index in the first side's `SideResults`, and its index in the second's."""


class CaseMatching:
    """Decides which cases of two sides are the same. A case with edited inputs counts as one removed and one added."""

    def __init__(self, log: Log, root: Path, pairing: Pairing) -> None:
        self._log, self._root, self.pairing, self.values = log, root, pairing, pairing.values
        self._results = pairing.results
        self.edited: set[Pair] = set()
        """The pairs of cases that have the same inputs but differ in another value or in their checks."""
        self.outputs_edited = False
        """True if both targets read recorded outputs from a column, and a case's output was edited or replaced."""
        split = self._find_edits(pairing.pairs)
        unpaired = pairing.only_first, pairing.only_second
        absent = [self.values.absent(side, self._ids(side, unpaired[side])) for side in (0, 1)]
        absent[0] |= self._edited_since_rescored([index for index in unpaired[0] if index not in absent[0]])
        unmatched = [absent[side] | self._ids(side, [pair[side] for pair in split]) for side in (0, 1)]
        rematched = self.values.pair_by_inputs(*unmatched) if split else []
        olds, news = pairing.first.outcomes, pairing.second.outcomes
        rematched = [(a, b) for a, b in rematched if shared_outcomes(olds[a], news[b]).iterations]
        self._find_edits(rematched)
        self.pairs = [*(pair for pair in pairing.pairs if pair not in split), *rematched] if split else pairing.pairs
        changed = []
        for side in (0, 1):
            kept = {pair[side] for pair in rematched} | (set() if side else self._from_live_sources(absent[0]))
            changed.append([index for index in unmatched[side] if index not in kept])
        self.removed, self.added = changed
        replaced = all(not absent[side].keys().isdisjoint(changed[side]) for side in (0, 1))
        # Editing the output in a row that has no key removes one case and adds another.
        self.outputs_edited = self.outputs_edited or (replaced and self.values.recorded)
        self.left_out = [self._left_out(side, changed[side]) for side in (0, 1)]
        """For each side, the cases that the other run lacks although nobody removed or added them."""

    def scopes(self, pairs: Sequence[Pair]) -> Iterator[tuple[CaseScope | None, CaseScope | None]]:
        olds, news = ([self._results[side].ids[pair[side]] for pair in pairs] for side in (0, 1))
        return zip(self.values.scopes(0, olds), self.values.scopes(1, news), strict=True)

    def count_passed(self, indexes: Sequence[int]) -> int:
        """Count the cases at these indexes that passed on the first side."""
        return _counts(self.pairing.first, indexes).passed

    @property
    def earlier(self) -> int:
        """The side (0 or 1) whose run started first."""
        first, second = self.values.sides
        return int((first.run.time, first.run.number) > (second.run.time, second.run.number))

    def selection(self) -> CaseSelection:
        """Count the earlier run's passes and failures in three groups of cases: run again, skipped and removed."""
        earlier = self.earlier
        later, results = self.values.sides[1 - earlier].run, self._results[earlier]
        missing = self.left_out[earlier], self.added if earlier else self.removed
        kept = [pair[earlier] for pair in self.pairs] if any(missing) else []
        left_out, removed = (_counts(results, indexes) for indexes in missing)
        return CaseSelection(_counts(results, kept), left_out, removed, bool(later.cases), later_is_first=bool(earlier))

    def possibly_edited(self, pairs: Sequence[Pair]) -> Sequence[Pair]:
        """Return the pairs whose two cases may have different values, without reading any values."""
        olds, news, revised = self.pairing.first.ids, self.pairing.second.ids, self.values.revised
        if revised is None:
            return pairs
        return [(a, b) for a, b in pairs if news[b] in revised or olds[a] != news[b]] if revised else []

    def _ids(self, side: int, indexes: Sequence[int]) -> dict[int, str]:
        return {index: self._results[side].ids[index] for index in indexes}

    def _left_out(self, side: int, changed: Sequence[int]) -> list[int]:
        count = len(self._results[side].ids)
        if len(self.pairs) + len(changed) == count:
            return []
        return sorted(set(range(count)).difference(changed, (pair[side] for pair in self.pairs)))

    def _find_edits(self, pairs: Sequence[Pair]) -> set[Pair]:
        """Add the pairs with an edit but equal inputs to `edited`, and return the pairs whose inputs were edited."""
        pairs = self.possibly_edited(pairs)
        split: set[Pair] = set()
        for pair, (old, new) in zip(pairs, self.scopes(pairs), strict=True):
            if old and new:
                self.outputs_edited = self.outputs_edited or not self.values.same_recorded_output(old, new)
                if self.values.edited(old, new):
                    (self.edited if self.values.same_inputs(old, new) else split).add(pair)
        return split

    def _edited_since_rescored(self, indexes: Sequence[int]) -> dict[int, str]:
        """If the second run is a rescoring, return the cases (ids by index) it skipped as their inputs were edited."""
        revised = self.values.revised
        if not self.values.sides[1].run.parent or not revised:
            return {}
        cases = {index: id for index, id in self._ids(0, indexes).items() if id in revised}
        olds, news = (self.values.scopes(side, list(cases.values())) for side in (0, 1))
        scopes = zip(cases.items(), olds, news, strict=True)
        return dict(case for case, old, new in scopes if old and new and not self.values.same_inputs(old, new))

    def _from_live_sources(self, cases: Mapping[int, str]) -> set[int]:
        """Return the indexes of the first side's `cases` whose source has unchanged settings and is not in git."""
        own = self.values.sides[0]
        pairs = pair_parts(*(each.suite.sources for each in self.values.sides)) if cases else []
        live = {pair[0].id for pair in pairs if self._is_live(*pair)}
        found = set()
        for chunk in chunks(cases) if live else ():
            ids = own.stored_ids(cases[index] for index in chunk)
            sources = comparing.case_sources(self._log, own.run, ids)
            found |= {index for index, id in zip(chunk, ids, strict=True) if sources.get(id) in live}
        return found

    def _is_live(self, old: Source, new: Source) -> bool:
        mappings = [source.columns and list(source.columns.values()) for source in (old, new)]
        commits = {side.run.commit for side in self.values.sides if side.run.commit}
        return (
            old.options == new.options
            and mappings[0] == mappings[1]
            and not is_tracked(self._root, commits, source_files(new))
        )


def _counts(results: SideResults, indexes: Sequence[int]) -> Counts:
    outcomes = [worst(filter(None, results.outcomes[index])) for index in indexes]
    passed = outcomes.count("passed")
    return Counts(passed, len(outcomes) - passed - outcomes.count("unscored"))
