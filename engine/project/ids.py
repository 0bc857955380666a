import os
import time
from datetime import UTC, datetime
from itertools import count

_counter = count(int.from_bytes(os.urandom(7)))


def new_id() -> str:
    """Return a new id of 26 hex digits: the time in ms, then a counter. Increasing ids keep indexes compact."""
    return (time.time_ns() // 1_000_000 << 60 | next(_counter)).to_bytes(13).hex()


def now() -> str:
    return stamp(datetime.now(UTC))


def stamp(moment: datetime) -> str:
    """Format a time as the log stores it: in UTC, to the millisecond, so that times sort as text."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"


def to_seconds(timestamp: str) -> str:
    return timestamp[:19] + "Z"
