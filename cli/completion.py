"""What Tab offers for arguments and options. It is loaded only for completion."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from typer import _completion_shared as scripts

from evaltrail.domain.errors import EvaltrailError

if TYPE_CHECKING:
    from evaltrail.engine import Workspace

_MOST = 200
# Typer's scripts put what is offered on the command line unquoted, and zsh's evaluates it.
_NEEDS_NO_QUOTES = re.compile(r"\w[\w.@/+-]*")
_PARTS = ("column", "source", "connection", "target", "evaluator")


def mend_zsh_script() -> None:
    """zsh runs Typer's script at the first Tab, when it only defines its function. So that Tab would do nothing."""
    call = "[[ $funcstack[1] != _%(prog_name)s ]] || %(complete_func)s"
    scripts._completion_scripts["zsh"] = scripts.COMPLETION_SCRIPT_ZSH + call


def offer_names(command: Any, path: tuple[str, ...]) -> None:
    """Teach a command, or every verb of a noun, to complete its parameters."""
    for verb, leaf in getattr(command, "commands", {}).items():
        offer_names(leaf, (*path, verb))
    for parameter in command.params:
        if sort := _sort_of(parameter, path):
            parameter._custom_shell_complete = partial(_complete, sort)


def _sort_of(parameter: Any, path: tuple[str, ...]) -> str | None:
    """By its placeholder in the help, or by its flag or its noun where that is only `NAME`."""
    shown, flag, noun = parameter.metavar or "", parameter.opts[-1], path[0]
    if shown == "KIND":
        return f"{noun} kind"
    if shown == "NAME" and flag.startswith("--"):
        return flag[2:] if flag[2:] in (*_PARTS, "suite", "case") else None
    if path[-1] == "create" or (shown == "NAME" and path[-1] == "add"):
        return None
    if shown == "NAME":
        return noun
    if shown.startswith("RUN"):
        return "run"
    return shown.lower() if shown in ("SUITE", "SUITE|FILE", "TARGET", "CASE", "OUTCOME", "SAMPLE") else None


def _complete(sort: str, ctx: Any, _: Any, begun: str) -> list[str]:
    from evaltrail.engine import Workspace

    folder = ctx.find_root().params["folder"]
    # An option that still lacks its value ends the parse, and leaves the arguments before it unassigned.
    arguments = (each.name for each in ctx.command.params if not each.opts[-1].startswith("-"))
    given = ctx.params | dict(zip(arguments, ctx.args, strict=False))
    try:
        with Workspace(Path(folder or ".").expanduser(), search=folder is None) as workspace:
            names = _names(workspace, sort, given, begun)
            fitting = (name for name in names if name.startswith(begun) and _NEEDS_NO_QUOTES.fullmatch(name))
            return list(dict.fromkeys(islice(fitting, _MOST)))
    except (EvaltrailError, OSError):
        return []  # a half-typed line is no place for a message; the command itself will give it


def _names(workspace: "Workspace", sort: str, given: dict[str, Any], begun: str) -> Iterable[str]:
    if fixed := _FIXED.get(sort):
        return fixed(workspace)
    if sort == "run":
        if "@" in begun:
            return [f"{suite.name}@latest" for suite in workspace.suites.list()]
        numbers = [str(number) for number in workspace.runs.endings()]
        return ["latest", *numbers] if numbers else []
    if sort.startswith("suite"):
        names = [suite.name for suite in workspace.suites.list(archived=True)]
        # A shell offers files only where nothing else is offered.
        files = (each for each in workspace.folder.iterdir() if each.suffix in (".yaml", ".yml", ".json"))
        return [*names, *sorted(each.name for each in files)] if sort == "suite|file" else names
    run, name = given.get("run"), given.get("suite")
    if "run" in given:
        suite = workspace.suites.of_run(run or "latest")
    elif name:
        suite = workspace.suites.get(name)
    else:
        return []
    if sort == "case":
        return [case.name for case in workspace.cases.page(suite.name, 0, _MOST * 10, text=begun)]
    return [part.name for part in getattr(suite, f"{sort}s")]


def _outcomes(_: "Workspace") -> Iterable[str]:
    from evaltrail.engine import Outcome

    return get_args(Outcome)


_FIXED: dict[str, Callable[["Workspace"], Iterable[str]]] = {
    "target kind": lambda workspace: [each["kind"] for each in workspace.targets.kinds()],
    "evaluator kind": lambda workspace: [each["kind"] for each in workspace.evaluators.kinds()],
    "sample": lambda workspace: workspace.evaluators.samples(),
    "outcome": _outcomes,
}
