"""What reads a run whose cases have checks: histograms, exports, agreement, warnings and erasure."""

import csv
import json

import pytest

from evaltrail.engine import Refused, TrialFilter
from support.projects import MATCH, run_suite, write_suite

CLOSE = {"objectives": {"distance": {"at_most": 1}}}
SECRET = "the code is tangerine"
CASES = [
    ("a", "abc", [{"levenshtein": "abc", **CLOSE}, {"levenshtein": "abcxyz", **CLOSE}, {"keywords": ["abc"]}]),
    ("b", "abc", [{"levenshtein": "ab", **CLOSE}]),
    ("c", "abc", [{"keywords": [SECRET]}, {"starts_with": "a", "when": "case.output"}]),
]


def ran(folder, cases=CASES, **suite):
    listed = [{"name": name, "values": {"output": output}, "checks": checks} for name, output, checks in cases]
    workspace = write_suite(folder, **{"cases": listed} | suite)
    return workspace, run_suite(workspace)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    with ran(tmp_path_factory.mktemp("checks"))[0] as workspace:
        yield workspace


def test_a_histogram_counts_every_check_of_a_group(workspace):
    found = workspace.trials.histograms(1)["bot"]
    assert list(found) == ["levenshtein.distance", "levenshtein.similarity"]
    distances = found["levenshtein.distance"]
    assert (distances.low, distances.high, sum(distances.counts)) == (0, 3, 3)


def test_a_table_has_each_check_s_metrics_and_text(workspace):
    workspace.runs.export(1, "out.csv")
    with (workspace.folder / "out.csv").open(encoding="utf-8-sig") as file:
        first, second, _ = csv.DictReader(file)
    assert [row["levenshtein#2.distance"] for row in (first, second)] == ["3", ""]
    assert json.loads(first["checks"]) == CASES[0][2]


@pytest.mark.parametrize("ending", ["xml", "md", "html"])
def test_a_report_says_what_a_failed_check_asked_for(workspace, ending):
    workspace.runs.export(1, f"out.{ending}")
    text = (workspace.folder / f"out.{ending}").read_text("utf-8")
    assert all(words in text for words in ("check levenshtein#2", "abcxyz"))


def test_agreement_has_one_row_for_a_group_with_the_worst_of_a_case_s_checks(workspace):
    for name in "abc":
        workspace.reviews.label(1, workspace.trials.keys(1, TrialFilter(case=name))[0], "pass")
    rows = {each.name: each for each in workspace.reviews.agreement(1).evaluators}
    assert list(rows) == ["levenshtein", "keywords", "starts_with"]
    assert [(each.trial.case, each.note) for each in rows["levenshtein"].disagreements] == [
        ("a", "distance is 3, and should be <= 1")
    ]
    assert [rows[name].skipped for name in rows] == [1, 1, 2]


def test_a_run_warns_of_checks_that_check_nothing_or_the_wrong_text(tmp_path):
    checks = [
        {"keywords": "a", "when": "output.shown"},
        {"starts_with": "a", "inputs": {"actual": "output.answr"}},
    ]
    cases = [("a", json.dumps({"answer": "a"}), checks), ("b", "<think>hm</think>Yes", [{"regex_match": "Yes"}])]
    workspace, run = ran(tmp_path, cases)
    workspace.close()
    text = " ".join(run.warnings)
    assert "The check 'keywords' was skipped in every case that has it" in text
    assert "The check 'starts_with' reads output.answr, which no output of 'bot' has" in text
    assert "'regex_match'. To score only what follows" in text


@pytest.mark.parametrize("read", [True, False])
def test_a_column_that_a_check_reads_is_not_called_unread(tmp_path, read):
    checks = [{"kind": "keywords", "inputs": {"keywords": "case.expectd"}} if read else {"keywords": "a"}]
    cases = [{"output": "a", "expected": "a"}, {"values": {"output": "a", "expectd": "a"}, "checks": checks}]
    with write_suite(tmp_path, cases=cases, evaluators=[MATCH | {"when": "case.expected"}]) as workspace:
        assert any("nothing reads" in each for each in run_suite(workspace).warnings) != read


def test_rescoring_applies_an_edited_check_to_the_stored_output(tmp_path):
    with ran(tmp_path)[0] as workspace:
        workspace.cases.edit("s", "c", checks=[{"keywords": "bc"}])
        run = workspace.runs.rescore(1)
        assert [trial.outcome for trial in workspace.trials.list(run.run)] == ["failed", "passed", "passed"]


def log_has(workspace, text):
    return any(
        text.encode() in file.read_bytes() for file in (workspace.root / ".evaltrail").rglob("*") if file.is_file()
    )


def test_redacting_a_case_erases_its_checks(tmp_path):
    with ran(tmp_path)[0] as workspace:
        with pytest.raises(Refused, match="The message quotes the case"):
            workspace.cases.redact("s", "c", message=f"It had {SECRET}")
        workspace.cases.redact("s", "c")
        assert not log_has(workspace, SECRET)
        assert workspace.trials.get(1, workspace.trials.keys(1)[1]).case.checks == []


def test_an_erased_text_names_the_checks_that_had_it_and_leaves_them_readable(tmp_path):
    with ran(tmp_path)[0] as workspace:
        with pytest.raises(Refused, match="a kind, a number or a path"):
            workspace.history.redact_text("starts_with")
        assert workspace.history.redact_text(SECRET).settings == ["the checks of the case 'c' of s"]
        assert not log_has(workspace, SECRET)
        with pytest.raises(Refused, match="in place of a text that was erased"):
            workspace.runs.start("s")
