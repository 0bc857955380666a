"""Tracks the latency of a target's calls in a few hundred numbers, however many calls there are."""

import math
from dataclasses import dataclass, field

_BANDS_PER_LOG = 1 / math.log(1.02)


@dataclass(frozen=True)
class Latency:
    """The count, mean and percentiles of call times, in seconds. A percentile may be up to 2% above the exact one."""

    calls: int
    mean: float
    p50: float
    p95: float
    p99: float
    max: float


@dataclass(slots=True)
class Latencies:
    """A histogram of call times. It stores whole microseconds, so its sum doesn't depend on the calls' order."""

    total: int = 0
    bands: dict[str, list[int]] = field(default_factory=dict)
    """Maps each bucket's number to [number of calls, longest time in microseconds]. Each bucket is 2% wide."""

    def add(self, seconds: float) -> None:
        time = round(seconds * 1e6)
        self.total += time
        key = str(int(math.log(time) * _BANDS_PER_LOG) if time > 0 else -1)
        if band := self.bands.get(key):
            band[0] += 1
            band[1] = max(band[1], time)
        else:
            self.bands[key] = [1, time]

    def summary(self) -> Latency | None:
        bands = sorted((longest, count) for count, longest in self.bands.values())
        if not (calls := sum(count for _, count in bands)):
            return None

        def percentile(percent: int) -> float:
            seen = 0
            return next(longest for longest, count in bands if (seen := seen + count) * 100 >= percent * calls) / 1e6

        return Latency(calls, self.total / calls / 1e6, *map(percentile, (50, 95, 99, 100)))
