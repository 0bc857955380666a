"""Records which git commits made each change that an operation applied from a file."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from evaltrail.domain.events.base import CommitsRecorded
from evaltrail.domain.history.blame import changed_places, values_in
from evaltrail.domain.history.commits import Credit, combine_credits
from evaltrail.domain.history.credits import Credits, rows_place
from evaltrail.domain.scoring.kinds import is_file
from evaltrail.domain.suite.diff import Place, named_place
from evaltrail.domain.suite.file_parts import file_path
from evaltrail.domain.suite.model import SECTIONS, Case, Source, Suite
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.domain.values.typed import is_stored_file
from evaltrail.engine.editing.authorship.file_blame import Blamer, text_credit
from evaltrail.engine.editing.authorship.files_read import MAX_CASES, FilesRead, files_of
from evaltrail.engine.editing.authorship.repository import Repository
from evaltrail.engine.editing.locations import rebase_path
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, commits, suites
from evaltrail.eventstore.queries.operations import Operation

_NAME: Place = ("name",)


def commits_recorded(
    project: Project, log: Log, operation: Operation, stream: str, read: FilesRead
) -> CommitsRecorded | None:
    """Build the event that lists the git commits behind an operation's changes, or None if it read no file in git."""
    if not (repository := Repository.containing(project.root)):
        return None
    recorder = _Recorder(project, log, operation, read, repository)
    stored = Credits(recorder.credits()).stored()
    if not (recorder.parts or read.tables):
        return None
    return CommitsRecorded(stream, repository.head, sorted(recorder.parts), *stored)


class _CaseChange(NamedTuple):
    old: Case | None
    new: Case | None
    case: Case
    """The case after the change, or before it if the case was removed."""
    places: list[Place]
    """The paths of the case's fields that changed. For a removed case, this is only the path of its name."""


def _no_new_commit(file: str) -> Credit:
    return Credit(notes=(f"No new commit changed this in {file}, so it is credited to whoever applied it.",))


