"""The steps that turn the fields of an old version of an event type into those of the next version."""

from evaltrail.domain.jsontext import Json


def fields_added(values: dict[str, Json]) -> dict[str, Json]:
    """For a version that only added fields that may be absent."""
    return values
