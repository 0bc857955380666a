from dataclasses import MISSING, FrozenInstanceError, fields

import pytest

from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.domain.suite.model import Case


@pytest.mark.parametrize("record", [*EVENT_TYPES.values(), Case])
def test_events_and_cases_cannot_be_changed(record):
    made = record(**{field.name: "x" for field in fields(record) if field.default is MISSING})
    with pytest.raises(FrozenInstanceError):
        setattr(made, fields(record)[0].name, "y")
