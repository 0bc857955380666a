"""Shows a person a pair of outputs without saying whose they are, and records the vote."""

import random
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.preferences import PairVoted
from evaltrail.domain.text.jsontext import digest
from evaltrail.domain.values.typed import Value, quoted
from evaltrail.engine.analysis.preferences.details import read_case
from evaltrail.engine.analysis.preferences.judgings import Answers, Choice, Judging, stored_judgings
from evaltrail.engine.analysis.preferences.matching import Sides
from evaltrail.engine.analysis.preferences.pairs import Pair
from evaltrail.engine.analysis.preferences.results import Preference, PreferredCase
from evaltrail.engine.editing.editor import Editor
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import suites

Vote: TypeAlias = Literal["left", "right", "tie"]


@dataclass(frozen=True)
class BlindPair:
    """Two outputs for one case, in an order that says nothing about their sides."""

    case: str
    inputs: dict[str, Value]
    left: Value
    right: Value
    vote: Vote | None
    """The vote that the pair has already."""
    _source: tuple[Preference, PreferredCase, Pair] = field(repr=False, compare=False)


def peoples_judging(log: Log, sides: Sides, criterion: str) -> tuple[Judging, bool]:
    """Return the judging that holds people's votes by a criterion, and whether it has yet to be stored."""
    alike = [judging for judging in stored_judgings(log, sides) if judging.asked.criterion == criterion]
    if found := next((judging for judging in alike if judging.by_people), None):
        return found, False
    # People are shown the same inputs as the judge whom they are compared with.
    return Judging.new(sides, criterion=criterion, inputs=alike[0].asked.inputs if alike else None), True


def voting_order(preference: Preference) -> list[PreferredCase]:
    """Return the cases that a person can vote on. Their order is random, but the same each time."""
    cases = sorted((case for case in preference.cases if not case.equal and case.outcome != "error"), key=_places)
    random.Random(min(side.run.stream for side in preference._sides)).shuffle(cases)
    return cases


def _places(case: PreferredCase) -> list[int]:
    return sorted(case.key.places)


def _left_side(pair: Pair) -> int:
    """Choose the side that is shown on the left by a hash, so that a pair always looks the same."""
    ids = [output.executed.execution for output in pair.outputs]
    return ids.index(sorted(ids)[int(digest(sorted(ids))[0], 16) % 2])


def blind_pair(log: Log, preference: Preference, case: PreferredCase) -> BlindPair:
    paired, inputs = read_case(log, preference, case)
    if not (pair := paired.pair_to_vote_on):
        raise Refused("There is nothing to vote on: the outputs are equal, or one of them erred or was erased.")
    left, (judging, _) = _left_side(pair), peoples_judging(log, preference._sides, preference.criterion)
    given = Answers(log, judging, [paired]).about(pair).get(left)
    votes: dict[Choice, Vote] = {left: "left", 1 - left: "right", "tie": "tie"}
    vote = votes.get(judging.choice(given)) if given else None
    shown = pair.outputs[left].value, pair.outputs[1 - left].value
    return BlindPair(paired.name, inputs, *shown, vote, (preference, case, pair))


def record_vote(editor: Editor, shown: BlindPair, vote: Vote | None, actor: str) -> None:
    """Record a vote, or take one back with None. Nothing is written if the pair has that vote already."""
    log, (preference, case, pair) = editor.log, shown._source
    left = _left_side(pair)
    choices: dict[Vote | None, Choice] = {"left": left, "right": 1 - left, "tie": "tie", None: None}
    if vote not in choices:
        raise Refused(f"{quoted(vote)} is not a vote.", "Write left, right or tie.")
    if (now := blind_pair(log, preference, case))._source[2] != pair:
        raise Refused("The case's outputs have changed since they were shown.", "Look at the pair again.")
    if now.vote == vote:
        return
    judging, is_new = peoples_judging(log, preference._sides, preference.criterion)
    editor.set_suite(suites.existing(log, preference._sides[judging.own].run.suite))
    event = judging.event(PairVoted, pair, left, choices[vote]).replace(actor=actor)
    editor.append([judging.asked, event] if is_new else [event])
