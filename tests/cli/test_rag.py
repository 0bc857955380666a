"""`evaltrail rag`, against a judge on loopback."""

import json

import openpyxl
import pytest

from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
from support.cli import cli, ok
from support.model_server import ModelServer
from support.rag import HEADER, approving_judge, write_table

ROWS = [["Capital of France?", "Paris", "Paris is the capital.", "Paris"], ["Six times seven?", 42, None, 42]]


@pytest.fixture
def judge():
    with ModelServer(approving_judge) as server:
        yield server


def rag(folder, judge, file="faq.xlsx", *more):
    return cli(folder, "rag", file, "--model", "small", "--base-url", judge.url, *more)


def refused(folder, judge, *args):
    before = set(folder.iterdir())
    result = rag(folder, judge, *args)
    assert (result.code, judge.requests, set(folder.iterdir())) == (2, [], before)
    return result.err


def sheets(file):
    return [list(sheet.values) for sheet in openpyxl.load_workbook(file)]


def test_the_report_has_the_means_and_a_row_for_each_question(tmp_path, judge):
    write_table(tmp_path / "faq.xlsx", HEADER, *ROWS)
    result = rag(tmp_path, judge, "faq.xlsx", "--json")
    assert (result.code, result.json["suite"], result.json["status"]) == (0, "faq", "completed")
    assert result.json["report"] == str(tmp_path / "faq-run-1.xlsx")
    summary, (header, *rows) = sheets(result.json["report"])
    assert ("Data file", "faq.xlsx") in [row[:2] for row in summary]
    assert [(row[2], row[5]) for row in summary if row[1] == "rag.context_recall"] == [(0.5, 2)]
    assert [row[header.index("rag.overall")] for row in rows] == [1, 0.5]
    assert "rag.credibility" not in [*header, *(row[1] for row in summary)]
    assert [run["run"] for run in ok(tmp_path, "run", "list", "--json").json] == [1]


@pytest.mark.parametrize("file", ["faq.xlsx", "faq.csv"])
def test_a_table_is_read_as_users_save_it(tmp_path, judge, file):
    header = ["Team", " Model Answer", "QUESTION", "Recall-Docs", "standard answer"]
    write_table(tmp_path / file, ["Export of May"], [], header, ["sales", 42, "How many?", 42, None])
    result = rag(tmp_path, judge, file, "--json")
    assert result.json["targets"][0]["metrics"]["rag.credibility"]["mean"] == 1
    [case] = ok(tmp_path, "case", "list", "faq", "--json").json
    values = {name: value for name, value in case["values"].items() if value}
    assert values == {"question": "How many?", "recall_docs": "42", "model_answer": "42", "Team": "sales"}


@pytest.mark.parametrize(
    "header",
    [
        ["user_input", "reference", "retrieved_contexts", "response"],
        ["question", "ground_truth", "contexts", "answer"],
        ["input", "expected_output", "retrieval_context", "actual_output"],
        ["question", "ground_truths", "contexts", "answer"],
        ["query", "reference_answer", "contexts", "response"],
        ["inputs.question", "reference.answer", "outputs.documents", "outputs.answer"],
        ["question", "Expected Answer", "recall_docs", "model_answer"],
    ],
)
def test_a_table_may_have_the_header_of_another_tool(tmp_path, judge, header):
    write_table(tmp_path / "faq.csv", header, ROWS[0])
    assert rag(tmp_path, judge, "faq.csv").code == 0
    [case] = ok(tmp_path, "case", "list", "faq", "--json").json
    assert case["values"] == dict(zip(HEADER, ROWS[0], strict=True))


def test_a_cell_may_list_one_reference_or_several(tmp_path, judge):
    columns = {"question": ["A?", "B?"], "contexts": [["x"], ["y"]], "answer": ["a", "b"]}
    (tmp_path / "faq.json").write_text(json.dumps(columns | {"ground_truths": [["one"], ["two", "deux"]]}))
    assert "rag.context_recall" in rag(tmp_path, judge, "faq.json", "--json").json["targets"][0]["metrics"]
    prompts = "".join(request.body["messages"][-1]["content"] for request in judge.requests)
    assert all(f">\n{reference}\n</reference-" in prompts for reference in ("one", "two", "deux"))
    write_table(tmp_path / "mixed.csv", HEADER, ["A?", "['one']", "x", "a"], ["B?", "[]", "y", "b"])
    assert "with and without a reference" in rag(tmp_path, judge, "mixed.csv").err


