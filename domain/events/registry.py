"""Every event type, by its stored name."""

from evaltrail.domain.events import base, cases, preferences, reviews, runs, suites
from evaltrail.domain.events.base import Event

EVENT_TYPES: dict[str, type[Event]] = {
    member.event_type: member
    for module in (base, suites, cases, runs, reviews, preferences)
    for member in vars(module).values()
    if isinstance(member, type) and issubclass(member, Event) and "event_type" in vars(member)
}
