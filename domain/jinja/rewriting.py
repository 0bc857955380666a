"""Rewrites a parsed template so that what Jinja's sandbox has no hook for goes through the filters in `sandbox`."""

from jinja2 import nodes
from jinja2.visitor import NodeTransformer


def env_name(node: nodes.Node) -> str | None:
    """Return NAME if the node is `env.NAME`."""
    match node:
        case nodes.Getattr(node=nodes.Name(name="env"), attr=name):
            return name
    return None


def _through(step: str, value: nodes.Expr, *args: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, f"${step}", list(args), [], None, None, lineno=value.lineno)


def _label(node: nodes.Node) -> str:
    name = node if isinstance(node, nodes.Name) else node.find(nodes.Name)
    return repr(name.name) if name else "a value"


class Rewriter(NodeTransformer):
    def __init__(self, *, has_env: bool) -> None:
        self._has_env = has_env

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        node.nodes = [self._output(child) for child in node.nodes]
        return node

    def _output(self, child: nodes.Expr) -> nodes.Expr:
        if isinstance(child, nodes.TemplateData):
            return _through("text", nodes.Const(child.data, lineno=child.lineno))
        if self._has_env and (name := env_name(child)):
            return _through("env", nodes.Const(name, lineno=child.lineno))
        return _through("print", self.visit(child), nodes.Const(_label(child)))

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        assert isinstance(node.iter, nodes.Expr)
        node.iter = _through("pairs" if isinstance(node.target, nodes.Tuple) else "loop", node.iter)
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return _through("concat", *map(self.visit, node.nodes))

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node.node, nodes.Getattr):
            node.node = _through("method", node.node.node, nodes.Const(node.node.attr))
        return node

    def visit_Operand(self, node: nodes.Operand) -> nodes.Node:
        node.expr = _through("read", self.visit(node.expr))
        return node

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        self.generic_visit(node)
        return _through("made", node) if isinstance(node.arg, nodes.Slice) else node

    def visit_Tuple(self, node: nodes.Tuple) -> nodes.Node:
        return self.visit_List(node) if node.ctx == "load" else node

    def visit_List(self, node: nodes.Expr) -> nodes.Node:
        self.generic_visit(node)
        return _through("made", node)

    visit_Dict = visit_List
