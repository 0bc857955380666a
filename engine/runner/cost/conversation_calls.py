"""Counts the turns that a dry run's conversations would take, and the calls of their simulated users."""

from contextlib import suppress
from dataclasses import dataclass

from evaltrail.domain.suite.conversations import max_turns, turns_path
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.suite.turns import read_turns


@dataclass
class ConversationCalls:
    """Bounds on the calls of one target's conversations, if none of them ends in an error."""

    least_turns: int = 0
    most_turns: int = 0
    least_user_calls: int = 0
    most_user_calls: int = 0

    def add(self, target: Target, scope: Scope, times: int) -> None:
        listed = 0
        with suppress(Missing, ValueError):  # The case lists no turns, or its trial fails before any call.
            listed = len(read_turns(path.read(scope))) if (path := turns_path(target)) else 0
        least = most = listed
        if target.user:
            least, most = max(listed, 1), max(listed, max_turns(target))
            # The user is asked for each turn that isn't listed, and once more to learn if it is done.
            self.least_user_calls += times * (least - listed + 1)
            self.most_user_calls += times * (most - listed + 1)
        self.least_turns += times * least
        self.most_turns += times * most
