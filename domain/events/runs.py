"""Events for a run's lifecycle, in the run's stream, and for its results, in one stream for each trial."""

from typing import Literal, TypeAlias

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.upcasts import fields_added, outage_derived
from evaltrail.domain.scoring.evaluation import Evaluation, Outcome
from evaltrail.domain.suite.objectives import Metric
from evaltrail.domain.text.jsontext import Json

Ending: TypeAlias = Literal["completed", "decided", "stopped", "interrupted", "failed"]
Lapse: TypeAlias = Literal["error", "skipped", "unusable"]
"""Why an evaluator's metrics are missing for a trial: it erred, it was skipped, or it couldn't use the output."""
ReplyForm: TypeAlias = Literal["json", "data", "text", "page", "plain_page", "frames"]
"""What a service replied with: declared JSON, other JSON or declared plain text, other text, a web page or an error
notice, a sign-in page that was declared as plain text, or binary data or a stream that wasn't joined."""
Owner: TypeAlias = Literal["baseline", "run"]
OWNERS: tuple[Owner, Owner] = "baseline", "run"
"""The two sides of a comparison with a baseline, in order."""


class RunEvent(Event, frozen=True):
    pass


class RunStarted(RunEvent, frozen=True):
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
        "check_groups",
        "check_reads",
    )
    upcasts = (fields_added, fields_added, fields_added)

    number: int
    suite: str
    position: int
    """The log position at which the run reads its suite."""
    time: str
    targets: list[str]
    case_count: int
    iterations: int
    concurrency: int
    timeout: float
    cases: list[str] | None = None
    """The ids of the chosen cases, or None if the run has all cases."""
    commit: str | None = None
    parent: str | None = None
    tags: dict[str, str] | None = None
    file: str | None = None
    reads: dict[str, dict[str, str]] | None = None
    """Maps each target's id to the paths that its inputs read, such as `case.question`. It saves loading the code."""
    reuse: bool | None = None
    """True if the run may reuse earlier runs' results. For a rescoring, this affects only judges' scores."""
    left_out: dict[str, int] | None = None
    """For a rescoring, how many of the original run's cases it omits, by reason, such as `changed` or `removed`."""
    heirs: dict[str, str] | None = None
    """For a rescoring, maps each new case to the removed case with the same inputs, whose outputs it reuses."""
    max_cost: float | None = None
    variants: dict[str, dict[str, Json]] | None = None
    """The run's variants (copies of a target with other options), in the form of `variants.Variants`."""
    baseline: str | None = None
    baseline_targets: dict[str, str] | None = None
    """The name of each target's counterpart in the baseline run, by target id."""
    accept_changes: bool | None = None
    """True if `--accept-changes` was given: the baseline's rules and gate are ignored, and so are removed cases."""
    passed_over: list[int] | None = None
    """The numbers of newer runs that `--baseline latest` skipped, because they lack cases that this run has."""
    targets_removed: int | None = None
    definitions: dict[str, str] | None = None
    """A hash of each Python target's function and the definitions that it uses, by target id."""
    evaluator_reads: dict[str, dict[str, dict[str, str]]] | None = None
    """The path that each parameter of a Python evaluator reads, by target id and then by evaluator id."""
    evaluator_files: dict[str, list[str]] | None = None
    """The files that hold each Python evaluator's code, by evaluator id. The function's own file is first."""
    target_files: dict[str, list[str]] | None = None
    suite_files: list[str] | None = None
    """The paths of the suite files that had been applied to the suite before the run started."""
    uncommitted: dict[str, str] | None = None
    """The git blob id of each tracked file that differed from `commit`, by its path in the repository."""
    check_groups: list[dict[str, Json]] | None = None
    """The fields of each `CheckGroup` among the checks of the run's cases."""
    check_reads: dict[str, dict[str, dict[str, Json]]] | None = None
    """The path that each unmapped parameter of a Python check reads, by target id and then by function."""
    margin: float | None = None
    """For a run that stops once decided, the drop in percentage points that it must rule out."""
    seed: int | None = None
    """The seed of the order in which such a run takes its cases."""


