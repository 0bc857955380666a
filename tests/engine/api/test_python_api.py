"""The Python API: its exports, and the manual's example."""

import ast
import inspect
import re
import runpy
import sys
from functools import cache
from pathlib import Path
from typing import get_args, get_origin, get_type_hints

import evaltrail.engine as api
from evaltrail.cli.main import COMMANDS, load_command
from evaltrail.engine import frontend
from support.cli import ok
from support.manual import ROOT

PAGE = (ROOT / "docs/scripting.md").read_text()


def typing_imports(module):
    blocks = [node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.If)]
    found = {}
    for block in blocks:
        if ast.unparse(block.test) == "TYPE_CHECKING":
            exec(compile(ast.Module(block.body, []), module.__name__, "exec"), found)
    del found["__builtins__"]
    return found


@cache
def names_in(module):
    source = inspect.getsource(module := sys.modules[module])
    return vars(module) | (typing_imports(module) if "if TYPE_CHECKING:" in source else {})


def own_classes(hint):
    if isinstance(kind := get_origin(hint) or hint, type) and kind.__module__.startswith("evaltrail."):
        yield kind
    for each in hint if isinstance(hint, list) else get_args(hint):
        yield from own_classes(each)


def public_hints(kind):
    yield from (each for base in getattr(kind, "__orig_bases__", ()) for each in get_args(base))  # a mapping's items
    for base in (each for each in kind.__mro__ if each.__module__.startswith("evaltrail.")):
        fields = {name: hint for name, hint in inspect.get_annotations(base).items() if not name.startswith("_")}
        yield from get_type_hints(
            type("Fields", (), {"__annotations__": fields}), {}, names_in(base.__module__)
        ).values()
        for name, member in list(vars(base).items()):
            function = getattr(member, "fget", None) or getattr(member, "func", member)
            if inspect.isfunction(function) and not name.startswith("_"):
                yield from get_type_hints(function, names_in(base.__module__)).values()


def test_the_exported_classes_are_exactly_those_that_a_workspace_leads_to():
    exported = {each for name in api.__all__ if isinstance(each := getattr(api, name), type)} - {api.Json}
    # Most members of these are internal. docs/plugins.md lists those that a plug-in may use.
    exported -= {api.EvaluatorKind, api.MetricSpec, api.TargetKind, api.TargetContext, api.CallFailed}
    exported -= {api.PytestTrial, api.CheckResult}  # A test gets these from its fixture.
    reached, waiting = (
        set(),
        [api.Workspace, api.RunResult, *(each for each in exported if issubclass(each, BaseException))],
    )
    while waiting:
        if (kind := waiting.pop()) not in reached:
            reached.add(kind)
            waiting += [each for hint in public_hints(kind) for each in own_classes(hint)]
    assert sorted(each.__name__ for each in reached ^ exported) == []


def test_help_describes_every_attribute_of_a_workspace_and_all_their_methods(tmp_path):
    workspace = api.Workspace(tmp_path, search=False)
    for owner in (workspace, *(getattr(workspace, name) for name in api.Workspace.__annotations__)):
        assert type(owner).__doc__, owner
        methods = inspect.getmembers(type(owner), inspect.isfunction)
        assert [name for name, method in methods if not name.startswith("_") and not method.__doc__] == []


def test_type_checkers_see_the_names_that_programs_do():
    for module in (api, frontend):
        stubbed = {}
        exec(Path(module.__file__).with_suffix(".pyi").read_text(), {}, stubbed)
        assert stubbed == {name: getattr(module, name) for name in module.__all__}


def test_every_command_has_a_method(tmp_path):
    workspace = api.Workspace(tmp_path, search=False)
    rows = re.findall(r"^\| (`.*`) \| (`.*`) \|$", PAGE, re.M)
    for method in (each for _, methods in rows for each in re.findall("`(.*?)`", methods)):
        noun, _, verb = method.rpartition(".")
        assert callable(getattr(getattr(workspace, noun) if noun else workspace, verb))
    listed = {"demo", "init", *(each for commands, _ in rows for each in re.findall("`(.*?)`", commands))}
    for noun in COMMANDS.keys() - listed:
        for verb in load_command(noun).commands:
            method = "get" if verb == "show" else verb
            assert f"{noun} {verb}" in listed or hasattr(getattr(workspace, f"{noun}s"), method), (noun, verb)
    assert workspace.evaluators.kinds() == ok(tmp_path, "evaluator", "kinds", "--json").json
    assert workspace.suites.schema() == ok(tmp_path, "suite", "schema", "--json").json


def test_the_manuals_example_does_the_whole_job_and_prints_what_the_manual_says(tmp_path, monkeypatch, capsys):
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.S):
        (tmp_path / name).write_text(code)
    monkeypatch.chdir(tmp_path)
    runpy.run_path("evaluate.py")
    assert capsys.readouterr().out == re.search(r"```text\n(.*?)```", PAGE, re.S)[1]
    assert "shipping" in (tmp_path / "report.html").read_text()
    with api.Workspace(tmp_path) as workspace:
        assert [(each.case, each.label.verdict) for each in workspace.reviews.list(1)] == [("shipping", "fail")]
