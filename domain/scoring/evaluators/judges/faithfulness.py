"""The `faithfulness` evaluator kind. A model lists an output's claims, and quotes the evidence for each."""

from collections.abc import Generator, Sequence
from itertools import pairwise
from typing import ClassVar, NamedTuple

from pydantic import Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluators.base import MetricSpec, actual
from evaltrail.domain.scoring.evaluators.judges import base
from evaltrail.domain.scoring.evaluators.judges.base import Documents, ModelKind, Question, question
from evaltrail.domain.scoring.evaluators.judges.material import blocks
from evaltrail.domain.scoring.evaluators.judges.replies import SCORES, Unreadable, read_score, read_verdict
from evaltrail.domain.scoring.evaluators.parameters import Present, parse_if_json
from evaltrail.domain.scoring.evaluators.rouge import UnicodeTokenizer
from evaltrail.domain.scoring.requests import Request, object_schema
from evaltrail.domain.suite.objectives import Metric
from evaltrail.domain.suite.templates import texts_in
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


def _read_claim(item: Json) -> _Claim:
    if not (isinstance(item, dict) and item.keys() >= {"response_says", "supported"}):
        raise Unreadable('one of its claims lacks "response_says" or "supported"')
    if (supported := read_verdict(item["supported"], "supported")) and "document_says" not in item:
        raise Unreadable('one of its claims lacks "document_says"')
    return _Claim(as_text(item["response_says"]), as_text(item.get("document_says")), supported)


def _read_reply(found: dict[str, Json]) -> tuple[int, list[_Claim] | None]:
    """Return the judge's score, and its claims unless it gave only a score, as it does for other kinds."""
    score, listed = read_score(found["score"]), found.get("claims")
    if listed is None and not any(isinstance(value, list | dict) for value in found.values()):
        return score, None
    if not isinstance(listed, list):
        raise Unreadable('it has no list named "claims"')
    return score, list(map(_read_claim, listed))


_CLAIM = object_schema(
    response_says={"type": "string"}, document_says={"type": "string"}, supported={"type": "boolean"}
)
_SCHEMA = object_schema(claims={"type": "array", "items": _CLAIM}, score={"type": "integer", "enum": list(SCORES)})
_CLAIMS = base.ReplyFormat(_EXAMPLE, _SCHEMA, "score", _read_reply)


def _without_evidence(claims: Sequence[_Claim], documents: Sequence[Value], response: Value) -> list[_Claim]:
    """Return the claims that the judge calls supported by a quotation which the documents don't have.

    Small models often quote the response in place of a document. A quotation may be shortened or tidied, so it needs
    only half of its pairs of words to be found, but it may have no word that only the response has.
    """
    if files_in(list(documents)):  # The text of a PDF or an image is not known here.
        return []
    tokenize = UnicodeTokenizer(stem=False).tokenize
    # A judge may quote a text in JSON with or without its escapes.
    structures = [each for each in map(parse_if_json, documents) if isinstance(each, dict | list)]
    words = tokenize(text := " ".join([*map(as_text, documents), *texts_in(structures)]))
    known: set[object] = {*words, *pairwise(words)}
    only_in_response = set(tokenize(as_text(response))) - known

    def is_found(quotation: str) -> bool:
        pieces: Sequence[object] = list(pairwise(its_words := tokenize(quotation))) or its_words
        if not pieces:
            return bool(quotation.strip()) and quotation.strip() in text
        return only_in_response.isdisjoint(its_words) and 2 * sum(piece in known for piece in pieces) >= len(pieces)

    return [claim for claim in claims if claim.supported and not is_found(claim.evidence)]


class Faithfulness(ModelKind):
    """A model lists the output's claims, and looks for each in the retrieved documents. `score` is from 1 to 5, and 5
    means that every claim is supported. `supported_share` is the share that are, and is absent if there is no claim.
    A case with no documents in `contexts` is an error."""

    kind = "faithfulness"
    prompt_version = 2
    fairness_rules = ""
    metrics = (MetricSpec("score", low=1, high=5), MetricSpec("supported_share", low=0, high=1, always=False))
    trace_inputs: ClassVar = {"contexts": "trace.documents"}
    default_columns = base.QUESTION_COLUMNS
    actual: Present = actual("The response.")
    question: Question = question()
    contexts: Documents = Field(
        description="What the output should rest on: a text or a list of texts. "
        "For an agent, the default is trace.documents."
    )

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
        unfounded = _without_evidence(claims, self.contexts, self.actual)
        supported = len(claims) - len(rejected) - len(unfounded)
        if not supported:
            score = 1
        elif unfounded or (rejected and score == 5) or supported < len(rejected):
            score = min(score, 3)  # The judge's score did not allow for these claims.
        metrics: dict[str, Metric] = {"score": score, "supported_share": supported / len(claims)}
        sentences = [f"The documents support {supported} of {counted(len(claims), 'claim')}."]
        for label, group in (("Not supported", rejected), ("The judge's evidence is not in them for", unfounded)):
            if group:
                sentences.append(f"{label}: {', '.join(quoted(claim.text, 200) for claim in group)}.")
        return Evaluation(metrics=metrics, notes={"reason": " ".join(sentences)})
