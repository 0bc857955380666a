"""Finds the functions of a Python file and their parameters, without running it."""

import ast
import warnings
from pathlib import Path
from typing import NamedTuple

QUESTION_NAMES = ("question", "query", "input", "prompt", "message", "text", "user_input", "user_message")
"""The usual names of the parameter or column that holds what a user asks."""


class FoundFunction(NamedTuple):
    name: str
    """The function as a target names it, such as `bot.py:answer`."""
    inputs: dict[str, str]
    """The parameters that need a value, or else the first parameter, each with its annotation as text."""
    parameters: list[str]

    @property
    def takes_question(self) -> bool:
        return any(name in QUESTION_NAMES for name in self.inputs)


def functions_in(file: Path, shown: str) -> list[FoundFunction]:
    """Return a file's top-level functions. There are none if it can't be read or parsed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    nodes = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    return [_described(f"{shown}:{name}", node.args) for name, node in nodes.items()]


def _described(name: str, arguments: ast.arguments) -> FoundFunction:
    positional = [*arguments.posonlyargs, *arguments.args]
    required = positional[: len(positional) - len(arguments.defaults)]
    required += [each for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default]
    every = [*positional, *arguments.kwonlyargs]
    inputs = {each.arg: ast.unparse(each.annotation) if each.annotation else "" for each in required or every[:1]}
    return FoundFunction(name, inputs, [each.arg for each in every])
