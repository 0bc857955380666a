"""Asks git which files differed between the working trees of two runs."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from evaltrail.engine.project.git import COMMIT_ID, run_git

_NO_BLOB = ""
_MAX_UNCOMMITTED = 1000
_TOO_MANY = "/"
"""A fake path that stands for uncommitted files that weren't hashed, so that git trees with it never compare equal."""
_RAW_DIFF = "diff", "--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative", "--ignore-submodules=untracked"


class Tree(NamedTuple):
    """The git working tree at the start of a run: its commit, and the blob ids of files with uncommitted changes."""

    commit: str
    uncommitted: Mapping[str, str]


def uncommitted_files(root: Path) -> dict[str, str]:
    """Map the path of each tracked file that differs from HEAD, up to `_MAX_UNCOMMITTED` of them, to its blob id."""
    paths = [path for path, _, _ in _entries(run_git(root, *_RAW_DIFF, "HEAD", "--") or "")]
    if not paths or not (top := _top(root)):
        return {}
    found = dict.fromkeys(paths[:_MAX_UNCOMMITTED], _NO_BLOB)
    files = [path for path in found if (top / path).is_file() and "\n" not in path]
    blobs = (run_git(top, "hash-object", "--stdin-paths", stdin="".join(f"{path}\n" for path in files)) or "").split()
    found |= zip(files, blobs, strict=False)
    unread = len(paths) > _MAX_UNCOMMITTED or len(blobs) < len(files) or any((top / path).is_dir() for path in found)
    return found | {_TOO_MANY: _NO_BLOB} if unread else found


def changed_files(root: Path, first: Tree, second: Tree) -> dict[Path, bool] | None:
    """Map each file that differs between two git trees to True if it was added. Return None if git can't compare."""
    if not (top := _top(root)) or not all(COMMIT_ID.fullmatch(tree.commit) for tree in (first, second)):
        return None
    diff = "" if first.commit == second.commit else run_git(root, *_RAW_DIFF, first.commit, second.commit, "--")
    if diff is None:
        return None
    entries = list(_entries(diff))
    olds = {path: old for path, old, _ in entries} | dict(first.uncommitted)
    news = {path: new for path, _, new in entries} | dict(second.uncommitted)
    changed = [path for path in olds | news if olds.get(path) != news.get(path) or path == _TOO_MANY]
    unsure = [path for path in changed if path not in olds and path != _TOO_MANY]
    committed = (run_git(top, "ls-tree", "-z", "--name-only", first.commit, "--", *unsure) or "") if unsure else ""
    olds |= dict.fromkeys(set(unsure).difference(committed.split("\x00")), _NO_BLOB)
    return {top / path: olds.get(path) == _NO_BLOB for path in changed}


def is_tracked(root: Path, commits: Collection[str], files: Iterable[str]) -> bool:
    """True if git tracks any of `files`, now or at one of `commits`, or if none of those commits can be read.

    The result is always False if `commits` is empty or all the files are URLs.
    """
    if not commits or not (local := [file for file in files if "://" not in file]):
        return False
    # The file's own folder may be a submodule, whose files the project's commits don't list.
    if any(run_git(path.parent, "ls-files", "--", path.name) for path in (absolute(root, file) for file in local)):
        return True
    if top := _top(root):
        # git refuses a path outside the repository.
        local = [str(path) for file in local if (path := absolute(root, file)).is_relative_to(top)]
    valid = filter(COMMIT_ID.fullmatch, commits) if local else ()
    listings = [found for commit in valid if (found := run_git(root, "ls-tree", commit, "--", *local)) is not None]
    return bool(local) and (not listings or any(listings))


def mentioned_in(root: Path, files: Collection[Path], code: Collection[str]) -> set[Path]:
    """Return those of `files` whose file name appears in the text of one of the `code` files."""
    names = "".join(f"{file.name}\n" for file in files)
    found = run_git(root, "grep", "-h", "-o", "-F", "-f", "-", "--", *code, stdin=names) if files and code else None
    return {file for file in files if file.name in (found or "").splitlines()}


def importers(root: Path, module: Path) -> set[Path]:
    """Return the repository's Python files that seem to import a module, apart from tests."""
    if not (top := _top(root)):
        return set()
    name = module.parent.name if module.stem == "__init__" else module.stem
    pattern = f"^[[:space:]]*(from|import)[[:space:]](.*[^[:alnum:]_])?{re.escape(name)}([^[:alnum:]_]|$)"
    files = (top / file for file in (run_git(top, "grep", "-l", "-z", "-E", "-e", pattern) or "").split("\0"))
    return {file for file in files if file.suffix == ".py" and not file.name.startswith(("test_", "conftest"))}


def absolute(root: Path, file: str) -> Path:
    return Path(os.path.realpath(root / os.path.expanduser(file.replace("\0", ""))))


def _top(root: Path) -> Path | None:
    found = run_git(root, "rev-parse", "--show-toplevel")
    return Path(found.removesuffix("\n")) if found else None


def _entries(diff: str) -> Iterator[tuple[str, str, str]]:
    """Parse the output of `git diff --raw -z`, and yield (path, old blob id, new blob id) for each file."""
    fields = diff.split("\0")
    for status, path in zip(fields[::2], fields[1::2], strict=False):
        old, new = (blob if blob.strip("0") else _NO_BLOB for blob in status.split()[2:4])
        yield path, old, new
