"""What `evaluate` makes of its arguments, and what its result offers."""

import dataclasses
import math
import re
import runpy
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from functools import partial

import numpy
import pandas
import pytest

from evaltrail import Conflict, Refused, RunView, Workspace, evaluate
from support.manual import ROOT, blocks
from support.model_server import ModelServer, completion

ROWS = [
    {"id": "refund", "question": "How long?", "expected": "30 days"},
    {"id": "shipping", "question": "To Norway?", "expected": "Yes"},
]
SAYS = {"says": {"kind": "keywords", "inputs": {"keywords": "case.expected"}}}


def answer(question):
    return "You have 30 days." if "long" in question else "<b>No</b> idea.\x1b[2J"


def support(**changes):
    return evaluate("support", **{"cases": ROWS, "key": "id", "target": answer, "evaluators": SAYS} | changes)


def test_the_result_is_a_run_that_shows_its_failures():
    run = support(evaluators=SAYS | {"short": lambda actual: len(actual) < 80})
    assert isinstance(run, RunView)
    assert run.as_json() == Workspace().runs.get(1).as_json()
    assert [(each.case, each.outcome) for each in run.results()] == [("refund", "passed"), ("shipping", "failed")]
    with pytest.raises(AssertionError) as raised:
        run.assert_passed()
    assert str(raised.value) == repr(run)
    assert '✗ shipping: says: missing ["Yes"]\n    output: <b>No</b> idea.\\x1b[2J' in repr(run)
    assert "&lt;b&gt;No&lt;/b&gt;" in run._repr_html_()
    frame = run.to_pandas()
    assert frame[~frame["says.match"]][["case", "question"]].values.tolist() == [["shipping", "To Norway?"]]
    assert [each.case for each in run.failures()] == ["shipping"]
    assert "shipping" in open(run.export("run.md").file).read()  # noqa: SIM115
    support(min_pass_rate=0.5).assert_passed()


def test_a_run_in_which_nothing_was_judged_does_not_pass():
    with pytest.raises(AssertionError, match="no thresholds"):
        support(evaluators={"length": lambda actual: len(actual)}).assert_passed()
    short = {"function": lambda actual: len(actual), "objectives": {"score": {"at_most": 80}}}
    support(evaluators={"length": short}).assert_passed()


def test_calling_again_applies_only_what_changed_and_keeps_edits_from_elsewhere():
    workspace = Workspace()
    support(evaluators=SAYS | {"short": lambda actual: True}, min_pass_rate=0.1)
    support(evaluators=SAYS | {"short": lambda actual: True}, min_pass_rate=0.1)
    assert [each.kind for each in workspace.history.list()] == ["run start", "run start", "apply"]
    workspace.cases.edit("support", "shipping", {"expected": "idea"})
    run = support(cases=[ROWS[1], {"id": 7, "question": "?", "expected": "Never"}])
    assert [(each.case, each.outcome) for each in run.results()] == [("shipping", "passed"), ("7", "failed")]
    assert run.passed is False
    assert list(run.targets[0].metrics) == ["says.match"]
    assert "Kept what was changed outside evaluate()" in run.warnings[0]
    with pytest.raises(Conflict, match="force=True"):
        support(cases=[ROWS[1] | {"expected": "No"}])
    assert workspace.verify().ok


def test_a_suite_from_a_file_is_not_replaced_unasked(tmp_path):
    (tmp_path / "suite.yaml").write_text("name: support\ncases: [{name: old, values: {question: x}}]")
    Workspace().suites.apply("suite.yaml")
    with pytest.raises(Refused, match=r"comes from suite\.yaml"):
        support()
    assert support(force=True).trials == support().trials == 2


@dataclasses.dataclass
class Order:
    number: int


def test_a_callable_gets_the_values_that_the_rows_hold():
    seen = []
    values = {"code": "007", "none": None, "day": date(2026, 1, 2), "n": numpy.int64(3), "nan": math.nan, "json": "[1]"}

    def target(code, none, day, n, nan, json, order: Order):
        seen.append((code, none, day, n, nan, json, order))

    evaluate("rows", cases=[values | {"order": Order(1)}, {"json": 1}], target=target, concurrency=1)
    assert repr(seen[0]) == repr(("007", None, date(2026, 1, 2), 3, math.nan, "[1]", Order(1)))
    frame = pandas.DataFrame({"code": ["007", None], "at": pandas.to_datetime(["2026-01-02 03:00", None])})
    frame = frame.assign(share=[0.5, math.nan]).set_index(pandas.Index(["a", "b"], name="id"))
    run = evaluate("frame", cases=frame, key="id", target=lambda code, at, share: [code, at, share])
    outputs = {each.case: each.output for each in run.results()}
    assert outputs == {"a": ["007", datetime(2026, 1, 2, 3), 0.5], "b": [None, None, None]}


def test_a_path_becomes_a_source_and_is_found_from_the_folder(tmp_path):
    (tmp_path / "app").mkdir()
    pandas.DataFrame(ROWS).to_csv(tmp_path / "app/rows.csv", index=False)
    run = support(cases="rows.csv", folder="app", only_cases=["refund"], iterations=2, tags={"a": "b"})
    assert (run.passed, run.trials, run.data_files, run.tags) == (True, 2, ["rows.csv"], {"a": "b"})


@pytest.mark.parametrize("table", [list, pandas.DataFrame])
def test_a_field_holds_checks_and_they_read_the_answer(table):
    def is_polite(actual):
        return "please" in actual

    rows = [
        {"id": 1, "checks": [{"keywords": ["30 days"]}, is_polite]},
        {"id": 2, "checks": "starts_with: Wait"},
        {"id": 3, "checks": lambda output: output["sure"]},
        {"id": 4},
    ]
    reply = {"text": "Wait 30 days.", "sure": True}
    run = evaluate("s", cases=table(rows), key="id", checks="checks", target=lambda: reply, answer="output.text")
    assert [each.outcome for each in run.results()] == ["failed", "passed", "passed", "unscored"]
    assert run.failures()[0].missed == ["is_polite.match"]


