"""Lists the names that Tab offers in a shell. This module is imported only when a shell asks."""

import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any, get_args

import typer

from evaltrail.engine import EvaltrailError, Outcome, Workspace
from evaltrail.engine.frontend import named_checks
from evaltrail.presentation.logged_warnings import showing_logged_warnings

_SUGGESTIONS = 200
# Typer's scripts put a suggestion on the command line unquoted, and the zsh script evaluates it.
_NEEDS_NO_QUOTES = re.compile(r"\w[\w.@/+#-]*")


def suggestions(what: str, ctx: typer.Context, prefix: str) -> list[str]:
    """Return shell completions that start with `prefix`. `what` says which names to list, such as "suite" or "run"."""
    folder = ctx.find_root().params["folder"]
    if what in ("part", "kind"):
        assert ctx.parent
        what = f"{ctx.parent.info_name} kind" if what == "kind" else str(ctx.parent.info_name)
    # An option that still lacks its value ends the parse, and leaves the arguments before it unassigned.
    arguments = (each.name for each in ctx.command.params if not each.opts[-1].startswith("-"))
    given = ctx.params | dict(zip(arguments, ctx.args, strict=False))
    try:
        with (
            showing_logged_warnings(lambda _: None),  # A warning would be printed into the line that is being typed.
            Workspace(Path(folder or ".").expanduser(), search=folder is None) as workspace,
        ):
            names = _names(workspace, what, given, prefix)
            matching = (name for name in names if name.startswith(prefix) and _NEEDS_NO_QUOTES.fullmatch(name))
            return list(dict.fromkeys(islice(matching, _SUGGESTIONS)))
    except (EvaltrailError, OSError):
        return []  # the command itself will report the error once it is entered


def _names(workspace: Workspace, what: str, given: dict[Any, Any], prefix: str) -> Iterable[str]:
    match what:
        case "target kind":
            return [each["kind"] for each in workspace.targets.kinds()]
        case "evaluator kind":
            return [each["kind"] for each in workspace.evaluators.kinds()]
        case "sample":
            return workspace.evaluators.samples()
        case "outcome":
            return get_args(Outcome)
        case "run" if "@" in prefix:
            return [f"{suite.name}@latest" for suite in workspace.suites.list()]
        case "run":
            numbers = [str(number) for number in workspace.runs.endings()]
            return ["latest", *numbers] if numbers else []
        case "suite":
            return [suite.name for suite in workspace.suites.list(archived=True)]
        case "suite or file":  # a shell offers files by itself only if nothing else is offered
            files = (each.name for each in workspace.folder.iterdir() if each.suffix in (".yaml", ".yml", ".json"))
            return [*_names(workspace, "suite", given, prefix), *sorted(files)]
    if "run" in given:
        suite = workspace.suites.of_run(given["run"] or "latest")
    elif given.get("suite"):
        suite = workspace.suites.get(given["suite"])
    else:
        return []
    if what == "check":
        return named_checks(workspace.cases.get(suite.name, given.get("name") or "").checks)
    if what == "case":
        return [case.name for case in workspace.cases.page(suite.name, 0, _SUGGESTIONS * 10, text=prefix)]
    return [part.name for part in getattr(suite, f"{what}s")]
