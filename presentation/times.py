"""Formats times for display."""

from datetime import datetime

from evaltrail.domain.results.figures import DASH


def local_time(stamp: str | None) -> str:
    """Format one of the log's UTC timestamps in this machine's time zone."""
    if stamp is None:
        return DASH
    return datetime.fromisoformat(stamp).astimezone().strftime("%Y-%m-%d %H:%M")
