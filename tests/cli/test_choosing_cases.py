import shutil

import pytest

from evaltrail.engine import Refused, TrialFilter, Workspace, evaluate
from evaltrail.presentation.parse_input import may_lack_quotes, split_filter
from support.cli import cli, ok
from support.projects import MATCH, run_suite, write_suite

# The target `old` fails c1, c4 and c7, and `new` fails c2 and has no output for c3, which is an error.
CASES = [
    {
        "topic": ("billing", "late fee", "shipping")[n % 3],
        "level": n,
        "tags": ["even" if n % 2 == 0 else "odd", *(["hard"] if n > 9 else [])],
        "meta": {"user": {"plan": "pro" if n < 3 else "free"}, "note": f"zebra{n}"},
        "expected": "yes",
        "old": "no" if n in (1, 4, 7) else "yes",
        "new": {2: "no", 3: None}.get(n, "yes"),
    }
    for n in range(1, 13)
]
TARGETS = [{"name": name, "kind": "recorded", "inputs": {"output": f"case.{name}"}} for name in ("old", "new")]


def make(folder):
    with write_suite(folder, cases=CASES, targets=TARGETS, evaluators=[MATCH]) as workspace:
        run_suite(workspace)
    return folder


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return make(tmp_path_factory.mktemp("choosing"))


@pytest.fixture
def folder(template, tmp_path):
    return shutil.copytree(template, tmp_path / "project")


def numbers(names):
    return sorted({int(name[1:]) for name in names})


def ran(folder, *options):
    started = cli(folder, "run", "start", "s", *options, "--json")
    assert started.code in (0, 1), started.err
    return numbers(trial["case"] for trial in ok(folder, "run", "results", started.json["run"], "--json").json)


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["topic=late fee"], [1, 4, 7, 10]),
        (["topic!=billing", "level<=5"], [1, 2, 4, 5]),
        (["level>9"], [10, 11, 12]),
        (["tags=hard", "tags=even"], [10, 12]),
        (["tags!=odd", "level<5"], [2, 4]),
        (["meta.user.plan=pro"], [1, 2]),
        (["new="], [3]),
    ],
)
def test_where_chooses_the_same_cases_to_run_to_list_and_among_the_results(folder, conditions, expected):
    where = [word for condition in conditions for word in ("--where", condition)]
    assert numbers(case["name"] for case in ok(folder, "case", "list", "s", *where, "--json").json) == expected
    assert numbers(trial["case"] for trial in ok(folder, "run", "results", 1, *where, "--json").json) == expected
    assert ran(folder, *where) == expected


def test_the_results_are_filtered_by_the_values_that_the_run_saw(folder):
    ok(folder, "case", "edit", "s", "c1", "--value", "topic=billing")
    found = ok(folder, "run", "results", 1, "--where", "topic=late fee", "--outcome", "failed", "--json").json
    assert numbers(trial["case"] for trial in found) == [1, 4, 7]
    assert ok(folder, "run", "results", 1, "--where", "topic=billing", "--case", "c1", "--json").json == []
    assert "No case has topic=x" in ok(folder, "case", "list", "s", "--where", "topic=x").err


def test_a_search_of_trials_covers_the_values_of_their_cases(template):
    assert numbers(each["case"] for each in ok(template, "run", "results", "--search", "Zebra7", "--json").json) == [7]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--failed-in", "1"], [1, 2, 3, 4, 7]),
        (["--failed-in", "latest", "--target", "new"], [2, 3]),
        (["--failed-in", "latest:old", "--target", "new"], [1, 4, 7]),
        (["--failed-in", "1", "--where", "tags=even"], [2, 4]),
        (["--failed-in", "1", "--case", "c4", "--case", "c5"], [4]),
    ],
)
def test_failed_in_runs_the_cases_that_failed_or_erred(folder, options, expected):
    assert ran(folder, *options) == expected


def test_failed_in_follows_a_renamed_case_and_names_one_that_is_gone(folder):
    ok(folder, "case", "edit", "s", "c1", "--name", "c99")
    ok(folder, "case", "remove", "s", "c4")
    assert "no longer has 1 case that failed in run 1: c4" in cli(folder, "run", "start", "s", "--failed-in", 1).err
    assert ran(folder, "--failed-in", "1:old") == [7, 99]
    ok(folder, "redact", "s", "c2", "c3", "--yes")
    assert "run 1: c4 and 2 redacted cases." in cli(folder, "run", "start", "s", "--failed-in", 1, "--dry-run").err


@pytest.mark.parametrize("recorded", [False, True])
def test_failed_in_finds_a_row_without_a_key_after_its_expected_value_was_mended(tmp_path, recorded):
    rows = tmp_path / "rows.csv"
    rows.write_text("text,output,expected\na,a,a\nb,b,typo\nc,c,wrong\n")
    code = None if recorded else "def answer(text): return text"
    sources = [{"name": "rows", "path": "rows.csv"}]
    with write_suite(tmp_path, code, sources=sources, evaluators=[MATCH]) as workspace:
        run_suite(workspace)
        rows.write_text("text,output,expected,topic\na,a,a,x\nb,b,b,x\nanother,c,wrong,x\n")
        again = run_suite(workspace, failed_in="1")
        assert [(trial.output, trial.outcome) for trial in workspace.trials.list(again.run)] == [("b", "passed")]


