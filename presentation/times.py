"""Times as a terminal shows them: in the reader's own zone."""

from datetime import datetime

from evaltrail.domain.results.figures import DASH


def local_time(stamp: str | None) -> str:
    """One of the log's UTC time stamps, in this machine's time zone."""
    if stamp is None:
        return DASH
    return datetime.fromisoformat(stamp).astimezone().strftime("%Y-%m-%d %H:%M")
