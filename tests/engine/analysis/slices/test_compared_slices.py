import runpy
import shutil

import pytest

from evaltrail.domain.stats.paired import rate_shift
from evaltrail.engine import ColumnSpec, RunOptions, evaluate
from evaltrail.engine.analysis.comparing.slice_wording import search_in_words
from support.cli import cli, ok
from support.gates import ANYTHING, words
from support.manual import ROOT
from support.projects import MATCH, run_suite, write_suite
from support.sliced_project import run_version, sliced_cases

BROKEN = [f"billing {number}" for number in range(0, 36, 4)]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with run_version(tmp_path_factory.mktemp("slices"), "old", sliced_cases()) as workspace:
        return workspace.root


@pytest.fixture
def folder(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "project")


def edited(names, **values):
    cases = sliced_cases()
    for case in cases:
        case["values"] |= values if case["name"] in names else {}
    return cases


def compare(folder, cases, output="new", options=None, by="category", **suite):
    """Make the second run, and return its comparison with the first and their slices by value."""
    with run_version(folder, output, cases, options, **suite) as workspace:
        [comparison] = workspace.runs.compare(1, 2, by=by)
    return comparison, {each.value: each for each in comparison.slices}


def worse(comparison):
    return [each.where for each in comparison.worse_slices]


def test_a_broken_category_is_named_under_a_flat_total_and_changes_no_gate(folder):
    run_version(folder, "new", sliced_cases(), {"baseline": "1"}).close()
    [found] = ok(folder, "run", "compare", 1, 2, "--json").json
    [billing] = found["worse_slices"]
    assert (found["verdict"], found["delta"], found["slices"]) == ("inconclusive", 0, [])
    assert (found["slices_searched"], found["columns_searched"]) == (8, ["tags", "category"])
    assert billing.items() >= {"column": "category", "value": "billing", "cases": 12, "verdict": "worse"}.items()
    assert billing.items() >= vars(rate_shift(9, 0, 12)).items()
    [found] = ok(folder, "run", "compare", 1, 2, "--by", "category", "--json").json
    assert found["slices"][0] == billing
    assert [sum(each[key] for each in found["slices"]) for key in ("cases", "regressed", "improved")] == [50, 9, 9]
    named = "1 got worse beyond chance. category=billing: 100% → 25.0%, 9 regressed and 0 improved of 12 cases"
    assert named in words(ok(folder, "run", "compare").out)
    assert "billing worse −75.0 −96.3 to −32.3 12" in words(ok(folder, "run", "compare", "--by", "category").out)
    gated = cli(folder, "run", "start", "suite.json", "--baseline", 1)
    assert (gated.code, named in words(gated.out)) == (0, True)
    [swapped] = ok(folder, "run", "compare", 2, 1, "--by", "category", "--json").json
    assert (swapped["worse_slices"], swapped["slices"][-1]["verdict"]) == ([], "better")


def test_a_looser_evaluator_hides_no_worse_slice_unless_it_is_accepted(folder):
    options = {"baseline": "1", "accept_changes": True}
    comparison, slices = compare(folder, sliced_cases(), options=options, evaluators=[ANYTHING])
    assert (comparison.regressed, worse(comparison), slices["billing"].rules) == (0, ["category=billing"], "first")
    assert "under the rules of run 1" in ok(folder, "run", "compare").out
    assert "got worse" not in ok(folder, "run", "show", 2).out


def test_edited_expected_values_hide_no_worse_slice(folder):
    comparison, _ = compare(folder, edited(BROKEN, expected="wrong"))
    assert (comparison.regressed, worse(comparison)) == (0, ["category=billing"])


def test_edited_expected_values_fake_no_worse_slice(folder):
    comparison, slices = compare(folder, edited(BROKEN, expected="harder"), "old")
    assert (comparison.regressed, worse(comparison), slices["billing"].regressed) == (9, [], 0)


def test_a_case_that_changed_its_category_counts_under_the_earlier_one(folder):
    comparison, slices = compare(folder, edited(BROKEN[:5], category="shipping"))
    assert (worse(comparison), slices["billing"].moved, slices["shipping"].cases) == (["category=billing"], 5, 12)
    assert "in run 1: 5 of billing" in ok(folder, "run", "compare", "--by", "category").out


def test_a_comparison_that_is_still_open_gives_no_value_that_was_since_redacted(folder):
    with run_version(folder, "new", sliced_cases()) as workspace:
        [comparison] = workspace.runs.compare(1, 2)
        workspace.cases.redact("s", *(f"returns {number}" for number in range(3, 48, 4)))
        slices = workspace.slices.of_comparison(comparison, "category")
    assert {each.value: each.cases for each in slices} == {"billing": 12, "shipping": 12, "account": 12, None: 14}


def test_a_column_that_only_the_later_run_has_is_shown_on_request_with_a_caveat(folder):
    comparison, slices = compare(folder, edited(BROKEN, cause="tone"), by="cause")
    assert (worse(comparison), comparison.slice_search.new_columns) == (["category=billing"], ["cause"])
    assert (slices["tone"].run, slices["tone"].new_column, slices[None].cases) == (2, True, 41)
    assert "Only run 2 has these values" in ok(folder, "run", "compare", "--by", "cause").out


def test_a_column_of_recorded_outputs_gets_no_verdict(folder):
    comparison, slices = compare(folder, sliced_cases(), by="new")
    assert "new" not in comparison.slice_search.columns
    assert (slices["wrong"].regressed, slices["wrong"].verdict, slices["wrong"].doubts) == (
        9,
        "inconclusive",
        ("biased",),
    )


