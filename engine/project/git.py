import re
import subprocess
from pathlib import Path

COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_TIMEOUT_SECONDS = 10


def run_git(folder: Path, *arguments: str, stdin: str = "") -> str | None:
    printed = git_bytes(folder, *arguments, stdin=stdin)
    return None if printed is None else printed.decode(errors="replace")


def git_bytes(folder: Path, *arguments: str, stdin: str = "") -> bytes | None:
    """Return git's output as bytes, or None if git is missing, fails or takes too long."""
    try:
        done = subprocess.run(
            ["git", "--literal-pathspecs", "--no-optional-locks", *arguments],
            cwd=folder,
            input=stdin.encode(errors="replace"),
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None
