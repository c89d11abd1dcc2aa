"""Rewrites a checked expression as Python source that is right for unknown and named sizes too."""

import ast
import copy

from opreg.shapes.syntax import Expression, value_name

_COMPARISONS: dict[type, str] = {
    ast.Eq: "equal({0}, {1})",
    ast.NotEq: "not equal({0}, {1})",
    ast.Lt: "less({0}, {1})",
    ast.Gt: "less({1}, {0})",
    ast.LtE: "not less({1}, {0})",
    ast.GtE: "not less({0}, {1})",
    ast.In: "contains({0}, {1})",
    ast.NotIn: "not contains({0}, {1})",
    ast.Is: "equal({0}, {1})",
    ast.IsNot: "not equal({0}, {1})",
}
_ARITHMETIC: dict[type, str] = {
    ast.Add: "operator.add",
    ast.Sub: "operator.sub",
    ast.Mult: "multiply",
    ast.Div: "operator.truediv",
    ast.FloorDiv: "operator.floordiv",
    ast.Mod: "remainder",
    ast.Pow: "power",
}


def variable(name: str) -> str:
    """A user's name in generated code, where it can meet none of ours."""
    return f"v_{name}"


def content(name: str) -> str:
    return f"c_{name}"


def helper(name: str) -> str:
    return f"f_{name}"


def lower(expression: Expression) -> str:
    return ast.unparse(_Lowering().visit(copy.deepcopy(expression.tree)))


def lower_condition(expression: Expression) -> str:
    """A condition that must hold. If it is an equation, it may also tell the value of a named size."""
    tree = expression.tree
    if isinstance(tree, ast.Compare) and [type(op) for op in tree.ops] == [ast.Eq]:
        return "equate" + lower(expression).removeprefix("equal")
    return f"truth({lower(expression)})"


def _fill(template: str, *parts: ast.expr) -> ast.expr:
    return ast.parse(template.format(*(f"({ast.unparse(part)})" for part in parts)), mode="eval").body


def _join(combine: str, clauses: list[ast.expr]) -> ast.expr:
    lambdas = ", ".join(f"lambda: {{{at}}}" for at in range(len(clauses)))
    return clauses[0] if len(clauses) == 1 else _fill(f"{combine}([{lambdas}])", *clauses)


class _Lowering(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name(variable(node.id), node.ctx)

    def visit_List(self, node: ast.List) -> ast.expr:
        return ast.Tuple([self.visit(item) for item in node.elts], node.ctx)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if read := value_name(node):
            return ast.Name(content(read), ast.Load())
        name = ast.unparse(node.func)
        self.generic_visit(node)
        node.func = ast.Name(helper(name), ast.Load())
        return node

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        self.generic_visit(node)
        loop = node.generators[0]
        loop.iter = _fill("budget.spend({0})", loop.iter)
        loop.ifs = [_fill("truth({0})", test) for test in loop.ifs]
        # An undecided item is an unknown one: the other items, and the length, are still known.
        return _fill("made({0})", ast.ListComp(_fill("attempt(lambda: {0})", node.elt), node.generators))

    visit_GeneratorExp = visit_ListComp

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return _fill(f"calculate({_ARITHMETIC[type(node.op)]}, {{0}}, {{1}})", node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _fill("not truth({0})", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return _join("every" if isinstance(node.op, ast.And) else "some", [self.visit(item) for item in node.values])

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        sides = [self.visit(side) for side in (node.left, *node.comparators)]
        pairs = zip(node.ops, sides, sides[1:], strict=False)
        return _join("every", [_fill(_COMPARISONS[type(op)], left, right) for op, left, right in pairs])

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        node.test = _fill("truth({0})", node.test)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.slice, ast.Slice):
            parts = (node.slice.lower, node.slice.upper, node.slice.step)
            node.slice = ast.Slice(*(part and _fill("index({0})", part) for part in parts))
        else:
            node.slice = _fill("index({0})", node.slice)
        return node
