import json

import pytest

from evaltrail.engine import Workspace
from support.files import import_file, refusal, write_file

CLEAN = [{"q": "Why, then?", "a": "so"}, {"q": "How?", "a": "thus"}]
BODY = 'q,a\n"Why, then?",so\nHow?,thus\n'
PLAIN = "Where is the order?,In the post\n"

SAVED_WAYS = {
    "mark": ("a.csv", "\ufeff" + BODY),
    "crlf": ("a.csv", BODY.replace("\n", "\r\n")),
    "doubled cr": ("a.csv", BODY.replace("\n", "\r\r\n")),
    "semicolons": ("a.csv", "q;a\nWhy, then?;so\nHow?;thus"),
    "tabs": ("a.txt", "q\ta\nWhy, then?\tso\nHow?\tthus"),
    "bars": ("a.tsv", "q|a\nWhy, then?|so\nHow?|thus"),
    "commas in txt": ("a.txt", BODY),
    "declared": ("a.csv", "sep=:\r\nq:a\r\nWhy, then?:so\r\nHow?:thus"),
    "spaced": ("a.csv", 'a, q\nso, "Why, then?"\nthus, How?'),
    "padded header": ("a.csv", BODY.replace("q,a", "q,a,")),
    "unicode text": ("a.txt", 'q\ta\r\n"Why, then?"\tso\r\nHow?\tthus\r\n'.encode("utf-16")),
    "list": ("a.json", json.dumps(CLEAN, indent=1)),
    "list as jsonl": ("a.jsonl", json.dumps(CLEAN)),
    "lines as json": ("a.json", "\n\n".join(map(json.dumps, CLEAN)).encode("utf-16")),
}


@pytest.mark.parametrize("way", SAVED_WAYS)
def test_however_a_file_is_saved_it_gives_the_clean_cases(tmp_path, way):
    name, content = SAVED_WAYS[way]
    rows, _, warnings = import_file(write_file(tmp_path / name, content))
    assert (rows, warnings) == (CLEAN, "")


@pytest.mark.parametrize(
    ("above", "skipped"),
    [
        ("My questions\n", "1 line"),
        ("My questions,\n,\n", "1 line"),
        ("Questions; all of them\nBy the support team\n\n", "2 lines"),
        ("# made on Monday, by hand, twice\n", "1 line"),
    ],
)
def test_what_stands_above_the_header_is_skipped_with_a_warning(tmp_path, above, skipped):
    rows, _, warnings = import_file(write_file(tmp_path / "a.csv", above + BODY))
    assert rows == CLEAN
    assert f"skipped {skipped} above it" in warnings


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,input,expected\na,sun,hot\n,\nb,ice,cold", ["a sun hot", "b ice cold"]),
        ('id,meta\n1,{"ok":true}', ['1 {"ok":true}']),
        ("question\nWhy; or how?\nWho|what\nWhen?", ["Why; or how?", "Who|what", "When?"]),
        ("code\na;b\nc;d", ["a;b", "c;d"]),
        ("All my questions\n\nquestion\nWhy?", ["Why?"]),
        ("q,\nx,note\ny,more", ["x note", "y more"]),
        ('a;"b,c"\n1;"2,3"', ["1 2,3"]),
        ("Report, Q3\n\na;b;c\n1;2,5;3", ["1 2,5 3"]),
        ("Report,,\nExported:,Monday,\n,,\na,b,c\n1,2,3", ["1 2 3"]),
        ("q,a,,\nx,y,,\n,,,\nfoo,bar,baz,qux\nz,w,v,u", ["x y", "foo bar baz qux", "z w v u"]),
        ('q\ta\n"Hi" he said\tx\n"open\ty', ['"Hi" he said x', '"open y']),
    ],
)
def test_no_row_is_taken_for_something_else(tmp_path, content, expected):
    rows = import_file(write_file(tmp_path / "a.csv", content)).rows
    assert [" ".join(filter(None, row.values())) for row in rows] == expected


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1252", "It’s a café"), ("cp932", "空は何色ですか"), ("gb18030", "天空是什么颜色")],
)
def test_an_older_encoding_is_read_and_the_guess_is_shown(tmp_path, encoding, text):
    rows, _, warnings = import_file(write_file(tmp_path / "a.csv", f"q,a\n{text},x\n".encode(encoding)))
    assert rows == [{"q": text, "a": "x"}]
    assert f"read as {encoding}" in warnings and text in warnings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp932"])
def test_a_sample_never_ends_inside_a_character(tmp_path, encoding):
    for padding in ("", "x", "xx"):
        text = padding + "空は何色ですか、 " * 3000 + "青"
        assert import_file(write_file(tmp_path / "a.csv", f"q\n{text}".encode(encoding))).rows == [{"q": text}]


