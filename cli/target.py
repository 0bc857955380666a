"""The `evaltrail target` commands."""

from typing import Annotated

import typer

from evaltrail.cli import exits
from evaltrail.cli.declarations import argument, command_group, option
from evaltrail.cli.kinds import Inputs, KindName, OptionFiles, Options, print_kind, print_kinds
from evaltrail.cli.listings import print_list
from evaltrail.cli.options import AsJson, At, Message, Name, NameToAdd, NewName, SuiteName, open_workspace, parse_pairs
from evaltrail.cli.printing import print_edit, print_json
from evaltrail.cli.settings import (
    Transform,
    Unset,
    drop_none,
    drop_settings,
    hinting_at_unset,
    merge_settings,
    parse_inputs,
    parse_options,
    read_part,
    with_transform,
)
from evaltrail.domain.errors import within
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import plain
from evaltrail.engine import TargetSpec, Workspace
from evaltrail.engine.frontend import TARGET_KINDS, rebase_user, target_kind
from evaltrail.presentation.parse_input import parameter_of

app = command_group()

_KIND = option("--kind KIND", f"One of: {', '.join(TARGET_KINDS.built_in)}, or a plug-in's.", completes="kind")
Answer = Annotated[str | None, option("--answer PATH", "What evaluators score by default, such as output.answer.")]
Messages = Annotated[str | None, option("--messages PATH", "The path to an agent's messages, such as output.steps.")]
Turns = Annotated[str | None, option("--turns PATH", "Hold a conversation with the turns there, such as case.turns.")]
User = Annotated[
    list[str] | None,
    option("--user KEY=VALUE", "Simulate a user: connection, model, goal and params, or function and python."),
]
MaxTurns = Annotated[int | None, option("--max-turns N", "The most turns with a simulated user. Default: 10.")]


def _conversation(
    workspace: Workspace, old: Json, turns: str | None, user: list[str] | None, max_turns: int | None
) -> dict[str, Json] | None:
    """Return a target's `conversation` with the flags' changes, or None if there is none."""
    typed: dict[str, Json] = dict(parse_pairs(user, "--user"))
    if "params" in typed:
        with within("--user params"):
            typed["params"] = parameter_of(target_kind("chat"), "params").parse(typed["params"])
    typed = rebase_user(typed, workspace.folder, workspace.root)
    return merge_settings(drop_none(**old or {}), turns=turns, user=typed or None, max_turns=max_turns) or None


@app.command()
def add(
    ctx: typer.Context,
    suite: SuiteName,
    name: NameToAdd,
    kind: Annotated[str, _KIND],
    options: Options = None,
    files: OptionFiles = None,
    inputs: Inputs = None,
    answer: Answer = None,
    messages: Messages = None,
    transform: Transform = None,
    turns: Turns = None,
    user: User = None,
    max_turns: MaxTurns = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Add a target: the function, model or endpoint to test.

    `evaltrail target kinds KIND` lists a kind's options. For example:

    \b
      evaltrail target add support bot --kind python \\
        --option function=bot.py:answer --input text=case.question
    """
    workspace = open_workspace(ctx)
    typed = parse_options(workspace, target_kind(kind), options, files)
    settings: dict[str, Json] = {"name": name, "kind": kind, "options": typed, "inputs": parse_inputs(inputs)}
    settings["conversation"] = _conversation(workspace, None, turns, user, max_turns)
    settings = with_transform(workspace, settings, transform)
    spec = TargetSpec.parse(settings | {"answer": answer, "messages": messages})
    print_edit(workspace.targets.add(suite, spec, message=message), as_json)


@app.command()
def edit(
    ctx: typer.Context,
    suite: SuiteName,
    name: Name,
    kind: Annotated[str | None, _KIND] = None,
    options: Options = None,
    files: OptionFiles = None,
    inputs: Inputs = None,
    answer: Answer = None,
    messages: Messages = None,
    transform: Transform = None,
    turns: Turns = None,
    user: User = None,
    max_turns: MaxTurns = None,
    unset: Unset = None,
    new_name: NewName = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Change a target. Settings that you don't give stay as they are.

    --unset takes a name such as options.system, inputs, answer, conversation or conversation.user.
    """
    workspace = open_workspace(ctx)
    old, opened = read_part(workspace, workspace.targets, suite, name)
    settings = merge_settings(
        drop_settings(old.model_dump(), unset),
        name=new_name,
        kind=kind,
        options=parse_options(workspace, target_kind(kind or old.kind), options, files),
        inputs=parse_inputs(inputs),
        answer=answer,
        messages=messages,
    )
    settings["conversation"] = _conversation(workspace, settings.get("conversation"), turns, user, max_turns)
    settings = with_transform(workspace, settings, transform)
    with hinting_at_unset(old.kind, kind):
        done = workspace.targets.edit(suite, name, TargetSpec.parse(settings), opened=opened, message=message)
    print_edit(done, as_json)


@app.command()
def remove(ctx: typer.Context, suite: SuiteName, name: Name, message: Message = None, as_json: AsJson = False) -> None:
    """Remove a target. Earlier runs keep its results."""
    print_edit(open_workspace(ctx).targets.remove(suite, name, message=message), as_json)


@app.command("list")
def list_(ctx: typer.Context, suite: SuiteName, at: At = None, as_json: AsJson = False) -> None:
    """List a suite's targets, with their settings."""
    print_list(open_workspace(ctx).targets.list(suite, at=at, texts=at is not None), as_json, "target add")


@app.command("try")
def try_(
    ctx: typer.Context,
    suite: SuiteName,
    name: Annotated[str | None, argument("NAME", "The target to call. Default: the first.", completes="part")] = None,
    case: Annotated[str | None, option("--case NAME", "The case to try. Default: the first.", completes="case")] = None,
    timeout: Annotated[float, option("--timeout SECONDS", "How long a call may take.")] = 120,
    as_json: AsJson = False,
) -> None:
    """Call a target on one case and score its output, without recording anything.

    Exits with 1 if the trial fails or errs.
    """
    from evaltrail.cli.trial_detail import print_trial

    detail = open_workspace(ctx).trials.try_one(suite, name, case, timeout=timeout)
    if as_json:
        more = {"values": detail.case.values, "checks": [vars(each) for each in detail.checks], "trace": detail.trace}
        print_json(detail.trial.as_json() | plain(more))
    else:
        print_trial(detail)
    if detail.trial.outcome in ("failed", "error"):
        raise typer.Exit(exits.FAILED)


@app.command()
def kinds(kind: KindName = None, as_json: AsJson = False) -> None:
    """List the kinds of target, or show the options of one kind."""
    if kind is None:
        print_kinds(TARGET_KINDS.values(), "target", as_json)
    else:
        print_kind(target_kind(kind), as_json)
