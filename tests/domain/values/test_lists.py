"""A cell that holds a list means the same in every list column and list parameter."""

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.documents import read_documents
from evaltrail.domain.suite.conventions import ambiguous_texts
from evaltrail.domain.values.column_types import convert
from evaltrail.domain.values.lists import parse_list
from support.scoring import JSON, score, texts_of

RED_AND_BLUE = [
    '["red", "blue"]',
    '["red", "blue",]',
    " ['red', 'blue']\n",
    "[u'red', u'blue']",
    "['red' 'blue']",
    "['red'\r\n 'blue']",
    "('red', 'blue')",
    "{'red', 'blue'}",
    "frozenset({'red', 'blue'})",
    "dict_keys(['red', 'blue'])",
    "array(['red', 'blue'], dtype=object)",
    "array(['red', 'blue'],\n      dtype='<U4')",
    "[np.str_('red'), np.str_('blue')]",
]
BROKEN = [
    "['red', 'blue'",
    "['red', 'blue' 'green']",
    "['red''blue']",
    "['it's', 'red']",
    "['red', blue]",
    "['red'; 'blue']",
    "[‘red’, ‘blue’]",
    '[""red"", ""blue""]',
    r"[\"red\", \"blue\"]",
    r"['C:\dir', 'red']",
    "[b'red']",
    "('red', 'blue'",
    "{'red', 'blue', gr}",
    "['red', 'blue'] ['green']",
    "['red' 'blue' ... 'green']",
    "('red', ...)",
    "(“I can’t”, ’red’)",
    "(‘red’,)",
    "{‘red’}",
    str(np.arange(2000)),
    repr(np.arange(2000)),
    repr(np.array(["red"] * 2000)),
]


@pytest.mark.parametrize("cell", RED_AND_BLUE)
def test_every_column_and_parameter_reads_a_list_alike(cell):
    assert convert(cell, "list[string]") == read_documents(cell) == ["red", "blue"]
    assert score("keywords", "red and blue", keywords=cell, require="none").notes == {"reason": 'found ["red", "blue"]'}
    assert score("string_match", "blue", expected=cell).outcome == "passed"
    assert score("string_array_match", cell, expected=["red", "blue"]).outcome == "passed"
    assert score("string_array_match", ["red", "blue"], expected=cell).outcome == "passed"
    assert score("retrieval", ["red"], expected=cell).metrics["recall"] == 0.5
    assert score("tool_calls", [{"name": "blue"}], forbidden=cell).metrics == {"match": False}
    assert score("rouge", "blue", expected=cell).metrics["f_measure"] == 1


@pytest.mark.parametrize("cell", BROKEN)
def test_a_list_that_cannot_be_read_is_never_one_text(cell):
    with pytest.raises(Refused, match="shortened" if "..." in cell else "begins like a list"):
        convert(cell, "list[string]")
    assert score("keywords", "red", keywords=cell, require="none").outcome == "error"
    assert score("tool_calls", [], forbidden=cell).outcome == "error"
    for kind in ("string_match", "string_array_match", "retrieval", "rouge"):
        assert score(kind, "red", expected=cell).outcome == "error"


@pytest.mark.parametrize(
    "text",
    [
        "[1] See the FAQ",
        "[REDACTED]",
        "[...]",
        "[it's] so",
        '{"a": "b"}',
        "{}",
        "('a')",
        '("Acme", "we") agree',
        "set(",
    ],
)
def test_other_text_in_brackets_stays_one_text(text):
    assert parse_list(text) is None


@pytest.mark.parametrize("text", ["[0, 1]", "[a, b]", '[{"a": 1}]', '["a", 1]', "['a', 'b']", "['a' for _ in b]"])
def test_an_expected_text_that_resembles_a_list_matches_itself(text):
    assert score("string_match", text, expected=text).outcome == "passed"


@pytest.mark.parametrize(
    ("items", "type"),
    [([1, -20], "integer"), ([1.0, 2.5], "float"), ([1e-9, 1.0], "float"), ([True, False], "boolean"), ([], "string")],
)
def test_numbers_and_booleans_are_read_as_numpy_prints_them(items, type):
    array = np.array(items)
    for cell in (str(array), repr(array), str(list(array)), str(tuple(items))):
        assert convert(cell, f"list[{type}]") == items


def test_a_missing_item_is_null():
    assert convert("['a' nan None]", "list[string]") == ["a", None, None]


def test_an_ambiguous_date_is_noticed_in_a_printed_list():
    assert ambiguous_texts("['03/04/2025' '25/12/2025']", "list[date]") == ["03/04/2025"]


@seed(5)
@settings(max_examples=100, deadline=None)
@given(st.lists(JSON, max_size=4), st.lists(st.text(), max_size=4))
def test_what_python_and_numpy_print_is_read_back(items, texts):
    assert parse_list(repr(items)) == items
    array = np.array(texts, dtype=object)
    assert parse_list(str(array)) == parse_list(repr(array)) == texts


@seed(5)
@settings(max_examples=100, deadline=None)
@given(texts_of(*"[](){},:'\"\\1", "array(", "...", "'a'", r"'\x'"))
def test_any_text_is_a_list_or_text_or_refused(text):
    try:
        assert isinstance(parse_list(f"[{text}"), list | None)
    except ValueError as error:
        assert "list" in str(error)