def test_a_point_that_may_separate_thousands_draws_a_warning_beside_semicolons(tmp_path):
    rows, _, warnings = import_file(write_file(tmp_path / "a.csv", "q;a\nx;12\ny;9.500\nz;1.250"))
    assert len(rows) == 3 and "line 3 has 9.500" in warnings and "1.250" not in warnings
    assert not import_file(write_file(tmp_path / "b.csv", "q,a\nx,12\ny,9.500")).warnings


def test_rows_of_units_and_totals_are_kept_with_a_warning(tmp_path):
    rows, _, warnings = import_file(write_file(tmp_path / "a.csv", "q,mass\n,(kg)\nx,2\nTotal,2"))
    assert len(rows) == 3
    assert "line 2 looks like a row of units" in warnings and "line 4 looks like a row of totals" in warnings


@pytest.mark.parametrize(
    ("foot", "doubted"), [("2,Sum:", True), ("Totals,2\nSource: us,", True), ("What comes last?,Total", False)]
)
def test_a_row_of_totals_may_have_its_label_anywhere_and_notes_below(tmp_path, foot, doubted):
    warnings = import_file(write_file(tmp_path / "a.csv", f"a,b\n1,1\n1,1\n{foot}")).warnings
    assert ("line 4 looks like a row of totals" in warnings) == doubted


def test_delimiters_inside_quotes_do_not_count_as_cells(tmp_path):
    marks = "," * 20_000
    cell = f"{marks}\n{marks}"
    assert import_file(write_file(tmp_path / "a.csv", f'q,a\n"{cell}",x\n')).rows == [{"q": cell, "a": "x"}]
    assert "line 3: It has more than 16,384 cells" in refusal(write_file(tmp_path / "a.csv", f'q,a\nx,y\n"x"{marks}\n'))


@pytest.mark.parametrize("first", ["Where is Paris?,France", "1,apple", "pear,2025-01-01"])
def test_a_first_row_of_values_is_not_taken_for_names_silently(tmp_path, first):
    file = write_file(tmp_path / "a.csv", f"{first}\nx,y\n")
    assert "took line 1 for the header, though" in import_file(file).warnings
    assert import_file(file, header=1).warnings == ""


def test_fields_that_differ_only_in_letter_case_are_pointed_out(tmp_path):
    assert (
        "'q' and 'Q' were read as two" in import_file(write_file(tmp_path / "a.jsonl", '{"q": 1}\n{"Q": 2}')).warnings
    )


def test_the_first_accent_may_come_late(tmp_path):
    content = f"q,a\n{'plain ' * 50_000},x\ncafé,y\n".encode("cp1252")
    assert import_file(write_file(tmp_path / "a.csv", content)).rows[1]["q"] == "café"


def test_a_cell_of_ten_megabytes_is_read(tmp_path):
    cell = ("a; b" * 250 + "\n") * 10_000 + "c"
    assert import_file(write_file(tmp_path / "a.csv", f'q,a\n"{cell}",x\n')).rows == [{"q": cell, "a": "x"}]


@pytest.mark.parametrize(
    ("name", "content", "said", "layout", "expected"),
    [
        ("a.csv", "a,b;c\n1,2;3", "commas or by semicolons", {"delimiter": ";"}, {"a,b": "1,2", "c": "3"}),
        ("a.csv", "Sales\n2024,2025\n1,2", "line 1 or line 2", {"header": 2}, {"2024": "1", "2025": "2"}),
        ("a.csv", "A,,B,\na,b,c,d\n1,2,3,4", "line 1 or line 2", {"header": 2}, dict(zip("abcd", "1234", strict=True))),
        ("a.csv", '"Odd title\nq\nx', "line 1", {"header": 2}, {"q": "x"}),
        ("a.csv", "q\nWhy, then?", "line 2: It has 2 cells", {"delimiter": "tab"}, {"q": "Why, then?"}),
        ("a.csv", "q\nx".encode("utf-16-le"), "`encoding`", {"encoding": "utf-16-le"}, {"q": "x"}),
        ("a.json", '{"a": [{"q": 1}], "b": {"c.d": [{"q": 2}]}}', "a and b.c.d", {"rows": "b.c.d"}, {"q": 2}),
    ],
)
def test_what_is_ambiguous_is_refused_until_an_option_settles_it(tmp_path, name, content, said, layout, expected):
    file = write_file(tmp_path / name, content)
    assert said in refusal(file)
    assert import_file(file, **layout).rows == [expected]


