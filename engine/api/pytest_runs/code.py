"""Computes a digest of each test's own code, and one of the application's code that the tests import.

A test's code is its function, with the fixtures, helpers and constants that it uses in the tests' files. It leaves out
formatting, marks and the rows of `parametrize`, so that adding a row changes no other case.
"""

import ast
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from evaltrail.domain.text.jsontext import digest
from evaltrail.engine.calls.workers.runtime.canonical import canonical, is_docstring
from evaltrail.engine.calls.workers.runtime.modules import ANY, Module, Modules, Symbol
from evaltrail.engine.calls.workers.runtime.project import Project
from evaltrail.engine.calls.workers.runtime.statements import FUNCTIONS, Statement
from evaltrail.engine.project.ids import new_id

_TEST_FOLDERS = {"test", "tests"}
_SET_UP = ("setup_module", "setup_function", "teardown_module", "teardown_function", "setUpModule", "tearDownModule")
_ABOUT_ROWS = ("params", "ids")

Function = Callable[..., Any]
_Found = tuple[Module, Statement]


class CodeHasher:
    def __init__(self, root: Path, tests: Iterable[Function], fixtures: Iterable[Function], files: Iterable[Path]):
        """Read the code of the tests and their fixtures. `files` are all the files that pytest finds the tests in."""
        project = self._project = Project((), root)
        own = {*files, *filter(None, map(_file_of, tests))}
        own |= {file for file in map(_file_of, fixtures) if file and project.owns(str(file))}
        project.loaded = {file: file.read_bytes() for file in own if file.is_file()}
        project.fingerprint(ModuleType("tests"))  # This finds the project's files that those may import.
        self._own = own | {file for file, source in project.sources.items() if self._is_for_tests(file, source)}
        self._modules = Modules(project)
        self._digest = cache(self._compute)
        self._stripped = cache(_stripped)
        self._changers = cache(_changers)

    def _is_for_tests(self, file: Path, source: bytes) -> bool:
        folders = file.parent.relative_to(self._project.root).parts if file.is_relative_to(self._project.root) else ()
        named = file.name == "conftest.py" or file.stem.startswith("test_") or file.stem.endswith("_test")
        imports_pytest = any(line.startswith((b"import pytest", b"from pytest ")) for line in source.splitlines())
        return named or imports_pytest or self._project.root.name == "tests" or not _TEST_FOLDERS.isdisjoint(folders)

    def of_application(self) -> str:
        """Return a digest of the project's files that the tests may import, apart from the tests' own."""
        sources = self._project.sources
        return digest(sorted(digest(sources[file].decode("latin-1")) for file in sources.keys() - self._own))

    def of_test(self, test: Function, owner: type | None, fixtures: Sequence[Function]) -> str:
        """Return the digest of a test. `owner` is its class, which may have inherited it."""
        own = tuple(code for each in fixtures if (code := _code_of(each)) and Path(code.co_filename) in self._own)
        return self._digest(_code_of(test), owner, own)

    def _compute(self, test: CodeType | None, owner: type | None, fixtures: Sequence[CodeType]) -> str:
        if not test or not (waiting := list(self._definition(test, is_test=True))):
            return new_id()  # Code that can't be read must never pass as unchanged.
        symbols = [Symbol(waiting[0][0], name) for name in _SET_UP]
        if owner and (
            home := self._modules.by_file.get(Path(getattr(sys.modules.get(owner.__module__), "__file__", "")))
        ):
            symbols.append(Symbol(home, owner.__qualname__.partition(".")[0]))
        waiting += [found for fixture in fixtures for found in self._definition(fixture, is_test=False)]
        waiting += [found for symbol in symbols for found in self._statements(symbol)]
        needed: dict[Statement, None] = {}
        while waiting:
            module, statement = waiting.pop()
            if statement not in needed:
                needed[statement] = None
                for _, resolved in self._modules.references(module, statement):
                    waiting += self._statements(resolved.symbol)
        return digest(sorted({canonical(each.node, docstrings=False) for each in needed}))[:16]

    def _definition(self, code: CodeType, *, is_test: bool) -> Iterator[_Found]:
        """Yield the module-level statement that defines a function and, for a method, the method too."""
        module = self._modules.by_file.get(Path(code.co_filename))
        for statement in module.statements if module else ():
            if not module or not _spans(statement.node, code.co_firstlineno):
                continue
            node = statement.node
            if isinstance(node, ast.ClassDef) or not (is_test and isinstance(node, FUNCTIONS)):
                yield module, self._stripped(module, node)
            inner = [
                each for each in ast.walk(node) if isinstance(each, FUNCTIONS) and _spans(each, code.co_firstlineno)
            ]
            if is_test and inner:
                yield module, self._stripped(module, inner[0], unnamed=True)

    def _statements(self, symbol: Symbol) -> Iterator[_Found]:
        """Yield the statements that give a global name its value, if it is in one of the tests' files."""
        module, name = symbol
        if module is None or module.file not in self._own:
            return
        found = module.statements if name == ANY else [*module.binders.get(name, ()), *self._changers(module, name)]
        yield from ((module, self._stripped(module, each.node)) for each in found if not is_docstring(each.node))


