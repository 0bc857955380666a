"""What Setup lists, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from evaltrail.engine import SuiteView
from evaltrail.tui.setup import wording
from evaltrail.tui.setup.connections import ConnectionForm
from evaltrail.tui.setup.evaluators import EvaluatorForm
from evaltrail.tui.setup.gate import GateForm
from evaltrail.tui.setup.output import OutputForm, output_blocks, output_line
from evaltrail.tui.setup.part_form import Opening, SpecForm
from evaltrail.tui.setup.sources import SourceForm
from evaltrail.tui.setup.sources_wording import rows_line, source_blocks
from evaltrail.tui.setup.targets import TargetForm


@dataclass(frozen=True)
class Section:
    name: str
    """As `SuiteView` and `Workspace` call it."""
    about: str
    line: Callable[[Any], str]
    blocks: Callable[[SuiteView, Any], wording.Blocks]
    form: Callable[[Opening, Any], SpecForm[Any]]

    @property
    def noun(self) -> str:
        return self.name.removesuffix("s")

    @property
    def single(self) -> bool:
        return self.name == self.noun

    def parts(self, suite: SuiteView) -> Sequence[Any]:
        found = getattr(suite, self.name)
        return [found] if self.single else found


SECTIONS = (
    Section(
        "targets",
        "What is tested: a function, a prompt, saved answers.",
        wording.target_line,
        wording.target_blocks,
        TargetForm,
    ),
    Section(
        "evaluators",
        "How an output is scored, and what passes.",
        wording.evaluator_line,
        wording.evaluator_blocks,
        EvaluatorForm,
    ),
    Section(
        "connections",
        "A model endpoint, with its prices and limits.",
        wording.connection_line,
        wording.connection_blocks,
        ConnectionForm,
    ),
    Section("sources", "A file or a query whose rows are cases.", rows_line, source_blocks, SourceForm),
    Section("gate", "What a run must reach.", wording.gate_line, wording.gate_blocks, GateForm),
    Section("output", "Where each run's trials are added.", output_line, output_blocks, OutputForm),
)
