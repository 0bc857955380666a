"""Adds up a judging's answers into a `Preference`: wins, losses and ties, a verdict, and the judge's biases."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields

from evaltrail.domain.events.preferences import PairJudged
from evaltrail.domain.results.preferences import PairOutcome, Share, ShareCounter
from evaltrail.domain.results.spending import Spending, sum_usages
from evaltrail.domain.stats.intervals import wilson
from evaltrail.domain.stats.paired import Verdict, count_verdict, mcnemar
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.analysis.preferences.inputs import CaseInputs
from evaltrail.engine.analysis.preferences.judgings import Answers, Judging, stored_judgings
from evaltrail.engine.analysis.preferences.matching import CaseKey, LeftOutCase, MatchedCases, Sides, match_cases
from evaltrail.engine.analysis.preferences.pairs import PairedCase, read_cases
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Log

_LISTED_ORDER = ("loss", "win", "error", "tie", "pending")
_VOTES = ("win", "loss", "tie")


@dataclass(frozen=True, slots=True)
class PreferredCase:
    case: str
    outcome: PairOutcome
    """How the second side did against the first: `win`, `loss`, `tie`, `error` or `pending`."""
    equal: bool
    """True if the two sides' outputs are equal in every iteration."""
    person: PairOutcome | None
    """A person's vote on the case by the same criterion, if there is one."""
    key: CaseKey = field(repr=False)


@dataclass(frozen=True)
class Preference:
    """Which of two sides a judge, or the people who voted, prefer. Counts are of cases, and wins are the second's."""

    runs: tuple[int, int]
    targets: tuple[str, str]
    suites: tuple[str, str]
    criterion: str
    connection: str | None
    model: str | None
    """The judge's model, or None if these are people's votes."""
    inputs: list[str]
    """The names of the case's values that are shown beside the outputs."""
    wins: int
    losses: int
    ties: int
    errors: int
    """The number of cases in which a target's call failed, or the judge gave no readable answer."""
    pending: int
    """The number of cases that have yet to be judged or voted on."""
    equal: int
    """The number of ties whose outputs are equal."""
    win_rate: float | None
    """Wins over wins and losses. `low` and `high` are its 95% interval."""
    low: float | None
    high: float | None
    p_value: float
    verdict: Verdict
    biased: bool
    """True if the later run's cases were chosen by the earlier run's outcomes, which makes the verdict inconclusive."""
    errors_could_undo: bool
    """True if the verdict is inconclusive because the errors could have gone to the side that is behind."""
    consistency: Share
    """How often the judge kept its answer when the order of the outputs was swapped."""
    prefers_longer: Share
    """How often the winner was the longer output, of the pairs that have a winner and outputs of unequal length."""
    agreement: Share
    """How often the judge's win, loss or tie was also that of a person who voted by the same criterion."""
    left_out: list[LeftOutCase]
    incomplete_runs: list[int]
    usage: Spending | None
    """The tokens and cost of all calls that were ever made for this result."""
    cases: list[PreferredCase] = field(repr=False, compare=False)
    """The paired cases: losses first, then wins, errors, ties and pending ones."""
    _sides: Sides = field(repr=False, compare=False)
    _judging: Judging = field(repr=False, compare=False)
    calls: int = 0
    """The number of questions that this call of `ask` put to the judge. `reused` counts those that it took over."""
    reused: int = 0
    stopped: str | None = None
    """Why this call of `ask` ended before it had asked everything, or None."""

    @property
    def id(self) -> str:
        """Identifies the judging, which is one judge or the people's votes on two sides by one criterion."""
        return self._judging.asked.judging

    @property
    def chosen_inputs(self) -> list[str]:
        """The columns that `ask` was told to show. It is empty if `inputs` are the default ones."""
        return self._judging.asked.inputs or []

    def as_json(self) -> Json:
        """Return the result as JSON data, without its paired cases."""
        shown: dict[str, Json] = {}
        for name, value in ((each.name, getattr(self, each.name)) for each in fields(self) if each.repr):
            if isinstance(value, Share):
                interval = None if value.rate is None else [value.low, value.high]
                shown |= {name: value.rate, f"{name}_interval": interval, f"{name}_cases": value.cases}
            elif name == "left_out":
                shown |= {name: len(value), "left_out_cases": list(map(asdict, value))}
            elif isinstance(value, Spending):
                shown[name] = asdict(value)
            else:
                shown[name] = list(value) if isinstance(value, tuple) else value
        return shown


