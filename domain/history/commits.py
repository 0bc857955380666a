"""Represents git commits, and which commits made a given change to a suite or a case."""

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
    """Older commits that also changed the value since its file was last applied to the suite."""
    notes: tuple[str, ...] = ()
    """Remarks for the user on why a change could not be traced to exactly one git commit."""

    @property
    def commits(self) -> tuple[Commit, ...]:
        return *self.latest, *self.earlier


def combine_credits(credits: Iterable[Credit]) -> Credit:
    """Merge the git commits and remarks behind several changes into one `Credit`, without duplicates."""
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
