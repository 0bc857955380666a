"""Measures how often the faithfulness judge, and two baselines that call no model, agree with a table's labels.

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
MIN_OVERLAP = 0.5
Verdicts = Mapping[str, bool | None]
"""Maps each case's name to True if it was judged faithful, or to None if the evaluator had an error."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("table", type=Path, help="any file that `case import` reads")
    parser.add_argument("--model", required=True, help="the judge's model")
    parser.add_argument("--base-url", help="an OpenAI-compatible endpoint; the default is OPENAI_BASE_URL, else OpenAI")
    parser.add_argument("--api-key-env", help="the variable that holds the key")
    parser.add_argument("--question", default="message", help="the column of questions")
    parser.add_argument("--contexts", default="knowledge", help="the column of documents")
    parser.add_argument("--answer", default="response", help="the column of answers")
    parser.add_argument("--label", default="begin_label", help="the column of labels")
    parser.add_argument("--positive", default="Fully attributable", help="the label of a faithful answer")
    parser.add_argument("--at-least", type=int, choices=range(2, 6), default=5, help="the score that means faithful")
    parser.add_argument("--sample", type=int, help="judge only this many rows, drawn at random")
    parser.add_argument("--seed", type=int, default=0, help="the seed for drawing the sample")
    parser.add_argument("--set-aside", type=int, default=0, help="leave out a sample of this size, used for tuning")
    parser.add_argument("--temperature", type=float, help="the judge's temperature; the default is the server's")
    parser.add_argument("--concurrency", type=int, default=4, help="the number of simultaneous calls")
    parser.add_argument("--timeout", type=float, default=120, help="seconds that a call may take")
    args = parser.parse_args()
    if args.sample is not None and args.sample < 1:
        parser.error("--sample must be 1 or more")
    if args.set_aside < 0:
        parser.error("--set-aside must be 0 or more")
    return args


def read_labels(workspace: Workspace, args: argparse.Namespace) -> dict[str, bool]:
    workspace.cases.import_file(SUITE, str(args.table.resolve()))
    columns = [column.name for column in workspace.suites.get(SUITE).columns]
    for name in (args.question, args.contexts, args.answer, args.label):
        if name not in columns:
            raise unknown("column", name, columns)
    labels = {
        case.name: as_text(case.values.get(args.label)).strip().casefold() for case in workspace.cases.list(SUITE)
    }
    if unlabelled := [name for name, label in labels.items() if not label]:
        raise Refused(f"Rows without a label: {len(unlabelled):,}, such as {unlabelled[0]!r}.", "Label or remove them.")
    if (positive := args.positive.strip().casefold()) not in labels.values():
        raise unknown("label", args.positive, sorted(set(labels.values())))
    return {name: label == positive for name, label in labels.items()}


def column_path(column: str) -> str:
    return f"case[{json.dumps(column)}]"


def run_evaluator(workspace: Workspace, evaluator: EvaluatorSpec, options: RunOptions) -> list[TrialView]:
    workspace.evaluators.add(SUITE, evaluator)
    with showing_progress() as show:
        run = workspace.runs.start(SUITE, options, on_progress=show)
    if run.status != "completed":
        raise Unfinished(f"The run ended after {run.scored:,} of {run.trials:,} rows. {run.reason}")
    return list(workspace.trials.list(run.id))


def verdicts(trials: Sequence[TrialView], metric: str, threshold: float) -> Verdicts:
    return {each.case: each.metrics[metric] >= threshold if metric in each.metrics else None for each in trials}


def result_row(name: str, predicted: Verdicts, labels: Mapping[str, bool]) -> list[str]:
    """Return one method's row of the results table. An error counts as a disagreement."""
    pairs = Counter((predicted[case], label) for case, label in labels.items())
    agreed, errors = pairs[True, True] + pairs[False, False], pairs[None, True] + pairs[None, False]
    bounds = wilson(agreed, len(labels))
    assert bounds
    counts = (len(labels), agreed, pairs[True, False], pairs[False, True], errors)
    return [name, f"{agreed / len(labels):.1%}", f"{bounds.low:.1%} to {bounds.high:.1%}", *map(str, counts)]


def baseline_rows(overlap: Verdicts, labels: Mapping[str, bool], suffix: str = "") -> list[list[str]]:
    majority = sum(labels.values()) * 2 > len(labels)
    constant = "Always faithful" if majority else "Always unfaithful"
    return [
        result_row(constant + suffix, dict.fromkeys(labels, majority), labels),
        result_row(f"ROUGE-2 precision >= {MIN_OVERLAP}{suffix}", overlap, labels),
    ]


def draw(names: list[str], args: argparse.Namespace) -> list[str]:
    """Return the rows to judge. They share none with the sample of `--set-aside` rows that the same seed gives."""
    if args.set_aside >= len(names):
        raise Refused(f"--set-aside leaves none of the table's {len(names):,} rows.")
    generator = random.Random(args.seed)
    set_aside = set(generator.sample(names, args.set_aside))
    rest = [name for name in names if name not in set_aside]
    return generator.sample(rest, min(args.sample or len(rest), len(rest)))


def measure(workspace: Workspace, args: argparse.Namespace) -> None:
    labels = read_labels(workspace, args)
    drawn = draw(list(labels), args)
    sample = {name: labels[name] for name in drawn}
    endpoint = {"name": "judge", "base_url": args.base_url, "api_key_env": args.api_key_env}
    workspace.connections.add(SUITE, ConnectionSpec.parse(endpoint))
    answers = {"name": "answers", "kind": "recorded", "inputs": {"output": column_path(args.answer)}}
    workspace.targets.add(SUITE, TargetSpec.parse(answers))

    rouge = {"kind": "rouge", "options": {"variant": "rouge2"}, "inputs": {"expected": column_path(args.contexts)}}
    trials = run_evaluator(workspace, EvaluatorSpec.parse({"name": "overlap", **rouge}), RunOptions.parse({}))
    overlap = verdicts(trials, "overlap.precision", MIN_OVERLAP)

    params = {} if args.temperature is None else {"params": {"temperature": args.temperature}}
    judge = {
        "name": "judge",
        "kind": "faithfulness",
        "options": {"connection": "judge", "model": args.model} | params,
        "inputs": {"question": column_path(args.question), "contexts": column_path(args.contexts)},
    }
    options = RunOptions.parse({"cases": drawn, "concurrency": args.concurrency, "timeout": args.timeout})
    trials = run_evaluator(workspace, EvaluatorSpec.parse(judge), options)
    judged = verdicts(trials, "judge.score", args.at_least)

    lines = [result_row(f"{args.model}, score >= {args.at_least}", judged, sample), *baseline_rows(overlap, sample)]
    if len(sample) < len(labels):
        lines += baseline_rows(overlap, labels, ", whole table")
    print(f"{args.table.name}: {len(sample):,} of {len(labels):,} rows, {sum(sample.values()):,} labelled faithful.\n")
    print_table(["Method", "Agreement", "95% interval", "Rows", "Agreed", "Too lenient", "Too strict", "Errors"], lines)
    errors = Counter(each.evaluator_errors.get("judge") or each.reason for each in trials if judged[each.case] is None)
    if errors:
        print(f"\nThe judge gave no score for {errors.total():,} of the rows. They count as disagreements.")
        for error, count in errors.most_common(5):
            print(f"- {count:,}: {error}")


def main() -> int:
    args = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as folder, Workspace(folder, search=False) as workspace:
            measure(workspace, args)
    except EvaltrailError as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, Refused) else 3
    return 0


if __name__ == "__main__":
    sys.exit(main())