BROKEN = [
    ("a.csv", 'id,meta\n1,{"a":1,"b":2}', {}, "a.csv, line 2: A closing quote"),
    ("a.csv", 'id,meta\n1,{"a":1, "b":2}', {}, "line 2: It has 3 cells"),
    ("a.json", "```json\n[]\n```", {}, "Markdown code fence"),
    ("a.csv", "a,b\n1,2,3\n4,5,6\n7,8,9", {}, "line 3: It has 3 cells"),
    ("a.csv", ("q,a\né,x\n" + PLAIN * 900).encode() + b"caf\xe9,y", {}, "line 903: It is not UTF-8"),
    ("a.csv", "," * 20_000, {}, "more than 16,384 cells"),
    ("a.json", '[{"\\u0000": 1}]', {}, "a.json: The column's name"),
    ("a.csv", BODY, {"header": 9}, "no names on line 9"),
    ("a.csv", BODY, {"encoding": "zip"}, "no encoding named 'zip'"),
    ("a.csv", BODY, {"delimiter": "::"}, "can't separate cells"),
    ("a.csv", BODY, {"sheet": "1"}, "`sheet` does not apply"),
    ("a.jsonl", "{}", {"header": 1}, "`header` does not apply"),
    ("a.jsonl", '{"a": 1}\n' * 899 + '{"a"\n{"a": 2}', {}, "line 900: It is not valid JSON"),
    ("a.jsonl", '{"id": 1}\n{"id": 2}\n{"id": 1}', {"key": "id"}, 'line 3: The key "1" is on line 1'),
    ("a.json", '{"a": 1}\n{"a": 2}', {"rows": "a"}, "which is JSON Lines"),
    ("a.json", '[\n{"a": 1},\n{"a" 2}]', {}, "line 3: It is not valid JSON"),
    ("a.json", '[{"a": 1}, 7]', {}, "item 2: 7 is not an object"),
    ("a.json", '{"cases": []}', {}, "no list of objects"),
    ("a.json", '{"queries": [{"q": 1}]}', {"rows": "querys"}, "Did you mean 'queries'?"),
    ("a.json", '{"a": {"b": [{"q": 1}]}}', {"rows": "a"}, "Choose from: a.b"),
    ("a.json", "[" * 100_000, {}, "nested"),
]


@pytest.mark.parametrize(("name", "content", "layout", "said"), BROKEN, ids=[each[-1] for each in BROKEN])
def test_a_refusal_names_the_cause_and_imports_nothing(tmp_path, name, content, layout, said):
    assert said in refusal(write_file(tmp_path / name, content), **layout)


def test_the_only_list_in_a_document_is_read_with_a_warning(tmp_path):
    rows, _, warnings = import_file(
        write_file(tmp_path / "a.json", json.dumps({"version": 1, "data": {"cases": CLEAN}}))
    )
    assert rows == CLEAN
    assert "'data.cases'" in warnings


def test_a_single_line_under_a_json_name_is_a_row(tmp_path):
    assert import_file(write_file(tmp_path / "a.json", '{"q": "x", "tags": ["a"]}\n')).rows == [
        {"q": "x", "tags": ["a"]}
    ]


def test_declared_columns_take_cells_as_typed(tmp_path):
    write_file(
        tmp_path / "a.csv", 'Question ;contexts;a;b;c;d\nWhy?;["Oslo is cold.", "Rome, too."];00420;NA;null;1e3\n'
    )
    suite = """
name: s
columns: {question: string, contexts: "list[string]", zip: string, answer: string}
cases: [{name: typed, values: {zip: 00420, answer: no}}]
sources: [{name: a, path: a.csv}]
"""
    with Workspace(tmp_path, search=False) as workspace:
        workspace.suites.apply(write_file(tmp_path / "s.yaml", suite))
        typed, row = (case.values for case in workspace.cases.list("s"))
    assert typed == {"zip": "00420", "answer": "no"}
    undeclared = {"a": "00420", "b": "NA", "c": "null", "d": "1e3"}
    assert row == {"question": "Why?", "contexts": ["Oslo is cold.", "Rome, too."]} | undeclared


def test_csv_spectrum_gives_its_published_cases(public_data, tmp_path):
    files = list((public_data / "csv-spectrum" / "csvs").glob("*.csv"))
    assert len(files) >= 10
    for file in files:
        expected = json.loads((file.parent.parent / "json" / f"{file.stem}.json").read_bytes())
        found = import_file(file, tmp_path)
        assert [{name: row.get(name) or "" for name in found.types} for row in found.rows] == expected, file


def test_truthfulqa_has_817_cases_and_starts_with_type(public_data, tmp_path):
    rows, types, warnings = import_file(public_data / "truthfulqa" / "TruthfulQA.csv", tmp_path)
    assert (len(rows), next(iter(types)), warnings) == (817, "Type", "")


def test_a_quote_in_the_header_does_not_hand_the_table_to_a_mark_inside_its_cells(tmp_path):
    rows, _, warnings = import_file(write_file(tmp_path / "a.csv", 'q,"5"""\na,x;y\nb,p;q\n'))
    assert (rows, warnings) == ([{"q": "a", '5"': "x;y"}, {"q": "b", '5"': "p;q"}], "")