def _code_of(function: Function) -> CodeType | None:
    # Hypothesis keeps the user's function in an attribute of its wrapper.
    inner = getattr(getattr(function, "hypothesis", None), "inner_test", function)
    return getattr(inspect.unwrap(inner), "__code__", None)


def _file_of(function: Function) -> Path | None:
    return Path(code.co_filename) if (code := _code_of(function)) else None


def _spans(node: ast.stmt, line: int) -> bool:
    if not hasattr(node, "lineno"):  # An import that was split in two has no place.
        return False
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return first <= line <= (node.end_lineno or node.lineno)


def _changers(module: Module, name: str) -> list[Statement]:
    """Return the statements that change a global's value on import, as `LIMITS["a"] = 1` and `WORDS.append("a")` do."""
    return [
        statement
        for statement in module.statements
        if not isinstance(statement.node, (*FUNCTIONS, ast.ClassDef))
        and any(each.path[:1] == (name,) and each.use in ("store", "effect") for each in statement.names.references)
    ]


def _stripped(module: Module, node: ast.stmt, *, unnamed: bool = False) -> Statement:
    """Return a statement without marks, a fixture's rows or a class's tests. Renaming a test doesn't edit it."""
    node = deepcopy(node)
    if unnamed and isinstance(node, FUNCTIONS):
        node.name = "test"
    for each in ast.walk(node):
        if isinstance(each, ast.ClassDef):
            each.body = [member for member in each.body if not _is_test_or_mark(member)]
        if isinstance(each, (*FUNCTIONS, ast.ClassDef)):
            each.decorator_list = [decorator for decorator in each.decorator_list if not _is_mark(module, decorator)]
        if isinstance(each, ast.Call) and _dotted(each)[-1:] == ["fixture"]:
            each.keywords = [keyword for keyword in each.keywords if keyword.arg not in _ABOUT_ROWS]
    return Statement(node)


def _is_test_or_mark(member: ast.stmt) -> bool:
    if isinstance(member, FUNCTIONS):
        is_fixture = any(_dotted(decorator)[-1:] == ["fixture"] for decorator in member.decorator_list)
        return member.name.startswith("test") and not is_fixture
    return isinstance(member, ast.Assign) and any(_dotted(target) == ["pytestmark"] for target in member.targets)


def _is_mark(module: Module, decorator: ast.expr) -> bool:
    """True for `@pytest.mark.NAME(...)`, and for `@rows` after `rows = pytest.mark.parametrize(...)`."""
    if "mark" in (names := _dotted(decorator))[:-1]:
        return True
    assigned = (statement.node for statement in module.binders.get(names[0], ())) if names else ()
    return any(isinstance(node, ast.Assign) and "mark" in _dotted(node.value)[:-1] for node in assigned)


def _dotted(node: ast.expr) -> list[str]:
    """Return the parts of `a.b.c` or `a.b.c(...)`."""
    if isinstance(node, ast.Call):
        return _dotted(node.func)
    if isinstance(node, ast.Attribute):
        return [*_dotted(node.value), node.attr]
    return [node.id] if isinstance(node, ast.Name) else []
