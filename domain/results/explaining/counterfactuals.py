"""What one trial's outcome would have been after each step, as far as the two runs' results tell."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from evaltrail.domain.results.explaining.decomposition import Counterfactual, known_worst
from evaltrail.domain.scoring.evaluation import Outcome, worst
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.text.jsontext import loads

ScoreRequest: TypeAlias = tuple[int, Literal["first", "second"]]
"""What would this one of the second run's evaluators say of the first run's output, given this run's case?"""


class EvaluatorReads(NamedTuple):
    """One of the second run's evaluators."""

    earlier: int | None
    """Its index among the first run's. None where it is new or has changed."""
    columns: frozenset[str]
    trace: bool
    """These two are what it reads besides the output."""


class TrialFacts(NamedTuple):
    """One trial in both runs."""

    first: Outcome
    second: Outcome
    first_erred: bool
    """Its target did."""
    were: tuple[Outcome, ...]
    """What each of the first run's evaluators says under the new objectives."""
    are: tuple[Outcome, ...]
    edited: frozenset[str]
    """The columns in which its case differs."""
    inputs_edited: bool
    retargeted: bool
    same_output: bool
    same_trace: bool
    """These two are false where it can't be told."""


def evaluator_outcomes(evaluators: Sequence[tuple[str, Objectives]], scores: str | None) -> tuple[Outcome, ...]:
    """Each one's outcome, by its id, from a trial's metrics and lapses as JSON. None stands for a target that erred."""
    if scores is None:
        return tuple("error" for _ in evaluators)
    metrics, lapses = loads(scores)
    said: list[Outcome] = []
    for id, objectives in evaluators:
        lapse = lapses and lapses.get(id)
        # Metrics beside an error mean that an objective didn't fit them, and another one may.
        if lapse == "error" and id not in metrics:
            said.append("error")
        else:
            said.append(objectives.apply(metrics.get(id, {}), unusable=lapse == "unusable")[0])
    return tuple(said)


def needed_scores(readers: Sequence[EvaluatorReads], facts: TrialFacts) -> tuple[ScoreRequest, ...]:
    """What neither run answers."""
    asked: list[ScoreRequest] = []
    for index, reader in enumerate(() if facts.first_erred else readers):
        differs, edited = _differs(reader, facts), bool(reader.columns & facts.edited)
        if reader.earlier is None and (differs or edited):
            asked.append((index, "first"))
        if differs and edited and not facts.inputs_edited:
            asked.append((index, "second"))
    return tuple(asked)


def counterfactual_of(
    readers: Sequence[EvaluatorReads], facts: TrialFacts, answers: Mapping[ScoreRequest, Outcome | None]
) -> Counterfactual:
    steps = [_steps(index, reader, facts, answers) for index, reader in enumerate(readers)]
    evaluators, case_edits, target = (known_worst(each[step] for each in steps) for step in range(3))
    objectives = worst(facts.were)
    if facts.first_erred:
        objectives = evaluators = case_edits = target = "error"
    # A target that erred left nothing for the evaluators to have a say on.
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
    """One evaluator's say after the evaluators changed, after the case did, and after the target did."""
    differs, edited, last = _differs(reader, facts), reader.columns & facts.edited, facts.are[index]
    said: Outcome | None
    if reader.earlier is not None:
        said = facts.were[reader.earlier]
    else:
        said = answers.get((index, "first")) if differs or edited else last
    if differs and facts.inputs_edited:
        revised = None if facts.retargeted else last
    elif edited:
        revised = answers.get((index, "second")) if differs else last
    else:
        revised = said
    return said, revised, last if differs and facts.retargeted else revised
