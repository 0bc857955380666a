"""A change as scored that misleads gives no verdict, in the command line and in the reports."""

import html

import pytest

from support import misleading
from support.cli import ok
from support.gates import words


@pytest.mark.parametrize("play", misleading.SCENARIOS)
def test_the_gate_fails_and_every_view_says_why(tmp_path, play):
    repo, gated, verdict, phrase = play(tmp_path)
    [run], [compared] = repo.ask("run", "list", "--limit", 1), repo.ask("run", "compare")
    assert (gated.code, run["baseline"]["verdicts"]["bot"]["verdict"], compared["verdict"]) == (1, verdict, verdict)
    views = [gated.out, ok(tmp_path, "run", "compare").out]
    for ending in ("md", "html"):
        ok(tmp_path, "run", "export", "latest", "-o", f"run.{ending}")
        ok(tmp_path, "run", "compare", "-o", f"compared.{ending}")
        views += [html.unescape((tmp_path / f"{name}.{ending}").read_text()) for name in ("run", "compared")]
    for view in map(words, views):
        assert phrase in view and verdict in view.lower()
        assert "Better:" not in view and "better than" not in view
    assert repo.ask("verify")["ok"]


def test_a_looser_threshold_is_shown_beside_the_verdict_and_explained_under_the_first_rules(tmp_path):
    repo = misleading.looser_threshold(tmp_path).repo
    compared = repo.compare()
    assert [compared[key] for key in ("paired", "regressed", "improved", "unchecked")] == [60, 10, 30, 0]
    first, second = compared["same_rules"]["first"], compared["same_rules"]["second"]
    assert (first["regressed"], first["delta"], second["regressed"], second["improved"]) == (30, -0.5, 10, 0)
    text = words(ok(tmp_path, "run", "compare").out)
    assert text.index("Worse: under the rules of run 1") < text.index("As scored, the pass rate went 50.0% → 83.3%")
    assert "Regressed under the same rules (first 5 of 20) c0 What-if: under the rules of run 1" in text

    assert repo.causes() == {"target": -50, "objectives": 83}
    text = words(ok(tmp_path, "run", "explain").out)
    assert "−50.0 from the target's new code, +83.3 from a looser threshold" in text
    assert "Under the rules of run 2 it is −16.7 points." in text
    [explained] = repo.ask("run", "explain", "--limit", 0)
    moved = {
        each["case"]: each for cause in explained["causes"] if cause["cause"] == "target" for each in cause["cases"]
    }
    assert [(moved[name]["after"], moved[name]["what_if"]) for name in ("c0", "c20")] == [
        ("failed", True),
        ("failed", False),
    ]
    assert "c0 (what-if: passed → failed)" in text


def test_an_edited_expectation_is_not_credited_to_the_target(tmp_path):
    assert misleading.edited_expectation(tmp_path).repo.causes() == {"target": -35, "case_edits": 70}


def test_deleted_regressions_are_counted_and_can_be_accepted(tmp_path):
    repo, gated, *_ = misleading.deleted_regressions(tmp_path)
    assert "7 cases were removed" in words(gated.out)
    assert [repo.compare()[key] for key in ("unchecked", "removed", "same_rules")] == [7, 7, None]

    accepted = repo.run("--baseline", 1, "--accept-changes")
    assert (accepted.code, repo.ask("run", "show")["baseline"]["accept_changes"]) == (0, True)
    views = [accepted.out, ok(tmp_path, "run", "show").out]
    for ending in ("md", "html", "xml"):
        ok(tmp_path, "run", "export", 3, "-o", f"run.{ending}")
        views.append((tmp_path / f"run.{ending}").read_text())
    assert all("--accept-changes" in view and "7 cases were removed" in words(view) for view in views)
    assert "changes accepted" in words(ok(tmp_path, "run", "list").out)


def test_a_biased_sample_gives_counts_and_a_reason_whichever_side_it_is(tmp_path):
    repo = misleading.rerun_failures(tmp_path).repo
    forward, backward = repo.compare(), repo.compare(2, 1)
    assert (forward["improved"], forward["regressed"], forward["metrics"]["same.match"]["verdict"]) == (
        7,
        0,
        "inconclusive",
    )
    assert (backward["verdict"], backward["reason"]) == ("inconclusive", forward["reason"])
    assert forward["p_value"] < 0.05


def test_a_run_that_left_out_cases_is_passed_over(tmp_path):
    repo, gated, *_ = misleading.small_run_between(tmp_path)
    assert "Run 2 was passed over" in gated.out
    ok(tmp_path, "run", "delete", 3)
    repo.run()
    compared = ok(tmp_path, "run", "compare", "--json")
    assert (compared.json[0]["runs"], "Run 2 was passed over" in compared.err) == ([1, 4], True)


def test_an_outage_on_the_first_side_is_no_improvement(tmp_path):
    repo = misleading.outage(tmp_path).repo
    compared = repo.compare(2, 1)
    assert [compared[key] for key in ("improved", "verdict", "outages")] == [8, "inconclusive", [8, 0]]
