"""The `semantic_similarity` evaluator kind, which compares two texts' embeddings."""

import math
from collections.abc import Generator

from pydantic import Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluators.base import MetricSpec, actual
from evaltrail.domain.scoring.evaluators.judges.base import FilledText, ModelKind
from evaltrail.domain.scoring.requests import Embed, Request
from evaltrail.domain.values.typed import Value


def _unit(vector: list[float]) -> list[float]:
    if not 0 < (length := math.hypot(*vector)) < math.inf:
        raise Refused("The endpoint gave an embedding that is empty, all zeros or not finite.")
    return [number / length for number in vector]


class SemanticSimilarity(ModelKind):
    """How close two texts are in meaning, by an embedding model. `similarity` is the cosine of their embeddings, and
    `distance` is 1 minus `similarity`."""

    kind = "semantic_similarity"
    embeds = True
    prompt_version = 1
    metrics = (MetricSpec("similarity", low=-1, high=1), MetricSpec("distance", direction="minimize", low=0, high=2))
    model: FilledText = Field(description="The name of the embedding model, as the endpoint knows it.")
    actual: FilledText = actual("The text.")
    expected: FilledText = Field(description="The text whose meaning it should have.")

    def converse(self) -> Generator[Request, Value, Evaluation]:
        vectors = yield Embed(self.connection, self.model, self.params or {}, [self.actual, self.expected])
        if len(vectors) != 2 or len(vectors[0]) != len(vectors[1]):
            raise Refused("The endpoint did not give two embeddings of one length.")
        # Rounded, so that equal texts meet a threshold of 1.
        cosine = round(math.fsum(a * b for a, b in zip(*map(_unit, vectors), strict=True)), 12)
        return Evaluation(metrics={"similarity": cosine, "distance": round(1 - cosine, 12)})
