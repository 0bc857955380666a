import csv
import json

import pytest

from evaltrail.engine import Workspace
from support.cli import ok
from support.projects import write_suite

WARNING = "look like repeated attempts"
ATTEMPTS = [(task, attempt) for task in range(6) for attempt in range(4)]


def write_rows(file, rows):
    with file.open("w", newline="") as out:
        if file.suffix == ".csv":
            writer = csv.DictWriter(out, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        else:
            out.writelines(json.dumps(row) + "\n" for row in rows)
    return file


def warning(folder, file):
    with Workspace(folder, search=False) as workspace:
        warnings = workspace.cases.import_file("s", str(file), dry_run=True).warnings
    return next((each for each in warnings if WARNING in each), None)


REPEATED = {
    "a counter": lambda t, a: {"task_id": t, "trial": a, "said": f"x{t}{a}", "liked": a % 2},
    "a counter and unknown names": lambda t, a: {"frage": f"q{t}", "attemptNumber": a, "output": f"x{t}{a}"},
    "no counter": lambda t, a: {"question": f"q{t}", "expected": t, "output": f"x{a}", "reward": a % 2},
    "an id for each row": lambda t, a: {"id": f"{t}-{a}", "prompt": f"q{t}", "response": a, "latency_ms": t * a},
    "only ids and rewards": lambda t, a: {"task": t, "reward": a % 2},
    "an id that repeats": lambda t, a: {"id": t, "ticket": f"q{t}", "response": f"x{t}{a}"},
    "an id and a counter": lambda t, a: {"id": t, "epoch": a, "score": a % 2},
    "the same messages": lambda t, a: {"messages": f"m{t}", "response": f"x{t}{a}"},
    "patches": lambda t, a: {"instance_id": t, "model_patch": f"x{t}{a}", "resolved": a % 2},
    "what was retrieved": lambda t, a: {"user_input": f"q{t}", "retrieved_contexts": a, "response": f"x{t}{a}"},
    "a number for each row": lambda t, a: {"run_id": 4 * t + a, "question": f"q{t}", "output": a},
    "equal rows": lambda t, a: {"question": f"q{t}", "expected": t},
}
ORDINARY = {
    "a category": lambda t, a: {"category": f"k{t}", "question": f"q{t}{a}", "output": "yes", "score": 1},
    "a category named task": lambda t, a: {"task": "abcdef"[t], "messages": f"m{t}{a}", "output": f"x{t}{a}"},
    "a shared context": lambda t, a: {"doc_id": t, "context": f"long {t}", "question": f"q{t}{a}", "answer": a},
    "numbered questions on a context": lambda t, a: {"context": t, "sample": a, "question": f"q{t}{a}", "answer": a},
    "one question on many contexts": lambda t, a: {"question": f"q{t}", "context": f"c{t}{a}", "output": a},
    "samples of text": lambda t, a: {"question": f"q{t}", "sample": f"the text number {t}{a}", "output": a},
    "samples numbered throughout": lambda t, a: {"sample_id": 4 * t + a, "question": f"q{t}", "image": f"{t}{a}.png"},
    "a group's id": lambda t, a: {"id": t, "sentence": f"s{t}{a}", "output": a},
    "a shared instruction": lambda t, a: {"instruction": f"i{t}", "messages": f"m{t}{a}"},
    "other expectations": lambda t, a: {"question": f"q{t}", "expected_output": a},
    "several models": lambda t, a: {"question": f"q{t}", "model": f"m{a}", "output": f"x{t}{a}"},
    "a few duplicates": lambda t, a: {"question": f"q{t}{a if t > 1 else ''}", "output": a},
}


@pytest.mark.parametrize("layout", REPEATED)
def test_rows_that_repeat_a_task_are_warned_of(tmp_path, layout):
    found = warning(tmp_path, write_rows(tmp_path / "rows.csv", [REPEATED[layout](*each) for each in ATTEMPTS]))
    assert "lines 2, 3, 4 and 5 have the same" in found and found.endswith("run with 4 iterations.")
    assert ("`outputs`" in found) == (layout not in ("equal rows", "a counter"))


@pytest.mark.parametrize("layout", ORDINARY)
def test_rows_that_only_share_something_are_not_warned_of(tmp_path, layout):
    assert not warning(tmp_path, write_rows(tmp_path / "rows.jsonl", [ORDINARY[layout](*each) for each in ATTEMPTS]))


def test_attempts_are_found_however_far_apart_they_are(tmp_path):
    rows = [{"question": task, "output": attempt} for attempt in range(2) for task in range(700)]
    assert "lines 1 and 701 have" in warning(tmp_path, write_rows(tmp_path / "rows.jsonl", rows))


def test_a_recorded_target_says_which_field_of_a_source_is_the_output(tmp_path):
    file = write_rows(tmp_path / "rows.jsonl", [{"question": t, "said": f"x{t}{a}"} for t, a in ATTEMPTS])
    assert not warning(tmp_path, file)
    target = {"name": "bot", "kind": "recorded", "inputs": {"output": "case.said"}}
    write_suite(tmp_path, sources=[{"name": "rows", "path": "rows.jsonl"}], targets=[target]).close()
    assert WARNING in " ".join(ok(tmp_path, "apply", "suite.json").err.split())


@pytest.mark.parametrize("counter", [True, False])
def test_tau_bench_is_warned_of_once_it_is_flattened(tmp_path, public_data, counter):
    tasks = list(map(json.loads, (public_data / "tau-bench/airline.jsonl").read_text().splitlines()))
    rows = [
        {name: task[name] for name in ("task", "instruction", "actions")}
        | {"reward": attempt["reward"], "messages": attempt["messages"][:2]}
        | ({"trial": number} if counter else {})
        for task in tasks
        for number, attempt in enumerate(task["attempts"])
    ]
    assert "with 4 iterations" in warning(tmp_path, write_rows(tmp_path / "flat.jsonl", rows))


@pytest.mark.parametrize("file", ["begin/begin_dev_wow.tsv", "llmbar/natural.jsonl", "truthfulqa/TruthfulQA.csv"])
def test_public_data_sets_with_shared_values_are_not_warned_of(tmp_path, public_data, file):
    assert not warning(tmp_path, public_data / file)
