"""The values that `Workspace.reviews` returns. `review_wording` formats them as text."""

from dataclasses import asdict, dataclass
from typing import Literal

from evaltrail.domain.stats.agreement import Confusion
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.results.trial_view import TrialView
from evaltrail.eventstore.queries.trials import TrialKey


@dataclass(frozen=True)
class Sample:
    """A random sample of `size` cases to label, drawn from run number `run` and shared by its rescorings."""

    run: int
    seed: int
    seed_given: bool
    size: int
    earlier_sizes: list[int]
    operation: int


@dataclass(frozen=True)
class Queue:
    """The sampled trials that can be labelled, in the order drawn. Those in `waiting` have no label yet."""

    run: int
    sample: Sample
    keys: tuple[TrialKey, ...]
    waiting: tuple[TrialKey, ...]

    @property
    def labelled(self) -> int:
        return len(self.keys) - len(self.waiting)

    def as_json(self) -> Json:
        return {"run": self.run, "sample": asdict(self.sample), "trials": len(self.keys), "labelled": self.labelled}


@dataclass(frozen=True)
class Disagreement:
    """A labelled trial on which an evaluator's outcome, `said`, contradicts the label."""

    trial: TrialView
    said: Literal["passed", "failed"]
    note: str

    def as_json(self) -> Json:
        trial = self.trial
        where = {"case": trial.case, "target": trial.target, "iteration": trial.iteration}
        return where | {"said": self.said, "note": self.note, "label": trial.label and asdict(trial.label)}


@dataclass(frozen=True)
class EvaluatorAgreement:
    """How far one evaluator agrees with the labels. `confusion` counts only the trials that it passed or failed."""

    name: str | None
    """The evaluator's name, or None for the trials' outcome, which all evaluators decide together."""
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
    """A target's pass rate by its evaluators, and that rate corrected by the sample's labels. Counts are of cases."""

    target: str
    pass_rate: float | None
    corrected: float | None = None
    low: float | None = None
    high: float | None = None
    sampled: int = 0
    redacted: int = 0
    """The number of sampled cases that the corrected rate omits, because they were redacted before labelling."""
    why_not: str | None = None
    """A sentence that says why there is no corrected rate, if there is none."""


@dataclass(frozen=True)
class Agreement:
    """How far a run's evaluators agree with its labels, and each target's corrected pass rate."""

    run: int
    labelled: int
    picked: int
    """The number of labelled trials that are not in the random sample, and so don't affect the corrected rate."""
    outdated: int
    """The number of labels that don't count, because their case had other values when they were given."""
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
    """What a label import did, in counts of rows. `erred` counts those skipped because the target's call failed."""

    operation: int | None
    """The number of the import's operation, or None in a dry run or if no label changed."""
    run: int
    labelled: int
    unchanged: int
    blank: int
    erred: int
    warnings: list[str]
