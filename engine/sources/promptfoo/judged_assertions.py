"""Converts the assertions that ask a model. evaltrail's judges have prompts and scales of their own."""

import math
import re
from collections.abc import Callable

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.engine.sources.promptfoo.assertion import Assertion, Check
from evaltrail.engine.sources.promptfoo.nodes import with_files_read

_PROMPT = "trace.prompt"
_OUTPUT_MARK = "\0output\0"
_CONSISTENT = "It doesn't contradict the reference. It may add details, or leave some out."
_RECALL = (
    "Rate how much of this statement the context supports, and ignore the response.\n\nStatement: {}\n\nContext: {}"
)
_RELEVANCE = (
    "Rate how much of the context is needed for the question, and ignore the response.\n\nQuestion: {}\n\nContext: {}"
)
_CONTEXT_PATH = re.compile(r"(?:output|JSON\.parse\(output\))((?:\.\w+)+)")


def _model(assertion: Assertion, *, embeds: bool = False) -> dict[str, Json]:
    if assertion.type != "llm-rubric" and not embeds and assertion.setting("rubricPrompt").raw:
        raise Refused(f"`{assertion.type}` has a `rubricPrompt` of its own.", "Write it as a `custom_judge`.")
    return assertion.surroundings.model_of(assertion.setting("provider"), embeds)


def _literal(text: str) -> str:
    """Return a text for a `custom_judge` template, in which a name in braces would be a placeholder."""
    return re.sub(r"\{([^{}]*)\}", r"{{\1}}", text)


def _scored(assertion: Assertion, kind: str, options: Json, threshold: float, **settings: Json) -> Check:
    """Return a check that scores from 1 to 5, for a threshold between 0 and 1."""
    least = min(5, max(1, math.ceil(round(1 + 4 * threshold, 9))))
    objectives = assertion.bounded("score", "at_least", least, whole=True)
    return {"kind": kind, "options": options | _model(assertion), **settings, "objectives": objectives}


def _rubric(assertion: Assertion) -> Check:
    rubric = dumps(value) if isinstance(value := assertion.value, list | dict) else str(value or "").strip()
    if prompt := with_files_read(assertion.setting("rubricPrompt").value, assertion.node.files):
        contents = (each.get("content") if isinstance(each, dict) else each for each in prompt)
        text = "\n\n".join(map(str, contents)) if isinstance(prompt, list) else str(prompt)
        template = _literal(assertion.render(text, output=_OUTPUT_MARK, rubric=rubric))
        options = {"template": template.replace(_OUTPUT_MARK, "{response}")}
        return _scored(assertion, "custom_judge", options, assertion.threshold(0.75))
    if assertion.threshold(0):
        return _scored(assertion, "custom_judge", {"template": _literal(rubric)}, assertion.threshold())
    return assertion.matching("judge", {"condition": rubric} | _model(assertion))


def _closed_question(assertion: Assertion) -> Check:
    return assertion.matching("judge", {"condition": assertion.text} | _model(assertion), inputs={"question": _PROMPT})


def _factuality(assertion: Assertion) -> Check:
    if assertion.setting("factuality").raw:
        raise Refused("`factuality` has scores of its own for each answer.", "Say what passes in a `judge`.")
    options = {"condition": _CONSISTENT, "reference": assertion.text} | _model(assertion)
    return assertion.matching("judge", options, inputs={"question": _PROMPT})


def _criteria(assertion: Assertion) -> Check:
    criteria = "\n".join(map(str, value)) if isinstance(value := assertion.value, list) else assertion.text
    template = f"{_literal(criteria.strip())}\n\nThe prompt: {{{_PROMPT}}}"
    return _scored(assertion, "custom_judge", {"template": template}, assertion.threshold(0.7))


def _answer_relevance(assertion: Assertion) -> Check:
    question = assertion.path_of("query") if "query" in assertion.values else _PROMPT
    return _scored(assertion, "answer_relevance", {}, assertion.threshold(0.5), inputs={"question": question})


def _context(assertion: Assertion) -> str:
    if not (transform := assertion.node["contextTransform"].raw):
        return (
            _PROMPT
            if assertion.type == "context-recall" and "context" not in assertion.values
            else assertion.path_of("context")
        )
    found = _CONTEXT_PATH.fullmatch(str(transform).strip())
    if not found or "transform" in assertion.surroundings.target_options:
        raise Refused("`contextTransform` is code.", "Return the context from the target, and map it with a path.")
    return f"output{found[1]}"


def _faithfulness(assertion: Assertion) -> Check:
    inputs = {"question": assertion.path_of("query"), "contexts": _context(assertion)}
    objectives = assertion.bounded("supported_share", "at_least", assertion.threshold(0.5))
    return {"kind": "faithfulness", "options": _model(assertion), "inputs": inputs, "objectives": objectives}


def _about_context(assertion: Assertion) -> Check:
    context = f"{{{_context(assertion)}}}"
    if assertion.type == "context-recall":
        template = _RECALL.format(_literal(assertion.text), context)
    else:
        template = _RELEVANCE.format(f"{{{assertion.path_of('query')}}}", context)
    return _scored(assertion, "custom_judge", {"template": template}, assertion.threshold(0.5), name=assertion.type)


def _similar(assertion: Assertion) -> Check:
    texts = value if isinstance(value := assertion.value, list) else [value]
    if len(texts) != 1 or not isinstance(texts[0], str):
        raise Refused("`similar` is converted only with one text.", "Keep the one that the output should be near.")
    options = {"expected": texts[0]} | _model(assertion, embeds=True)
    objectives = assertion.bounded("similarity", "at_least", assertion.threshold(0.75))
    return {"kind": "semantic_similarity", "options": options, "objectives": objectives}


JUDGED: dict[str, Callable[[Assertion], Check | list[Check]]] = {
    "llm-rubric": _rubric,
    "model-graded-closedqa": _closed_question,
    "factuality": _factuality,
    "model-graded-factuality": _factuality,
    "g-eval": _criteria,
    "answer-relevance": _answer_relevance,
    "context-faithfulness": _faithfulness,
    "context-recall": _about_context,
    "context-relevance": _about_context,
    "similar": _similar,
    "similar:cosine": _similar,
}
