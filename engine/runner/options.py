"""The options with which a run is started, resumed or rescored."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from evaltrail.domain.stats.sampling import SEEDS
from evaltrail.engine.project.specs import Spec

MAX_ITERATIONS = 10_000
DEFAULT_MARGIN = 5.0

Concurrency = Annotated[int, Field(ge=1, le=4096)]
Iterations = Annotated[int, Field(ge=1, le=MAX_ITERATIONS)]
Dollars = Annotated[float, Field(gt=0, le=1e12)]
Timeout = Annotated[float, Field(gt=0, le=1_000_000)]
RunName = Annotated[str, BeforeValidator(lambda run: str(run) if type(run) is int else run), Field(min_length=1)]
_BASELINE = "RUN, RUN:TARGET or a .evaltrail file. The gate fails if this run is worse."
_ACCEPT_CHANGES = "Judge against the baseline by this run's rules and cases alone."
_CLUSTER = "The address of a Dask scheduler whose workers make the calls. Default: this machine makes them."


class ResumeOptions(Spec):
    errors: bool = Field(default=False, description="Also retry the errors of targets and evaluators.")
    concurrency: Concurrency | None = Field(default=None, description="Calls at once. Default: as before.")
    timeout: Timeout | None = Field(default=None, description="Seconds that a call may take. Default: as before.")
    max_cost: Dollars | None = Field(
        default=None, description="For the whole run, with what it has spent. Default: as before."
    )
    no_max_cost: bool = Field(default=False, description="Go on without a limit on the cost.")
    cluster: str | None = Field(default=None, description=_CLUSTER)


class RunOptions(Spec):
    targets: list[str] = Field(default_factory=list, description="The targets to run. Default: all.")
    cases: list[str] = Field(default_factory=list, description="The cases to run. Default: all.")
    where: list[str] = Field(default_factory=list, description="Each COLUMN=VALUE. A case must meet them all.")
    failed_in: RunName | None = Field(default=None, description="Only the cases that failed or erred in RUN[:TARGET].")
    sample: int | None = Field(default=None, ge=1, description="Only this many of the cases, drawn at random.")
    seed: int | None = Field(default=None, ge=0, lt=SEEDS, description="Draws the sample, and the order of cases.")
    iterations: Iterations = Field(default=1, description="Times that each case is tried.")
    concurrency: Concurrency = Field(default=10, description="Calls at once.")
    timeout: Timeout = Field(default=120.0, description="Seconds that a call may take.")
    reuse: bool = Field(default=False, description="Take earlier outputs and judges' scores where nothing has changed.")
    max_cost: Dollars | None = Field(default=None, description="What targets and judges may cost together.")
    tags: dict[str, str] = Field(default_factory=dict, description="Labels to find the run by.")
    cluster: str | None = Field(default=None, description=_CLUSTER)
    vary: list[str] = Field(default_factory=list, description="Each OPTION=A,B. Every combination runs as a target.")
    baseline: str | None = Field(default=None, description=_BASELINE)
    accept_changes: bool = Field(default=False, description=_ACCEPT_CHANGES)
    until_decided: bool = Field(default=False, description="Stop once the comparison with the baseline is decided.")
    margin: float | None = Field(
        default=None, gt=0, lt=100, description="The drop to rule out, in percentage points. Default: 5."
    )


class RescoreOptions(Spec):
    targets: list[str] = Field(default_factory=list, description="The targets to rescore. Default: all.")
    rejudge: bool = Field(default=False, description="Ask the judges again, even where nothing changed.")
    concurrency: Concurrency | None = Field(default=None, description="Calls at once. Default: as before.")
    timeout: Timeout | None = Field(default=None, description="Seconds that a call may take. Default: as before.")
    max_cost: Dollars | None = Field(default=None, description="What the judges may cost.")
    tags: dict[str, str] = Field(default_factory=dict, description="Labels, beside those of the earlier run.")
    baseline: str | None = Field(default=None, description=_BASELINE)
    accept_changes: bool = Field(default=False, description=_ACCEPT_CHANGES)
