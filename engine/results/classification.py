"""Reads the figures and the confusion matrices of a run's `classification` evaluators."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import msgspec

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.events.runs import RunEnded, RunStarted
from evaltrail.domain.results.class_gate import figures_to_store, thresholds
from evaltrail.domain.results.classification import Classification, Classifications, StoredFigures, classify
from evaltrail.domain.results.confusion import ConfusionMatrix, Predictions
from evaltrail.domain.scoring.evaluators.classification import Classifier
from evaltrail.domain.scoring.predictions import NO_LABEL, Prediction
from evaltrail.domain.scoring.settings import Settings
from evaltrail.domain.suite.checks import group_of, is_check
from evaltrail.domain.suite.model import Evaluator, Suite, Target, named
from evaltrail.domain.text.jsontext import loads
from evaltrail.engine.calls.targets.pytest_tests import Pytest
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import predictions
from evaltrail.eventstore.queries.predictions import StoredPredictions

_PREDICTIONS = msgspec.json.Decoder(dict[str, Prediction])


def classifiers(suite: Suite, target: str) -> list[Evaluator]:
    """Return the `classification` evaluators of a target, and one for each group of such checks."""
    found = (each for each in suite.evaluators_and_checks() if each.kind == Classifier.kind and each.scores(target))
    return list({each.id: each for each in found}.values())


def confusion_of(evaluator: Evaluator, target: str, found: Predictions) -> ConfusionMatrix:
    labels: Sequence[str] | None = None
    with suppress(Refused):  # A bundle's settings may be invalid.
        labels = Settings.of(evaluator, target, {}).fixed["labels"]
    return ConfusionMatrix(found, labels or ())


def trial_predictions(trial: StoredPredictions, evaluator: str) -> list[Prediction] | None:
    """Return what an evaluator or a group of checks made of a trial, or None if that was erased."""
    if trial.erased_scores:
        metrics, lapses = (each or {} for each in loads(trial.erased_scores))
        ids = [*metrics, *(id for id, lapse in lapses.items() if lapse != "skipped")]
        return None if evaluator in map(group_of, ids) or (trial.erred and not is_check(evaluator)) else []
    try:
        return [
            each for id, each in _PREDICTIONS.decode(trial.predictions or "{}").items() if group_of(id) == evaluator
        ]
    except msgspec.DecodeError:  # Only a damaged bundle has these.
        return None


def _count(trials: Iterable[StoredPredictions], evaluators: Sequence[Evaluator], target: Target) -> list[Predictions]:
    # Most cases have the same labels as many others, so each distinct case is decoded once.
    cases = Counter(tuple(trial[3:] for trial in own) for _, own in groupby(trials, attrgetter("place")))
    found = [Predictions() for _ in evaluators]
    for case, count in cases.items():
        for evaluator, totals in zip(evaluators, found, strict=True):
            own: list[Prediction] = []
            for trial in (StoredPredictions(0, 0, 0, *fields) for fields in case):
                if (made := trial_predictions(trial, evaluator.id)) is None:
                    totals.erased += count
                elif not made and trial.failed and is_check(evaluator.id) and target.kind == Pytest.kind:
                    own.append(Prediction())  # The test may have ended before it reached its check.
                else:
                    own += made
            totals.cases[tuple(own)] += count
    return found


def _matrices(log: Log, suite: Suite, run: RunStarted, target: Target) -> list[tuple[Evaluator, ConfusionMatrix]]:
    if not (evaluators := classifiers(suite, target.id)):
        return []
    with log.reading():
        found = _count(predictions.of_target(log, run, target.id), evaluators, target)
    return [(each, confusion_of(each, target.id, own)) for each, own in zip(evaluators, found, strict=True)]


def figures_of_completed_run(log: Log, suite: Suite, run: RunStarted) -> dict[str, dict[str, StoredFigures]]:
    """Return the `figures` for a run's `RunEnded` event, by target id and then evaluator id."""
    figures: dict[str, dict[str, StoredFigures]] = {}
    for target in (target for target in suite.targets if target.id in run.targets):
        for evaluator, matrix in _matrices(log, suite, run, target):
            stored = figures_to_store(matrix, thresholds(suite.gate, evaluator))
            figures.setdefault(target.id, {})[evaluator.id] = stored
    return figures


def stored_figures(ended: RunEnded | None, target: str) -> dict[str, StoredFigures]:
    """Return what a run stored when it completed, by evaluator id. It is empty for any other run."""
    with suppress(msgspec.ValidationError):  # With a damaged bundle's figures unknown, no threshold on them is met.
        return msgspec.convert(((ended and ended.figures) or {}).get(target, {}), dict[str, StoredFigures])
    return {}


def classifications(
    project: Project, suite: Suite, run: RunStarted, target: Target, stored: Mapping[str, StoredFigures]
) -> Classifications:
    overall = {
        each.name: stored[each.id].overall if each.id in stored else None for each in classifiers(suite, target.id)
    }
    return Classifications(overall, partial(_read, project.root, suite, run, target, stored) if overall else dict)


def _read(
    root: Path, suite: Suite, run: RunStarted, target: Target, stored: Mapping[str, StoredFigures]
) -> dict[str, Classification]:
    # The caller may have closed its workspace since it got the run.
    with closing(Project(root, search=False)) as project:
        matrices = _matrices(project.log, suite, run, target)
    found = {}
    for evaluator, matrix in matrices:
        now = classify(matrix)
        found[evaluator.name] = replace(now, **vars(stored[evaluator.id].overall)) if evaluator.id in stored else now
    return found


def trials_in_cell(
    log: Log,
    suite: Suite,
    run: RunStarted,
    target: str | None,
    evaluator: str | None,
    expected: str | None,
    predicted: str | None,
) -> list[int]:
    """Return the positions of the `TrialScored` events in a cell of a confusion matrix. None matches any class."""
    targets = [each for each in suite.targets if each.id in run.targets and target in (None, each.id)]
    chosen = _chosen(list({own.id: own for each in targets for own in classifiers(suite, each.id)}.values()), evaluator)
    positions, classes, recognized = [], [], {None, NO_LABEL}
    for each in (each for each in targets if chosen.scores(each.id)):
        trials = list(predictions.of_target(log, run, each.id))
        matrix = confusion_of(chosen, each.id, *_count(trials, [chosen], each))
        classes += matrix.classes
        recognized |= {typed for typed in (expected, predicted) if typed and matrix.class_named(typed)}
        row, column = (typed and matrix.class_named(typed) for typed in (expected, predicted))
        in_cell = {}
        for trial in trials:
            if (key := trial[3:]) not in in_cell:
                cells = filter(None, map(matrix.cell_of, trial_predictions(trial, chosen.id) or ()))
                in_cell[key] = any(
                    (expected is None or a == row) and (predicted is None or b == column) for a, b in cells
                )
            if in_cell[key]:
                positions.append(trial.position)
    for typed in (expected, predicted):
        if typed not in recognized:
            raise unknown("class", str(typed), dict.fromkeys(classes))
    return positions


def _chosen(evaluators: Sequence[Evaluator], name: str | None) -> Evaluator:
    if not evaluators:
        raise Refused("The run has no `classification` evaluator, so its trials have no expected or predicted class.")
    if name is None and len(evaluators) > 1:
        names = ", ".join(each.name for each in evaluators)
        raise Refused("The run has several `classification` evaluators.", f"Name one with --evaluator: {names}.")
    return evaluators[0] if name is None else named(evaluators, name, "`classification` evaluator")