def test_targets_may_be_named_callables_or_settings_and_a_judge_has_its_default():
    def reply(request):
        return completion(
            '{"reason": "It is.", "holds": true, "verdict": "yes"}' if request.body["model"] == "j" else "Yes"
        )

    with ModelServer(reply) as server:
        chat = {"kind": "chat", "options": {"connection": "local", "model": "small", "prompt": "{question}"}}
        fixed = partial(lambda question, expected: expected, expected="30 days")
        run = support(target={"chat": chat, "fixed": fixed}, connections={"local": {"base_url": server.url}})
        assert [each.outcome for each in run.results()] == ["failed", "passed", "passed", "failed"]
        support(
            connections={"local": {"base_url": server.url}},
            judge={"connection": "local", "model": "j"},
            evaluators=[{"kind": "judge", "options": {"condition": "It is polite."}}],
        )
        assert server.requests[-1].body["model"] == "j"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cases": ROWS * 2}, 'Row 3: The key "refund" is in row 1 too'),
        ({"cases": [*ROWS, {"id": math.nan}]}, "Row 3: The key 'id' is empty"),
        ({"key": "ID_"}, "no field named 'ID_'"),
        ({"checks": "asserts"}, "no field named 'asserts'"),
        ({"cases": {"id": [1]}}, "`cases` is of type dict"),
        ({"cases": ["How long?"]}, "Row 1: It is of type str"),
        ({"cases": [ROWS[0] | {"file": b"x"}]}, "column 'file': It holds a value of type bytes"),
        ({"cases": [ROWS[0] | {1: "x"}]}, "name must be text"),
        ({"cases": [], "evaluators": {}, "target": lambda: 1}, "has no cases"),
        ({"target": lambda q: q}, "Nothing feeds the parameter 'q'"),
        ({"target": "bot.py"}, "neither a callable nor a dict"),
        ({"target": {"function": answer, "options": {"isolated": True}}}, "takes no `python` or `isolated`"),
        ({"evaluators": [lambda actual: True]}, "Evaluator 1 has no name"),
        ({"evaluators": {"a": {"kind": "keyword"}}}, "Did you mean 'keywords'"),
        ({"concurency": 2}, "Did you mean 'concurrency'"),
        ({"concurrency": 0}, "'concurrency': it should be greater"),
        ({"gate": {"min_pass_rate": 1}, "min_pass_rate": 1}, "given twice"),
        ({"cluster": "tcp://127.0.0.1:1"}, "no cluster can call it"),
        ({"only_cases": []}, "nothing to run"),
        ({"errors": True}, "Name that run"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(tmp_path, changes, message):
    with pytest.raises(Refused, match=message):
        support(**changes)
    assert not list(tmp_path.iterdir())


def test_importing_the_package_imports_nothing_else_until_a_name_is_used():
    code = """
import sys
before = set(sys.modules)
import evaltrail
assert not hasattr(evaltrail, "__wrapped__") and not hasattr(evaltrail, "pytest_plugin")
assert set(sys.modules) - before <= {"evaltrail", "importlib.machinery"}, set(sys.modules) - before
assert evaltrail.Refused is evaltrail.engine.Refused and sorted(evaltrail.engine.__all__) == evaltrail.__all__
assert "pydantic" not in sys.modules and not hasattr(evaltrail, "nothing")
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manuals_example_prints_what_the_manual_says(tmp_path, capsys):
    script, printed, *_ = blocks(ROOT / "docs/python.md")
    (tmp_path / script.file).write_text(script.text)
    runpy.run_path(script.file)
    assert capsys.readouterr().out == printed.text


def test_the_readmes_example_fails_as_it_says(tmp_path):
    code = {block.file: block.text for block in blocks(ROOT / "README.md")}
    with pytest.raises(AssertionError, match=r"1 passed, 1 failed(.|\n)*✗ shipping"):
        exec(code["check_bot.py"].replace("from bot import answer", code["bot.py"]), {})


def test_a_decimal_keeps_its_value_or_is_refused():
    def double(price: Decimal):
        return str(price * 2)

    run = evaluate("s", cases=[{"price": Decimal("0.10")}, {"price": Decimal(10**30 + 1)}], target=lambda price: price)
    assert [each.output for each in run.results()] == [0.1, 10**30 + 1]
    assert evaluate("s", cases=[{"price": Decimal("19.90")}], target=double).results()[0].output == "39.8"
    with pytest.raises(Refused, match=r"column 'prices'.*would lose digits"):
        evaluate("s", cases=[{"prices": [Decimal("0.123456789012345678901")]}], target=double)


def test_an_evaluator_that_returns_a_match_is_told_to_return_a_bool():
    run = support(evaluators={"days": lambda actual: re.search("days", actual)})
    assert "Return a bool" in run.failures()[0].reason


def test_a_function_that_skips_every_case_draws_a_warning():
    def weeks(actual):
        return re.search("weeks", actual) and True

    evaluators = {"e": weeks, "days": lambda actual: re.search("days", actual) and True}
    run = support(cases=[ROWS[0] | {"checks": [weeks]}, ROWS[1]], checks="checks", evaluators=evaluators)
    assert [each.partition(" skipped")[0] for each in run.warnings] == ["Evaluator 'e'", "The check 'weeks' was"]
    assert all(
        each.endswith("always returned None. None skips a case, so return False to fail it.") for each in run.warnings
    )