class _Recorder:
    def __init__(
        self, project: Project, log: Log, operation: Operation, read: FilesRead, repository: Repository
    ) -> None:
        assert operation.suite
        self._project, self._log, self._operation, self._read = project, log, operation, read
        self._blamer = Blamer(repository, repository.head, working=True)
        self._after = suites.existing(log, operation.suite, operation.last)
        before = suites.by_id(log, operation.suite, operation.first)
        self._before = before or Suite(operation.suite, "")
        self._created = before is None
        self._settings = list(changed_places(before.settings() if before else None, self._after.settings()))
        self._cases = {
            source: None if ids is None else [each for each in self._case_changes(ids) if each.case.source == source]
            for source, ids in commits.changed_cases(log, operation, MAX_CASES).items()
        }
        """The changed cases, by source id. A source with more than `MAX_CASES` changed cases maps to None."""
        self._found: dict[Place, Credit] = {}
        self._since = cache(self._last_head)
        self.parts: set[str] = set()
        """The ids of the suite, sources, targets and evaluators whose files were looked up in git."""

    def credits(self) -> dict[Place, Credit]:
        # The suite file comes first, since a change to it can be the reason why a text or a row changed.
        if self._read.document:
            self._credit_suite_file()
        for place in self._settings:
            self._credit_text(place)
        for source in self._read.tables:
            self._credit_table(source)
        for removed in self._cases.keys() & {each.id for each in self._before.sources if not self._after.part(each.id)}:
            self._found[rows_place(removed)] = self._source_credit(removed)
        for source, changes in self._cases.items():
            if changes:
                self._credit_attachments(source, changes)
                self._compress(source, changes)
        return self._found

    def _case_changes(self, ids: Collection[str]) -> Iterator[_CaseChange]:
        span = self._operation.first, self._operation.last
        olds, news = (cases.by_ids(self._log, self._after.id, ids, at) for at in span)
        for id, case in (olds | news).items():
            were, are = values_in(olds.get(id)), values_in(news.get(id))
            places = [place for place in are | were if not same(were.get(place), are.get(place))] if are else [_NAME]
            yield _CaseChange(olds.get(id), news.get(id), case, places)

    def _last_head(self, part: str) -> str | None:
        """Return git's HEAD when the files of the suite, source, target or evaluator with id `part` were last read."""
        suite = self._after.id
        if part != suite and not self._before.part(part):
            return None
        # Applying the suite file reads the files of all its parts.
        head = commits.last_head(self._log, suite, part) or commits.last_head(self._log, suite, suite)
        return head if head and self._blamer.repository.has(head) else None

    def _credit_suite_file(self) -> None:
        document, before, after = self._read.document, self._before, self._after
        assert document
        self.parts.add(after.id)
        current, since = document.lookup(), self._since(after.id)
        names: dict[str, str] = before.names() | after.names()
        for base in filter(None, (before.base, after.base)):
            names |= Suite.from_settings(after.id, base).names()

        def key(owner: Place, place: Place, *, added: bool, removed: bool) -> Place:
            """Return a setting's path in the suite file, or the path of its owner's name if the file lacks it."""
            own = (*owner, *named_place(place, names))
            return (*owner, *_NAME) if removed or (added and current(own) is None) else own

        keys: dict[Place, Place] = {}
        for place in self._settings:
            section, id = place[:2]
            if place[-1] == "text" and is_file(_option_at(after, place) or _option_at(before, place)):
                place_in_file = (*place[2:-1], "$file")
            else:
                place_in_file = place[2:]
            added, removed = (bool(id) and not suite.part(id) for suite in (before, after))
            own = key((section, names.get(id, id)), place_in_file, added=added, removed=removed)
            # A column that only a source fills is not in the suite file.
            if section != "columns" or current((section, names[id])) is not None or not after.sources or removed:
                keys[place] = own
        for section in SECTIONS:
            were, are = ([part.id for part in suite.parts(section)] for suite in (before, after))
            if (kept := [id for id in were if id in are]) != [id for id in are if id in were]:
                keys["order", section] = ("order", section, *(names[id] for id in kept))
        for old, new, case, places in self._cases.get(None) or ():
            if name := self._read.case_names.get(case.id):
                for place in places:
                    keys["cases", case.id, *place] = key(("cases", name), place, added=not old, removed=not new)
        found = document.credits(self._blamer, set(keys.values()), since, current)
        self._found |= {place: found.get(own) or _no_new_commit(document.path) for place, own in keys.items()}
        if self._cases.get(None, ()) is None:
            whole = self._blamer.blame(document.path, [_NAME], since, None)
            self._found[rows_place(None)] = whole.get(_NAME) or _no_new_commit(document.path)

    def _credit_text(self, place: Place) -> None:
        """If the setting at the path `place` is a `$file` option's text, record the git commits that changed it."""
        old, new = _option_at(self._before, place), _option_at(self._after, place)
        if place[-1] != "text" or not is_file(new):
            return
        file = file_path(new["$file"])
        self.parts.add(place[1])
        edited = text_credit(self._blamer, file, self._since(place[1]))
        if self._before.part(place[1]) and not (is_file(old) and old["$file"] == new["$file"]):
            # The option names another file, so whoever pointed it there changed the text too.
            self._found[place] = combine_credits(filter(None, (self._found.get(place), edited)))
        else:
            self._found[place] = edited or _no_new_commit(file)

    def _source_credit(self, id: str | None) -> Credit:
        return combine_credits(credit for place, credit in self._found.items() if place[:2] == ("sources", id))

    def _credit_table(self, id: str | None) -> None:
        loaded = self._read.tables[id]
        source = loaded.source if id else self._from_root(loaded.source)
        since = self._since(id) if id else None
        self.parts.update(filter(None, [id]))
        if not (files := files_of(source)):
            return
        old = self._before.part(id or "")
        reconfigured = isinstance(old, Source) and replace(old, name=source.name) != source
        otherwise = self._source_credit(id) if reconfigured else _no_new_commit(files[None])
        changes = self._cases.get(id, [])
        if changes is None:
            whole = loaded.credits(self._blamer, source, None, [_NAME], since).get(_NAME)
            self._found[rows_place(id)] = (
                combine_credits([whole, otherwise]) if whole and reconfigured else whole or otherwise
            )
        filled = loaded.filled(self._after.columns)
        keys: dict[Place, Place] = {
            place: ("column", place[1])
            for place in self._settings
            if place[0] == "columns" and place[1] in filled and place not in self._found
        }
        for _, _, case, places in changes or ():
            for place in places if case.key else ():
                keys["cases", case.id, *place] = ("row", case.key or "", *place[1:])
        found = loaded.credits(self._blamer, source, self._after.columns, set(keys.values()), since)
        self._found |= {place: found.get(key) or otherwise for place, key in keys.items()}
        moved = isinstance(old, Source) and files_of(old) != files
        if moved or (id and not old and not self._created):
            # The commit that pointed the suite at this file is credited too, since it brought the rows in.
            pointer = self._source_credit(id)
            for place in keys:
                if place[0] == "cases" and (moved or place[2:] == _NAME):
                    self._found[place] = combine_credits([self._found[place], pointer])

    def _from_root(self, imported: Source) -> Source:
        """Rewrite an imported file's path, which is relative to the user's folder, as relative to the project."""
        here, root = self._project.here, self._project.root
        paths = {
            key: rebase_path(path, here, root) for key in ("path", "database") if (path := imported.options.get(key))
        }
        return replace(imported, options=imported.options | paths)

    def _credit_attachments(self, source: str | None, changes: list[_CaseChange]) -> None:
        """Record the git commits that edited the files in cases' `file` columns, where the path stayed the same."""

        @cache
        def credit(file: str) -> Credit:
            return text_credit(self._blamer, file, self._since(source or self._after.id)) or _no_new_commit(file)

        for old, new, case, places in changes:
            for place in places if old and new else ():
                were, are = (_attachments(values_in(side).get(place)) for side in (old, new))
                if are and were.keys() == are.keys() and (replaced := [at for at in are if were[at] != are[at]]):
                    self._found["cases", case.id, *place] = combine_credits(map(credit, replaced))

    def _compress(self, source: str | None, changes: list[_CaseChange]) -> None:
        """Store a source's most common git commits once, and list only the cases and values whose commits differ."""
        if rows_place(source) in self._found:
            return
        whole: dict[Place, Credit] = {}
        for _, _, case, places in changes:
            own = {place: self._found.pop(("cases", case.id, *place), Credit()) for place in places}
            whole["cases", case.id] = usual = own.get(_NAME) or next(iter(own.values()), Credit())
            self._found |= {("cases", case.id, *place): each for place, each in own.items() if each != usual}
        [(commonest, _)] = Counter(whole.values()).most_common(1)
        self._found[rows_place(source)] = commonest
        self._found |= {place: credit for place, credit in whole.items() if credit != commonest}


def _option_at(suite: Suite, place: Place) -> Json:
    """Return the value that contains the setting at the path `place`, such as a `$file` option for its `text`."""
    part = suite.part(place[1])
    value: Json = part and getattr(part, place[2], None)
    for step in place[3:-1]:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _attachments(stored: Json) -> Mapping[str, str]:
    """Return the hash of each file in a case's value, by its path."""
    items = stored if isinstance(stored, list) else [stored]
    return {item["$file"]: item["sha256"] for item in items if is_stored_file(item)}
