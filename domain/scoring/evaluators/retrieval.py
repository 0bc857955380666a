"""The `retrieval` evaluator kind, which scores a ranked list of ids against the relevant ids."""

from typing import Annotated, ClassVar

from pydantic import Field, PlainValidator

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, MetricSpec, Score, actual
from evaltrail.domain.scoring.evaluators.parameters import at_least, parse_if_structure, read_integer, read_list
from evaltrail.domain.scoring.kinds import InputHint, WrongValue
from evaltrail.domain.suite.objectives import Metric
from evaltrail.domain.values.typed import ObjectRef, ObjectSet, Value, quoted


def _read_id(value: Value) -> str:
    key = value.key if isinstance(value, ObjectRef) else value
    if type(key) is float and key.is_integer():
        key = int(key)
    if type(key) is int or (isinstance(key, str) and key.strip()):
        return str(key)
    raise WrongValue(value, "an id (a text, an integer or an object)")


def _read_ids(value: Value) -> list[str]:
    return read_list(list(value.objects) if isinstance(value, ObjectSet) else value, _read_id)


def _read_relevant(value: Value) -> list[str]:
    several = isinstance(parse_if_structure(value), list | ObjectSet) or (
        isinstance(value, str) and value.lstrip().startswith("[")
    )
    if not (ids := _read_ids(value) if several else [_read_id(value)]):
        raise ValueError("no id is relevant, so recall has no meaning")
    return ids


class Retrieval(EvaluatorKind):
    """How well a ranked list of ids finds the relevant ones. `recall` is the share of relevant ids that were retrieved,
    `precision` is the share of retrieved ids that are relevant, and `reciprocal_rank` is 1 over the rank of the first
    relevant id, or 0. Ids compare as text, and a repeated one counts once."""

    kind = "retrieval"
    metrics = tuple(MetricSpec(name, low=0, high=1) for name in ("recall", "precision", "reciprocal_rank"))
    trace_inputs: ClassVar = {"actual": "trace.document_ids"}
    actual: Annotated[list[str], PlainValidator(_read_ids)] = actual(
        "The retrieved ids, best first. For a target with spans, the default is trace.document_ids."
    )
    expected: Annotated[list[str], PlainValidator(_read_relevant), InputHint("text")] = Field(
        description="The relevant ids, or a single one."
    )
    k: Annotated[int, at_least(1, read_integer)] | None = Field(
        default=None, description="Score the first k places alone. Precision is then over k, even if fewer came back."
    )

    def score(self) -> Score:
        ranked, relevant = self.actual[: self.k], set(self.expected)
        found = relevant.intersection(ranked)
        metrics: dict[str, Metric] = {
            "recall": len(found) / len(relevant),
            "precision": len(found) / (self.k or len(ranked) or 1),
            "reciprocal_rank": next((1 / place for place, id in enumerate(ranked, 1) if id in relevant), 0.0),
        }
        return metrics, f"not retrieved: {quoted(sorted(relevant - found), 500)}" if relevant - found else None
