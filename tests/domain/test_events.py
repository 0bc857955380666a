import pytest
from msgspec.structs import fields

from evaltrail.domain.events.registry import EVENT_TYPES


@pytest.mark.parametrize("kind", EVENT_TYPES.values())
def test_events_cannot_be_changed(kind):
    event = kind(**{field.name: "x" for field in fields(kind) if field.required})
    with pytest.raises(AttributeError, match="immutable"):
        event.stream = "y"
