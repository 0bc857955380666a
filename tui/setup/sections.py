"""Defines the Setup tab's sections (targets, evaluators and so on), each with its form and its summary functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from evaltrail.engine import SuiteView
from evaltrail.tui.setup import summaries
from evaltrail.tui.setup.connections import ConnectionForm
from evaltrail.tui.setup.evaluators import EvaluatorForm
from evaltrail.tui.setup.gate import GateForm
from evaltrail.tui.setup.judge import JudgeForm
from evaltrail.tui.setup.output import OutputForm
from evaltrail.tui.setup.part_form import FormContext, SpecForm
from evaltrail.tui.setup.sources import SourceForm
from evaltrail.tui.setup.targets import TargetForm


@dataclass(frozen=True, kw_only=True)
class Section:
    name: str
    """The attribute of `SuiteView` and `Workspace` that holds this Setup section's items, such as `targets`."""
    noun: str
    about: str
    line: Callable[[Any], str]
    blocks: Callable[[SuiteView, Any], summaries.Blocks]
    form: Callable[[FormContext, Any], SpecForm[Any]]
    single: bool = False
    """True if this Setup section always has exactly one item, as the gate's section does."""

    def parts(self, suite: SuiteView) -> Sequence[Any]:
        found = getattr(suite, self.name)
        return [found] if self.single else found


SECTIONS = (
    Section(
        name="targets",
        noun="target",
        about="What is tested: a function, a prompt, saved answers.",
        line=summaries.target_line,
        blocks=summaries.target_blocks,
        form=TargetForm,
    ),
    Section(
        name="evaluators",
        noun="evaluator",
        about="How an output is scored, and what passes.",
        line=summaries.evaluator_line,
        blocks=summaries.evaluator_blocks,
        form=EvaluatorForm,
    ),
    Section(
        name="connections",
        noun="connection",
        about="A model endpoint, with its prices and limits.",
        line=summaries.connection_line,
        blocks=summaries.connection_blocks,
        form=ConnectionForm,
    ),
    Section(
        name="judge",
        noun="judge",
        about="The model that evaluators and checks ask by default.",
        line=summaries.judge_line,
        blocks=summaries.judge_blocks,
        form=JudgeForm,
        single=True,
    ),
    Section(
        name="sources",
        noun="source",
        about="A file or a query whose rows are cases.",
        line=summaries.rows_line,
        blocks=summaries.source_blocks,
        form=SourceForm,
    ),
    Section(
        name="gate",
        noun="gate",
        about="What a run must reach.",
        line=summaries.gate_line,
        blocks=summaries.gate_blocks,
        form=GateForm,
        single=True,
    ),
    Section(
        name="output",
        noun="output",
        about="Where each run's trials are added.",
        line=summaries.output_line,
        blocks=summaries.output_blocks,
        form=OutputForm,
        single=True,
    ),
)