def test_removed_cases_are_counted_and_stop_their_slice_from_being_better(folder):
    cases = [case for case in sliced_cases() if case["name"] not in BROKEN]
    _, slices = compare(folder, cases)
    billing = slices["billing"]
    assert (billing.cases, billing.removed, billing.doubts) == (3, 9, ("unchecked",))
    assert (slices["account"].removed, slices["account"].doubts) == (0, ())


def test_a_rerun_of_the_failures_gives_no_slice_a_verdict(folder):
    comparison, slices = compare(folder, sliced_cases(), options={"failed_in": "1"}, by="expected")
    assert (slices["right"].improved, slices["right"].verdict) == (9, "inconclusive")
    assert slices["right"].doubts == comparison.doubts == ("biased",)
    assert search_in_words(comparison.slice_search).startswith("No slice has a verdict, since the cases were chosen")


def test_a_small_slice_that_happens_to_have_only_its_failures_rerun_is_not_called_biased(folder):
    _, slices = compare(folder, sliced_cases(), options={"cases": ["shipping 1", *BROKEN]})
    assert {value: (each.verdict, each.doubts) for value, each in slices.items()} == {
        "billing": ("worse", ()),
        "shipping": ("inconclusive", ()),
    }


def test_dropping_a_categorys_failures_fakes_no_worse_slice(tmp_path):
    """The cases that are left could only regress, and the other category hides that from the total."""
    outputs = [("a", "right", "wrong")] * 7 + [("b", "wrong", "right")] * 7 + [("a", "wrong", "right")] * 9
    cases = [
        {
            "name": f"c{n}",
            "values": {"question": f"q{n}", "category": category, "old": old, "new": new, "expected": "right"},
        }
        for n, (category, old, new) in enumerate(outputs)
    ]
    run_version(tmp_path, "old", cases).close()
    comparison, slices = compare(tmp_path, cases[:14])
    assert (comparison.doubts, worse(comparison), slices["a"].doubts) == ((), [], ("biased",))


def test_a_renamed_column_and_an_imported_baseline_keep_their_slices(folder, tmp_path):
    with run_version(folder, "new", sliced_cases()) as workspace:
        workspace.runs.export(1, "main.evaltrail")
        workspace.columns.edit("s", "category", ColumnSpec(name="topic"))
        workspace.runs.start("s", RunOptions())
        [comparison] = workspace.runs.compare(1, 3, by=["topic", "category"])
        [billing] = comparison.worse_slices
        assert (billing.column, billing.where, len(comparison.slices)) == ("topic", "category=billing", 10)
    (tmp_path / "ci").mkdir()
    with run_version(tmp_path / "ci", "new", sliced_cases()) as workspace:
        workspace.runs.import_bundle(folder / "main.evaltrail")
        [comparison] = workspace.runs.compare(2, 1)
        found = workspace.runs.compared_at(
            comparison, workspace.slices.find_compared(comparison, *comparison.worse_slices)
        )
        assert [case.case for case in found] == [f"billing {number}" for number in range(0, 48, 4)]
        assert workspace.slices.of_run(2, "category")["bot"][0].cases == 12


def test_a_targets_own_errors_make_a_slice_worse_and_an_outage_does_not(tmp_path):
    code = """
        def answer(topic):
            return "right"

        def broken(topic):
            raise ValueError("no") if topic == "crash" else ConnectionRefusedError("down")
    """
    targets = [
        {"name": name, "kind": "python", "options": {"function": f"bot.py:{name}"}} for name in ("answer", "broken")
    ]
    cases = [{"topic": topic, "expected": "right"} for topic in ("crash", "outage") for _ in range(8)]
    with write_suite(tmp_path, code, cases=cases, targets=targets, evaluators=[MATCH]) as workspace:
        run_suite(workspace)
        [comparison] = workspace.runs.compare("1:answer", "1:broken", by="topic")
    outage = comparison.slices[1]
    assert worse(comparison) == ["topic=crash"]
    assert (outage.cases, outage.paired, outage.verdict, outage.doubts) == (8, 0, "inconclusive", ("outage",))
    assert search_in_words(comparison.slice_search).endswith("could make these worse: topic=outage.")


def test_a_search_without_pass_rates_does_not_say_that_nothing_got_worse(tmp_path):
    evaluators = [{"name": "close", "kind": "levenshtein", "inputs": {"expected": "case.expected"}}]
    run_version(tmp_path, "old", sliced_cases(), evaluators=evaluators, gate={}).close()
    comparison, _ = compare(tmp_path, sliced_cases(), evaluators=evaluators, gate={})
    assert search_in_words(comparison.slice_search).startswith("No slice has a verdict, since no case passed or failed")


def test_the_summary_of_evaluate_names_a_slice_that_is_worse_than_the_baseline(tmp_path):
    def run(target, **more):
        cases = [{"n": n, "odd": n % 2 == 1} for n in range(20)]
        checks = {"ok": lambda actual: actual}
        return evaluate("s", target=target, cases=cases, evaluators=checks, folder=tmp_path, **more)

    flipped = run(lambda odd: not odd, baseline=run(lambda odd: odd))
    assert all("odd=true: 100% → 0%, 10 regressed" in text for text in (repr(flipped), flipped._repr_html_()))


def test_false_alarms_stay_under_five_percent_and_a_broken_category_is_found(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    script = runpy.run_path(str(ROOT / "benchmarks/slice_alarms.py"))
    uncorrected, corrected = script["false_alarms"](
        script["Shape"]("", 160, [2, 3, 3, 4, 30], tags=6, iterations=2), 200
    )
    assert corrected < 0.05 < uncorrected
    assert script["power"](30, 0.6, 20) >= 0.9
