"""Scores one output with an evaluator, without a project. Each column's id is the same as its name."""

from hypothesis import strategies as st

from evaltrail.domain.scoring.scorer import Scorer, check_evaluator
from evaltrail.domain.suite.model import Column, Evaluator
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.values.column_types import as_entered

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


def texts_of(*pieces):
    """Return a strategy for texts made of a grammar's tokens, which find edge cases faster than random characters."""
    return st.lists(st.sampled_from([*pieces, "\ud800", "\0", "é", " ", "\n"]), max_size=10).map("".join)


def evaluator(kind, **settings):
    return Evaluator("e", "check", kind, **settings)


def scope(output=None, trace=None, **values):
    columns = {name: Column(name, name, "json") for name in values}
    return Scope(columns, {name: as_entered(value, "json") for name, value in values.items()}, output, trace or {})


def scorer(kind, **settings):
    check_evaluator(made := evaluator(kind, **settings))
    return Scorer(made, "bot")


def score(kind, output, /, **parameters):
    """Score `output`, with every parameter mapped to a column that holds its value."""
    inputs = {"actual": "output"} | {name: f"case.@{name}" for name in parameters}
    return scorer(kind, inputs=inputs).evaluate(scope(output, **parameters))


def result(evaluation):
    return "unusable" if evaluation.unusable else evaluation.outcome


def talk(kind, options, reply="?", output="out", inputs=None, **values):
    """Return a judge's evaluation when its model always gives `reply`, and the requests that led to it."""
    ready = scorer(kind, options={"model": "m"} | options, inputs=inputs or {})
    conversation, requests = (
        ready.converse(scope(output, {"messages": [{"role": "user", "content": "q"}]}, **values)),
        [],
    )
    try:
        requests.append(next(conversation))
        while True:
            requests.append(conversation.send(reply))
    except StopIteration as end:
        return end.value, requests