def test_an_empty_reference_column_gives_way_to_a_filled_one(tmp_path, judge):
    write_table(tmp_path / "faq.csv", [*HEADER, "ground_truth"], ["A?", "", "x", "a", "one"])
    result = rag(tmp_path, judge, "faq.csv", "--json")
    assert ("rag.context_recall" in result.json["targets"][0]["metrics"], result.json["warnings"]) == (True, [])


def test_a_column_that_may_hold_references_and_is_not_used_draws_a_warning(tmp_path, judge):
    header = ["question", "contexts", "answer", "gold", "reference_contexts"]
    write_table(tmp_path / "faq.csv", header, ["A?", "x", "a", "one", "x"])
    result = rag(tmp_path, judge, "faq.csv", "--json")
    assert "and not from 'gold'." in result.err
    assert ["'gold'" in warning for warning in result.json["warnings"]] == [True]


def test_the_only_sheet_with_the_columns_is_read(tmp_path, judge):
    write_table(file := tmp_path / "faq.xlsx", HEADER, *ROWS)
    book = openpyxl.load_workbook(file)
    book.create_sheet("Notes", 0).append(["Written in May"])
    book.copy_worksheet(book.worksheets[1]).title = "Old"
    book.save(file)
    assert "Several sheets" in refused(tmp_path, judge)
    del book["Old"]
    book.save(file)
    assert rag(tmp_path, judge, "faq.xlsx", "--json").json["trials"] == 2


@pytest.mark.parametrize(
    ("cell", "documents"),
    [
        ('["one", "two"]', ("one", "two")),
        (str(["it's", "a\nb"]), ("it's", "a\nb")),
        ('["a\nb"]', ("a\nb",)),
        ("['Sky is blue.'\n 'Grass is green.']", ("Sky is blue.", "Grass is green.")),
        ("[1] See the FAQ", ("[1] See the FAQ",)),
        (" [] ", ()),
    ],
)
def test_a_list_of_documents_is_json_or_as_python_prints_it(cell, documents):
    assert evaluator_kind("rag").from_options({"contexts": cell}).contexts == documents


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([HEADER[:3], ROWS[0][:3]], "faq.xlsx has no column 'model_answer'. Its header has 'question', "),
        ([[*HEADER, "Question"], [*ROWS[0], "Why?"]], "could each be the column 'question'"),
        ([HEADER, ROWS[0], [], [" ", "a", "b", "c"]], "faq.xlsx, row 4: 'question' is empty."),
        ([HEADER, ["q", "a", "b", None]], "row 2: 'model_answer' is empty."),
        ([HEADER, *ROWS, ["q", " ", "b", "c"]], "With one: row 2 and row 3. Without: row 4."),
        *(
            ([HEADER, ["q", "a", broken, "c"]], "row 2: In 'recall_docs', ")
            for broken in ('["one", "tw', "['one' ... 'two']", "[“one”]", "[Document(page_content='one')]")
        ),
    ],
)
def test_a_fault_in_the_table_is_named_before_any_call(tmp_path, judge, rows, said):
    write_table(tmp_path / "faq.xlsx", *rows)
    assert said in refused(tmp_path, judge)


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (["-o", "nowhere/report.xlsx"], "There is no folder"),
        (["-o", "faq.xlsx"], "reads its cases from faq.xlsx"),
        (["-o", "report.doc"], "which format"),
        (["--api-key-env", "RAG_KEY_THAT_IS_NOT_SET"], "which is not set"),
    ],
)
def test_the_report_and_the_key_are_checked_before_any_call(tmp_path, judge, more, said):
    write_table(tmp_path / "faq.xlsx", HEADER, *ROWS)
    assert said in refused(tmp_path, judge, "faq.xlsx", *more)


