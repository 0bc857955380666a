"""Opens the checks of a run's cases, so that each trial can have scorers for its own case's checks."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from evaltrail.domain.scoring.checks import CALL_OPTIONS
from evaltrail.domain.scoring.evaluator_code import code_of
from evaltrail.domain.scoring.evaluators.assertions import Assertions, NeedsPytest
from evaltrail.domain.scoring.scorer import Scorer
from evaltrail.domain.suite.model import Evaluator
from evaltrail.engine.calls.scorers import OpenScorer, open_scorer
from evaltrail.engine.calls.services import Services


class CheckScorers:
    """Makes scorers for checks on one target.

    Opening a scorer may import a function or look for a key, so one check of each sort is opened before the run. The
    others differ from it only in their parameters' values, and are made as their trials come.
    """

    def __init__(self, target: str, services: Services) -> None:
        self._target, self._services = target, services
        self._opened: dict[Hashable, OpenScorer] = {}

    def is_open(self, check: Evaluator) -> bool:
        return _sort_of(check) in self._opened

    async def open(self, check: Evaluator) -> None:
        """Prepare for checks like this one. Raises Refused if it can't work."""
        self._opened[_sort_of(check)] = await self._open_scorer(check)

    async def _open_scorer(self, check: Evaluator) -> OpenScorer:
        if check.kind == Assertions.kind:
            raise NeedsPytest
        return await open_scorer(check, self._target, self._services)

    def opened(self) -> Iterable[OpenScorer]:
        return self._opened.values()

    def scorer(self, check: Evaluator) -> OpenScorer:
        first = self._opened[_sort_of(check)]
        return replace(first, scorer=Scorer(check, self._target, first.scorer.implied))


def _sort_of(check: Evaluator) -> Hashable:
    """Return what two checks must share to be opened alike: their kind, what they call, and their parameters' names."""
    calls = tuple(str(check.options.get(name)) for name in CALL_OPTIONS)
    return (
        check.kind,
        calls,
        tuple(code_of(check, None).calls),
        bool(check.transform),
        frozenset(check.options),
        frozenset(check.inputs),
    )
