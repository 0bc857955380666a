"""Which cases a comparison pairs, and how it counts them."""

import random

import pytest

from evaltrail.domain.scoring.evaluation import worst
from evaltrail.domain.stats.paired import mcnemar
from evaltrail.engine import Refused, RunOptions
from evaltrail.engine.analysis.comparing.case_listing import change_of
from support.cli import ok
from support.projects import MATCH, run_suite, write_suite

CLOSE = {"name": "close", "kind": "levenshtein", "inputs": {"expected": "case.expected"}}
# A case's output says what each call answers, in turn and across runs. `!` raises.
SCRIPTED = """
    from collections import Counter
    from pathlib import Path

    calls = Counter()

    async def answer(key, output):
        turns = output.split()[int(Path(__file__).with_name("run").read_text())]
        calls[key] += 1
        if (said := turns[calls[key] - 1]) == "!":
            raise ValueError("down")
        return said
"""


def project(folder, outputs, **suite):
    """Make a case for each name, which passes if its output is `y`."""
    folder.mkdir(exist_ok=True)
    cases = [{"name": name, "values": {"key": name, "output": said, "expected": "y"}} for name, said in outputs.items()]
    return write_suite(folder, cases=cases, **{"evaluators": [MATCH]} | suite)


def ran(folder, outputs, **suite):
    run_suite(workspace := project(folder, outputs, **suite))
    return workspace


def scripted(folder, outputs, *iterations):
    workspace = project(folder, outputs, code=SCRIPTED)
    for run, count in enumerate(iterations):
        (folder / "run").write_text(str(run))
        run_suite(workspace, iterations=count, concurrency=1)
    return workspace


def recorded(name, column="output"):
    return {"name": name, "kind": "recorded", "inputs": {"output": f"case.{column}"}}


def changes(workspace, comparison, only=None):
    return [(case.case, case.change) for case in workspace.runs.compared_cases(comparison, 0, 100, only)]


def test_regressions_are_listed_first_and_unpaired_cases_are_counted_and_listed_last(tmp_path):
    ran(tmp_path, {"gone": "y", "same": "y", "up": "n", "down": "y"})
    workspace = ran(tmp_path, {"same": "y", "up": "y", "down": "n", "new": "n", "newer": "y"})
    [found] = workspace.runs.compare(1, 2)
    assert (found.paired, found.regressed, found.improved, found.unpaired) == (3, 1, 1, (1, 2))
    assert (found.pass_rates, found.delta, found.verdict) == ((2 / 3, 2 / 3), 0, "inconclusive")
    assert changes(workspace, found) == [
        ("down", "regressed"),
        ("up", "improved"),
        ("same", "unchanged"),
        ("gone", "only_first"),
        ("new", "only_second"),
        ("newer", "only_second"),
    ]
    up, same = workspace.runs.compared_cases(found, 1, 2)
    assert (up.first.output, up.second.output, same.case) == ("n", "y", "same")


def test_renamed_cases_targets_and_evaluators_keep_their_partners(tmp_path):
    workspace = ran(tmp_path, {"a": "y", "b": "n"})
    for old, new in (("a", "c"), ("b", "a")):
        ok(tmp_path, "case", "edit", "s", old, "--name", new)
    ok(tmp_path, "target", "edit", "s", "bot", "--name", "agent")
    ok(tmp_path, "evaluator", "configure", "s", "same", "--name", "equal")
    workspace.runs.start("s")
    [found] = workspace.runs.compare(1, 2)
    assert (found.targets, found.paired, found.regressed, found.improved) == (("bot", "agent"), 2, 0, 0)
    assert (list(found.metrics), found.unpaired_metrics) == (["equal.match"], [])


def test_two_suites_pair_by_name_whatever_their_order(tmp_path):
    ran(tmp_path, {"a": "y", "b": "n", "c": "y"})
    workspace = ran(tmp_path, {"d": "y", "b": "n", "a": "n"}, name="other")
    [found] = workspace.runs.compare("s@latest", "other@latest")
    assert changes(workspace, found)[:2] == [("a", "regressed"), ("b", "unchanged")]
    assert (found.unpaired, found.metrics["same.match"].delta) == ((1, 1), -0.5)


