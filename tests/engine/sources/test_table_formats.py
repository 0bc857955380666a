import csv
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Column, Source
from evaltrail.domain.values.typed import decode
from evaltrail.engine.sources.formats.reading import MAX_LINE
from evaltrail.engine.sources.loading import LoadedSource
from evaltrail.engine.sources.table import MAX_FIELDS


def load(folder, name, content=None, key=None):
    if content is not None:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return LoadedSource(Source("id", "rows", {"path": name, "key": key}), folder)


def rows(*arguments, **options):
    with load(*arguments, **options) as loaded:
        return [row.fields for chunk in loaded.rows.chunks() for row in chunk]


def refusal(*arguments, **options):
    with pytest.raises(Refused) as caught:
        load(*arguments, **options)
    return str(caught.value)


def test_csv_cells_stay_the_text_that_they_are(tmp_path):
    with load(tmp_path, "a.csv", "a,b,c,d\n00420,NA,null,1e3\n") as loaded:
        assert loaded.missing_columns([]) == dict.fromkeys("abcd", "string")
    assert rows(tmp_path, "a.csv") == [{"a": "00420", "b": "NA", "c": "null", "d": "1e3"}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "\ufeffq,a\r\nx,y\r\n"),
        ("a.CSV", "q,a\rx,y"),
        ("a.csv", "\n,\nq , a\n\nx,y\n,\n \n"),
        ("a.csv", "q,a,,\nx,y,,\n"),
        ("a.jsonl", '\ufeff\n{"q": "x", "a": "y"}\r\n \r\n'),
        ("a.ndjson", '{"q": "x", "a": "y"}'),
    ],
)
def test_marks_line_endings_and_padding_make_no_difference(tmp_path, name, content):
    assert rows(tmp_path, name, content) == [{"q": "x", "a": "y"}]


def test_a_column_with_values_but_no_name_is_named_by_its_place(tmp_path):
    assert rows(tmp_path, "a.csv", ",q\n0,x\n") == [{"column 1": "0", "q": "x"}]


def test_a_cell_may_be_long(tmp_path):
    assert rows(tmp_path, "a.csv", "q\n" + "x" * 300_000) == [{"q": "x" * 300_000}]


@settings(max_examples=50)
@given(st.lists(st.tuples(st.text(), st.text().filter(str.strip))))
def test_what_is_written_as_csv_or_jsonl_is_read_back(tmp_path, pairs):
    expected = [{"a": a, "b": b} for a, b in pairs]
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("a", "b"), *pairs])
    assert rows(tmp_path, "a.csv") == expected
    assert rows(tmp_path, "a.jsonl", "\n".join(json.dumps(row, ensure_ascii=False) for row in expected)) == expected


def test_json_fields_keep_their_type_and_mixed_ones_are_json(tmp_path):
    first = {"n": 1, "f": 1, "b": True, "mixed": "x", "late": None, "tags": [], "on": {"$date": "2026-01-05"}}
    second = {"n": 2, "f": 0.5, "mixed": 1, "late": 3, "tags": ["a"], "map": {}}
    with load(tmp_path, "a.jsonl", f"{json.dumps(first)}\n{json.dumps(second)}") as loaded:
        assert loaded.missing_columns([Column("1", "B"), Column("2", "count", field="n")]) == {
            "f": "float",
            "mixed": "json",
            "late": "integer",
            "tags": "list[string]",
            "on": "date",
            "map": "json",
        }


def test_what_python_writes_beyond_strict_json_is_read(tmp_path):
    [row] = rows(tmp_path, "a.jsonl", json.dumps({"score": math.nan, "cut": "a\ud83d", "id": 2**70 + 1}))
    assert math.isnan(decode(row["score"]))
    assert (row["cut"], row["id"]) == ("a\ufffd", 2**70 + 1)


BAD = [
    ("a.jsonl", '{"a": 1}\n\n{"a": \n[1]\n', ["a.jsonl, line 3: It is not valid JSON", "line 4: [1] is not an object"]),
    ("a.jsonl", "x\n" * 50, ["line 5", "More follow, from line 6"]),
    ("a.jsonl", '{"a": ' + "[" * 150 + "]" * 150 + "}", ["line 1", "nested"]),
    ("a.jsonl", '{"a": ' + "[" * 100_000, ["line 1", "nested"]),
    ("a.jsonl", '{"a": ' + "9" * 5000 + "}", ["line 1", "digits"]),
    ("a.jsonl", '{"": 1}', ["line 1", "no name"]),
    ("a.jsonl", "\n".join(f'{{"f{n}": 1}}' for n in range(MAX_FIELDS + 9)), ["line 2001", "different fields"]),
    ("a.csv", 'a,b\n"two\nlines",2\n1,2,3\n1\n', ["line 4: It has 3 cells", "line 5: It has 1 cell,"]),
    ("a.csv", 'a,b\n1,2\n"open,2\n3,4\n', ["line 3", "never closed"]),
    ("a.csv", 'a,b\n"say "hi"",2\n', ["line 2", "closing quote"]),
    ("a.csv", "a,b,a\n1,2,3\n", ["line 1", '2 columns are named "a"']),
    ("a.doc", "a", ["a.doc", ".csv, .tsv"]),
    ("gone.csv", None, ["There is no file gone.csv"]),
    ("a\0.csv", None, ["can't be read"]),
]


@pytest.mark.parametrize(("name", "content", "said"), BAD, ids=[said[-1] for *_, said in BAD])
def test_a_broken_file_is_refused_with_cause_and_place(tmp_path, name, content, said):
    message = refusal(tmp_path, name, content)
    assert [part for part in said if part not in message] == []


def test_a_line_past_the_limit_is_refused(tmp_path):
    assert "line 2: It is longer than" in refusal(tmp_path, "a.csv", "a\n" + "x" * (MAX_LINE + 1))


def test_keys_must_be_there_and_differ_as_text(tmp_path):
    message = refusal(tmp_path, "a.jsonl", '{"id": 0}\n{"id": 7}\n{"id": "7"}\n{"id": " "}\n{"q": 1}', key="id")
    assert message.splitlines()[:2] == [
        'a.jsonl, line 3: The key "7" is on line 2 too.',
        "a.jsonl, line 4: The key 'id' is empty.",
    ]
    assert "line 5: The key 'id' is empty." in message


@pytest.mark.parametrize("count", [0, 1, 50])
def test_a_key_that_no_row_has_is_taken_for_a_slip(tmp_path, count):
    message = refusal(tmp_path, "a.csv", "ticket,q\n" + "1,x\n" * count, key="tiket")
    assert message == "a.csv: There is no field named 'tiket'. Did you mean 'ticket'?"