class EvidenceCounted(RunEvent, frozen=True):
    """What the cases so far show, after a round of a run that stops once decided."""

    event_type = "EvidenceCounted"

    targets: dict[str, dict[str, Json]]
    """The fields of each target's `Evidence`, by target id."""


class RunStopRequested(RunEvent, frozen=True):
    event_type = "RunStopRequested"


class RunResumed(RunEvent, frozen=True):
    """A run was resumed. Any earlier `RunEnded`, `RunStopRequested` or `RunOutputTried` of the run no longer counts."""

    event_type = "RunResumed"

    time: str
    scored: int
    concurrency: int
    timeout: float
    errors: bool | None = None
    """True if the trials that erred so far are retried. This also holds for later resumes, until the run completes."""
    max_cost: float | None = None
    """The new limit on the run's total cost, including what it has already spent."""


class RunEnded(RunEvent, frozen=True):
    event_type = "RunEnded"
    content = ("reason", "unmet", "warnings")
    upcasts = (fields_added, fields_added, fields_added)

    status: Ending
    time: str
    reason: str | None = None
    verdicts: dict[str, dict[str, Json]] | None = None
    """Each target's verdict against the baseline, by target id. It is stored so that it outlives the baseline run."""
    unmet: dict[str, list[str]] | None = None
    """A description of each condition of the baseline's gate that a target did not meet, by target id."""
    retry_errors: bool | None = None
    """True if the run stopped because calls kept failing, so that resuming it also retries its errors."""
    warnings: list[str] | None = None
    """What the run's calls showed that no trial records, such as spans that arrived after their trial had ended."""
    figures: dict[str, dict[str, Json]] | None = None
    """The `StoredFigures` of each `classification` evaluator of a completed run, by target id and then evaluator id.

    They hold no label, so that the gate's verdict outlives the erasure of the trials' labels.
    """


class RunOutputTried(RunEvent, frozen=True):
    """One attempt to add the run's trials to its suite's output file or table. The latest attempt counts."""

    event_type = "RunOutputTried"
    content = ("place", "error")

    place: str | None = None
    """The file or table that the trials were to be added to, or None if a redaction erased this event's text."""
    error: str | None = None


class RunCopied(RunEvent, frozen=True):
    """Records which project's log a run came from. It is a bundle's last event, and marks an imported run as such."""

    event_type = "RunCopied"
    content = ("message",)

    log: str
    """Identifies the log in which the exported run was made, by the hash of that log's first event."""
    head: str
    """The hash of the original log's last event when the run was exported."""
    number: int
    """The run's number in the log where it was made."""
    actor: str
    message: str | None = None
    """The message of the operation that started the run. `actor` is that operation's actor."""


class RunDeleted(RunEvent, frozen=True):
    event_type = "RunDeleted"


class RunPruned(RunEvent, frozen=True):
    """Records that a run's traces (and outputs, if `outputs`) were erased, so that `verify` accepts their absence."""

    event_type = "RunPruned"

    outputs: bool
    spared: list[str] | None = None
    """The ids of the executions that were not pruned, because a label, a review sample or a retained run needs them."""


class _WithLenders(Event, kw_only=True, frozen=True):
    """A base class that makes the optional `lenders` field keyword-only, so subclasses can add required fields."""

    lenders: list[str] | None = None
    """The ids of other cases that this event's text was derived from. Redacting one of them erases that text too."""


class TrialEvent(_WithLenders, frozen=True):
    run: str
    case: str
    execution: str


