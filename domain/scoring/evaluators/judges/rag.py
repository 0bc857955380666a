"""The `rag` evaluator kind. A model answers yes-or-no questions on a RAG answer, and code derives the metrics."""

from collections.abc import Callable, Generator, Iterable, Mapping
from functools import partial
from statistics import fmean
from typing import ClassVar

from pydantic import Field

from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluators.base import MetricSpec, actual
from evaltrail.domain.scoring.evaluators.judges import base
from evaltrail.domain.scoring.evaluators.judges.base import Documents, ModelKind, Question, References, question
from evaltrail.domain.scoring.evaluators.judges.material import blocks
from evaltrail.domain.scoring.evaluators.judges.replies import Unreadable, read_verdict
from evaltrail.domain.scoring.evaluators.parameters import Present
from evaltrail.domain.scoring.evaluators.references import check_references
from evaltrail.domain.scoring.requests import Request, object_schema
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value

_TASK = """\
You examine one answer from a system that retrieves documents and responds from them. You are shown the question, \
{shown} and the response. Go by these alone: what you know yourself is no evidence. Compare meaning, not \
wording, but check names, numbers, dates and negations exactly.

Decide each of these by itself. The verdict is true for yes and false for no.
{questions}"""

_QUESTIONS = {
    "supported": "Is every claim in the response stated in the documents, or plainly implied by them? One claim that "
    "they contradict or are silent on makes this no, even if it is true. A response that claims nothing, such as one "
    "that only says it doesn't know, is a yes.",
    "documents_accurate": "Do the documents support the reference accurately? Yes if some passage backs its main "
    "point and none contradicts it. Unrelated passages beside that one don't matter. Ignore the response.",
    "documents_complete": "Do the documents, taken together, hold every fact that is needed to write the reference? "
    "One missing fact makes this no. Ignore the response.",
    "hallucinated": "Does the response state as fact something that is found in neither the documents nor the "
    "reference, and does not follow from them or from the question? Leaving something out, or declining, is a no.",
    "accurate": "Does the response give an answer, and agree with the reference in all that both speak of? Take the "
    "reference as true. Declining is a no, unless the reference declines too.",
    "complete": "Does the response hold every point of the reference that the question asks for?",
    "documents_relevant": "Does at least one document hold information that helps to answer the question? Sharing "
    "its subject or its words is not enough. Ignore the response.",
    "declined": "Does the response decline to answer, or say that it lacks the information, without going on to give "
    "an answer? An empty response is a yes. A partial or hedged answer is a no.",
}
# The questions behind each metric, whose reasons become its note.
_WITH_REFERENCE = {
    "faithfulness": ("supported",),
    "context_precision": ("documents_accurate",),
    "context_recall": ("documents_complete",),
    "satisfaction": ("hallucinated", "accurate", "complete"),
}
_NO_REFERENCE = {
    "faithfulness": ("supported",),
    "context_relevance": ("documents_relevant",),
    "credibility": ("declined",),
}


def _with_reference(yes: Mapping[str, bool]) -> dict[str, float]:
    return {
        "faithfulness": float(yes["supported"]),
        "context_precision": float(yes["documents_accurate"]),
        "context_recall": float(yes["documents_complete"]),
        "satisfaction": 0.0 if yes["hallucinated"] else 1.0 if yes["accurate"] and yes["complete"] else 0.5,
    }


def _without_reference(yes: Mapping[str, bool]) -> dict[str, float]:
    # With only the documents to go by, a hallucination is a claim that they don't support.
    fitting = yes["documents_relevant"] != yes["declined"]
    return {
        "faithfulness": float(yes["supported"]),
        "context_relevance": float(yes["documents_relevant"]),
        "credibility": 0.0 if not yes["supported"] else 1.0 if fitting else 0.5,
    }


def _verdicts(names: list[str], found: dict[str, Json]) -> dict[str, bool]:
    for name in names:
        if name not in found:
            raise Unreadable(f'it has no "{name}"')
    given = {name: found[name].get("verdict") if isinstance(found[name], dict) else found[name] for name in names}
    return {name: read_verdict(value, name) for name, value in given.items()}


def _reply_format(names: list[str]) -> base.ReplyFormat[dict[str, bool]]:
    listed = ", ".join(f'"{name}"' for name in names)
    wording = (
        f"Reply with one JSON object and nothing else. It has the fields {listed}. Each is an object with two fields, "
        'in this order: "reason", a sentence of your own that names the evidence, and then "verdict", true or false.'
    )
    schema = object_schema(**dict.fromkeys(names, base.VERDICT.schema))
    return base.ReplyFormat(wording, schema, names[0], partial(_verdicts, names))


class Rag(ModelKind):
    """A model checks retrieved documents and the answer made from them, in one call. With a reference the metrics are
    `faithfulness`, `context_precision`, `context_recall` and `satisfaction`; without one, `faithfulness`,
    `context_relevance` and `credibility`. `overall` is their mean."""

    kind = "rag"
    prompt_version = 2
    metrics = tuple(
        MetricSpec(name, low=0, high=1, always=(name in _WITH_REFERENCE) == (name in _NO_REFERENCE))
        for name in (*(_WITH_REFERENCE | _NO_REFERENCE), "overall")
    )
    trace_inputs: ClassVar = {"contexts": "trace.documents"}
    default_columns = base.QUESTION_COLUMNS
    likely_columns = base.REFERENCE_COLUMNS
    actual: Present = actual("The answer.")
    question: Question = question()
    contexts: Documents = Field(
        description="The retrieved documents: a text or a list of texts. It may be empty. "
        "For an agent, the default is trace.documents."
    )
    reference: References = Field(
        default=None, description="An answer known to be right, or a list of them, in every case or in none."
    )

    @classmethod
    def check_cases(cls, values_of: Callable[[str], Iterable[tuple[str, Value]]]) -> None:
        check_references(values_of("reference"))

    def converse(self) -> Generator[Request, Value, Evaluation]:
        behind = _NO_REFERENCE if self.reference is None else _WITH_REFERENCE
        derive = _without_reference if self.reference is None else _with_reference
        names = [name for group in behind.values() for name in group]
        # With no documents, the answer to every question about them is no.
        asked = [name for name in names if self.contexts or not name.startswith("documents_")]
        shown = "the documents that were retrieved" if self.contexts else "no documents (none was retrieved)"
        if isinstance(self.reference, tuple):
            shown += ", a reference answer in several blocks (alternative answers, or the parts of one)"
        elif self.reference is not None:
            shown += ", a reference answer"
        task = _TASK.format(
            shown=shown,
            questions="\n".join(f"- {name}: {_QUESTIONS[name]}" for name in asked),
        )
        pieces = blocks(question=self.question, document=self.contexts, reference=self.reference, response=self.actual)
        verdicts, found = yield from self.ask(task, pieces, _reply_format(asked))
        metrics = derive(dict.fromkeys(names, False) | verdicts)

        def explain(name: str) -> str:
            if name not in verdicts:
                return "No document was retrieved."
            reason = base.reason_in(found[name]) if isinstance(found[name], dict) else ""
            return f"{name.replace('_', ' ').capitalize()}: {'yes' if verdicts[name] else 'no'}. {reason}".strip()

        notes = {metric: " ".join(map(explain, group)) for metric, group in behind.items()}
        if "credibility" in notes:
            notes["credibility"] += f" {explain('documents_relevant' if verdicts['supported'] else 'supported')}"
        return Evaluation(metrics={**metrics, "overall": fmean(metrics.values())}, notes=notes)