class _Totals:
    def __init__(self, judging: Judging) -> None:
        self._judging = judging
        self._cases: list[PreferredCase] = []
        self._erased: list[LeftOutCase] = []
        self._consistency, self._longer, self._agreement = ShareCounter(), ShareCounter(), ShareCounter()
        self._usage: dict[str, Json] = {}
        self._could_have_won = [0, 0]
        """For each side, the number of cases with an error that it might have won."""

    def add(self, cases: Sequence[PairedCase], answers: Answers, votes: Answers | None) -> None:
        usages = [self._usage, *(event.usage for event in answers.events if isinstance(event, PairJudged))]
        self._usage = sum_usages(list(filter(None, usages)))
        for case in cases:
            if (outcome := answers.of_case(case)) == "erased":
                self._erased.append(LeftOutCase(case.name, "erased"))
                continue
            for side in (0, 1):
                self._could_have_won[side] += outcome == "error" and not case.failed_on(side)
            voted = votes and votes.voted_pair(case)
            person = votes.of_pair(voted) if votes and voted else None
            equal = all(map(answers.found_equal, case.pairs))
            self._cases.append(PreferredCase(case.name, outcome, equal, person, case.key))
            self._count_biases(case, answers)
            if voted and answers is not votes and answers.of_pair(voted) in _VOTES:
                self._agreement.add_case([answers.of_pair(voted) == person])

    def _count_biases(self, case: PairedCase, answers: Answers) -> None:
        kept, longer = [], []
        for pair in case.pairs:
            if answers.of_pair(pair) not in _VOTES or answers.found_equal(pair):
                continue
            if not self._judging.by_people:
                kept.append(answers.in_order(pair, 0) == answers.in_order(pair, 1))
            answer = next(iter(answers.about(pair).values()))
            if answers.of_pair(pair) != "tie" and answer.longer:
                longer.append(answer.winner == answer.longer)
        self._consistency.add_case(kept)
        self._longer.add_case(longer)

    def _errors_could_undo(self, verdict: Verdict, losses: int, wins: int) -> bool:
        """True if the verdict would not hold with the errors against it. They are rarely a random sample of cases."""
        # People may stop early, and would then have met only that share of the errors.
        open_to_vote = [case.outcome for case in self._cases if case.outcome != "error" and not case.equal]
        answered = 1 - open_to_vote.count("pending") / max(len(open_to_vote), 1)
        first, second = (math.ceil(count * answered) for count in self._could_have_won)
        worst = count_verdict(losses + first, wins) if wins > losses else count_verdict(losses, wins + second)
        return verdict not in ("inconclusive", worst)

    def preference(self, log: Log, matched: MatchedCases) -> Preference:
        asked, (first, second) = self._judging.asked, matched.sides
        counts = Counter(case.outcome for case in self._cases)
        wins, losses = counts["win"], counts["loss"]
        low, high = wilson(wins, wins + losses) or (None, None)
        verdict = count_verdict(losses, wins)
        biased = matched.selection.biases(verdict, losses, wins)
        errors_could_undo = self._errors_could_undo(verdict, losses, wins)
        # People vote in a random order, so their votes so far are a fair sample. A judge takes the cases in order.
        unfinished = counts["pending"] and not self._judging.by_people
        records = {side.run.number: side.record for side in matched.sides}
        return Preference(
            runs=(first.run.number, second.run.number),
            targets=(first.target.name, second.target.name),
            suites=(first.suite.name, second.suite.name),
            criterion=asked.criterion or "",
            connection=asked.connection,
            model=None if self._judging.by_people else asked.model or "",
            inputs=CaseInputs(log, matched.sides, asked.inputs).names,
            wins=wins,
            losses=losses,
            ties=counts["tie"],
            errors=counts["error"],
            pending=counts["pending"],
            equal=sum(case.equal for case in self._cases),
            win_rate=wins / (wins + losses) if wins + losses else None,
            low=low,
            high=high,
            p_value=mcnemar(losses, wins),
            verdict="inconclusive" if biased or errors_could_undo or unfinished else verdict,
            biased=biased,
            errors_could_undo=errors_could_undo,
            consistency=self._consistency.share(),
            prefers_longer=self._longer.share(),
            agreement=self._agreement.share(),
            left_out=[*matched.left_out, *self._erased],
            incomplete_runs=[number for number, record in records.items() if not record.is_completed],
            usage=Spending.of(self._usage),
            cases=sorted(self._cases, key=lambda case: _LISTED_ORDER.index(case.outcome)),
            _sides=matched.sides,
            _judging=self._judging,
        )


def read_preferences(log: Log, matched: MatchedCases, judgings: Sequence[Judging]) -> list[Preference]:
    """Return the result of each judging, reading the outputs once for all of them."""
    totals = [_Totals(judging) for judging in judgings]
    people = [judging for judging in stored_judgings(log, matched.sides) if judging.by_people]
    for cases in read_cases(log, matched.sides, matched.keys):
        votes = {judging.asked.criterion: Answers(log, judging, cases) for judging in people}
        for judging, total in zip(judgings, totals, strict=True):
            own_votes = votes.get(judging.asked.criterion)
            total.add(cases, own_votes if judging.by_people and own_votes else Answers(log, judging, cases), own_votes)
    return [total.preference(log, matched) for total in totals]


def stored_preferences(project: Project, sides: Sides) -> list[Preference]:
    """Return every stored result for two sides, newest first. It is quick if there is none."""
    with (log := project.log).reading():
        if not (judgings := stored_judgings(log, sides)):
            return []
        found = read_preferences(log, match_cases(project, sides), judgings)
    return [each for each in found if each.model is not None or any(case.person for case in each.cases)]
