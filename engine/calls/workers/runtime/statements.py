"""What each module-level statement binds and refers to, read from its syntax alone."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple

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
_READS_OPERANDS = (ast.BinOp, ast.Compare, ast.FormattedValue, ast.Starred, ast.UnaryOp)


class Import(NamedTuple):
    level: int
    """The number of leading dots."""
    path: tuple[str, ...]


class Reference(NamedTuple):
    path: tuple[str, ...]
    """A global name and the attributes that follow it, or only the attributes where `imported` is set."""
    use: Use
    on_import: bool
    """False inside a function's body."""
    imported: Import | None = None


class _Scope:
    def __init__(self, kind: Literal["module", "class", "function", "comprehension"]) -> None:
        self.kind = kind
        self.references: list[Reference] = []
        self.binds: dict[str, list[Import | None]] = {}
        self.outer: dict[str, type[ast.AST]] = {}
        """The names in `global` and `nonlocal` statements."""


class Names:
    """The names in one statement. A function's local names are left out."""

    def __init__(self, node: ast.stmt) -> None:
        self._module = self._scope = _Scope("module")
        self._enclosing: list[_Scope] = []
        self._on_import = True
        self._has_lambda = False
        self.binds = self._module.binds
        """Each global name that it binds, with what each binding imports, if anything. A star import binds `*`."""
        self.references = self._module.references
        self.loop_variables: set[str] = set()
        self.imports: list[tuple[Import, bool]] = []
        """Each import, and whether it runs when the module is imported."""
        self.attributes: set[str] = set()
        self.runs_code = False
        """True if, when the module is imported, it does more than bind names to existing objects and literals."""
        self.only_reads = True
        """True if it stores into no object, and calls only functions that are known to leave their arguments alone."""
        self._visit(node)

    def _visit(self, node: ast.AST, use: Use = "pass") -> None:
        if (visit := _VISITORS.get(type(node))) is not None:
            visit(self, node, use)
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

    def _name(self, node: ast.Name, use: Use) -> None:
        if isinstance(node.ctx, ast.Load):
            self._refer((node.id,), use)
        else:
            self._bind(node.id)

    def _attribute(self, node: ast.Attribute, use: Use) -> None:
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

    def _subscript(self, node: ast.Subscript, use: Use) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._runs()
            use = "store"
        self._visit(node.value, use if use in ("annotation", "effect", "store") else "read")
        is_literal = getattr(node.value, "id", getattr(node.value, "attr", None)) == "Literal"
        self._visit(node.slice, use if use == "annotation" and not is_literal else "pass")

    def _constant(self, node: ast.Constant, use: Use) -> None:
        if use == "annotation" and isinstance(node.value, str):
            with suppress(SyntaxError, ValueError):
                self._visit(ast.parse(node.value.strip(), mode="eval").body, use)

    def _expression(self, node: ast.Expr, use: Use) -> None:
        self._visit(node.value, "effect")

    def _call(self, node: ast.Call, use: Use) -> None:
        function, method = getattr(node.func, "id", None), getattr(node.func, "attr", None)
        for_effect = function != "print" and (use in ("effect", "store") or method in _CHANGING_METHODS)
        may_change = for_effect or any(each.arg == "key" for each in node.keywords)
        reads = not may_change and (function in _READING_FUNCTIONS or method in _READING_METHODS)
        self._runs(only_reads=reads)
        self._visit(node.func, "read" if reads else "effect" if for_effect else "call")
        arguments = [*node.args, *(each.value for each in node.keywords)]
        self._visit_all(arguments, "read" if reads and (function or method in _READS_ARGUMENTS) else "pass")

    def _dict(self, node: ast.Dict, use: Use) -> None:
        self._visit_all(node.keys)
        for at, value in enumerate(node.values):
            self._visit(value, "pass" if node.keys[at] else "read")

    def _augmented(self, node: ast.AugAssign, use: Use) -> None:
        self._runs()
        if isinstance(node.target, ast.Name):
            self._refer((node.target.id,), "pass")
        self._visit_all([node.target, node.value])

    def _annotated(self, node: ast.AnnAssign, use: Use) -> None:
        self._visit(node.annotation, "annotation")
        self._visit_all([node.target, node.value])

    def _walrus(self, node: ast.NamedExpr, use: Use) -> None:
        self._visit(node.value)
        scope = next(each for each in reversed([*self._enclosing, self._scope]) if each.kind != "comprehension")
        scope.binds.setdefault(node.target.id, []).append(None)

    def _declaration(self, node: ast.Global | ast.Nonlocal, use: Use) -> None:
        self._scope.outer.update(dict.fromkeys(node.names, type(node)))

    def _import(self, node: ast.Import, use: Use) -> None:
        for alias in node.names:
            path = tuple(alias.name.split("."))
            self._bind(alias.asname or path[0], Import(0, path if alias.asname else path[:1]))
            self.imports.append((Import(0, path), self._on_import))

    def _import_from(self, node: ast.ImportFrom, use: Use) -> None:
        module = tuple(node.module.split(".")) if node.module else ()
        for alias in node.names:
            imported = Import(node.level, module if alias.name == "*" else (*module, alias.name))
            self._bind(alias.asname or alias.name, imported)
            self.imports.append((imported, self._on_import))

    def _if(self, node: ast.If, use: Use) -> None:
        self._visit(node.test, "read")
        self._visit_all([*node.body, *node.orelse])

    def _for(self, node: ast.For | ast.AsyncFor, use: Use) -> None:
        self._visit(node.iter, "read")
        self._block([node.target], node.body)
        self._visit_all(node.orelse)

    def _with(self, node: ast.With | ast.AsyncWith, use: Use) -> None:
        self._visit_all(item.context_expr for item in node.items)
        self._block([item.optional_vars for item in node.items if item.optional_vars], node.body)

    def _block(self, targets: list[ast.expr], body: list[ast.stmt]) -> None:
        """Two module-level blocks that each name their variable `file` or `key` don't depend on each other."""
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

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, use: Use) -> None:
        self._visit(node.generators[0].iter, "read")
        self._enter(_Scope("comprehension"))
        self._visit_all((each.iter for each in node.generators[1:]), "read")
        for each in node.generators:
            self._visit_all([each.target, *each.ifs])
        self._visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self._leave()

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, use: Use) -> None:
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

    def _class(self, node: ast.ClassDef, use: Use) -> None:
        self._definition(node, [*node.bases, *(each.value for each in node.keywords)])
        self._enter(_Scope("class"))
        self._visit_all(node.body)
        self._leave()

    def _definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, bases: list[ast.expr]) -> None:
        """A base class counts as called, because its `__init_subclass__` or its metaclass may register the class."""
        self._bind(node.name)
        for called in [*node.decorator_list, *bases]:
            self._runs()
            self._visit(called, "call")
        for parameter in getattr(node, "type_params", ()):
            self._visit_all(ast.iter_child_nodes(parameter), "annotation")


