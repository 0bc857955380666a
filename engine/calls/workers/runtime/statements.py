"""Finds the names that each module-level statement binds and refers to, from its syntax alone."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

Use = Literal["annotation", "read", "call", "pass", "effect", "store"]
"""How code uses a name. A `read` only looks at the value or its items, a `pass` hands the value to code that may do
anything with it, and an `effect` is a call that is made for what it changes."""

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_READING_FUNCTIONS = {
    *("all", "any", "bool", "dict", "enumerate", "float", "frozenset", "int", "isinstance", "len", "list", "max"),
    *("min", "print", "range", "repr", "reversed", "round", "set", "sorted", "str", "sum", "tuple", "zip"),
}
_READS_ARGUMENTS = {"deepcopy", "difference", "dumps", "format", "intersection", "join", "union"}
_READING_METHODS = {
    *_READS_ARGUMENTS,
    *("copy", "count", "get", "index", "items", "keys", "lower", "split", "strip", "upper", "values"),
}
_CHANGING_METHODS = {"pop", "setdefault", "update"}
_MAIN_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")
_READS_OPERANDS = (ast.BinOp, ast.Compare, ast.FormattedValue, ast.Starred, ast.UnaryOp)


class Import(NamedTuple):
    level: int
    path: tuple[str, ...]


class Reference(NamedTuple):
    path: tuple[str, ...]
    """The dotted name, split at its dots. If `imported` is set, the imported name at its start is omitted."""
    use: Use
    on_import: bool
    """True if the reference is evaluated when the module is imported, rather than in a function's body."""
    imported: Import | None = None


class _Scope:
    def __init__(self, kind: Literal["module", "class", "function", "comprehension"]) -> None:
        self.kind = kind
        self.references: list[Reference] = []
        self.binds: dict[str, list[Import | None]] = {}
        self.outer: dict[str, type[ast.AST]] = {}


