"""A run's lifecycle, in the run's stream, and its results, in one stream for each trial."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.upcasts import fields_added, outage_derived
from evaltrail.domain.scoring.evaluation import Evaluation, Outcome
from evaltrail.domain.suite.objectives import Metric
from evaltrail.domain.text.jsontext import Json

Ending: TypeAlias = Literal["completed", "stopped", "interrupted", "failed"]
Lapse: TypeAlias = Literal["error", "skipped", "unusable"]
"""Why an evaluator gave a trial fewer metrics than usual."""
Owner: TypeAlias = Literal["baseline", "run"]


@dataclass(frozen=True, slots=True)
class RunEvent(Event):
    pass


@dataclass(frozen=True, slots=True)
class RunStarted(RunEvent):
    event_type = "RunStarted"
    content = (
        "tags",
        "file",
        "variants",
        "baseline_targets",
        "uncommitted",
        "suite_files",
        "evaluator_files",
        "target_files",
    )
    upcasts = (fields_added,)

    number: int
    suite: str
    position: int
    """The suite is run as it stood here."""
    time: str
    targets: list[str]
    case_count: int
    iterations: int
    concurrency: int
    timeout: float
    cases: list[str] | None = None
    """Ids, where only some cases were chosen."""
    commit: str | None = None
    parent: str | None = None
    tags: dict[str, str] | None = None
    file: str | None = None
    """The suite file that it was started from."""
    reads: dict[str, dict[str, str]] | None = None
    """By target id, the path of each input, so that inputs can be compared without opening the target."""
    reuse: bool | None = None
    """Whether it takes what earlier runs have. With a `parent`, that is only judges' scores."""
    left_out: dict[str, int] | None = None
    """How many of the parent's cases it lacks, by cause."""
    heirs: dict[str, str] | None = None
    """For each case that the parent didn't have, the removed case with the same inputs whose outputs it takes."""
    max_cost: float | None = None
    variants: dict[str, dict[str, Json]] | None = None
    """Targets of this run alone, in the form of `variants.Variants`."""
    baseline: str | None = None
    """The id of the run that it must not be worse than."""
    baseline_targets: dict[str, str] | None = None
    """By target id, the name of its counterpart in the baseline."""
    accept_changes: bool | None = None
    """True if the baseline gate judges by this run's rules and cases alone."""
    passed_over: list[int] | None = None
    """The numbers of the newer runs that `--baseline latest` skipped because they left out cases."""
    targets_removed: int | None = None
    """How many of the baseline's targets the suite no longer has."""
    definitions: dict[str, str] | None = None
    """By the id of each Python target, a digest of its function and the definitions that the function uses."""
    evaluator_reads: dict[str, dict[str, dict[str, str]]] | None = None
    """By target id and then by the id of each Python evaluator, the path of each parameter."""
    evaluator_files: dict[str, list[str]] | None = None
    """By the id of each Python evaluator, the files that hold its definitions. The function's own file is first."""
    target_files: dict[str, list[str]] | None = None
    """By the id of each target that has code, the files that hold it."""
    suite_files: list[str] | None = None
    """The suite files that had been applied to the suite."""
    uncommitted: dict[str, str] | None = None
    """The git blob id of each tracked file that differed from `commit`, by its path in the repository."""


@dataclass(frozen=True, slots=True)
class RunStopRequested(RunEvent):
    event_type = "RunStopRequested"


@dataclass(frozen=True, slots=True)
class RunResumed(RunEvent):
    """The run goes on. Its earlier end, stop request and output no longer count."""

    event_type = "RunResumed"

    time: str
    scored: int
    """Trials, by then."""
    concurrency: int
    timeout: float
    errors: bool | None = None
    """The errors so far are retried, also by later resumes, until the run completes."""
    max_cost: float | None = None
    """The limit from here on, for all that the run spends."""


@dataclass(frozen=True, slots=True)
class RunEnded(RunEvent):
    event_type = "RunEnded"
    content = ("reason", "unmet")
    upcasts = (fields_added,)

    status: Ending
    time: str
    reason: str | None = None
    verdicts: dict[str, dict[str, Json]] | None = None
    """By target id, how a complete run stood against its baseline. Nothing that befalls the baseline changes them."""
    unmet: dict[str, list[str]] | None = None
    """By target id, a clause for each condition of the baseline's gate that the run did not meet."""


@dataclass(frozen=True, slots=True)
class RunOutputTried(RunEvent):
    """One attempt at adding the run's trials to its suite's output. The latest counts."""

    event_type = "RunOutputTried"
    content = ("place", "error")

    place: str | None = None
    """None only where it was erased, with an error that quoted a case."""
    error: str | None = None


