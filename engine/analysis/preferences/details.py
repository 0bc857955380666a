"""Reads one case of a `Preference` in full: its inputs, both outputs and the judge's reasons."""

from dataclasses import dataclass

from evaltrail.domain.events.preferences import PairJudged
from evaltrail.domain.results.preferences import PairOutcome
from evaltrail.domain.values.typed import Value
from evaltrail.engine.analysis.preferences.inputs import CaseInputs
from evaltrail.engine.analysis.preferences.judgings import Answers
from evaltrail.engine.analysis.preferences.pairs import Pair, PairedCase, read_cases
from evaltrail.engine.analysis.preferences.results import Preference, PreferredCase
from evaltrail.engine.project.run_refs import find_run
from evaltrail.eventstore.log import Log


@dataclass(frozen=True)
class JudgeAnswer:
    """What the judge said about a pair in one order."""

    shown_first: int
    """The side, 0 or 1, whose output the judge was shown as response 1."""
    outcome: PairOutcome
    reason: str | None
    error: str | None
    reused: bool


@dataclass(frozen=True)
class JudgedPair:
    iteration: int
    outcome: PairOutcome
    outputs: tuple[Value, Value]
    errors: tuple[str | None, str | None]
    """For each side, why it has no output to judge."""
    erased: tuple[bool, bool]
    answers: list[JudgeAnswer]


@dataclass(frozen=True)
class PreferredCaseDetail:
    case: str
    outcome: PairOutcome
    person: PairOutcome | None
    inputs: dict[str, Value]
    pairs: list[JudgedPair]
    """One pair for each iteration that both sides have."""


def read_case(log: Log, preference: Preference, case: PreferredCase) -> tuple[PairedCase, dict[str, Value]]:
    """Return a case's outputs and inputs as they are now. Raise Refused if one of the runs has been deleted."""
    sides = preference._sides
    for side in sides:
        find_run(log, side.run.stream)
    ((paired,),) = read_cases(log, sides, [case.key])
    return paired, CaseInputs(log, sides, preference._judging.asked.inputs).read([paired])[0]


def case_detail(log: Log, preference: Preference, case: PreferredCase) -> PreferredCaseDetail:
    paired, inputs = read_case(log, preference, case)
    answers = Answers(log, preference._judging, [paired])
    pairs = [_judged_pair(pair, answers) for pair in paired.pairs]
    return PreferredCaseDetail(paired.name, answers.of_case(paired), case.person, inputs, pairs)


def _judged_pair(pair: Pair, answers: Answers) -> JudgedPair:
    said = [
        JudgeAnswer(first, answers.in_order(pair, first), answer.reason, answer.error, bool(answer.origin))
        for first, answer in sorted(answers.about(pair).items())
        if isinstance(answer, PairJudged) and not answer.equal
    ]
    old, new = pair.outputs
    both = (old.value, new.value), (old.error, new.error), (old.erased, new.erased)
    return JudgedPair(pair.iteration, answers.of_pair(pair), *both, said)
