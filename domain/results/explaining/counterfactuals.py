"""Works out what a trial's outcome would have been if only some of the changes between two runs had been made."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from evaltrail.domain.results.explaining.decomposition import Counterfactual, known_worst
from evaltrail.domain.scoring.evaluation import Outcome, worst
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.text.jsontext import loads

ScoreRequest: TypeAlias = tuple[int, Literal["first", "second"]]
"""A request to score a first-run output again: (index of a second-run evaluator, which run's case values it reads)."""


class EvaluatorReads(NamedTuple):
    """What one evaluator of the second compared run reads: which case columns, and whether it reads the trace."""

    earlier: int | None
    """The evaluator's index among the first run's evaluators, or None if it is new or has changed."""
    columns: frozenset[str]
    trace: bool


class TrialFacts(NamedTuple):
    """One trial's outcomes in two compared runs, and whether its case, target, output and trace differ between them."""

    first: Outcome
    second: Outcome
    first_erred: bool
    """True if the target's call failed in the first run."""
    first_outcomes: tuple[Outcome, ...]
    """The trial's first-run outcome from each evaluator, after applying the second run's objectives to its metrics."""
    second_outcomes: tuple[Outcome, ...]
    edited: frozenset[str]
    """The columns in which the trial's case differs between the runs."""
    inputs_edited: bool
    retargeted: bool
    """True if the target differs between the runs."""
    same_output: bool
    same_trace: bool
    """True if the trial is known to have the same trace in both runs. It is False if that can't be determined."""


def evaluator_outcomes(evaluators: Sequence[tuple[str, Objectives]], scores: str | None) -> tuple[Outcome, ...]:
    """Return each evaluator's outcome for a trial and then that of its checks, given the JSON of its scores.

    All are `error` if that is None.
    """
    if scores is None:
        return tuple("error" for _ in range(len(evaluators) + 1))
    metrics, lapses, by_checks = loads(scores)
    outcomes: list[Outcome] = []
    for id, objectives in evaluators:
        lapse = lapses and lapses.get(id)
        # An error with metrics came from an objective that didn't fit them, so other objectives are applied afresh.
        if lapse == "error" and id not in metrics:
            outcomes.append("error")
        else:
            outcomes.append(objectives.apply(metrics.get(id, {}), unusable=lapse == "unusable")[0])
    return (*outcomes, by_checks or "unscored")


def needed_scores(readers: Sequence[EvaluatorReads], facts: TrialFacts) -> tuple[ScoreRequest, ...]:
    """Return the scores still to be computed before a trial's change of outcome can be traced to a cause."""
    requests: list[ScoreRequest] = []
    for index, reader in enumerate(() if facts.first_erred else readers):
        differs, edited = _differs(reader, facts), bool(reader.columns & facts.edited)
        if reader.earlier is None and (differs or edited):
            requests.append((index, "first"))
        if differs and edited and not facts.inputs_edited:
            requests.append((index, "second"))
    return tuple(requests)


def counterfactual_of(
    readers: Sequence[EvaluatorReads], facts: TrialFacts, answers: Mapping[ScoreRequest, Outcome | None]
) -> Counterfactual:
    steps = [_steps(index, reader, facts, answers) for index, reader in enumerate(readers)]
    evaluators, case_edits, target = (known_worst(each[step] for each in steps) for step in range(3))
    objectives = worst(facts.first_outcomes)
    if facts.first_erred:
        objectives = evaluators = case_edits = target = "error"
    # A target that failed left nothing for the evaluators to score.
    if not facts.same_output:
        if facts.inputs_edited:
            case_edits = None if facts.retargeted else facts.second
        target = facts.second if facts.retargeted else case_edits
    return Counterfactual(facts.first, objectives, evaluators, case_edits, target, facts.second)


def _differs(reader: EvaluatorReads, facts: TrialFacts) -> bool:
    return not facts.same_output or (reader.trace and not facts.same_trace)


def _steps(
    index: int, reader: EvaluatorReads, facts: TrialFacts, answers: Mapping[ScoreRequest, Outcome | None]
) -> tuple[Outcome | None, ...]:
    """Return one evaluator's outcomes for a trial after the evaluators change, then the case, then the target."""
    differs, edited, last = _differs(reader, facts), reader.columns & facts.edited, facts.second_outcomes[index]
    rescored: Outcome | None
    if reader.earlier is not None:
        rescored = facts.first_outcomes[reader.earlier]
    else:
        rescored = answers.get((index, "first")) if differs or edited else last
    if differs and facts.inputs_edited:
        revised = None if facts.retargeted else last
    elif edited:
        revised = answers.get((index, "second")) if differs else last
    else:
        revised = rescored
    return rescored, revised, last if differs and facts.retargeted else revised
