"""Validates that a bundle holds one suite, its cases and one run of them, in that order, and nothing else."""

import re
from datetime import datetime

from evaltrail.domain.events import suites
from evaltrail.domain.events.base import Event, OperationStarted
from evaltrail.domain.events.cases import CaseAdded, CaseRedacted
from evaltrail.domain.events.evolve import evolve
from evaltrail.domain.events.preferences import PairEvent, PairJudged, PreferenceAsked
from evaltrail.domain.events.reviews import TrialLabelled
from evaltrail.domain.events.runs import (
    EvidenceCounted,
    RunCopied,
    RunEnded,
    RunPruned,
    RunResumed,
    RunStarted,
    TrialEvent,
    TrialExecuted,
)
from evaltrail.domain.results.baselines import BaselineVerdict
from evaltrail.domain.results.decisions import Evidence
from evaltrail.domain.suite.model import Suite
from evaltrail.engine.export.bundles.decoding import InvalidEvent, check_fields, event_error, read_events
from evaltrail.eventstore.bundle_file import BundleFile, damaged

MAX_PARTS = 2_000

_ID = re.compile(r"[0-9A-Za-z_-]{1,64}")
# A run's id must be a UUID, so that it can't be taken for a run's number and is safe as its lock file's name.
_RUN_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HASH = re.compile(r"[0-9a-f]{64}")
_TIME = re.compile(r"[12]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
ORDER: tuple[tuple[type[Event], ...], ...] = (
    (OperationStarted,),
    (suites.SuiteCreated,),
    (suites.ColumnAdded, suites.PartConfigured, suites.GateSet, suites.JudgeSet),
    (CaseAdded,),
    (RunStarted,),
    (PreferenceAsked,),
    (TrialEvent,),
    (RunResumed,),
    (EvidenceCounted,),
    (RunEnded,),
    (RunPruned,),
    (CaseRedacted,),
    (RunCopied,),
)
"""The order in which event types must appear in a bundle. Types within one inner tuple may come in any order."""
_ONCE = OperationStarted, suites.SuiteCreated, RunStarted, RunResumed, RunEnded, RunCopied


class ValidatedBundle:
    """A bundle's suite, run and case ids. Creating it validates every event, and raises Refused at a bad one."""

    def __init__(self, bundle: BundleFile) -> None:
        self._step = -1
        self._streams: set[str] = set()
        self._suite: Suite | None = None
        self._run: RunStarted | None = None
        self._trial: TrialExecuted | None = None
        self._key = -1, 0, 0
        self._evidence: list[Evidence] = []
        self._judgings: dict[str, PreferenceAsked] = {}
        self.places: dict[str, int] = {}
        self.redacted: set[str] = set()
        self.head = b""
        event = None
        for row, event in read_events(bundle):
            try:
                self._check(event)
            except InvalidEvent as error:
                raise event_error(bundle, row, error) from None
            self.head = row.hash
        if not isinstance(event, RunCopied):
            raise damaged(bundle.shown, "events are missing from its end")

    @property
    def suite(self) -> Suite:
        if not self._suite:
            raise InvalidEvent("comes before any suite")
        return self._suite

    @property
    def run(self) -> RunStarted:
        if not self._run:
            raise InvalidEvent("comes before any run")
        return self._run

    def _check(self, event: Event) -> None:
        check_fields(event)
        step = next((step for step, kinds in enumerate(ORDER) if isinstance(event, kinds)), -1)
        earliest = self._step + 1 if isinstance(event, _ONCE) else self._step
        _require(step >= max(earliest, 0), "has no place there in a bundle")
        self._step = step
        if isinstance(event, suites.SuiteEvent):
            self._check_setting(event)
        elif isinstance(event, CaseAdded):
            self._claim_id(event.stream)
            _require(event.suite == self.suite.id, "is of another suite")
            self.places[event.stream] = len(self.places)
        elif isinstance(event, RunStarted):
            self._check_start(event)
        elif isinstance(event, TrialEvent):
            self._check_trial_event(event)
        elif isinstance(event, CaseRedacted):
            _require(event.suite == self.run.suite and event.stream in self.places, "is of no case of this run")
            # Either would reach beyond the run: quotes are positions in the log, and marks bar other cases.
            _require(not event.marks and not event.quotes, "has marks or quotes")
            _require(event.stream not in self.redacted, "repeats an earlier one")
            self.redacted.add(event.stream)
        elif not isinstance(event, OperationStarted):
            _require(event.stream == self.run.stream, "is of another run")
        if isinstance(event, RunStarted | RunResumed | RunEnded):
            _require(_is_time(event.time), "has no valid time")
        if isinstance(event, PreferenceAsked):
            self._check_judging(event)
        if isinstance(event, PairEvent):
            self._check_answer(event)
        if isinstance(event, EvidenceCounted):
            self._check_evidence(event)
        if isinstance(event, RunEnded):
            self._check_verdicts(event)
        if isinstance(event, RunCopied):
            _require(_HASH.fullmatch(event.log) and _HASH.fullmatch(event.head), "has no valid hash")

    def _claim_id(self, stream: str) -> None:
        _require(_ID.fullmatch(stream) and stream not in self._streams, "has an id that is malformed or taken")
        self._streams.add(stream)

    def _check_setting(self, event: suites.SuiteEvent) -> None:
        if isinstance(event, suites.SuiteCreated):
            self._claim_id(event.stream)
        else:
            _require(event.stream == self.suite.id, "is of another suite")
        if isinstance(event, suites.ColumnAdded | suites.PartConfigured):
            self._claim_id(event.id)
            _require(len(self._streams) <= MAX_PARTS + 1, f"passes the limit of {MAX_PARTS:,} parts of a suite")
        try:
            self._suite = evolve(self._suite, event)
        except TypeError:
            raise InvalidEvent("has other settings than such a part has") from None

    def _check_start(self, run: RunStarted) -> None:
        _require(_RUN_ID.fullmatch(run.stream), "has a malformed id")
        self._claim_id(run.stream)
        for part in self.suite.all_parts():
            check_fields(part)
        targets = {target.id for target in self.suite.targets}.intersection(run.targets)
        _require(run.suite == self.suite.id, "is of another suite")
        _require(0 < len(targets) == len(run.targets), "names other targets than the suite has")
        _require(0 < run.case_count == len(self.places), "counts other cases than the bundle holds")
        _require(run.cases is None or set(run.cases) == self.places.keys(), "names other cases than the bundle holds")
        _require(not run.variants, "has variants, which a bundle holds as targets")
        _require(targets.issuperset(run.baseline_targets or ()), "has a baseline for other targets than its own")
        _require(0 < run.iterations < 2**31, "has an impossible number of iterations")
        self._run = run

    def _check_evidence(self, counted: EvidenceCounted) -> None:
        _require(self.run.margin and counted.targets.keys() == set(self.run.targets), "is no evidence of this run")
        try:
            self._evidence = list(map(Evidence.from_json, counted.targets.values()))
        except ValueError:
            raise InvalidEvent("has malformed evidence") from None

    def _check_verdicts(self, ended: RunEnded) -> None:
        is_settled = self._evidence and all(each.settled for each in self._evidence)
        _require(ended.status != "decided" or is_settled, "has a decision without evidence")
        expected = (self.run.baseline_targets or {}) if ended.status == "completed" else {}
        _require((ended.verdicts or {}).keys() == expected.keys(), "has other verdicts than its baseline calls for")
        try:
            for stored in (ended.verdicts or {}).values():
                BaselineVerdict(**stored)  # Unlike `from_json`, this refuses a field that it doesn't know.
                BaselineVerdict.from_json(stored)
        except (TypeError, ValueError):
            raise InvalidEvent("has a malformed verdict") from None

    def _check_judging(self, asked: PreferenceAsked) -> None:
        _require(_ID.fullmatch(asked.judging), "has a malformed id")
        _require(asked.target in self.run.targets, "is of no target of this run")
        _require(self._judgings.setdefault(asked.judging, asked) == asked, "changes the settings of its judging")

    def _check_answer(self, answer: PairEvent) -> None:
        asked = self._judgings.get(answer.judging)
        _require(asked and asked.against_run == answer.against_run, "is of no judging of this run")
        assert asked
        _require(isinstance(answer, PairJudged) == bool(asked.prompt_version), "is of another sort of judging")
        usage = answer.usage if isinstance(answer, PairJudged) else None
        _require(all(type(each) in (int, float) for each in (usage or {}).values()), "has a malformed usage")

    def _check_trial_event(self, event: TrialEvent) -> None:
        """Validate that a bundle's trials are in order, and that a trial's other events follow its `TrialExecuted`."""
        run, trial = self.run, self._trial
        _require(event.run == run.stream, "is of another run")
        _require(not isinstance(event, TrialLabelled), "is a label, which no bundle holds")
        if isinstance(event, TrialExecuted):
            chosen = event.target in run.targets and 0 < event.iteration <= run.iterations
            _require(chosen and self.places.get(event.case) == event.place, "is of no trial of this run")
            key = event.place, run.targets.index(event.target), event.iteration
            if trial and trial.stream == event.stream:
                _require(key == self._key and event.attempt > trial.attempt, "is no later attempt of its trial")
            else:
                self._claim_id(event.stream)
                _require(key > self._key and event.attempt == 1, "repeats a trial, or is out of order")
            self._trial, self._key = event, key
        else:
            _require(trial and (trial.stream, trial.case) == (event.stream, event.case), "is of no trial of this run")


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidEvent(problem)


def _is_time(text: str) -> bool:
    try:
        return bool(_TIME.fullmatch(text) and datetime.fromisoformat(text))
    except ValueError:
        return False
