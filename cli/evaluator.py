"""The `evaltrail evaluator` commands."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from evaltrail.cli.declarations import argument, command_group, option
from evaltrail.cli.kinds import Inputs, KindName, OptionFiles, Options, print_kind, print_kinds
from evaltrail.cli.listings import print_list
from evaltrail.cli.options import AsJson, At, Message, Name, NewName, SuiteName, open_workspace, parse_pairs
from evaltrail.cli.printing import note, print_edit, print_json
from evaltrail.cli.settings import (
    Transform,
    Unset,
    drop_settings,
    hinting_at_unset,
    merge_settings,
    parse_inputs,
    parse_options,
    with_transform,
)
from evaltrail.cli.tables import print_table
from evaltrail.domain.errors import unknown
from evaltrail.domain.scoring.evaluators.judges.custom import TEMPLATE
from evaltrail.domain.scoring.evaluators.registry import KINDS, evaluator_kind
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine import EvaluatorSpec
from evaltrail.presentation.parse_input import parse_objectives

app = command_group()


@app.command()
def configure(
    ctx: typer.Context,
    suite: SuiteName,
    name: Name,
    kind: Annotated[
        str | None, option("--kind KIND", "The kind of evaluator. Required for a new one.", completes="kind")
    ] = None,
    options: Options = None,
    files: OptionFiles = None,
    inputs: Inputs = None,
    targets: Annotated[
        list[str] | None, option("--target TARGET", "Score only this target. Repeatable.", completes="target")
    ] = None,
    objectives: Annotated[
        list[str] | None,
        option("--objective OBJECTIVE", "A metric's goal, such as match=false, 'distance<=2' or score=maximize."),
    ] = None,
    when: Annotated[str | None, option("--when PATH", "Skip cases in which this path is null, empty or false.")] = None,
    extract: Annotated[
        list[str] | None,
        option("--extract PARAM=PATTERN", "Score only the part of an input that a regex group captures."),
    ] = None,
    transform: Transform = None,
    only_for: Annotated[
        str | None,
        option("--for TARGET", "Apply --option, --input and --unset to this target only.", completes="target"),
    ] = None,
    unset: Unset = None,
    new_name: NewName = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Add an evaluator, or change one. Settings that you don't give stay as they are.

    `evaltrail evaluator kinds KIND` lists a kind's parameters. --unset takes a name such as when, targets,
    objectives.distance or per_target.TARGET. For example:

    \b
      evaltrail evaluator configure support close --kind levenshtein \\
        --input expected=case.expected --objective 'distance<=2'
    """
    workspace = open_workspace(ctx)
    opened = workspace.history.latest() or None
    saved = {each.name: each for each in workspace.evaluators.list(suite, at=opened)}
    old = saved.get(name)
    if not (kind := kind or (old.kind if old else None)):
        error = unknown("evaluator", name, saved)
        error.hint = f"{error.hint} To add it, give --kind; `evaltrail evaluator kinds` lists them."
        raise error
    settings: dict[str, Any] = old.model_dump() if old else {"name": name}
    fixed, mapped = parse_options(workspace, evaluator_kind(kind), options, files), parse_inputs(inputs)
    if only_for is None:
        settings = _with_parameters(drop_settings(settings, unset), fixed, mapped)
    else:
        workspace.targets.get(suite, only_for, at=opened)
        overlays = settings.get("per_target", {})
        overlays[only_for] = _with_parameters(drop_settings(overlays.get(only_for, {}), unset), fixed, mapped)
        settings["per_target"] = {target: own for target, own in overlays.items() if any(own.values())}
    settings = merge_settings(
        settings,
        name=new_name,
        kind=kind,
        targets=targets or None,
        when=when,
        extract=parse_pairs(extract, "--extract", "PARAM=PATTERN"),
        objectives=parse_objectives(objectives),
    )
    spec = EvaluatorSpec.parse(with_transform(workspace, settings, transform))
    if old:
        with hinting_at_unset(old.kind, kind):
            done = workspace.evaluators.edit(suite, name, spec, opened=opened, message=message)
    else:
        done = workspace.evaluators.add(suite, spec, message=message)
    print_edit(done, as_json)


@app.command()
def remove(ctx: typer.Context, suite: SuiteName, name: Name, message: Message = None, as_json: AsJson = False) -> None:
    """Remove an evaluator. Earlier runs keep its scores."""
    print_edit(open_workspace(ctx).evaluators.remove(suite, name, message=message), as_json)


@app.command("list")
def list_(ctx: typer.Context, suite: SuiteName, at: At = None, as_json: AsJson = False) -> None:
    """List a suite's evaluators, with their settings."""
    print_list(open_workspace(ctx).evaluators.list(suite, at=at, texts=at is not None), as_json, "evaluator configure")


@app.command()
def kinds(kind: KindName = None, as_json: AsJson = False) -> None:
    """List the kinds of evaluator, or show the parameters of one kind."""
    if kind is None:
        print_kinds(KINDS.values(), "evaluator", as_json)
    else:
        print_kind(evaluator_kind(kind), as_json)


@app.command()
def samples(
    name: Annotated[str | None, argument("SAMPLE", "Print this sample's text.", completes="sample")] = None,
    as_json: AsJson = False,
) -> None:
    """List the sample templates for custom_judge, or print one."""
    if name is not None:
        sample = TEMPLATE.sample(name)
        if as_json:
            print_json(asdict(sample))
        else:
            typer.echo(sample.text)
    elif as_json:
        print_json([asdict(sample) for sample in TEMPLATE.samples])
    else:
        rows = ([sample.name, sample.about] for sample in TEMPLATE.samples)
        print_table(["Sample", "What it asks"], rows, whole=[0], wrap=True)
        note("\nUse one with --kind custom_judge --option template=sample:NAME.", "dim")


def _with_parameters(settings: dict[str, Any], fixed: dict[str, Json], mapped: dict[str, str]) -> dict[str, Any]:
    """Add options (`fixed`) and inputs (`mapped`) to an evaluator's settings, replacing any of the same name."""
    options = {name: value for name, value in settings.get("options", {}).items() if name not in mapped}
    inputs = {name: path for name, path in settings.get("inputs", {}).items() if name not in fixed}
    return settings | {"options": options | fixed, "inputs": inputs | mapped}
