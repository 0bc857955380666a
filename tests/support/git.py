"""Real git repositories, whose commits depend on none of the machine's git settings."""

import os
import subprocess
from itertools import count

_seconds = count(1_767_600_000, 60)


def git(folder, *arguments, author="author-a"):
    moment = f"{next(_seconds)} +0000"
    identity = {"NAME": author, "EMAIL": "someone@example.com", "DATE": moment}
    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environ |= {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
    environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", *map(str, arguments)], cwd=folder, env=environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr or done.stdout
    return done.stdout.strip()


def commit(folder, author, subject):
    """Commit all changes, and return the short hash."""
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", subject, author=author)
    return git(folder, "rev-parse", "--short", "HEAD")


def replace_in(file, old, new):
    text = file.read_text("utf-8")
    assert text.count(old) == 1, text
    file.write_text(text.replace(old, new), "utf-8")


def commit_edit(file, old, new, author, subject="Edit"):
    replace_in(file, old, new)
    return commit(file.parent, author, subject)
