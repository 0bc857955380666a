"""Git commits, and which of them a change is credited to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evaltrail.domain.text.wording import listed

NO_GIT = "No git history was recorded, so changes from files are credited to whoever applied them."


@dataclass(frozen=True)
class Commit:
    hash: str
    author: str
    subject: str
    time: str
    """When the commit was authored, in UTC."""


@dataclass(frozen=True)
class Credit:
    """The commits behind a change. If there are none, the change is credited to whoever ran the command."""

    latest: tuple[Commit, ...] = ()
    """The commit that last changed the value, or the candidates if it could be any of several."""
    earlier: tuple[Commit, ...] = ()
    """Other commits that changed the same value since it was last applied."""
    notes: tuple[str, ...] = ()
    """Sentences that say why no commit is named, or why several are."""

    @property
    def commits(self) -> tuple[Commit, ...]:
        return *self.latest, *self.earlier


def combine_credits(credits: Iterable[Credit]) -> Credit:
    """Return one credit for several changes, with each commit and note once."""
    distinct = list(dict.fromkeys(credits))
    latest = newest_first(commit for each in distinct for commit in each.latest)
    earlier = newest_first(commit for each in distinct for commit in each.earlier if commit not in latest)
    return Credit(latest, earlier, tuple(dict.fromkeys(note for each in distinct for note in each.notes)))


def newest_first(commits: Iterable[Commit]) -> tuple[Commit, ...]:
    return tuple(sorted(dict.fromkeys(commits), key=lambda commit: commit.time, reverse=True))


def authors(commits: Sequence[Commit]) -> str:
    """List the commits' distinct authors, as in `author-a and author-b`."""
    return listed(list(dict.fromkeys(commit.author for commit in commits)), 3)


def attribution(actor: str, commits: Sequence[Commit]) -> str:
    """Say who made a change, as in `author-a, applied by ci`. Without commits, return only the actor."""
    return f"{authors(commits)}, applied by {actor}" if commits else actor


def commit_line(commit: Commit) -> str:
    """Describe a commit in one line, as in `commit 1a2b3c4, by author-a: Allow longer answers`."""
    return f"commit {commit.hash}, by {commit.author}: {commit.subject}"
