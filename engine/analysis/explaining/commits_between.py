"""Finds the git commits between two runs, for changes that the log doesn't record: code, or an imported suite."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.history.commits import Commit, Credit, combine_credits, newest_first
from evaltrail.domain.results.explaining.relevant_settings import CHECKS
from evaltrail.domain.scoring.kinds import is_file
from evaltrail.domain.scoring.settings import settings_for_target
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.suite.file_parts import file_path
from evaltrail.domain.suite.model import Case
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.engine.analysis.explaining.setting_changes import SettingChanges
from evaltrail.engine.analysis.explaining.setting_places import evaluator_named, setting_places
from evaltrail.engine.editing.authorship.file_blame import Blamer, text_credit
from evaltrail.engine.editing.authorship.files_read import MAX_CASES, files_of
from evaltrail.engine.editing.authorship.repository import GitFailed, Repository
from evaltrail.engine.project.project import Project
from evaltrail.engine.sources.credits import table_credits
from evaltrail.eventstore.queries import cases, operations

_MOST_COMMITS = 20


class _Unrelated(Exception):
    """Git can't tell which commits lie between the runs. The message says why."""


class CommitsBetween:
    """Finds the git commits between two runs. A run's paths may come from a bundle, so they are never opened."""

    def __init__(self, project: Project, changes: SettingChanges, sides: tuple[Side, Side]) -> None:
        self._project, self._changes, self._sides = project, changes, sides
        self._runs = sides[0].run, sides[1].run
        self.notes: list[str] = []
        """Caveats on the git history between the two runs, such as why no commit can be named."""

    def of_code(self, files: Collection[str]) -> Credit:
        """Return the latest git commits between the two runs that changed any of these files."""
        if not self._span:
            return Credit()
        paths = filter(None, map(self._span[0].repository.path_of, dict.fromkeys(files)))
        try:
            found = newest_first(commit for path in paths for commit in self._touching(path))
        except GitFailed:
            return Credit(notes=("Git failed or took too long, so no commit is named for the code.",))
        cut = [f"Only the latest {_MOST_COMMITS} commits to the code are listed."] if found[_MOST_COMMITS:] else []
        return Credit(found[:_MOST_COMMITS], notes=(*cut, *self._uncommitted(files)))

    def _touching(self, path: str) -> list[Commit]:
        assert self._span
        blamer, since = self._span
        repository = blamer.repository
        ends = repository.blobs((id, path) for id in (since, blamer.head))
        # This also leaves out a command's argument that names a folder, which would match commits to other files.
        if ends[since, path] == ends[blamer.head, path]:
            return []
        found = repository.commits([path], blamer.head, since, _MOST_COMMITS + 1)
        found = [each for each in found if len(each.parents) < 2 or not repository.merged_cleanly(each.id, path)]
        # The earlier run may have used an edit that was committed only afterwards.
        if used := next(((run.uncommitted or {}).get(path) for run in self._runs if run.commit == since), None):
            blobs = repository.blobs((each.id, path) for each in found)
            found = list(takewhile(lambda each: blobs[each.id, path] != used, found))
        return [each.commit for each in found]

    def of_settings(self, places: Sequence[Place]) -> Credit:
        """Return the commits that changed these settings, in a suite file or in the file of a `$file` option."""
        if not places or not self._span:
            return Credit()
        blamer, since = self._span
        keys = {key for side in self._sides for at in places for key in setting_places(at, side, self._changes.names)}
        texts = sorted({file for side in self._sides for place in places for file in self._text_files(side, place)})
        edits = filter(None, (text_credit(blamer, file, since) for file in texts))
        return combine_credits([*self._in_suite_files(keys), *edits, Credit(notes=self._uncommitted(texts))])

    def of_cases(self, side: Side, ids: Sequence[str], columns: Collection[str] = ()) -> Credit:
        """Return the commits that added or removed these cases or, if `columns` is given, edited those columns."""
        if not ids or not self._span:
            return Credit()
        by_source: dict[str | None, list[Case]] = {}
        for case in cases.by_ids(self._project.log, side.suite.id, ids[:MAX_CASES], side.run.position).values():
            by_source.setdefault(case.source, []).append(case)
        steps: list[Place] = [("checks",) if name == CHECKS else ("values", name) for name in columns] or [("name",)]
        keys = {("cases", case.name, *step) for case in by_source.pop(None, ()) for step in steps}
        found: list[Credit] = []
        for source in side.suite.sources:
            if own := by_source.get(source.id):
                keys.add(("sources", source.name))
                found += self._in_source(source.name, own, columns)
        cut = [f"Only the first {MAX_CASES:,} cases were looked up in git."] if len(ids) > MAX_CASES else []
        return combine_credits([*self._in_suite_files(keys), *found, Credit(notes=tuple(cut))])

    def _in_suite_files(self, keys: Collection[Place]) -> Iterator[Credit]:
        from evaltrail.engine.suitefile.credits import suite_file_credits

        assert self._span
        blamer, since = self._span
        files = {file for run in self._runs for file in (run.file, *(run.suite_files or ())) if file}
        files.update(*(operations.suite_files(self._project.log, run.suite) for run in self._runs))
        for file in sorted(files) if keys else ():
            yield from suite_file_credits(blamer, file, keys, since).values()
            yield Credit(notes=self._uncommitted([file]))

    def _in_source(self, name: str, own: Sequence[Case], columns: Collection[str]) -> Iterator[Credit]:
        assert self._span
        blamer, since = self._span
        # Reading rows may run a source's query, and one from a bundle is never run.
        first, second = self._sides
        holders = (first, second) if second.record.copied else (second, first)
        side, source = next((side, each) for side in holders for each in side.suite.sources if each.name == name)
        ids = [column.id for column in side.suite.columns if self._changes.names.get(column.id) in columns]
        steps: list[Place] = [(id,) for id in ids] or [()]
        keys = {("row", case.key or "", *step) for case in own for step in steps}
        known_columns = None if side.record.copied else side.suite.columns
        yield from table_credits(blamer, source, known_columns, keys, since).values()
        yield Credit(notes=self._uncommitted(files_of(source).values()))

    def _text_files(self, side: Side, place: Place) -> Iterator[str]:
        option: Json = None
        if place[:2] == ("target", "options"):
            option = side.target.options.get(place[2])
        elif place[0] == "evaluators" and place[2:3] == ("options",):
            evaluator = evaluator_named(side, place[1], self._changes.names)
            option = evaluator and settings_for_target(evaluator, side.target.id)[1].get(place[3])
        if is_file(option) and isinstance(option["$file"], str):
            yield file_path(option["$file"])

    def _uncommitted(self, files: Iterable[str]) -> tuple[str, ...]:
        assert self._span
        paths = {file: self._span[0].repository.path_of(file) or "" for file in files}
        old, new = (run.uncommitted or {} for run in self._runs)
        return tuple(
            f"{file} had uncommitted changes in run {run.number}."
            for file, path in paths.items()
            for run in self._runs
            if path in (run.uncommitted or ()) and old.get(path) != new.get(path)
        )

    @cached_property
    def _span(self) -> tuple[Blamer, str] | None:
        """Return a git reader at the newer run's commit and the runs' merge base, or None if they can't be found."""
        try:
            repository, base = self._common_history()
        except _Unrelated as reason:
            self.notes.append(f"{reason}, so the commits between the runs can't be listed.")
            return None
        first, second = (run.commit or "" for run in self._runs)
        if base == second != first:
            self.notes.append(f"Run {self._runs[1].number} is of an older commit, so it lacks the commits listed.")
            return Blamer(repository, first, working=False), base
        if base != first:
            self.notes.append(_diverged(self._runs, base))
        return Blamer(repository, second, working=False), base

    def _common_history(self) -> tuple[Repository, str]:
        """Return the repository and the merge base of the runs' commits. Raises _Unrelated."""
        if outside := [run.number for run in self._runs if not run.commit]:
            raise _Unrelated(f"Run {outside[0]} was made outside git")
        if not (repository := Repository.containing(self._project.root)):
            raise _Unrelated("This project is not in git")
        lacking = [run.number for run in self._runs if not repository.has(run.commit or "")]
        if not lacking and (base := repository.merge_base(*(run.commit or "" for run in self._runs))):
            return repository, base
        if repository.shallow:
            raise _Unrelated("This git clone is shallow")
        if lacking:
            raise _Unrelated(f"This git repository lacks the commit of run {lacking[0]}")
        raise _Unrelated("The runs' git commits have no common ancestor")


def _diverged(runs: tuple[RunStarted, RunStarted], base: str) -> str:
    first, second = (run.number for run in runs)
    return (
        f"The runs' branches diverged at commit {base[:7]}. Only the commits of run {second} are listed, "
        f"though those of run {first} may have had an effect too."
    )
