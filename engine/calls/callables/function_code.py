"""Reads the code of a live function: a digest of its source, and the names that it looks up."""

import ast
import dis
import hashlib
import inspect
import linecache
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from evaltrail.engine.calls.workers.runtime.canonical import canonical

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_LOADS_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_LOADS_ENCLOSED = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_LOADS_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD"}
_FILLERS = {"NOP", "EXTENDED_ARG", "PUSH_NULL"}
_KINDS_OF_FUNCTION = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Lookup(NamedTuple):
    """A dotted name that a function reads, such as `config.MODEL`."""

    path: tuple[str, ...]
    enclosed: bool
    """True if the first name is a variable of an enclosing function, and False if it is a global."""


def lookups_in(code: CodeType) -> list[Lookup]:
    found: list[Lookup] = []
    for each in _with_inner(code):
        in_path = False
        for step in dis.get_instructions(each):
            if step.opname in _LOADS_GLOBAL or (step.opname in _LOADS_ENCLOSED and step.argval in code.co_freevars):
                found.append(Lookup((step.argval,), step.opname in _LOADS_ENCLOSED))
                in_path = True
            elif in_path and step.opname in _LOADS_ATTRIBUTE:
                found[-1] = found[-1]._replace(path=(*found[-1].path, step.argval))
            elif step.opname != "EXTENDED_ARG":
                in_path = False
    return sorted(set(found))


def imports_in(code: CodeType) -> list[str]:
    """Return the names of the modules that a function imports when it is called."""
    steps = (step for each in _with_inner(code) for step in dis.get_instructions(each))
    return sorted({step.argval for step in steps if step.opname == "IMPORT_NAME"})


def names_in(code: CodeType) -> set[str]:
    """Return the attributes and modules that a function names, and its texts, which it may give to `getattr`."""
    steps = (step for each in _with_inner(code) for step in dis.get_instructions(each))
    read = (
        step.argval for step in steps if step.opname in {*_LOADS_ATTRIBUTE, "IMPORT_FROM", "IMPORT_NAME", "LOAD_CONST"}
    )
    return {name for name in read if type(name) is str}


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


class Sources:
    """Hashes functions' code. Each file or notebook cell is parsed once."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[set[CodeType], list[_Definition]]] = {}

    def digest(self, code: CodeType) -> str:
        """Hash a function's source, whatever its layout and the version of Python, or else its bytecode.

        The source counts only if it compiles to the running code, since a file may be edited after it was imported.
        """
        if code.co_filename not in self._files:
            self._files[code.co_filename] = _parse(code.co_filename)
        compiled, definitions = self._files[code.co_filename]
        found = [each for each in definitions if _may_define(each, code)] if code in compiled else []
        if len(found) != 1:
            return bytecode_digest(code)
        return hashlib.sha256(canonical(found[0], docstrings=True).encode(errors="backslashreplace")).hexdigest()


def bytecode_digest(code: CodeType) -> str:
    """Hash a function's compiled code, which is the same with and without a source, but not in every Python."""
    return hashlib.sha256(_bytecode(code).encode()).hexdigest()


def _parse(file: str) -> tuple[set[CodeType], list[_Definition]]:
    linecache.checkcache(file)
    try:
        with warnings.catch_warnings(action="ignore"):  # The user saw any warnings at the import.
            tree = ast.parse("".join(linecache.getlines(file)))
            module = compile(tree, file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError):
        return set(), []
    return set(_with_inner(module)), [node for node in ast.walk(tree) if isinstance(node, _Definition)]


def _may_define(node: _Definition, code: CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        first = node.decorator_list[0] if node.decorator_list else node
        return node.name == code.co_name and first.lineno == code.co_firstlineno
    if code.co_name != "<lambda>" or node.lineno != code.co_firstlineno:
        return False
    # A line may hold several lambdas, and only the columns of the instructions tell them apart.
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    return all(start <= (line, column) < end for line, _, column, _ in code.co_positions() if line and column)


def _bytecode(constant: object) -> str:
    """Describe compiled code, or one of its constants, without its file and its line numbers."""
    if isinstance(constant, frozenset):
        return f"set{sorted(map(_bytecode, constant))}"
    if isinstance(constant, tuple):
        return f"({','.join(map(_bytecode, constant))})"
    if not isinstance(code := constant, CodeType):
        return ascii(constant)
    flags = code.co_flags & (_KINDS_OF_FUNCTION | inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    parameters = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, flags
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return _bytecode((tuple(_instructions(code)), code.co_consts, parameters, names))


def _instructions(code: CodeType) -> Iterator[tuple[object, ...]]:
    """Yield a function's instructions and exception handlers, in a form that the code around it doesn't affect.

    Python compiles `re.search(...)` differently if `import re` is compiled with it, as it is in a cell under `%%time`.
    """
    bytecode = dis.Bytecode(code)
    steps = [step for step in bytecode if step.opname not in _FILLERS]
    offsets = [step.offset for step in steps]
    for step in steps:
        if step.opcode in dis.hasjrel:
            yield step.opname, bisect_left(offsets, step.argval)
        elif step.opname in (*_LOADS_ATTRIBUTE, "LOAD_GLOBAL"):
            yield step.opname.replace("METHOD", "ATTR"), step.argval
        else:
            yield step.opname, step.arg
    for entry in bytecode.exception_entries:  # type: ignore[attr-defined]
        yield *(bisect_left(offsets, at) for at in (entry.start, entry.end, entry.target)), entry.depth, entry.lasti
