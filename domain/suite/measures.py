"""The latency and cost figures that every target has, and on which a gate can set thresholds."""

MEASURES = {
    "latency.p50": "the median time of a call, in seconds",
    "latency.p95": "the seconds within which 95% of calls end",
    "latency.p99": "the seconds within which 99% of calls end",
    "latency.mean": "the mean time of a call, in seconds",
    "latency.max": "the longest call's seconds",
    "cost.mean": "the mean cost of a call, in US dollars",
    "cost.total": "the cost of all the target's calls, in US dollars",
}


def threshold_subject(name: str) -> str:
    """Return the label of a gate's threshold: `mean of NAME` for a metric, or just the name for latency and cost."""
    return name if name in MEASURES else f"mean of {name}"
