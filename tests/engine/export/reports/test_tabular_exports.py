import csv
import json
from zipfile import ZipFile

import openpyxl
import pytest
from python_calamine import CalamineWorkbook

from support.cli import ok
from support.projects import MATCH, run_suite, write_suite

LIST = ["yes|no", "maybe"]
OUTPUTS = {
    "city": {"city": "京都"},
    "formula": "=1+1",
    "array": "{=1+1}",
    "call": "@SUM(A1)",
    "sum": "-2+3",
    "negative": -3.5,
    "script": "<script>",
    "rich": "<r>a & b</r>",
    "bar": "a | b",
    "controls": "a\x1b[31m\0b",
    "lines": 'one\n"two"\u2028',
    "digits": 12345678901234567890,
    "long": "😀" * 20_000,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tabular")
    cases = [
        {"name": name, "values": {"output": json.dumps(output), "expected": "a | b", "choices": LIST}}
        for name, output in OUTPUTS.items()
    ]
    broken = {"name": "broken", "values": {"output": "{", "expected": "x"}}
    code = "import json\ndef answer(output): return json.loads(output)"
    workspace = write_suite(folder, code, cases=[*cases, broken], evaluators=[MATCH])
    run_suite(workspace)
    for ending in ("csv", "tsv", "jsonl", "xlsx"):
        workspace.runs.export(1, f"run.{ending}")
    return folder


def sheet(folder, name):
    return CalamineWorkbook.from_path(folder / "run.xlsx").get_sheet_by_name(name, load_merged_cells=False).to_python()


def shown(folder, ending):
    if ending == "xlsx":
        header, *rows = sheet(folder, "Trials")
    else:
        csv.field_size_limit(10**6)
        with (folder / f"run.{ending}").open(encoding="utf-8-sig", newline="") as stream:
            header, *rows = csv.reader(stream, delimiter="\t" if ending == "tsv" else ",")
    return {row[header.index("case")]: dict(zip(header, row, strict=True)) for row in rows}


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "xlsx"])
def test_a_list_that_is_exported_and_imported_has_the_same_items(folder, tmp_path, ending):
    ok(tmp_path, "suite", "create", "back")
    ok(tmp_path, "column", "add", "back", "choices", "--type", "list[string]")
    sheets = ["--sheet", "Trials"] if ending == "xlsx" else []
    ok(tmp_path, "case", "import", "back", folder / f"run.{ending}", "--key", "case", *sheets)
    assert ok(tmp_path, "case", "list", "back", "--json").json[0]["values"]["choices"] == LIST


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx"])
def test_a_cell_shows_an_output_as_it_reads(folder, ending):
    rows = shown(folder, ending)
    assert rows["city"]["output"] == '{"city": "京都"}'
    assert rows["controls"]["output"] == "a␛[31m␀b"
    assert rows["digits"]["output"] == "12345678901234567890"
    for name in ("script", "rich", "bar", "lines", "array"):
        assert rows[name]["output"] == OUTPUTS[name]


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx"])
def test_an_error_is_a_row_with_its_cause_and_no_score(folder, ending):
    row = shown(folder, ending)["broken"]
    assert (row["outcome"], row["same.match"], row["case.output"]) == ("error", "", "{")
    assert "JSONDecodeError" in row["error"]


def test_csv_has_no_formula_and_keeps_negative_numbers(folder):
    rows = shown(folder, "csv")
    outputs = [rows[name]["output"] for name in ("formula", "call", "sum", "negative")]
    assert outputs == ["'=1+1", "'@SUM(A1)", "'-2+3", "-3.5"]
    assert (folder / "run.csv").read_bytes().startswith(b"\xef\xbb\xbfrun,case,")


def test_a_workbook_has_no_formula_and_keeps_numbers_and_booleans(folder):
    rows = shown(folder, "xlsx")
    assert (rows["formula"]["output"], rows["negative"]["output"]) == ("=1+1", -3.5)
    assert rows["bar"]["same.match"] is True
    assert b"<f" not in ZipFile(folder / "run.xlsx").read("xl/worksheets/sheet2.xml")


def test_a_text_too_long_for_a_cell_says_that_it_is_cut(folder):
    text = shown(folder, "xlsx")["long"]["output"]
    assert text.endswith("😀… [cut: 20,000 characters in all]")
    assert len(text.encode("utf-16-le")) // 2 in (32_766, 32_767)


def test_the_summary_sheet_has_the_gate_the_rates_and_each_metric_s_counts(folder):
    rows = sheet(folder, "Summary")
    facts = {row[0]: row[1] for row in rows}
    assert (facts["Status"], facts["Gate"], facts["Data file"]) == ("completed", "fails", "suite.json")
    assert facts["Started"] <= facts["Finished"]
    rates, metric = (row for row in rows if row[0] == "bot")
    assert rates[2:9] == pytest.approx([1 / 14, 0.0127, 0.3147, 14, 1, 12, 1], abs=1e-4)
    assert (metric[1], metric[2], metric[5:8]) == ("same.match", pytest.approx(1 / 13), [13, 1, 0])


def test_the_trials_sheet_is_laid_out_for_reading(folder):
    trials = openpyxl.load_workbook(folder / "run.xlsx")["Trials"]
    assert trials.freeze_panes == "B2"
    assert trials.auto_filter.ref == trials.dimensions
    assert len({cell.fill.fgColor.rgb for cell in trials["D"][1:]}) == 3
    assert trials["E2"].alignment.wrap_text
    assert trials.row_dimensions[list(OUTPUTS).index("long") + 2].height == 120


def test_json_lines_hold_every_output_exactly_and_no_control_character(folder):
    lines = (folder / "run.jsonl").read_text("utf-8").splitlines()
    assert {row["case"]: row["output"] for row in map(json.loads, lines)} == OUTPUTS | {"broken": None}
    assert all(line.isprintable() for line in lines)
