"""What the process that runs the tests tells the one that records them. Under xdist, these travel as JSON."""

from typing import Self

import msgspec

from evaltrail.domain.events.runs import TrialExecuted, TrialJudged
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.text.jsontext import Json


class _Message(msgspec.Struct, kw_only=True):
    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return msgspec.json.decode(data, type=cls)


class CollectedCase(_Message):
    name: str
    values: dict[str, Json]
    """The test's parameters, by name."""
    code: str
    """A digest of the test's code."""
    must_pass: bool
    selected: bool
    """False if an option such as `-k` left the test out."""


class CollectedSuite(_Message):
    name: str
    settings: dict[str, Json]
    """The arguments of the tests' markers, such as `min_pass_rate`."""
    cases: list[CollectedCase]
    partial: bool
    """True if the suite may have tests that are not to be run, so that no case may be removed."""
    skipped: list[str]
    """The names of the stored cases whose tests are unknown, because pytest skipped their whole file or folder."""
    warnings: list[str]
    fingerprint: str
    baseline: str | None = None

    @property
    def chosen(self) -> list[str]:
        """The names of the cases that the run is to have."""
        return [*(case.name for case in self.cases if case.selected), *self.skipped]

    @property
    def gated(self) -> bool:
        """True if the gate, and not each test's own result, decides pytest's exit code."""
        return self.baseline is not None or "min_pass_rate" in self.settings


class FileRun(_Message):
    """The run of a suite file that was named on pytest's command line."""

    file: str
    run: str
    warnings: list[str]


class Collection(_Message):
    """All that is settled before the first test runs."""

    suites: list[CollectedSuite]
    file_runs: list[FileRun]
    has_baselines: bool
    """True if any baseline was given, so that the summary must point out a suite that has none."""
    untested: list[str]
    """The names of the suites that have a baseline, but no test in this session."""
    commit: str | None
    uncommitted: dict[str, str]


class ScoredCheck(_Message):
    written: dict[str, Json]
    """The check as a suite file would have it."""
    evaluation: Evaluation
    judged: TrialJudged | None = None
    """The event to log if a model was asked. Its ids are filled in when the run is recorded."""


class FinishedTest(_Message):
    """One test's results, with their secrets masked."""

    suite: str
    case: str
    process: str
    """Tells the processes apart, since `--dist each` runs a test in all of them."""
    attempt: int
    executed: TrialExecuted
    """The output or the error. The event's ids are filled in when the run is recorded."""
    checks: list[ScoredCheck]
    assertions: Evaluation
    reached_end: bool
    """False if the test ended early, and so may have checks that it didn't reach."""
    expected_to_fail: bool

    @classmethod
    def in_skipped_file(cls, suite: str, case: str) -> Self:
        executed = TrialExecuted(
            stream="", run="", case="", execution="", place=0, target="", iteration=1, attempt=1, erred=False
        )
        return cls(
            suite=suite,
            case=case,
            process="",
            attempt=1,
            executed=executed,
            checks=[],
            assertions=Evaluation(notes={"reason": "pytest skipped the test's file."}, skipped=True),
            reached_end=False,
            expected_to_fail=False,
        )
