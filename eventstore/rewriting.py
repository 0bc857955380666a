"""Reads and replaces the content and trace of stored events, for the redaction of a text."""

from collections.abc import Iterator, Sequence
from os import urandom
from typing import NamedTuple

from evaltrail.domain.events.base import TextRedacted
from evaltrail.eventstore.codec import SALT_BYTES, salted_digest
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.trace_repacking import repacking

_PAGE = 200


class StoredParts(NamedTuple):
    """An event's three parts, as JSON text."""

    position: int
    stream: str
    type: str
    permanent: str
    content: str | None
    trace: str | None


def pages(log: Log) -> Iterator[list[StoredParts]]:
    """Yield the events that the log has now with their whole traces, a page at a time.

    The caller may replace a page's parts and append events. Traces are then packed anew before the next page.
    """
    query = f"select {', '.join(StoredParts._fields)} from events where position between ? and ?"
    head, _ = log.head()
    with repacking(log) as repacker:
        for first in range(1, head + 1, _PAGE):
            last = min(first + _PAGE - 1, head)
            rows = log.rows(query, first, last)
            yield [StoredParts._make((*others, trace and repacker.earlier.whole(trace))) for *others, trace in rows]
            repacker.repack(first, last)


def replace_parts(log: Log, stream: str, parts: Sequence[tuple[int, str, str]]) -> TextRedacted:
    """Store each (position, "content" or "trace", JSON), and return the event to append so that `verify` accepts it.

    The old digest stays, since the hash chain covers it. Its salt goes, so that nobody can test a guess against it.
    """
    digests = {}
    for position, part, text in parts:
        salt = urandom(SALT_BYTES)
        log.rows(f"update events set {part} = ?, {part}_salt = ? where position = ?", text, salt, position)
        digests[f"{position}.{part}"] = salted_digest(salt, text.encode()).hex()
    return TextRedacted(stream, parts[0][0], parts[-1][0], digests)
