"""Keeps finished tests in a temporary file until the session ends, so that their outputs don't fill the memory."""

import os
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import NamedTuple, Self

from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome, worst
from evaltrail.engine.api.pytest_runs.model import FinishedTest


class _Entry(NamedTuple):
    outcome: Outcome
    offset: int
    size: int


class ResultSpool:
    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        self._entries: dict[str, dict[str, dict[str, _Entry]]] = {}
        """Where each test's results are, by suite, case and process."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, data: bytes) -> FinishedTest:
        """Keep an encoded test, in place of an earlier attempt at it."""
        test = FinishedTest.decode(data)
        outcome = worst([test.assertions.outcome, *(check.evaluation.outcome for check in test.checks)])
        entry = _Entry(outcome, self._file.tell(), len(data))
        self._file.write(data)
        self._file.flush()
        self._entries.setdefault(test.suite, {}).setdefault(test.case, {})[test.process] = entry
        return test

    def count(self, suite: str) -> int:
        return len(self._entries.get(suite, ()))

    def get(self, suite: str, case: str) -> FinishedTest | None:
        """Return a test's results. If several processes ran it, the worst count."""
        if not (entries := self._entries.get(suite, {}).get(case)):
            return None
        entry = min(entries.values(), key=lambda each: OUTCOMES.index(each.outcome))
        return FinishedTest.decode(os.pread(self._file.fileno(), entry.size, entry.offset))

    def of_suite(self, suite: str) -> Iterator[FinishedTest]:
        return filter(None, (self.get(suite, case) for case in self._entries.get(suite, ())))
