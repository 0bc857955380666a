"""The `pytest` target, which stands for whatever a suite's marked tests call."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from evaltrail.domain.suite.model import Target
from evaltrail.engine.calls.targets.base import Caller, TargetKind

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services


class Pytest(TargetKind):
    """Stands for whatever marked pytest tests call. The pytest plug-in adds this target, and only pytest can run it."""

    kind = "pytest"
    listed = False

    spans: bool = Field(default=False, description="Record the OpenTelemetry spans that each test starts.")

    async def open(self, target: Target, services: Services) -> Caller:
        from evaltrail.domain.scoring.evaluators.assertions import NeedsPytest  # The kinds are slow to import.

        raise NeedsPytest