def test_a_template_reads_back_once_it_is_filled_in(tmp_path, judge):
    ok(tmp_path, "rag", "--template", "faq.xlsx")
    assert "faq.xlsx has no questions" in refused(tmp_path, judge)
    book = openpyxl.load_workbook(tmp_path / "faq.xlsx")
    book.active.append(ROWS[0])
    book.save(tmp_path / "faq.xlsx")
    assert cli(tmp_path, "rag", "--template", "faq.xlsx").code == 2
    assert rag(tmp_path, judge, "faq.xlsx", "--json").json["trials"] == 1


def test_a_changed_file_runs_again_in_its_suite_and_under_its_gate(tmp_path, judge):
    write_table(tmp_path / "faq.xlsx", [*HEADER, "id"], [*ROWS[0], 1])
    assert rag(tmp_path, judge).code == 0
    ok(tmp_path, "suite", "gate", "faq", "--metric", "rag.overall>=0.9")
    write_table(tmp_path / "faq.xlsx", ["Question", *HEADER[2:], "id"], ["Why?", None, "Because", "A1"])
    again = rag(tmp_path, judge, "faq.xlsx", "--json")
    assert (again.code, again.json["suite"], again.json["run"], again.json["trials"]) == (1, "faq", 2, 1)
    assert again.json["targets"][0]["metrics"]["rag.credibility"]["mean"] == 0.5


def test_another_suite_or_report_of_that_name_is_left_alone(tmp_path, judge):
    write_table(tmp_path / "faq.xlsx", HEADER, ROWS[0])
    ok(tmp_path, "suite", "create", "faq")
    (tmp_path / "faq-2-run-1.xlsx").write_text("mine")
    assert "did not make it" in refused(tmp_path, judge, "faq.xlsx", "--name", "faq")
    assert [rag(tmp_path, judge, "faq.xlsx", "--json").json["suite"] for _ in range(2)] == ["faq-2", "faq-2"]
    assert ok(tmp_path, "case", "list", "faq", "--json").json == []
    assert (tmp_path / "faq-2-run-1.xlsx").read_text() == "mine"


def test_a_reply_that_cannot_be_read_is_an_error_in_the_report(tmp_path):
    write_table(tmp_path / "faq.xlsx", HEADER, *ROWS)
    with ModelServer(lambda request: "Hmm." if "seven" in request.prompt else approving_judge(request)) as judge:
        result = rag(tmp_path, judge, "faq.xlsx", "-o", "out.xlsx", "--json")
    overall = result.json["targets"][0]["metrics"]["rag.overall"]
    assert (result.code, overall["mean"], overall["scored"], overall["errors"]) == (1, 1, 1, 1)
    header, _, erred = sheets(tmp_path / "out.xlsx")[1]
    assert (erred[header.index("outcome")], erred[header.index("rag.overall")]) == ("error", None)


def test_any_suite_refuses_mixed_references_among_the_cases_that_it_judges(tmp_path, judge):
    cases = [{"name": name, "values": {"question": "q", "gold": gold}} for name, gold in (("a", "x"), ("b", None))]
    evaluator = {
        "name": "check",
        "kind": "rag",
        "options": {"connection": "local", "model": "small", "contexts": "x"},
        "inputs": {"reference": "case.gold"},
    }
    suite = {
        "name": "own",
        "cases": cases,
        "connections": [{"name": "local", "base_url": judge.url}],
        "targets": [{"name": "old", "kind": "recorded", "inputs": {"output": "case.question"}}],
    }
    (tmp_path / "own.json").write_text(json.dumps(suite | {"evaluators": [evaluator]}))
    result = cli(tmp_path, "run", "start", "own.json")
    assert (result.code, judge.requests, (tmp_path / ".evaltrail").exists()) == (2, [], False)
    assert 'With one: case "a". Without: case "b".' in result.err
    (tmp_path / "own.json").write_text(json.dumps(suite | {"evaluators": [evaluator | {"when": "case.gold"}]}))
    ok(tmp_path, "run", "start", "own.json")
    assert len(judge.requests) == 1