def test_failed_in_finds_the_cases_of_a_run_from_another_clone(folder, tmp_path_factory):
    other = make(tmp_path_factory.mktemp("clone"))
    ok(other, "run", "export", 1, "-o", folder / "ci.evaltrail")
    ok(folder, "run", "import", folder / "ci.evaltrail")
    assert ran(folder, "--failed-in", "2:new") == [2, 3]
    assert ran(folder, "--sample", 4, "--seed", 5) == ran(other, "--sample", 4, "--seed", 5)


def test_a_sample_is_drawn_from_the_chosen_cases_and_repeats(folder):
    first = ran(folder, "--sample", 5)
    assert len(first) == 5
    assert first == ran(folder, "--sample", 5, "--seed", 0) != ran(folder, "--sample", 5, "--seed", 1)
    assert len(set(ran(folder, "--sample", 3, "--where", "topic=billing")) & {3, 6, 9, 12}) == 3
    assert "3 of 12 cases" in ok(folder, "run", "show").out
    assert [run["chosen"] for run in ok(folder, "run", "list", "--json").json][-2:] == [[5, 12], None]
    assert ok(folder, "run", "start", "s", "--sample", 2, "--dry-run", "--json").json["trials"] == 4


def test_a_choice_of_every_case_is_a_whole_run_that_later_cases_are_compared_with(folder):
    assert len(ran(folder, "--sample", 500)) == 12
    assert "against run 2" in ok(folder, "run", "compare", cli(folder, "run", "start", "s", "--json").json["run"]).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--where", "topic=Billing"], 'topic has the values "billing", "late fee" and "shipping"'),
        (["--where", "topic=billing", "--where", "topic=shipping"], "all the conditions at once"),
        (["--where", "topik=billing"], "Did you mean 'topic'"),
        (["--where", "meta.usr.plan!=pro"], "No case has a value at meta.usr.plan"),
        (["--where", "topic>3"], "can't be compared"),
        (["--where", "level"], "is not a condition"),
        (["--failed-in", "9"], "There is no run '9'"),
        (["--failed-in", "1", "--where", "level>9"], "No case meets all"),
        (["--failed-in", ""], "failed_in"),
        (["--sample", "0"], "sample"),
        (["--seed", "1"], "no sample"),
    ],
)
def test_a_choice_that_can_not_be_meant_is_refused_before_any_run(template, options, message):
    refused = cli(template, "run", "start", "s", *options)
    assert (refused.code, message in " ".join(refused.err.split())) == (2, True), refused.err
    assert len(ok(template, "run", "list", "--json").json) == 1


def test_evaluate_chooses_cases_and_a_rerun_of_failures_is_never_called_better(tmp_path):
    def run(target, **more):
        cases = [{"n": n, "odd": n % 2 == 1} for n in range(40)]
        return evaluate(
            "s", target=target, cases=cases, evaluators={"ok": lambda actual: actual}, folder=tmp_path, **more
        )

    first = run(lambda n: n >= 10)
    again = run(lambda n: True, failed_in=first, baseline=first)
    [verdict] = again.baseline.verdicts.values()
    assert (again.trials, verdict.improved, verdict.verdict, verdict.doubts) == (10, 10, "inconclusive", ("biased",))
    assert run(lambda n: True, where="odd=true", sample=7, seed=3).trials == 7
    with pytest.raises(Refused, match="No case failed in run 2"):
        run(lambda n: True, failed_in=2)


def test_python_filters_cases_and_trials_by_conditions(template):
    with Workspace(template, search=False) as workspace:
        only = {"where": ["tags=hard"], "text": "even"}
        [_, last] = workspace.cases.page("s", 0, 10, **only)
        assert (workspace.cases.count("s", **only), workspace.cases.index_of("s", last.id, **only)) == (2, 1)
        assert workspace.trials.count(1, TrialFilter(target="old", where=("level>=11",))) == 2


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ('refund topic="late fee" level >= 3', ("refund", ('topic="late fee"', "level >= 3"))),
        ("meta.user.plan!=pro", ("", ("meta.user.plan!=pro",))),
        ("Topic=a", ("", ("Topic=a",))),
        ("x=1  subtopic=a", ("x=1  subtopic=a", ())),
    ],
)
def test_a_typed_filter_has_conditions_only_on_the_suite_s_columns(typed, expected):
    assert split_filter(typed, ["topic", "level", "meta"]) == expected


def test_a_condition_with_words_after_it_may_lack_quotes():
    typed = "topic=late fee", "topic=late level>=3", 'topic="late fee" refund', "refund topic=late", "level >= 3"
    assert [text for text in typed if may_lack_quotes(text)] == ["topic=late fee"]
