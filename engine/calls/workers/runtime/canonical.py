"""Formats code as text that depends neither on its layout nor on the version of Python that parsed it.

`ast.dump` won't do, because each version of Python adds fields, and 3.13 leaves out empty ones.
"""

from __future__ import annotations

import ast
from typing import Any

_IGNORED = {"ctx", "type_comment"}
_DOCUMENTED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def canonical(node: Any, *, docstrings: bool) -> str:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Constant):
        return f"Constant({node.value!a})"
    if isinstance(node, list):
        return f"[{','.join([canonical(item, docstrings=docstrings) for item in node])}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = []
    for name in sorted(node._fields):
        value: Any = getattr(node, name, None)
        if name == "body" and not docstrings and isinstance(node, _DOCUMENTED):
            value = [each for each in value if not is_docstring(each)]
        elif isinstance(node, ast.JoinedStr):
            # Some releases of Python 3.12 put empty texts into a format specification.
            value = [each for each in value if getattr(each, "value", None) != ""]
        if value is not None and value != [] and name not in _IGNORED:
            fields.append(f"{name}={canonical(value, docstrings=docstrings)}")
    return f"{type(node).__name__}({','.join(fields)})"
