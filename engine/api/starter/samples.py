"""The cases and the function that a first suite has when the folder offers none."""

from collections.abc import Mapping

from evaltrail.domain.text.jsontext import Json

UNWRITTEN = "REPLACE with words that a right answer contains"
"""The expected value of a case that is still to be written. No output has it, so the suite can't pass by accident."""
PROMPT = "Answer in one sentence: {question}"
FUNCTION_FILE = "sample_bot.py"
FUNCTION_CODE = '''\
"""A sample to test. Point the suite's target at a function of your own."""

FACTS = {"Australia": "The capital of Australia is Canberra.", "planet": "The largest planet is Saturn."}


def answer(question):
    return next((fact for word, fact in FACTS.items() if word in question), "I don't know.")
'''
_QUIZ = {
    "capital": ("What is the capital of Australia?", "Canberra", "The capital of Australia is Canberra."),
    "planet": ("Which planet is the largest?", "Jupiter", "The largest planet is Saturn."),
}
_VALUES: dict[str, Json] = {"int": 1, "float": 1.5, "bool": True, "list": [], "dict": {}}


def quiz(*, with_answers: bool = False) -> list[Json]:
    """Return questions that any model can answer. One of the saved answers is wrong, as is the sample function's."""
    return [
        {
            "name": name,
            "values": {"question": question} | ({"answer": answer} if with_answers else {}) | {"expected": expected},
        }
        for name, (question, expected, answer) in _QUIZ.items()
    ]


def unwritten_case(inputs: Mapping[str, str], expected: str = "expected") -> Json:
    """Return a case for the user to fill in. `inputs` has each input's annotation, which may be empty."""
    values = {
        name: _VALUES.get(annotation.partition("[")[0].lower(), f"Your {name} goes here")
        for name, annotation in inputs.items()
    }
    return {"name": "your-first-case", "values": values | {expected: UNWRITTEN}}
