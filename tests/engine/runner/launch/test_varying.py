"""`--vary`: variants are targets of one run, and all that works on targets works on them."""

import pytest

from evaltrail.engine import Refused, RunOptions, Workspace
from support.cli import cli, ok
from support.model_server import ModelServer
from support.projects import MATCH, run_suite, write_suite

PRICES = {"good": {"input": 10, "output": 10}, "bad": {"input": 1, "output": 1}}
CASES = [{"q": f"q{n}", "expected": f"q{n}", "output": "x"} for n in range(8)]


@pytest.fixture
def server():
    with ModelServer(lambda request: request.prompt if request.body["model"] == "good" else "no") as server:
        yield server


def chatting(folder, server, **more):
    options = {"connection": "c", "model": "bad", "prompt": "{q}", "params": {"seed": 1}}
    targets = [
        {"name": "bot", "kind": "chat", "options": options},
        {"name": "old", "kind": "recorded", "inputs": {"output": "case.output"}},
    ]
    connections = [{"name": "c", "base_url": server.url, "prices": PRICES}]
    return write_suite(
        folder, **{"cases": CASES, "targets": targets, "connections": connections, "evaluators": [MATCH]} | more
    )


def names(run):
    return [target.name for target in run.targets]


def test_the_grid_runs_as_targets_and_the_suite_stays_as_it_was(tmp_path, server):
    workspace = chatting(tmp_path, server)
    run = run_suite(workspace, vary=["model=good, bad", "params.temperature=0,0.5"])
    grid = [(model, heat) for model in ("good", "bad") for heat in (0, 0.5)]
    assert names(run) == [*(f"bot/model={model},temperature={heat}" for model, heat in grid), "old"]
    assert [target.passed for target in run.targets] == [8, 8, 0, 0, 0]
    sent = [(each.body["model"], each.body["temperature"], each.body["seed"]) for each in server.requests]
    assert sorted(sent) == sorted((*each, 1) for each in grid * 8)
    assert [target.name for target in workspace.suites.get("s").targets] == ["bot", "old"]
    assert "bot/model=good,temperature=0" in ok(tmp_path, "history").out
    assert "bot/model=good,temperature=0.5" in ok(tmp_path, "run", "show", "--settings").out
    ok(tmp_path, "verify")


@pytest.mark.parametrize(
    ("typed", "field", "sent"),
    [
        ("model=1.10,7", "model", ["1.10", "7"]),
        ('model="a, b", c', "model", ["a, b", "c"]),
        ('model=["a, b", "c"]', "model", ["a, b", "c"]),
        ("params.seed=2,null", "seed", [2, None]),
        ("params.thinking.on=true,false", "thinking", [{"on": True}, {"on": False}]),
        ('params=[{"seed": 3, "n": 1}, {}]', "seed", [3, None]),
    ],
)
def test_values_are_read_by_the_type_of_their_option(tmp_path, server, typed, field, sent):
    run_suite(chatting(tmp_path, server), vary=[typed], cases=["c1"], concurrency=1)
    assert [request.body.get(field) for request in server.requests] == sent


def test_a_prompt_is_a_template_or_a_file_and_long_ones_get_names_of_their_own(tmp_path, server):
    (tmp_path / "p.txt").write_text("File {q}")
    long = "Answer this question as briefly as you possibly can: {q}"
    typed = f'prompt={long}!,{long}?,{{"$file": "p.txt"}}'
    run = run_suite(chatting(tmp_path, server), vary=[typed], cases=["c1"], targets=["bot"], concurrency=1)
    assert [request.prompt[-4:] for request in server.requests] == [" q0!", " q0?", "e q0"]
    assert len(set(names(run))) == 3
    assert names(run)[2] == "bot/prompt=p.txt"


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (["temperature=0,1"], "params.temperature"),
        (["model"], "not an option with values"),
        (["model=a,,b"], "one is empty"),
        (["model=[]"], "one is empty"),
        (["model='a, b',c"], "double quotes"),
        (["model=a,a"], "same value twice"),
        (["params={}", "params.seed=1"], "varied twice"),
        (["model.size=1"], "has no fields"),
        (["params.seed.x=1"], "has no fields"),
        (["params=1,2"], "Option 'params'"),
        (["params.stream=true"], "can't hold"),
        (["prompt={nothing}"], "no column named"),
        (["connection=c,d"], "no connection named 'd'"),
        ([f"params.p{n}=1,2" for n in range(40)], "64 at most"),
    ],
)
def test_a_grid_that_cannot_work_is_refused_before_any_call_or_write(tmp_path, server, typed, said):
    with pytest.raises(Refused) as refusal:
        run_suite(chatting(tmp_path, server), vary=typed)
    assert said in f"{refusal.value.message} {refusal.value.hint}"
    assert refusal.value.field.startswith("vary")
    assert not server.requests
    assert not (tmp_path / ".evaltrail").exists()


def test_an_option_must_fit_a_target_that_is_chosen(tmp_path, server):
    with pytest.raises(Refused, match="No target of this run has the option 'model'"):
        run_suite(chatting(tmp_path, server), vary=["model=a"], targets=["old"])


def test_a_variant_is_scored_as_its_target_is(tmp_path, server):
    own = MATCH | {"targets": ["bot"], "per_target": {"bot": {"inputs": {"expected": "case.output"}}}}
    server.script = ["x"]
    run = run_suite(chatting(tmp_path, server, evaluators=[own]), vary=["model=good,bad"])
    assert [(target.passed, target.unscored) for target in run.targets] == [(8, 0), (8, 0), (0, 8)]


def test_variants_are_estimated_resumed_reused_rescored_and_bundled(tmp_path, server):
    workspace, vary = chatting(tmp_path, server), ["model=good,bad"]
    estimate = workspace.runs.estimate("suite.json", RunOptions(vary=vary))
    assert (estimate.trials, len(server.requests)) == (24, 0)
    first = run_suite(workspace, vary=vary, max_cost=0.0002, concurrency=1)
    assert first.status == "stopped"
    assert cli(tmp_path, "run", "resume", 1, "--max-cost", "none").code == 1
    again = run_suite(workspace, vary=["model=bad,good"], reuse=True)
    assert [target.reused for target in again.targets] == [8, 8, 0]
    rescored = workspace.runs.rescore(1)
    assert (names(rescored), rescored.targets[0].passed, len(server.requests)) == (names(first), 8, 16)

    workspace.runs.export(1, "run.evaltrail")
    (tmp_path / "there").mkdir()
    there = Workspace(tmp_path / "there", search=False)
    there.runs.import_bundle("../run.evaltrail")
    assert there.runs.get(1).targets == workspace.runs.get(1).targets