class Names:
    """The global names that one statement binds and refers to."""

    def __init__(self, node: ast.stmt) -> None:
        self._module = self._scope = _Scope("module")
        self._enclosing: list[_Scope] = []
        self._on_import = True
        self._has_lambda = False
        self.binds = self._module.binds
        """Maps each global name that the statement binds to an Import for each binding, or None for a non-import."""
        self.references = self._module.references
        self.loop_variables: set[str] = set()
        self.imports: list[tuple[Import, bool]] = []
        """Each import in the statement, and whether it runs when the module is imported."""
        self.attributes: set[str] = set()
        self.runs_code = False
        """True if, on import, the statement does more than bind names to existing objects and literals."""
        self.only_reads = True
        """True if the statement stores into no object, and calls only functions known not to change their arguments."""
        self._visit(node)

    def _visit(self, node: ast.AST, use: Use = "pass") -> None:
        if visit := getattr(self, f"_visit_{type(node).__name__}", None):
            visit(node, use)
            return
        inner: Use = "annotation" if use == "annotation" else "read" if isinstance(node, _READS_OPERANDS) else "pass"
        # Exception handlers and the patterns of `match` hold the names that they bind as plain text.
        if isinstance(name := getattr(node, "name", None) or getattr(node, "rest", None), str):
            self._bind(name)
        for child in ast.iter_child_nodes(node):
            self._visit(child, inner)

    def _visit_all(self, nodes: Iterable[ast.AST | None], use: Use = "pass") -> None:
        for node in nodes:
            if node is not None:
                self._visit(node, use)

    def _bind(self, name: str, imported: Import | None = None) -> None:
        self._scope.binds.setdefault(name, []).append(imported)

    def _refer(self, path: tuple[str, ...], use: Use) -> None:
        self._scope.references.append(Reference(path, use, self._on_import))

    def _runs(self, *, only_reads: bool = False) -> None:
        self.runs_code |= self._on_import
        self.only_reads &= only_reads

    def _enter(self, scope: _Scope) -> None:
        self._enclosing.append(self._scope)
        self._scope = scope

    def _leave(self) -> None:
        scope, self._scope = self._scope, self._enclosing.pop()
        for name, bindings in scope.binds.items():
            if scope.outer.get(name) is ast.Global:
                self.references.append(Reference((name,), "store", self._on_import))
            if name in scope.outer or scope.kind == "class":
                self.references += [Reference((), "pass", self._on_import, each) for each in bindings if each]
        for reference in scope.references:
            name = reference.path[0]
            if scope.outer.get(name) is ast.Global:
                self.references.append(reference)
            elif name not in scope.binds or name in scope.outer or scope.kind == "class":
                self._scope.references.append(reference)
            else:
                imports = filter(None, scope.binds[name])
                self.references += [reference._replace(path=reference.path[1:], imported=each) for each in imports]

    def _visit_Name(self, node: ast.Name, use: Use) -> None:
        if isinstance(node.ctx, ast.Load):
            self._refer((node.id,), use)
        else:
            self._bind(node.id)

    def _visit_Attribute(self, node: ast.Attribute, use: Use) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._runs()
            use = "store"
        steps: list[str] = []
        owner: ast.expr = node
        while isinstance(owner, ast.Attribute):
            steps.insert(0, owner.attr)
            owner = owner.value
        self.attributes.update(steps)
        if isinstance(owner, ast.Name):
            self._refer((owner.id, *steps), use)
        else:
            self._visit(owner, use)

    def _visit_Subscript(self, node: ast.Subscript, use: Use) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._runs()
            use = "store"
        self._visit(node.value, use if use in ("annotation", "effect", "store") else "read")
        is_literal = getattr(node.value, "id", getattr(node.value, "attr", None)) == "Literal"
        self._visit(node.slice, use if use == "annotation" and not is_literal else "pass")

    def _visit_Constant(self, node: ast.Constant, use: Use) -> None:
        if use == "annotation" and isinstance(node.value, str):
            with suppress(SyntaxError, ValueError):
                self._visit(ast.parse(node.value.strip(), mode="eval").body, use)

    def _visit_Expr(self, node: ast.Expr, use: Use) -> None:
        self._visit(node.value, "effect")

    def _visit_Call(self, node: ast.Call, use: Use) -> None:
        function, method = getattr(node.func, "id", None), getattr(node.func, "attr", None)
        for_effect = function != "print" and (use in ("effect", "store") or method in _CHANGING_METHODS)
        may_change = for_effect or any(each.arg == "key" for each in node.keywords)
        reads = not may_change and (function in _READING_FUNCTIONS or method in _READING_METHODS)
        self._runs(only_reads=reads)
        self._visit(node.func, "read" if reads else "effect" if for_effect else "call")
        arguments = [*node.args, *(each.value for each in node.keywords)]
        self._visit_all(arguments, "read" if reads and (function or method in _READS_ARGUMENTS) else "pass")

    def _visit_Dict(self, node: ast.Dict, use: Use) -> None:
        self._visit_all(node.keys)
        for at, value in enumerate(node.values):
            self._visit(value, "pass" if node.keys[at] else "read")

    def _visit_AugAssign(self, node: ast.AugAssign, use: Use) -> None:
        self._runs()
        if isinstance(node.target, ast.Name):
            self._refer((node.target.id,), "pass")
        self._visit_all([node.target, node.value])

    def _visit_AnnAssign(self, node: ast.AnnAssign, use: Use) -> None:
        self._visit(node.annotation, "annotation")
        self._visit_all([node.target, node.value])

    def _visit_NamedExpr(self, node: ast.NamedExpr, use: Use) -> None:
        self._visit(node.value)
        scope = next(each for each in reversed([*self._enclosing, self._scope]) if each.kind != "comprehension")
        scope.binds.setdefault(node.target.id, []).append(None)

    def _visit_Global(self, node: ast.Global | ast.Nonlocal, use: Use) -> None:
        self._scope.outer.update(dict.fromkeys(node.names, type(node)))

    def _visit_Import(self, node: ast.Import, use: Use) -> None:
        for alias in node.names:
            path = tuple(alias.name.split("."))
            self._bind(alias.asname or path[0], Import(0, path if alias.asname else path[:1]))
            self.imports.append((Import(0, path), self._on_import))

    def _visit_ImportFrom(self, node: ast.ImportFrom, use: Use) -> None:
        module = tuple(node.module.split(".")) if node.module else ()
        for alias in node.names:
            imported = Import(node.level, module if alias.name == "*" else (*module, alias.name))
            self._bind(alias.asname or alias.name, imported)
            self.imports.append((imported, self._on_import))

    def _visit_If(self, node: ast.If, use: Use) -> None:
        self._visit(node.test, "read")
        self._visit_all([*node.body, *node.orelse])

    def _visit_For(self, node: ast.For | ast.AsyncFor, use: Use) -> None:
        self._visit(node.iter, "read")
        self._block([node.target], node.body)
        self._visit_all(node.orelse)

    def _visit_With(self, node: ast.With | ast.AsyncWith, use: Use) -> None:
        self._visit_all(item.context_expr for item in node.items)
        self._block([item.optional_vars for item in node.items if item.optional_vars], node.body)

    def _block(self, targets: list[ast.expr], body: list[ast.stmt]) -> None:
        """Visit a `for` or `with` block. At module level, drop the references to the block's own variables."""
        self._visit_all(targets)
        start = len(self.references)
        self._visit_all(body)
        # A lambda reads the variable when it is called, and by then another statement may have bound it.
        if self._scope is self._module and not self._has_lambda:
            names = [node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
            own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
            self.loop_variables |= own
            self.references[start:] = [
                each
                for each in self.references[start:]
                if each.imported or not each.on_import or each.path[0] not in own
            ]

    def _visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, use: Use) -> None:
        self._visit(node.generators[0].iter, "read")
        self._enter(_Scope("comprehension"))
        self._visit_all((each.iter for each in node.generators[1:]), "read")
        for each in node.generators:
            self._visit_all([each.target, *each.ifs])
        self._visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self._leave()

    def _visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, use: Use) -> None:
        given, on_import = node.args, self._on_import
        parameters = [*given.posonlyargs, *given.args, *given.kwonlyargs, *filter(None, [given.vararg, given.kwarg])]
        self._visit_all([*given.defaults, *given.kw_defaults])
        if isinstance(node, ast.Lambda):
            self._has_lambda = True
        else:
            self._definition(node, [])
            self._visit_all([node.returns, *(each.annotation for each in parameters)], "annotation")
            # Only a `def` puts its body off: a lambda is often called by the statement that holds it.
            self._on_import = False
        self._enter(_Scope("function"))
        for parameter in parameters:
            self._bind(parameter.arg)
        self._visit_all([node.body] if isinstance(node, ast.Lambda) else node.body)
        self._leave()
        self._on_import = on_import

    def _visit_ClassDef(self, node: ast.ClassDef, use: Use) -> None:
        self._definition(node, [*node.bases, *(each.value for each in node.keywords)])
        self._enter(_Scope("class"))
        self._visit_all(node.body)
        self._leave()

    def _definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, bases: list[ast.expr]) -> None:
        """Record a `def` or `class` name, and count its decorators and base classes as calls, since they run code."""
        self._bind(node.name)
        for called in [*node.decorator_list, *bases]:
            self._runs()
            self._visit(called, "call")
        for parameter in getattr(node, "type_params", ()):
            self._visit_all(ast.iter_child_nodes(parameter), "annotation")

    _visit_Nonlocal = _visit_Global
    _visit_AsyncFor = _visit_For
    _visit_AsyncWith = _visit_With
    _visit_SetComp = _visit_DictComp = _visit_GeneratorExp = _visit_ListComp
    _visit_AsyncFunctionDef = _visit_Lambda = _visit_FunctionDef


