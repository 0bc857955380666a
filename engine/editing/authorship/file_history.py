"""Lists the commits that changed one file, following renames."""

from dataclasses import dataclass
from typing import NamedTuple

from evaltrail.domain.history.commits import Commit
from evaltrail.engine.editing.authorship.repository import ListedCommit, Repository

MAX_COMMITS = 200


class Version(NamedTuple):
    """A file as it is in one commit."""

    id: str
    path: str
    blob: str | None


@dataclass(frozen=True)
class Revision:
    commit: Commit
    parents: list[Version]
    order: int
    """A sort key that puts a file's commit before its parent commits, except across a rename."""
    shallow_boundary: bool
    """True if the clone lacks the commit's parents, so that the commit seems to have added the whole file."""
    clean_merge: bool


class FileHistory:
    """The revisions of a file that are in the history of `head` but not in that of `since`."""

    def __init__(self, repository: Repository, path: str, head: str, since: str | None) -> None:
        self._repository, self._since = repository, since
        self.revisions: dict[Version, Revision] = {}
        self.truncated = False
        """True if the file has more than `MAX_COMMITS` commits, so that `revisions` lacks the oldest."""
        self.tip = self._read(path, head)

    def _read(self, path: str, head: str) -> Version:
        """Load the commits that changed `path`. Return the file's newest version among them, or else at `head`."""
        repository, room = self._repository, max(MAX_COMMITS - len(self.revisions), 0)
        listed = repository.commits([path], head, self._since, room + 1)
        self.truncated |= len(listed) > room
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

    def _follow_renames(self, listed: ListedCommit, version: Version, parents_without_it: list[str]) -> None:
        for parent in parents_without_it if version.blob else ():
            if former := self._repository.former_path(version.path, parent, listed.id):
                parents = self.revisions[version].parents
                parents[:] = [*(each for each in parents if each.blob), self._read(former, parent)]
