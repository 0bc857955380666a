"""What every target has besides its evaluators' metrics, by the names that a gate knows them by."""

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
    """What a gate's threshold of this name is on."""
    return name if name in MEASURES else f"mean of {name}"