@dataclass(frozen=True, slots=True)
class RunCopied(RunEvent):
    """Where a run was made. It ends a bundle, and in a project's log it marks the run as imported."""

    event_type = "RunCopied"
    content = ("message",)

    log: str
    """The hash of the origin's first event, which tells one log from another."""
    head: str
    """The origin's head when the run left it."""
    number: int
    """The run's number there."""
    actor: str
    message: str | None = None
    """These two are of the operation that started it."""


@dataclass(frozen=True, slots=True)
class RunDeleted(RunEvent):
    event_type = "RunDeleted"


@dataclass(frozen=True, slots=True)
class RunPruned(RunEvent):
    """Licenses the loss of its earlier trial events' traces and, with `outputs`, of their content."""

    event_type = "RunPruned"

    outputs: bool
    spared: list[str] | None = None
    """The ids of the executions that lost nothing, because something refers to them."""


@dataclass(frozen=True, slots=True)
class TrialEvent(Event):
    run: str
    case: str
    execution: str
    lenders: list[str] | None = field(default=None, kw_only=True)
    """The other cases whose trials its text was copied from, or rests on. Redacting one of them erases it."""


@dataclass(frozen=True, slots=True)
class TrialExecuted(TrialEvent):
    """One attempt at calling the target. The latest counts."""

    event_type = "TrialExecuted"
    content = ("output", "error", "inputs_digest")
    trace = ("exchange",)
    upcasts = (outage_derived,)

    place: int
    """The case's index in the run's order."""
    target: str
    iteration: int
    attempt: int
    erred: bool
    must_pass: bool | None = None
    latency: float | None = None
    usage: dict[str, Json] | None = None
    fingerprint: str | None = None
    output: Json = None
    error: str | None = None
    inputs_digest: str | None = None
    exchange: dict[str, Json] | None = None
    recipe: str | None = None
    """A digest of the target's settings and code."""
    origin: str | None = None
    """Where it is a copy: the execution that called the target."""
    origin_usage: dict[str, Json] | None = None
    """What that one took. A copy has no `usage`, since nothing was paid for it."""
    traceless: bool | None = None
    """It was copied after the trace had been pruned."""
    outage: bool | None = None
    """True if the error is one of infrastructure, such as a timeout or a 503, and says nothing about the target."""


@dataclass(frozen=True, slots=True)
class TrialJudged(TrialEvent):
    """What one evaluator that asked a model made of one execution. It comes before the trial's `TrialScored`."""

    event_type = "TrialJudged"
    content = ("notes", "error", "inputs_digest")
    trace = ("calls",)

    evaluator: str
    metrics: dict[str, Metric]
    lapse: Lapse | None = None
    usage: dict[str, Json] | None = None
    prompt_version: int | None = None
    notes: dict[str, str] | None = None
    error: str | None = None
    inputs_digest: str | None = None
    """Of its settings, its prompt's version and all that it read."""
    calls: list[Json] | None = None
    origin: str | None = None
    """Where it is a copy: the execution for which the judge was asked."""


@dataclass(frozen=True, slots=True)
class TrialScored(TrialEvent):
    """All that the evaluators made of one execution. Each map is by evaluator id."""

    event_type = "TrialScored"
    content = ("notes", "errors")
    trace = ("exchanges",)

    outcome: Outcome
    metrics: dict[str, dict[str, Metric]]
    missed: dict[str, list[str]] | None = None
    lapses: dict[str, Lapse] | None = None
    fingerprints: dict[str, str] | None = None
    notes: dict[str, dict[str, str]] | None = None
    errors: dict[str, str] | None = None
    exchanges: dict[str, dict[str, Json]] | None = None
    judges: list[str] | None = None
    """The evaluators whose notes, errors and exchanges are in a `TrialJudged`, and not here."""


@dataclass(frozen=True, slots=True)
class TrialCrossScored(TrialEvent):
    """What a judge or a Python evaluator gave one output so that the run and its baseline are compared fairly.

    It stands in the stream of the run's own trial, and changes neither run's outcomes.
    """

    event_type = "TrialCrossScored"
    content = ("notes", "error")
    trace = ("calls",)

    against: str
    """The id of the baseline's execution that the trial is paired with."""
    rules: Owner
    """Whose evaluator and expected values were used."""
    output: Owner
    """Whose output was scored."""
    evaluator: str
    metrics: dict[str, Metric]
    lapse: Lapse | None = None
    usage: dict[str, Json] | None = None
    prompt_version: int | None = None
    asked: bool | None = None
    """True if it turned to a model."""
    notes: dict[str, str] | None = None
    error: str | None = None
    calls: list[Json] | None = None


def lapse_of(made: Evaluation) -> Lapse | None:
    return "error" if made.error else "skipped" if made.skipped else "unusable" if made.unusable else None
