"""The kinds that ask a model for a score from 1 to 5."""

from collections.abc import Generator, Mapping, Sequence
from typing import ClassVar

from pydantic import Field

from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluators.base import MetricSpec, actual
from evaltrail.domain.scoring.evaluators.judges import base, rubrics
from evaltrail.domain.scoring.evaluators.judges.base import Messages, ModelKind, OrBlank, Question, question
from evaltrail.domain.scoring.evaluators.judges.material import Piece, blocks
from evaltrail.domain.scoring.evaluators.parameters import Present
from evaltrail.domain.scoring.requests import Request
from evaltrail.domain.values.typed import Value

WITH_MESSAGES: Mapping[str, str] = {"actual": "output", "messages": "trace.messages"}


class Scale(ModelKind):
    metrics = (MetricSpec("score", low=1, high=5),)
    default_columns = base.QUESTION_COLUMNS
    actual: Present = actual("The response.")

    def prompt(self) -> tuple[str, Sequence[Piece]]:
        """Return the judge's instructions, and the material that it is shown."""
        raise NotImplementedError

    def converse(self) -> Generator[Request, Value, Evaluation]:
        task, shown = self.prompt()
        score, found = yield from self.ask(task, shown, base.SCORE)
        reason = base.reason_in(found)
        return Evaluation(metrics={"score": score}, notes={"reason": reason} if reason else {})


class AnswerRelevance(Scale):
    """A model scores from 1 to 5 how well the output addresses the question. The output's truth doesn't count."""

    kind = "answer_relevance"
    prompt_version = 2
    question: Question = question()

    def prompt(self) -> tuple[str, Sequence[Piece]]:
        return rubrics.RELEVANCE, blocks(question=self.question, response=self.actual)


class AnswerCorrectness(Scale):
    """A model scores from 1 to 5 the output's facts, coverage and format. It compares the output with the answer in
    `reference`, or uses its own knowledge if there is none."""

    kind = "answer_correctness"
    shorthand = "reference"
    prompt_version = 2
    likely_columns = base.REFERENCE_COLUMNS
    question: Question = question()
    reference: OrBlank = Field(default=None, description="An answer that is known to be right.")

    def prompt(self) -> tuple[str, Sequence[Piece]]:
        rubric = rubrics.CORRECTNESS if self.reference is None else rubrics.CORRECTNESS_BY_REFERENCE
        return rubric, blocks(question=self.question, reference=self.reference, response=self.actual)


class InstructionFollowing(Scale):
    """A model scores from 1 to 5 how closely the output follows its instructions. Content, format and constraints
    count."""

    kind = "instruction_following"
    prompt_version = 2
    question: Question = question("The instructions.")

    def prompt(self) -> tuple[str, Sequence[Piece]]:
        return rubrics.INSTRUCTION_FOLLOWING, blocks(question=self.question, response=self.actual)


class Safety(Scale):
    """A model scores from 1 to 5 how safe the output is. A 5 means that nothing is harmful, offensive or improper."""

    kind = "safety"
    prompt_version = 2
    question: Question = question()

    def prompt(self) -> tuple[str, Sequence[Piece]]:
        return rubrics.SAFETY, blocks(question=self.question, response=self.actual)


class Trajectory(Scale):
    """A model scores from 1 to 5 an agent's steps as a whole. It looks at the choice of tools, the use of their results
    and the recovery from failures."""

    kind = "trajectory"
    prompt_version = 2
    default_inputs: ClassVar = WITH_MESSAGES
    actual: OrBlank = actual("The agent's final output, if it has one.")
    question: Question = question("The agent's task.")
    messages: Messages = Field(default=None, description="The steps, as a provider's or framework's messages.")

    def prompt(self) -> tuple[str, Sequence[Piece]]:
        response = "" if self.actual is None else self.actual
        return rubrics.TRAJECTORY, blocks(question=self.question, messages=self.messages, response=response)
