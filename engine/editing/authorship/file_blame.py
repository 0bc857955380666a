"""Like `git blame`, but for the values in a file instead of its lines.

A file is parsed at each commit that changed it, so that a commit that only reformats or reorders it isn't blamed.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple, TypeAlias

from evaltrail.domain.errors import EvaltrailError
from evaltrail.domain.history.commits import Credit, newest_first
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.text.jsontext import Json, canonical
from evaltrail.engine.editing.authorship.file_history import FileHistory, Version
from evaltrail.engine.editing.authorship.repository import GitFailed, Repository

Lookup: TypeAlias = Callable[[Place], Json]
"""A function that returns a key's value in one version of a file, or None if the key is absent."""
Parser: TypeAlias = Callable[[bytes, str], Lookup]
"""A function that parses a file, given its content and repository path. Invalid content raises Refused."""
_Values: TypeAlias = dict[Place, int | None]
"""The hash of each key's value in one version of a file."""

_PARSING_SECONDS = 2.0
_TOTAL_SECONDS = 10.0
"""The time limit for starting git blame on more files. It is short because the log is locked meanwhile."""
_MAX_BYTES = 20_000_000
_MAX_LISTED = 20
_WHOLE = ("content",)
_UNKNOWN = -1
"""The placeholder for the hash of a value that could not be read. Python's `hash` never returns -1."""


class Blamer:
    """Finds the git commits, up to `head`, that changed values in files. With `working`, it notes uncommitted edits."""

    def __init__(self, repository: Repository, head: str, *, working: bool) -> None:
        self.repository, self.head, self.working = repository, head, working
        self._began = time.monotonic()

    def blame(
        self, file: str, keys: Collection[Place], since: str | None, parse: Parser | None, current: Lookup | None = None
    ) -> dict[Place, Credit]:
        """Map each key in a file whose value changed after the commit `since` to the git commits that changed it.

        `file` is a path from the project's root, and `current` reads it as it is on disk. Without `parse`, every
        commit that changed the file is listed for every key. An uncommitted edit gets an explanation instead.
        """
        if not keys:
            return {}
        try:
            if time.monotonic() - self._began > _TOTAL_SECONDS:
                raise GitFailed
            return self._blame(file, keys, since, parse, current)
        except GitFailed:
            return dict.fromkeys(keys, _note(f"Git failed or took too long, so no commit is named for {file}."))

    def _blame(
        self, file: str, keys: Collection[Place], since: str | None, parse: Parser | None, current: Lookup | None
    ) -> dict[Place, Credit]:
        repository, path = self.repository, self.repository.path_of(file)
        blobs = repository.blobs((id, path) for id in (self.head, since) if id) if path else {}
        if not path or not (committed := blobs[self.head, path]):
            untracked = _note(f"{file} was not committed in git, so its changes are credited to whoever applied them.")
            return dict.fromkeys(keys, untracked) if self.working else {}
        on_disk = repository.working_blob(path) if self.working else committed
        reader = _Reader(repository, keys, parse)
        if current:
            reader.add(on_disk, current)
        start = Version(since, path, blobs[since, path]) if since else None
        found: dict[Place, Credit] = {}
        if not start or start.blob != committed:
            found = _Walk(file, FileHistory(repository, path, self.head, since), reader, start).credits(keys)
        if on_disk != committed:
            now, then = (reader.values(Version(self.head, path, blob)) for blob in (on_disk, committed))
            for key in keys:
                if now is None or then is None or now[key] != then[key]:
                    found[key] = _uncommitted(file, found.get(key) if since else None)
        return found


def _note(note: str) -> Credit:
    return Credit(notes=(note,))


def _uncommitted(file: str, beneath: Credit | None) -> Credit:
    note = f"{file} had uncommitted changes, which are credited to whoever applied them."
    if beneath and beneath.latest:
        note += f" They were made on top of commit {beneath.latest[0].hash} by {beneath.latest[0].author}."
    return _note(note)


class _Reader:
    """Parses and caches a file's versions from git. After `_PARSING_SECONDS`, new versions count as unreadable."""

    def __init__(self, repository: Repository, keys: Collection[Place], parse: Parser | None) -> None:
        self._repository, self._keys, self._parse = repository, keys, parse
        self._read: dict[str | None, _Values | None] = {None: dict.fromkeys(keys)}
        self._deadline = time.monotonic() + _PARSING_SECONDS

    def add(self, blob: str, lookup: Lookup) -> None:
        values = ((key, lookup(key)) for key in self._keys)
        self._read[blob] = {key: None if value is None else hash(canonical(value)) for key, value in values}

    def values(self, version: Version) -> _Values | None:
        """Return the hash of each key's value in a version, or None if the version can't be read."""
        if version.blob and version.blob not in self._read:
            self._read[version.blob] = None
            in_time = time.monotonic() < self._deadline
            if self._parse and in_time and self._repository.size(version.blob) <= _MAX_BYTES:
                try:
                    self.add(version.blob, self._parse(self._repository.content(version.blob), version.path))
                except (EvaltrailError, UnicodeError, OSError):
                    return None
        return self._read[version.blob]


