import pytest

from evaltrail.domain.stats.intervals import wilson
from evaltrail.engine import Refused, TrialFilter, Workspace
from support.cli import cli, ok
from support.projects import MATCH, run_suite, write_suite
from support.sliced_project import run_version, sliced_cases, write_sliced_runs

HOSTILE = "@octocat <img src=x> | `x` [/] \x1b[31m"
BOT = """
    calls = {}

    def answer(question):
        calls[question] = calls.get(question, 0) + 1
        if question == "raises":
            raise ValueError("no")
        return "wrong" if question == "flaky" and calls[question] == 2 else "right"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with write_sliced_runs(tmp_path_factory.mktemp("slices")) as workspace:
        return workspace.root


def test_each_value_has_its_pass_rate_and_interval_and_the_weakest_is_first(folder):
    [target] = ok(folder, "run", "show", 2, "--by", "category", "--json").json["targets"]
    assert [(each["value"], each["cases"], each["pass_rate"]) for each in target["slices"]] == [
        ("billing", 12, 0.25),
        ("account", 12, 1),
        ("returns", 12, 1),
        ("shipping", 12, 1),
        (None, 2, 1),
    ]
    assert (target["slices"][0]["low"], target["slices"][0]["high"]) == wilson(3, 12)
    printed = ok(folder, "run", "show", 2, "--by", "category", "--by", "tags").out
    assert "billing 25.0% 8.9% to 53.2% 12 3 9" in " ".join(printed.split())
    assert printed.count("counts in the slice of each") == 1
    assert "evaltrail run results 2 --where category=billing" in printed


def test_a_slice_has_the_trials_that_where_gives(folder):
    with Workspace(folder) as workspace:
        slices = workspace.slices.of_run(2, ["category", "tags", "meta.language"])["bot"]
        assert len(slices) == 10
        for each in slices:
            outcomes = [trial.outcome for trial in workspace.trials.list(2, TrialFilter(where=(each.where,)))]
            assert (len(outcomes), outcomes.count("passed")) == (each.cases, each.passed)


@pytest.mark.parametrize("command", [("show", 2), ("compare", 1, 2)])
@pytest.mark.parametrize(
    ("by", "said"), [("categry", "Did you mean 'category'?"), ("meta.lang", "No case has a value")]
)
def test_a_misspelled_column_or_path_is_refused(folder, command, by, said):
    result = cli(folder, "run", *command, "--by", by)
    assert (result.code, result.out) == (2, "")
    assert said in result.err


def test_a_column_with_too_many_values_is_refused(tmp_path):
    case = {"name": "one", "values": {"tags": [f"tag {n}" for n in range(1001)], "old": "a", "expected": "a"}}
    with run_version(tmp_path, "old", [case]) as workspace, pytest.raises(Refused, match="more than 1,000 values"):
        workspace.slices.of_run(1, "tags")


def test_a_path_finds_the_same_values_however_a_case_stores_them(tmp_path):
    metas = [
        {"a": {"b": "x"}},
        '{"a": {"b": "x"}}',
        {"a": '{"b": "x"}'},
        {"a": {"b": ["x", False]}},
        {"a": {"b": None}},
    ]
    metas += [{"a": {"$object": "t", "key": 1, "properties": {"b": "x"}}}, {"a": {"b": {"$date": "2026-01-05"}}}, {}]
    cases = [{"meta": meta, "old": "a", "expected": "a"} for meta in metas]
    with run_version(tmp_path, "old", cases) as workspace:
        slices = workspace.slices.of_run(1, "meta.a.b")["bot"]
        assert {each.value: each.cases for each in slices} == {"x": 5, False: 1, "2026-01-05": 1, None: 2}
        assert all(workspace.trials.count(1, TrialFilter(where=(each.where,))) == each.cases for each in slices)


def test_iterations_errors_and_unscored_cases_count_as_in_the_totals(tmp_path):
    cases = [{"question": each, "expected": "right", "topic": "a"} for each in ("passes", "raises", "flaky")]
    cases += [{"question": "skipped", "topic": "a"}, {"question": "skipped too", "topic": "b"}]
    with write_suite(tmp_path, BOT, cases=cases, evaluators=[MATCH | {"when": "case.expected"}]) as workspace:
        [total] = run_suite(workspace, iterations=2, concurrency=1).targets
        first, last = workspace.slices.of_run(1, "topic")["bot"]
    assert (first.cases, first.passed, first.failed, first.errors, first.unscored) == (4, 1, 1, 1, 1)
    assert (first.pass_rate, first.low, first.high) == (total.pass_rate, total.low, total.high)
    assert (last.value, last.unscored, last.pass_rate, last.low) == ("b", 1, None, None)


def test_values_are_those_that_the_run_saw_until_they_are_redacted(tmp_path):
    def counts():
        return {each.value: each.cases for each in workspace.slices.of_run(1, "category")["bot"]}

    with run_version(tmp_path, "old", sliced_cases()[:4]) as workspace:
        workspace.cases.edit("s", "billing 0", {"category": "shipping"})
        workspace.cases.remove("s", "account 2")
        assert counts() == {"billing": 1, "shipping": 1, "account": 1, "returns": 1}
        workspace.cases.redact("s", "billing 0")
        assert counts() == {None: 1, "shipping": 1, "account": 1, "returns": 1}


def test_reports_show_the_columns_with_few_values_and_keep_their_text_as_text(tmp_path):
    cases = sliced_cases()
    for case in cases[:48:4]:
        case["values"]["category"] = HOSTILE
    with write_sliced_runs(tmp_path, cases) as workspace:
        for name in ("run.md", "run.html"):
            workspace.runs.export(2, name)
        workspace.runs.export_comparison(1, 2, "languages.md", by="meta.language")
    markdown, page = (tmp_path / "run.md").read_text(), (tmp_path / "run.html").read_text()
    assert "| `` @octocat <img src=x> \\| `x` [/] \\x1b[31m `` | 25.0% | 8.9% to 53.2% | 12 | 3 | 9 |" in markdown
    assert (
        "- 🔴 **Of the 8 slices by `tags` and `category`, 1 got worse beyond chance.**\n  - `` category=@oct"
        in markdown
    )
    assert "Of the 8 slices by tags and category, 1 got worse" in page
    assert "category=@octocat &lt;img src=x&gt;" in page
    assert "By tags" in page
    assert not [unwanted for unwanted in ("<img", "\x1b", "By question", "By new") if unwanted in page]
    assert "| `de` | inconclusive | +8.3 |" in (tmp_path / "languages.md").read_text()
