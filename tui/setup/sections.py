"""What Setup lists, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from evaltrail.engine import SuiteView
from evaltrail.tui.setup import summaries
from evaltrail.tui.setup.connections import ConnectionForm
from evaltrail.tui.setup.evaluators import EvaluatorForm
from evaltrail.tui.setup.gate import GateForm
from evaltrail.tui.setup.output import OutputForm
from evaltrail.tui.setup.part_form import Opening, SpecForm
from evaltrail.tui.setup.sources import SourceForm
from evaltrail.tui.setup.targets import TargetForm


@dataclass(frozen=True)
class Section:
    name: str
    """As `SuiteView` and `Workspace` call it."""
    about: str
    line: Callable[[Any], str]
    blocks: Callable[[SuiteView, Any], summaries.Blocks]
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
        summaries.target_line,
        summaries.target_blocks,
        TargetForm,
    ),
    Section(
        "evaluators",
        "How an output is scored, and what passes.",
        summaries.evaluator_line,
        summaries.evaluator_blocks,
        EvaluatorForm,
    ),
    Section(
        "connections",
        "A model endpoint, with its prices and limits.",
        summaries.connection_line,
        summaries.connection_blocks,
        ConnectionForm,
    ),
    Section(
        "sources", "A file or a query whose rows are cases.", summaries.rows_line, summaries.source_blocks, SourceForm
    ),
    Section("gate", "What a run must reach.", summaries.gate_line, summaries.gate_blocks, GateForm),
    Section("output", "Where each run's trials are added.", summaries.output_line, summaries.output_blocks, OutputForm),
)