def test_an_imported_run_pairs_by_name_and_two_from_one_log_by_identity(tmp_path):
    there = ran(tmp_path / "there", {"a": "y", "b": "n"})
    ok(tmp_path / "there", "case", "edit", "s", "a", "--name", "renamed", "--value", "output=n")
    there.runs.start("s")
    here = ran(tmp_path / "here", {"b": "y", "a": "y"})
    for run in (1, 2):
        there.runs.export(run, tmp_path / f"{run}.evaltrail")
        here.runs.import_bundle(tmp_path / f"{run}.evaltrail")
    assert changes(here, *here.runs.compare(2, 1)) == [("b", "improved"), ("a", "unchanged")]
    assert changes(here, *here.runs.compare(2, 3)) == [("renamed", "regressed"), ("b", "unchanged")]
    assert here.runs.compare(2, 1)[0].metrics["same.match"].delta == 0.5


def test_more_iterations_do_not_make_an_unchanged_target_worse(tmp_path):
    workspace = scripted(tmp_path, {f"c{place}": "y yny" for place in range(8)}, 1, 3)
    assert [workspace.runs.get(run).targets[0].pass_rate for run in (1, 2)] == [1, 0]
    [found] = workspace.runs.compare(1, 2)
    assert (found.verdict, found.regressed, found.flaky, found.iterations) == ("inconclusive", 0, 8, (1, 3))
    assert (found.metrics["same.match"].delta, found.pass_rates) == (0, (1, 1))
    assert workspace.runs.compare(2, 1)[0].improved == 0


def test_by_chance_one_iteration_against_three_is_seldom_worse_though_counting_all_three_mostly_would_be():
    draw, false_alarms = random.Random(0), {"shared": 0, "all": 0}
    for _ in range(300):
        cases = [tuple(draw.choices(["passed", "failed"], [9, 1], k=4)) for _ in range(100)]
        for counted, second in (("shared", lambda case: case[1:]), ("all", lambda case: (worst(case[1:]),))):
            found = [change_of(case[:1], second(case)) for case in cases]
            false_alarms[counted] += mcnemar(found.count("regressed"), found.count("improved")) < 0.05
    assert false_alarms["shared"] < 0.05 * 300 < 0.75 * 300 < false_alarms["all"]


def test_the_case_is_the_unit_and_an_error_is_not_a_pass(tmp_path):
    outputs = {"down": "yyy nnn", "erred": "yyy y!y", "flaky": "yny nyy", "broken": "nnn !!!", "fine": "yyy yyy"}
    workspace = scripted(tmp_path, outputs, 3, 3)
    [found] = workspace.runs.compare(1, 2)
    assert (found.paired, found.regressed, found.p_value, found.errors, found.flaky) == (5, 2, 0.5, (0, 2), 2)
    assert [change for _, change in changes(workspace, found)] == [*["regressed"] * 2, "flaky", "erred", "unchanged"]
    assert changes(workspace, found, "flaky") == [("erred", "regressed"), ("flaky", "flaky")]
    [erred] = workspace.runs.compared_cases(found, 1, 1)
    assert (erred.first.iteration, erred.second.iteration, erred.second.outcome) == (2, 2, "error")
    metric = found.metrics["same.match"]
    assert (metric.paired, metric.first, metric.second) == pytest.approx((4, 11 / 12, 8 / 12))


def test_an_unfinished_run_is_compared_as_far_as_it_got(tmp_path):
    code = """
        import asyncio
        from pathlib import Path

        async def answer(key):
            while key == "c1" and not Path(__file__).with_name("seen").exists():
                await asyncio.sleep(0.01)
            return "y"
    """
    workspace = project(tmp_path, {f"c{place}": "" for place in range(3)}, code=code)
    run_suite(workspace, cases=["c0"])
    seen = []

    def look(run):
        if 0 < run.scored < run.trials:
            seen.append((run.scored, *workspace.runs.compare(1, 2)))
            (tmp_path / "seen").touch()

    workspace.runs.start("s", RunOptions(iterations=2, concurrency=1), on_progress=look)
    scored, found = seen[0]
    assert (found.paired, found.unfinished) == (1, (0, 6 - scored))