class Statement:
    def __init__(self, node: ast.stmt) -> None:
        self.node = node
        self.is_import = isinstance(node, (ast.Import, ast.ImportFrom))
        self.is_plain_function = (
            isinstance(node, FUNCTIONS)
            and not node.decorator_list
            and all(
                each is None or isinstance(each, ast.Constant) for each in node.args.defaults + node.args.kw_defaults
            )
        )
        """True for a `def` with no decorators and only constant defaults, so that defining it runs no code."""

    @cached_property
    def names(self) -> Names:
        return Names(self.node)

    @property
    def binds(self) -> dict[str, list[Import | None]]:
        """The global names that the statement binds. For a plain `def`, this avoids analysing the body."""
        return {self.node.name: [None]} if self.is_plain_function else self.names.binds  # type: ignore[attr-defined]


def statements_in(body: Iterable[ast.stmt]) -> Iterator[Statement]:
    """Yield a module's top-level statements, except the `__main__` block. `import a, b` is split in two."""
    for node in body:
        if isinstance(node, ast.Import):
            yield from (Statement(ast.Import([alias])) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (Statement(ast.ImportFrom(node.module, [alias], node.level)) for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test) in _MAIN_GUARDS:
            yield from statements_in(node.orelse)
        else:
            yield Statement(node)
