"""Checks the thresholds on `classification` figures that a baseline met, against the outputs of a new run.

As for the baseline's other conditions, the outputs are classified by the baseline's evaluator on the baseline's cases,
and a case that the run lacks keeps the baseline's result. If the baseline's labels for it were erased, it is left out.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.results.class_gate import class_failures, figures_to_store, thresholds
from evaltrail.domain.results.confusion import Predictions
from evaltrail.domain.scoring.predictions import NO_LABEL, Prediction
from evaltrail.domain.suite.model import Evaluator
from evaltrail.domain.text.wording import counted
from evaltrail.engine.analysis.comparing.cross_scoring import CrossScoring
from evaltrail.engine.analysis.comparing.paired_trials import PairedTrial
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.results.classification import classifiers, confusion_of, stored_figures, trial_predictions
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import predictions
from evaltrail.eventstore.queries.predictions import StoredPredictions


def missed_class_thresholds(log: Log, scoring: CrossScoring, *, at_worst: bool) -> Iterator[str]:
    """Describe each threshold that the baseline met and the run misses. `at_worst` takes removed cases as wrong."""
    baseline = scoring.sides[0]
    stored = stored_figures(baseline.record.ended, baseline.target.id)
    for evaluator in classifiers(baseline.suite, baseline.target.id):
        before = class_failures(baseline.suite, evaluator, stored.get(evaluator.id))
        if not (met := [metric for metric, reasons in before.items() if not reasons]):
            continue
        found = _WhatIfPredictions(log, scoring, evaluator)
        missed, missed_at_worst = found.failures(found.predictions), found.failures(found.at_worst) if at_worst else {}
        for metric in met:
            if found.unscored:
                yield f"{evaluator.name}.{metric} could not be checked on {counted(found.unscored, 'output')}"
            elif missed[metric]:
                yield from missed[metric]
            else:
                yield from (
                    f"with the unchecked cases taken as failed, {why}" for why in missed_at_worst.get(metric, ())
                )


class _WhatIfPredictions:
    """Gathers what one of the baseline's evaluators makes of the run's outputs."""

    def __init__(self, log: Log, scoring: CrossScoring, evaluator: Evaluator) -> None:
        self._log, self._scoring, self._evaluator = log, scoring, evaluator
        self._rule = next(rule for rule in scoring.rules[0] if rule.own.id == evaluator.id)
        self._partners, self._removed = dict(scoring.matching.pairs), set(scoring.matching.removed)
        self.predictions, self.at_worst = Predictions(), Predictions()
        self.unscored = 0
        """The number of the run's outputs that the evaluator could not read."""
        for chunk in chunks(range(len(scoring.matching.pairing.first.ids))):
            self._count_paired([(index, self._partners[index]) for index in chunk if index in self._partners])
            self._count_lacking([index for index in chunk if index not in self._partners])

    def failures(self, found: Predictions) -> dict[str, list[str]]:
        baseline, evaluator = self._scoring.sides[0], self._evaluator
        matrix = confusion_of(evaluator, baseline.target.id, found)
        figures = figures_to_store(matrix, thresholds(baseline.suite.gate, evaluator))
        return class_failures(baseline.suite, evaluator, figures)

    def _count_paired(self, pairs: Sequence[tuple[int, int]]) -> None:
        run, places = self._scoring.sides[1], self._scoring.matching.pairing.second.places
        stored = predictions.of_cases(self._log, run.run, run.target.id, [places[index] for _, index in pairs])
        for (_, index), trials in self._scoring.trials(pairs):
            made = [self._classify(trial, stored[places[index], trial.iteration]) for trial in trials]
            self.unscored += made.count(None)
            case = tuple(each for own in made for each in own or ())
            self.predictions.cases[case] += 1
            self.at_worst.cases[case] += 1

    def _classify(self, trial: PairedTrial, stored: StoredPredictions) -> list[Prediction] | None:
        """Return the baseline evaluator's prediction for the run's output, none if it skips it, or None if unknown."""
        if equivalent := self._scoring.equivalent(trial, self._rule):
            return trial_predictions(stored, equivalent.id)
        if not (scorer := self._rule.moved.scorer) or not (case := trial.cases[0]):
            return None
        with suppress(KeyError, Refused):  # A bundle's path may name a column that its suite lacks.
            if stored.erred:
                return list(filter(None, [scorer.prediction_without_label(case, erred=True)]))
            if scope := self._scoring.scope(trial, self._rule, 1):
                return list(filter(None, [scorer.evaluate(scope).prediction]))
        return None

    def _count_lacking(self, indexes: Sequence[int]) -> None:
        (baseline, run), places = self._scoring.sides, self._scoring.matching.pairing.first.places
        stored = predictions.of_cases(self._log, baseline.run, baseline.target.id, [places[at] for at in indexes])
        # With more iterations than the run's cases have, these cases would outweigh them.
        iterations = range(1, min(baseline.run.iterations, run.run.iterations) + 1)
        for index in indexes:
            trials = filter(None, (stored.get((places[index], at)) for at in iterations))
            made = [trial_predictions(trial, self._evaluator.id) for trial in trials]
            case = tuple(each for own in made for each in own or ())
            self.predictions.cases[case] += 1
            if index in self._removed:
                self.at_worst.erased += made.count(None)
                case = tuple(each._replace(predicted=NO_LABEL) for each in case)
            self.at_worst.cases[case] += 1
