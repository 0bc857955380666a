from support.projects import run_suite, write_suite

FIRST = {"name": "first", "kind": "latency", "inputs": {"actual": "trace.first_token"}}


def test_a_function_that_yields_has_a_first_token_and_one_that_returns_has_none(tmp_path):
    code = "def answer(stream): return (piece for piece in 'ok') if stream else 'ok'"
    evaluator = FIRST | {"objectives": {"seconds": {"at_most": 1000}}}
    workspace = write_suite(tmp_path, code, cases=[{"stream": True}, {"stream": False}], evaluators=[evaluator])
    trials = {trial.case: trial for trial in workspace.trials.list(run_suite(workspace).run)}
    assert (trials["c1"].output, trials["c1"].outcome) == ("ok", "passed")
    assert trials["c1"].first_token <= trials["c1"].latency
    assert (trials["c2"].first_token, trials["c2"].outcome) == (None, "error")
