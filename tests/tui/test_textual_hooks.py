"""The TUI relies on two private methods of Textual, in one module. test_frame.py tests what they are for."""

import ast
import inspect
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import pytest
from textual.app import App
from textual.message_pump import MessagePump

from evaltrail import tui
from evaltrail.tui.base import textual_hooks


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (textual_hooks.ReportsHandlerErrors._dispatch_message, MessagePump._dispatch_message),
        (textual_hooks.ErrorReportingApp._handle_exception, App._handle_exception),
    ],
)
def test_textual_still_has_the_private_methods_that_we_override(ours, theirs):
    assert list(inspect.signature(ours).parameters) == list(inspect.signature(theirs).parameters)
    assert inspect.iscoroutinefunction(ours) == inspect.iscoroutinefunction(theirs)


def private_names(cls):
    """Return the names with one leading underscore that a class defines, or reads or sets on `self`."""
    nodes = ast.walk(ast.parse(inspect.getsource(cls)))
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"}
    methods = {name for name, value in vars(cls).items() if inspect.isfunction(value)}
    return {name for name in used | methods if name.startswith("_") and not name.startswith("__")}


def test_no_other_widget_uses_or_shadows_a_private_name_of_textual():
    modules = [import_module(found.name) for found in walk_packages(tui.__path__, "evaltrail.tui.")]
    widgets = {
        cls
        for module in modules
        for _, cls in inspect.getmembers(module, inspect.isclass)
        if issubclass(cls, MessagePump) and cls.__module__ == module.__name__
    }
    bases = {base for cls in widgets for base in cls.__mro__ if base.__module__.startswith("textual.")}
    theirs = {base: private_names(base) for base in bases}
    clashes = {
        (Path(inspect.getfile(cls)).name, name)
        for cls in widgets
        for name in private_names(cls) & set().union(*(theirs.get(base, ()) for base in cls.__mro__))
    }
    assert clashes == {("textual_hooks.py", "_dispatch_message"), ("textual_hooks.py", "_handle_exception")}
