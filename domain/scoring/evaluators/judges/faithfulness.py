"""The `faithfulness` evaluator kind. A model lists an output's claims, and quotes the evidence for each."""

from collections.abc import Generator, Sequence
from itertools import pairwise
from typing import NamedTuple

from pydantic import Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluators.base import MetricSpec, actual
from evaltrail.domain.scoring.evaluators.judges import base
from evaltrail.domain.scoring.evaluators.judges.base import Documents, ModelKind, Question, question
from evaltrail.domain.scoring.evaluators.judges.material import blocks
from evaltrail.domain.scoring.evaluators.judges.replies import SCORES, Unreadable, read_score, read_verdict
from evaltrail.domain.scoring.evaluators.parameters import Present
from evaltrail.domain.scoring.evaluators.rouge import UnicodeTokenizer
from evaltrail.domain.scoring.requests import Request, object_schema
from evaltrail.domain.suite.objectives import Metric
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import Value, as_text, files_in, quoted

# The wording is tuned for a small model, so measure any change with benchmarks/judge_agreement.py.
_TASK = """\
You check whether a response says only what its documents say. Whether it answers the question does not matter: the \
question only shows what the response means.

Split the whole response into its claims, copy each as the response words it, and leave no sentence out. An opinion, a \
feeling or a personal experience is a claim too. Skip greetings, questions and "I don't know". For each claim, copy \
the few words of a document that state it, or give "" if there are none. A claim is supported only if a document \
states all of it, in whatever words. What you know yourself is no evidence.

Then give a score: 5 if every claim is supported, 4 if only a minor detail is not, 3 if another claim that matters is \
not, 2 if the main claim is not, and 1 if none is or a document contradicts the main claim."""

_EXAMPLE = """\
Reply with one JSON object and nothing else. For example, if the question is "Who built the bridge?", the document is \
"The bridge opened in 1932 and is 503 m long." and the response is "It opened in 1932. It is made of steel, and I \
love it!", reply:
{"claims": [{"response_says": "It opened in 1932", "document_says": "The bridge opened in 1932", "supported": true}, \
{"response_says": "It is made of steel", "document_says": "", "supported": false}, \
{"response_says": "I love it", "document_says": "", "supported": false}], "score": 3}"""


class _Claim(NamedTuple):
    text: str
    evidence: str
    supported: bool


def _read_reply(found: dict[str, Json]) -> tuple[int, list[_Claim] | None]:
    """Return the judge's score, and its claims unless it left them out."""
    score, listed = read_score(found["score"]), found.get("claims")
    if listed is None:
        return score, None
    if not (isinstance(listed, list) and all(isinstance(item, dict) and "supported" in item for item in listed)):
        raise Unreadable('its "claims" are not a list of objects that each have "supported"')
    texts = [[as_text(item.get(key)) for key in ("response_says", "document_says")] for item in listed]
    verdicts = [read_verdict(item["supported"], "supported") for item in listed]
    return score, [_Claim(text, evidence, verdict) for (text, evidence), verdict in zip(texts, verdicts, strict=True)]


_CLAIM = object_schema(
    response_says={"type": "string"}, document_says={"type": "string"}, supported={"type": "boolean"}
)
_SCHEMA = object_schema(claims={"type": "array", "items": _CLAIM}, score={"type": "integer", "enum": list(SCORES)})
_CLAIMS = base.ReplyFormat(_EXAMPLE, _SCHEMA, "score", _read_reply)


def _without_evidence(claims: Sequence[_Claim], documents: Sequence[Value]) -> list[_Claim]:
    """Return the claims that the judge calls supported by a quotation which the documents don't have.

    Small models often quote the response in place of a document. A quotation may be shortened or tidied, so it needs
    only half of its pairs of words to be found.
    """
    if files_in(list(documents)):  # The text of a PDF or an image is not known here.
        return []
    tokenize = UnicodeTokenizer(stem=False).tokenize
    # A map is shown as JSON, and a judge may quote its line breaks either way.
    text = " ".join(map(as_text, documents))
    words = tokenize(text) + (tokenize(text.replace("\\n", " ")) if "\\n" in text else [])
    known: set[object] = {*words, *pairwise(words)}

    def is_found(quotation: str) -> bool:
        pieces: Sequence[object] = list(pairwise(its_words := tokenize(quotation))) or its_words
        if not pieces:
            return bool(quotation.strip()) and quotation.strip() in text
        return 2 * sum(piece in known for piece in pieces) >= len(pieces)

    return [claim for claim in claims if claim.supported and not is_found(claim.evidence)]


class Faithfulness(ModelKind):
    """A model lists the output's claims, and looks for each in the retrieved documents. `score` is from 1 to 5, and 5
    means that every claim is supported. `supported_share` is the share that are, and is absent if there is no claim.
    A case with no documents in `contexts` is an error."""

    kind = "faithfulness"
    prompt_version = 2
    fairness_rules = ""
    metrics = (MetricSpec("score", low=1, high=5), MetricSpec("supported_share", low=0, high=1, always=False))
    default_columns = base.QUESTION_COLUMNS
    actual: Present = actual("The response.")
    question: Question = question()
    contexts: Documents = Field(description="What the output should rest on: a text or a list of texts.")

    def converse(self) -> Generator[Request, Value, Evaluation]:
        if not self.contexts:
            hint = "`contexts` is empty or blank; `when` can skip such cases."
            raise Refused("There is no context to be faithful to.", hint)
        shown = blocks(question=self.question, document=self.contexts, response=self.actual)
        (score, claims), found = yield from self.ask(_TASK, shown, _CLAIMS)
        if not claims:
            reason = base.reason_in(found) or ("" if claims is None else "The judge found no claim.")
            return Evaluation(metrics={"score": score}, notes={"reason": reason} if reason else {})
        rejected = [claim for claim in claims if not claim.supported]
        unfounded = _without_evidence(claims, self.contexts)
        supported = len(claims) - len(rejected) - len(unfounded)
        if not supported:
            score = 1
        elif unfounded or (rejected and score == 5):  # The judge's score did not allow for these claims.
            score = min(score, 3)
        metrics: dict[str, Metric] = {"score": score, "supported_share": supported / len(claims)}
        sentences = [f"The documents support {supported} of {counted(len(claims), 'claim')}."]
        for label, group in (("Not supported", rejected), ("The judge's evidence is not in them for", unfounded)):
            if group:
                sentences.append(f"{label}: {', '.join(quoted(claim.text, 200) for claim in group)}.")
        return Evaluation(metrics=metrics, notes={"reason": " ".join(sentences)})
