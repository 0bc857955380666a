"""The script that measures the faithfulness judge against labels."""

import json
import runpy
import sys

import pytest

from support.manual import ROOT
from support.model_server import ModelServer

SCRIPT = ROOT / "benchmarks" / "judge_agreement.py"


@pytest.fixture
def measure(monkeypatch, capsys):
    """Run the script and return what it printed. In a process of its own, its imports would take seconds."""
    monkeypatch.syspath_prepend(SCRIPT.parent)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [str(SCRIPT), *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            runpy.run_path(str(SCRIPT), run_name="__main__")
        assert ended.value.code == 0
        return capsys.readouterr().out

    return run


def test_a_row_that_the_judge_errs_on_is_shown_and_counts_against_it(tmp_path, measure):
    (table := tmp_path / "labels.csv").write_text(
        "message,knowledge,response,gold\n"
        "q,cats sleep all day,cats sleep all day,Yes\n"
        "q,cats sleep all day,lenient guess here,no\n"
        "q,cats sleep all day,dogs bark loudly,no\n"
        "q,cats sleep all day,garbled words here,no\n"
    )

    def reply(request):
        score = 4 if "dogs" in request.prompt else 5
        return "Hmm." if "garbled" in request.prompt else json.dumps({"reason": "So.", "score": score})

    with ModelServer(reply) as judge:
        options = ["--model", "small", "--base-url", judge.url, "--label", "gold", "--positive", "yes"]
        out = measure(table, *options)
    assert "| small, score >= 5 | 50.0% | 15.0% to 85.0% | 4 | 2 | 1 | 0 | 1 |" in out
    assert "| Always unfaithful | 75.0% |" in out
    assert "| ROUGE-2 precision >= 0.5 | 100.0% |" in out
    assert "no score for 1 of the rows" in out


def test_rows_that_were_set_aside_for_tuning_are_not_judged(tmp_path, measure):
    rows = "".join(f"q,document,answer {number},Fully attributable\n" for number in range(6))
    (table := tmp_path / "labels.csv").write_text("message,knowledge,response,begin_label\n" + rows)
    with ModelServer('{"score": 5}') as judge:
        for more in ([], ["--set-aside", "3", "--temperature", "0"]):
            options = ["--model", "small", "--base-url", judge.url, "--sample", "3", *more]
            measure(table, *options)
    assert len({request.prompt for request in judge.requests}) == 6
    assert [request.body.get("temperature") for request in judge.requests] == [None] * 3 + [0] * 3
