"""The figures of a whole run on which a gate can set thresholds.

Every target has latency, cost, pass^k and pass@k. A `classification` evaluator adds accuracy, precision, recall and F1.
"""

import re
from collections.abc import Iterable

MEASURES = {
    "latency.p50": "the median time of a call, in seconds",
    "latency.p95": "the seconds within which 95% of calls end",
    "latency.p99": "the seconds within which 99% of calls end",
    "latency.mean": "the mean time of a call, in seconds",
    "latency.max": "the longest call's seconds",
    "cost.mean": "the mean cost of a call, in US dollars",
    "cost.total": "the cost of all the target's calls, in US dollars",
}

OVER_ATTEMPTS = {
    "pass_hat_k": "the chance that all of k attempts at a case pass",
    "pass_at_k": "the chance that any of k attempts at a case passes",
}
"""The figures that a gate names with a k, as in `pass_hat_k.3`."""

OVERALL_FIGURES = {"accuracy": "the share of trials with the right label", "macro_f1": "the mean of the classes' F1"}
"""The figures of a `classification` evaluator that a gate names as in `intent.accuracy`."""
CLASS_FIGURES = ("precision", "recall", "f1")
"""The figures of one class, which a gate names as in `intent.recall.billing`."""

_WITH_K = re.compile(f"(?:{'|'.join(OVER_ATTEMPTS)})[.]([1-9][0-9]{{0,8}})")


def k_of(name: str) -> int:
    """Return the k of a name such as `pass_hat_k.3`, or 0 for any other name."""
    return int(found[1]) if (found := _WITH_K.fullmatch(name)) else 0


def beyond_attempts(names: Iterable[str], iterations: int) -> str | None:
    """Return the name with the largest k, if a run of this many iterations can't estimate it."""
    return max((name for name in names if k_of(name) > iterations), key=k_of, default=None)


def class_figure(metric: str) -> tuple[str, str] | None:
    """Split a metric such as `recall.billing` into its figure and its class. Return None for any other metric."""
    figure, _, name = metric.partition(".")
    return (figure, name) if figure in CLASS_FIGURES and name.strip() else None


def may_name_a_class(text: str) -> bool:
    """True if a text has a name of the form `intent.recall.billing` in it."""
    return any(f".{figure}." in text for figure in CLASS_FIGURES)


def is_measure(name: str) -> bool:
    """True if a gate's threshold is on one of the target's own figures, and not on an evaluator's metric."""
    return name in MEASURES or bool(k_of(name))


def threshold_subject(name: str) -> str:
    """Return the label of a gate's threshold: `mean of NAME` for a metric, or just the name for any other figure."""
    of_classes = name.rpartition(".")[2] in OVERALL_FIGURES or may_name_a_class(name)
    return name if is_measure(name) or of_classes else f"mean of {name}"