class TrialExecuted(TrialEvent, frozen=True):
    """One attempt at calling the target for a trial, or a reused earlier output. The latest attempt counts."""

    event_type = "TrialExecuted"
    content = ("output", "error", "inputs_digest", "output_text", "masked")
    trace = ("exchange",)
    upcasts = (outage_derived, fields_added)

    place: int
    """The index of the trial's case among the run's cases."""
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
    """A hash of the target's settings and code."""
    origin: str | None = None
    """If the output was reused from an earlier run, the id of the execution that first produced it."""
    origin_usage: dict[str, Json] | None = None
    """For a reused output, the tokens and cost of the original call. `usage` is then unset, as nothing was paid."""
    traceless: bool | None = None
    """True if the output was reused from an execution whose trace had already been pruned."""
    outage: bool | None = None
    """True if the error is one of infrastructure, such as a timeout or a 503, and says nothing about the target."""
    first_token: float | None = None
    """The seconds until the first piece of a streamed output arrived."""
    form: ReplyForm | None = None
    output_text: str | None = None
    """The reply as it was sent, if it was plain text that parsing changed, as with `42.50` or `true`."""
    masked: dict[str, str | None] | None = None
    """The `secret_digest` of each secret that was masked in the output or the messages, by name.

    The digests are None if putting the secrets back would not give exactly what the target said.
    """
    user_usage: dict[str, Json] | None = None
    """The tokens and cost of a conversation's simulated user, which are no part of the target's `usage`."""
    user_erred: bool | None = None
    """True if the error is the simulated user's, and so says nothing about the target."""
    read_from: int | None = None
    """The log position from which this event, or the one that it copies, was read. It is not stored.

    It tells the log where to find a copy's trace, so that the text is not stored again.
    """


class TrialJudged(TrialEvent, frozen=True):
    """One judge's result for one execution. It is logged before the trial's `TrialScored`."""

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
    """A hash of the judge's settings, its prompt's version and all the values that it read."""
    calls: list[Json] | None = None
    origin: str | None = None
    """If the judge's result was reused, the id of the execution that the judge originally scored."""
    read_from: int | None = None
    """As in `TrialExecuted`."""


class TrialScored(TrialEvent, frozen=True):
    """The results of all evaluators for one execution. Each map is keyed by evaluator id or check id."""

    event_type = "TrialScored"
    content = ("notes", "errors", "predictions")
    trace = ("exchanges",)
    upcasts = (fields_added, fields_added)

    outcome: Outcome
    metrics: dict[str, dict[str, Metric]]
    missed: dict[str, list[str]] | None = None
    lapses: dict[str, Lapse] | None = None
    fingerprints: dict[str, str] | None = None
    notes: dict[str, dict[str, str]] | None = None
    errors: dict[str, str] | None = None
    exchanges: dict[str, dict[str, Json]] | None = None
    judges: list[str] | None = None
    """The ids of the judges, whose notes, errors and model calls are stored in `TrialJudged` events instead of here."""
    by_checks: Outcome | None = None
    """The outcome by the case's checks alone, if it has any. It outlasts a redaction of the checks' objectives."""
    predictions: dict[str, list[str | bool | None]] | None = None
    """The fields of each `classification` evaluator's `Prediction`, which begin with the two labels."""


class TrialCrossScored(TrialEvent, frozen=True):
    """An extra score by a judge or a Python evaluator, so that a run and its baseline are compared by the same rules.

    It is stored in the stream of the run's own trial, and changes neither run's outcomes.
    """

    event_type = "TrialCrossScored"
    content = ("notes", "error")
    trace = ("calls",)

    against: str
    """The id of the baseline's execution that the trial is paired with."""
    rules: Owner
    """Whose evaluator and expected values gave this score: the baseline's or the new run's."""
    output: Owner
    """Whose output was scored: the baseline's or the new run's."""
    evaluator: str
    metrics: dict[str, Metric]
    lapse: Lapse | None = None
    usage: dict[str, Json] | None = None
    prompt_version: int | None = None
    asked: bool | None = None
    """True if the evaluator called a model."""
    notes: dict[str, str] | None = None
    error: str | None = None
    calls: list[Json] | None = None


def lapse_of(evaluation: Evaluation) -> Lapse | None:
    if evaluation.error:
        return "error"
    return "skipped" if evaluation.skipped else "unusable" if evaluation.unusable else None