def test_unscored_cases_are_left_out_and_their_metrics_read_in_the_objectives_direction(tmp_path):
    ran(tmp_path, {f"c{place}": "y" + "x" * (5 + place) for place in range(6)}, evaluators=[CLOSE])
    outputs = {f"c{place}": "yx" for place in range(6)}
    ran(tmp_path, outputs, evaluators=[CLOSE, MATCH])
    ran(tmp_path, outputs, evaluators=[CLOSE | {"objectives": {"distance": "maximize"}}])
    workspace = ran(tmp_path, outputs, evaluators=[CLOSE | {"objectives": {"distance": {"at_least": 1, "at_most": 2}}}])
    found = [workspace.runs.compare(1, run)[0] for run in (2, 3, 4)]
    assert [each.metrics["close.distance"].verdict for each in found] == ["better", "worse", "changed"]
    assert (found[0].paired, found[0].unscored, found[0].delta, found[0].verdict) == (0, 6, None, "inconclusive")
    assert (found[0].metrics["close.distance"].delta, found[0].unpaired_metrics) == (-6.5, ["same.match"])


def test_erased_trials_still_count(tmp_path):
    ran(tmp_path, {"secret": "y", "old": "y"})
    workspace = ran(tmp_path, {"secret": "n", "old": "n"})
    ok(tmp_path, "redact", "s", "secret", "--yes")
    workspace.runs.prune(1, outputs=True)
    [found] = workspace.runs.compare(1, 2)
    shown = [(case.case, case.first.output, case.second.output) for case in workspace.runs.compared_cases(found, 0, 9)]
    assert (found.regressed, shown) == (2, [("(erased)", "(erased)", "(erased)"), ("old", "(pruned)", "n")])


def test_names_may_hold_colons_and_at_signs(tmp_path):
    targets = [recorded("llama3:8b"), recorded("m@latest", "expected")]
    runs = ran(tmp_path, {"a": "n"}, name="1:x@y", targets=targets).runs
    for run in ("1", "latest", "1:x@y@latest", runs.get(1).id):
        [found] = runs.compare(f"{run}:llama3:8b", f"{run}:m@latest")
        assert (found.targets, found.improved) == (("llama3:8b", "m@latest"), 1)
    assert [each.targets[0] for each in runs.compare("1:x@y@latest", 1)] == ["llama3:8b", "m@latest"]
    assert [each.targets for each in runs.compare((1, "m@latest"), 1)] == [("m@latest", "m@latest")]


def test_sides_that_cannot_be_found_or_paired_are_refused_with_the_way_out(tmp_path):
    ran(tmp_path, {"a": "y"}, targets=[recorded("old bot")])
    runs = ran(tmp_path, {"a": "y"}, name="t", targets=[recorded("new")]).runs
    for first, second, words in [
        (1, 2, "no target in common.* '1:old bot' 2:new"),
        (1, "2:neww", "no target in run 2 named 'neww'. Did you mean 'new'"),
        ("9:new", 2, "no run '9'"),
        ("main.evaltrail:new", 2, "a bundle, not a run"),
        ("u@latest:new", 2, "no suite named 'u'"),
    ]:
        with pytest.raises(Refused, match=words):
            runs.compare(first, second)
    assert runs.compare("1:old bot", 2)[0].targets == ("old bot", "new")


@pytest.mark.parametrize(("changed", "said"), [(5, True), (2, False)])
def test_an_inconclusive_verdict_beside_an_interval_without_zero_says_which_decides(tmp_path, changed, said):
    for output in "ny":
        ran(tmp_path, {f"c{index}": output for index in range(changed)})
    for sides in ((1, 2), (2, 1)):
        headline = ok(tmp_path, "run", "compare", *sides).out
        assert "Inconclusive: chance alone" in headline
        assert ("The interval leaves out 0, but the p-value alone decides." in headline) == said