class _Search(NamedTuple):
    """A pending search through a file's git history for the commit that gave `key` a value with the hash `value`."""

    key: Place
    value: int | None
    latest: bool
    """True if this search is for the last commit that changed the key, and False if it is for an earlier one."""


class _Walk:
    """Walks back through a file's git history to find the commits that changed each key's value."""

    def __init__(self, file: str, history: FileHistory, reader: _Reader, start: Version | None) -> None:
        self._file, self._history, self._reader, self._start = file, history, reader, start
        self._waiting: defaultdict[Version, dict[_Search, frozenset[Version]]] = defaultdict(dict)
        """Maps each version of the file to its pending searches, and each search to its candidate commits."""
        self._found: defaultdict[tuple[Place, bool], set[Version]] = defaultdict(set)
        self._notes: dict[Place, str] = {}
        self._unknown: dict[Place, str] = {}
        """For each key in the file whose last commit can't be found, a sentence that tells the user why."""

    def credits(self, keys: Collection[Place]) -> dict[Place, Credit]:
        revisions, tip = self._history.revisions, self._history.tip
        for key in keys if tip in revisions else ():
            self._look_for(key, tip, latest=True)
        while self._waiting:
            version = min(self._waiting, key=lambda each: revisions[each].order)
            parents = [(each, self._reader.values(each)) for each in revisions[version].parents]
            for search, candidates in self._waiting.pop(version).items():
                self._step(version, parents, search, candidates)
        return {key: credit for key in keys if (credit := self._credit(key)) != Credit()}

    def _look_for(self, key: Place, version: Version, *, latest: bool) -> None:
        values = self._reader.values(version)
        at_start = self._reader.values(self._start) if self._start and self._start.blob else None
        # If the value is the same as at the start of the range, its earlier changes cancel out and get no credit.
        if not (values and at_start and values[key] == at_start[key]):
            self._enqueue(version, _Search(key, values[key] if values else _UNKNOWN, latest), frozenset())

    def _enqueue(self, version: Version, search: _Search, candidates: frozenset[Version]) -> None:
        past_the_end = self._history.truncated and version.blob and version not in self._history.revisions
        listed = 0 if search.latest else len(self._found[search.key, False]) + 1
        if past_the_end or listed + len(candidates) > _MAX_LISTED:
            self._give_up(search, f"The git history of {self._file} is too long to find the commit for every change.")
        elif version in self._history.revisions:
            waiting = self._waiting[version]
            waiting[search] = waiting.get(search, frozenset()) | candidates

    def _give_up(self, search: _Search, note: str) -> None:
        if search.latest:
            self._unknown[search.key] = note
        else:
            self._notes[search.key] = f"Only the latest commits that changed this in {self._file} are listed."

    def _step(
        self,
        version: Version,
        parents: list[tuple[Version, _Values | None]],
        search: _Search,
        candidates: frozenset[Version],
    ) -> None:
        revision, key = self._history.revisions[version], search.key
        if revision.shallow_boundary:
            self._give_up(search, f"The git clone was shallow, so it lacked the commits that changed {self._file}.")
            return
        alike = [parent for parent, values in parents if values and values[key] == search.value]
        for parent in alike:
            self._enqueue(parent, search, frozenset())
        if alike or (not parents and search.value is None):
            return
        if not revision.clean_merge:
            candidates |= {version}
        unread = [parent for parent, values in parents if not values and parent in self._history.revisions]
        for parent in unread:
            self._enqueue(parent, search, candidates)
        if not unread:
            self._found[key, search.latest] |= candidates
            if len(candidates) > 1:
                self._notes[key] = (
                    f"Not every version of {self._file} could be compared, so each commit that may apply is listed."
                )
        if self._start or revision.clean_merge:
            for parent, values in parents:
                if values:
                    self._look_for(key, parent, latest=search.latest and not candidates)

    def _credit(self, key: Place) -> Credit:
        if key in self._unknown:
            return _note(self._unknown[key])
        revisions, last = self._history.revisions, self._found[key, True]
        latest, earlier = (
            tuple(revisions[each].commit for each in sorted(found, key=lambda each: revisions[each].order))
            for found in (last, self._found[key, False] - last)
        )
        notes = (self._notes[key],) if key in self._notes else ()
        return Credit(newest_first(latest), newest_first(earlier), notes)


def text_credit(blamer: Blamer, file: str, since: str | None) -> Credit | None:
    """Return the git commits after `since` that changed a whole file, such as a prompt, or None if there are none."""
    current = None
    if blamer.working:
        with suppress(OSError, ValueError):
            current = _parse_whole((blamer.repository.root / file).expanduser().read_bytes(), file)
    return blamer.blame(file, [_WHOLE], since, _parse_whole, current).get(_WHOLE)


def _parse_whole(content: bytes, _path: str) -> Lookup:
    digest = sha256(content.replace(b"\r\n", b"\n")).hexdigest()
    return lambda _key: digest
