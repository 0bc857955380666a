"""Chooses the project's files that are sent to a cluster's workers, and packs them."""

import os
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.transforms import has_code
from evaltrail.domain.suite.model import Suite, Target, runs_user_code
from evaltrail.engine.calls.targets.registry import target_kind
from evaltrail.engine.project.file_access import read_error
from evaltrail.engine.project.project import Project

MAX_PROJECT_MB = 200

_KEYS = ("*.env", ".env*", "*.pem", "*.key")
_INSTALLED = ("__pycache__", "node_modules")


def runs_code(suite: Suite, targets: Sequence[Target]) -> bool:
    """True if one of the targets, or one of their evaluators, runs code from the project's folder."""
    evaluators = [each for each in suite.evaluators if any(each.scores(target.id) for target in targets)]
    calls_function = any(map(runs_user_code, evaluators)) or any("function" in each.user for each in targets)
    calls_function = calls_function or any(has_code(each.transform) for each in targets)
    return calls_function or any(target_kind(each.kind).runs_project_code(each.options) for each in targets)


def may_send(root: Path, name: str) -> bool:
    """True if a file may be sent to a cluster: it is inside the project, and its name doesn't suggest secrets."""
    named = root / name
    if not os.path.isfile(named):
        return False
    real = named.resolve()
    if not real.is_relative_to(root) or real == (root / ".env").resolve():
        return False
    return not any(path.match(pattern) for path in (named, real) for pattern in _KEYS)


def pack(project: Project) -> IO[bytes]:
    """Zip the project into a temporary file. A run does this once, so that late workers get the same code."""
    root = project.root
    tracked = project.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    listed = {name.rstrip("/") for name in tracked.split("\0")} if tracked else None
    sizes = {
        name: (root / name).stat().st_size
        for name in _visible(root, Path())
        # Git lists a repository inside the project by its folder alone.
        if (listed is None or not listed.isdisjoint([name, *map(str, Path(name).parents[:-1])]))
        and may_send(root, name)
    }
    if sum(sizes.values()) > MAX_PROJECT_MB * 10**6:
        largest = max(sizes, key=sizes.__getitem__)
        raise Refused(
            f"The project's files come to more than {MAX_PROJECT_MB} MB, too much to send to each worker.",
            f"The largest is {largest}. Have git ignore what your code doesn't read, or move it away.",
        )
    packed = tempfile.TemporaryFile()  # noqa: SIM115
    with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
        for name in sizes:
            try:
                archive.write(root / name, name)
            except (OSError, UnicodeError) as error:
                raise read_error(name, error) from None
    packed.flush()
    return packed


def unpack(packed: Path, folder: Path) -> None:
    with zipfile.ZipFile(packed) as archive:
        for entry in archive.infolist():
            # A `command` target may be a script of the project's.
            os.chmod(archive.extract(entry, folder), entry.external_attr >> 16 & 0o777)
    packed.unlink()


def _visible(root: Path, folder: Path) -> Iterator[str]:
    for path in (root / folder).glob("[!.]*"):
        if not path.is_dir():
            yield str(folder / path.name)
        elif not (path.is_symlink() or path.name in _INSTALLED or os.path.exists(path / "pyvenv.cfg")):
            yield from _visible(root, folder / path.name)
