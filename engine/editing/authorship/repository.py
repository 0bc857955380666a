"""The git queries that are needed to find who made a change."""

import os
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from evaltrail.domain.history.commits import Commit
from evaltrail.engine.project.git import COMMIT_ID, git_bytes, run_git
from evaltrail.engine.project.ids import stamp, to_seconds

_LAST_SECOND = 253_402_300_799
"""The end of the year 9999, which caps commit times because a commit can claim any time."""
_MAX_CHARACTERS = 200
"""The maximum number of characters kept of a commit's author or subject."""


class GitFailed(Exception):
    """Git returned an error or took too long."""


class ListedCommit(NamedTuple):
    id: str
    parents: list[str]
    """The commit's parents as `git rev-list` rewrites them, skipping commits that didn't change the queried files."""
    commit: Commit


class Repository:
    """A git repository. Paths are relative to its top folder unless stated, and methods may raise GitFailed."""

    def __init__(self, root: Path, top: Path, head: str, *, shallow: bool) -> None:
        self.root, self.top, self.head, self.shallow = root, top, head, shallow

    @classmethod
    def containing(cls, root: Path) -> "Repository | None":
        """Return the repository that holds a project, or None if there is none or it has no commit."""
        if not (output := run_git(root, "rev-parse", "--show-toplevel", "--is-shallow-repository", "HEAD")):
            return None
        top, shallow, head = output.removesuffix("\n").rsplit("\n", 2)
        return cls(root, Path(top).resolve(), head, shallow=shallow == "true")

    def path_of(self, file: str) -> str | None:
        """Convert a project-relative path to a repository-relative one, or return None if git can't track the file."""
        try:
            real = Path(os.path.realpath(self.root / os.path.expanduser(file)))
        except (OSError, ValueError):
            return None
        inside = real != self.top and real.is_relative_to(self.top)
        return real.relative_to(self.top).as_posix() if inside and not {"\n", "\r"} & set(str(real)) else None

    def has(self, id: str) -> bool:
        """True if `id` is the full id of a commit in this clone. `id` may be untrusted text from a bundle."""
        return bool(COMMIT_ID.fullmatch(id)) and run_git(self.top, "cat-file", "-e", f"{id}^{{commit}}") is not None

    def merge_base(self, first: str, second: str) -> str | None:
        return (run_git(self.top, "merge-base", first, second) or "").strip() or None

    def commits(self, paths: Sequence[str], head: str, since: str | None, limit: int) -> list[ListedCommit]:
        """List up to `limit` commits in the range `since..head` that changed `paths`, children before parents."""
        layout = "--parents", "--topo-order", "--encoding=UTF-8", "--format=%h%x00%aN%x00%at%x00%s"
        span = [head, f"^{since}"] if since else [head]
        lines = self._git("rev-list", *layout, f"--max-count={limit}", *span, "--", *paths).split("\n")
        found = []
        for header, details in zip(lines[::2], lines[1::2], strict=False):
            _, id, *parents = header.split()
            short, author, seconds, subject = details.split("\0", 3)
            moment = datetime.fromtimestamp(min(int(seconds) if seconds.isdigit() else 0, _LAST_SECOND), UTC)
            commit = Commit(short, author[:_MAX_CHARACTERS], subject[:_MAX_CHARACTERS], to_seconds(stamp(moment)))
            found.append(ListedCommit(id, parents, commit))
        return found

    def real_parents(self, ids: Sequence[str]) -> dict[str, list[str]]:
        lines = self._git("rev-list", "--no-walk", "--parents", *ids, "--").splitlines() if ids else []
        return {id: parents for id, *parents in map(str.split, lines)}

    def blobs(self, wanted: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str | None]:
        """Return the blob id for each commit and path, or None where the commit has no such file."""
        asked = list(dict.fromkeys(wanted))
        stdin = "".join(f"{id}:{path}\n" for id, path in asked)
        lines = self._git("cat-file", "--batch-check=%(objecttype) %(objectname)", stdin=stdin).split("\n")
        return {each: line[5:] if line.startswith("blob ") else None for each, line in zip(asked, lines, strict=False)}

    def working_blob(self, path: str) -> str:
        """Return the blob id that the file would get if it were committed now."""
        return self._git("hash-object", "--", path).strip()

    def size(self, blob: str) -> int:
        return int(self._git("cat-file", "-s", blob))

    def content(self, blob: str) -> bytes:
        if (data := git_bytes(self.top, "cat-file", "blob", blob)) is None:
            raise GitFailed
        return data

    def former_path(self, path: str, parent: str, id: str) -> str | None:
        """Return a file's old path if it was renamed between the commits `parent` and `id`, or else None."""
        fields = self._git("diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R", parent, id).split("\0")
        renamed = dict(zip(fields[2::3], fields[1::3], strict=False))
        return renamed[path] if path in renamed and "\n" not in renamed[path] else None

    def merged_cleanly(self, id: str, path: str) -> bool:
        """True if a merge only combined its parents' lines, so that its author wrote none of the file."""
        patch = self._git("diff-tree", "--cc", "--unified=0", "--no-commit-id", id, "--", path)
        return not re.search(r"^(@@@|Binary files)", patch, re.MULTILINE)

    def lacks_parents(self, id: str) -> bool:
        """True if a commit only seems to have no parents, because this shallow clone didn't fetch them."""
        return self.shallow and "\nparent " in self._git("cat-file", "commit", id).partition("\n\n")[0]

    def _git(self, *arguments: str, stdin: str = "") -> str:
        if (output := run_git(self.top, *arguments, stdin=stdin)) is None:
            raise GitFailed
        return output
