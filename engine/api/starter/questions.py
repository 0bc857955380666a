"""The questions of `evaltrail init`, which the CLI asks one by one and the TUI shows as a form."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from evaltrail.engine.api.starter.providers import PROVIDERS

NONE = "none"
"""The answer that declines a file or a column."""
INIT_QUESTIONS = {
    "testing": "What are you testing?",
    "function": "Which function, as FILE.py:NAME?",
    "prompt": "Which file holds the prompt?",
    "provider": "Who serves the model?",
    "base_url": "What is the endpoint's base URL?",
    "api_key_env": "Which variable holds its key?",
    "model": "Which model?",
    "url": "At which URL does the service take a POST?",
    "field": "Which JSON field of the request holds the question?",
    "answer": "Which field of the reply holds the answer?",
    "data": "Which file holds the cases?",
    "input": "Which column is the input? For several, write NAME=COLUMN, NAME=COLUMN.",
    "outputs": "Which column holds the saved answers?",
    "expected": "Which column holds the expected answers?",
    "match": "How should an output match the expected answer?",
    "output": "Which file should the suite be written to?",
    "name": "What is the suite's name?",
}
"""Every question by its key, which is also the name of its flag, in the order in which they can come up."""
INIT_CHOICES = {
    "testing": {
        "prompt": "a prompt, sent to a model",
        "function": "a Python function",
        "service": "an HTTP service",
        "answers": "saved answers, in a file",
    },
    "provider": dict.fromkeys(PROVIDERS, "") | {"other": "any OpenAI-compatible endpoint"},
    "match": {
        "contains": "it contains the expected words",
        "equals": "it is the expected value",
        "number": "its last number is the expected one",
    },
}
"""The questions that allow only some answers, each with what it means."""
_NONE_MEANS = {
    "function": "write a sample function",
    "prompt": "use a sample prompt",
    "api_key_env": "it needs no key",
    "answer": "score the whole reply",
    "data": "write sample cases",
    "expected": "leave the outputs unscored",
}


class Question(NamedTuple):
    key: str
    default: str | None
    """The best guess, or None if there must be an answer."""
    suggestions: Sequence[str] = ()
    routine: bool = False
    """True if the default is so nearly always right that a user needn't be interrupted for it."""

    @property
    def text(self) -> str:
        return INIT_QUESTIONS[self.key]

    @property
    def meanings(self) -> dict[str, str]:
        """What some of the answers mean."""
        return INIT_CHOICES.get(self.key) or {NONE: _NONE_MEANS.get(self.key, "")}


Ask: TypeAlias = Callable[[Question], str | None]
"""Returns the user's answer to a question, or None to take the default."""
