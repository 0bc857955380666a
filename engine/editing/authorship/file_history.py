"""The commits that changed one file, followed through renames."""

from dataclasses import dataclass
from typing import NamedTuple

from evaltrail.domain.history.commits import Commit
from evaltrail.engine.editing.authorship.repository import Listed, Repository

MOST_COMMITS = 200


class Version(NamedTuple):
    """The file as one commit has it."""

    id: str
    path: str
    blob: str | None
    """None if the commit has no such file."""


@dataclass(frozen=True)
class Revision:
    commit: Commit
    parents: list[Version]
    order: int
    """It is lower than that of the revision's parents, except across a rename."""
    shallow_boundary: bool
    """True if the clone lacks the commit's parents, so that the commit seems to have added the whole file."""
    clean_merge: bool


class FileHistory:
    """The revisions that `head` has and `since` lacks."""

    def __init__(self, repository: Repository, path: str, head: str, since: str | None) -> None:
        self._repository, self._since = repository, since
        self.revisions: dict[Version, Revision] = {}
        self.cut = False
        """True if older revisions were left out."""
        self.tip = self._read(path, head)

    def _read(self, path: str, head: str) -> Version:
        """Add the revisions under one path. Return the latest, or the version at `head` if there is none."""
        repository, room = self._repository, max(MOST_COMMITS - len(self.revisions), 0)
        listed = repository.commits([path], head, self._since, room + 1)
        self.cut |= len(listed) > room
        listed = listed[:room]
        real = repository.real_parents([each.id for each in listed])
        ids = [head, *(id for each in listed for id in (each.id, *each.parents, *real[each.id]))]
        versions = {id: Version(id, path, blob) for (id, _), blob in repository.blobs((id, path) for id in ids).items()}
        new = [each for each in listed if versions[each.id] not in self.revisions]
        for each in new:
            boundary = not real[each.id] and repository.lacks_parents(each.id)
            clean = len(real[each.id]) > 1 and repository.merged_cleanly(each.id, path)
            parents = [versions[id] for id in each.parents]
            self.revisions[versions[each.id]] = Revision(each.commit, parents, len(self.revisions), boundary, clean)
        for each in new:
            self._follow_renames(each, versions[each.id], [id for id in real[each.id] if not versions[id].blob])
        return versions[listed[0].id if listed else head]

    def _follow_renames(self, listed: Listed, version: Version, parents_without_it: list[str]) -> None:
        for parent in parents_without_it if version.blob else ():
            if former := self._repository.former_path(version.path, parent, listed.id):
                parents = self.revisions[version].parents
                parents[:] = [*(each for each in parents if each.blob), self._read(former, parent)]