_VISITORS: dict[type[ast.AST], Any] = {
    ast.Name: Names._name,
    ast.Attribute: Names._attribute,
    ast.Subscript: Names._subscript,
    ast.Constant: Names._constant,
    ast.Expr: Names._expression,
    ast.Call: Names._call,
    ast.Dict: Names._dict,
    ast.AugAssign: Names._augmented,
    ast.AnnAssign: Names._annotated,
    ast.NamedExpr: Names._walrus,
    ast.Import: Names._import,
    ast.ImportFrom: Names._import_from,
    ast.If: Names._if,
    ast.ClassDef: Names._class,
    **dict.fromkeys([ast.Global, ast.Nonlocal], Names._declaration),
    **dict.fromkeys([ast.For, ast.AsyncFor], Names._for),
    **dict.fromkeys([ast.With, ast.AsyncWith], Names._with),
    **dict.fromkeys([ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp], Names._comprehension),
    **dict.fromkeys([*FUNCTIONS, ast.Lambda], Names._function),
}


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
        """True for a `def` that runs nothing when the module is imported, and that keeps no state between calls."""

    @cached_property
    def names(self) -> Names:
        return Names(self.node)

    @property
    def binds(self) -> dict[str, list[Import | None]]:
        """Most of a project is functions that turn out to be unused, so their bodies are not read for this."""
        return {self.node.name: [None]} if self.is_plain_function else self.names.binds  # type: ignore[attr-defined]


def statements_in(body: Iterable[ast.stmt]) -> Iterator[Statement]:
    """Each imported name is a statement of its own. A worker never runs `if __name__ == "__main__":`."""
    for node in body:
        if isinstance(node, ast.Import):
            yield from (Statement(ast.Import([alias])) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (Statement(ast.ImportFrom(node.module, [alias], node.level)) for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test) in (
            "__name__ == '__main__'",
            "'__main__' == __name__",
        ):
            yield from statements_in(node.orelse)
        else:
            yield Statement(node)
