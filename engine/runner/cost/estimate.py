"""The result of a dry run: how many calls a run would make, and what they would cost."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal

from evaltrail.domain.results.figures import dollars
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed


@dataclass(frozen=True)
class Forecast:
    """The expected calls of a target, of its simulated user or of a judge on its outputs. Unknown figures are None."""

    target: str
    judge: str | None
    calls: int
    reused: int
    """The number of calls saved by reusing earlier runs' results. They are not counted in `calls`."""
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    basis: Literal["earlier run", "prompt length"] | None
    note: str
    """A clause that says how the figures were estimated, or why there are none."""
    for_baseline: Literal["own judge", "baseline's judge"] | None = None
    """Whose judge makes these calls, if they are for a baseline comparison. `calls` is then a maximum."""
    max_calls: int | None = None
    """The most calls that there can be, if a trial may take several. `calls` is then a minimum."""
    simulated_user: bool = False
    """True if the calls are those of the model that plays the user in the target's conversations."""

    @property
    def calls_text(self) -> str:
        return f"{self.calls:,} to {self.max_calls:,}" if self.max_calls else f"{self.calls:,}"

    @property
    def who(self) -> str:
        if self.simulated_user:
            return f"the user of {self.target}"
        if self.for_baseline == "own judge":
            return f"{self.judge} on the baseline of {self.target}"
        if self.for_baseline:
            return f"the baseline's {self.judge} on {self.target}"
        return f"{self.judge} on {self.target}" if self.judge else self.target


@dataclass(frozen=True)
class Estimate:
    suite: str
    cases: int
    trials: int
    forecasts: list[Forecast]
    max_cost: float | None = None
    warnings: tuple[str, ...] = ()
    """The warnings that the run would print, as far as they are known before it starts."""

    @property
    def calls(self) -> int:
        return sum(each.calls for each in self.forecasts)

    @property
    def known_cost(self) -> float:
        return sum(each.cost or 0.0 for each in self.forecasts)

    @property
    def cost(self) -> float | None:
        """The total cost in US dollars, or None if the cost of any call can't be estimated."""
        return None if any(each.cost is None for each in self.forecasts) else self.known_cost

    @property
    def sentence(self) -> str:
        reused = sum(each.reused for each in self.forecasts)
        most = sum(each.max_calls or each.calls for each in self.forecasts)
        calls = (f"{self.calls:,} to " if most > self.calls else "") + counted(most, "call")
        calls += f" ({reused:,} more reused)" if reused else ""
        if self.cost is not None:
            text = f"{calls}, for about {dollars(self.cost)}." if self.calls else f"{calls}."
        elif self.known_cost:
            unknown = listed([each.who for each in self.forecasts if each.cost is None])
            text = f"{calls}. The cost is unknown for {unknown}, and about {dollars(self.known_cost)} for the rest."
        else:
            text = f"{calls}, of unknown cost."
        if self.max_cost is not None and self.known_cost > self.max_cost:
            text += f" The limit of {dollars(self.max_cost)} would stop it early."
        return text

    def notes(self) -> Iterator[str]:
        """Yield each distinct remark on how costs were estimated, prefixed with the targets and judges it covers."""
        whose: dict[str, list[str]] = {}
        for each in self.forecasts:
            if each.note:
                whose.setdefault(each.note, []).append(each.who)
        return (f"{', '.join(names)}: {note}." for note, names in whose.items())

    def as_json(self) -> Json:
        return {"dry_run": True, **asdict(self), "calls": self.calls, "cost": self.cost}
