"""What a review gives back. Its sentences are in `wording`."""

from dataclasses import asdict, dataclass
from typing import Literal

from evaltrail.domain.stats.agreement import Confusion
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.results.trial_view import TrialView
from evaltrail.eventstore.queries.trials import TrialKey


@dataclass(frozen=True)
class Sample:
    run: int
    """The run that it was drawn from. Its rescorings share it."""
    seed: int
    seed_given: bool
    size: int
    """In cases."""
    earlier_sizes: list[int]
    operation: int


@dataclass(frozen=True)
class Queue:
    """The sample's trials that have an output to judge, in the order of the draw."""

    run: int
    sample: Sample
    keys: tuple[TrialKey, ...]
    waiting: tuple[TrialKey, ...]
    """Those of them that have no label yet."""

    @property
    def labelled(self) -> int:
        return len(self.keys) - len(self.waiting)

    def as_json(self) -> Json:
        return {"run": self.run, "sample": asdict(self.sample), "trials": len(self.keys), "labelled": self.labelled}


@dataclass(frozen=True)
class Disagreement:
    trial: TrialView
    """It has the label."""
    said: Literal["passed", "failed"]
    note: str

    def as_json(self) -> Json:
        trial = self.trial
        where = {"case": trial.case, "target": trial.target, "iteration": trial.iteration}
        return where | {"said": self.said, "note": self.note, "label": trial.label and asdict(trial.label)}


@dataclass(frozen=True)
class EvaluatorAgreement:
    """Counts are of labelled trials. Those on which it gave no verdict are outside the matrix."""

    name: str | None
    """None stands for the trials' outcome, which all evaluators decide together."""
    confusion: Confusion
    errors: int
    skipped: int
    unscored: int
    disagreements: list[Disagreement]

    def as_json(self) -> Json:
        return vars(self) | {
            "confusion": asdict(self.confusion),
            "kappa": self.confusion.kappa,
            "disagreements": [each.as_json() for each in self.disagreements],
        }


@dataclass(frozen=True)
class CorrectedRate:
    """One target's. Counts are of cases."""

    target: str
    pass_rate: float | None
    """As the evaluators have it."""
    corrected: float | None = None
    low: float | None = None
    high: float | None = None
    sampled: int = 0
    redacted: int = 0
    """Sampled, but erased before they were labelled, and so left out."""
    why_not: str | None = None
    """A sentence, where there is no corrected rate."""


@dataclass(frozen=True)
class Agreement:
    run: int
    labelled: int
    picked: int
    """Of the labelled trials, those outside the sample."""
    outdated: int
    """Labels that don't count, since their case had other values."""
    outcome: EvaluatorAgreement
    evaluators: list[EvaluatorAgreement]
    sample: Sample | None
    rates: list[CorrectedRate]

    def as_json(self) -> Json:
        return vars(self) | {
            "outcome": self.outcome.as_json(),
            "evaluators": [each.as_json() for each in self.evaluators],
            "sample": self.sample and asdict(self.sample),
            "rates": [asdict(rate) for rate in self.rates],
        }


@dataclass(frozen=True)
class LabelImport:
    operation: int | None
    """None in a dry run, and where every label was there already."""
    run: int
    labelled: int
    unchanged: int
    blank: int
    erred: int
    """Rows whose target gave no output. These four count rows."""
    warnings: list[str]
