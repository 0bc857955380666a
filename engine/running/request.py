"""What a user asks of a run."""

from typing import Annotated

from pydantic import Field

from evaltrail.engine.specs import Spec


class RunOptions(Spec):
    targets: list[str] = Field(default_factory=list, description="The targets to run. Default: all.")
    cases: list[str] = Field(default_factory=list, description="The cases to run. Default: all.")
    iterations: Annotated[int, Field(ge=1, le=10_000)] = Field(1, description="Times that each case is tried.")
    concurrency: Annotated[int, Field(ge=1, le=4096)] = Field(10, description="Calls at once.")
    timeout: Annotated[float, Field(gt=0, le=1_000_000)] = Field(120.0, description="Seconds that a call may take.")
    reuse: bool = Field(False, description="Take earlier outputs and judges' scores where nothing has changed.")
    tags: dict[str, str] = Field(default_factory=dict, description="Labels to find the run by.")
