"""What `convert` tells its user about the suite file that it wrote."""

from dataclasses import dataclass, field

from evaltrail.engine.sources.promptfoo.nodes import Unconverted


@dataclass
class Conversion:
    """A suite file that was written from a promptfoo configuration."""

    file: str
    suite: str
    """The suite's name."""
    targets: int = 0
    cases: int = 0
    evaluators: int = 0
    checks: int = 0
    """The number of checks on single cases."""
    unconverted: list[Unconverted] = field(default_factory=list)
    """What the suite lacks. Each case or target that lost a check has an `unconverted` check in its place."""
    notes: list[str] = field(default_factory=list)
    """What was converted but works otherwise, and what to set before a run."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
