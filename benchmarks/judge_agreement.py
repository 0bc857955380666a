"""How often the faithfulness judge agrees with a table's labels, beside two baselines that call no model.

The defaults fit the BEGIN data set. benchmarks/README.md has the method.
"""

import argparse
import json
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from markdown import print_table

from evaltrail.cli.run.progress import showing_progress
from evaltrail.domain.errors import unknown
from evaltrail.domain.stats.intervals import wilson
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import (
    ConnectionSpec,
    EvaltrailError,
    EvaluatorSpec,
    Refused,
    RunOptions,
    TargetSpec,
    TrialView,
    Unfinished,
    Workspace,
)

SUITE = "agreement"
OVERLAP = 0.5
Verdicts = Mapping[str, bool | None]
"""Whether each case is faithful, by its name. None stands for an error."""


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("table", type=Path, help="any file that `case import` reads")
    parser.add_argument("--model", required=True, help="the judge")
    parser.add_argument("--base-url", help="an OpenAI-compatible endpoint; without it, OpenAI's variables count")
    parser.add_argument("--api-key-env", help="the variable that holds the key")
    parser.add_argument("--question", default="message", help="the column of questions")
    parser.add_argument("--contexts", default="knowledge", help="the column of documents")
    parser.add_argument("--answer", default="response", help="the column of answers")
    parser.add_argument("--label", default="begin_label", help="the column of labels")
    parser.add_argument("--positive", default="Fully attributable", help="the label of a faithful answer")
    parser.add_argument("--at-least", type=int, choices=range(2, 6), default=5, help="the score that means faithful")
    parser.add_argument("--sample", type=int, help="judge only so many rows, drawn at random")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--concurrency", type=int, default=4, help="calls at once")
    parser.add_argument("--timeout", type=float, default=120, help="seconds that a call may take")
    asked = parser.parse_args()
    if asked.sample is not None and asked.sample < 1:
        parser.error("--sample must be 1 or more")
    return asked


def read_labels(workspace: Workspace, asked: argparse.Namespace) -> dict[str, bool]:
    workspace.cases.import_file(SUITE, str(asked.table.resolve()))
    columns = [column.name for column in workspace.suites.get(SUITE).columns]
    for name in (asked.question, asked.contexts, asked.answer, asked.label):
        if name not in columns:
            raise unknown("column", name, columns)
    labels = {
        case.name: as_text(case.values.get(asked.label)).strip().casefold() for case in workspace.cases.list(SUITE)
    }
    if unlabelled := [name for name, label in labels.items() if not label]:
        raise Refused(f"Rows without a label: {len(unlabelled):,}, such as {unlabelled[0]!r}.", "Label or remove them.")
    if (positive := asked.positive.strip().casefold()) not in labels.values():
        raise unknown("label", asked.positive, sorted(set(labels.values())))
    return {name: label == positive for name, label in labels.items()}


def path(column: str) -> str:
    return f"case[{json.dumps(column)}]"


def scored(workspace: Workspace, evaluator: EvaluatorSpec, options: RunOptions) -> list[TrialView]:
    workspace.evaluators.add(SUITE, evaluator)
    with showing_progress() as show:
        run = workspace.runs.start(SUITE, options, on_progress=show)
    if run.status != "completed":
        raise Unfinished(f"The run ended after {run.scored:,} of {run.trials:,} rows. {run.reason}")
    return list(workspace.trials.list(run.id))


def verdicts(trials: Sequence[TrialView], metric: str, least: float) -> Verdicts:
    return {each.case: each.metrics[metric] >= least if metric in each.metrics else None for each in trials}


def line(name: str, said: Verdicts, labels: Mapping[str, bool]) -> list[str]:
    """An error agrees with no label, and stays in the count of rows."""
    pairs = Counter((said[case], label) for case, label in labels.items())
    agreed, errors = pairs[True, True] + pairs[False, False], pairs[None, True] + pairs[None, False]
    bounds = wilson(agreed, len(labels))
    assert bounds
    counts = (len(labels), agreed, pairs[True, False], pairs[False, True], errors)
    return [name, f"{agreed / len(labels):.1%}", f"{bounds.low:.1%} to {bounds.high:.1%}", *map(str, counts)]


def baselines(overlap: Verdicts, labels: Mapping[str, bool], rows: str) -> list[list[str]]:
    commoner = sum(labels.values()) * 2 > len(labels)
    return [
        line(f"Always {'faithful' if commoner else 'unfaithful'}{rows}", dict.fromkeys(labels, commoner), labels),
        line(f"ROUGE-2 precision >= {OVERLAP}{rows}", overlap, labels),
    ]


def measure(workspace: Workspace, asked: argparse.Namespace) -> None:
    labels = read_labels(workspace, asked)
    drawn = random.Random(asked.seed).sample(list(labels), min(asked.sample or len(labels), len(labels)))
    sample = {name: labels[name] for name in drawn}
    endpoint = {"name": "judge", "base_url": asked.base_url, "api_key_env": asked.api_key_env}
    workspace.connections.add(SUITE, ConnectionSpec.parse(endpoint))
    answers = {"name": "answers", "kind": "recorded", "inputs": {"output": path(asked.answer)}}
    workspace.targets.add(SUITE, TargetSpec.parse(answers))

    rouge = {"kind": "rouge", "options": {"variant": "rouge2"}, "inputs": {"expected": path(asked.contexts)}}
    trials = scored(workspace, EvaluatorSpec.parse({"name": "overlap", **rouge}), RunOptions.parse({}))
    overlap = verdicts(trials, "overlap.precision", OVERLAP)

    judge = {
        "name": "judge",
        "kind": "faithfulness",
        "options": {"connection": "judge", "model": asked.model},
        "inputs": {"question": path(asked.question), "contexts": path(asked.contexts)},
    }
    options = RunOptions.parse({"cases": drawn, "concurrency": asked.concurrency, "timeout": asked.timeout})
    trials = scored(workspace, EvaluatorSpec.parse(judge), options)
    judged = verdicts(trials, "judge.score", asked.at_least)

    lines = [line(f"{asked.model}, score >= {asked.at_least}", judged, sample), *baselines(overlap, sample, "")]
    if len(sample) < len(labels):
        lines += baselines(overlap, labels, ", whole table")
    print(f"{asked.table.name}: {len(sample):,} of {len(labels):,} rows, {sum(sample.values()):,} labelled faithful.\n")
    print_table(["Method", "Agreement", "95% interval", "Rows", "Agreed", "Too lenient", "Too strict", "Errors"], lines)
    errors = Counter(each.evaluator_errors.get("judge") or each.reason for each in trials if judged[each.case] is None)
    if errors:
        print(f"\nThe judge gave no score for {errors.total():,} of the rows. They count as disagreements.")
        for error, count in errors.most_common(5):
            print(f"- {count:,}: {error}")


def main() -> int:
    asked = arguments()
    try:
        with tempfile.TemporaryDirectory() as folder, Workspace(folder, search=False) as workspace:
            measure(workspace, asked)
    except EvaltrailError as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, Refused) else 3
    return 0


if __name__ == "__main__":
    sys.exit(main())
